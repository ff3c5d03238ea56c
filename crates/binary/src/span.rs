//! Bytes that are read a piece at a time, so that a file of gigabytes costs only what is looked at.

use crate::Error;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

pub trait Source {
    /// Fills all of `buffer`.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
}

impl Source for &[u8] {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.get(offset as usize..).unwrap_or_default().read_exact(buffer)
    }
}

impl Source for File {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut file = self;
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(buffer)
    }
}

/// A range of a source. As a reader, it has a position of its own.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    source: &'a dyn Source,
    start: u64,
    size: u64,
    position: u64,
}

impl<'a> Span<'a> {
    pub fn new(source: &'a dyn Source, size: u64) -> Self {
        Self { source, start: 0, size, position: 0 }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn part(&self, offset: u64, size: u64) -> Result<Self, Error> {
        match offset.checked_add(size) {
            Some(end) if end <= self.size => Ok(Self { start: self.start + offset, size, position: 0, ..*self }),
            _ => Err(Error::Truncated { needed: offset.saturating_add(size), found: self.size }),
        }
    }

    pub fn after(&self, offset: u64) -> Result<Self, Error> {
        self.part(offset, self.size.saturating_sub(offset))
    }

    /// Up to `most` bytes from the start.
    pub fn head(&self, most: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; self.size.min(most as u64) as usize];
        self.source.read_at(self.start, &mut bytes)?;
        Ok(bytes)
    }

    pub(crate) fn array<const N: usize>(&self, offset: u64) -> Result<[u8; N], Error> {
        let mut bytes = [0; N];
        self.source.read_at(self.part(offset, N as u64)?.start, &mut bytes)?;
        Ok(bytes)
    }
}

impl Read for Span<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.size.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        if count > 0 {
            self.source.read_at(self.start + self.position, &mut buffer[..count])?;
            self.position += count as u64;
        }
        Ok(count)
    }
}

impl Seek for Span<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// A little-endian field of a header that has been read whole.
pub(crate) fn field(header: &[u8], at: std::ops::Range<usize>) -> u64 {
    header[at].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

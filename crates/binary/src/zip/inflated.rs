//! Random access to a compressed stream.
//!
//! A stream only runs forwards, and ELF keeps its table of contents at the end. So several passes may be under way:
//! a read is served by the pass that is nearest behind it, or else starts a new one.

use super::{ZipMember, damaged};
use crate::{Error, Source, Span, limits};
use flate2::{Crc, read::DeflateDecoder};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, Read};

const BLOCK: u64 = 64 << 10;
/// Enough that a short step back, from an ELF file's section table to its names, needs no new pass.
const KEPT_BLOCKS: usize = 32;

pub(super) struct Inflated<'a> {
    stored: Span<'a>,
    is_deflated: bool,
    member: &'a ZipMember,
    passes: RefCell<Vec<Pass<'a>>>,
    /// The first failure. Parsers above report theirs in their own terms, which hide the cause.
    failure: RefCell<Option<Error>>,
}

struct Pass<'a> {
    stream: Box<dyn Read + 'a>,
    checksum: Crc,
    first_block: u64,
    blocks: VecDeque<Vec<u8>>,
}

impl<'a> Inflated<'a> {
    pub fn new(stored: Span<'a>, is_deflated: bool, member: &'a ZipMember) -> Self {
        Self { stored, is_deflated, member, passes: RefCell::default(), failure: RefCell::default() }
    }

    /// Runs the leading pass to the end, unless only the first block was wanted.
    pub fn finish(&self) -> Result<(), Error> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        match self.passes.borrow_mut().iter_mut().max_by_key(|pass| pass.next_block()) {
            Some(pass) if pass.next_block() > 1 => pass.block((self.member.size - 1) / BLOCK, self.member).map(drop),
            _ => Ok(()),
        }
    }

    fn fill(&self, mut offset: u64, mut buffer: &mut [u8]) -> Result<(), Error> {
        let mut passes = self.passes.borrow_mut();
        while !buffer.is_empty() {
            let number = offset / BLOCK;
            let usable = (0..passes.len()).filter(|&index| passes[index].first_block <= number);
            let Some(nearest) = usable.max_by_key(|&index| passes[index].next_block()) else {
                limits::ARCHIVE_PASSES.check(passes.len() as u64 + 1)?;
                passes.push(self.start_pass());
                continue;
            };
            let count = (&passes[nearest].block(number, self.member)?[(offset % BLOCK) as usize..]).read(buffer)?;
            offset += count as u64;
            buffer = &mut buffer[count..];
        }
        Ok(())
    }

    fn start_pass(&self) -> Pass<'a> {
        let stream: Box<dyn Read> =
            if self.is_deflated { Box::new(DeflateDecoder::new(self.stored)) } else { Box::new(self.stored) };
        Pass { stream, checksum: Crc::new(), first_block: 0, blocks: VecDeque::new() }
    }
}

impl Source for Inflated<'_> {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        if self.failure.borrow().is_none() {
            self.failure.replace(self.fill(offset, buffer).err());
        }
        self.failure.borrow().as_ref().map_or(Ok(()), |failure| Err(io::Error::other(failure.to_string())))
    }
}

impl Pass<'_> {
    fn next_block(&self) -> u64 {
        self.first_block + self.blocks.len() as u64
    }

    fn block(&mut self, number: u64, member: &ZipMember) -> Result<&[u8], Error> {
        while self.next_block() <= number {
            let left = member.size - self.next_block() * BLOCK;
            let mut block = Vec::new();
            if self.blocks.len() == KEPT_BLOCKS {
                block = self.blocks.pop_front().unwrap_or_default();
                self.first_block += 1;
            }
            block.resize(left.min(BLOCK) as usize, 0);
            self.stream.read_exact(&mut block).map_err(damaged)?;
            self.checksum.update(&block);
            if left <= BLOCK && self.checksum.sum() != member.checksum {
                return Err(damaged("the checksum is wrong"));
            }
            self.blocks.push_back(block);
        }
        Ok(&self.blocks[(number - self.first_block) as usize])
    }
}

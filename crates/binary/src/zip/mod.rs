//! Wheels and other zip archives, read in bounded memory with nothing written to disk.

mod inflated;

use crate::{Error, Span, limits};
use ::zip::{CompressionMethod, ZipArchive};
use inflated::Inflated;
use std::io::BufReader;

pub struct Zip<'a> {
    file: Span<'a>,
    members: Vec<ZipMember>,
}

#[derive(Debug)]
pub struct ZipMember {
    pub name: String,
    pub size: u64,
    stored_at: u64,
    stored_size: u64,
    method: CompressionMethod,
    checksum: u32,
}

fn damaged(why: impl std::fmt::Display) -> Error {
    Error::damaged("or truncated archive", why)
}

impl<'a> Zip<'a> {
    pub const MAGIC: &'static [u8] = b"PK\x03\x04";

    pub fn open(file: Span<'a>) -> Result<Self, Error> {
        limits::FILE_BYTES.check(file.size())?;
        let mut archive = ZipArchive::new(BufReader::with_capacity(512, file)).map_err(damaged)?;
        let (mut members, mut total) = (Vec::new(), 0);
        for index in 0..archive.len() {
            let member = archive.by_index_raw(index).map_err(damaged)?;
            total = limits::ARCHIVE_BYTES.check(total + limits::DECOMPRESSED_BYTES.check(member.size())?)?;
            if member.encrypted() {
                return Err(Error::Unsupported("an encrypted archive".into()));
            }
            if member.is_file() {
                members.push(ZipMember {
                    name: member.name().into(),
                    size: member.size(),
                    stored_at: member.data_start(),
                    stored_size: member.compressed_size(),
                    method: member.compression(),
                    checksum: member.crc32(),
                });
            }
        }
        members.sort_by_key(|member| member.stored_at);
        Ok(Self { file, members })
    }

    pub fn members(&self) -> &[ZipMember] {
        &self.members
    }

    /// Lends a member's bytes to `read`. If it read more than their start, their checksum is verified too.
    pub fn with_member<T>(&self, member: &ZipMember, read: impl FnOnce(Span) -> T) -> Result<T, Error> {
        let is_deflated = match member.method {
            CompressionMethod::STORE => false,
            CompressionMethod::DEFLATE => true,
            other => return Err(Error::Unsupported(format!("zip compression method {other}"))),
        };
        let source = Inflated::new(self.file.part(member.stored_at, member.stored_size)?, is_deflated, member);
        let result = read(Span::new(&source, member.size));
        source.finish()?;
        Ok(result)
    }
}

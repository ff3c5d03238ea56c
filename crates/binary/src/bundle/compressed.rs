//! The wrapper of a compressed bundle: a header, then one zlib or zstd stream.

use crate::span::{Span, field};
use crate::{Error, limits};
use std::io::{self, BufRead, BufReader, Read, Seek};

pub(crate) const MAGIC: &[u8] = b"CCOB";

#[derive(Clone, Copy, Debug)]
pub(super) struct Wrapper {
    is_zstd: bool,
    header_size: u64,
    pub total_size: u64,
    pub plain_size: u64,
}

pub(super) fn damaged(why: impl std::fmt::Display) -> Error {
    Error::damaged("compressed offload bundle", why)
}

impl Wrapper {
    pub fn read(image: Span) -> Result<Self, Error> {
        let header: [u8; 24] = image.array(0)?;
        let (header_size, total_size, plain_size) = match field(&header, 4..6) {
            1 => (20, None, field(&header, 8..12)),
            2 => (24, Some(field(&header, 8..12)), field(&header, 12..16)),
            3 => (32, Some(field(&header, 8..16)), field(&header, 16..24)),
            other => return Err(Error::Unsupported(format!("version {other} of compressed offload bundles"))),
        };
        let is_zstd = match field(&header, 6..8) {
            0 => false,
            1 => true,
            other => return Err(Error::Unsupported(format!("compression method {other} in an offload bundle"))),
        };
        limits::DECOMPRESSED_BYTES.check(plain_size)?;
        let mut wrapper = Self { is_zstd, header_size, total_size: 0, plain_size };
        wrapper.total_size = total_size.map_or_else(|| wrapper.measure(image), Ok)?;
        if wrapper.total_size <= header_size {
            return Err(damaged("it is no longer than its header"));
        }
        Ok(wrapper)
    }

    /// Version 1 states no length. Its stream is decoded a byte at a time, since the next byte may not exist.
    fn measure(&self, image: Span) -> Result<u64, Error> {
        let mut input = BufReader::with_capacity(1, image.after(self.header_size)?);
        io::copy(&mut self.decoder(&mut input)?.take(self.plain_size + 1), &mut io::sink()).map_err(damaged)?;
        Ok(self.header_size + input.stream_position()?)
    }

    /// The plain bundle, decoded only as far as it is read.
    pub fn open<'a>(&self, image: Span<'a>) -> Result<impl Read + use<'a>, Error> {
        let stream = image.part(self.header_size, self.total_size - self.header_size)?;
        Ok(self.decoder(BufReader::new(stream))?.take(self.plain_size))
    }

    fn decoder<'a>(&self, input: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(if self.is_zstd {
            Box::new(zstd::Decoder::with_buffer(input)?.single_frame())
        } else {
            Box::new(flate2::bufread::ZlibDecoder::new(input))
        })
    }
}

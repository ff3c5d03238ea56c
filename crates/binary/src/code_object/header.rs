//! What the headers of an AMDGPU ELF file say. See "ELF Code Object" in LLVM's AMDGPU guide.

use super::{Header, damaged};
use crate::{Code, Error, Span};
use anygpu_device::{AmdCodeTarget, Features, Isa};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, ReadCache, ReadRef, elf};

pub(super) fn parse<'a>(bytes: impl ReadRef<'a>) -> Result<&'a Header, Error> {
    let header = Header::parse(bytes).map_err(damaged)?;
    if !header.is_little_endian() || header.e_machine(LE) != elf::EM_AMDGPU {
        return Err(damaged("it is an ELF file, but not for an AMD GPU"));
    }
    Ok(header)
}

pub(super) fn version(header: &Header) -> u8 {
    header.e_ident.abi_version.saturating_add(2)
}

pub(super) fn code(header: &Header) -> Code {
    let flags = header.e_flags(LE);
    let Some(isa) = Isa::from_elf_mach(flags as u8) else {
        return Code::Unknown(format!("AMD processor number {:#x}", flags as u8));
    };
    let features = if version(header) >= 4 {
        // Two bits each: unsupported, either, off, on.
        let state = |shift: u32| (flags >> shift & 2 != 0).then_some(flags >> shift & 1 != 0);
        Features { xnack: state(8), sramecc: state(10) }
    } else {
        // One bit each, which cannot tell "off" from "either".
        let state = |shift: u32| (flags >> shift & 1 != 0).then_some(true);
        Features { xnack: state(8), sramecc: state(9) }
    };
    Code::Amd(AmdCodeTarget { isa, features })
}

/// Whether the code is built for registers with ECC, or to run with and without.
pub(super) fn allows_sram_ecc(header: &Header) -> bool {
    // From version 4 on, that bit is set in both "either" and "on".
    header.e_flags(LE) >> if version(header) >= 4 { 10 } else { 9 } & 1 == 1
}

/// An ELF file states no length: it ends with the last thing that its headers place.
pub(crate) fn code_and_size(image: Span) -> Result<(Code, u64), Error> {
    let cache = ReadCache::new(image);
    let header = parse(&cache)?;
    let segments = header.program_headers(LE, &cache).map_err(damaged)?;
    let sections = header.section_headers(LE, &cache).map_err(damaged)?;
    let tables =
        [(header.e_phoff(LE), size_of_val(segments) as u64), (header.e_shoff(LE), size_of_val(sections) as u64)];
    let ranges = (tables.into_iter())
        .chain(segments.iter().map(|segment| segment.file_range(LE)))
        .chain(sections.iter().filter_map(|section| section.file_range(LE)));
    let size = ranges.fold(size_of::<Header>() as u64, |end, (offset, size)| end.max(offset.saturating_add(size)));
    Ok((code(header), size))
}

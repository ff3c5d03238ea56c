//! Programs and libraries for the host, in ELF, PE and `ar` form: which of their sections hold GPU code.

use super::{Contents, HEAD_BYTES};
use crate::bundle::layout;
use crate::kpack::Reference;
use crate::span::{Span, field};
use crate::{Code, Error};
use memchr::memmem;
use object::read::archive::ArchiveFile;
use object::read::coff::CoffHeader;
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, FileKind, LittleEndian as LE, ReadCache, StringTable, elf, pe};
use std::collections::BTreeSet;

pub(super) struct Section<'a> {
    name: Vec<u8>,
    pub data: Span<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Bundles,
    Fatbins,
    /// Input to a device link. In a linked file it is left over, and never loaded.
    UnlinkedFatbins,
    /// One target of an object built with `-fgpu-rdc`. The name ends in the entry's id.
    UnlinkedEntry,
    Offloading,
    KpackReference,
    /// Holds the names of imported libraries and functions.
    Imports,
}

/// PE cuts names to eight bytes.
fn role(name: &[u8]) -> Option<Role> {
    match name {
        b".hip_fatbin" | b".hip_fat" => Some(Role::Bundles),
        b".nv_fatbin" | b".nv_fatb" => Some(Role::Fatbins),
        b"__nv_relfatbin" | b"__nv_rel" => Some(Role::UnlinkedFatbins),
        b".llvm.offloading" => Some(Role::Offloading),
        b".rocm_kpack_ref" | b".kpackrf" => Some(Role::KpackReference),
        b".dynstr" | b".idata" | b".rdata" => Some(Role::Imports),
        _ => name.starts_with(layout::MAGIC).then_some(Role::UnlinkedEntry),
    }
}

const RUN_TIME_CODE_IMPORTS: [&str; 6] =
    ["rtcCompileProgram", "amd_comgr_do_action", "hipModuleLoad", "cuModuleLoad", "cuLibraryLoad", "cuLinkAddData"];
const CUDA_RUNTIME_PREFIXES: [&str; 2] = ["libcudart.so.", "cudart64_"];

impl Contents {
    /// Says whether the format is known.
    pub(super) fn add_host_file(&mut self, head: &[u8], file: Span) -> Result<bool, Error> {
        if head.starts_with(&elf::ELFMAG) {
            let header: [u8; 18] = file.array(0)?;
            // No GPU toolchain of this decade builds 32-bit programs.
            if header[4] != elf::ELFCLASS32 {
                let is_linked = field(&header, 16..18) != u64::from(elf::ET_REL);
                self.add_sections(elf_sections(file, |name| role(name).is_some())?, is_linked)?;
            }
            return Ok(true);
        }
        let Some(header) = pe_header_offset(head, file) else {
            // macOS has neither CUDA nor ROCm.
            return Ok(head.starts_with(b"\xcf\xfa\xed\xfe") || head.starts_with(b"\xca\xfe\xba\xbe"));
        };
        self.add_sections(coff_sections::<pe::ImageFileHeader>(file, header)?, true)?;
        Ok(true)
    }

    pub(super) fn add_static_library(&mut self, file: Span) -> Result<(), Error> {
        let damaged = |why| Error::damaged("static library", why);
        let cache = ReadCache::new(file);
        for member in ArchiveFile::parse(&cache).map_err(damaged)?.members() {
            let (offset, size) = member.map_err(damaged)?.file_range();
            let member = file.part(offset, size)?;
            let head = member.head(HEAD_BYTES)?;
            match FileKind::parse(&*head) {
                Ok(FileKind::Coff) => self.add_sections(coff_sections::<pe::ImageFileHeader>(member, 0)?, false)?,
                Ok(FileKind::CoffBig) => {
                    self.add_sections(coff_sections::<pe::AnonObjectHeaderBigobj>(member, 0)?, false)?;
                }
                _ => _ = self.add_file(&head, member)?,
            }
        }
        self.is_device_file = false;
        Ok(())
    }

    fn add_sections(&mut self, sections: Vec<Section>, is_linked: bool) -> Result<(), Error> {
        let has = |wanted| sections.iter().any(|section| role(&section.name) == Some(wanted));
        let uses_kpack = has(Role::KpackReference);
        let awaits_link = !is_linked && !has(Role::Fatbins);
        let (mut unlinked, mut unlinked_bytes) = (BTreeSet::new(), 0);
        for Section { name, data } in &sections {
            match role(name) {
                Some(Role::Bundles) if !uses_kpack => self.add_each(*data, Self::add_bundle)?,
                Some(Role::Fatbins) => self.add_each(*data, Self::add_fatbin)?,
                Some(Role::UnlinkedFatbins) if awaits_link => self.add_each(*data, Self::add_fatbin)?,
                Some(Role::Offloading) => self.add_offloading(*data)?,
                Some(Role::UnlinkedEntry) => {
                    unlinked.extend(Code::from_bundle_id(&String::from_utf8_lossy(&name[layout::MAGIC.len()..])));
                    unlinked_bytes += data.size();
                }
                Some(Role::KpackReference) => {
                    self.kpack_reference = Some(Reference::parse(&data.head(Reference::MOST_BYTES)?)?)
                }
                Some(Role::Imports) if is_linked => self.add_imports(*data)?,
                _ => {}
            }
        }
        self.add_group(unlinked, unlinked_bytes);
        self.uses_kpack |= uses_kpack;
        Ok(())
    }

    fn add_imports(&mut self, names: Span) -> Result<(), Error> {
        const CHUNK: usize = 256 << 10;
        const OVERLAP: usize = 32;
        for start in (0..names.size()).step_by(CHUNK) {
            let chunk = names.after(start)?.head(CHUNK + OVERLAP)?;
            let after = |text: &str| memmem::find(&chunk, text.as_bytes()).map(|at| &chunk[at + text.len()..]);
            self.makes_code_at_run_time |= RUN_TIME_CODE_IMPORTS.into_iter().any(|name| after(name).is_some());
            let digits = CUDA_RUNTIME_PREFIXES.into_iter().find_map(after).and_then(|rest| rest.get(..2));
            let major = digits.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
            self.cuda_major = self.cuda_major.or(major.filter(|&major| major < 50));
        }
        Ok(())
    }
}

/// The wanted sections, in the file's order. It is an error if any section lies outside the file.
pub(super) fn elf_sections(file: Span<'_>, is_wanted: fn(&[u8]) -> bool) -> Result<Vec<Section<'_>>, Error> {
    let damaged = |why| Error::damaged("or truncated ELF file", why);
    let cache = ReadCache::new(file);
    let header = elf::FileHeader64::<Endianness>::parse(&cache).map_err(damaged)?;
    let endian = header.endian().map_err(damaged)?;
    let headers = header.section_headers(endian, &cache).map_err(damaged)?;
    if headers.is_empty() {
        return Ok(Vec::new());
    }
    let names = headers.get(header.shstrndx(endian, &cache).map_err(damaged)? as usize);
    let names = names.map_or(Ok(&[][..]), |names| names.data(endian, &cache)).map_err(damaged)?;
    let names = StringTable::new(names, 0, names.len() as u64);
    let mut sections = Vec::new();
    for section in headers {
        let (offset, size) = section.file_range(endian).unwrap_or_default();
        let name = section.name(endian, names).map_err(damaged)?;
        let data = file.part(offset, size)?;
        if is_wanted(name) {
            sections.push((offset, Section { name: name.to_vec(), data }));
        }
    }
    sections.sort_by_key(|(offset, _)| *offset);
    Ok(sections.into_iter().map(|(_, section)| section).collect())
}

/// Two letters are a weak mark, so a file without the second signature is no PE file.
fn pe_header_offset(head: &[u8], file: Span) -> Option<u64> {
    let signature = field(head.get(..64).filter(|head| head.starts_with(b"MZ"))?, 60..64);
    (file.array(signature).ok()? == *b"PE\0\0").then_some(signature + 4)
}

fn coff_sections<Header: CoffHeader>(file: Span<'_>, mut offset: u64) -> Result<Vec<Section<'_>>, Error> {
    let damaged = |why| Error::damaged("or truncated Windows file", why);
    let cache = ReadCache::new(file);
    let header = Header::parse(&cache, &mut offset).map_err(damaged)?;
    let strings = header.symbols(&cache).map(|symbols| symbols.strings()).unwrap_or_default();
    let mut sections = Vec::new();
    for section in header.sections(&cache, offset).map_err(damaged)?.iter() {
        let (offset, stored) = section.coff_file_range().unwrap_or_default();
        let data = file.part(offset.into(), stored.into())?;
        // In a linked file the stored size is rounded up. In an object the other is zero.
        let used = Some(section.virtual_size.get(LE)).filter(|&size| size > 0).unwrap_or(stored).min(stored);
        let name = section.name(strings).unwrap_or(section.raw_name());
        if role(name).is_some() {
            sections.push(Section { name: name.to_vec(), data: data.part(0, used.into())? });
        }
    }
    Ok(sections)
}

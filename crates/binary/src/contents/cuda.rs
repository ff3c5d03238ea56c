//! NVIDIA's formats. They are not documented: the fields here are those that nvcc writes and cuobjdump reports.

use super::{Contents, host};
use crate::span::{Span, field};
use crate::{Code, CudaCode, CudaScope, CudaVersion, Error, limits};
use std::collections::BTreeSet;

pub(super) const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();

const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;
const FLAG_LZ4: u64 = 1 << 13;
const FLAG_ZSTD: u64 = 1 << 15;
const FLAG_EXACT: u64 = 1 << 20;
const FLAG_FAMILY: u64 = 1 << 21;

impl Contents {
    pub(super) fn add_fatbin(&mut self, image: Span) -> Result<u64, Error> {
        let damaged = |why| Error::damaged("fatbin", why);
        let header: [u8; 16] = image.array(0)?;
        let header_size = field(&header, 6..8);
        if !header.starts_with(&FATBIN_MAGIC) || header_size < header.len() as u64 {
            return Err(damaged("its header is wrong"));
        }
        let mut rest = image.part(header_size, field(&header, 8..16))?;
        let size = header_size + rest.size();
        let (mut group, mut entries, mut is_empty) = (BTreeSet::new(), 0, true);
        while rest.size() > 0 {
            entries = limits::BUNDLE_ENTRIES.check(entries + 1)?;
            let entry: [u8; 64] = rest.array(0)?;
            let (kind, entry_size, flags) = (field(&entry, 0..2), field(&entry, 4..8), field(&entry, 40..48));
            if entry_size < entry.len() as u64 {
                return Err(damaged("an entry is shorter than its header"));
            }
            let payload = rest.part(entry_size, field(&entry, 8..16))?;
            rest = rest.after(entry_size + payload.size())?;
            if kind == KIND_PTX {
                self.note_ptx_version(field(&entry, 26..28) as u16, field(&entry, 24..26) as u16);
            } else if kind != KIND_CUBIN {
                // Intermediate code for link-time optimisation: nvJitLink takes it, and the driver does not.
                self.makes_code_at_run_time = true;
                continue;
            }
            is_empty = is_empty && kind == KIND_CUBIN && is_empty_cubin(&entry, payload) == Some(true);
            let scope = match (flags & FLAG_EXACT, flags & FLAG_FAMILY) {
                (0, 0) => CudaScope::Baseline,
                (0, _) => CudaScope::Family,
                _ => CudaScope::Exact,
            };
            let code = CudaCode::new(field(&entry, 28..32) as u32, scope, kind == KIND_PTX);
            group.insert(Code::Cuda(code.ok_or_else(|| damaged("an entry names no architecture"))?));
        }
        if !is_empty {
            self.add_group(group, size);
        }
        Ok(size)
    }

    pub(super) fn add_cubin(&mut self, file: Span) -> Result<(), Error> {
        let header: [u8; 64] = file.array(0)?;
        let flags = field(&header, 48..52) as u32;
        // ELF ABI version 8, which came with Blackwell, moved both fields.
        let (number, mut is_exact) =
            if header[8] < 8 { (flags & 0xff, flags & 0x800 != 0) } else { (flags >> 8 & 0xff, flags & 0x8 != 0) };
        for section in host::elf_sections(file, |name| name == b".nv.compat")? {
            is_exact |= says_exact(&section.data.head(4096)?);
        }
        let scope = if is_exact { CudaScope::Exact } else { CudaScope::Baseline };
        let code = CudaCode::new(number, scope, false).ok_or_else(|| Error::damaged("cubin", "no architecture"))?;
        self.add_group([Code::Cuda(code)].into(), file.size());
        Ok(())
    }

    pub(super) fn add_ptx(&mut self, file: Span) -> Result<(), Error> {
        let head = file.head(64 << 10)?;
        let text = String::from_utf8_lossy(&head);
        let directive =
            |name| text.lines().find_map(|line| line.trim().strip_prefix(name)?.trim().split([',', ' ']).next());
        let code = directive(".target").and_then(|target| CudaCode::from_suffix(target.strip_prefix("sm_")?, true));
        let version = directive(".version").and_then(CudaVersion::parse);
        let (code, version) = code.zip(version).ok_or_else(|| Error::damaged("PTX", "no .version and .target"))?;
        self.note_ptx_version(version.0, version.1);
        self.add_group([Code::Cuda(code)].into(), file.size());
        Ok(())
    }

    fn note_ptx_version(&mut self, major: u16, minor: u16) {
        self.ptx_needs = self.ptx_needs.max(Some(CudaVersion::of_ptx(major, minor)));
    }
}

/// nvcc's link step adds a fatbin with no function, no variable and no PTX. Nothing ever asks the driver for it.
fn is_empty_cubin(entry: &[u8; 64], payload: Span) -> Option<bool> {
    const LARGEST_EMPTY: u64 = 8 << 10;
    let compression = field(entry, 40..48) & (FLAG_LZ4 | FLAG_ZSTD);
    let (stored, size) =
        if compression == 0 { (payload.size(), payload.size()) } else { (field(entry, 16..20), field(entry, 56..64)) };
    if size.max(stored) > LARGEST_EMPTY {
        return None;
    }
    let stored = payload.head(stored as usize).ok()?;
    let cubin = match compression {
        0 => stored,
        FLAG_LZ4 => lz4_flex::decompress(&stored, size as usize).ok()?,
        _ => zstd::bulk::decompress(&stored, size as usize).ok()?,
    };
    let is_content =
        |name: &[u8]| [".text", ".nv.global", ".nv.constant"].iter().any(|start| name.starts_with(start.as_bytes()));
    Some(host::elf_sections(Span::new(&&*cubin, cubin.len() as u64), is_content).ok()?.is_empty())
}

/// Each record is a format, an attribute and a 16-bit value, which in one format is the length of more data.
fn says_exact(mut records: &[u8]) -> bool {
    const FORMAT_SIZED: u8 = 4;
    const ACCELERATOR_TARGET: u8 = 9;
    while let Some((&[format, attribute, low, high], rest)) = records.split_first_chunk() {
        if attribute == ACCELERATOR_TARGET {
            return low != 0;
        }
        let more = if format == FORMAT_SIZED { u16::from_le_bytes([low, high]) } else { 0 };
        records = rest.get(more.into()..).unwrap_or_default();
    }
    false
}

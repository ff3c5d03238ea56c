//! Places an object file from LLVM in executable memory. Having our own means that a cached kernel needs no LLVM.

use std::collections::HashMap;
use std::error::Error;
use std::ops::Range;

use anygpu_translate::abi;
use memmap2::{Mmap, MmapMut};
use object::elf::*;
use object::{Architecture, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionKind};

use crate::cpu::helpers;

/// A jump through the address that follows it, since helpers may be further away than a call reaches.
fn stub(architecture: Architecture) -> [u8; 8] {
    match architecture {
        Architecture::X86_64 => [0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc], // jmp [rip + 2]
        _ => [0x50, 0, 0, 0x58, 0, 0x02, 0x1f, 0xd6],                 // ldr x16, 8; br x16
    }
}

pub struct Linked {
    memory: Mmap,
    entry: usize,
}

impl Linked {
    pub fn new(object: &[u8]) -> Result<Self, Box<dyn Error>> {
        let file = object::File::parse(object)?;
        let (mut image, mut sections, mut stubs) = (Vec::new(), HashMap::new(), HashMap::new());
        let is_loaded = |section: &object::Section| {
            matches!(section.kind(), SectionKind::Text | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString)
                && section.name() != Ok(".eh_frame")
        };
        for section in file.sections().filter(is_loaded) {
            image.resize(image.len().next_multiple_of(section.align().max(1) as usize), 0);
            sections.insert(section.index(), image.len());
            image.extend(section.data()?);
        }
        image.resize(image.len().next_multiple_of(16), 0);
        for symbol in file.symbols().filter(|symbol| symbol.is_undefined() && symbol.name() != Ok("")) {
            let address = helpers::address(symbol.name()?).ok_or_else(|| format!("it calls {:?}", symbol.name()))?;
            stubs.insert(symbol.index(), image.len());
            image.extend(stub(file.architecture()).into_iter().chain(address.to_le_bytes()));
        }
        let position = |symbol: object::Symbol| match symbol.section_index() {
            Some(section) => sections.get(&section).map(|start| start + symbol.address() as usize),
            None => stubs.get(&symbol.index()).copied(),
        };
        for section in file.sections().filter(is_loaded) {
            for (offset, relocation) in section.relocations() {
                let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                    (relocation.target(), relocation.flags())
                else {
                    return Err("a relocation has no symbol".into());
                };
                let target = position(file.symbol_by_index(symbol)?).ok_or("a relocation points outside the code")?;
                let at = sections[&section.index()] + offset as usize;
                let word = image[at..].first_chunk_mut().ok_or("a relocation lies outside the code")?;
                let patched =
                    relocate(r_type, u32::from_le_bytes(*word), at as i64, target as i64 + relocation.addend());
                *word = patched.ok_or_else(|| format!("it has a relocation of type {r_type}"))?.to_le_bytes();
            }
        }
        let entry = file.symbol_by_name(abi::ENTRY).and_then(position).ok_or("it has no entry")?;
        let mut memory = MmapMut::map_anon(image.len())?;
        memory.copy_from_slice(&image);
        // Linux makes the instruction cache coherent when a page first becomes executable.
        Ok(Self { memory: memory.make_exec()?, entry })
    }

    pub fn entry(&self) -> *const u8 {
        self.memory[self.entry..].as_ptr()
    }

    pub fn addresses(&self) -> Range<u64> {
        let Range { start, end } = self.memory.as_ptr_range();
        start as u64..end as u64
    }

    /// Taking the right away makes every thread that is in the code fault, which stops even an endless loop.
    pub fn set_executable(&self, executable: bool) {
        let protection = libc::PROT_READ | if executable { libc::PROT_EXEC } else { 0 };
        // SAFETY: the range is this mapping, it stays readable, and it is entered only under the fault handler.
        unsafe { libc::mprotect(self.memory.as_ptr().cast_mut().cast(), self.memory.len(), protection) };
    }
}

/// The patched word. Positions count from the image's start, which is on a page boundary.
fn relocate(kind: u32, word: u32, at: i64, target: i64) -> Option<u32> {
    let in_page = |shift: u32| word | (target as u32 & 0xfff) >> shift << 10;
    Some(match kind {
        R_X86_64_PC32 | R_X86_64_PLT32 | R_AARCH64_PREL32 => (target - at) as u32,
        R_AARCH64_CALL26 | R_AARCH64_JUMP26 => word | ((target - at) >> 2) as u32 & 0x3ff_ffff,
        R_AARCH64_ADR_PREL_PG_HI21 => {
            let pages = ((target >> 12) - (at >> 12)) as u32;
            word | (pages & 3) << 29 | (pages >> 2 & 0x7_ffff) << 5
        }
        R_AARCH64_ADD_ABS_LO12_NC | R_AARCH64_LDST8_ABS_LO12_NC => in_page(0),
        R_AARCH64_LDST16_ABS_LO12_NC => in_page(1),
        R_AARCH64_LDST32_ABS_LO12_NC => in_page(2),
        R_AARCH64_LDST64_ABS_LO12_NC => in_page(3),
        R_AARCH64_LDST128_ABS_LO12_NC => in_page(4),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use anygpu_binary::Bundle;
    use anygpu_e2e::Build;
    use anygpu_translate::{Code, Cpu, Listing, Start};

    use super::*;

    /// What the host can run, the differential tests run.
    #[test]
    fn code_for_other_cpus_is_generated_and_links() {
        for source in ["arithmetic", "threads", "groups"] {
            let program = std::fs::read(Build::differential(source).compile()).unwrap();
            let fat_binary =
                object::File::parse(&*program).unwrap().section_by_name(".hip_fatbin").unwrap().data().unwrap();
            let bundle = Bundle::parse(fat_binary).unwrap();
            let objects: Vec<_> = bundle.entries().iter().filter_map(|entry| bundle.code_object(entry).ok()).collect();
            assert_eq!(objects.len(), 3);
            for index in (0..objects[0].kernels().len()).step_by(12) {
                let code = &objects[index / 12 % objects.len()];
                let kernel = &code.kernels()[index];
                let start = Start::Launch(Some([64, 1, 1]));
                let program = Code::new(code, kernel).unwrap().explore_far(&mut Listing::default(), start).unwrap();
                for cpu in Cpu::ALL.into_iter().filter(|cpu| !cpu.is_available()) {
                    let object = program.for_cpu(cpu, Default::default()).object().unwrap();
                    assert_eq!(
                        object::File::parse(&*object).unwrap().architecture() == Architecture::Aarch64,
                        cpu == Cpu::Neon
                    );
                    Linked::new(&object).unwrap_or_else(|why| panic!("{} for {cpu:?}: {why}", kernel.name));
                }
            }
        }
    }

    /// The words are those of the Arm manual's encodings.
    #[test]
    fn arm_relocations_fill_their_fields() {
        assert_eq!(relocate(R_AARCH64_CALL26, 0x9400_0000, 8, 0), Some(0x97ff_fffe));
        assert_eq!(relocate(R_AARCH64_ADR_PREL_PG_HI21, 0x9000_0000, 0xffc, 0x5010), Some(0xb000_0020));
        assert_eq!(relocate(R_AARCH64_LDST128_ABS_LO12_NC, 0x3dc0_0000, 0, 0x5010), Some(0x3dc0_0400));
    }
}

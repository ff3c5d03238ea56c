//! Dynamic relocations: the places in a loaded image that hold addresses.

use super::{Sections, damaged};
use crate::Error;
use object::read::elf::{Rela, SectionHeader, Sym};
use object::{LittleEndian as LE, elf};

/// The place `at` holds the address `target`. Both are addresses in the code object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub at: u64,
    pub target: u64,
    part: Part,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    Whole,
    Low,
    High,
}

const NONE: u32 = 0;
const ABS32_LO: u32 = 1;
const ABS32_HI: u32 = 2;
const ABS64: u32 = 3;
const ABS32: u32 = 6;
const RELATIVE64: u32 = 13;

#[derive(Debug, Default)]
pub(super) struct Relocations {
    pub resolved: Vec<Relocation>,
    /// A symbol that the image needs and lacks. The object can still be inspected, but not loaded.
    pub undefined: Option<String>,
}

pub(super) fn read(sections: &Sections, bytes: &[u8]) -> Result<Relocations, Error> {
    let mut found = Relocations::default();
    for section in sections.iter().filter(|section| section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0) {
        let Some((entries, link)) = section.rela(LE, bytes).map_err(damaged)? else { continue };
        let symbols = sections.symbol_table_by_index(LE, bytes, link).map_err(damaged)?;
        for entry in entries {
            let part = match entry.r_type(LE, false) {
                NONE => continue,
                ABS64 | RELATIVE64 => Part::Whole,
                ABS32_LO | ABS32 => Part::Low,
                ABS32_HI => Part::High,
                other => return Err(Error::Unsupported(format!("dynamic relocation type {other}"))),
            };
            let symbol = entry.symbol(LE, false).map(|index| symbols.symbol(index)).transpose().map_err(damaged)?;
            match symbol {
                Some(symbol) if symbol.is_undefined(LE) && symbol.is_weak() => {}
                Some(symbol) if symbol.is_undefined(LE) => {
                    let name = symbols.symbol_name(LE, symbol).map_err(damaged)?;
                    found.undefined = Some(String::from_utf8_lossy(name).into_owned());
                }
                _ => {
                    let target = symbol.map_or(0, |symbol| symbol.st_value(LE)).wrapping_add_signed(entry.r_addend(LE));
                    found.resolved.push(Relocation { at: entry.r_offset(LE), target, part });
                }
            }
        }
    }
    Ok(found)
}

impl Relocation {
    pub(super) fn apply(&self, image: &mut [u8], base: u64) -> Result<(), Error> {
        let address = base.wrapping_add(self.target).to_le_bytes();
        let value = match self.part {
            Part::Whole => &address[..],
            Part::Low => &address[..4],
            Part::High => &address[4..],
        };
        let place = image.get_mut(self.at as usize..).and_then(|rest| rest.get_mut(..value.len()));
        place.ok_or_else(|| damaged("a relocation lies outside the image"))?.copy_from_slice(value);
        Ok(())
    }
}

//! An AMD code object: an ELF shared object with kernels, their metadata and device variables.

pub mod descriptor;
pub(crate) mod header;
mod kernel;
mod relocation;

pub use kernel::{Argument, Kernel};
pub use relocation::Relocation;

use crate::{Code, Error, limits};
use kernel::Notes;
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as LE, elf};
use relocation::Relocations;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::Range;

type Header = elf::FileHeader64<LE>;
type Sections<'a> = SectionTable<'a, Header>;

const HSA_ABI: u8 = 64;
const METADATA_NOTE: u32 = 32;

fn damaged(why: impl fmt::Display) -> Error {
    Error::damaged("code object", why)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    pub address: u64,
    pub size: u64,
    pub kind: SymbolKind,
    /// Whether only its own code object can name it.
    pub is_local: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Function,
    Object,
    Other,
}

struct Segment {
    addresses: Range<u64>,
    /// No longer than `addresses`; the rest loads as zeros.
    in_file: Range<usize>,
    executable: bool,
}

/// All addresses are the object's own virtual addresses, which count from the start of its [`image`](Self::image).
pub struct CodeObject {
    bytes: Vec<u8>,
    processor: String,
    version: u8,
    segments: Vec<Segment>,
    symbols: Vec<Symbol>,
    symbol_by_name: HashMap<String, usize>,
    notes: Notes,
    kernel_by_name: HashMap<String, usize>,
    relocations: Relocations,
}

impl CodeObject {
    /// Reads code object versions 3 to 6.
    pub fn parse(bytes: Vec<u8>) -> Result<Self, Error> {
        let header = header::parse(&*bytes)?;
        let system = header.e_ident.os_abi;
        let version = header::version(header);
        if system != HSA_ABI {
            return Err(Error::Unsupported(format!("a code object for OS ABI {system}, and not for amdhsa,")));
        }
        if !(3..=6).contains(&version) {
            return Err(Error::Unsupported(format!("code object version {version}")));
        }
        if header.e_type(LE) != elf::ET_DYN {
            return Err(Error::Unsupported("a code object that has not been linked".into()));
        }
        let processor = match header::code(header) {
            Code::Amd(target) => target.isa.to_string(),
            other => return Err(Error::Unsupported(other.to_string())),
        };
        let sections = header.sections(LE, &*bytes).map_err(damaged)?;
        let symbols = read_symbols(&sections, &bytes)?;
        let mut object = Self {
            processor,
            version,
            segments: read_segments(header, &bytes)?,
            symbol_by_name: first_index_by_name(symbols.iter().map(|symbol| &symbol.name)),
            symbols,
            notes: Notes::default(),
            kernel_by_name: HashMap::new(),
            relocations: relocation::read(&sections, &bytes)?,
            bytes,
        };
        // Code is translated from the file's bytes, which no relocation reaches.
        if object.relocations().iter().any(|relocation| object.is_executable(relocation.at)) {
            return Err(Error::Unsupported("a dynamic relocation within code".into()));
        }
        object.notes = object.read_notes()?;
        object.kernel_by_name = first_index_by_name(object.kernels().iter().map(|kernel| &kernel.name));
        Ok(object)
    }

    fn read_notes(&self) -> Result<Notes, Error> {
        let header = header::parse(self.bytes())?;
        let mut all = Notes::default();
        for section in header.section_headers(LE, self.bytes()).map_err(damaged)? {
            let Some(mut notes) = section.notes(LE, self.bytes()).map_err(damaged)? else { continue };
            while let Some(note) = notes.next().map_err(damaged)? {
                if note.name() == b"AMDGPU" && note.n_type(LE) == METADATA_NOTE {
                    kernel::read_note(note.desc(), self, header::allows_sram_ecc(header), &mut all)?;
                }
            }
        }
        Ok(all)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// LLVM's name for the processor, such as `gfx1100` or `gfx11-generic`.
    pub fn processor(&self) -> &str {
        &self.processor
    }

    pub fn version(&self) -> u8 {
        self.version
    }

    pub fn kernels(&self) -> &[Kernel] {
        &self.notes.kernels
    }

    /// The kernels that the loader runs, by their indices.
    pub fn constructors(&self) -> &[usize] {
        &self.notes.constructors
    }

    /// Those that it runs before unloading.
    pub fn destructors(&self) -> &[usize] {
        &self.notes.destructors
    }

    /// The format string that a buffered `printf` names by its hash.
    pub fn format(&self, hash: u64) -> Option<&[u8]> {
        self.notes.formats.get(&hash).map(Vec::as_slice)
    }

    pub fn kernel_index(&self, name: &str) -> Option<usize> {
        self.kernel_by_name.get(name).copied()
    }

    /// The defined symbols, exported ones first.
    pub fn symbols(&self) -> &[Symbol] {
        &self.symbols
    }

    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        self.symbol_by_name.get(name).map(|&index| &self.symbols[index])
    }

    /// The file's bytes from `address` to the end of its loaded segment.
    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        let segment = self.segment_at(address)?;
        let rest = self.bytes[segment.in_file.clone()].get((address - segment.addresses.start) as usize..);
        rest.filter(|rest| !rest.is_empty())
    }

    pub fn is_executable(&self, address: u64) -> bool {
        self.segment_at(address).is_some_and(|segment| segment.executable)
    }

    fn segment_at(&self, address: u64) -> Option<&Segment> {
        self.segments.iter().find(|segment| segment.addresses.contains(&address))
    }

    pub fn image_size(&self) -> u64 {
        self.segments.iter().map(|segment| segment.addresses.end).max().unwrap_or(0)
    }

    /// The loaded segments as they must be in device memory, when the image starts at `base`.
    pub fn image(&self, base: u64) -> Result<Vec<u8>, Error> {
        let size = self.image_size() as usize;
        // `vec!` leaves zeroed pages untouched, but aborts if it cannot have them.
        Vec::<u8>::new().try_reserve_exact(size).map_err(std::io::Error::from)?;
        let mut image = vec![0; size];
        self.write_image(&mut image, base)?;
        Ok(image)
    }

    /// Makes [`Self::image_size`] zeros into the [image](Self::image), and touches only what it must.
    pub fn write_image(&self, image: &mut [u8], base: u64) -> Result<(), Error> {
        if let Some(name) = &self.relocations.undefined {
            return Err(damaged(format_args!("it needs the undefined symbol {name}")));
        }
        for segment in &self.segments {
            let contents = &self.bytes[segment.in_file.clone()];
            image[segment.addresses.start as usize..][..contents.len()].copy_from_slice(contents);
        }
        self.relocations().iter().try_for_each(|relocation| relocation.apply(image, base))
    }

    pub fn relocations(&self) -> &[Relocation] {
        &self.relocations.resolved
    }
}

impl fmt::Debug for CodeObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CodeObject({}, version {}, {} kernels)", self.processor, self.version, self.kernels().len())
    }
}

fn first_index_by_name<'a>(names: impl Iterator<Item = &'a String>) -> HashMap<String, usize> {
    let mut indices = HashMap::new();
    for (index, name) in names.enumerate() {
        indices.entry(name.clone()).or_insert(index);
    }
    indices
}

fn read_segments(header: &Header, bytes: &[u8]) -> Result<Vec<Segment>, Error> {
    let headers = header.program_headers(LE, bytes).map_err(damaged)?;
    let loaded = headers.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD);
    loaded
        .map(|segment| {
            let contents = segment.data(LE, bytes).map_err(|()| damaged("a segment lies outside the file"))?;
            let start = segment.p_vaddr(LE);
            let end = limits::IMAGE_BYTES.check(start.saturating_add(segment.p_memsz(LE)))?;
            if contents.len() as u64 > end - start {
                return Err(damaged("a segment is larger in the file than in memory"));
            }
            let offset = if contents.is_empty() { 0 } else { segment.p_offset(LE) as usize };
            let executable = segment.p_flags(LE) & elf::PF_X != 0;
            Ok(Segment { addresses: start..end, in_file: offset..offset + contents.len(), executable })
        })
        .collect()
}

fn read_symbols(sections: &Sections, bytes: &[u8]) -> Result<Vec<Symbol>, Error> {
    let mut seen = HashSet::new();
    let mut symbols = Vec::new();
    for table in [elf::SHT_DYNSYM, elf::SHT_SYMTAB] {
        let table = sections.symbols(LE, bytes, table).map_err(damaged)?;
        // Absolute symbols hold numbers, such as register counts, and not addresses.
        for symbol in table.iter().filter(|symbol| !symbol.is_undefined(LE) && !symbol.is_absolute(LE)) {
            let name = table.symbol_name(LE, symbol).map_err(damaged)?;
            let address = symbol.st_value(LE);
            if !name.is_empty() && seen.insert((name, address)) {
                let kind = match symbol.st_type() {
                    elf::STT_FUNC => SymbolKind::Function,
                    elf::STT_OBJECT => SymbolKind::Object,
                    _ => SymbolKind::Other,
                };
                let name = String::from_utf8_lossy(name).into_owned();
                symbols.push(Symbol { name, address, size: symbol.st_size(LE), kind, is_local: symbol.is_local() });
            }
        }
    }
    Ok(symbols)
}

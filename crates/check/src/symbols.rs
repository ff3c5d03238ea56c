//! Functions and source lines, from an ELF file of the host or of a GPU.

use std::sync::Arc;

use anygpu_binary::demangle;
use anygpu_session::finding::Frame;
use gimli::{Dwarf, EndianArcSlice, LittleEndian};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

type Reader = EndianArcSlice<LittleEndian>;

/// How many bytes from an instruction a line is looked for.
const NEAREST_LINE: u64 = 256;

pub struct Symbols {
    lines: Option<addr2line::Context<Reader>>,
    functions: Vec<(std::ops::Range<u64>, String)>,
}

impl Symbols {
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let file = object::File::parse(bytes).ok()?;
        let section = |id: gimli::SectionId| {
            let contents = file.section_by_name(id.name()).and_then(|section| section.uncompressed_data().ok());
            Ok::<_, gimli::Error>(Reader::new(Arc::from(contents.unwrap_or_default()), LittleEndian))
        };
        let functions = file.symbols().chain(file.dynamic_symbols()).filter(|symbol| symbol.kind() == SymbolKind::Text);
        let entry = |symbol: object::Symbol| {
            Some((symbol.address()..symbol.address().checked_add(symbol.size())?, symbol.name().ok()?.to_owned()))
        };
        let lines = Dwarf::load(section).and_then(addr2line::Context::from_dwarf).ok();
        Some(Self { lines, functions: functions.filter_map(entry).collect() })
    }

    /// The function at an address, after any that were inlined into it. `place` stands in for a missing line.
    pub fn frames(symbols: Option<&Self>, address: u64, place: impl Fn() -> String) -> Vec<Frame> {
        let mut frames = symbols.and_then(|symbols| symbols.inlined(symbols.with_line(address))).unwrap_or_default();
        if frames.is_empty() {
            frames.push(Frame::default());
        }
        // Unlike the debugging information's, a symbol's name always has its scope and parameters.
        if let Some((_, name)) =
            symbols.and_then(|symbols| symbols.functions.iter().find(|one| one.0.contains(&address)))
        {
            frames.last_mut().expect("there is one").function = Some(demangle(name));
        }
        frames.iter_mut().filter(|frame| frame.line.is_none()).for_each(|frame| frame.place = Some(place()));
        frames
    }

    /// Code that the compiler made from several lines has none. The nearest in its function stands in.
    fn with_line(&self, address: u64) -> u64 {
        let line = |address| Some(self.lines.as_ref()?.find_location(address).ok()??.line);
        if line(address) != Some(None) {
            return address;
        }
        let function = self.functions.iter().map(|one| &one.0).find(|range| range.contains(&address));
        let around =
            (4..=NEAREST_LINE).step_by(4).flat_map(|distance| [address + distance, address.saturating_sub(distance)]);
        let mut within = around.filter(|near| function.is_some_and(|function| function.contains(near)));
        within.find(|&near| line(near).flatten().is_some()).unwrap_or(address)
    }

    fn inlined(&self, address: u64) -> Option<Vec<Frame>> {
        let mut found = self.lines.as_ref()?.find_frames(address).skip_all_loads().ok()?;
        let convert = |frame: addr2line::Frame<Reader>| Frame {
            function: frame.function.and_then(|function| Some(demangle(&function.raw_name().ok()?))),
            file: frame.location.as_ref().and_then(|location| location.file.map(Into::into)),
            line: frame.location.and_then(|location| location.line),
            place: None,
        };
        Some(std::iter::from_fn(|| found.next().ok()?).map(convert).collect())
    }
}

//! The source lines of an instruction in a kernel, or failing those its offset and text.

use std::cell::OnceCell;

use anygpu_device::finding::Stack;
use anygpu_translate::Program;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::Subject;
use crate::symbols::Symbols;

/// Keeps what it read of the last kernel, since one bug makes many findings. Keeping every kernel's would hold a copy
/// of a code object's debugging information for each.
#[derive(Default)]
pub struct DeviceStacks(Mutex<Option<Known>>);

struct Known {
    identity: u128,
    symbols: Option<Symbols>,
    /// Each instruction's text, by its offset. Decoding needs LLVM, so it waits for a frame that has no line.
    listing: OnceCell<FxHashMap<u64, String>>,
}

impl DeviceStacks {
    pub fn resolve(&self, subject: &Subject, role: &str, origin: u32) -> Stack {
        let mut last = self.0.lock();
        last.take_if(|known| known.identity != subject.identity);
        let known = &*last.get_or_insert_with(|| Known {
            identity: subject.identity,
            symbols: Symbols::read(subject.code.bytes()),
            listing: OnceCell::new(),
        });
        let place = || {
            let text = known.listing.get_or_init(|| listing(subject)).get(&origin.into());
            format!("{origin:#x} ({})", text.map_or("", String::as_str))
        };
        Stack { role: role.to_owned(), frames: Symbols::frames(known.symbols.as_ref(), origin.into(), place) }
    }
}

fn listing(subject: &Subject) -> FxHashMap<u64, String> {
    let program = Program::decode(&subject.code, &subject.code.kernels()[subject.kernel]);
    program.iter().flat_map(Program::instructions).map(|(offset, text)| (offset, text.to_owned())).collect()
}

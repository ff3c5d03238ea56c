//! The source lines of an instruction in a kernel, or failing those its offset and text.

use anygpu_session::finding::Stack;
use anygpu_translate::Code;
use anygpu_translate::ir::address_in_object;
use parking_lot::Mutex;

use crate::Kernel;
use crate::symbols::Symbols;

/// Keeps what it read of the last kernel, since one bug makes many findings. Keeping every kernel's would hold a copy
/// of a code object's debugging information for each.
#[derive(Default)]
pub struct DeviceStacks(Mutex<Option<Known>>);

struct Known {
    identity: u128,
    symbols: Option<Symbols>,
}

impl DeviceStacks {
    pub fn resolve(&self, subject: &Kernel, role: &str, origin: u32) -> Stack {
        let mut last = self.0.lock();
        last.take_if(|known| known.identity != subject.identity);
        let known = &*last
            .get_or_insert_with(|| Known { identity: subject.identity, symbols: Symbols::read(subject.code.bytes()) });
        let kernel = &subject.code.kernels()[subject.index];
        let offset = address_in_object(kernel.entry, origin);
        // Decoding needs LLVM, so it waits for a frame that has no line.
        let place = || {
            let text = Code::new(&subject.code, kernel).ok().and_then(|code| code.text_at(origin));
            format!("{offset:#x} ({})", text.unwrap_or_default())
        };
        Stack { role: role.to_owned(), frames: Symbols::frames(known.symbols.as_ref(), offset, place) }
    }
}

//! The instructions of one load or store: of any size that its address allows, or a loop over its bytes.

use super::place::Place;
use super::{Emitter, WORD, is_true};
use crate::emit::writer::Val;
use crate::ir::{Access, Space};

/// An access by one half of a wave.
pub struct Transfer {
    pub access: Access,
    pub place: Place,
    /// Whether it may be the guest's atomic load or store, which is made whole and exactly once.
    pub is_strong: bool,
    /// Whether it is a load of what the first cache need not keep.
    pub is_streamed: bool,
    /// The words of a store.
    pub stored: Option<Vec<Val>>,
    /// How many words each thread may touch, if not all.
    pub room: Option<Val>,
}

impl Transfer {
    fn qualifiers(&self) -> &'static str {
        match (self.place.space, self.is_strong) {
            (Space::Shared, true) => ".volatile.shared",
            (Space::Global, true) if self.access.coherent => ".volatile.global",
            (Space::Global, true) => ".relaxed.cta.global",
            (Space::Flat, true) => ".volatile",
            (Space::Flat, false) => "",
            (Space::Global, false) if self.is_streamed => ".global.L1::no_allocate",
            (Space::Global, false) => ".global",
            (Space::Shared, false) => ".shared",
            (Space::Private, _) => ".local",
        }
    }
}

impl Emitter<'_> {
    /// Moves `size` bytes at a time. Gives the words of a load, which are 0 outside `threads`.
    pub fn in_pieces(&mut self, transfer: &Transfer, size: u8, threads: &Val) -> Vec<Val> {
        let (count, mut loaded) = (usize::from(size).div_ceil(4), Vec::<Val>::new());
        let (qualifiers, guard) = (transfer.qualifiers(), (!is_true(threads)).then_some(threads));
        for offset in (0..transfer.access.bytes).step_by(size.into()) {
            let (word, bit) = (usize::from(offset / 4), i64::from(offset % 4 * 8));
            let address = [&transfer.place.address].into_iter();
            let guarded = |ptx: String| if guard.is_some() { format!("@${} {ptx}", count + 1) } else { ptx };
            if let Some(stored) = &transfer.stored {
                let shifted = (bit > 0).then(|| self.w.with_constant("lshr", &stored[word], bit));
                let data = shifted.as_ref().map_or(&stored[word..][..count], std::slice::from_ref);
                let (kind, registers) = operand(size, 1);
                let ptx = guarded(format!("st{qualifiers}{kind} [$0+{offset}], {registers};"));
                self.run(&ptx, &address.chain(data).chain(guard).collect::<Vec<_>>());
                continue;
            }
            let (kind, registers) = operand(size, 0);
            let cleared: String =
                (0..count).filter(|_| guard.is_some()).map(|word| format!("mov.b32 ${word}, 0; ")).collect();
            let ptx = cleared + &guarded(format!("ld{qualifiers}{kind} {registers}, [${count}+{offset}];"));
            let words = self.assembly(&ptx, count, &address.chain(guard).collect::<Vec<_>>());
            if bit == 0 {
                loaded.extend(words);
            } else {
                let shifted = self.w.with_constant("shl", &words[0], bit);
                loaded[word] = self.w.binary("or", &loaded[word], &shifted);
            }
        }
        loaded
    }

    /// A call would be no shorter than this loop, and after it the driver's compiler would no longer
    /// know that the warp is together.
    pub fn byte_by_byte(&mut self, transfer: &Transfer) -> Vec<Val> {
        let (Transfer { access, place, stored, room, .. }, qualifiers) = (transfer, transfer.qualifiers());
        let (count, bits, mut bytes) = (access.words(), place.address.ty.bits(), WORD.constant(access.bytes.into()));
        if let Some(room) = room {
            let words = self.w.intrinsic("umin", &[room, &WORD.constant(count as i64)]);
            bytes = self.w.with_constant("shl", &words, 2);
        }
        let each = |line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
        let (outputs, start, turn) = if stored.is_some() {
            // From the first byte up, out of a copy that moves down.
            let copies = each(&|word| format!("mov.b32 w{word}, ${}; ", word + 2));
            let moves = each(&|word| format!("shf.r.wrap.b32 w{word}, w{word}, w{}, 8; ", (word + 1) % count));
            (
                0,
                format!("{copies}mov.b{bits} at, $0;"),
                format!("st{qualifiers}.u8 [at], w0; add.u{bits} at, at, 1; {moves}"),
            )
        } else {
            // From the last byte down, and each pushes the others up.
            let carry = |word: usize| format!("shf.l.wrap.b32 ${word}, ${}, ${word}, 8; ", word - 1);
            let moves: String = (1..count).rev().map(carry).collect();
            let load = format!("cvt.u{bits}.u32 at, left; add.u{bits} at, at, ${count}; ld{qualifiers}.u8 w0, [at];");
            (
                count,
                each(&|word| format!("mov.b32 ${word}, 0; ")),
                format!("{load} {moves}prmt.b32 $0, w0, $0, 0x6540;"),
            )
        };
        let ptx = format!(
            "{{ .reg .b32 left, w<4>; .reg .b{bits} at; .reg .pred done; {start} mov.b32 left, ${}; \
             NEXT: .pragma \\22nounroll\\22; setp.eq.u32 done, left, 0; @done bra DONE; sub.u32 left, left, 1; \
             {turn} bra NEXT; DONE: }}",
            outputs + 1
        );
        let inputs: Vec<_> = [&place.address, &bytes].into_iter().chain(stored.iter().flatten()).collect();
        self.assembly(&ptx, outputs, &inputs)
    }
}

/// The type of an access of that size, and its registers, which are the operands from `first` on.
fn operand(bytes: u8, first: usize) -> (String, String) {
    let registers: Vec<_> = (first..).take(usize::from(bytes).div_ceil(4)).map(|at| format!("${at}")).collect();
    match registers.as_slice() {
        [only] => (format!(".u{}", 8 * bytes), only.clone()),
        all => (format!(".v{}.u32", all.len()), format!("{{{}}}", all.join(", "))),
    }
}

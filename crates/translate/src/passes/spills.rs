//! Sees through the guest compiler's spills: a word that is read back from private memory is the value that was stored.
//!
//! Large kernels spill the parts of their addresses, which would hide how the lanes lie.

use rustc_hash::FxHashMap;

use super::rebuild::rebuild;
use crate::ir::{Function, Op, Space, Value, Width};

/// For an address of private memory, the store that last wrote the word there on every way here, and which of its
/// words that was.
type Contents = FxHashMap<u64, (Value, usize)>;

/// Each lane has `private_bytes` at least.
pub fn forward_spills(function: Function, private_bytes: u32) -> Function {
    let spills = Spills { function: &function, private_bytes: private_bytes.into() };
    let stored = spills.stored_words();
    if stored.is_empty() {
        return function;
    }
    rebuild(&function, |r, value| {
        let Op::Part(first) = function[value].op else { return None };
        let word = |index: u8| {
            let &(store, word) = stored.get(&(function[value].args[0], index.into()))?;
            let data = &r.args(store)[2..];
            Some(match r.width(data[0]) {
                Width::B64 if word % 2 == 0 => r.low(data[word / 2]),
                Width::B64 => r.high(data[word / 2]),
                _ => data[word],
            })
        };
        if function[value].width == Width::B64 { Some(r.pair(word(first)?, word(first + 1)?)) } else { word(first) }
    })
}

struct Spills<'a> {
    function: &'a Function,
    private_bytes: u64,
}

impl Spills<'_> {
    /// For a load and one of its words, the same as in [`Contents`].
    fn stored_words(&self) -> FxHashMap<(Value, usize), (Value, usize)> {
        let (function, mut stored) = (self.function, FxHashMap::default());
        if function.ordered().into_iter().all(|value| self.words(value).is_none()) {
            return stored;
        }
        // A block that has not been visited is left out, so a loop may still assume the best.
        let (mut at_ends, mut changed) = (vec![None::<Contents>; function.blocks.len()], true);
        while std::mem::take(&mut changed) {
            stored.clear();
            for (id, block) in function.blocks.iter().enumerate() {
                let mut ways_in = block.preds.iter().filter_map(|&pred| at_ends[pred].as_ref());
                let mut contents = ways_in.next().cloned().unwrap_or_default();
                ways_in.for_each(|other| contents.retain(|address, own| other.get(address) == Some(own)));
                block.insts.iter().for_each(|&value| self.visit(value, &mut contents, &mut stored));
                changed |= at_ends[id].replace(contents) != at_ends[id];
            }
        }
        stored
    }

    fn visit(&self, value: Value, contents: &mut Contents, stored: &mut FxHashMap<(Value, usize), (Value, usize)>) {
        let inst = &self.function[value];
        match (&inst.op, self.words(value)) {
            (Op::Store(_), Some(words)) => contents.extend(words.map(|(word, address)| (address, (value, word)))),
            (Op::Load(_), Some(words)) => {
                let covers = |(store, _): &&(Value, usize)| {
                    let mask = self.function[*store].args[0];
                    mask == inst.args[0] || self.function.constant(mask) == Some(1)
                };
                let known = |(word, address)| Some(((value, word), *contents.get(&address).filter(covers)?));
                stored.extend(words.filter_map(known));
            }
            (Op::Store(access) | Op::Atomic(access, _), _) if matches!(access.space, Space::Private | Space::Flat) => {
                contents.clear();
            }
            _ => {}
        }
    }

    /// The number and address of each word of an access, if it is to whole words at a known place in private memory.
    fn words(&self, value: Value) -> Option<impl Iterator<Item = (usize, u64)>> {
        let inst = &self.function[value];
        let (Op::Load(access) | Op::Store(access)) = inst.op else { return None };
        let start = self.function.constant(inst.args[1]).filter(|_| access.space == Space::Private)?;
        let end = start + u64::from(access.bytes);
        (start % 4 == 0 && end % 4 == 0 && end <= self.private_bytes).then(|| (start..end).step_by(4).enumerate())
    }
}

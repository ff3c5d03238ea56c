//! Reads a loaded word where it is used, not where the guest loads it.
//!
//! GPU compilers put many loads ahead of their uses, more than the CPU's registers hold. So in place of such a word the
//! emitter keeps its *source*: pointers into the guest's memory, or into its home if a helper had to fetch it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Emitter;
use super::layout::Piece;
use super::memory::Request;
use super::plan::Plan;
use crate::emit::writer::{Type, Val};
use crate::ir::{Fence, Function, Op, Space, Value, Width};

/// The words that are used once, after `room` more have been loaded and before the wave can have changed them.
pub fn find(function: &Function, varying: &[bool], room: usize) -> FxHashSet<Value> {
    let (uses, mut late) = (function.use_counts(), FxHashSet::default());
    for block in &function.blocks {
        // Each with the number that were loaded before it.
        let mut unchanged = FxHashMap::<Value, usize>::default();
        for &value in &block.insts {
            let inst = &function[value];
            match inst.op {
                Op::Part(_) if varying[value.index()] => _ = unchanged.insert(value, unchanged.len()),
                Op::Prefetch | Op::Fence(Fence::Wait | Fence::WaitForLoads) => {}
                Op::Load(access) if access.coherent => unchanged.clear(),
                ref op if op.has_effect() => unchanged.clear(),
                ref op if op.is_lanewise() => {
                    let is_far =
                        |arg: &&Value| unchanged.get(arg).is_some_and(|before| unchanged.len() - before > room);
                    late.extend(inst.args.iter().filter(is_far).filter(|arg| uses[arg.index()] == 1));
                }
                _ => {}
            }
        }
    }
    late.retain(|&part: &Value| {
        let load = &function[function[part].args[0]];
        let is_consecutive =
            || matches!(&function[load.args[1]].op, Op::Spread(spread) if spread.offsets[..2] == [0, 4]);
        let is_plain = matches!(load.op, Op::Load(access) if access.bytes >= 4 && !access.coherent);
        is_plain && function[part].width == Width::B32 && is_consecutive()
    });
    late
}

impl Emitter<'_> {
    /// The pieces of a load whose words lie in memory as they would in a vector. Otherwise none.
    pub fn windows<'p>(&self, request: &Request, plan: &'p Plan) -> &'p [(Piece, Val)] {
        let Plan::Pieces { pieces, element: 4, masked } = plan else { return &[] };
        let may_fault =
            *masked && request.access.space != Space::Shared && self.function.constant(request.mask) != Some(1);
        if may_fault || !pieces.iter().all(|(piece, _)| piece.is_consecutive(1)) { &[] } else { pieces }
    }

    /// The `words` of a load, with each late one replaced by a pointer for each of the `windows`. With `staged`, they are
    /// not in those windows.
    pub fn defer(&mut self, parts: &[Value], words: Vec<Val>, windows: &[(Piece, Val)], staged: bool) -> Vec<Val> {
        let mut results = Vec::new();
        for (&part, word) in parts.iter().zip(words) {
            if windows.is_empty() || !self.late.contains(&part) {
                results.push(word);
            } else if staged {
                self.store_at_home(part, &word);
                let (home, _) = self.place(part, false);
                results.extend(windows.iter().map(|(piece, _)| self.w.offset_by(&home, 4 * piece.lanes.start as i64)));
            } else {
                let offset = 4 * self.first_word(part) as i64;
                results.extend(windows.iter().map(|(_, pointer)| self.w.offset_by(pointer, offset)));
            }
        }
        results
    }

    /// Takes what [`Self::defer`] gave.
    pub fn define_parts(&mut self, parts: &[Value], results: Vec<Val>) {
        let count = |pointers| results.iter().filter(|result| (result.ty == Type::POINTER) == pointers).count();
        let windows = count(true).checked_div(parts.len() - count(false)).unwrap_or(0);
        let mut results = results.into_iter().peekable();
        for &part in parts {
            match results.next_if(|result| result.ty != Type::POINTER) {
                Some(word) if self.late.contains(&part) => self.store_at_home(part, &word),
                Some(word) => self.define(part, word),
                None => _ = self.sources.insert(part, results.by_ref().take(windows).collect()),
            }
        }
    }

    pub fn read_late(&mut self, part: Value) -> Val {
        let pointers = &self.sources[&part];
        let ty = Type::int(32).times(self.lanes / pointers.len());
        let pieces: Vec<_> = pointers.iter().map(|pointer| self.w.load(ty, pointer, 1)).collect();
        self.w.concat(&pieces)
    }
}

//! Reads a loaded word where it is used, not where the guest loads it.
//!
//! GPU compilers put many loads ahead of their uses, more than the CPU's registers hold. So in place of such a word the
//! emitter keeps its *source*: pointers into the guest's memory, or into its home if a helper had to fetch it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Request;
use super::pieces::Piece;
use super::plan::{Masking, Moves, Plan, Vectors};
use crate::emit::cpu::Emitter;
use crate::emit::writer::{Type, Val};
use crate::ir::{Fence, Function, Op, Value, Width};

/// The words that are used once, after `capacity` more have been loaded and before the wave can have changed them.
pub fn find(function: &Function, varying: &[bool], uses: &[u32], capacity: usize) -> FxHashSet<Value> {
    let mut late = FxHashSet::default();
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
                        |arg: &&Value| unchanged.get(arg).is_some_and(|before| unchanged.len() - before > capacity);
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

/// The pieces of a load whose words lie in memory as they would in a vector, and can be read with no mask.
fn plain_pieces(plan: &Plan) -> Option<&[Piece]> {
    let Plan::Vectors(Vectors { moves: Moves::Pieces { pieces, element: 4 }, masking, .. }) = plan else { return None };
    (*masking != Masking::Exact && pieces.iter().all(|piece| piece.is_consecutive(1))).then_some(pieces)
}

impl Emitter<'_> {
    /// The pieces that a part is read from later, if it is.
    fn late_pieces<'p>(&self, part: Value, plan: &'p Plan) -> Option<&'p [Piece]> {
        plain_pieces(plan).filter(|_| self.outline.late.contains(&part))
    }

    /// The `words` of a load, with each late one replaced by a pointer for each of its pieces.
    pub fn defer_inline(&mut self, request: &Request, plan: &Plan, bases: &[Val], words: Vec<Val>) -> Vec<Val> {
        let mut results = Vec::new();
        for (&part, word) in request.data.iter().zip(words) {
            let Some(pieces) = self.late_pieces(part, plan) else {
                results.push(word);
                continue;
            };
            for piece in pieces {
                let start = piece.start + 4 * self.first_word(part) as i64;
                results.push(self.w.offset_by(&bases[piece.group], start));
            }
        }
        results
    }

    /// The same for `words` that a helper fetched. The pointers lead to their homes.
    pub fn defer_staged(&mut self, request: &Request, plan: &Plan, words: Vec<Val>) -> Vec<Val> {
        let mut results = Vec::new();
        for (&part, word) in request.data.iter().zip(words) {
            let Some(pieces) = self.late_pieces(part, plan) else {
                results.push(word);
                continue;
            };
            self.store_at_home(part, &word);
            let (home, _) = self.place(part, false);
            results.extend(pieces.iter().map(|piece| self.w.offset_by(&home, 4 * piece.lanes.start as i64)));
        }
        results
    }

    /// Takes what was deferred.
    pub fn define_parts(&mut self, request: &Request, plan: &Plan, results: Vec<Val>) {
        let mut results = results.into_iter();
        for &part in request.data {
            if let Some(pieces) = self.late_pieces(part, plan) {
                self.sources.insert(part, results.by_ref().take(pieces.len()).collect());
                continue;
            }
            let word = results.next().expect("each part has a result");
            if self.outline.late.contains(&part) { self.store_at_home(part, &word) } else { self.define(part, word) }
        }
    }

    pub fn read_late(&mut self, part: Value) -> Val {
        let pointers = &self.sources[&part];
        let ty = Type::int(32).times(self.lanes / pointers.len());
        let pieces: Vec<_> = pointers.iter().map(|pointer| self.w.load(ty, pointer, 1)).collect();
        self.w.concat(&pieces)
    }
}

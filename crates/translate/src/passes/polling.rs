//! Marks the loops that may be waiting for another wave.
//!
//! Machine code has no reliable sign of a spin, so any loop counts in which a branch depends on what the loop loads,
//! or on the clock. So does a loop with no way out, which would otherwise keep its core for ever.

use rustc_hash::FxHashSet;

use super::loops::body;
use crate::ir::{BlockId, Exit, Function, Inst, Op, Value, Width};

pub fn mark_polling_loops(function: &mut Function) {
    for head in 0..function.blocks.len() {
        let Some(likely) = polls(function, &body(function, head)) else { continue };
        function.insert(head, function.phis(head).count(), Inst::new(Op::Poll { likely }, Width::Void, &[]));
    }
}

/// For each block, whether it lies in such a loop.
pub fn polling_blocks(function: &Function) -> Vec<bool> {
    let mut polling = vec![false; function.blocks.len()];
    let loops = (0..polling.len()).map(|head| body(function, head)).filter(|body| polls(function, body).is_some());
    for block in loops.flatten() {
        polling[block] = true;
    }
    polling
}

/// `None` if the loop cannot be polling, and else whether that is likely.
fn polls(function: &Function, body: &FxHashSet<BlockId>) -> Option<bool> {
    let exits = || body.iter().map(|&block| &function.blocks[block].exit);
    let is_endless = !body.is_empty() && exits().flat_map(Exit::successors).all(|next| body.contains(&next));
    let mut likely = is_endless.then_some(false);
    let mut to_visit: Vec<_> = exits().filter_map(Exit::operand).collect();
    let mut seen = FxHashSet::default();
    let is_outside = |value: Value| !body.contains(&function[value].block);
    while let Some(value) = to_visit.pop() {
        let inst = &function[value];
        if is_outside(value) || !seen.insert(value) {
            continue;
        }
        likely = likely.max(match inst.op {
            Op::Load(access) | Op::Atomic(access, _) => Some(access.coherent),
            Op::Clock => Some(true),
            Op::LoadConstant => stays_in_place(function, inst.args[0], &is_outside).then_some(false),
            _ => None,
        });
        to_visit.extend(&inst.args);
    }
    likely
}

/// Whether a scalar load reads the same word on every turn, and one that can change.
fn stays_in_place(function: &Function, address: Value, is_outside: &dyn Fn(Value) -> bool) -> bool {
    let mut to_visit = vec![address];
    let mut seen = FxHashSet::default();
    while let Some(value) = to_visit.pop() {
        if !is_outside(value) && seen.insert(value) {
            if function[value].op == Op::Phi {
                return false;
            }
            to_visit.extend(&function[value].args);
        }
    }
    !function.is_fixed_address(address)
}

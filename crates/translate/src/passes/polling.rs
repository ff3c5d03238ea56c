//! Marks the loops that may be waiting for another wave.
//!
//! Machine code has no reliable sign of a spin, so any loop counts in which a branch depends on what the loop loads.

use rustc_hash::FxHashSet;

use crate::ir::{Args, BlockId, Function, Inst, Op, Value, Width};

pub fn mark_polling_loops(function: &mut Function) {
    for head in 0..function.blocks.len() {
        let Some(likely) = polls(function, &body(function, head)) else { continue };
        let Function { insts, blocks, .. } = function;
        let phis = blocks[head].insts.iter().take_while(|value| insts[value.index()].op == Op::Phi).count();
        blocks[head].insts.insert(phis, Value(insts.len() as u32));
        let (op, args) = (Op::Poll { likely }, Args::new());
        insts.push(Inst { op, width: Width::Void, args, block: head, origin: 0, possible_bits: 0, scalar: true });
    }
}

/// For each block, whether it lies in such a loop.
pub fn polling_blocks(function: &Function) -> Vec<bool> {
    let mut polling = vec![false; function.blocks.len()];
    let loops = (0..polling.len()).map(|head| body(function, head)).filter(|body| polls(function, body).is_some());
    loops.flatten().for_each(|block| polling[block] = true);
    polling
}

/// The blocks of the cycles in which `head` comes first. Every cycle has such a block, irreducible or not.
pub fn body(function: &Function, head: BlockId) -> FxHashSet<BlockId> {
    let (mut body, mut to_visit) = (FxHashSet::default(), vec![head]);
    while let Some(block) = to_visit.pop() {
        to_visit.extend(function.blocks[block].preds.iter().filter(|&&pred| pred >= head && body.insert(pred)));
    }
    body
}

/// `None` if the loop cannot be polling, and else whether that is likely.
fn polls(function: &Function, body: &FxHashSet<BlockId>) -> Option<bool> {
    let mut to_visit: Vec<_> = body.iter().filter_map(|&block| function.blocks[block].exit.operand()).collect();
    let (mut seen, mut likely) = (FxHashSet::default(), None);
    while let Some(value) = to_visit.pop() {
        let inst = &function[value];
        if body.contains(&inst.block) && seen.insert(value) {
            if let Op::Load(access) | Op::Atomic(access, _) = inst.op {
                likely = likely.max(Some(access.coherent));
            }
            to_visit.extend(&inst.args);
        }
    }
    likely
}

//! Which values outlive a wave's suspension.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::ir::{Function, Op, Value};

/// For each barrier, sleep and poll, the values that are needed after it, sorted.
pub fn live_across_suspensions(function: &Function) -> FxHashMap<Value, Vec<Value>> {
    let suspends =
        |value: &Value| matches!(function[*value].op, Op::Barrier | Op::Sleep | Op::SleepWhile | Op::Poll { .. });
    let mut across = FxHashMap::default();
    if !function.blocks.iter().flat_map(|block| &block.insts).any(suspends) {
        return across;
    }
    let live_out = live_out(function);
    for (block, mut live) in function.blocks.iter().zip(live_out).filter(|(block, _)| block.insts.iter().any(suspends))
    {
        live.extend(block.exit.operand().into_iter().flat_map(|value| needs(function, value)));
        for value in block.insts.iter().rev().take_while(|&&value| function[value].op != Op::Phi) {
            live.remove(value);
            live.extend(operands(function, *value));
            if suspends(value) {
                let mut values: Vec<_> = live.iter().copied().collect();
                values.sort_unstable();
                across.insert(*value, values);
            }
        }
    }
    across
}

/// What must be at hand to use `value`. Floating values and the forms of addresses are made where they are used.
fn needs(function: &Function, value: Value) -> SmallVec<[Value; 4]> {
    match function[value].op {
        Op::Spread(_) | Op::Indexed { .. } => {
            function[value].args.iter().flat_map(|&arg| needs(function, arg)).collect()
        }
        ref op if op.is_floating() => SmallVec::new(),
        _ => [value].into_iter().collect(),
    }
}

/// What must be at hand where `user` stands. The parts of a load are made with it.
fn operands(function: &Function, user: Value) -> impl Iterator<Item = Value> {
    let args = if matches!(function[user].op, Op::Spread(_) | Op::Indexed { .. } | Op::Part(_)) {
        &[]
    } else {
        function[user].args.as_slice()
    };
    args.iter().flat_map(|&arg| needs(function, arg))
}

fn live_out(function: &Function) -> Vec<FxHashSet<Value>> {
    // Each entry is a value and a block at whose end it is needed.
    let mut wanted = Vec::new();
    for (id, block) in function.blocks.iter().enumerate() {
        let mut used: Vec<_> = block.exit.operand().into_iter().flat_map(|value| needs(function, value)).collect();
        for &value in &block.insts {
            if function[value].op == Op::Phi {
                for (&arg, &pred) in function[value].args.iter().zip(&block.preds) {
                    wanted.extend(needs(function, arg).into_iter().map(|value| (value, pred)));
                }
            } else {
                used.extend(operands(function, value));
            }
        }
        for value in used.into_iter().filter(|&value| function[value].block != id) {
            wanted.extend(block.preds.iter().map(|&pred| (value, pred)));
        }
    }
    let mut live = vec![FxHashSet::default(); function.blocks.len()];
    while let Some((value, block)) = wanted.pop() {
        if live[block].insert(value) && function[value].block != block {
            wanted.extend(function.blocks[block].preds.iter().map(|&pred| (value, pred)));
        }
    }
    live
}

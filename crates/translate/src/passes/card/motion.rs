//! Moves arithmetic and permutes out of loops: ahead if its operands are there, and behind if its uses are.
//!
//! The driver's compiler moves no shuffle.

use crate::ir::{BlockId, Dominators, Function, Op, Value, Width};
use crate::passes::loops::body;

/// Only values that pass `hoists` move ahead, since that can cost registers.
pub fn move_out_of_loops(function: &mut Function, hoists: impl Fn(Value) -> bool) {
    let (dominators, varying) = (Dominators::new(&function.blocks), function.varying());
    let mut depths = vec![0; function.blocks.len()];
    for block in (0..depths.len()).flat_map(|head| body(function, head)) {
        depths[block] += 1;
    }
    let can_move = |function: &Function, value: Value| {
        let inst = &function[value];
        let is_arithmetic = inst.op.is_lanewise() && !matches!(inst.op, Op::Part(_)) || inst.op == Op::Permute;
        is_arithmetic && varying[value.index()] && inst.width != Width::Bool && depths[inst.block] > 0
    };
    let live = function.live();
    let order: Vec<_> = function.ordered().into_iter().filter(|value| live[value.index()]).collect();

    for &value in order.iter().filter(|&&value| hoists(value)) {
        if can_move(function, value) {
            let inst = &function[value];
            let earliest = inst.args.iter().map(|&arg| function[arg].block).max().unwrap_or(0);
            let on_the_way = (earliest..=inst.block).rev().filter(|&block| dominators.dominates(block, inst.block));
            let best = on_the_way.min_by_key(|&block| depths[block]).unwrap_or(inst.block);
            function.insts[value.index()].block = best;
        }
    }

    let mut used_in: Vec<Vec<BlockId>> = vec![Vec::new(); function.insts.len()];
    for &phi in order.iter().filter(|&&value| function[value].op == Op::Phi) {
        for (arg, &pred) in function[phi].args.iter().zip(&function.blocks[function[phi].block].preds) {
            used_in[arg.index()].push(pred);
        }
    }
    for &value in order.iter().rev() {
        let (home, uses) = (function[value].block, &used_in[value.index()]);
        if can_move(function, value) {
            let serves_all = |&block: &BlockId| uses.iter().all(|&user| dominators.dominates(block, user));
            let on_the_way = (home..=uses.iter().copied().min().unwrap_or(home)).filter(serves_all);
            function.insts[value.index()].block = on_the_way.min_by_key(|&block| depths[block]).unwrap_or(home);
        }
        if function[value].op != Op::Phi {
            for arg in &function[value].args {
                used_in[arg.index()].push(function[value].block);
            }
        }
    }

    // The old order has each value after its operands, and so serves within every block.
    let (phis, others): (Vec<_>, Vec<_>) = order.into_iter().partition(|&value| function[value].op == Op::Phi);
    let Function { insts, blocks, .. } = function;
    for block in blocks.iter_mut() {
        block.insts.clear();
    }
    for value in phis.into_iter().chain(others).filter(|value| !insts[value.index()].op.is_floating()) {
        blocks[insts[value.index()].block].insts.push(value);
    }
}

//! Moves the terms of sums ahead of the barriers and stores that follow their last operands.
//!
//! A GPU compiler puts some off, to have work for the time that those take. On the CPU, terms that stand together keep
//! their sums in registers, and may find their factors still in shared memory.

use rustc_hash::FxHashMap;

use crate::ir::{Function, Op, Value};

pub fn hoist_terms(mut function: Function) -> Function {
    for id in 0..function.blocks.len() {
        // Each but the first starts with what may change shared memory.
        let (mut pieces, mut piece_of) = (vec![Vec::new()], FxHashMap::default());
        for &value in &function.blocks[id].insts {
            let inst = &function[value];
            pieces.extend(inst.op.may_change_shared().then(Vec::new));
            let earliest = || inst.args.iter().filter_map(|arg| piece_of.get(arg).copied()).max().unwrap_or(0);
            let piece = if is_term(&function, value) { earliest() } else { pieces.len() - 1 };
            piece_of.insert(value, piece);
            pieces[piece].push(value);
        }
        function.blocks[id].insts = pieces.concat();
    }
    function
}

/// Whether it is a matrix product or a part of one, or a multiply-add that continues another.
pub fn is_term(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    match inst.op {
        Op::Matrix(_) => true,
        Op::Part(_) => matches!(function[inst.args[0]].op, Op::Matrix(_)),
        Op::Fma => function[inst.args[2]].op == Op::Fma && function[inst.args[2]].block == inst.block,
        _ => false,
    }
}

//! Moves scalar work to where it is needed.
//!
//! A GPU compiler reads every argument at the kernel's start, and works out addresses long before their use. The CPU has
//! few scalar registers, and would keep all that in memory, even for a wave that turns out to have nothing to do.

use super::loops::innermost_loops;
use super::rebuild::rebuild;
use crate::ir::{BlockId, Dominators, Function, Input, Op, Value};

pub fn sink(function: &Function) -> Function {
    let mut function = read_arguments_where_used(function);
    let (varying, dominators, live) = (function.varying(), Dominators::new(&function.blocks), function.live());
    let loops = innermost_loops(&function);
    // For each value, the last block that dominates all its uses.
    let mut needed_in: Vec<Option<BlockId>> = vec![None; function.insts.len()];
    let need = |needed_in: &mut [Option<BlockId>], value: Value, block: BlockId| {
        let place = &mut needed_in[value.index()];
        *place = Some(place.map_or(block, |other| dominators.common(block, other)));
    };
    for (id, block) in function.blocks.iter().enumerate() {
        if let Some(condition) = block.exit.operand() {
            need(&mut needed_in, condition, id);
        }
        for phi in function.phis(id) {
            function[phi].args.iter().zip(&block.preds).for_each(|(&arg, &pred)| need(&mut needed_in, arg, pred));
        }
    }
    let mut arrivals = vec![Vec::new(); function.blocks.len()];
    for (id, value) in
        (0..function.blocks.len()).flat_map(|id| function.blocks[id].insts.iter().map(move |&value| (id, value))).rev()
    {
        let inst = &function[value];
        if inst.op == Op::Phi || !live[value.index()] {
            continue;
        }
        let is_scalar = |value: &Value| !varying[value.index()];
        let is_free = (inst.op.is_lanewise() || inst.op.is_made_where_used() || inst.op == Op::Lanes)
            && !matches!(inst.op, Op::Part(_))
            && inst.args.iter().all(is_scalar);
        let mut home = needed_in[value.index()].filter(|_| is_free).unwrap_or(id);
        while loops[home] != loops[id] && home != id {
            home = dominators.parent(home);
        }
        if home != id {
            arrivals[home].push(value);
        }
        inst.args.iter().for_each(|&arg| need(&mut needed_in, arg, home));
    }
    move_values(&mut function, arrivals);
    function
}

/// The arguments do not change while a kernel runs.
fn read_arguments_where_used(function: &Function) -> Function {
    rebuild(function, |r, value| {
        let offset = |word| function.argument_offset(word);
        match function.operands(value, Op::Pair) {
            Some([low, high]) => {
                let offset =
                    offset(low).filter(|low| low.checked_add(4).is_some_and(|next| offset(high) == Some(next)))?;
                Some(r.input(Input::ArgumentPair(offset)))
            }
            None => Some(r.input(Input::Argument(offset(value)?))),
        }
    })
}

/// Puts each block's arrivals, which are listed last first, after its phis.
pub fn move_values(function: &mut Function, arrivals: Vec<Vec<Value>>) {
    for (id, values) in arrivals.iter().enumerate() {
        values.iter().for_each(|value| function.insts[value.index()].block = id);
    }
    for (id, values) in arrivals.into_iter().enumerate() {
        let phis = function.phis(id).count();
        let Function { insts, blocks, .. } = &mut *function;
        blocks[id].insts.retain(|value| insts[value.index()].block == id);
        blocks[id].insts.splice(phis..phis, values.into_iter().rev());
    }
}

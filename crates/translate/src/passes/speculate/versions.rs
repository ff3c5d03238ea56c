//! Makes the two versions of some code, and later joins the fast one's tests to the start of the other.
//!
//! The code is all that a *head* dominates. Whatever comes after it can see its values only through phis, so a second
//! version needs nothing but further operands for those.

use rustc_hash::FxHashMap;

use crate::ir::{Args, Block, BlockId, BranchKind, Dominators, Exit, Function, Inst, Op, Value, Width};
use crate::passes::prune::reorder_blocks;

/// The head keeps its phis, and then branches on an [`Op::Attempt`] to one of two copies of the rest.
/// A second one marks the start of the fast version.
pub fn fork(function: &Function, head: BlockId) -> Function {
    let mut function = function.clone();
    let phis = function.phis(head).count();
    let inside = blocks_of(&function, head);
    let fast = split(&mut function, head, phis);
    let blocks: Vec<_> = std::iter::once(fast).chain((0..fast).filter(|&id| inside[id] && id != head)).collect();
    let original = duplicate(&mut function, &blocks);

    let mut add = |op, width, block: BlockId, at: usize| {
        let value = Value(function.insts.len() as u32);
        function.insts.push(Inst { op, width, args: Args::new(), block, origin: 0, possible_bits: 1, scalar: true });
        function.blocks[block].insts.insert(at, value);
        value
    };
    let attempt = add(Op::Attempt, Width::Bool, head, phis);
    add(Op::Attempt, Width::Bool, fast, 0);
    function.blocks[head].exit = Exit::Branch { condition: attempt, yes: fast, no: original };
    reorder_blocks(&mut function);
    function
}

/// Where the fast version starts, and the original one.
pub fn starts(function: &Function) -> Option<[BlockId; 2]> {
    function.blocks.iter().find_map(|block| match block.exit {
        Exit::Branch { condition, yes, no } if function[condition].op == Op::Attempt => Some([yes, no]),
        _ => None,
    })
}

/// For each block, whether it belongs to the version with that start.
pub fn blocks_of(function: &Function, start: BlockId) -> Vec<bool> {
    let dominators = Dominators::new(&function.blocks);
    (0..function.blocks.len()).map(|block| dominators.dominates(start, block)).collect()
}

/// Has every wave attempt the fast version, and makes each [`Op::Assume`] a branch. `None` if one cannot hold.
pub fn connect(mut function: Function) -> Option<Function> {
    let [fast, original] = starts(&function)?;
    let head = function.blocks[fast].preds[0];
    for id in [head, fast] {
        function.blocks[id].insts.retain(|value| function.insts[value.index()].op != Op::Attempt);
    }
    function.blocks[head].exit = Exit::Jump(fast);
    for id in 0..function.blocks.len() {
        let mut id = id;
        while let Some(at) = function.blocks[id].insts.iter().position(|&value| function[value].op == Op::Assume) {
            let test = function.blocks[id].insts.remove(at);
            let condition = function[test].args[0];
            if function.constant(condition) == Some(0) {
                return None;
            }
            let rest = split(&mut function, id, at);
            function.blocks[id].exit = Exit::Branch { condition, yes: rest, no: original };
            function.blocks[id].branch = BranchKind::UsuallyYes;
            function.blocks[id].exit_origin = function[test].origin;
            function.blocks[original].preds.push(id);
            id = rest;
        }
    }
    reorder_blocks(&mut function);
    Some(function)
}

/// Moves a block's exit and its instructions from `at` on to a new block. The caller gives it another exit.
fn split(function: &mut Function, id: BlockId, at: usize) -> BlockId {
    let (rest, block) = (function.blocks.len(), &mut function.blocks[id]);
    let (insts, exit) = (block.insts.split_off(at), std::mem::take(&mut block.exit));
    let moved = Block { insts, preds: vec![id], exit, branch: std::mem::take(&mut block.branch), ..*block };
    for next in moved.exit.successors() {
        function.blocks[next].preds.iter_mut().filter(|pred| **pred == id).for_each(|pred| *pred = rest);
    }
    function.blocks.push(moved);
    rest
}

/// Gives the copy of the first block.
fn duplicate(function: &mut Function, blocks: &[BlockId]) -> BlockId {
    let first = function.blocks.len();
    let new_blocks: FxHashMap<_, _> = blocks.iter().copied().zip(first..).collect();
    let values: Vec<_> = blocks.iter().flat_map(|&id| &function.blocks[id].insts).copied().collect();
    let new_values: FxHashMap<_, _> = values.iter().copied().zip((function.insts.len() as u32..).map(Value)).collect();
    let new_value = |value: Value| new_values.get(&value).copied().unwrap_or(value);
    let new_block = |id: BlockId| new_blocks.get(&id).copied().unwrap_or(id);
    for &value in &values {
        let args = function[value].args.iter().copied().map(new_value).collect();
        function.insts.push(Inst { args, ..function[value].clone() });
    }
    for &id in blocks {
        let block = &function.blocks[id];
        let copy = Block {
            insts: block.insts.iter().copied().map(new_value).collect(),
            preds: block.preds.iter().copied().map(new_block).collect(),
            exit: block.exit.map(new_value, new_block),
            ..*block
        };
        for next in block.exit.successors().into_iter().filter(|next| !new_blocks.contains_key(next)) {
            let edge =
                function.blocks[next].preds.iter().position(|&pred| pred == id).expect("edges are recorded twice");
            function.blocks[next].preds.push(new_block(id));
            for phi in function.phis(next).collect::<Vec<_>>() {
                let args = &mut function.insts[phi.index()].args;
                args.push(new_value(args[edge]));
            }
        }
        function.blocks.push(copy);
    }
    first
}

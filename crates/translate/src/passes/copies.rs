//! Cuts and copies blocks. The caller joins the pieces up, and then [restores their order](super::prune::reorder_blocks).

use rustc_hash::FxHashMap;

use crate::ir::{Block, BlockId, Dominators, Function, Inst, Value};

/// Leaves the head its phis, and makes two versions of all else that it dominates. Gives the start of each.
///
/// Whatever comes later can see their values only through phis, so it needs nothing but further operands for those.
pub fn fork(function: &mut Function, head: BlockId) -> [BlockId; 2] {
    fork_at(function, head, function.phis(head).count())
}

/// The same, but the head keeps so many instructions.
pub fn fork_at(function: &mut Function, head: BlockId, at: usize) -> [BlockId; 2] {
    let dominators = Dominators::new(&function.blocks);
    let first = split(function, head, at);
    let others = (0..first).filter(|&id| dominators.strictly_dominates(head, id));
    [first, duplicate(function, &std::iter::once(first).chain(others).collect::<Vec<_>>())]
}

/// Moves a block's exit and its instructions from `at` on to a new block. The caller gives it another exit.
pub fn split(function: &mut Function, id: BlockId, at: usize) -> BlockId {
    let (rest, block) = (function.blocks.len(), &mut function.blocks[id]);
    let (insts, exit) = (block.insts.split_off(at), std::mem::take(&mut block.exit));
    let moved = Block { insts, preds: vec![id], exit, branch: std::mem::take(&mut block.branch), ..*block };
    for next in moved.exit.successors() {
        function.blocks[next].preds.iter_mut().filter(|pred| **pred == id).for_each(|pred| *pred = rest);
    }
    function.blocks.push(moved);
    rest
}

/// The copies follow each other. Gives the first.
pub fn duplicate(function: &mut Function, blocks: &[BlockId]) -> BlockId {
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

//! Removes the branches that can go only one way, the blocks that nothing then reaches, and the jumps between the rest.

use crate::ir::{Block, BlockId, Exit, Function, Op, reverse_postorder};

pub fn prune_branches(function: &mut Function) {
    let mut pruned = false;
    for id in 0..function.blocks.len() {
        let exit = &function.blocks[id].exit;
        let only = match (exit, exit.operand().and_then(|value| function.constant(value))) {
            (Exit::Branch { yes, no, .. }, Some(truth)) => *if truth == 1 { yes } else { no },
            (Exit::Switch { cases, otherwise, .. }, Some(value)) => {
                cases.iter().find(|case| u64::from(case.0) == value).map_or(*otherwise, |case| case.1)
            }
            _ => continue,
        };
        function.blocks[id].exit = Exit::Jump(only);
        pruned = true;
    }
    if pruned {
        reorder_blocks(function);
    }
}

/// Makes one block of two that always follow each other. The entry stays by itself.
pub fn join_blocks(function: &mut Function) {
    for id in 1..function.blocks.len() {
        while let Exit::Jump(next) = function.blocks[id].exit
            && function.blocks[next].preds == [id]
            && function.phis(next).next().is_none()
        {
            let later = std::mem::take(&mut function.blocks[next]);
            for after in later.exit.successors() {
                function.blocks[after].preds.iter_mut().filter(|pred| **pred == next).for_each(|pred| *pred = id);
            }
            let Block { mut insts, preds, .. } = std::mem::take(&mut function.blocks[id]);
            insts.extend(later.insts);
            function.blocks[id] = Block { insts, preds, ..later };
        }
    }
    reorder_blocks(function);
}

/// After a change of exits: restores the reverse postorder, and drops the edges and blocks that are no longer taken.
pub fn reorder_blocks(function: &mut Function) {
    let successors: Vec<_> = function.blocks.iter().map(|block| block.exit.successors()).collect();
    let order = reverse_postorder(successors.len(), |id| successors[id].clone());
    let mut position = vec![None; successors.len()];
    order.iter().enumerate().for_each(|(at, &id)| position[id] = Some(at));
    let renumber = |(at, &id): (usize, &usize)| {
        let mut block = std::mem::take(&mut function.blocks[id]);
        let kept: Vec<_> =
            block.preds.iter().map(|&pred| position[pred].filter(|_| successors[pred].contains(&id))).collect();
        for value in &block.insts {
            let inst = &mut function.insts[value.index()];
            inst.block = at;
            if inst.op == Op::Phi {
                inst.args = inst.args.iter().zip(&kept).filter_map(|(&arg, pred)| pred.map(|_| arg)).collect();
            }
        }
        block.preds = kept.into_iter().flatten().collect();
        block.exit =
            block.exit.map(|value| value, |to| position[to].expect("a reachable block's successors are reachable"));
        block
    };
    function.blocks = order.iter().enumerate().map(renumber).collect();
}

/// Puts an empty block on the edge to `to` from its predecessor with that index. The blocks must then be reordered.
pub fn split_edge(function: &mut Function, to: BlockId, edge: usize) -> BlockId {
    let between = function.blocks.len();
    let from = std::mem::replace(&mut function.blocks[to].preds[edge], between);
    function.blocks.push(Block { preds: vec![from], exit: Exit::Jump(to), ..Block::default() });
    redirect(function, from, to, between);
    between
}

/// Changes a block's exit, but no block's list of predecessors.
pub fn redirect(function: &mut Function, block: BlockId, from: BlockId, to: BlockId) {
    let exit = &mut function.blocks[block].exit;
    *exit = exit.map(|value| value, |next| if next == from { to } else { next });
}

//! Makes the two versions of some code, and later joins the fast one's tests to the start of the other.

use crate::ir::{BlockId, BranchKind, Dominators, Exit, Function, Inst, Op, Width};
use crate::passes::copies::{self, split};
use crate::passes::prune::reorder_blocks;

/// The head keeps its phis, and then branches on an [`Op::Attempt`] to one of two copies of the rest.
/// A second one marks the start of the fast version.
pub fn fork(function: &Function, head: BlockId) -> Function {
    let mut function = function.clone();
    let [fast, original] = copies::fork(&mut function, head);
    let attempt = function.append(head, Inst::new(Op::Attempt, Width::Bool, &[]));
    function.insert(fast, 0, Inst::new(Op::Attempt, Width::Bool, &[]));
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

//! Finds the loops that each lane can run by itself, leaving lockstep until they end.
//!
//! Compilers turn a divergent loop into mask logic and branches on EXEC, in such a way that no lane's result depends on
//! which others are active. So where such a loop only computes and reads, some lanes may run it as a wave with only
//! those would. A vote that the program asks for tests no EXEC.

use super::polling::body as loop_body;
use crate::ir::{BlockId, BranchKind, Fence, Function, Op, Space, Value, Width};

pub struct FreeLoop {
    /// In order, so the head is first.
    pub blocks: Vec<BlockId>,
    pub entered_from: BlockId,
    /// The two ends of the one edge that leaves it.
    pub exit: (BlockId, BlockId),
}

/// The outermost ones whose values `suit` the back end.
pub fn free_loops(function: &Function, varying: &[bool], suit: impl Fn(&[Value]) -> bool) -> Vec<FreeLoop> {
    let mut users = vec![Vec::new(); function.insts.len()];
    for (id, block) in function.blocks.iter().enumerate() {
        for &user in &block.insts {
            for arg in &function[user].args {
                users[arg.index()].push((id, Some(user)));
            }
        }
        if let Some(value) = block.exit.operand() {
            users[value.index()].push((id, None));
        }
    }
    let only_tests_exec = |mut value: Value| loop {
        match users[value.index()][..] {
            [(block, None)] => return function.blocks[block].branch == BranchKind::OnExec,
            [(_, Some(user))]
                if function[user].op == Op::Xor && function.constant(function[user].args[1]).is_some() =>
            {
                value = user;
            }
            _ => return false,
        }
    };

    let mut found = Vec::new();
    let mut taken = vec![false; function.blocks.len()];
    for head in 0..taken.len() {
        if taken[head] {
            continue;
        }
        let body = loop_body(function, head);
        let blocks = || body.iter().map(|&id| &function.blocks[id]);
        let outside = |id: &BlockId| !body.contains(id);
        let values = || blocks().flat_map(|block| &block.insts).copied();
        let is_free = |value: Value| {
            let inst = &function[value];
            let stays_inside = || users[value.index()].iter().all(|(block, _)| !outside(block));
            let is_own = match inst.op {
                Op::Phi | Op::Fence(Fence::Wait | Fence::WaitForLoads) => true,
                Op::Any => only_tests_exec(value),
                Op::Lanes => outside(&function[inst.args[0]].block),
                Op::LoadConstant => true,
                Op::Load(access) => {
                    matches!(access.space, Space::Global | Space::Shared) && !access.coherent && !access.has_room
                }
                Op::Part(_) => !outside(&function[inst.args[0]].block),
                Op::Indexed { .. } => stays_inside(),
                ref op => op.is_lanewise(),
            };
            // Lanes leave at different turns, so what was uniform inside would not be so after it.
            is_own && (varying[value.index()] || inst.width == Width::Void || stays_inside())
        };
        let entries: Vec<_> = blocks().flat_map(|block| &block.preds).copied().filter(outside).collect();
        let edges =
            body.iter().flat_map(|&id| function.blocks[id].exit.successors().into_iter().map(move |to| (id, to)));
        let exits: Vec<_> = edges.filter(|(_, to)| outside(to)).collect();
        if let (&[entered_from], &[exit]) = (entries.as_slice(), exits.as_slice())
            && values().all(is_free)
            && values().any(|value| function[value].op == Op::Any)
            && suit(&values().collect::<Vec<_>>())
        {
            let mut blocks: Vec<_> = body.iter().copied().collect();
            blocks.sort_unstable();
            for &block in blocks.iter() {
                taken[block] = true;
            }
            found.push(FreeLoop { blocks, entered_from, exit });
        }
    }
    found
}

//! Finds the loops that each lane can run by itself, leaving lockstep until they end.
//!
//! Compilers turn a divergent loop into mask logic and branches on EXEC, in such a way that no lane's result depends on
//! which others are active. So where such a loop only computes and reads, some lanes may run it as a wave with only
//! those would. A vote that the program asks for tests no EXEC. A loop that stores is free only if its lanes [never meet](super::own_rows).

use super::loops::SimpleLoop;
use crate::ir::{BlockId, BranchKind, Fence, Function, Op, Space, Value, Width};

/// Whether a loop with these values may have some lanes leave before others.
pub fn diverges(function: &Function, values: &[Value]) -> bool {
    values.iter().any(|&value| function[value].op == Op::Any)
}

/// The outermost ones whose values `suit` the back end.
pub fn free_loops(function: &Function, varying: &[bool], suit: impl Fn(&[Value]) -> bool) -> Vec<SimpleLoop> {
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
        let Some(candidate) = SimpleLoop::at(function, head) else { continue };
        let outside = |id: &BlockId| !candidate.contains(*id);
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
                Op::Store(access) => {
                    function.blocks[head].branch == BranchKind::LanesNeverMeet && !access.coherent && !access.has_room
                }
                Op::Part(_) => !outside(&function[inst.args[0]].block),
                Op::Indexed { .. } | Op::Spread(_) => stays_inside(),
                ref op => op.is_lanewise(),
            };
            // Lanes leave at different turns, so what was uniform inside would not be so after it.
            is_own && (varying[value.index()] || inst.width == Width::Void || stays_inside())
        };
        let values: Vec<_> = candidate.values(function).collect();
        if values.iter().copied().all(is_free) && suit(&values) {
            for &block in &candidate.blocks {
                taken[block] = true;
            }
            found.push(candidate);
        }
    }
    found
}

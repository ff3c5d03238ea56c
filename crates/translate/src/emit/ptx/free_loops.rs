//! Finds the loops that each lane can run by itself, leaving lockstep until they end.
//!
//! Compilers turn a divergent loop into mask logic and branches on EXEC, in such a way that no lane's result depends on
//! which others are active. So where such a loop only computes, a thread may branch on its own lane's bit, as a wave
//! with that one lane would. LLVM then sees through the masks. A vote that the program asks for tests no EXEC.

use crate::ir::{BlockId, Fence, Function, Op, Value, Width};
use crate::passes::loop_body;

/// For each block, the head of the free loop that it is in. `tests_exec` is asked about guest addresses.
pub fn find(function: &Function, varying: &[bool], tests_exec: &dyn Fn(u32) -> bool) -> Vec<Option<BlockId>> {
    let mut users = vec![Vec::new(); function.insts.len()];
    for (id, block) in function.blocks.iter().enumerate() {
        for &user in &block.insts {
            function[user].args.iter().for_each(|arg| users[arg.index()].push((id, Some(user))));
        }
        block.exit.operand().inspect(|value| users[value.index()].push((id, None)));
    }
    let only_tests_exec = |mut value: Value| loop {
        match users[value.index()][..] {
            [(block, None)] => return tests_exec(function.blocks[block].exit_origin),
            [(_, Some(user))]
                if function[user].op == Op::Xor && function.constant(function[user].args[1]).is_some() =>
            {
                value = user;
            }
            _ => return false,
        }
    };

    let mut heads = vec![None; function.blocks.len()];
    for head in 0..heads.len() {
        if heads[head].is_some() {
            continue;
        }
        let body = loop_body(function, head);
        let (blocks, outside) = (|| body.iter().map(|&id| &function.blocks[id]), |id: &BlockId| !body.contains(id));
        let values = || blocks().flat_map(|block| &block.insts).copied();
        let is_free = |value: Value| {
            let inst = &function[value];
            let stays_inside = || users[value.index()].iter().all(|(block, _)| !outside(block));
            let is_own = match inst.op {
                Op::Phi | Op::Fence(Fence::Wait | Fence::WaitForLoads) => true,
                Op::Any => only_tests_exec(value),
                Op::Lanes => outside(&function[inst.args[0]].block),
                Op::Part(_) => false,
                ref op => op.is_lanewise(),
            };
            // Lanes leave at different turns, so what was uniform inside would not be so after it.
            is_own && (varying[value.index()] || inst.width == Width::Void || stays_inside())
        };
        let entries = blocks().flat_map(|block| &block.preds).filter(|pred| outside(pred)).count();
        let exits = blocks().flat_map(|block| block.exit.successors()).filter(outside).count();
        if (entries, exits) == (1, 1) && values().all(is_free) && values().any(|value| function[value].op == Op::Any) {
            body.iter().for_each(|&block| heads[block] = Some(head));
        }
    }
    heads
}

//! Gives the waves that have all their lanes on a copy of a branch to themselves, where others have only some on.
//!
//! With 72 threads at work, two waves then need no mask, and the third computes only its first eight lanes.

use super::copies::fork;
use super::known_waves::{Waves, fold_known_waves, visitors};
use super::prune::reorder_blocks;
use super::tables::{Tables, ballot};
use crate::ir::{BlockId, Compare, Dominators, Exit, Function, Input, Inst, Op, Value, Width};

/// In operations.
const LARGEST_BRANCH: usize = 400;
const LARGEST_FUNCTION: usize = 3000;
const MOST_COPIES: usize = 3;

/// `waves` is the most that a workgroup has.
pub fn separate_full_waves(mut function: Function, waves: usize) -> Function {
    for _ in 0..MOST_COPIES {
        let Some((head, full)) = find_branch(&function, waves) else { break };
        let [yes, no] = fork(&mut function, head);
        let condition = is_among(&mut function, head, full);
        function.blocks[head].exit = Exit::Branch { condition, yes, no };
        reorder_blocks(&mut function);
        function = fold_known_waves(&function, waves);
    }
    function
}

/// The first block of a branch with an access that some waves make in all their lanes, and those waves.
fn find_branch(function: &Function, waves: usize) -> Option<(BlockId, Waves)> {
    if function.insts.len() > LARGEST_FUNCTION {
        return None;
    }
    let (tables, dominators) = (Tables::new(function, waves), Dominators::new(&function.blocks));
    let visitors = visitors(function, &tables);
    (1..function.blocks.len()).find_map(|head| {
        let blocks = (head..function.blocks.len()).filter(|&id| dominators.dominates(head, id));
        let insts: Vec<_> = blocks.flat_map(|id| &function.blocks[id].insts).map(|&value| &function[value]).collect();
        if insts.len() > LARGEST_BRANCH || insts.iter().any(|inst| inst.op.suspends()) {
            return None;
        }
        let access = insts.iter().find(|inst| inst.block == head && matches!(inst.op, Op::Load(_) | Op::Store(_)))?;
        let is_full = tables.by_wave(access.args[0])?.map(|lanes| u64::from(!lanes.contains(&0)));
        let full = ballot(is_full) as Waves & visitors[head];
        (full != 0 && full != visitors[head]).then_some((head, full))
    })
}

/// Whether the wave is one of these, worked out at the end of that block.
fn is_among(function: &mut Function, block: BlockId, waves: Waves) -> Value {
    let mut add = |op, width, args: &[Value]| function.append(block, Inst::new(op, width, args));
    let [set, one] = [waves, 1].map(|bits| add(Op::Const(bits.into()), Width::B32, &[]));
    let wave = add(Op::Input(Input::Wave), Width::B32, &[]);
    let shifted = add(Op::LShr, Width::B32, &[set, wave]);
    let bit = add(Op::And, Width::B32, &[shifted, one]);
    add(Op::Compare(Compare::Eq), Width::Bool, &[bit, one])
}

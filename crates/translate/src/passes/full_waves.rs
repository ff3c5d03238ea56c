//! Gives the waves that have all their lanes on a copy of a branch to themselves, where others have only some on.
//!
//! With 72 threads at work, two waves then need no mask, and the third computes only its first eight lanes.

use super::copies::fork;
use super::known_waves::{Waves, fold_known_waves, visitors};
use super::prune::reorder_blocks;
use super::tables::{Tables, ballot};
use crate::ir::{BlockId, Dominators, Exit, Function, Inst, Op, Value, Width};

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
    let insts = |id: BlockId| function.blocks[id].insts.iter().map(|&value| &function[value]);
    (1..function.blocks.len()).find_map(|head| {
        let access = insts(head).find(|inst| matches!(inst.op, Op::Load(_) | Op::Store(_)))?;
        let is_full = tables.by_wave(access.args[0])?.map(|lanes| u64::from(!lanes.contains(&0)));
        let full = ballot(is_full) as Waves & visitors[head];
        let branch = || (head..function.blocks.len()).filter(|&id| dominators.dominates(head, id)).flat_map(insts);
        let can_copy = || branch().nth(LARGEST_BRANCH).is_none() && !branch().any(|inst| inst.op.suspends());
        (full != 0 && full != visitors[head] && can_copy()).then_some((head, full))
    })
}

/// Whether the wave is one of these, for a branch at the end of that block.
pub fn is_among(function: &mut Function, block: BlockId, waves: Waves) -> Value {
    let truths = (0..Waves::BITS).map(|wave| (waves >> wave & 1).into()).collect();
    function.append(block, Inst::new(Op::WaveConstant(truths), Width::Bool, &[]))
}

//! Gives each wave a copy of a small kernel to itself, where their lanes lie differently.
//!
//! In a block of 10 × 10, each wave's rows end at other lanes. No offsets serve them all, but each has its own.

use super::copies::{duplicate, split};
use super::prune::reorder_blocks;
use super::rebuild::refold;
use super::shapes::Shapes;
use crate::ir::{BlockId, Exit, Function, Input, Inst, Op, Space, Value, Width};

/// In operations, for all the waves.
const LARGEST_RESULT: usize = 2500;

/// Every workgroup has so many `waves`, and rows of that `width`.
pub fn separate_unlike_waves(function: Function, width: u32, waves: usize) -> Function {
    let size: usize = function.blocks.iter().map(|block| block.insts.len()).sum();
    let has_uneven_rows = !width.is_power_of_two() && width.div_ceil(function.wave_size) < waves as u32;
    let starts_plainly =
        function.blocks.get(1).is_some_and(|block| block.preds == [0]) && function.phis(1).next().is_none();
    if !has_uneven_rows || size * waves > LARGEST_RESULT || !starts_plainly || function.registers().next().is_some() {
        return function;
    }
    let irregular = count_irregular(&function, waves);
    if irregular == 0 {
        return function;
    }
    let mut forked = function.clone();
    // A thread's place is worked out in the entry.
    let entry = std::mem::take(&mut forked.blocks[0].insts);
    forked.blocks[1].insts.splice(..0, entry);
    let first = split(&mut forked, 1, 0);
    let original: Vec<_> = std::iter::once(first).chain(2..first).collect();
    let mut cases = Vec::new();
    for wave in 1..waves {
        let start = duplicate(&mut forked, &original);
        fix_wave(&mut forked, (start..start + original.len()).collect(), wave);
        cases.push((wave as u32, start));
    }
    fix_wave(&mut forked, original, 0);
    let value = forked.append(0, Inst::new(Op::Input(Input::Wave), Width::B32, &[]));
    forked.blocks[1].exit = Exit::Switch { value, cases, otherwise: first };
    reorder_blocks(&mut forked);
    let forked = refold(&forked);
    if 2 * count_irregular(&forked, waves) <= irregular * waves { forked } else { function }
}

/// The accesses to global memory whose lanes lie in no known way.
fn count_irregular(function: &Function, waves: usize) -> usize {
    let shapes = Shapes::new(function, waves);
    let is_irregular = |value: &&Value| match function[**value].op {
        Op::Load(access) | Op::Store(access) => {
            access.space == Space::Global && shapes.of(function[**value].args[1]).is_none()
        }
        _ => false,
    };
    function.blocks.iter().flat_map(|block| &block.insts).filter(is_irregular).count()
}

/// Makes constants of what tells the waves apart, in blocks that only one reaches.
fn fix_wave(function: &mut Function, blocks: Vec<BlockId>, wave: usize) {
    let users: Vec<_> = blocks.iter().flat_map(|&id| &function.blocks[id].insts).copied().collect();
    for user in users {
        for index in 0..function[user].args.len() {
            let operand = &function[function[user].args[index]];
            let bits = match &operand.op {
                Op::Input(Input::Wave) => wave as u64,
                Op::WaveConstant(each) => each[wave],
                _ => continue,
            };
            let constant = function.append(0, Inst::new(Op::Const(bits), operand.width, &[]));
            function.insts[user.index()].args[index] = constant;
        }
    }
}

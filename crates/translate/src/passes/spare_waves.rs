//! Gives the waves whose matrix products are never used a copy of the kernel without them.
//!
//! Where a tile is too small to share out, compilers have every wave work out all of it, and only some store it.

use super::copies::fork;
use super::full_waves::is_among;
use super::known_waves::{Waves, fold_known_waves};
use super::prune::{prune_branches, reorder_blocks};
use super::rebuild::{rebuild, refold};
use super::tables::ballot;
use crate::ir::{Exit, Function, Input, Op};

/// In operations.
const LARGEST_FUNCTION: usize = 10_000;

/// Every workgroup has so many `waves`.
pub fn separate_spare_waves(function: Function, waves: usize) -> Function {
    let products = count_products(&function);
    let is_spare = |wave: usize| count_products(&for_one_wave(&function, wave)) == 0;
    if products == 0 || waves == 1 || function.insts.len() > LARGEST_FUNCTION || !is_spare(waves - 1) {
        return function;
    }
    let spare = ballot((0..waves).map(|wave| is_spare(wave).into())) as Waves;
    let mut forked = function.clone();
    let [yes, no] = fork(&mut forked, 1);
    let condition = is_among(&mut forked, 1, spare);
    forked.blocks[1].exit = Exit::Branch { condition, yes, no };
    reorder_blocks(&mut forked);
    let forked = settled(&forked, waves);
    // The spare waves may each have a reason of their own.
    if count_products(&forked) <= products { forked } else { function }
}

fn for_one_wave(function: &Function, wave: usize) -> Function {
    let own = rebuild(function, |r, value| match &function[value].op {
        Op::Input(Input::Wave) => Some(r.word(wave as u32)),
        Op::WaveConstant(each) => Some(r.constant(function[value].width, each[wave])),
        _ => None,
    });
    settled(&own, 1)
}

fn settled(function: &Function, waves: usize) -> Function {
    let mut folded = fold_known_waves(function, waves);
    prune_branches(&mut folded);
    refold(&folded)
}

fn count_products(function: &Function) -> usize {
    function.insts.iter().zip(function.live()).filter(|(inst, live)| *live && matches!(inst.op, Op::Matrix(_))).count()
}

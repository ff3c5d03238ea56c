//! Finds which of a workgroup's waves can reach each block, and folds what is the same in those.
//!
//! Only wave 0 gets past `if (threadIdx.x < 32)`, and with all its lanes on.

use std::borrow::Cow;

use super::rebuild::{Rebuilder, rebuild};
use super::tables::{Tables, ballot, the_same};
use crate::ir::{Exit, Function, Inst, Op, Value, Width};

/// A bit for each.
pub type Waves = u32;

/// `waves` is the most that a workgroup has.
pub fn fold_known_waves(function: &Function, waves: usize) -> Function {
    let tables = Tables::new(function, waves);
    let visitors = visitors(function, &tables);
    let mut decided = Cow::Borrowed(function);
    for (id, &waves) in visitors.iter().enumerate() {
        if let Exit::Branch { condition, yes, no } = function.blocks[id].exit
            && let Some(agreeing) = agreeing(&tables, condition, waves).filter(|&some| some == 0 || some == waves)
        {
            let decided = decided.to_mut();
            let condition = decided.append(id, Inst::new(Op::Const((agreeing != 0).into()), Width::Bool, &[]));
            decided.blocks[id].exit = Exit::Branch { condition, yes, no };
        }
    }
    rebuild(&decided, |r, value| {
        // The conditions that were added have no tables.
        let waves = visitors[function.insts.get(value.index())?.block];
        let known = |value| constant(r, &tables, value, waves);
        let is_narrowed = waves != visitors[0];
        Some(known(value).unwrap_or_else(|| r.copy_with(value, |arg| is_narrowed.then(|| known(arg))?)))
    })
}

/// For each block, the waves that may come to it.
pub fn visitors(function: &Function, tables: &Tables) -> Vec<Waves> {
    let everyone = Waves::MAX >> (Waves::BITS as usize - tables.waves());
    let mut visitors = vec![0; function.blocks.len()];
    let mut to_visit = vec![(0, everyone)];
    while let Some((id, arriving)) = to_visit.pop() {
        let waves = arriving & !visitors[id];
        visitors[id] |= waves;
        match &function.blocks[id].exit {
            _ if waves == 0 => {}
            &Exit::Branch { condition, yes, no } if let Some(agreeing) = agreeing(tables, condition, waves) => {
                to_visit.extend([(yes, agreeing), (no, waves & !agreeing)]);
            }
            exit => to_visit.extend(exit.successors().into_iter().map(|next| (next, waves))),
        }
    }
    visitors
}

/// Those of the waves in which a uniform condition holds.
fn agreeing(tables: &Tables, condition: Value, waves: Waves) -> Option<Waves> {
    Some(ballot(tables.by_wave(condition)?.map(|lanes| lanes[0])) as Waves & waves)
}

/// A value as a constant, or one for each lane, if all these waves have the same.
fn constant(r: &Rebuilder, tables: &Tables, value: Value, waves: Waves) -> Option<Value> {
    let theirs = tables.by_wave(value)?.enumerate().filter(|(wave, _)| waves >> wave & 1 == 1);
    let lanes = the_same(theirs.map(|(_, lanes)| lanes))?;
    let width = r.old[value].width;
    match the_same(lanes) {
        Some(&bits) => Some(r.constant(width, bits)),
        None if width == Width::Bool => Some(r.lanes(r.constant(r.mask_width(), ballot(lanes.iter().copied())))),
        None => Some(r.make(Op::LaneConstant(lanes.into()), width, &[])),
    }
}

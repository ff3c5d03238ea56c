//! Gives what comes from shuffles a second shadow, with a 1 for each bit that was read from an inactive lane.
//!
//! Reductions compute with such values, branch on them and load through them, only to drop the result. So a use is a
//! write to global memory, a write's address, or a branch of the whole wave. In shared and private memory the first
//! shadow takes over.

use super::definedness::{BRANCH, Shadows, whole};
use super::shadow_memory::local_shadow;
use super::{Guarded, stored_bits, words};
use crate::ir::{Function, Inst, Op, Shuffle, Sink, Space, Substitute, Suspicion, Value, Width};
use crate::passes::rebuild::Rebuilder;

/// Follows either the shuffles whose zeros are only summed, or the others.
pub struct Shuffles<'a> {
    shadows: Shadows<'a>,
    are_harmless: bool,
    is_source: Vec<bool>,
    /// For each value, the address of the last of the shuffles that may lead to it.
    origins: Vec<Option<u32>>,
}

impl<'a> Shuffles<'a> {
    /// One for each sort that the function has, the harmless first.
    pub fn of(function: &'a Function) -> Vec<Self> {
        if !function.insts.iter().any(|inst| matches!(inst.op, Op::FromInactive(_))) {
            return Vec::new();
        }
        let zero_matters = where_zero_matters(function);
        let follow = |are_harmless: bool| {
            let is_of_this_sort = |(inst, &matters): (&Inst, &bool)| match inst.op {
                // That is how AMD's own library sums over a wave that is not full.
                Op::FromInactive(Substitute::ChosenZero) if !matters => false,
                Op::FromInactive(Substitute::Zero) if !matters => are_harmless,
                Op::FromInactive(_) => !are_harmless,
                _ => false,
            };
            let is_source: Vec<_> = function.insts.iter().zip(&zero_matters).map(is_of_this_sort).collect();
            is_source.contains(&true).then(|| {
                let origins = origins(function, &is_source);
                let shadows = Shadows::for_values(function, origins.iter().map(Option::is_some).collect());
                Self { shadows, are_harmless, is_source, origins }
            })
        };
        [true, false].into_iter().filter_map(follow).collect()
    }

    /// Comes just before the old `value` is rebuilt.
    pub fn follow(&'a self, r: &Rebuilder<'a>, value: Value) {
        let (shadows, inst) = (&self.shadows, &self.shadows.function[value]);
        match &inst.op {
            op if *op == BRANCH && shadows.vote_behind(inst.args[0]).is_none() => {
                self.test(r, Sink::Branch, r.lanes_where(|lane| lane == 0), inst.args[0]);
            }
            _ if self.origins[value.index()].is_none() => {}
            _ if self.is_source[value.index()] => {
                let own = whole(r, &[r.get(inst.args[1])], inst.width, inst.possible_bits);
                let shadow = r.or(own, shadows.of(r, inst.args[0]));
                shadows.values.borrow_mut().insert(value, shadow);
            }
            Op::Load(access) => {
                let word = whole(r, &[shadows.of(r, inst.args[1])], Width::B32, u64::MAX);
                shadows.parts.borrow_mut().insert(value, vec![word; access.words()]);
            }
            _ => shadows.follow(r, value),
        }
    }

    /// Comes just before the old `value`, which writes memory. Gives the shadow of each word that it writes.
    pub(super) fn write(&self, r: &Rebuilder, value: Value, guarded: &Guarded) -> Vec<Value> {
        let (args, site) = (&self.shadows.function[value].args, guarded.site);
        let (data, room) = args[2..].split_at(args.len() - 2 - usize::from(site.has_room));
        let has_room = room.first().map_or(r.boolean(true), |&room| r.ne(r.get(room), 0));
        let (is_local, _) = local_shadow(r, guarded);
        let lanes = r.and(guarded.mask, has_room);
        self.test(r, Sink::Branch, r.and_not(has_room, is_local), args[0]);
        self.test(r, Sink::Address, lanes, args[1]);

        let mut shadows = Vec::new();
        for &operand in data {
            let own = words(r, self.shadows.of(r, operand)).into_iter().map(|word| stored_bits(r, word, site));
            let own: Vec<_> = own.collect();
            if let Some(shuffle) = self.shuffle_behind(operand) {
                let affected = r.and(lanes, whole(r, &own, Width::Bool, 1));
                r.effect(Op::Suspect(Suspicion::InactiveLane(Sink::Store, shuffle)), &[r.and_not(affected, is_local)]);
                // Unoptimised code keeps every value on its stack, so what it does next is not known.
                let may_be_harmless = shuffle.may_be_harmless || site.space != Space::Shared;
                let kept = Suspicion::KeepsInactiveLane(Shuffle { may_be_harmless, ..shuffle });
                r.effect(Op::Suspect(kept), &[r.and(affected, is_local)]);
            }
            shadows.extend(own);
        }
        shadows
    }

    fn shuffle_behind(&self, value: Value) -> Option<Shuffle> {
        Some(Shuffle { origin: self.origins[value.index()]?, may_be_harmless: self.are_harmless })
    }

    fn test(&self, r: &Rebuilder, sink: Sink, lanes: Value, value: Value) {
        if let Some(shuffle) = self.shuffle_behind(value) {
            let affected = r.and(lanes, whole(r, &[self.shadows.of(r, value)], Width::Bool, 1));
            r.effect(Op::Suspect(Suspicion::InactiveLane(sink, shuffle)), &[affected]);
        }
    }
}

/// For each value, whether a 0 there may do anything but leave a sum as it is.
fn where_zero_matters(function: &Function) -> Vec<bool> {
    use Op::*;
    let (order, live) = (function.ordered(), function.live());
    let mut matters = vec![false; function.insts.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &user in order.iter().rev().filter(|user| live[user.index()]) {
            let cares = match function[user].op {
                Add | AddCarry | Carry | FAdd | Fma | Or | Xor | UMax | WriteRegister(_) => false,
                // These pass a 0 on.
                Phi | Merge | Select | Pair | Low | High | ZeroExtend | SignExtend | And | Shl | LShr | AShr => {
                    matters[user.index()]
                }
                Mul | FMul | Quiet | HalfToFloat | FloatToFloat | Permute | FromInactive(_) => matters[user.index()],
                _ => true,
            };
            for arg in function[user].args.iter().filter(|_| cares) {
                changed |= !std::mem::replace(&mut matters[arg.index()], true);
            }
        }
    }
    matters
}

fn origins(function: &Function, is_source: &[bool]) -> Vec<Option<u32>> {
    let (order, mut origins) = (function.ordered(), vec![None; function.insts.len()]);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &value in &order {
            let inst = &function[value];
            let operands = match inst.op {
                Op::FromInactive(_) => &inst.args[..1],
                // This is how lanes come together again after a branch, whichever way each went.
                Op::Or | Op::Phi if inst.width == Width::Bool => continue,
                Op::Merge => &inst.args[1..],
                Op::Load(_) => &inst.args[1..2],
                ref op if op.has_effect() => continue,
                _ => &inst.args[..],
            };
            let own = is_source[value.index()].then_some(inst.origin);
            let last = operands.iter().map(|operand| origins[operand.index()]).fold(own, Option::max);
            changed |= std::mem::replace(&mut origins[value.index()], last) != last;
        }
    }
    origins
}

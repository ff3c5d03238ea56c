//! Gives what comes from shuffles a second shadow, with a 1 for each bit that was read from an inactive lane.
//!
//! Reductions compute with such values, branch on them and load through them, only to drop the result. So a use is a
//! write to global memory, a write's address, or a branch of the whole wave. In shared and private memory the first
//! shadow takes over.

use super::definedness::{BRANCH, Shadows};
use super::shadow_memory::{local_shadow, whole};
use super::{Guarded, stored_bits, words};
use crate::ir::{Function, Op, Shuffle, Sink, Space, Suspicion, Value, Width};
use crate::passes::rebuild::Rebuilder;

/// What has become of an inactive lane's value, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    /// It was 0 and went into a sum, which is then that of the active lanes.
    Summed,
    Zero,
    Arbitrary,
}

/// The worst fate that may lead to a value, and the last shuffle that has it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Descent {
    fate: Fate,
    origin: u32,
}

impl Descent {
    fn through(self, op: &Op) -> Self {
        use Op::*;
        let fate = match op {
            _ if self.fate != Fate::Zero => self.fate,
            Add | AddCarry | Carry | FAdd | Fma | Or | Xor | UMax => Fate::Summed,
            Phi | Merge | Select | Pair | Low | High | ZeroExtend | SignExtend | And | Shl | LShr | AShr => Fate::Zero,
            Mul | FMul | Quiet | HalfToFloat | FloatToFloat | Permute | FromInactive { .. } => Fate::Zero,
            _ => Fate::Arbitrary,
        };
        Self { fate, ..self }
    }
}

pub struct Shuffles<'a> {
    shadows: Shadows<'a>,
    descents: Vec<Option<Descent>>,
}

impl<'a> Shuffles<'a> {
    /// `None` if no shuffle can read an inactive lane.
    pub fn new(function: &'a Function) -> Option<Self> {
        let descents = descents(function);
        let has_shadow: Vec<_> = descents.iter().map(Option::is_some).collect();
        has_shadow.contains(&true).then(|| Self { shadows: Shadows::for_values(function, has_shadow), descents })
    }

    /// Comes just before the old `value` is rebuilt.
    pub fn follow(&'a self, r: &Rebuilder<'a>, value: Value) {
        let (shadows, inst) = (&self.shadows, &self.shadows.function[value]);
        match &inst.op {
            op if *op == BRANCH && shadows.vote_behind(inst.args[0]).is_none() => {
                self.test(r, Sink::Branch, r.lanes_where(|lane| lane == 0), inst.args[0]);
            }
            _ if self.descents[value.index()].is_none() => {}
            Op::FromInactive { .. } => {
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
        let Descent { fate, origin } = self.descents[value.index()]?;
        Some(Shuffle { origin, may_be_harmless: fate == Fate::Summed })
    }

    fn test(&self, r: &Rebuilder, sink: Sink, lanes: Value, value: Value) {
        if let Some(shuffle) = self.shuffle_behind(value) {
            let affected = r.and(lanes, whole(r, &[self.shadows.of(r, value)], Width::Bool, 1));
            r.effect(Op::Suspect(Suspicion::InactiveLane(sink, shuffle)), &[affected]);
        }
    }
}

/// For each value that may come from an inactive lane.
fn descents(function: &Function) -> Vec<Option<Descent>> {
    let (order, mut descents) = (function.ordered(), vec![None; function.insts.len()]);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &value in &order {
            let inst = &function[value];
            let (own, sources) = match inst.op {
                Op::FromInactive { is_zero } => {
                    let fate = if is_zero { Fate::Zero } else { Fate::Arbitrary };
                    (Some(Descent { fate, origin: inst.origin }), &inst.args[..1])
                }
                // This is how lanes come together again after a branch, whichever way each went.
                Op::Or | Op::Phi if inst.width == Width::Bool => continue,
                Op::Merge => (None, &inst.args[1..]),
                Op::Load(_) => (None, &inst.args[1..2]),
                ref op if op.has_effect() => continue,
                _ => (None, &inst.args[..]),
            };
            let inherited = sources.iter().map(|source| descents[source.index()].map(|d: Descent| d.through(&inst.op)));
            let worst = inherited.fold(own, Option::max);
            if worst > descents[value.index()] {
                descents[value.index()] = worst;
                changed = true;
            }
        }
    }
    descents
}

//! Drops the blends that keep inactive lanes, wherever nothing reads those lanes.
//!
//! Every write under EXEC is a [`Op::Merge`]. A use that looks only at lanes inside the merge's mask can take
//! the new value directly. So this finds which masks contain which, and then, backwards, the masks that
//! contain all the lanes in which each value matters.

use smallvec::SmallVec;

use crate::ir::{Dominators, Function, Op, Value, Width};

/// A set of lanes, described by masks that contain it. `None` is the empty set, which every mask contains.
type Bound = Option<Masks>;
/// Sorted. With no mask, the lanes may be any.
type Masks = SmallVec<[Value; 4]>;

/// Deeper nesting forgets its outermost masks.
const MOST_MASKS: usize = 24;

fn all_lanes() -> Bound {
    Some(Masks::new())
}

/// The lanes in both.
fn both(a: &Bound, b: &Bound) -> Bound {
    let mut masks: Masks = a.as_ref()?.iter().chain(b.as_ref()?).copied().collect();
    masks.sort_unstable();
    masks.dedup();
    masks.drain(..masks.len().saturating_sub(MOST_MASKS));
    Some(masks)
}

/// Grows `bound` by the lanes of `more`, and says whether that changed it.
fn include(bound: &mut Bound, more: &Bound) -> bool {
    match (bound.as_mut(), more) {
        (_, None) => false,
        (None, _) => {
            bound.clone_from(more);
            true
        }
        (Some(masks), Some(more)) => {
            let before = masks.len();
            masks.retain(|mask| more.contains(mask));
            masks.len() != before
        }
    }
}

struct Analysis<'a> {
    function: &'a Function,
    dominators: Dominators,
    /// For a mask, the lanes that it may have set.
    set: Vec<Bound>,
    /// For any value, the lanes in which it matters.
    needed: Vec<Bound>,
}

pub fn strip_merges(function: &mut Function) {
    let order = function.ordered();
    let unknown = vec![None; function.insts.len()];
    let mut analysis =
        Analysis { function, dominators: Dominators::new(&function.blocks), set: unknown.clone(), needed: unknown };
    analysis.bound_masks(&order);
    analysis.find_needs(&order);
    let stripped =
        |&value: &Value| (0..function[value].args.len()).map(|index| analysis.operand(value, index).0).collect();
    let args: Vec<_> = order.iter().map(stripped).collect();
    for (value, args) in order.into_iter().zip(args) {
        function.insts[value.index()].args = args;
    }
}

impl Analysis<'_> {
    fn bound_masks(&mut self, order: &[Value]) {
        let function = self.function;
        let masks: Vec<_> = order.iter().copied().filter(|&value| function[value].width == Width::Bool).collect();
        // Only these are ever asked about.
        let mut tracked: Vec<_> = function.insts.iter().map(|inst| inst.op == Op::Phi).collect();
        function
            .insts
            .iter()
            .filter(|inst| inst.op == Op::Merge)
            .for_each(|merge| tracked[merge.args[0].index()] = true);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &mask in &masks {
                let inst = &function[mask];
                let of = |index: usize| &self.set[inst.args[index].index()];
                let any_of = |bounds: &mut dyn Iterator<Item = &Bound>| {
                    bounds.fold(None, |mut all, bound| {
                        include(&mut all, bound);
                        all
                    })
                };
                let mut bound = match inst.op {
                    Op::Const(0) => None,
                    Op::And => both(of(0), of(1)),
                    Op::Merge | Op::Select => any_of(&mut [&both(of(0), of(1)), of(2)].into_iter()),
                    Op::Or | Op::Xor | Op::Phi => any_of(&mut (0..inst.args.len()).map(of)),
                    _ => all_lanes(),
                };
                if let (Op::Phi, Some(masks)) = (&inst.op, &mut bound) {
                    // A mask from inside a loop is another mask on the next turn.
                    masks.retain(|outer| self.dominators.strictly_dominates(function[*outer].block, inst.block));
                }
                if tracked[mask.index()] {
                    bound = both(&bound, &Some([mask].into_iter().collect()));
                }
                changed |= include(&mut self.set[mask.index()], &bound);
            }
        }
    }

    fn find_needs(&mut self, order: &[Value]) {
        let function = self.function;
        let effects = order.iter().copied().filter(|&value| function[value].op.has_effect());
        for root in effects.chain(function.blocks.iter().filter_map(|block| block.exit.operand())) {
            self.needed[root.index()] = all_lanes();
        }
        let mut stale: Vec<_> = self.needed.iter().map(Option::is_some).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &value in order.iter().rev() {
                if !std::mem::take(&mut stale[value.index()]) {
                    continue;
                }
                for index in 0..function[value].args.len() {
                    let (operand, lanes) = self.operand(value, index);
                    // Even an operand that matters in no lane is computed, and must not fault.
                    if include(&mut self.needed[operand.index()], &lanes.or_else(all_lanes)) {
                        (stale[operand.index()], changed) = (true, true);
                    }
                }
            }
        }
    }

    /// What `user` can take in place of that operand, and the lanes in which it needs it.
    fn operand(&self, user: Value, index: usize) -> (Value, Bound) {
        let (function, inst) = (self.function, &self.function[user]);
        let (own, within) = (&self.needed[user.index()], |mask: usize| &self.set[inst.args[mask].index()]);
        let lanes = match (&inst.op, index) {
            (Op::Phi, _) => own.as_ref().and_then(|masks| self.across_edge(masks, inst.block, index)),
            (Op::Merge, 0) => all_lanes(),
            (Op::Merge | Op::Select, 1) => both(own, within(0)),
            (Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Scatter, 1..) => within(0).clone(),
            (Op::FirstLane, 0) => within(1).clone(),
            (Op::Permute, 1) => own.clone(),
            (op, _) if op.is_lanewise() => own.clone(),
            _ => all_lanes(),
        };
        let mut operand = inst.args[index];
        while function[operand].op == Op::Merge
            && lanes.as_ref().is_some_and(|masks| masks.contains(&function[operand].args[0]))
        {
            operand = function[operand].args[1];
        }
        (operand, lanes)
    }

    /// The lanes that `masks` describe at the start of `block`, as they are known before that edge into it.
    fn across_edge(&self, masks: &Masks, block: usize, edge: usize) -> Bound {
        let outer = masks.iter().filter(|&&mask| self.dominators.strictly_dominates(self.function[mask].block, block));
        let phis =
            masks.iter().map(|&mask| &self.function[mask]).filter(|inst| inst.op == Op::Phi && inst.block == block);
        let from_outside: Bound = Some(outer.copied().collect());
        phis.fold(from_outside, |lanes, phi| both(&lanes, &self.set[phi.args[edge].index()]))
    }
}

//! Drops the blends that keep inactive lanes, wherever nothing reads those lanes.
//!
//! Every write under EXEC is a [`Op::Merge`]. A use that looks only at lanes inside the merge's mask can take the new
//! value directly, and one that looks only outside it the old. So this finds each mask as a function of others, and
//! then, backwards, the lanes in which each value matters. Mask logic that changes none of those goes too.
//!
//! A set of lanes is always stated in terms of the masks as they were before this pass, and only of those that come
//! before the value that it is about: a later one is another mask on each turn of a loop.

mod sets;

use sets::{ALL_LANES, Atom, NO_LANE, Set, Sets};

use crate::ir::{BlockId, Dominators, Exit, Function, Inst, Op, Value, Width};

/// After this many rounds, a set that still grows becomes all lanes.
const MOST_ROUNDS: usize = 12;
const MOST_BRANCHES_BACK: usize = 16;

struct Analysis<'a> {
    function: &'a Function,
    dominators: Dominators,
    order: &'a [Value],
    /// Each value's place in that order, from 1.
    atoms: Vec<Atom>,
    /// For each block, the atoms of its phis.
    phis: Vec<std::ops::Range<Atom>>,
    sets: Sets,
    /// For a mask, its lanes.
    lanes: Vec<Set>,
    /// For each value that is computed at all, the lanes in which it matters.
    needed: Vec<Option<Set>>,
}

pub fn strip_merges(function: &mut Function) {
    strip(function);
}

/// Also gives a phi 0 on each edge on which no lane reads it, in place of a register's stale contents and all that
/// they were computed from.
pub fn zero_unread_operands(function: &mut Function) {
    let (unread, varying) = (strip(function), function.varying());
    for (phi, edge) in unread {
        if function[phi].width != Width::Bool && varying[phi.index()] {
            let zero = function.append(0, Inst::new(Op::Const(0), function[phi].width, &[]));
            function.insts[phi.index()].args[edge] = zero;
        }
    }
}

/// Gives the phis, and their edges, whose operands no lane reads.
fn strip(function: &mut Function) -> Vec<(Value, usize)> {
    let order = function.ordered();
    let mut analysis = Analysis::new(function, &order);
    analysis.describe_masks();
    analysis.find_needs();
    let mut unread = Vec::new();
    let mut stripped = |value: Value, index: usize| {
        let (operand, lanes) = analysis.operand(value, index);
        if lanes == NO_LANE && function[value].op == Op::Phi {
            unread.push((value, index));
        }
        operand
    };
    let args: Vec<_> = order
        .iter()
        .map(|&value| (0..function[value].args.len()).map(|index| stripped(value, index)).collect())
        .collect();
    for (value, args) in order.into_iter().zip(args) {
        function.insts[value.index()].args = args;
    }
    unread
}

impl<'a> Analysis<'a> {
    fn new(function: &'a Function, order: &'a [Value]) -> Self {
        let (mut atoms, count) = (vec![0; function.insts.len()], function.insts.len());
        for (value, atom) in order.iter().zip(1..) {
            atoms[value.index()] = atom;
        }
        let phis = (0..function.blocks.len()).map(|block| {
            let first = function.phis(block).next().map_or(0, |phi| atoms[phi.index()]);
            first..first + function.phis(block).count() as Atom
        });
        let (phis, lanes, needed) = (phis.collect(), vec![NO_LANE; count], vec![None; count]);
        Self {
            function,
            dominators: Dominators::new(&function.blocks),
            order,
            atoms,
            phis,
            sets: Sets::new(),
            lanes,
            needed,
        }
    }

    /// A phi is an atom, within a bound that holds on all its edges: a loop's EXEC stays inside the one before it.
    fn describe_masks(&mut self) {
        let function = self.function;
        let masks: Vec<_> = self.order.iter().copied().filter(|&value| function[value].width == Width::Bool).collect();
        let mut bounds = vec![NO_LANE; function.insts.len()];
        for round in 0.. {
            let mut changed = false;
            for &mask in &masks {
                let (inst, sets) = (&function[mask], &mut self.sets);
                let (of, atom) =
                    (|index: usize| self.lanes[inst.args[index].index()], sets.atom(self.atoms[mask.index()]));
                let lanes = match inst.op {
                    Op::Const(truth) => [NO_LANE, ALL_LANES][truth as usize],
                    Op::And => sets.and(of(0), of(1)),
                    Op::Or => sets.or(of(0), of(1)),
                    Op::Xor => sets.xor(of(0), of(1)),
                    Op::Merge | Op::Select => sets.choose(of(0), of(1), of(2)),
                    Op::Phi => {
                        let bound = &mut bounds[mask.index()];
                        for edge in 0..inst.args.len() {
                            let incoming = sets.forget(of(edge), self.phis[inst.block].start);
                            *bound = grown(sets, *bound, incoming, round);
                        }
                        sets.and(atom, *bound)
                    }
                    _ => atom,
                };
                let lanes = sets.manageable(lanes).unwrap_or(atom);
                changed |= std::mem::replace(&mut self.lanes[mask.index()], lanes) != lanes;
            }
            if !changed {
                return;
            }
        }
    }

    fn find_needs(&mut self) {
        let function = self.function;
        let effects = self.order.iter().copied().filter(|&value| function[value].op.has_effect());
        for root in effects.chain(function.blocks.iter().filter_map(|block| block.exit.operand())) {
            self.needed[root.index()] = Some(ALL_LANES);
        }
        let mut stale: Vec<_> = self.needed.iter().map(Option::is_some).collect();
        for round in 0.. {
            if !stale.contains(&true) {
                return;
            }
            for &value in self.order.iter().rev() {
                if !std::mem::take(&mut stale[value.index()]) {
                    continue;
                }
                for index in 0..function[value].args.len() {
                    let (operand, lanes) = self.operand(value, index);
                    let lanes = self.sets.forget(lanes, self.first_atom_after(operand));
                    let before = self.needed[operand.index()];
                    let now = Some(grown(&mut self.sets, before.unwrap_or(NO_LANE), lanes, round));
                    stale[operand.index()] |= now != before;
                    self.needed[operand.index()] = now;
                }
            }
        }
    }

    /// A block's phis all get their values at once.
    fn first_atom_after(&self, value: Value) -> Atom {
        let inst = &self.function[value];
        if inst.op == Op::Phi { self.phis[inst.block].end } else { self.atoms[value.index()] + 1 }
    }

    /// What `user` can take in place of that operand, and the lanes in which it needs it.
    fn operand(&mut self, user: Value, index: usize) -> (Value, Set) {
        let inst = &self.function[user];
        let Some(own) = self.needed[user.index()] else { return (inst.args[index], NO_LANE) };
        let within = |mask: usize| self.lanes[inst.args[mask].index()];
        let lanes = match (&inst.op, index) {
            (Op::Phi, _) => self.across_edge(own, inst.block, index),
            (Op::Merge, 0) => ALL_LANES,
            (Op::Merge | Op::Select, 1) => self.sets.and(own, within(0)),
            (Op::Merge | Op::Select, 2) => self.sets.and_not(own, within(0)),
            // Only one of the two may rely on the other.
            (Op::And, 1) if inst.width == Width::Bool => self.sets.and(own, within(0)),
            (Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Scatter, 1..) => within(0),
            (Op::FirstLane, 0) if self.is_occupied(inst.args[1], inst.block) => within(1),
            (Op::Permute, 1) => own,
            (op, _) if op.is_lanewise() => own,
            _ => ALL_LANES,
        };
        let mut operand = inst.args[index];
        while let Some(simpler) = self.stand_in(operand, lanes) {
            operand = simpler;
        }
        (operand, lanes)
    }

    /// One of the operands of `value` that equals it in `lanes`.
    fn stand_in(&mut self, value: Value, lanes: Set) -> Option<Value> {
        let (inst, sets, of) = (&self.function[value], &mut self.sets, |mask: Value| self.lanes[mask.index()]);
        match (&inst.op, inst.args.as_slice()) {
            (Op::Merge, &[mask, new, old]) => match sets.and(lanes, of(mask)) {
                inside if inside == lanes => Some(new),
                inside => (inside == NO_LANE).then_some(old),
            },
            (Op::And | Op::Or, &[a, b]) if inst.width == Width::Bool => {
                [a, b].into_iter().find(|&mask| sets.and(lanes, of(mask)) == sets.and(lanes, of(value)))
            }
            _ => None,
        }
    }

    /// `lanes`, which are stated at the start of `block`, as they are before that edge into it.
    fn across_edge(&mut self, lanes: Set, block: BlockId, edge: usize) -> Set {
        let incoming = |phi: Atom| self.lanes[self.function[self.order[phi as usize - 1]].args[edge].index()];
        let lanes = self.sets.substitute(lanes, self.phis[block].start, incoming);
        match self.vote_on_edge(self.function.blocks[block].preds[edge], block) {
            Some((empty, false)) => self.sets.and_not(lanes, self.lanes[empty.index()]),
            _ => lanes,
        }
    }

    /// The mask whose vote decides that the wave goes that way, and whether it then has any lane set.
    fn vote_on_edge(&self, from: BlockId, to: BlockId) -> Option<(Value, bool)> {
        let Exit::Branch { condition, yes, no } = self.function.blocks[from].exit else { return None };
        let (vote, taken_if_none) = match (&self.function[condition].op, self.function[condition].args.as_slice()) {
            (Op::Xor, &[vote, other]) if self.function.constant(other) == Some(1) => (vote, yes),
            _ => (condition, no),
        };
        let [mask] = self.function.operands(vote, Op::Any).filter(|_| yes != no)?;
        Some((mask, to != taken_if_none))
    }

    /// Whether a mask evidently has a lane set in that block.
    fn is_occupied(&self, mask: Value, block: BlockId) -> bool {
        let (function, inst) = (self.function, &self.function[mask]);
        let on_edge = |(&pred, &incoming): (&BlockId, &Value)| {
            function.constant(incoming) == Some(1)
                || self.vote_on_edge(pred, inst.block) == Some((incoming, true))
                || self.was_voted_for(incoming, pred)
        };
        self.was_voted_for(mask, block)
            || (inst.op == Op::Phi && function.blocks[inst.block].preds.iter().zip(&inst.args).all(on_edge))
    }

    /// Whether every way from the mask to that block passes a branch that it has a lane set.
    fn was_voted_for(&self, mask: Value, block: BlockId) -> bool {
        let above = |&id: &BlockId| (id != 0).then(|| self.dominators.parent(id));
        let since_the_mask = std::iter::successors(Some(block), above).take_while(|&id| id > self.function[mask].block);
        since_the_mask.take(MOST_BRANCHES_BACK).any(|id| {
            matches!(self.function.blocks[id].preds[..], [pred] if self.vote_on_edge(pred, id) == Some((mask, true)))
        })
    }
}

fn grown(sets: &mut Sets, set: Set, more: Set, round: usize) -> Set {
    let union = sets.or(set, more);
    sets.manageable(union).filter(|_| union == set || round < MOST_ROUNDS).unwrap_or(ALL_LANES)
}

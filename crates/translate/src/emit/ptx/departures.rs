//! Finds where a lane that runs a [free loop](crate::passes::free_loops) by itself is certain to leave it.
//!
//! Machine code has one way out of a loop. A lane that breaks goes the rest of the way round, while masks record why.
//! Taking that path out of the loop leaves the loop as the source had it, with no masks to keep.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{BlockId, Dominators, Exit, Function, Op, Value, Width};
use crate::passes::{SimpleLoop, Truths};

/// The most operations, other than on masks, that are copied for one departure.
const LONGEST: usize = 48;
/// A loop of more blocks is left as it is.
const MOST_BLOCKS: usize = 128;

/// What one value is on the way out.
pub enum Step {
    Known(u64),
    Same(Value),
    Computed,
}

/// The values that the rest of a path gives the code after the loop, each after its operands.
pub type Departure = Vec<(Value, Step)>;

pub struct LoopPlan {
    pub free: SimpleLoop,
    /// Its values that later code uses.
    pub results: Vec<Value>,
    /// The phi that says whether a lane is still in the loop, if that is so for all that come to its head.
    pub active: Option<Value>,
    /// For lanes that are not active to begin with.
    pub bypass: Option<Departure>,
    /// By the two ends of the edge that each replaces.
    pub departures: FxHashMap<(BlockId, BlockId), Departure>,
}

impl LoopPlan {
    pub fn new(function: &Function, dominators: &Dominators, free: SimpleLoop) -> Self {
        let outside = function.blocks.iter().enumerate().filter(|(id, _)| !free.contains(*id));
        let used = outside.flat_map(|(_, block)| &block.insts).flat_map(|&user| function[user].args.iter().copied());
        let mut results: Vec<_> = used.filter(|&value| free.contains(function[value].block)).collect();
        results.sort_unstable();
        results.dedup();
        let mut plan = Self { free, results, active: None, bypass: None, departures: FxHashMap::default() };
        if plan.free.blocks.len() <= MOST_BLOCKS {
            plan.find_active(function, dominators);
            plan.find_departures(function, dominators);
        }
        plan
    }

    pub fn head(&self) -> BlockId {
        self.free.blocks[0]
    }

    fn find_active(&mut self, function: &Function, dominators: &Dominators) {
        let (head, entered_from) = (self.head(), self.free.entered_from);
        let edges = || function.blocks[head].preds.iter().copied().enumerate();
        let holds_again = |&phi: &Value| {
            let mut back_edges = edges().filter(|edge| edge.1 != entered_from);
            back_edges.all(|(at, from)| {
                self.on_edge(function, dominators, from, head).of(function[phi].args[at]) == Some(true)
            })
        };
        let Some(active) = function.phis(head).filter(|&phi| function[phi].width == Width::Bool).find(holds_again)
        else {
            return;
        };
        let first = incoming(function, active, entered_from);
        if function.constant(first) != Some(1) {
            let mut truths = Truths::new(function, &self.free.blocks);
            truths.assume(first, false);
            let Some(bypass) = self.departure(function, truths, entered_from, head) else { return };
            self.bypass = Some(bypass);
        }
        self.active = Some(active);
    }

    fn find_departures(&mut self, function: &Function, dominators: &Dominators) {
        for &to in self.free.blocks[1..].iter().filter(|&&to| function.blocks[to].preds.len() > 1) {
            for &from in function.blocks[to].preds.iter().filter(|&&from| from < to) {
                let departure = self.departure(function, self.on_edge(function, dominators, from, to), from, to);
                self.departures.extend(departure.map(|departure| ((from, to), departure)));
            }
        }
    }

    /// What the branches on the way to that edge have shown.
    fn on_edge<'a>(
        &'a self,
        function: &'a Function,
        dominators: &Dominators,
        from: BlockId,
        to: BlockId,
    ) -> Truths<'a> {
        let mut truths = Truths::new(function, &self.free.blocks);
        if let Some(active) = self.active {
            truths.set(active, true);
        }
        let passed = self.free.blocks[1..].iter().filter(|&&block| dominators.dominates(block, from));
        let only_ways = passed.filter_map(|&block| match function.blocks[block].preds[..] {
            [pred] => Some((pred, block)),
            _ => None,
        });
        for (from, to) in only_ways.chain([(from, to)]) {
            if let Exit::Branch { condition, yes, no } = function.blocks[from].exit
                && yes != no
            {
                truths.assume(condition, to == yes);
            }
        }
        truths
    }

    /// `None` unless the lane leaves by a known path, on which it has little to do.
    fn departure(
        &self,
        function: &Function,
        mut truths: Truths,
        mut from: BlockId,
        mut to: BlockId,
    ) -> Option<Departure> {
        let mut steps = Vec::new();
        while (from, to) != self.free.exit {
            let truth = |phi| truths.of(incoming(function, phi, from));
            let phis: FxHashMap<_, _> = function.phis(to).map(|phi| (phi, truth(phi))).collect();
            for &value in &function.blocks[to].insts {
                let inst = &function[value];
                let first_truth = |of: Value| truths.of(function[of].args[0]);
                let truth = phis.get(&value).copied().unwrap_or_else(|| truths.of(value));
                let step = match (&inst.op, truth) {
                    (_, Some(truth)) => Step::Known(truth.into()),
                    (Op::Phi, _) => Step::Same(incoming(function, value, from)),
                    (Op::Merge | Op::Select, _) if let Some(takes_first) = first_truth(value) => {
                        Step::Same(inst.args[if takes_first { 1 } else { 2 }])
                    }
                    (Op::Part(_), _) if first_truth(inst.args[0]) == Some(false) => Step::Known(0),
                    _ => Step::Computed,
                };
                if let Some(truth) = truth {
                    truths.set(value, truth);
                }
                steps.push((value, step));
            }
            let next = match function.blocks[to].exit {
                Exit::Jump(next) => next,
                Exit::Branch { condition, yes, no } => [no, yes][usize::from(truths.of(condition)?)],
                _ => return None,
            };
            (from, to) = (to, next);
            if to <= from && (from, to) != self.free.exit {
                return None;
            }
        }

        let mut needed: FxHashSet<_> = self.results.iter().copied().collect();
        let mut departure = Vec::new();
        for (value, step) in steps.into_iter().rev() {
            if needed.contains(&value) {
                match step {
                    Step::Known(_) => {}
                    Step::Same(other) => needed.extend([other]),
                    Step::Computed => needed.extend(&function[value].args),
                }
                departure.push((value, step));
            }
        }
        departure.reverse();
        let computed =
            || departure.iter().filter(|step| matches!(step.1, Step::Computed)).map(|step| &function[step.0]);
        let only_computes = computed().all(|inst| !matches!(inst.op, Op::Load(_) | Op::Part(_) | Op::LoadConstant));
        (only_computes && computed().filter(|inst| inst.width != Width::Bool).count() <= LONGEST).then_some(departure)
    }
}

/// A phi's operand for that predecessor.
pub fn incoming(function: &Function, phi: Value, from: BlockId) -> Value {
    let preds = &function.blocks[function[phi].block].preds;
    function[phi].args[preds.iter().position(|&pred| pred == from).expect("edges have two ends")]
}

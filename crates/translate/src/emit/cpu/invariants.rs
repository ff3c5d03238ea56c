//! Finds the long scalar computations that are the same for all of a workgroup's waves, such as a divisor's reciprocal.
//! They are made once, before the first wave's turn.

use rustc_hash::FxHashSet;

use crate::ir::{Dominators, Function, Input, Op, Value};

/// In operations. A shorter chain costs about what fetching its result would.
const SHORTEST_CHAIN: u32 = 6;
/// They are made even if no wave gets to where they stand.
const MOST_VALUES: usize = 200;

#[derive(Default)]
pub struct Invariants {
    pub in_order: Vec<Value>,
    members: FxHashSet<Value>,
}

impl Invariants {
    pub fn find(function: &Function) -> Self {
        let dominators = Dominators::new(&function.blocks);
        let is_fallback = |id: &usize| {
            function.blocks[*id].preds.iter().any(|&pred| function.blocks[pred].is_rarely_followed_by(*id))
        };
        let fallbacks: Vec<_> = (0..function.blocks.len()).filter(is_fallback).collect();
        let mut chains: Vec<Option<u32>> = vec![None; function.insts.len()];
        let order = function.ordered();
        for &value in &order {
            let inst = &function[value];
            chains[value.index()] = match &inst.op {
                Op::Input(Input::Wave) => None,
                Op::Const(_) | Op::Input(_) => Some(0),
                _ if fallbacks.iter().any(|&fallback| dominators.dominates(fallback, inst.block)) => None,
                op if op.is_lanewise() => {
                    inst.args.iter().try_fold(1, |most, arg| Some(most.max(chains[arg.index()]? + 1)))
                }
                _ => None,
            };
        }
        let is_long = |value: &Value| chains[value.index()].is_some_and(|length| length >= SHORTEST_CHAIN);
        let needed = function.reach(order.iter().copied().filter(is_long).collect(), |_| true);
        let is_invariant = |value: &Value| needed[value.index()] && !function[*value].op.is_floating();
        let in_order: Vec<_> = order.into_iter().filter(is_invariant).take(MOST_VALUES).collect();
        Self { members: in_order.iter().copied().collect(), in_order }
    }

    pub fn contains(&self, value: Value) -> bool {
        self.members.contains(&value)
    }
}

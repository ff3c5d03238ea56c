//! The ways into and out of a [free loop](crate::passes::free_loops), which each thread runs by itself.
//!
//! It is written once for each half, one after the other. All ways out of one copy meet in a block that has phis for
//! the loop's results.

use super::control::label;
use super::departures::{Departure, LoopPlan, Step, incoming};
use super::order::Sync;
use super::{Emitter, WORD, is_true};
use crate::emit::writer::{Type, Val};
use crate::ir::{Value, Width};

fn way_out(plan: &LoopPlan, half: usize) -> String {
    format!("{}.left", label(plan.head(), Some(half)))
}

impl Emitter<'_> {
    pub fn enter_loop(&mut self, plan: &LoopPlan, half: usize) {
        // The loop writes nothing, so what its loads must wait for came before it.
        let mut values = plan.free.blocks.iter().flat_map(|&block| &self.function.blocks[block].insts);
        if half == 0 && values.any(|value| self.syncs.contains_key(value)) {
            self.run(Sync::Warp.ptx(), &[]);
        }
        self.alone = Some(half);
        if let Some((active, bypass)) = plan.active.zip(plan.bypass.as_ref()) {
            let is_active = self.get(incoming(self.function, active, plan.free.entered_from), half);
            if !is_true(&is_active) {
                let [inside, around] = ["inside", "around"].map(|name| self.w.fresh(name));
                self.w.line(format_args!("br {is_active}, label %{inside}, label %{around}"));
                self.start_block(&around);
                self.depart(plan, bypass, half);
                self.start_block(&inside);
            }
        }
        self.jump(plan.free.entered_from, plan.head());
    }

    /// Goes to the way out, after these steps. They define their values for this path only.
    pub fn depart(&mut self, plan: &LoopPlan, steps: &Departure, half: usize) {
        let in_the_loop: Vec<_> = steps.iter().map(|(value, _)| self.defined[value.index()].clone()).collect();
        for (value, step) in steps {
            let result = match *step {
                Step::Known(bits) => vec![Type::of(self.function[*value].width).constant(bits as i64)],
                Step::Same(other) => vec![self.get(other, half)],
                Step::Computed => self.instruction(*value),
            };
            self.define(*value, result);
        }
        for together in self.phis_of_results(plan) {
            let values: Vec<_> = together.iter().map(|&result| self.get(result, half)).collect();
            let operand = format!("[{}, %{}]", self.pack(&values).name, self.w.label);
            self.leaving.entry(together[0]).or_default().push(operand);
        }
        self.w.line(format_args!("br label %{}", way_out(plan, half)));
        for ((value, _), defined) in steps.iter().zip(in_the_loop) {
            self.defined[value.index()] = defined;
        }
    }

    /// The results that each phi of the way out carries. The card sets those before each branch that may leave, so
    /// masks share words.
    fn phis_of_results(&self, plan: &LoopPlan) -> Vec<Vec<Value>> {
        let is_packed = |result: &Value| self.function[*result].width == Width::Bool && !plan.departures.is_empty();
        let (masks, others): (Vec<Value>, Vec<Value>) = plan.results.iter().copied().partition(is_packed);
        masks.chunks(32).chain(others.chunks(1)).map(<[Value]>::to_vec).collect()
    }

    fn pack(&mut self, values: &[Val]) -> Val {
        if let [only] = values {
            return only.clone();
        }
        values.iter().zip(0..).fold(WORD.constant(0), |flags, (mask, bit)| {
            let flag = self.select(mask, &WORD.constant(1 << bit), &WORD.constant(0));
            self.w.binary("or", &flags, &flag)
        })
    }

    /// Follows the last block of one half's copy.
    pub fn leave_loop(&mut self, plan: &LoopPlan, half: usize) {
        self.alone = Some(half);
        self.start_block(&way_out(plan, half));
        let groups = self.phis_of_results(plan);
        let phi = |together: &Vec<Value>| {
            let ty = if together.len() > 1 { WORD } else { Type::of(self.function[together[0]].width) };
            let operands = self.leaving.remove(&together[0]).expect("the loop's own exit leads here");
            self.w.define(ty, format_args!("phi {ty} {}", operands.join(", ")))
        };
        let phis: Vec<_> = groups.iter().map(phi).collect();
        for (together, phi) in groups.iter().zip(phis) {
            if let [only] = together[..] {
                self.define(only, vec![phi]);
                continue;
            }
            // LLVM would take the word apart again.
            let flags = self.pure_assembly("mov.b32 $0, $1;", &[phi]);
            for (&mask, bit) in together.iter().zip(0..) {
                let truth = self.bit(&flags, &WORD.constant(bit));
                self.define(mask, vec![truth]);
            }
        }
        if half + 1 < self.halves().end {
            return self.enter_loop(plan, half + 1);
        }
        self.alone = None;
        self.run(Sync::Warp.ptx(), &[]);
        let (from, to) = plan.free.exit;
        self.edge(from, to);
    }
}

//! Runs matrix products on the card's tensor cores, where their factors are 16-bit floats or bytes.
//!
//! AMD's instructions and the card's spread a matrix over lanes in different ways. So the [`factors`] are brought to the
//! card's order for each product, and the [`sums`] stay in it for as long as they only go from one product to the next.

mod factors;
mod orders;
mod plans;
mod reloads;
mod sums;
#[cfg(test)]
mod tests;
mod threads;

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::motion::move_out_of_loops;
use crate::ir::{Builder, Function, Native, Op, Value, Width};
use crate::passes::rebuild::{Rebuilder, rebuild};
use plans::{Plan, choose_readings, plans};
use reloads::{Loads, Reload};
use sums::Sums;

/// Every workgroup has `shared_bytes` or more.
pub fn use_tensor_cores(function: Function, shared_bytes: u32) -> Function {
    let mut plans = plans(&function);
    if plans.is_empty() {
        return function;
    }
    let loads = Loads::new(&function, shared_bytes);
    let orders = choose_readings(&loads, &mut plans);
    let reloads = reloads_by_place(&plans);
    let absorbed: FxHashSet<_> = plans.iter().filter_map(|(_, plan)| plan.absorbed).collect();
    let sums =
        Rc::new(Sums::new(&function, plans.iter().map(|(value, plan)| (*value, plan.matrix, plan.addends)), orders));
    let plans: FxHashMap<_, _> = plans.iter().map(|(value, plan)| (*value, plan)).collect();
    let mut factors = Factors::default();
    let mut lowered = rebuild(&function, |r, value| {
        for reload in reloads.get(&value).into_iter().flatten() {
            factors.reload(r, &loads, reload);
        }
        if let Some(plan) = plans.get(&value) {
            let tiles = [0, 1].map(|which| factors.tiles(r, plan, which));
            sums.set_results(r, value, multiply(r, plan, &tiles, &sums.in_cards_order(r, plan.matrix, plan.addends)));
            return Some(r.word(0));
        }
        if absorbed.contains(&value) { Some(r.word(0)) } else { sums.replacement(r, value) }
    });
    move_out_of_loops(&mut lowered, |value| factors.contains(value));
    lowered
}

fn reloads_by_place<'a>(plans: &'a [(Value, Plan)]) -> FxHashMap<Value, Vec<&'a Reload>> {
    let mut by_place = FxHashMap::<Value, Vec<_>>::default();
    let readings = plans.iter().flat_map(|(_, plan)| &plan.readings).flatten();
    for reload in readings.flat_map(|reading| &reading.reloads) {
        let together = by_place.entry(reload.place).or_default();
        if !together.contains(&reload) {
            together.push(reload);
        }
    }
    by_place
}

/// What has been built for the factors.
#[derive(Default)]
struct Factors<'a> {
    reloaded: FxHashMap<&'a Reload, Vec<Value>>,
    /// The new values, in order.
    values: Vec<Range<usize>>,
}

impl<'a> Factors<'a> {
    fn noting<T>(&mut self, b: &Builder, build: impl FnOnce(&Self) -> T) -> T {
        let first = b.function().insts.len();
        let built = build(self);
        self.values.push(first..b.function().insts.len());
        built
    }

    fn contains(&self, value: Value) -> bool {
        let at = self.values.partition_point(|range| range.end <= value.index());
        self.values.get(at).is_some_and(|range| range.contains(&value.index()))
    }

    fn reload(&mut self, r: &Rebuilder, loads: &Loads, reload: &'a Reload) {
        let words = self.noting(r, |_| loads.build(r, reload));
        self.reloaded.insert(reload, words);
    }

    /// Those of A or of B.
    fn tiles(&mut self, r: &Rebuilder, plan: &Plan, which: usize) -> Vec<Value> {
        self.noting(r, |this| {
            let Some(reading) = &plan.readings[which] else { return plan.operands[which].shuffled(r) };
            let words: Vec<_> = reading.reloads.iter().flat_map(|reload| &this.reloaded[reload]).copied().collect();
            reading.tiles(r, &words)
        })
    }
}

/// The card computes the transposed product, whose sums are fewer shuffles away from AMD's order.
fn multiply(b: &Builder, plan: &Plan, [rows, columns]: &[Vec<Value>; 2], addends: &[Value]) -> Vec<Value> {
    let ([a_type, b_type], across) = (plan.types(), plan.matrix.side / 8);
    let one = |(index, addends): (usize, &[Value])| {
        let (row, column) = (index % across, index / across * 2);
        rows.chunks(2 * across).zip(columns.chunks(2 * across)).fold(addends.to_vec(), |sums, (rows, columns)| {
            let left = columns.chunks(across).flat_map(|step| [step[column], step[column + 1]]);
            let right = rows.chunks(across).map(|step| step[row]);
            let args: Vec<_> = left.chain(right).chain(sums).collect();
            let product = b.make(Op::Native(Native::Product([b_type, a_type])), Width::Void, &args);
            (0..4).map(|part| b.part(product, part)).collect()
        })
    };
    addends.chunks(4).enumerate().flat_map(one).collect()
}

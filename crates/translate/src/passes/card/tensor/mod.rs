//! Runs matrix products on the card's tensor cores, where their factors are 16-bit floats or bytes.
//!
//! AMD's instructions and the card's spread a matrix over lanes in different ways. So the [`factors`] are brought to the
//! card's order for each product, and the [`sums`] stay in it for as long as they only go from one product to the next.

mod factors;
mod sums;
#[cfg(test)]
mod tests;
mod threads;

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::known_lanes::known_lanes;
use super::motion::move_out_of_loops;
use crate::ir::{Builder, Factor, Function, Matrix, Native, Op, Value, Width};
use crate::passes::rebuild::{Rebuilder, rebuild};
use factors::{Operand, Reload};
use sums::Sums;

/// A product that tensor cores can take.
struct Plan<'a> {
    matrix: &'a Matrix,
    /// A and B.
    operands: [Operand; 2],
    addends: &'a [Value],
}

/// The card's operands for one product: the tiles of A and of B, step after step, and the sums to start from.
#[derive(Clone)]
struct Tiles {
    factors: [Vec<Value>; 2],
    addends: Vec<Value>,
}

pub fn use_tensor_cores(function: Function) -> Function {
    let live = function.live();
    let values = function.blocks.iter().flat_map(|block| &block.insts).copied().filter(|value| live[value.index()]);
    let products: Vec<_> = values.filter_map(|value| Some((value, plan(&function, value)?))).collect();
    if products.is_empty() {
        return function;
    }
    let sums = Rc::new(Sums::new(&function, products.iter().map(|(value, plan)| (*value, plan.matrix, plan.addends))));
    let mut reloads = FxHashMap::<Value, Vec<Reload>>::default();
    for reload in products.iter().flat_map(|(_, plan)| &plan.operands).filter_map(|it| it.reloads(&function)).flatten()
    {
        let same_load = reloads.entry(reload.load).or_default();
        if !same_load.contains(&reload) {
            same_load.push(reload);
        }
    }
    let mut lowering = Lowering {
        plans: products.into_iter().collect(),
        uses: function.use_counts(),
        reloaded: FxHashMap::default(),
        unfinished: FxHashMap::default(),
        for_factors: Vec::new(),
    };
    let known_lanes = known_lanes(&function);
    let mut lowered = rebuild(&function, |r, value| {
        for reload in reloads.get(&value).into_iter().flatten() {
            let word = lowering.preparing_factors(r, |_| reload.build(r, &known_lanes));
            lowering.reloaded.insert(reload.clone(), word);
        }
        if lowering.plans.contains_key(&value) {
            sums.set_results(r, value, lowering.product(r, value, &sums));
            return Some(r.word(0));
        }
        sums.replacement(r, value)
    });
    move_out_of_loops(&mut lowered, |value| lowering.is_for_factors(value));
    lowered
}

fn plan(function: &Function, value: Value) -> Option<Plan<'_>> {
    let Op::Matrix(matrix) = &function[value].op else { return None };
    let [left, right, addends] = matrix.split(&function[value].args);
    let types = factors::types(function, matrix, [left, right])?;
    let operand = |elements: &[Value], factor| Operand {
        elements: elements.to_vec(),
        factor,
        side: matrix.side,
        groups: matrix.groups,
    };
    let operands = [operand(left, types[0]), operand(right, types[1])];
    let is_one_block = matrix.side >= 16 && matrix.rows.len() == matrix.side;
    (is_one_block && operands[0].steps() > 0).then_some(Plan { matrix, operands, addends })
}

struct Lowering<'a> {
    plans: FxHashMap<Value, Plan<'a>>,
    uses: Vec<u32>,
    reloaded: FxHashMap<Reload, Value>,
    /// The products that are only one step deep. The card is faster with two at a time.
    unfinished: FxHashMap<Value, Tiles>,
    /// The new values that serve factors, in order.
    for_factors: Vec<Range<usize>>,
}

impl Lowering<'_> {
    fn preparing_factors<T>(&mut self, b: &Builder, build: impl FnOnce(&Self) -> T) -> T {
        let first = b.function().insts.len();
        let built = build(self);
        self.for_factors.push(first..b.function().insts.len());
        built
    }

    fn is_for_factors(&self, value: Value) -> bool {
        let at = self.for_factors.partition_point(|range| range.end <= value.index());
        self.for_factors.get(at).is_some_and(|range| range.contains(&value.index()))
    }

    fn tiles(&self, r: &Rebuilder, operand: &Operand) -> Vec<Value> {
        match operand.reloads(r.old) {
            Some(reloads) => operand.loaded(r, reloads.iter().map(|reload| self.reloaded[reload]).collect()),
            None => operand.shuffled(r),
        }
    }

    /// The product that this one goes on from, if the two can be made one.
    fn predecessor(&self, function: &Function, value: Value, sums: &Sums) -> Option<&Tiles> {
        let plan = &self.plans[&value];
        let earlier = sums.product_of(plan.addends)?;
        let is_only_user = plan.addends.iter().all(|addend| self.uses[addend.index()] == 1);
        let is_alike = types(&self.plans[&earlier]) == types(plan) && plan.operands[0].steps() == 1;
        self.unfinished
            .get(&earlier)
            .filter(|_| is_only_user && is_alike && function[earlier].block == function[value].block)
    }

    /// Its results, in the card's order.
    fn product(&mut self, r: &Rebuilder, value: Value, sums: &Sums) -> Vec<Value> {
        let factors =
            self.preparing_factors(r, |this| this.plans[&value].operands.each_ref().map(|it| this.tiles(r, it)));
        let plan = &self.plans[&value];
        let tiles = match self.predecessor(r.old, value, sums) {
            Some(earlier) => Tiles {
                factors: [0, 1].map(|which| [&earlier.factors[which][..], &factors[which]].concat()),
                addends: earlier.addends.clone(),
            },
            None => Tiles { factors, addends: sums.in_cards_order(r, plan.matrix, plan.addends) },
        };
        let results = multiply(r, &tiles, plan.matrix.side, types(plan));
        if tiles.factors[0].len() == plan.matrix.side / 8 {
            self.unfinished.insert(value, tiles);
        }
        results
    }
}

fn types(plan: &Plan) -> [Factor; 2] {
    plan.operands.each_ref().map(|operand| operand.factor)
}

/// The card computes the transposed product, whose sums are fewer shuffles away from AMD's order.
fn multiply(b: &Builder, tiles: &Tiles, side: usize, [a_type, b_type]: [Factor; 2]) -> Vec<Value> {
    let ([rows, columns], across) = (&tiles.factors, side / 8);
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
    tiles.addends.chunks(4).enumerate().flat_map(one).collect()
}

//! Finds the products that tensor cores can take, and the cheapest way to bring their factors there.

use rustc_hash::FxHashMap;

use super::factors::{self, Operand};
use super::orders::{RowOrder, WordOrder};
use super::reloads::{Loads, Reading};
use crate::ir::{Factor, Function, Matrix, Op, Value};

pub struct Plan<'a> {
    pub matrix: &'a Matrix,
    /// A and B.
    pub operands: [Operand; 2],
    /// For each of them, unless it takes shuffles.
    pub readings: [Option<Reading>; 2],
    pub addends: &'a [Value],
    /// The product that it goes on from, if it does that one's work too.
    pub absorbed: Option<Value>,
}

/// In the function's order.
pub fn plans(function: &Function) -> Vec<(Value, Plan<'_>)> {
    let (live, uses) = (function.live(), function.use_counts());
    let values: Vec<_> = function.ordered().into_iter().filter(|value| live[value.index()]).collect();
    let mut plans = FxHashMap::<Value, Plan>::default();
    for &value in &values {
        let Some(mut plan) = Plan::of(function, value) else { continue };
        let is_only_user = plan.addends.iter().all(|addend| uses[addend.index()] == 1);
        if let Some(earlier) = product_of(function, plan.addends)
            && is_only_user
            && function[earlier].block == function[value].block
            && plans.get(&earlier).is_some_and(|earlier| plan.can_absorb(earlier))
            && let Some(absorbed) = plans.remove(&earlier)
        {
            plan.absorb(earlier, absorbed);
        }
        plans.insert(value, plan);
    }
    values.iter().filter_map(|value| plans.remove_entry(value)).collect()
}

/// The product whose D this is.
pub fn product_of(function: &Function, values: &[Value]) -> Option<Value> {
    let &product = function[values[0]].args.first()?;
    let Op::Matrix(matrix) = &function[product].op else { return None };
    let is_part = |(&value, index): (&Value, u8)| function.operands(value, Op::Part(index)) == Some([product]);
    let is_all = function[product].args.len() == 2 * matrix.depth + values.len();
    (is_all && values.iter().zip(0..).all(is_part)).then_some(product)
}

impl<'a> Plan<'a> {
    fn of(function: &'a Function, value: Value) -> Option<Self> {
        let Op::Matrix(matrix) = &function[value].op else { return None };
        let [left, right, addends] = matrix.split(&function[value].args);
        let types = factors::types(function, matrix, [left, right])?;
        let operands = [Operand::new(matrix, left, types[0], false), Operand::new(matrix, right, types[1], true)];
        let is_one_block = matrix.side >= 16 && matrix.rows.len() == matrix.side;
        let plan = Self { matrix, operands, readings: [None, None], addends, absorbed: None };
        (is_one_block && plan.operands[0].steps() > 0).then_some(plan)
    }

    pub fn types(&self) -> [Factor; 2] {
        self.operands.each_ref().map(|operand| operand.factor)
    }

    /// The card is faster with two steps at a time.
    fn can_absorb(&self, earlier: &Self) -> bool {
        let is_shallow = |plan: &Self| plan.operands[0].steps() == 1;
        is_shallow(self) && is_shallow(earlier) && self.matrix == earlier.matrix && self.types() == earlier.types()
    }

    fn absorb(&mut self, product: Value, earlier: Self) {
        for (operand, first) in self.operands.iter_mut().zip(earlier.operands) {
            operand.follow(first);
        }
        self.addends = earlier.addends;
        self.absorbed = Some(product);
    }
}

/// Gives the plans their readings, and returns the orders of the sums' rows and columns. Sums may pass between any two
/// products, so those serve them all.
pub fn choose_readings(loads: &Loads, plans: &mut [(Value, Plan)]) -> [RowOrder; 2] {
    let best_rows = |which: usize, words: WordOrder| {
        let cost = |rows: RowOrder| {
            let operands = plans.iter().map(|(_, plan)| plan.operands[which].in_order(rows, words));
            operands.map(|operand| loads.best_reading(&operand).1).sum::<usize>()
        };
        cheapest(RowOrder::ALL.map(|rows| (rows, cost(rows))))
    };
    let best_for = |words: WordOrder| {
        let [(rows, cost_of_a), (columns, cost_of_b)] = [0, 1].map(|which| best_rows(which, words));
        (([rows, columns], words), cost_of_a + cost_of_b)
    };
    let ((orders, words), _) = cheapest(WordOrder::ALL.map(best_for));
    for (_, plan) in plans {
        plan.operands = [0, 1].map(|which| plan.operands[which].in_order(orders[which], words));
        plan.readings = plan.operands.each_ref().map(|operand| loads.best_reading(operand).0);
    }
    orders
}

/// The first of those that cost the least.
fn cheapest<T, const N: usize>(ways: [(T, usize); N]) -> (T, usize) {
    ways.into_iter().min_by_key(|way| way.1).expect("there is a natural order")
}

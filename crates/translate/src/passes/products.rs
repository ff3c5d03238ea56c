//! Gives the CPU's helper more of each matrix product's work, so that generated code has less to copy.
//!
//! The helper widens packed factors itself, and takes a sum through several products at once.

use rustc_hash::FxHashMap;

use super::hoist::hoist_terms;
use super::packed::whole_word;
use super::rebuild::{Rebuilder, rebuild, refold};
use crate::ir::{Batch, Builder, Factor, Function, Number, Op, Value, Width};

pub fn batch_products(function: Function) -> Function {
    if !function.insts.iter().any(|inst| matches!(inst.op, Op::Matrix(_))) {
        return hoist_terms(function);
    }
    join_chains(&hoist_terms(absorb_sums(&refold(&pack_factors(&function)))))
}

/// Sums of bytes are far from overflowing, so this also drops the steps that would saturate them.
fn pack_factors(function: &Function) -> Function {
    let mut ranges = Ranges::default();
    rebuild(function, |r, value| match &function[value].op {
        Op::Matrix(matrix) => {
            let args = r.args(value);
            let [left, right, sums] = matrix.split(&args);
            let ((left_type, left), (right_type, right)) = (packed(r, left)?, packed(r, right)?);
            let is_alike = |factor: Factor| factor.is_byte() == (matrix.number == Number::Integer);
            if !is_alike(left_type) || !is_alike(right_type) {
                return None;
            }
            let matrix = matrix.with(Batch { factors: Some([left_type, right_type]), products: 1 });
            Some(r.make(Op::Matrix(matrix.into()), function[value].width, &[&left, &right, sums].concat()))
        }
        _ => Some(ranges.copy(r, value)),
    })
}

/// The words that `elements` were all widened from.
fn packed(b: &Builder, elements: &[Value]) -> Option<(Factor, Vec<Value>)> {
    let function = b.function();
    Factor::ALL.into_iter().find_map(|factor| {
        let word_of = |elements: &[Value]| {
            whole_word(&function, elements, factor).filter(|_| elements.len() == factor.per_word())
        };
        let are_words = function[elements[0]].width == Width::B32;
        Some((factor, elements.chunks(factor.per_word()).map(word_of).collect::<Option<_>>().filter(|_| are_words)?))
    })
}

/// The least and greatest signed number that a new word can be, where that follows from a product of bytes.
#[derive(Default)]
struct Ranges(FxHashMap<Value, (i64, i64)>);

impl Ranges {
    fn of(&self, b: &Builder, value: Value) -> Option<(i64, i64)> {
        let constant = b.known(value).map(|bits| b.width(value).signed(bits));
        self.0.get(&value).copied().or(constant.map(|constant| (constant, constant)))
    }

    fn copy(&mut self, r: &Rebuilder, old: Value) -> Value {
        let (inst, copy) = (&r.old[old], r.copy(old));
        let range = match inst.op {
            Op::Part(index) => self.of_sum(r, r.get(inst.args[0]), index.into()),
            Op::Add | Op::Sub | Op::SMin | Op::SMax if inst.width == Width::B32 => {
                let args = r.args(old);
                let (Some(a), Some(b)) = (self.of(r, args[0]), self.of(r, args[1])) else { return copy };
                match inst.op {
                    Op::Add => Some((a.0 + b.0, a.1 + b.1)),
                    Op::Sub => Some((a.0 - b.1, a.1 - b.0)),
                    _ if a.1 <= b.0 || b.1 <= a.0 => return args[usize::from((a.1 <= b.0) == (inst.op == Op::SMax))],
                    Op::SMin => Some((a.0.min(b.0), a.1.min(b.1))),
                    _ => Some((a.0.max(b.0), a.1.max(b.1))),
                }
            }
            _ => None,
        };
        let fits = |&(least, most): &(i64, i64)| i32::try_from(least).is_ok() && i32::try_from(most).is_ok();
        self.0.extend(range.filter(fits).map(|range| (copy, range)));
        copy
    }

    fn of_sum(&self, b: &Builder, product: Value, index: usize) -> Option<(i64, i64)> {
        let inst = b.function()[product].clone();
        let Op::Matrix(matrix) = &inst.op else { return None };
        matrix.batch.factors.filter(|factors| factors.iter().all(|factor| factor.is_byte()))?;
        let (least, most) = self.of(b, matrix.split(&inst.args)[2][index])?;
        let reach = (matrix.groups * matrix.depth) as i64 * 255 * 255;
        Some((least - reach, most + reach))
    }
}

/// A product of integers that starts from zero, and is then added to something, starts from that instead.
fn absorb_sums(function: &Function) -> Function {
    let uses = function.use_counts();
    // For each sum, the product and the index of its part, and the other term.
    let term_of = |sum: Value| {
        let [a, b] = function.operands(sum, Op::Add)?;
        let (part, other) = (a.max(b), a.min(b));
        let (Op::Part(index), &[product]) = (&function[part].op, function[part].args.as_slice()) else { return None };
        let Op::Matrix(matrix) = &function[product].op else { return None };
        let addend = matrix.split(&function[product].args)[2][usize::from(*index)];
        let is_plain = matrix.number == Number::Integer && function.constant(addend) == Some(0);
        let is_at_hand = other < product && function[sum].block == function[product].block;
        (is_plain && is_at_hand && uses[part.index()] == 1).then_some((product, usize::from(*index), part, other))
    };
    let mut addends = FxHashMap::<Value, Vec<_>>::default();
    for (product, index, _, other) in function.ordered().into_iter().filter_map(term_of) {
        addends.entry(product).or_default().push((index, other));
    }
    rebuild(function, |r, value| {
        let Some(addends) = addends.get(&value) else { return term_of(value).map(|(_, _, part, _)| r.get(part)) };
        let Op::Matrix(matrix) = &function[value].op else { return None };
        let mut args = r.args(value);
        addends.iter().for_each(|&(index, other)| args[2 * matrix.factor_values() + index] = r.get(other));
        Some(r.make(function[value].op.clone(), function[value].width, &args))
    })
}

/// Where a product's sums serve only as the next one's, the two become one.
fn join_chains(function: &Function) -> Function {
    let uses = function.use_counts();
    // Each value's stretch of code between suspensions, across which waiting factors would cost memory.
    let (mut stretches, mut stretch) = (vec![0; function.insts.len()], 0);
    for block in &function.blocks {
        stretch += 1;
        for value in &block.insts {
            stretch += u32::from(function[*value].op.suspends());
            stretches[value.index()] = stretch;
        }
    }
    rebuild(function, |r, value| {
        let Op::Matrix(matrix) = &function[value].op else { return None };
        let [left, right, sums] = matrix.split(&function[value].args);
        let [before] = function.operands(sums[0], Op::Part(0))?;
        let continues = |(sum, index): (&Value, u8)| {
            uses[sum.index()] == 1 && function.operands(*sum, Op::Part(index)) == Some([before])
        };
        if !sums.iter().zip(0..).all(continues) || stretches[before.index()] != stretches[value.index()] {
            return None;
        }
        let earlier = r.function()[r.get(before)].clone();
        let Op::Matrix(first) = &earlier.op else { return None };
        let joined = first.with(Batch { products: first.batch.products + 1, ..first.batch });
        if first.with(Batch { products: 1, ..first.batch }) != **matrix || !joined.is_small_enough() {
            return None;
        }
        let [first_left, first_right, first_sums] = first.split(&earlier.args);
        let new = |values: &[Value]| values.iter().map(|&value| r.get(value)).collect::<Vec<_>>();
        let args = [first_left, &new(left), first_right, &new(right), first_sums].concat();
        Some(r.make(Op::Matrix(joined.into()), earlier.width, &args))
    })
}

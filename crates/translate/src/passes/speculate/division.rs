//! Recognises LLVM's unsigned division by a variable: a product with a reciprocal, and two corrections.
//!
//! Nothing here trusts the reciprocal. A test at run time shows that it is good enough to make the result exact.

use super::ranges::{Range, assume};
use crate::ir::{Builder, Compare, Function, Op, Value};

const CORRECTIONS: u32 = 2;

/// `estimate` is the high half of the 64-bit product of `dividend` and `reciprocal`.
#[derive(Clone, Copy, PartialEq)]
pub struct Division {
    pub dividend: Value,
    pub divisor: Value,
    pub reciprocal: Value,
    estimate: Value,
}

impl Division {
    pub fn with_quotient(function: &Function, value: Value) -> Option<Self> {
        quotient(function, value, CORRECTIONS)
    }

    pub fn with_remainder(function: &Function, value: Value) -> Option<Self> {
        remainder(function, value, CORRECTIONS)
    }
}

/// The quotient that all lanes are assumed to have. The operands are new values.
pub fn common_quotient(b: &Builder, dividend: Range, divisor: Value, reciprocal: Value) -> Value {
    // If 2³² / reciprocal exceeds the divisor by so little, no estimate is too high, or more than two too low.
    let wide_divisor = b.zero_extend(divisor);
    let error = b.sub(b.like(reciprocal, 1 << 32), b.mul(reciprocal, wide_divisor));
    assume(b, b.ule(error, b.shl(wide_divisor, 1)));

    let mut quotient = b.high(b.mul(b.zero_extend(dividend.lowest), reciprocal));
    let mut rest = b.sub(dividend.lowest, b.mul(quotient, divisor));
    for _ in 0..CORRECTIONS {
        let is_short = b.uge(rest, divisor);
        quotient = b.add(quotient, b.one_if(is_short));
        rest = b.select(is_short, b.sub(rest, divisor), rest);
    }
    dividend.assume_no_wrap(b, false);
    assume(b, b.ult(b.add(rest, dividend.reach), divisor));
    quotient
}

/// The two operands of a commutative operation, both ways round.
fn either_way(function: &Function, value: Value, op: Op) -> impl Iterator<Item = [Value; 2]> {
    function.operands(value, op).into_iter().flat_map(|[a, b]| [[a, b], [b, a]])
}

/// If `value` is a remainder after so many corrections.
fn remainder(function: &Function, value: Value, corrections: u32) -> Option<Division> {
    let Some(earlier) = corrections.checked_sub(1) else { return first_remainder(function, value) };
    let corrects = |reduced: Value, before: Value| {
        let division = remainder(function, before, earlier)?;
        (function.operands(reduced, Op::Sub)? == [before, division.divisor]).then_some(division)
    };
    if let Some([is_short, reduced, before]) = function.operands(value, Op::Select) {
        let division = corrects(reduced, before)?;
        return (function.operands(is_short, Op::Compare(Compare::ULe))? == [division.divisor, before])
            .then_some(division);
    }
    either_way(function, value, Op::UMin).find_map(|[reduced, before]| corrects(reduced, before))
}

fn first_remainder(function: &Function, value: Value) -> Option<Division> {
    let [dividend, product] = function.operands(value, Op::Sub)?;
    either_way(function, product, Op::Mul).find_map(|[estimate, divisor]| {
        let [wide_product] = function.operands(estimate, Op::High)?;
        let is_factors = |[wide, reciprocal]: &[Value; 2]| {
            function.operands(*wide, Op::ZeroExtend) == Some([dividend])
                && function[*reciprocal].possible_bits >> 32 == 0
        };
        let [_, reciprocal] = either_way(function, wide_product, Op::Mul).find(is_factors)?;
        Some(Division { dividend, divisor, reciprocal, estimate })
    })
}

/// If `value` is a quotient after so many corrections, at least one.
fn quotient(function: &Function, value: Value, corrections: u32) -> Option<Division> {
    let [is_short, raised, before] = function.operands(value, Op::Select)?;
    let [divisor, rest] = function.operands(is_short, Op::Compare(Compare::ULe))?;
    let division = remainder(function, rest, corrections - 1)?;
    let follows = match corrections {
        1 => before == division.estimate,
        _ => quotient(function, before, corrections - 1)? == division,
    };
    (follows && divisor == division.divisor && function.split_constant(raised) == (before, 1)).then_some(division)
}

//! The tests that a wave must pass to stay in the fast version.

use crate::ir::{Builder, Op, Value};
use crate::passes::division::{CORRECTIONS, is_good_reciprocal};
use crate::passes::shapes::ranges::Range;

pub fn assume(b: &Builder, condition: Value) {
    b.effect(Op::Assume, &[condition]);
}

pub fn assume_everywhere(b: &Builder, mask: Value) {
    assume(b, b.not(b.any(b.not(mask))));
}

/// The quotient that all lanes are assumed to have. The operands are new values.
pub fn common_quotient(b: &Builder, dividend: Range, divisor: Value, reciprocal: Value) -> Value {
    assume(b, is_good_reciprocal(b, divisor, reciprocal));
    let mut quotient = b.high(b.mul(b.zero_extend(dividend.lowest), reciprocal));
    let mut rest = b.sub(dividend.lowest, b.mul(quotient, divisor));
    for _ in 0..CORRECTIONS {
        let is_short = b.uge(rest, divisor);
        quotient = b.add(quotient, b.one_if(is_short));
        rest = b.select(is_short, b.sub(rest, divisor), rest);
    }
    assume(b, dividend.has_no_wrap(b, false));
    assume(b, b.ult(b.add(rest, dividend.reach), divisor));
    quotient
}

//! Tests all lanes of a regular value at once, by its least and its greatest.

use crate::ir::{Builder, Compare, Op, Value, Width};
use crate::passes::division::{CORRECTIONS, is_good_reciprocal};
use crate::passes::shapes::Shape;

/// The lanes of a group lie from `lowest` to `reach` above it, modulo the width.
#[derive(Clone, Copy)]
pub struct Range {
    pub lowest: Value,
    pub reach: i64,
}

/// How far a shape's lanes are apart within any group.
pub fn reach(shape: &Shape) -> u64 {
    let within = |offsets: &[i64]| Some(offsets.iter().max()?.abs_diff(*offsets.iter().min()?));
    shape.offsets.chunks(shape.group).filter_map(within).max().unwrap_or(0)
}

/// For each group of a new value that has that shape.
pub fn ranges(b: &Builder, value: Value, shape: &Shape) -> Vec<Range> {
    let range = |(group, offsets): (usize, &[i64])| {
        let lane = (0..offsets.len()).min_by_key(|&lane| offsets[lane]).expect("a group has lanes");
        let reach = offsets.iter().map(|offset| offset - offsets[lane]).max().unwrap_or(0);
        Range { lowest: b.read_lane(value, b.word((group * shape.group + lane) as u32)), reach }
    };
    shape.offsets.chunks(shape.group).enumerate().map(range).collect()
}

pub fn assume(b: &Builder, condition: Value) {
    b.effect(Op::Assume, &[condition]);
}

pub fn assume_everywhere(b: &Builder, mask: Value) {
    assume(b, b.not(b.any(b.not(mask))));
}

impl Range {
    pub fn highest(self, b: &Builder) -> Value {
        b.add(self.lowest, self.reach)
    }

    pub fn assume_no_wrap(self, b: &Builder, signed: bool) {
        let compare = if signed { Compare::SLe } else { Compare::ULe };
        assume(b, b.make(Op::Compare(compare), Width::Bool, &[self.lowest, self.highest(b)]));
    }

    /// That every lane is on that side of `bound`, or equal to it unless `is_strict`.
    pub fn assume_side(self, b: &Builder, is_below: bool, bound: Value, signed: bool, is_strict: bool) {
        self.assume_no_wrap(b, signed);
        let compare = match (signed, is_strict) {
            (true, true) => Compare::SLt,
            (true, false) => Compare::SLe,
            (false, true) => Compare::ULt,
            (false, false) => Compare::ULe,
        };
        let operands = if is_below { [self.highest(b), bound] } else { [bound, self.lowest] };
        assume(b, b.make(Op::Compare(compare), Width::Bool, &operands));
    }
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
    dividend.assume_no_wrap(b, false);
    assume(b, b.ult(b.add(rest, dividend.reach), divisor));
    quotient
}

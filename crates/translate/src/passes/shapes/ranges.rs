//! Tests all lanes of a regular value at once, by its least and its greatest.

use super::Shape;
use crate::ir::{Builder, Compare, Op, Value, Width};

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

impl Range {
    pub fn highest(self, b: &Builder) -> Value {
        b.add(self.lowest, self.reach)
    }

    pub fn has_no_wrap(self, b: &Builder, signed: bool) -> Value {
        let compare = if signed { Compare::SLe } else { Compare::ULe };
        b.make(Op::Compare(compare), Width::Bool, &[self.lowest, self.highest(b)])
    }

    /// Two conditions that put every lane on that side of `bound`, or equal to it unless `is_strict`.
    pub fn side_tests(self, b: &Builder, is_below: bool, bound: Value, signed: bool, is_strict: bool) -> [Value; 2] {
        let compare = match (signed, is_strict) {
            (true, true) => Compare::SLt,
            (true, false) => Compare::SLe,
            (false, true) => Compare::ULt,
            (false, false) => Compare::ULe,
        };
        let operands = if is_below { [self.highest(b), bound] } else { [bound, self.lowest] };
        [self.has_no_wrap(b, signed), b.make(Op::Compare(compare), Width::Bool, &operands)]
    }
}

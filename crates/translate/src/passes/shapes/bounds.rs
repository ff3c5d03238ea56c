//! Makes the mask of a test such as `i < n` by scalar arithmetic, where `i` counts up through the wave.

use crate::ir::{Builder, Compare, Op, Value, Width};

/// After each `2^lanes` lanes, an index grows by `2^step`. After `period` lanes it starts again, as in a 2D block.
#[derive(Clone, Copy)]
pub struct Counting {
    pub lanes: u32,
    pub step: u32,
    pub period: u32,
}

impl Counting {
    pub fn of(offsets: &[i64]) -> Option<Self> {
        let lanes = offsets.iter().position(|&offset| offset > 0)?;
        let period = (lanes..offsets.len()).find(|&lane| offsets[lane] == 0).unwrap_or(offsets.len());
        let counting = Self { lanes: lanes.checked_ilog2()?, step: offsets[lanes].ilog2(), period: period as u32 };
        let expected = |lane: i64| (lane % period as i64) >> counting.lanes << counting.step;
        (period.is_power_of_two() && (0..).zip(offsets).all(|(lane, &offset)| offset == expected(lane)))
            .then_some(counting)
    }
}

/// The lanes in which an index that counts up from `first`, and must not wrap, compares so with `limit`. With `swapped`,
/// the limit is the comparison's first operand.
pub fn lanes_within(
    b: &Builder,
    compare: Compare,
    counting: Counting,
    [first, limit]: [Value; 2],
    swapped: bool,
) -> Option<Value> {
    let (signed, or_equal) = match compare {
        Compare::Eq | Compare::Ne => return None,
        Compare::ULt => (false, false),
        Compare::ULe => (false, true),
        Compare::SLt => (true, false),
        Compare::SLe => (true, true),
    };
    let includes_limit = or_equal != swapped;
    let first_test = match (signed, includes_limit) {
        (false, false) => Compare::ULt,
        (false, true) => Compare::ULe,
        (true, false) => Compare::SLt,
        (true, true) => Compare::SLe,
    };
    // If the first lane is below the limit, this is how many further steps are.
    let steps = b.lshr(b.add(b.sub(limit, first), i64::from(includes_limit) - 1), i64::from(counting.step));
    let steps = b.umin(steps, i64::from(counting.period >> counting.lanes) - 1);
    let steps = if b.width(steps) == Width::B64 { b.low(steps) } else { steps };
    let above = b.sub(b.word(b.wave_size - (1 << counting.lanes)), b.shl(steps, i64::from(counting.lanes)));
    let bits = b.lshr(b.constant(b.mask_width(), u64::MAX), above);
    let period_starts: u64 = (0..b.wave_size).step_by(counting.period as usize).map(|lane| 1 << lane).sum();
    let bits = b.mul(bits, period_starts as i64);
    let lanes = b.lanes(b.select(b.make(Op::Compare(first_test), Width::Bool, &[first, limit]), bits, 0));
    Some(if swapped { b.not(lanes) } else { lanes })
}

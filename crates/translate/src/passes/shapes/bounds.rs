//! Makes the mask of a test such as `i < n` by scalar arithmetic, where `i` counts up through the wave.

use crate::ir::{Builder, Compare, Value, Width};

/// The lanes in which `first` plus the lane's number, which must not wrap, compares so with `limit`. With `swapped`,
/// the limit is the comparison's first operand.
pub fn lanes_within(b: &Builder, compare: Compare, first: Value, limit: Value, swapped: bool) -> Option<Value> {
    let (signed, or_equal) = match compare {
        Compare::Eq | Compare::Ne => return None,
        Compare::ULt => (false, false),
        Compare::ULe => (false, true),
        Compare::SLt => (true, false),
        Compare::SLe => (true, true),
    };
    let [first, limit] = [first, limit].map(|word| if signed { b.sign_extend(word) } else { b.zero_extend(word) });
    let below = b.smax(b.add(b.sub(limit, first), i64::from(or_equal != swapped)), 0);
    let bits = b.add(b.shl(b.constant(Width::B64, 1), b.low(below)), -1);
    let bits = b.unless(bits, b.sge(below, i64::from(b.wave_size)), -1);
    let lanes = b.lanes(if b.wave_size == 64 { bits } else { b.low(bits) });
    Some(if swapped { b.not(lanes) } else { lanes })
}

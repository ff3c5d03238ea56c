//! Recognises LLVM's unsigned division by a variable: a product with a reciprocal, and two corrections.
//!
//! Nothing here trusts the reciprocal. A test shows that it is good enough to make the result exact.

use crate::ir::{Builder, Compare, Function, Op, Value, Width};

pub const CORRECTIONS: u32 = 2;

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

    pub fn map(self, new: impl Fn(Value) -> Value) -> Self {
        let Self { dividend, divisor, reciprocal, estimate } = self;
        Self { dividend: new(dividend), divisor: new(divisor), reciprocal: new(reciprocal), estimate: new(estimate) }
    }

    /// The quotient as a compiler makes it for a constant divisor. `None` if that is no constant.
    pub fn by_constant(self, b: &Builder) -> Option<Value> {
        let divisor = b.known(self.divisor).filter(|&divisor| divisor > 0)?;
        let is_exact = b.known(is_good_reciprocal(b, self.divisor, self.reciprocal)) == Some(1);
        is_exact.then(|| divide(b, self.dividend, divisor))
    }
}

/// If 2³² / reciprocal exceeds the divisor by so little, no estimate is too high, or more than two too low.
pub fn is_good_reciprocal(b: &Builder, divisor: Value, reciprocal: Value) -> Value {
    let divisor = b.zero_extend(divisor);
    let error = b.sub(b.like(reciprocal, 1 << 32), b.mul(reciprocal, divisor));
    b.ule(error, b.shl(divisor, 1))
}

/// By a product and shifts, as Granlund and Montgomery describe.
fn divide(b: &Builder, dividend: Value, divisor: u64) -> Value {
    let (zeros, wave) = (divisor.trailing_zeros(), u64::from(b.wave_size));
    let most = if b.function().magnitude_of(dividend).is_some() { 1 << 31 } else { b.possible_bits(dividend) };
    let high_product = |factor: u64| b.high(b.mul(b.zero_extend(dividend), b.constant(Width::B64, factor)));
    let exact = exact_factor(divisor, most);
    // Shifting first shows which lanes have the same quotient. Groups of eight pay only where few waves lie in one row.
    let shows_groups = 1 << zeros >= wave || (zeros >= 3 && divisor < 8 * wave);
    match exact {
        _ if divisor.is_power_of_two() => b.lshr(dividend, i64::from(zeros)),
        _ if zeros > 0 && (shows_groups || exact.is_none()) => {
            divide(b, b.lshr(dividend, i64::from(zeros)), divisor >> zeros)
        }
        Some((factor, shift)) => b.lshr(high_product(factor), i64::from(shift)),
        None => {
            // The factor has 33 bits, and the top one stands for the dividend itself.
            let shift = divisor.ilog2();
            let rest = high_product(((1u128 << (33 + shift)).div_ceil(divisor.into()) - (1 << 32)) as u64);
            b.lshr(b.add(rest, b.lshr(b.sub(dividend, rest), 1)), i64::from(shift))
        }
    }
}

/// A factor of 32 bits, and how far to shift its product's high word, to divide any number up to `most`.
fn exact_factor(divisor: u64, most: u64) -> Option<(u64, u32)> {
    (0..32).find_map(|shift| {
        let unit = 1u64 << (32 + shift);
        let factor = unit.div_ceil(divisor);
        (factor >> 32 == 0 && (factor * divisor - unit) * most < unit).then_some((factor, shift))
    })
}

/// The two operands of a commutative operation, both ways round.
pub fn either_way(function: &Function, value: Value, op: Op) -> impl Iterator<Item = [Value; 2]> {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Block, Input, evaluate};

    fn worth(function: &Function, value: Value, input: u64) -> u64 {
        let inst = &function[value];
        let args: Vec<_> = inst.args.iter().map(|&arg| worth(function, arg, input)).collect();
        match inst.op {
            Op::Const(bits) => bits,
            Op::Input(_) => input,
            ref op => evaluate(op, inst.width, function[inst.args[0]].width, &args).unwrap(),
        }
    }

    #[test]
    fn a_constant_divides_as_the_host_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let large = (0..300).map(|bits| random.u32(1..=u32::MAX >> (bits % 24))).collect::<Vec<_>>();
        for divisor in (1..300).chain(large).chain([u32::MAX, 1 << 31, (1 << 31) + 1]) {
            for bits in [u32::MAX, u32::MAX >> 1, u32::MAX >> random.u32(..24)] {
                let b = Builder::new(Function { wave_size: 32, blocks: vec![Block::default()], ..Default::default() });
                let quotient = divide(&b, b.and(b.input(Input::GroupId(0)), i64::from(bits)), divisor.into());
                let function = b.finish();
                let last_multiple = bits / divisor * divisor;
                for dividend in [0, bits, last_multiple, last_multiple.saturating_sub(1), random.u32(..=bits)] {
                    let got = worth(&function, quotient, dividend.into());
                    assert_eq!(got, u64::from(dividend / divisor), "{dividend} / {divisor}");
                }
            }
        }
    }
}

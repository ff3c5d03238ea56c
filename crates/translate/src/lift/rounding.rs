//! Arithmetic that rounds up, down or towards zero, spelt in operations that round to nearest.

use super::alu::Alu;
use super::math::{round_to_odd, sum_and_error};
use super::types::Ty;
use super::{Result, unsupported};
use crate::flow::Rounding;
use crate::ir::{Builder, Op, Value, Width};

/// Operations that are exact, or approximate in every mode.
#[rustfmt::skip]
const UNAFFECTED: &[&str] = &[
    "min", "max", "med3", "floor", "ceil", "trunc", "rndne", "frexp", "cvt_hi", "cvt_ubyte", "cvt_off",
    "rcp", "rsq", "sqrt", "exp", "log", "sin", "cos",
];

/// The result of the operation with that stem, or `None` if it does not depend on the direction.
pub fn directed(e: &Alu, stem: &str, args: &[Value], rounding: Rounding) -> Result<Option<Value>> {
    let widens = stem == "cvt" && (e.result.bits > e.source.bits);
    if widens || UNAFFECTED.iter().any(|start| stem.starts_with(start)) {
        return Ok(None);
    }
    let double = |x| if e.width(x) == Width::B64 { x } else { e.make(Op::FloatToFloat, Width::B64, &[x]) };
    // A sum that is exactly zero is negative when rounding down, as the negated sum of the negated terms is.
    let mirrored = |x| if rounding == Rounding::Down { e.fneg(x) } else { x };
    let add = |x, y| {
        let (sum, error) = sum_and_error(e, mirrored(x), mirrored(y));
        (mirrored(sum), mirrored(error))
    };
    let terms = match (stem, args) {
        ("add", &[x, y]) => Some((x, y)),
        ("sub", &[x, y]) | ("subrev", &[y, x]) => Some((x, e.fneg(y))),
        _ => None,
    };
    if e.result.bits == 64 {
        let Some((x, y)) = terms else { return refuse() };
        let (sum, error) = add(x, y);
        let is_finite = |x| e.flt(e.fabs(x), f64::INFINITY);
        let overflows = e.and_not(e.and(is_finite(x), is_finite(y)), is_finite(sum));
        return Ok(Some(correct(e, sum, 63, e.select(overflows, e.fneg(sum), error), rounding)));
    }
    // A double that is rounded to odd rounds to anything narrower as the exact result would.
    let odd = |(sum, error)| round_to_odd(e, sum, error);
    let exact = match (stem, args, terms) {
        (_, _, Some((x, y))) => odd(add(double(x), double(y))),
        ("mul", &[x, y], _) => e.fmul(double(x), double(y)),
        ("fma" | "fmac" | "fmaak" | "fmamk", &[x, y, z], _) => odd(add(e.fmul(double(x), double(y)), double(z))),
        ("ldexp", &[x, power], _) => e.ldexp(double(x), e.smin(e.smax(power, -400), 400)),
        ("cvt", &[x], _) if e.source.is_float() => double(x),
        ("cvt", &[x], _) => e.make(Op::IntToFloat { signed: e.source.is_signed() }, Width::B64, &[x]),
        _ => return refuse(),
    };
    let nearest = e.make(Op::FloatToFloat, Width::B32, &[exact]);
    let single = correct(e, nearest, 31, e.fsub(exact, double(nearest)), rounding);
    Ok(Some(if e.result == Ty::F16 { e.half_to_float(to_half(e, single, rounding)) } else { single }))
}

pub fn refuse<T>() -> Result<T> {
    unsupported("this operation in a directed rounding mode")
}

/// The bits of a half.
fn to_half(b: &Builder, x: Value, rounding: Rounding) -> Value {
    let nearest = b.float_to_half(x);
    correct(b, nearest, 15, b.fsub(x, b.half_to_float(nearest)), rounding)
}

/// The bits of a float with that sign bit, moved to a neighbour if its `shortfall` shows it on the wrong side.
fn correct(b: &Builder, nearest: Value, sign_bit: u32, shortfall: Value, rounding: Rounding) -> Value {
    let negative = b.ne(b.and(nearest, 1 << sign_bit), 0);
    let (too_low, too_high) = (b.fgt(shortfall, 0.0), b.flt(shortfall, 0.0));
    let never = b.boolean(false);
    let (up, down) = match rounding {
        Rounding::Nearest => (never, never),
        Rounding::Up => (too_low, never),
        Rounding::Down => (never, too_high),
        Rounding::TowardsZero => (b.and(too_low, negative), b.and_not(too_high, negative)),
    };
    let upwards = b.select(negative, b.like(nearest, -1), 1);
    b.select(up, b.add(nearest, upwards), b.select(down, b.sub(nearest, upwards), nearest))
}

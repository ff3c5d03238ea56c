//! Float operations that take several steps of the IR.
//!
//! The hardware's transcendentals are approximate to about one unit in the last place, in ways that its
//! manuals do not define. Ours are too, and being plain arithmetic they agree on every back end.

use super::alu::Alu;
use super::types::{Class, Ty};
use crate::ir::{Builder, Op, Value, Width};

/// The layout of a single or a double.
#[derive(Clone, Copy)]
pub struct Format {
    pub fraction_bits: u32,
    pub bias: i64,
}

impl Format {
    pub fn of(width: Width) -> Self {
        if width == Width::B64 { Self { fraction_bits: 52, bias: 1023 } } else { Self { fraction_bits: 23, bias: 127 } }
    }

    pub fn least_normal(self) -> f64 {
        2f64.powi(1 - self.bias as i32)
    }
}

/// The biased exponent, as a 32-bit integer.
pub fn exponent(b: &Builder, x: Value) -> Value {
    if b.width(x) == Width::B64 { b.field(b.high(x), 20, 11, false) } else { b.field(x, 23, 8, false) }
}

/// Two to the power of a 32-bit integer within the normal range.
pub fn power_of_two(b: &Builder, width: Width, power: Value) -> Value {
    let biased = b.add(power, Format::of(width).bias);
    if width == Width::B64 { b.pair(b.word(0), b.shl(biased, 20)) } else { b.shl(biased, 23) }
}

pub fn sign_of(b: &Builder, x: Value) -> Value {
    b.and(x, b.width(x).sign_bit() as i64)
}

/// A float of 16 bits, from the low ones, as a single. Wider ones stay.
pub fn widen_float(b: &Builder, bits: Value, ty: Ty) -> Value {
    match (ty.class, ty.bits) {
        (Class::Bfloat, _) => b.shl(bits, 16),
        (_, 16) => b.half_to_float(bits),
        _ => bits,
    }
}

/// The inverse of [`widen_float`], rounding to nearest even.
pub fn narrow_float(b: &Builder, x: Value, ty: Ty) -> Value {
    match (ty.class, ty.bits) {
        (Class::Bfloat, _) => float_to_bfloat(b, x),
        (_, 16) => b.float_to_half(x),
        _ => x,
    }
}

/// A zero of the same sign in place of what is a denormal in `ty`.
pub fn flush(b: &Builder, x: Value, ty: Ty) -> Value {
    let least = if ty == Ty::F16 { 2f64.powi(-14) } else { Format::of(ty.width()).least_normal() };
    b.select(b.flt(b.fabs(x), least), sign_of(b, x), x)
}

/// A finite `x`, limited to `most` either way. Any other stays.
pub fn limit_finite(b: &Builder, x: Value, most: f64) -> Value {
    b.select(b.flt(b.fabs(x), f64::INFINITY), b.fmax(b.fmin(x, most), -most), x)
}

pub fn either_is_zero(b: &Builder, x: Value, y: Value) -> Value {
    b.or(b.feq(x, 0.0), b.feq(y, 0.0))
}

/// `sum` with its last bit made odd if `error`, what it lacks of the exact result, is not zero. Rounding that
/// to a narrower format gives what rounding the exact result would.
pub fn round_to_odd(b: &Builder, sum: Value, error: Value) -> Value {
    let too_large = b.ashr(b.xor(sum, error), -1);
    b.select(b.fgt(b.fabs(error), 0.0), b.or(b.add(sum, too_large), 1), sum)
}

pub fn fused(e: &Alu, a: Value, b: Value, c: Value) -> Value {
    e.make(if e.source.bits > 16 { Op::Fma } else { Op::FmaToOdd }, e.width(a), &[a, b, c])
}

/// Knuth's two-sum: the rounded sum, and what it lacks of the exact one.
pub fn sum_and_error(b: &Builder, x: Value, y: Value) -> (Value, Value) {
    let sum = b.fadd(x, y);
    let from_y = b.fsub(sum, x);
    (sum, b.fadd(b.fsub(x, b.fsub(sum, from_y)), b.fsub(y, from_y)))
}

/// The older multiply-add, which rounds twice and knows no denormals.
pub fn unfused(e: &Alu, a: Value, b: Value, c: Value) -> Value {
    let flushed = |x| flush(e, x, e.source);
    let product = e.fmul(flushed(a), flushed(b));
    let product = if e.source == Ty::F16 { e.half_to_float(e.float_to_half(product)) } else { product };
    flushed(e.fadd(flushed(product), flushed(c)))
}

/// As [`unfused`], but zero times anything is zero.
pub fn unfused_dx9(e: &Alu, a: Value, b: Value, c: Value) -> Value {
    let zero = either_is_zero(e, flush(e, a, e.source), flush(e, b, e.source));
    unfused(e, e.unless(a, zero, 0.0), e.unless(b, zero, 0.0), c)
}

pub fn fraction(e: &Alu, x: Value) -> Value {
    let precision = if e.source == Ty::F16 { 11 } else { Format::of(e.width(x)).fraction_bits as i32 + 1 };
    let rest = e.fsub(x, e.floor(x));
    let below_one = 1.0 - 2f64.powi(-precision);
    e.unless(rest, e.fgt(rest, below_one), below_one)
}

/// A mantissa in [0.5, 1) and its exponent. Zeros, infinities and NaNs stay, with the exponent 0.
pub fn frexp(b: &Builder, x: Value) -> (Value, Value) {
    let format = Format::of(b.width(x));
    let denormal = b.flt(b.fabs(x), format.least_normal());
    let normal = b.select(denormal, b.fmul(x, 2f64.powi(64)), x);
    let power = b.sub(exponent(b, normal), b.select(denormal, b.word(format.bias as u32 + 63), format.bias - 1));
    let mantissa = b.or(b.and(normal, !((2 * format.bias + 1) << format.fraction_bits)), 0.5);
    let ordinary = b.and(b.fgt(b.fabs(x), 0.0), b.flt(b.fabs(x), f64::INFINITY));
    (b.select(ordinary, mantissa, x), b.select(ordinary, power, 0))
}

/// In single precision the transcendental unit flushes denormals in every mode.
pub fn approximation(e: &Alu, x: Value, exact: fn(&Builder, Value) -> Value) -> Value {
    if e.source == Ty::F32 { flush(e, exact(e, flush(e, x, Ty::F32)), Ty::F32) } else { exact(e, x) }
}

pub fn reciprocal_root(b: &Builder, x: Value) -> Value {
    let rough = b.fdiv(b.like(x, 1.0), b.sqrt(x));
    // One correction for the two roundings, which is NaN only where the rough result is exact. No step is a denormal.
    let root = b.fmul(x, rough);
    let excess = b.fma(b.fneg(x), rough, root);
    let shortfall = b.fmul(b.fma(excess, rough, b.fma(b.fneg(root), rough, 1.0)), 0.5);
    b.select(b.flt(b.fabs(shortfall), 1e-6), b.fma(shortfall, rough, rough), rough)
}

/// Horner's rule, from the highest power down.
pub fn polynomial(b: &Builder, x: Value, coefficients: &[f64]) -> Value {
    coefficients[1..].iter().fold(b.like(x, coefficients[0]), |sum, &next| b.fma(sum, x, next))
}

pub fn exp2(b: &Builder, x: Value) -> Value {
    // A Chebyshev fit on [-0.5, 0.5].
    const FIT: [f64; 7] =
        [0.000_154_531_63, 0.001_339_086_3, 0.009_618_083, 0.055_503_57, 0.240_226_5, std::f64::consts::LN_2, 1.0];
    // Adding this leaves the nearest integer in the low bits.
    const SHIFTER: f64 = 12_582_912.0;
    let shifted = b.fadd(x, SHIFTER);
    let rest = b.fsub(x, b.fsub(shifted, SHIFTER));
    let power = b.add(polynomial(b, rest, &FIT), b.shl(shifted, 23));
    // From 128 up the product is infinite, and a NaN stays one.
    b.unless(b.select(b.flt(x, 128.0), power, b.fmul(x, f64::INFINITY)), b.flt(x, -126.0), 0.0)
}

pub fn log2(b: &Builder, x: Value) -> Value {
    // A Chebyshev fit of (log2(1 + f) / f - log2(e)) / f, for 1 + f in [√½, √2].
    const FIT: [f64; 9] = [
        -0.110_707_246,
        0.183_549_37,
        -0.189_390_6,
        0.204_932_75,
        -0.239_871_79,
        0.288_556_8,
        -0.360_685_02,
        0.480_898_3,
        -0.721_347_5,
    ];
    const LOG2_E: f64 = std::f32::consts::LOG2_E as f64;
    let power = b.ashr(b.sub(x, std::f64::consts::FRAC_1_SQRT_2), 23);
    let f = b.fsub(b.sub(x, b.shl(power, 23)), 1.0);
    let tail = b.fmul(f, b.fma(polynomial(b, f, &FIT), f, std::f64::consts::LOG2_E - LOG2_E));
    let ordinary = b.fadd(b.fma(f, LOG2_E, tail), b.make(Op::IntToFloat { signed: true }, Width::B32, &[power]));
    let result = b.unless(b.select(b.flt(x, f64::INFINITY), ordinary, b.fadd(x, x)), b.flt(x, 0.0), 0xffc0_0000);
    b.unless(result, b.flt(b.fabs(x), f64::from(f32::MIN_POSITIVE)), f64::NEG_INFINITY)
}

/// The sine of at most a quarter turn either way.
fn quarter_sine(b: &Builder, turns: Value) -> Value {
    // A Chebyshev fit of sin(2πt) / t in t², less its leading term.
    const FIT: [f64; 6] = [-14.393_967, 42.009_78, -76.704_28, 81.605_225, -41.341_7, std::f64::consts::TAU - TAU];
    const TAU: f64 = std::f32::consts::TAU as f64;
    let sine = b.fma(turns, TAU, b.fmul(turns, polynomial(b, b.fmul(turns, turns), &FIT)));
    // The two terms have opposite signs, so their sum would lose that of a zero.
    b.or(b.fabs(sine), sign_of(b, turns))
}

pub fn sine(b: &Builder, turns: Value) -> Value {
    let rest = b.select(b.feq(turns, 0.0), turns, b.fsub(turns, b.round_even(turns)));
    let mirrored = b.fsub(b.or(sign_of(b, rest), 0.5), rest);
    quarter_sine(b, b.select(b.fgt(b.fabs(rest), 0.25), mirrored, rest))
}

pub fn cosine(b: &Builder, turns: Value) -> Value {
    quarter_sine(b, b.fsub(b.like(turns, 0.25), b.fabs(b.fsub(turns, b.round_even(turns)))))
}

/// `v_trig_preop_f64`: the 53 bits of 2/π that the range reduction of `x` needs in that segment.
pub fn two_over_pi_segment(b: &Builder, x: Value, segment: Value) -> Value {
    /// The first 1201 bits of the fraction.
    #[rustfmt::skip]
    const BITS: [u64; 19] = [
        0xa2f9_836e_4e44_1529, 0xfc27_57d1_f534_ddc0, 0xdb62_9599_3c43_9041, 0xfe51_63ab_debb_c561, 0xb724_6e3a_424d_d2e0,
        0x0649_2eea_09d1_921c, 0xfe1d_eb1c_b129_a73e, 0xe882_35f5_2ebb_4484, 0xe99c_7026_b45f_7e41, 0x3991_d639_8353_39f4,
        0x9c84_5f8b_bdf9_283b, 0x1ff8_97ff_de05_980f, 0xef2f_118b_5a0a_6d1f, 0x6d36_7ecf_27cb_09b7, 0x4f46_3f66_9e5f_ea2d,
        0x7527_bac7_ebe5_f17b, 0x3d07_39f7_8a52_92ea, 0x6bfb_5fb1_1f8d_5d08, 0x5603_3046_fc7b_0000,
    ];
    let power = exponent(b, x);
    let skipped = b.add(b.mul(b.and(segment, 31), 53), b.smax(b.add(power, -1077), 0));
    let index = b.lshr(skipped, 6);
    let word = |ahead: usize| {
        let entries = BITS.iter().skip(ahead).zip(0..);
        entries.fold(b.constant(Width::B64, 0), |others, (&bits, at)| b.unless(others, b.eq(index, at), bits as i64))
    };
    let bits = b.lshr(b.or(b.shl(word(0), skipped), b.lshr(b.lshr(word(1), 1), b.not(skipped))), 11);
    let double = |word| b.make(Op::IntToFloat { signed: false }, Width::B64, &[word]);
    let whole = b.fma(double(b.high(bits)), 2f64.powi(32), double(b.low(bits)));
    b.ldexp(whole, b.sub(b.select(b.uge(power, 1968), b.word(128 - 53), -53), skipped))
}

/// From the source type to the result type.
pub fn convert(e: &Alu, x: Value) -> Value {
    let width = e.result.width();
    match (e.source.is_float(), e.result.is_float()) {
        (true, true) if width != e.width(x) => e.make(Op::FloatToFloat, width, &[x]),
        (false, true) => {
            e.make(Op::IntToFloat { signed: e.source.is_signed() || e.possible_bits(x) >> 31 == 0 }, width, &[x])
        }
        (true, false) if e.result.bits == 32 => e.make(Op::FloatToInt { signed: e.result.is_signed() }, width, &[x]),
        (true, false) => {
            let (least, most) = e.result.range();
            to_range(e, x, least, most)
        }
        _ => x,
    }
}

pub fn half_towards_zero(b: &Builder, x: Value) -> Value {
    let nearest = b.float_to_half(x);
    b.sub(nearest, b.one_if(b.fgt(b.fabs(b.half_to_float(nearest)), b.fabs(x))))
}

/// Rounds to nearest even.
pub fn float_to_bfloat(b: &Builder, x: Value) -> Value {
    let rounded = b.add(b.add(x, b.field(x, 16, 1, false)), 0x7fff);
    b.lshr(b.select(b.unordered(x, x), b.or(x, 0x40_0000), rounded), 16)
}

/// An integer from `least` to `most`, or 0 for a NaN.
pub fn to_range(b: &Builder, x: Value, least: i64, most: i64) -> Value {
    b.smin(b.smax(b.make(Op::FloatToInt { signed: true }, Width::B32, &[x]), least), most)
}

/// The 16-bit integer that stands for a number from 0, or from -1, up to 1.
pub fn normalised(b: &Builder, x: Value, signed: bool) -> Value {
    let most = if signed { 0x7fff } else { 0xffff };
    let nearest = b.round_even(b.fmul(b.make(Op::FloatToFloat, Width::B64, &[x]), most as f64));
    to_range(b, nearest, if signed { -most } else { 0 }, most)
}

/// One step of the generator that stochastic rounding uses.
pub fn next_random(b: &Builder, state: Value) -> Value {
    b.xor(b.shl(state, 1), b.and(b.ashr(state, 31), 197))
}

/// Of two words. The second is limited to what leaves room for the first, which needs no wider numbers.
pub fn saturating_sum(b: &Builder, x: Value, y: Value, ty: Ty) -> Value {
    let ((least, most), room) = (ty.range(), |limit: i64, taken| b.sub(b.like(x, limit), taken));
    let limited = match ty.is_signed() {
        true => b.smin(b.smax(y, room(least, b.smin(x, 0))), room(most, b.smax(x, 0))),
        false => b.umin(y, room(most, x)),
    };
    b.add(x, limited)
}

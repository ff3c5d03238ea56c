//! The meaning of each arithmetic operation, for the vector and scalar units and every type that it comes in.
//!
//! A row is found by its stem (`add` for `v_add_u16`, `v_pk_add_i16` and `s_add_u64`) unless a longer name matches.

use super::math;
use super::row::{Kind, Role, Row};
use crate::ir::{DivisionStep, Op};

macro_rules! rows {
    ($e:ident; $($kind:ident $names:literal ($($arg:ident: $role:ident),*) => $body:expr,)*) => {
        pub const ROWS: &[Row] = &[$(Row {
            names: $names,
            kind: Kind::$kind,
            roles: &[$(Role::$role),*],
            compute: |$e, args| {
                let (_, &[$($arg),*]) = ($e, args) else { unreachable!("there is one argument for each role") };
                $body
            },
        }),*];
    };
}

rows! { e;
    // Bits.
    Int "mov" (a: Source) => a,
    Int "not" (a: Source) => e.not(a),
    Int "and" (a: Source, b: Source) => e.and(a, b),
    Int "or" (a: Source, b: Source) => e.or(a, b),
    Int "xor" (a: Source, b: Source) => e.xor(a, b),
    Int "nand" (a: Source, b: Source) => e.not(e.and(a, b)),
    Int "nor" (a: Source, b: Source) => e.not(e.or(a, b)),
    Int "xnor" (a: Source, b: Source) => e.not(e.xor(a, b)),
    Int "and_not0" (a: Source, b: Source) => e.and_not(b, a),
    Int "and_not1" (a: Source, b: Source) => e.and_not(a, b),
    Int "or_not0" (a: Source, b: Source) => e.or(e.not(a), b),
    Int "or_not1" (a: Source, b: Source) => e.or(a, e.not(b)),
    Int "or3" (a: Source, b: Source, c: Source) => e.or(e.or(a, b), c),
    Int "xor3" (a: Source, b: Source, c: Source) => e.xor(e.xor(a, b), c),
    Int "and_or" (a: Source, b: Source, c: Source) => e.or(e.and(a, b), c),
    Int "bfi" (mask: Source, a: Source, b: Source) => e.or(e.and(a, mask), e.and_not(b, mask)),
    Int "cndmask" (no: Source, yes: Source, mask: Mask) => e.select(mask, yes, no),
    Int "lshl" (a: Source, n: Count) => e.shl(a, n),
    Int "lshr" (a: Source, n: Count) => e.lshr(a, n),
    Int "ashr" (a: Source, n: Count) => e.ashr(a, n),
    Int "lshlrev" (n: Count, a: Source) => e.shl(a, e.count(n)),
    Int "lshrrev" (n: Count, a: Source) => e.lshr(a, e.count(n)),
    Int "ashrrev" (n: Count, a: Source) => e.ashr(a, e.count(n)),
    Int "lshl_or" (a: Source, n: Count, b: Source) => e.or(e.shl(a, n), b),
    Int "alignbit" (high: Source, low: Source, n: Count) => e.funnel(high, low, n),
    Int "alignbyte" (high: Source, low: Source, n: Count) => e.funnel(high, low, e.shl(n, 3)),
    Int "perm" (high: Source, low: Source, selectors: Source) => e.permute_bytes(high, low, selectors),
    Int "v_bfe" (a: Source, start: Word, n: Word) => e.extract(a, start, e.and(n, 31)),
    Int "s_bfe" (a: Source, field: Word) => {
        let count = e.field(field, 16, 7, false);
        let whole = if e.source.is_signed() { e.ashr(a, field) } else { e.lshr(a, field) };
        e.select(e.ult(count, i64::from(e.source.bits)), e.extract(a, field, count), whole)
    },
    Int "bfm" (n: Word, start: Word) => e.shl(e.ones(e.constant(e.result.width(), 0), n), start),
    Int "bfrev brev" (a: Source) => e.bit_reverse(a),
    Int "bitset0" (n: Word, old: Old) => e.and_not(old, e.shl(e.like(old, 1), n)),
    Int "bitset1" (n: Word, old: Old) => e.or(old, e.shl(e.like(old, 1), n)),
    Int "bcnt" (a: Source, b: Source) => e.add(e.pop_count(a), b),
    Int "bcnt0" (a: Source) => e.narrow(e.pop_count(e.not(a))),
    Int "bcnt1" (a: Source) => e.narrow(e.pop_count(a)),
    Int "mbcnt_lo" (mask: Source, b: Source) => e.add(e.bits_below(mask, 0), b),
    Int "mbcnt_hi" (mask: Source, b: Source) => e.add(e.bits_below(mask, 32), b),
    Int "ctz" (a: Source) => e.position(e.trailing_zeros(a), a),
    Int "ff0" (a: Source) => e.position(e.trailing_zeros(e.not(a)), e.not(a)),
    Int "clz" (a: Source) => e.position(e.leading_zeros(a), a),
    Int "cls" (a: Source) => {
        let magnitude = e.xor(a, e.ashr(a, -1));
        e.position(e.leading_zeros(magnitude), magnitude)
    },
    Int "wqm" (a: Source) => e.mul(e.occupied_nibbles(a), 15),
    Int "quadmask" (a: Source) => e.move_bits(e.occupied_nibbles(a), e.source.bits / 4, 4, 1),
    Int "bitreplicate" (a: Source) => e.mul(e.move_bits(e.zero_extend(a), 32, 1, 2), 3),
    Int "prng" (a: Source) => math::next_random(e, a),
    Int "sext" (a: Source) => a,
    Int "pack_ll" (a: Word, b: Word) => e.halves(a, b),
    Int "pack_lh" (a: Word, b: Word) => e.halves(a, e.lshr(b, 16)),
    Int "pack_hl" (a: Word, b: Word) => e.halves(e.lshr(a, 16), b),
    Int "pack_hh" (a: Word, b: Word) => e.halves(e.lshr(a, 16), e.lshr(b, 16)),
    Float "pack" (a: Bits, b: Bits) => e.halves(a, b),

    // Integers.
    Int "add" (a: Source, b: Source) => e.add(a, b),
    Int "sub" (a: Source, b: Source) => e.sub(a, b),
    Int "subrev" (a: Source, b: Source) => e.sub(b, a),
    Int "add3" (a: Source, b: Source, c: Source) => e.add(e.add(a, b), c),
    Int "xad" (a: Source, b: Source, c: Source) => e.add(e.xor(a, b), c),
    Int "lshl_add_u64" (a: Source, n: Count, b: Source) => e.add(e.shl(a, e.select(e.ule(e.and(n, 7), 4), e.and(n, 7), 0)), b),
    Int "lshl_add" (a: Source, n: Count, b: Source) => e.add(e.shl(a, n), b),
    Int "add_lshl" (a: Source, b: Source, n: Count) => e.shl(e.add(a, b), n),
    Int "mul mul_lo" (a: Source, b: Source) => e.mul(a, b),
    Int "mul_hi" (a: Source, b: Source) => e.high(e.wide_product(a, b)),
    Int "mad mad_legacy" (a: Source, b: Source, c: Result) => e.add(e.mul(a, b), c),
    Int "mad_u64_u32 mad_i64_i32" (a: Source, b: Source, c: Result) => e.add(e.wide_product(a, b), c),
    Int "abs" (a: Source) => e.smax(a, e.neg(a)),
    Int "absdiff" (a: Source, b: Source) => e.smax(e.sub(a, b), e.sub(b, a)),
    Int "sad_u8" (a: Word, b: Word, c: Word) => e.add(e.sum_of_differences(a, b, 8, false), c),
    Int "msad_u8" (a: Word, b: Word, c: Word) => e.add(e.sum_of_differences(a, b, 8, true), c),
    Int "sad_hi_u8" (a: Word, b: Word, c: Word) => e.add(e.shl(e.sum_of_differences(a, b, 8, false), 16), c),
    Int "sad_u16" (a: Word, b: Word, c: Word) => e.add(e.sum_of_differences(a, b, 16, false), c),
    Int "sad_u32" (a: Word, b: Word, c: Word) => e.add(e.difference(a, b), c),
    Int "qsad" (a: Source, b: Word, sums: Source) => e.sliding_differences(a, b, sums, false),
    Int "mqsad" (a: Source, b: Word, sums: Source) => e.sliding_differences(a, b, sums, true),
    Int "lerp" (a: Source, b: Source, c: Source) => {
        let below = e.add(e.and(a, b), e.and(e.lshr(e.xor(a, b), 1), 0x7f7f_7f7f));
        e.add(below, e.and(e.and(e.xor(a, b), c), 0x0101_0101))
    },
    Int "min" (a: Source, b: Source) => e.min(a, b),
    Int "max" (a: Source, b: Source) => e.max(a, b),
    Int "min3" (a: Source, b: Source, c: Source) => e.min(e.min(a, b), c),
    Int "max3" (a: Source, b: Source, c: Source) => e.max(e.max(a, b), c),
    Int "minmax" (a: Source, b: Source, c: Source) => e.max(e.min(a, b), c),
    Int "maxmin" (a: Source, b: Source, c: Source) => e.min(e.max(a, b), c),
    Int "med3" (a: Source, b: Source, c: Source) => e.median(a, b, c),

    // Floats.
    Float "add" (a: Source, b: Source) => e.fadd(a, b),
    Float "sub" (a: Source, b: Source) => e.fsub(a, b),
    Float "subrev" (a: Source, b: Source) => e.fsub(b, a),
    Float "mul" (a: Source, b: Source) => e.fmul(a, b),
    Float "fma fmaak fmamk fma_legacy" (a: Source, b: Source, c: Source) => math::fused(e, a, b, c),
    Float "fmac" (a: Source, b: Source, c: Old) => math::fused(e, a, b, c),
    Float "mad madak madmk mad_legacy_f16" (a: Source, b: Source, c: Source) => math::unfused(e, a, b, c),
    Float "mac" (a: Source, b: Source, c: Old) => math::unfused(e, a, b, c),
    Float "mul_dx9_zero" (a: Source, b: Source) => e.unless(e.fmul(a, b), math::either_is_zero(e, a, b), 0.0),
    Float "mad_legacy_f32" (a: Source, b: Source, c: Source) => math::unfused_dx9(e, a, b, c),
    Float "mac_legacy_f32" (a: Source, b: Source, c: Old) => math::unfused_dx9(e, a, b, c),
    Float "fma_dx9_zero" (a: Source, b: Source, c: Source) => e.unless(e.fma(a, b, c), math::either_is_zero(e, a, b), c),
    Float "fmac_dx9_zero" (a: Source, b: Source, c: Old) => e.unless(e.fma(a, b, c), math::either_is_zero(e, a, b), c),
    Float "min" (a: Source, b: Source) => e.min(a, b),
    Float "max" (a: Source, b: Source) => e.max(a, b),
    Float "min3" (a: Source, b: Source, c: Source) => e.min(e.min(a, b), c),
    Float "max3" (a: Source, b: Source, c: Source) => e.max(e.max(a, b), c),
    Float "minmax" (a: Source, b: Source, c: Source) => e.max(e.min(a, b), c),
    Float "maxmin" (a: Source, b: Source, c: Source) => e.min(e.max(a, b), c),
    Float "med3" (a: Source, b: Source, c: Source) => {
        let any_nan = e.or(e.unordered(a, b), e.unordered(c, c));
        e.select(any_nan, e.min(e.min(a, b), c), e.median(a, b, c))
    },
    Float "minimum" (a: Source, b: Source) => e.minimum(a, b),
    Float "maximum" (a: Source, b: Source) => e.maximum(a, b),
    Float "minimum3" (a: Source, b: Source, c: Source) => e.minimum(e.minimum(a, b), c),
    Float "maximum3" (a: Source, b: Source, c: Source) => e.maximum(e.maximum(a, b), c),
    Float "minimummaximum" (a: Source, b: Source, c: Source) => e.maximum(e.minimum(a, b), c),
    Float "maximumminimum" (a: Source, b: Source, c: Source) => e.minimum(e.maximum(a, b), c),
    Float "floor" (a: Source) => e.floor(a),
    Float "ceil" (a: Source) => e.ceil(a),
    Float "trunc" (a: Source) => e.truncate(a),
    Float "rndne" (a: Source) => e.round_even(a),
    Float "fract" (a: Source) => math::fraction(e, a),
    Float "ldexp" (a: Source, n: Count) => e.ldexp(a, if e.source.bits == 16 { e.smin(e.smax(n, -64), 64) } else { n }),
    Float "frexp_mant" (a: Source) => math::frexp(e, a).0,
    Float "frexp_exp" (a: Source) => math::frexp(e, a).1,
    Float "rcp rcp_iflag" (a: Source) => math::approximation(e, a, |e, a| e.fdiv(e.like(a, 1.0), a)),
    Float "sqrt" (a: Source) => math::approximation(e, a, |e, a| e.sqrt(a)),
    Float "rsq" (a: Source) => math::approximation(e, a, math::reciprocal_root),
    Float "exp exp_legacy" (a: Source) => math::exp2(e, a),
    Float "log log_legacy" (a: Source) => math::log2(e, a),
    Float "sin" (a: Source) => math::sine(e, a),
    Float "cos" (a: Source) => math::cosine(e, a),
    Float "trig_preop" (a: Source, segment: Word) => math::two_over_pi_segment(e, a, segment),
    Float "div_scale" (x: Source, d: Source, n: Source) => e.make(Op::Division(DivisionStep::Scale), e.width(x), &[x, d, n]),
    Float "div_fmas" (a: Exact, b: Exact, c: Exact, rescale: Mask) => {
        e.make(Op::Division(DivisionStep::Fmas), e.width(a), &[a, b, c, rescale])
    },
    Float "div_fixup div_fixup_legacy" (q: Exact, d: Source, n: Source) => {
        e.make(Op::Division(DivisionStep::Fixup), e.width(q), &[q, d, n])
    },

    // Conversions.
    Int "cvt" (a: Source) => math::convert(e, a),
    Float "cvt" (a: Source) => math::convert(e, a),
    Float "cvt_floor" (a: Source) => e.saturating_nan(a, math::convert(e, e.floor(a))),
    Float "cvt_nearest" (a: Source) => {
        let below = e.floor(a);
        e.saturating_nan(a, math::convert(e, e.select(e.flt(e.fsub(a, below), 0.5), below, e.fadd(below, 1.0))))
    },
    Float "cvt_hi" (a: Word) => e.half_to_float(e.lshr(a, 16)),
    Int "cvt_ubyte0" (a: Word) => math::convert(e, e.field(a, 0, 8, false)),
    Int "cvt_ubyte1" (a: Word) => math::convert(e, e.field(a, 8, 8, false)),
    Int "cvt_ubyte2" (a: Word) => math::convert(e, e.field(a, 16, 8, false)),
    Int "cvt_ubyte3" (a: Word) => math::convert(e, e.field(a, 24, 8, false)),
    Int "cvt_off" (a: Source) => e.fmul(math::convert(e, a), 0.0625),
    Float "cvt_two_halves_rtz" (a: Source, b: Source) => e.halves(math::half_towards_zero(e, a), math::half_towards_zero(e, b)),
    Float "cvt_two_halves" (a: Source, b: Source) => e.halves(e.float_to_half(a), e.float_to_half(b)),
    Float "cvt_two_bfloats" (a: Source, b: Source) => e.halves(math::float_to_bfloat(e, a), math::float_to_bfloat(e, b)),
    Float "cvt_two_signed" (a: Source, b: Source) => e.halves(math::to_range(e, a, -0x8000, 0x7fff), math::to_range(e, b, -0x8000, 0x7fff)),
    Float "cvt_two_unsigned" (a: Source, b: Source) => e.halves(math::to_range(e, a, 0, 0xffff), math::to_range(e, b, 0, 0xffff)),
    Float "cvt_norm" (a: Source) => math::normalised(e, a, e.result.is_signed()),
    Float "cvt_two_signed_norms" (a: Source, b: Source) => e.halves(math::normalised(e, a, true), math::normalised(e, b, true)),
    Float "cvt_two_unsigned_norms" (a: Source, b: Source) => e.halves(math::normalised(e, a, false), math::normalised(e, b, false)),
    Float "cvt_into_byte" (a: Source, n: Word, into: Word) => e.with_byte(into, n, math::to_range(e, e.round_in_mode(a), 0, 255)),
    Float "cvt_into_own_byte" (a: Source, n: Word, into: Old) => e.with_byte(into, n, math::to_range(e, e.round_in_mode(a), 0, 255)),
    Int "saturate_two" (a: Source) => e.two_bytes(e.field(a, 0, 16, true), e.ashr(a, 16), 0),
    Int "ashr_two_signed" (a: Source, b: Source, n: Word) => e.two_bytes(e.ashr(a, n), e.ashr(b, n), -128),
    Int "ashr_two_unsigned" (a: Source, b: Source, n: Word) => e.two_bytes(e.ashr(a, n), e.ashr(b, n), 0),
    Int "cvt_two_shorts_b32_u32" (a: Source, b: Source) => e.halves(e.umin(a, 0xffff), e.umin(b, 0xffff)),
    Int "cvt_two_shorts_b32_i32" (a: Source, b: Source) => e.halves(e.smin(e.smax(a, -0x8000), 0x7fff), e.smin(e.smax(b, -0x8000), 0x7fff)),
}

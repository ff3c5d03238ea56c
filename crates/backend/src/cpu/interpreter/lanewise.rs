//! The operations that work on each lane alone. Each is written for one lane, and the compiler makes vector code of it.

use anygpu_translate::ir::{Compare, FloatCompare, Op, Width};

use super::slots::{LANES, Operation, operation};

/// An [`Operation`] from what it does in one lane.
macro_rules! each_lane {
    (|$($name:ident: $ty:ty),*| -> $result:ty $body:block) => {
        operation!(|operands, areas| {
            for chunk in 0..operands.chunks as usize {
                let [$($name,)* ..] = operands.from;
                $(let $name: [$ty; LANES] = areas.read($name, chunk);)*
                let mut results = [<$result>::default(); LANES];
                for (lane, result) in results.iter_mut().enumerate() {
                    $(let $name = $name[lane];)*
                    *result = $body;
                }
                areas.write(operands.to, chunk, results);
            }
        })
    };
}

#[inline(always)]
fn truth(holds: bool) -> u32 {
    u32::from(holds).wrapping_neg()
}

/// Defines a function that gives the operations on numbers of one width, read as unsigned, signed or floating.
macro_rules! of_one_width {
    ($name:ident: $U:ty, $S:ty, $F:ty) => {
        #[allow(clippy::unnecessary_cast, reason = "the other width needs them")]
        fn $name(op: &Op) -> Option<Operation> {
            Some(match op {
                Op::Add => each_lane!(|a: $U, b: $U| -> $U { a.wrapping_add(b) }),
                Op::Sub => each_lane!(|a: $U, b: $U| -> $U { a.wrapping_sub(b) }),
                Op::Mul => each_lane!(|a: $U, b: $U| -> $U { a.wrapping_mul(b) }),
                Op::And => each_lane!(|a: $U, b: $U| -> $U { a & b }),
                Op::Or => each_lane!(|a: $U, b: $U| -> $U { a | b }),
                Op::Xor => each_lane!(|a: $U, b: $U| -> $U { a ^ b }),
                Op::Shl => each_lane!(|a: $U, count: u32| -> $U { a.wrapping_shl(count) }),
                Op::LShr => each_lane!(|a: $U, count: u32| -> $U { a.wrapping_shr(count) }),
                Op::AShr => each_lane!(|a: $S, count: u32| -> $S { a.wrapping_shr(count) }),
                Op::UMin => each_lane!(|a: $U, b: $U| -> $U { a.min(b) }),
                Op::UMax => each_lane!(|a: $U, b: $U| -> $U { a.max(b) }),
                Op::SMin => each_lane!(|a: $S, b: $S| -> $S { a.min(b) }),
                Op::SMax => each_lane!(|a: $S, b: $S| -> $S { a.max(b) }),
                Op::PopCount => each_lane!(|a: $U| -> $U { a.count_ones() as $U }),
                Op::LeadingZeros => each_lane!(|a: $U| -> $U { a.leading_zeros() as $U }),
                Op::TrailingZeros => each_lane!(|a: $U| -> $U { a.trailing_zeros() as $U }),
                Op::BitReverse => each_lane!(|a: $U| -> $U { a.reverse_bits() }),
                Op::Compare(Compare::Eq) => each_lane!(|a: $U, b: $U| -> u32 { truth(a == b) }),
                Op::Compare(Compare::Ne) => each_lane!(|a: $U, b: $U| -> u32 { truth(a != b) }),
                Op::Compare(Compare::ULt) => each_lane!(|a: $U, b: $U| -> u32 { truth(a < b) }),
                Op::Compare(Compare::ULe) => each_lane!(|a: $U, b: $U| -> u32 { truth(a <= b) }),
                Op::Compare(Compare::SLt) => each_lane!(|a: $S, b: $S| -> u32 { truth(a < b) }),
                Op::Compare(Compare::SLe) => each_lane!(|a: $S, b: $S| -> u32 { truth(a <= b) }),
                Op::Carry => each_lane!(|a: $U, b: $U| -> u32 { truth(a.wrapping_add(b) < a) }),
                Op::Select | Op::Merge => {
                    each_lane!(|holds: i32, yes: $U, no: $U| -> $U { yes & holds as $U | no & !holds as $U })
                }

                Op::FAdd => each_lane!(|a: $F, b: $F| -> $F { a + b }),
                Op::FSub => each_lane!(|a: $F, b: $F| -> $F { a - b }),
                Op::FMul => each_lane!(|a: $F, b: $F| -> $F { a * b }),
                Op::FDiv => each_lane!(|a: $F, b: $F| -> $F { a / b }),
                Op::Fma => each_lane!(|a: $F, b: $F, c: $F| -> $F { a.mul_add(b, c) }),
                // Equal numbers differ at most in the sign of zero. The sum of two NaNs is a quiet one.
                Op::FMin => each_lane!(|a: $F, b: $F| -> $U {
                    let b = if a.is_nan() & b.is_nan() { a + b } else { b };
                    let least = if (b < a) | a.is_nan() { b } else { a };
                    least.to_bits() | if a == b { b.to_bits() } else { 0 }
                }),
                Op::FMax => each_lane!(|a: $F, b: $F| -> $U {
                    let b = if a.is_nan() & b.is_nan() { a + b } else { b };
                    let greatest = if (b > a) | a.is_nan() { b } else { a };
                    greatest.to_bits() & if a == b { b.to_bits() } else { <$U>::MAX }
                }),
                Op::FNeg => each_lane!(|a: $F| -> $F { -a }),
                Op::FAbs => each_lane!(|a: $F| -> $F { a.abs() }),
                Op::Sqrt => each_lane!(|a: $F| -> $F { a.sqrt() }),
                Op::Floor => each_lane!(|a: $F| -> $F { a.floor() }),
                Op::Ceil => each_lane!(|a: $F| -> $F { a.ceil() }),
                Op::Truncate => each_lane!(|a: $F| -> $F { a.trunc() }),
                Op::RoundEven => each_lane!(|a: $F| -> $F { a.round_ties_even() }),
                Op::FCompare(_) => each_lane!(|a: $F, b: $F, outcomes: u32| -> u32 {
                    let outcome = truth(a < b) & u32::from(FloatCompare::LESS)
                        | truth(a == b) & u32::from(FloatCompare::EQUAL)
                        | truth(a > b) & u32::from(FloatCompare::GREATER)
                        | truth(a.is_nan() | b.is_nan()) & u32::from(FloatCompare::UNORDERED);
                    truth(outcome & outcomes != 0)
                }),
                Op::IntToFloat { signed: true } => each_lane!(|a: i32| -> $F { a as $F }),
                Op::IntToFloat { signed: false } => each_lane!(|a: u32| -> $F { a as $F }),
                Op::FloatToInt { signed: true } => each_lane!(|a: $F| -> i32 { a as i32 }),
                Op::FloatToInt { signed: false } => each_lane!(|a: $F| -> u32 { a as u32 }),
                _ => return None,
            })
        }
    };
}

of_one_width!(of_words: u32, i32, f32);
of_one_width!(of_pairs: u64, i64, f64);

/// A float comparison takes its outcomes as a third operand.
pub fn find(op: &Op, result: Width, first_operand: Width) -> Option<Operation> {
    Some(match op {
        Op::AddCarry => each_lane!(|a: u32, b: u32, carry: u32| -> u32 { a.wrapping_add(b).wrapping_sub(carry) }),
        Op::DotBytes { signed: [false, false] } => each_lane!(|a: u32, b: u32| -> i32 { dot([a, b], [false, false]) }),
        Op::DotBytes { signed: [false, true] } => each_lane!(|a: u32, b: u32| -> i32 { dot([a, b], [false, true]) }),
        Op::DotBytes { signed: [true, false] } => each_lane!(|a: u32, b: u32| -> i32 { dot([a, b], [true, false]) }),
        Op::DotBytes { signed: [true, true] } => each_lane!(|a: u32, b: u32| -> i32 { dot([a, b], [true, true]) }),
        Op::ZeroExtend => each_lane!(|a: u32| -> u64 { a.into() }),
        Op::SignExtend => each_lane!(|a: i32| -> i64 { a.into() }),
        Op::Low => each_lane!(|a: u64| -> u32 { a as u32 }),
        Op::High => each_lane!(|a: u64| -> u32 { (a >> 32) as u32 }),
        Op::Pair => each_lane!(|low: u32, high: u32| -> u64 { u64::from(low) | u64::from(high) << 32 }),
        Op::FloatToFloat if result == Width::B64 => each_lane!(|a: f32| -> f64 { a.into() }),
        Op::FloatToFloat => each_lane!(|a: f64| -> f32 { a as f32 }),
        Op::FmaToOdd => each_lane!(|a: f32, b: f32, c: f32| -> u32 { fma_to_odd(a, b, c) }),
        Op::HalfToFloat => half_to_float(),
        Op::FloatToHalf => float_to_half(),
        _ if result == Width::B64 || first_operand == Width::B64 => of_pairs(op)?,
        _ => of_words(op)?,
    })
}

pub fn copy(width: Width) -> Operation {
    if width == Width::B64 { each_lane!(|a: u64| -> u64 { a }) } else { each_lane!(|a: u32| -> u32 { a }) }
}

#[inline(always)]
fn dot(words: [u32; 2], signed: [bool; 2]) -> i32 {
    let byte = |side: usize, index: u32| {
        let raised = words[side] << (24 - 8 * index);
        if signed[side] { raised as i32 >> 24 } else { (raised >> 24) as i32 }
    };
    let product = |index| byte(0, index) * byte(1, index);
    product(0) + product(1) + product(2) + product(3)
}

#[inline(always)]
fn fma_to_odd(a: f32, b: f32, c: f32) -> u32 {
    // The product of two halves is exact, so Knuth's two-sum gives the error.
    let (product, sum) = (a * b, a * b + c);
    let from_c = sum - product;
    let error = (product - (sum - from_c)) + (c - from_c);
    let too_large = (sum.to_bits() ^ error.to_bits()) >> 31;
    if error.abs() > 0.0 { sum.to_bits().wrapping_sub(too_large) | 1 } else { sum.to_bits() }
}

#[cfg(target_arch = "x86_64")]
fn half_to_float() -> Operation {
    use std::arch::x86_64::{__m128i, __m256, _mm256_cvtph_ps};
    operation!(|operands, areas| {
        for chunk in 0..operands.chunks as usize {
            let halves = areas.read::<u32>(operands.from[0], chunk).map(|word| word as u16);
            let floats = _mm256_cvtph_ps(std::mem::transmute::<[u16; LANES], __m128i>(halves));
            areas.write(operands.to, chunk, std::mem::transmute::<__m256, [f32; LANES]>(floats));
        }
    })
}

#[cfg(target_arch = "x86_64")]
fn float_to_half() -> Operation {
    use std::arch::x86_64::{__m256, __m256i, _MM_FROUND_TO_NEAREST_INT, _mm256_cvtepu16_epi32, _mm256_cvtps_ph};
    operation!(|operands, areas| {
        for chunk in 0..operands.chunks as usize {
            let floats = std::mem::transmute::<[f32; LANES], __m256>(areas.read(operands.from[0], chunk));
            let words = _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(floats));
            areas.write(operands.to, chunk, std::mem::transmute::<__m256i, [u32; LANES]>(words));
        }
    })
}

#[cfg(not(target_arch = "x86_64"))]
fn half_to_float() -> Operation {
    each_lane!(|a: u32| -> f32 { half::f16::from_bits(a as u16).to_f32() })
}

#[cfg(not(target_arch = "x86_64"))]
fn float_to_half() -> Operation {
    each_lane!(|a: f32| -> u32 { half::f16::from_f32(a).to_bits().into() })
}

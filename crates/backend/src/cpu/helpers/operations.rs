//! What each atomic operation makes of a word.

use anygpu_translate::ir::Atomic;
use half::{bf16, f16};

/// Runs the body with a closure that does what [`apply`] would. The commonest operations get copies of their own.
macro_rules! with_operation {
    ($atomic:expr, $wide:expr, |$operation:ident| $body:expr) => {{
        use $crate::cpu::helpers::operations::{apply, float_sum, flushing_sum};
        match $atomic {
            Atomic::Add => {
                let $operation = |old: u64, operand: u64, _: u64| old.wrapping_add(operand);
                $body
            }
            Atomic::FAdd => {
                let $operation = |old, operand, _: u64| float_sum::<$wide>(old, operand);
                $body
            }
            Atomic::FAddFlushing { inputs, outputs } => {
                let $operation = |old, operand, _: u64| flushing_sum(old, operand, inputs, outputs);
                $body
            }
            other => {
                let $operation = |old, operand, expected| apply::<$wide>(other, old, operand, expected);
                $body
            }
        }
    }};
}
pub(super) use with_operation;

/// The new contents. Unless `WIDE`, values are zero-extended words and only the low word counts.
pub fn apply<const WIDE: bool>(operation: Atomic, old: u64, operand: u64, expected: u64) -> u64 {
    let signed = |bits: u64| if WIDE { bits as i64 } else { (bits as i32).into() };
    let float = |bits: u64| if WIDE { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() };
    // A NaN loses to a number, and -0 is less than +0.
    let pick = |order| {
        let (x, y) = (float(operand), float(old));
        if !x.is_nan() && (y.is_nan() || x.total_cmp(&y) == order) { operand } else { old }
    };
    let quiet = if WIDE { 1 << 51 } else { 1 << 22 };
    let signalling = || [old, operand].into_iter().find(|&bits| float(bits).is_nan() && bits & quiet == 0);
    let halves = |add: fn(u16, u16) -> u16| {
        [0, 16].map(|at| u64::from(add((old >> at) as u16, (operand >> at) as u16)) << at).iter().sum()
    };
    match operation {
        Atomic::Swap => operand,
        Atomic::CompareSwap if old == expected => operand,
        Atomic::CompareSwap => old,
        Atomic::Add => old.wrapping_add(operand),
        Atomic::Sub => old.wrapping_sub(operand),
        Atomic::SubClamp => old.saturating_sub(operand),
        Atomic::SubIfEnough => old.checked_sub(operand).unwrap_or(old),
        Atomic::SMin => signed(old).min(signed(operand)) as u64,
        Atomic::SMax => signed(old).max(signed(operand)) as u64,
        Atomic::UMin => old.min(operand),
        Atomic::UMax => old.max(operand),
        Atomic::And => old & operand,
        Atomic::Or => old | operand,
        Atomic::Xor => old ^ operand,
        Atomic::Increment if old >= operand => 0,
        Atomic::Increment => old + 1,
        Atomic::Decrement if old == 0 || old > operand => operand,
        Atomic::Decrement => old - 1,
        Atomic::FAdd => float_sum::<WIDE>(old, operand),
        Atomic::FAddFlushing { inputs, outputs } => flushing_sum(old, operand, inputs, outputs),
        Atomic::FMinSignalling => signalling().map_or_else(|| pick(std::cmp::Ordering::Less), |nan| nan | quiet),
        Atomic::FMaxSignalling => signalling().map_or_else(|| pick(std::cmp::Ordering::Greater), |nan| nan | quiet),
        Atomic::FMin => pick(std::cmp::Ordering::Less),
        Atomic::FMax => pick(std::cmp::Ordering::Greater),
        Atomic::AddHalves => halves(|a, b| (f16::from_bits(a) + f16::from_bits(b)).to_bits()),
        Atomic::AddBfloats => halves(|a, b| (bf16::from_bits(a) + bf16::from_bits(b)).to_bits()),
    }
}

#[inline(always)]
pub fn flushing_sum(a: u64, b: u64, inputs: bool, outputs: bool) -> u64 {
    let flush = |bits: u64, flushes: bool| if flushes && bits & 0x7f80_0000 == 0 { bits & 0x8000_0000 } else { bits };
    flush(float_sum::<false>(flush(a, inputs), flush(b, inputs)), outputs)
}

#[inline(always)]
pub fn float_sum<const WIDE: bool>(a: u64, b: u64) -> u64 {
    match WIDE {
        true => (f64::from_bits(a) + f64::from_bits(b)).to_bits(),
        false => (f32::from_bits(a as u32) + f32::from_bits(b as u32)).to_bits().into(),
    }
}

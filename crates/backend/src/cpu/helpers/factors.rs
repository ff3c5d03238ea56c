//! Lays out a matrix product's factors for its helper: a row of elements for each step, in the order of the sums.

#![expect(
    clippy::needless_range_loop,
    reason = "an iterator or closure that is not inlined would lack the CPU's features"
)]

use anygpu_translate::abi::MatrixPlan;
use anygpu_translate::ir::Factor;

/// Every row is a multiple of this long.
const CHUNK: usize = 16;

type Chunk = [u32; CHUNK];

/// Fills `rows` with A (0) or B (1). A packed word makes two steps: two halves, or two pairs of bytes.
///
/// # Safety
/// The plan's operands are in place, and `rows` has room for them.
#[inline(always)]
pub unsafe fn lay_out<Element>(plan: &MatrixPlan, side: usize, areas: &[u64; 2], rows: *mut Element) {
    // SAFETY: the caller's promise.
    unsafe {
        let rows = rows.cast();
        match plan.factors()[side] {
            None => each_chunk::<Element, 1>(plan, side, areas, rows, |words| [words]),
            Some(Factor::Half) => each_chunk::<Element, 2>(
                plan,
                side,
                areas,
                rows,
                #[inline(always)]
                |words| halves(words),
            ),
            Some(Factor::Bfloat) => each_chunk::<Element, 2>(plan, side, areas, rows, |words| {
                [each(words, |word| word << 16), each(words, |word| word & 0xffff_0000)]
            }),
            Some(Factor::UnsignedByte) => each_chunk::<Element, 2>(plan, side, areas, rows, |words| {
                [each(words, |word| word & 0xff_00ff), each(words, |word| word >> 8 & 0xff_00ff)]
            }),
            Some(Factor::SignedByte) => each_chunk::<Element, 2>(plan, side, areas, rows, |words| {
                let pairs: [i16; 2 * CHUNK] = std::mem::transmute(words);
                std::mem::transmute([each(pairs, |pair| pair << 8 >> 8), each(pairs, |pair| pair >> 8)])
            }),
        }
    }
}

#[inline(always)]
fn each<T: Copy, const N: usize>(mut values: [T; N], change: impl Fn(T) -> T) -> [T; N] {
    let mut at = 0;
    while at < N {
        values[at] = change(values[at]);
        at += 1;
    }
    values
}

#[inline(always)]
unsafe fn each_chunk<Element, const STEPS: usize>(
    plan: &MatrixPlan,
    side: usize,
    areas: &[u64; 2],
    rows: *mut Chunk,
    widen: impl Fn(Chunk) -> [Chunk; STEPS],
) {
    let (row_chunks, values) = (plan.stride as usize * size_of::<Element>() / size_of::<Chunk>(), plan.values as usize);
    let mut steps = 0;
    for product in 0..plan.products as usize {
        for group in 0..plan.groups as usize {
            for value in product * values..(product + 1) * values {
                let from = plan.factor_places[side][value % MatrixPlan::MOST_VALUES].address(areas).cast::<Chunk>();
                for chunk in 0..row_chunks {
                    // SAFETY: the caller's promise.
                    unsafe {
                        let widened = widen(*from.add(group * row_chunks + chunk));
                        for step in 0..STEPS {
                            *rows.add((steps + step) * row_chunks + chunk) = widened[step];
                        }
                    }
                }
                steps += STEPS;
            }
        }
    }
}

/// The low halves as singles, and the high ones.
///
/// # Safety
/// The CPU has AVX2 and F16C.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn halves(words: Chunk) -> [Chunk; 2] {
    use std::arch::x86_64::*;
    // SAFETY: the caller's promise, and the types are plain bits of one size.
    unsafe {
        let [front, back]: [__m256i; 2] = std::mem::transmute(words);
        let lows_first =
            _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
        let front = _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_shuffle_epi8(front, lows_first));
        let back = _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_shuffle_epi8(back, lows_first));
        let [front_low, front_high, back_low, back_high]: [__m128i; 4] = std::mem::transmute([front, back]);
        let lows = [_mm256_cvtph_ps(front_low), _mm256_cvtph_ps(back_low)];
        std::mem::transmute([lows, [_mm256_cvtph_ps(front_high), _mm256_cvtph_ps(back_high)]])
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
unsafe fn halves(words: Chunk) -> [Chunk; 2] {
    [0, 16].map(|start| each(words, |word| half::f16::from_bits((word >> start) as u16).to_f32().to_bits()))
}

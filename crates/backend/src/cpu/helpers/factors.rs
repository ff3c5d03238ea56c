//! Lays out a matrix product's factors for its helper: a row of elements for each step, in the order of the sums.

#![expect(
    clippy::needless_range_loop,
    reason = "an iterator or closure that is not inlined would lack the CPU's features"
)]

use anygpu_translate::abi::{Context, FactorSource, Fetch, MatrixPlan};
use anygpu_translate::ir::{Factor, Matrix};

use super::chunks::{CHUNK, Chunk, gather, halves};

/// Lays out A (0) or B (1).
///
/// # Safety
/// The plan's operands are in place.
#[inline(always)]
pub unsafe fn lay_out(context: &mut Context, plan: &MatrixPlan, side: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match plan.factors[side].packing() {
            None => from_places(context, plan, side, |words| [words]),
            Some(Factor::Half) => from_source::<Halves>(context, plan, side),
            Some(Factor::Bfloat) => from_source::<Bfloats>(context, plan, side),
            Some(Factor::UnsignedByte) => from_source::<UnsignedBytes>(context, plan, side),
            Some(Factor::SignedByte) => from_source::<SignedBytes>(context, plan, side),
        }
    }
}

/// How a word becomes two steps. The methods need the CPU's features, and `fetch` what [`gather`] does.
pub trait Packing {
    unsafe fn widen(words: Chunk) -> [Chunk; 2];

    #[inline(always)]
    unsafe fn fetch<const WORDS: usize>(base: *const u8, offsets: *const i32) -> [[Chunk; 2]; WORDS] {
        let mut steps = [[[0; CHUNK]; 2]; WORDS];
        // SAFETY: the caller's promise.
        unsafe {
            let words = gather::<WORDS>(base, offsets);
            for word in 0..WORDS {
                steps[word] = Self::widen(words[word]);
            }
        }
        steps
    }
}

pub struct Halves;
pub struct Bfloats;
struct UnsignedBytes;
struct SignedBytes;

impl Packing for Halves {
    #[inline(always)]
    unsafe fn widen(words: Chunk) -> [Chunk; 2] {
        // SAFETY: the caller's promise.
        unsafe { halves(words) }
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn fetch<const WORDS: usize>(base: *const u8, offsets: *const i32) -> [[Chunk; 2]; WORDS] {
        // SAFETY: the caller's promise.
        unsafe { super::chunks::gather_halves(base, offsets) }
    }
}

impl Packing for Bfloats {
    #[inline(always)]
    unsafe fn widen(words: Chunk) -> [Chunk; 2] {
        [each(words, |word| word << 16), each(words, |word| word & 0xffff_0000)]
    }
}

impl Packing for UnsignedBytes {
    #[inline(always)]
    unsafe fn widen(words: Chunk) -> [Chunk; 2] {
        [each(words, |word| word & 0xff_00ff), each(words, |word| word >> 8 & 0xff_00ff)]
    }
}

impl Packing for SignedBytes {
    #[inline(always)]
    unsafe fn widen(words: Chunk) -> [Chunk; 2] {
        // SAFETY: the types are plain bits of one size.
        unsafe {
            let pairs: [i16; 2 * CHUNK] = std::mem::transmute(words);
            std::mem::transmute([each(pairs, |pair| pair << 8 >> 8), each(pairs, |pair| pair >> 8)])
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
unsafe fn from_source<P: Packing>(context: &mut Context, plan: &MatrixPlan, side: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match plan.factors[side].source {
            FactorSource::FetchesOfTwo => from_fetches::<P, 2>(context, plan, side),
            FactorSource::FetchesOfFour => from_fetches::<P, 4>(context, plan, side),
            _ => from_places(
                context,
                plan,
                side,
                #[inline(always)]
                |words| P::widen(words),
            ),
        }
    }
}

#[inline(always)]
unsafe fn from_places<const STEPS: usize>(
    context: &mut Context,
    plan: &MatrixPlan,
    side: usize,
    widen: impl Fn(Chunk) -> [Chunk; STEPS],
) {
    let layout = Layout::of(context, plan, side);
    for value in 0..plan.values as usize {
        let from = plan.factors[side].places[value % Matrix::MOST_VALUES].address(&context.matrix_areas);
        for chunk in 0..plan.chunks as usize {
            // SAFETY: the caller's promise.
            unsafe { layout.write(value, chunk, widen(*from.cast::<Chunk>().add(chunk))) }
        }
    }
}

#[inline(always)]
unsafe fn from_fetches<P: Packing, const WORDS: usize>(context: &mut Context, plan: &MatrixPlan, side: usize) {
    let layout = Layout::of(context, plan, side);
    for index in 0..plan.values as usize / WORDS {
        let Fetch { base, offsets } = context.matrix_fetches[side][index % Fetch::MOST];
        for chunk in 0..plan.chunks as usize {
            // SAFETY: the caller's promise.
            unsafe {
                let steps = P::fetch::<WORDS>(base as _, (offsets as *const i32).add(chunk * CHUNK));
                for word in 0..WORDS {
                    layout.write(index * WORDS + word, chunk, steps[word]);
                }
            }
        }
    }
}

struct Layout<'a> {
    plan: &'a MatrixPlan,
    start: *mut u8,
}

impl<'a> Layout<'a> {
    #[inline(always)]
    fn of(context: &mut Context, plan: &'a MatrixPlan, side: usize) -> Self {
        Self { plan, start: context.matrix_factors.as_mut_ptr().wrapping_add(plan.factors[side].layout as usize) }
    }

    /// # Safety
    /// The plan has that value, and that chunk of it.
    #[inline(always)]
    unsafe fn write<const STEPS: usize>(&self, value: usize, chunk: usize, steps: [Chunk; STEPS]) {
        // SAFETY: the caller's promise, and a plan's layouts fit their buffer.
        unsafe {
            let first = self.plan.value_starts.get_unchecked(value) + self.plan.chunk_starts.get_unchecked(chunk);
            for step in 0..STEPS {
                *self.start.add(first as usize + step * self.plan.row_bytes as usize).cast() = steps[step];
            }
        }
    }
}

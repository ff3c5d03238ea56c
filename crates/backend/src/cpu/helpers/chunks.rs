//! Gathers and widens a word of 16 lanes at a time, for a matrix product's factors.

#![expect(
    clippy::needless_range_loop,
    reason = "an iterator or closure that is not inlined would lack the CPU's features"
)]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use anygpu_translate::abi::MatrixPlan;

pub const CHUNK: usize = MatrixPlan::CHUNK_BYTES / 4;

pub type Chunk = [u32; CHUNK];

/// The low halves as singles, and the high ones.
///
/// # Safety
/// The CPU has AVX2 and F16C.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub unsafe fn halves(words: Chunk) -> [Chunk; 2] {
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
pub unsafe fn halves(words: Chunk) -> [Chunk; 2] {
    [0, 16].map(|start| words.map(|word| half::f16::from_bits((word >> start) as u16).to_f32().to_bits()))
}

/// Each lane's two or four words, at its offset from `base`.
///
/// # Safety
/// Four words can be read there, and the CPU has AVX2.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub unsafe fn gather<const WORDS: usize>(base: *const u8, offsets: *const i32) -> [Chunk; WORDS] {
    let mut words = [[0; CHUNK]; WORDS];
    // SAFETY: the caller's promise, and the types are plain bits of one size.
    unsafe {
        let [front, back] = [four_pairs::<4>(base, offsets), four_pairs::<4>(base, offsets.add(8))];
        let [front, back] = [super::eights::transpose(front), super::eights::transpose(back)];
        for word in 0..WORDS {
            words[word] = std::mem::transmute::<[__m256i; 2], Chunk>([front[word], back[word]]);
        }
    }
    words
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub unsafe fn gather<const WORDS: usize>(base: *const u8, offsets: *const i32) -> [Chunk; WORDS] {
    let mut words = [[0; CHUNK]; WORDS];
    for lane in 0..CHUNK {
        // SAFETY: the caller's promise.
        let own = unsafe { base.offset(*offsets.add(lane) as isize).cast::<[u32; WORDS]>().read_unaligned() };
        for word in 0..WORDS {
            words[word][lane] = own[word];
        }
    }
    words
}

/// [`halves`] of each word of a [`gather`], in fewer shuffles.
///
/// # Safety
/// As for those.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub unsafe fn gather_halves<const WORDS: usize>(base: *const u8, offsets: *const i32) -> [[Chunk; 2]; WORDS] {
    let mut steps = [[[0; CHUNK]; 2]; WORDS];
    // SAFETY: the caller's promise, and the types are plain bits of one size.
    unsafe {
        let ([a, b, c, d], [e, f, g, h]) = (four_pairs::<8>(base, offsets), four_pairs::<8>(base, offsets.add(4)));
        // Two neighbouring lanes' halves then fill a word, and the rest is a transposition of words.
        let early = super::eights::transpose([
            _mm256_unpacklo_epi16(a, b),
            _mm256_unpacklo_epi16(c, d),
            _mm256_unpacklo_epi16(e, f),
            _mm256_unpacklo_epi16(g, h),
        ]);
        let late = super::eights::transpose([
            _mm256_unpackhi_epi16(a, b),
            _mm256_unpackhi_epi16(c, d),
            _mm256_unpackhi_epi16(e, f),
            _mm256_unpackhi_epi16(g, h),
        ]);
        for step in 0..2 * WORDS {
            let [front, back] = std::mem::transmute::<__m256i, [__m128i; 2]>([early, late][step / 4][step % 4]);
            steps[step / 2][step % 2] =
                std::mem::transmute::<[__m256; 2], Chunk>([_mm256_cvtph_ps(front), _mm256_cvtph_ps(back)]);
        }
    }
    steps
}

/// The words of the first four lanes, each beside those of the lane that is `APART` further on.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn four_pairs<const APART: usize>(base: *const u8, offsets: *const i32) -> [__m256i; 4] {
    // SAFETY: the promise of `gather`'s caller.
    unsafe {
        let mut pairs = [_mm256_setzero_si256(); 4];
        for lane in 0..4 {
            let (low, high) = (*offsets.add(lane) as isize, *offsets.add(lane + APART) as isize);
            pairs[lane] = _mm256_loadu2_m128i(base.offset(high).cast(), base.offset(low).cast());
        }
        pairs
    }
}

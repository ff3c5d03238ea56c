//! Loads, stores and permutes of eight lanes at a time, with AVX2.
//!
//! Generated code reads a helper's results as vectors, and would wait for long if they were written lane by lane.
//! The gather instructions are not used: AMD's are no faster than single loads, and Intel's microcode makes some of its
//! own far slower.

#![expect(
    clippy::needless_range_loop,
    reason = "an iterator or closure that is not inlined would lack the CPU's features"
)]

use std::arch::x86_64::*;

use anygpu_translate::abi::{Context, shared};

use super::access::{FLAT, INDEXED, LIMITED, SHARED, by_lanes, transfer};

/// The addresses of eight lanes.
#[derive(Clone, Copy)]
struct Eight<const ADDRESSING: u8> {
    /// 32-bit numbers, or 64-bit addresses.
    numbers: *const u8,
    base: u64,
    scale: u64,
}

impl<const ADDRESSING: u8> Eight<ADDRESSING> {
    const IS_NARROW: bool = ADDRESSING == INDEXED || ADDRESSING == SHARED;

    #[inline(always)]
    unsafe fn at(self, lane: usize) -> *mut u8 {
        // SAFETY: there are eight numbers.
        unsafe {
            // Volatile, or the compiler would take them out of a vector, which is slower.
            let narrow = || u64::from(self.numbers.cast::<u32>().add(lane).read_volatile());
            (match ADDRESSING {
                INDEXED => self.base.wrapping_add(narrow() * self.scale),
                SHARED => self.base + narrow(),
                _ => self.numbers.cast::<u64>().add(lane).read_volatile(),
            }) as _
        }
    }

    /// Only this thread touches shared memory, so there any copy will do.
    #[inline(always)]
    unsafe fn transfer<const STORE: bool, const BYTES: usize>(self, own: *mut u8, lane: usize) {
        // SAFETY: the promise of `access`'s caller, and `own` has so many bytes.
        unsafe {
            let (own_bytes, guest) = (own.cast::<[u8; BYTES]>(), self.at(lane));
            match (ADDRESSING, STORE) {
                (SHARED, true) => *guest.cast() = *own_bytes,
                (SHARED, false) => *own_bytes = *guest.cast(),
                _ => transfer::<STORE, BYTES>(own, guest),
            }
        }
    }

    /// Whether each lane's `bytes` follow those of the lane before.
    #[inline(always)]
    unsafe fn is_consecutive(self, bytes: usize) -> bool {
        // SAFETY: there are eight numbers, and the caller has AVX2.
        unsafe {
            if (self.at(7) as usize).wrapping_sub(self.at(0) as usize) != 7 * bytes {
                return false;
            }
            let first = self.numbers.cast::<__m256i>();
            let wrong = if Self::IS_NARROW {
                let step = _mm256_set1_epi32((bytes as u64 / self.scale) as i32);
                let steps = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), step);
                _mm256_xor_si256(*first, _mm256_add_epi32(_mm256_set1_epi32(*self.numbers.cast()), steps))
            } else {
                let step = bytes as i64;
                let lower = _mm256_add_epi64(
                    _mm256_set1_epi64x(*self.numbers.cast()),
                    _mm256_setr_epi64x(0, step, 2 * step, 3 * step),
                );
                let upper = _mm256_add_epi64(lower, _mm256_set1_epi64x(4 * step));
                _mm256_or_si256(_mm256_xor_si256(*first, lower), _mm256_xor_si256(*first.add(1), upper))
            };
            _mm256_testz_si256(wrong, wrong) == 1
        }
    }
}

/// A bit for each of eight words that is above `most`.
#[inline(always)]
unsafe fn exceed(words: __m256i, most: u32) -> u8 {
    // SAFETY: the caller has AVX2.
    unsafe {
        let is_within = _mm256_cmpeq_epi32(_mm256_min_epu32(words, _mm256_set1_epi32(most as i32)), words);
        !(_mm256_movemask_ps(_mm256_castsi256_ps(is_within)) as u8)
    }
}

/// The lanes from `first` on that need more than a plain access: they leave their segment or buffer, or are flat and
/// not global.
#[inline(always)]
unsafe fn special<const STORE: bool, const ADDRESSING: u8, const BYTES: usize>(context: &Context, first: usize) -> u8 {
    // SAFETY: `first` is at most 56, the rows are aligned, and the caller has AVX2.
    unsafe {
        let addresses = context.addresses.as_ptr();
        match ADDRESSING {
            SHARED => {
                let end = if STORE { context.shared_bytes } else { shared::MOST_BYTES };
                let Some(most) = end.checked_sub(BYTES as u32) else { return u8::MAX };
                exceed(*addresses.cast::<u32>().add(first).cast(), most)
            }
            LIMITED => !exceed(*context.room.as_ptr().add(first).cast(), BYTES.div_ceil(4) as u32 - 1),
            FLAT => {
                let [lower, upper] = *addresses.add(first).cast::<[__m256; 2]>();
                let high_words = _mm256_castps_si256(_mm256_shuffle_ps::<0b11_01_11_01>(lower, upper));
                let in_order = _mm256_permute4x64_epi64::<0b11_01_10_00>(high_words);
                exceed(in_order, anygpu_translate::ir::SHARED_APERTURE as u32 - 1)
            }
            _ => 0,
        }
    }
}

/// # Safety
/// As for [`by_lanes`], and the CPU has AVX2.
#[target_feature(enable = "avx2,bmi1,bmi2")]
pub unsafe extern "C" fn access<const STORE: bool, const ADDRESSING: u8, const BYTES: usize>(
    context: &mut Context,
    mask: u64,
    _: u32,
) -> u64 {
    // SAFETY: the caller's promise. The usual scales get loops of their own, which need no multiplication.
    unsafe {
        match (ADDRESSING, context.index_scale) {
            (INDEXED, scale) if scale == BYTES as u64 => {
                scaled::<STORE, ADDRESSING, BYTES>(context, mask, BYTES as u64)
            }
            (INDEXED, scale @ 2..) => scaled::<STORE, ADDRESSING, BYTES>(context, mask, scale),
            _ => scaled::<STORE, ADDRESSING, BYTES>(context, mask, 1),
        }
    }
    0
}

#[inline(always)]
unsafe fn scaled<const STORE: bool, const ADDRESSING: u8, const BYTES: usize>(
    context: &mut Context,
    mask: u64,
    scale: u64,
) {
    let base = if ADDRESSING == SHARED { context.shared + u64::from(shared::ORIGIN) } else { context.index_base };
    let number_bytes = if Eight::<ADDRESSING>::IS_NARROW { 4 } else { 8 };
    let mut left = mask;
    while left != 0 {
        let first = left.trailing_zeros() as usize & 56;
        let active = (left >> first) as u8;
        left &= !(0xff << first);
        // SAFETY: `first` is at most 56, and the rest is the caller's promise.
        unsafe {
            let unusual = special::<STORE, ADDRESSING, BYTES>(context, first) & active;
            let data = context.data.as_mut_ptr().cast::<u32>().add(first).cast::<__m256i>();
            let is_roomless = ADDRESSING == LIMITED && unusual != 0 && unusual == active & !with_room(context, first);
            if unusual != 0 && !is_roomless {
                by_lanes::<STORE, ADDRESSING, BYTES>(context, u64::from(active) << first, 0);
                continue;
            }
            let numbers = context.addresses.as_ptr().cast::<u8>().add(first * number_bytes);
            let eight = Eight::<ADDRESSING> { numbers, base, scale };
            match active & !unusual {
                0 => {}
                usual if STORE => store::<ADDRESSING, BYTES>(eight, usual, data),
                usual => load::<ADDRESSING, BYTES>(eight, usual, data),
            }
            if is_roomless && !STORE {
                let is_empty = _mm256_cmpeq_epi32(*context.room.as_ptr().add(first).cast(), _mm256_setzero_si256());
                for word in 0..BYTES.div_ceil(4) {
                    *data.add(word * ROW) = _mm256_andnot_si256(is_empty, *data.add(word * ROW));
                }
            }
        }
    }
}

/// The lanes from `first` on that have any room in their buffer.
#[inline(always)]
unsafe fn with_room(context: &Context, first: usize) -> u8 {
    // SAFETY: as in `special`.
    unsafe { exceed(*context.room.as_ptr().add(first).cast(), 0) }
}

/// From one row of [`Context::data`] to the next.
const ROW: usize = 8;

#[inline(always)]
unsafe fn load<const ADDRESSING: u8, const BYTES: usize>(eight: Eight<ADDRESSING>, active: u8, data: *mut __m256i) {
    // SAFETY: the promise of `access`'s caller.
    unsafe {
        if active != u8::MAX {
            return gather::<ADDRESSING, BYTES>(eight, active, data);
        }
        if BYTES > 4 || !eight.is_consecutive(BYTES) {
            return gather::<ADDRESSING, BYTES>(eight, u8::MAX, data);
        }
        let start = eight.at(0);
        data.write_volatile(match BYTES {
            1 => _mm256_cvtepu8_epi32(_mm_loadl_epi64(start.cast())),
            2 => _mm256_cvtepu16_epi32(_mm_loadu_si128(start.cast())),
            _ => _mm256_loadu_si256(start.cast()),
        });
    }
}

/// A lane's bytes, in the low end of a register. An inactive lane reads what an active one does.
#[inline(always)]
unsafe fn read<const ADDRESSING: u8, const BYTES: usize>(eight: Eight<ADDRESSING>, active: u8, lane: usize) -> __m128i {
    let lane = if active >> lane & 1 == 1 { lane } else { active.trailing_zeros() as usize };
    // SAFETY: the promise of `access`'s caller.
    unsafe {
        let mut own = _mm_setzero_si128();
        eight.transfer::<false, BYTES>((&raw mut own).cast(), lane);
        own
    }
}

#[inline(always)]
unsafe fn gather<const ADDRESSING: u8, const BYTES: usize>(eight: Eight<ADDRESSING>, active: u8, data: *mut __m256i) {
    // SAFETY: the promise of `access`'s caller.
    unsafe {
        let mut lanes = [_mm_setzero_si128(); 8];
        for lane in 0..8 {
            lanes[lane] = read::<ADDRESSING, BYTES>(eight, active, lane);
        }
        if BYTES <= 4 {
            // In their own width, each goes from memory straight to its place in a register.
            let (mut bytes, mut halves, mut words) = ([0u8; 16], [0u16; 8], [0; 8]);
            for lane in 0..8 {
                words[lane] = _mm_cvtsi128_si32(lanes[lane]);
                (bytes[lane], halves[lane]) = (words[lane] as u8, words[lane] as u16);
            }
            return data.write_volatile(match BYTES {
                1 => _mm256_cvtepu8_epi32(std::mem::transmute::<[u8; 16], __m128i>(bytes)),
                2 => _mm256_cvtepu16_epi32(std::mem::transmute::<[u16; 8], __m128i>(halves)),
                _ => std::mem::transmute::<[i32; 8], __m256i>(words),
            });
        }
        let [a, b, c, d, e, f, g, h] = lanes;
        let words =
            transpose([_mm256_set_m128i(e, a), _mm256_set_m128i(f, b), _mm256_set_m128i(g, c), _mm256_set_m128i(h, d)]);
        for word in 0..BYTES.div_ceil(4) {
            data.add(word * ROW).write_volatile(words[word]);
        }
    }
}

/// The highest lane wins.
#[inline(always)]
unsafe fn store<const ADDRESSING: u8, const BYTES: usize>(eight: Eight<ADDRESSING>, active: u8, data: *mut __m256i) {
    // SAFETY: the promise of `access`'s caller.
    unsafe {
        if BYTES == 4 && active == u8::MAX && eight.is_consecutive(BYTES) {
            return _mm256_storeu_si256(eight.at(0).cast(), *data);
        }
        let row = |word: usize| *data.add(word.min(BYTES.div_ceil(4) - 1) * ROW);
        let mut lanes = transpose([row(0), row(1), row(2), row(3)]);
        let lanes = lanes.as_mut_ptr().cast::<__m128i>();
        let write = |lane: usize| {
            let own = if BYTES <= 4 { data.cast::<u32>().add(lane).cast() } else { lanes.add(lane % 4 * 2 + lane / 4) };
            eight.transfer::<true, BYTES>(own.cast(), lane);
        };
        if active == u8::MAX {
            for lane in 0..8 {
                write(lane);
            }
            return;
        }
        let mut left = active;
        while left != 0 {
            write(left.trailing_zeros() as usize);
            left &= left - 1;
        }
    }
}

/// Four words by four, in each half.
#[inline(always)]
pub unsafe fn transpose([a, b, c, d]: [__m256i; 4]) -> [__m256i; 4] {
    // SAFETY: the caller has AVX2.
    unsafe {
        let (front_low, back_low) = (_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d));
        let (front_high, back_high) = (_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d));
        [
            _mm256_unpacklo_epi64(front_low, back_low),
            _mm256_unpackhi_epi64(front_low, back_low),
            _mm256_unpacklo_epi64(front_high, back_high),
            _mm256_unpackhi_epi64(front_high, back_high),
        ]
    }
}

/// # Safety
/// The CPU has AVX2.
#[target_feature(enable = "avx2")]
pub unsafe extern "C" fn permute(context: &mut Context, _: u64, _: u32) -> u64 {
    // SAFETY: the rows are aligned, and have 64 lanes.
    let [values, sources, ..] = unsafe { &mut *context.data.as_mut_ptr().cast::<[[__m256i; 8]; 4]>() };
    let from = *values;
    // Bit 3 of a lane's number chooses between two vectors, bit 4 between two such pairs, and so on.
    let choose = |no, yes, bit| {
        _mm256_castps_si256(_mm256_blendv_ps(
            _mm256_castsi256_ps(no),
            _mm256_castsi256_ps(yes),
            _mm256_castsi256_ps(bit),
        ))
    };
    for (value, &source) in values.iter_mut().zip(&*sources).take(context.wave_size as usize / 8) {
        let pick = |vector: usize| _mm256_permutevar8x32_epi32(from[vector], source);
        let of_16 = |first: usize| choose(pick(first), pick(first + 1), _mm256_slli_epi32::<28>(source));
        let of_32 = |first: usize| choose(of_16(first), of_16(first + 2), _mm256_slli_epi32::<27>(source));
        *value = of_32(0);
        if context.wave_size == 64 {
            *value = choose(*value, of_32(4), _mm256_slli_epi32::<26>(source));
        }
    }
    0
}

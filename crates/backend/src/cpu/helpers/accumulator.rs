//! Moves sums into and out of a wave's accumulator, and widens the factors of its products.

use anygpu_translate::abi::Context;
use anygpu_translate::ir::{Factor, Widening};

use super::Function;
use super::factors::{Bfloats, Halves, Packing};

pub fn mover<const FILLS: bool>(bytes: u8) -> Function {
    if bytes == 8 { rearrange::<FILLS, u64> } else { rearrange::<FILLS, u32> }
}

/// # Safety
/// `places` is the address of so many, which are within the accumulator.
unsafe extern "C" fn rearrange<const FILLS: bool, T: Copy>(context: &mut Context, places: u64, count: u32) -> u64 {
    let (sums, staged) = (context.accumulator as *mut T, context.matrix.as_mut_ptr().cast::<T>());
    // SAFETY: the caller's promise, and the context has room for the most sums.
    unsafe {
        for (index, &place) in std::slice::from_raw_parts(places as *const u16, count as usize).iter().enumerate() {
            let (sum, staged) = (sums.add(place.into()), staged.add(index));
            if FILLS { *sum = *staged } else { *staged = *sum }
        }
    }
    0
}

pub fn widener(factor: Factor, words: u8) -> Function {
    match (factor, words) {
        (Factor::Half, 2) => widen::<Halves, 2>,
        (Factor::Half, _) => widen::<Halves, 4>,
        (_, 2) => widen::<Bfloats, 2>,
        _ => widen::<Bfloats, 4>,
    }
}

/// # Safety
/// The fetch has offsets for so many blocks, which fit a copy. Compiled code runs only on a CPU with these features.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,f16c"))]
unsafe extern "C" fn widen<P: Packing, const WORDS: usize>(context: &mut Context, copy: u64, blocks: u32) -> u64 {
    let (copies, source, copy) = (&mut context.copies, context.matrix_fetches[0][0], copy as usize);
    let start = copies.contents[copy].as_mut_ptr();
    if copies.are_current >> copy & 1 == 0 || copies.sources[copy] != source {
        for block in 0..blocks as usize {
            // SAFETY: the caller's promise.
            unsafe {
                let offsets = (source.offsets as *const i32).add(block * Widening::LANES);
                *start.add(block * Widening::block_bytes(WORDS)).cast() = P::fetch::<WORDS>(source.base as _, offsets);
            }
        }
        copies.sources[copy] = source;
        copies.are_current |= 1 << copy;
    }
    start as u64
}

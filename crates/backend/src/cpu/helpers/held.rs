//! Atomic additions that are held back, where the translator has found that nothing can tell.
//!
//! They gather in a table that stands for one stretch of memory. It is released when the workgroup pauses, and when its
//! thread has run for a claim's time.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use anygpu_translate::abi::{Context, HeldSums};

use super::access::{Location, locate};
use super::for_each_lane;

/// Fewer would not repay going through the table.
pub const FEWEST_LANES: u32 = 8;

/// Gives the lanes that lie outside the table's stretch, and so are still to do.
///
/// # Safety
/// Only translated code may call this: it trusts guest addresses, and relies on the fault handler.
#[inline(always)]
pub unsafe fn hold<const ADDRESSING: u8>(context: &mut Context, mask: u64) -> u64 {
    let word_of = |context: &Context, lane: usize| match locate::<ADDRESSING>(context, lane & 63, 0) {
        Location::Host(at) => at as u64 & !3,
        _ => unreachable!("the address is global"),
    };
    if context.held.start == 0 {
        // The nearest that is not 0.
        context.held.start =
            word_of(context, mask.trailing_zeros() as usize).saturating_sub(HeldSums::BYTES as u64 / 2).max(4);
    }
    let (start, mut outside) = (context.held.start, 0);
    for_each_lane(
        mask,
        #[inline(always)]
        |lane| {
            let at = word_of(context, lane);
            let operand = context.data[0][lane & 63];
            match context.held.sums.get_mut((at.wrapping_sub(start) / 4) as usize) {
                Some(sum) => {
                    // SAFETY: the caller's promise. A bad address faults now, in the workgroup that is to blame.
                    unsafe { (at as *const u32).read_volatile() };
                    *sum = sum.wrapping_add(operand);
                }
                None => outside |= 1 << lane,
            }
        },
    );
    outside
}

/// # Safety
/// Faults are being caught.
pub unsafe extern "C" fn release(context: &mut Context, _: u64, _: u32) -> u64 {
    const CHUNK: usize = 32;
    let HeldSums { start, sums } = &mut context.held;
    if *start == 0 {
        return 0;
    }
    for (number, chunk) in sums.as_chunks_mut::<CHUNK>().0.iter_mut().enumerate() {
        if *chunk == [0; CHUNK] {
            continue;
        }
        for (index, sum) in chunk.iter_mut().enumerate().filter(|(_, sum)| **sum != 0) {
            let at = *start + 4 * (number * CHUNK + index) as u64;
            // SAFETY: the guest added to that word, and `hold` has read it.
            unsafe { AtomicU32::from_ptr(at as _) }.fetch_add(std::mem::take(sum), SeqCst);
        }
    }
    *start = 0;
    0
}

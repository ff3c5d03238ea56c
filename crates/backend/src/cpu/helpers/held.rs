//! Atomic sums that are held back, where the translator has found that nothing can tell.
//!
//! They are made on a copy of one stretch of memory, which is *released* when the workgroup pauses, and when its thread
//! has run for a claim's time. Float sums depend on their order, so a word that has changed meanwhile gets its terms
//! again, one by one.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use anygpu_translate::abi::{ATOMICS, Context, HeldSums};
use anygpu_translate::ir::Atomic;

use super::access::{INDEXED, global_place, narrow_addresses};
use super::for_each_lane;
use super::operations::with_operation;

/// Fewer would not repay a copy.
const FEWEST_LANES: u32 = 8;
const LINE: usize = HeldSums::LINE_WORDS;

/// Gives the lanes that are still to do. `operation` is an index into [`ATOMICS`], and the same throughout a launch.
///
/// # Safety
/// Only translated code may call this: it trusts guest addresses, and relies on the fault handler.
#[inline(always)]
pub unsafe fn hold<const ADDRESSING: u8>(context: &mut Context, mask: u64, operation: u32) -> u64 {
    let word_of = |context: &Context, lane: usize| global_place::<ADDRESSING>(context, lane) as u64 & !3;
    if context.held.listed as usize == HeldSums::MOST_LISTED {
        // SAFETY: the caller's promise.
        unsafe { release(context, 0, 0) };
    }
    // Once any is held, a thread's later sums must not overtake it.
    if context.held.start == 0 {
        let [first, last] =
            [mask.trailing_zeros(), 63 - (mask | 1).leading_zeros()].map(|lane| word_of(context, lane as usize));
        let share_a_lock = first == last && ATOMICS[operation as usize] != Atomic::Add;
        if mask.count_ones() < FEWEST_LANES || share_a_lock {
            return mask;
        }
        // The nearest that is not 0.
        let line_bytes = 4 * LINE as u64;
        context.held.start = (first.saturating_sub(HeldSums::BYTES as u64 / 2) / line_bytes).max(1) * line_bytes;
        context.held.operation = operation;
    }
    let start = context.held.start;
    // SAFETY: the caller's promise. A bad address faults now, in the workgroup that is to blame.
    with_operation!(ATOMICS[operation as usize], false, |sum| unsafe {
        if ADDRESSING == INDEXED && context.index_scale == 4 {
            let at_base = (context.index_base.wrapping_sub(start) as i64 >> 2) as u64;
            let word =
                move |context: &Context, lane: usize| at_base.wrapping_add(narrow_addresses(context)[lane & 63].into());
            hold_lanes(context, mask, word, sum)
        } else {
            hold_lanes(context, mask, move |context, lane| word_of(context, lane).wrapping_sub(start) / 4, sum)
        }
    })
}

/// `word` counts from the start of the stretch. Gives the lanes that lie outside it.
#[inline(never)]
unsafe fn hold_lanes(
    context: &mut Context,
    mask: u64,
    word: impl Fn(&Context, usize) -> u64,
    sum: impl Fn(u64, u64, u64) -> u64,
) -> u64 {
    // The loop for the usual lane makes no call, which would cost it its registers.
    let (mut unusual, mut outside) = (0u64, 0);
    for_each_lane(
        mask,
        #[inline(always)]
        |lane| {
            let (word, operand) = (word(context, lane) as usize, context.data[0][lane & 63]);
            if word < HeldSums::WORDS && context.held.is_copied[word / LINE] != 0 {
                context.held.after[word] = sum(context.held.after[word].into(), operand.into(), 0) as u32;
            } else {
                std::hint::cold_path();
                unusual |= 1 << lane;
            }
        },
    );
    while unusual != 0 {
        let lane = unusual.trailing_zeros() as usize;
        unusual &= unusual - 1;
        match word(context, lane) as usize {
            // SAFETY: the caller's promise.
            word @ ..HeldSums::WORDS => unsafe { add_term(&mut context.held, word, context.data[0][lane], &sum) },
            _ => outside |= 1 << lane,
        }
    }
    // Integers need no list, since their sums can be added to whatever is there. A fixed count gives vector moves.
    if ATOMICS[context.held.operation as usize] != Atomic::Add {
        let entry = context.held.listed as usize % HeldSums::MOST_LISTED;
        context.held.listed += 1;
        context.held.terms[entry].lanes = mask & !outside;
        for half in 0..context.wave_size as usize / 32 {
            for at in 0..32 {
                let lane = half % 2 * 32 + at;
                context.held.terms[entry].words[lane] = word(context, lane) as u16;
                context.held.terms[entry].operands[lane] = context.data[0][lane];
            }
        }
    }
    outside
}

/// # Safety
/// The guest adds to that word, and faults are being caught.
#[inline(always)]
unsafe fn add_term(held: &mut HeldSums, word: usize, operand: u32, sum: impl Fn(u64, u64, u64) -> u64) {
    if held.is_copied[word / LINE] == 0 {
        // SAFETY: the caller's promise.
        unsafe { copy_line(held, word / LINE) };
    }
    held.after[word] = sum(held.after[word].into(), operand.into(), 0) as u32;
}

/// # Safety
/// The guest has added to that line, and faults are being caught.
#[cold]
unsafe fn copy_line(held: &mut HeldSums, line: usize) {
    for word in line * LINE..(line + 1) * LINE {
        // SAFETY: the caller's promise. A line lies within one page.
        held.before[word] = unsafe { (held.start as *const u32).wrapping_add(word).read_volatile() };
        held.after[word] = held.before[word];
    }
    held.is_copied[line] = 1;
    held.copied[held.copied_count as usize] = line as u16;
    held.copied_count += 1;
}

/// # Safety
/// Faults are being caught.
pub unsafe extern "C" fn release(context: &mut Context, _: u64, _: u32) -> u64 {
    let held = &mut context.held;
    if held.start == 0 {
        return 0;
    }
    let mut is_fresh = false;
    while held.copied_count > 0 {
        let mut is_refused = [0u16; HeldSums::LINES];
        for index in 0..std::mem::take(&mut held.copied_count) as usize {
            let line = usize::from(held.copied[index]);
            held.is_copied[line] = 0;
            for at in 0..LINE {
                // SAFETY: the caller's promise.
                is_refused[line] |= u16::from(!unsafe { commit(held, line * LINE + at, is_fresh) }) << at;
            }
        }
        // SAFETY: the caller's promise.
        unsafe { add_again(held, &is_refused) };
        is_fresh = true;
    }
    (held.start, held.listed) = (0, 0);
    0
}

/// Keeps only the terms for the words that have a bit set in their line's entry, and adds them to fresh copies.
///
/// # Safety
/// Faults are being caught.
unsafe fn add_again(held: &mut HeldSums, is_refused: &[u16; HeldSums::LINES]) {
    if *is_refused == [0; HeldSums::LINES] {
        return;
    }
    with_operation!(ATOMICS[held.operation as usize], false, |sum| for entry in 0..held.listed as usize {
        for_each_lane(std::mem::take(&mut held.terms[entry].lanes), |lane| {
            let (word, operand) = (usize::from(held.terms[entry].words[lane]), held.terms[entry].operands[lane]);
            if is_refused[word / LINE] >> (word % LINE) & 1 == 1 {
                held.terms[entry].lanes |= 1 << lane;
                // SAFETY: the caller's promise.
                unsafe { add_term(held, word, operand, sum) };
            }
        });
    })
}

/// Gives memory a word's sum, unless the word has changed. `is_fresh` says that it was copied after all its terms came.
///
/// # Safety
/// Its line has been copied, and faults are being caught.
#[inline(always)]
unsafe fn commit(held: &HeldSums, word: usize, is_fresh: bool) -> bool {
    let (before, after) = (held.before[word], held.after[word]);
    // SAFETY: the caller's promise.
    let memory = unsafe { AtomicU32::from_ptr((held.start as *mut u32).wrapping_add(word)) };
    match ATOMICS[held.operation as usize] {
        Atomic::Add if before == after => true,
        Atomic::Add => {
            memory.fetch_add(after.wrapping_sub(before), SeqCst);
            true
        }
        // Terms that are lost in one number may count in another.
        _ if before == after => is_fresh || memory.load(SeqCst) == before,
        _ => memory.compare_exchange(before, after, SeqCst, SeqCst).is_ok(),
    }
}

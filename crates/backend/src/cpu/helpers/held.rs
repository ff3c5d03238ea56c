//! Atomic sums that are held back, where the translator has found that nothing can tell.
//!
//! Their terms are listed, and added in batches to a copy of one stretch of memory. That is *released* when the workgroup pauses, and else between
//! workgroups: after each claim, or after many if the stretch is long. Float sums depend on their order, so a word that has changed meanwhile gets
//! its terms again, one by one.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use anygpu_translate::abi::{ATOMICS, Context, HeldSums, Terms};
use anygpu_translate::ir::Atomic;

use super::access::{INDEXED, global_place, narrow_addresses};
use super::for_each_lane;
use super::operations::{float_sum, with_operation};

/// Fewer would not repay a copy.
const FEWEST_LANES: u32 = 8;
/// So many waves with scattered sums show that there are enough to repay a long stretch.
const MANY_WAVES: u64 = 2048;
const LINE: usize = HeldSums::LINE_WORDS;
const LINE_BYTES: u64 = 4 * LINE as u64;
/// Of a stretch with floats.
const USUAL_LINES: usize = HeldSums::USUAL_BYTES / LINE_BYTES as usize;

/// Gives the lanes that are still to do. `operation` is an index into [`ATOMICS`].
///
/// # Safety
/// Only translated code may call this: it trusts guest addresses, and relies on the fault handler.
#[inline(always)]
pub unsafe fn hold<const ADDRESSING: u8, const WIDE: bool>(
    context: &mut Context,
    mask: u64,
    operation: u32,
    has_only_integers: bool,
) -> u64 {
    let bytes = if WIDE { 8 } else { 4 };
    let word_of =
        |context: &Context, lane: usize| global_place::<ADDRESSING>(context, lane) as u64 & if WIDE { !7 } else { !3 };
    // Once any is held, a thread's later sums must not overtake it.
    if context.held.start == 0 {
        let [first, last] =
            [mask.trailing_zeros(), 63 - (mask | 1).leading_zeros()].map(|lane| word_of(context, lane as usize));
        let share_a_lock = first == last && ATOMICS[operation as usize] != Atomic::Add;
        if mask.count_ones() < FEWEST_LANES || share_a_lock {
            return mask;
        }
        let Some(stretch) = choose_stretch(context, mask, has_only_integers, word_of) else {
            context.held.scattered_waves += 1;
            return mask;
        };
        (context.held.start, context.held.bytes) = (stretch.start, stretch.end - stretch.start);
        context.held.scattered_waves = 0;
        context.held.integer_bytes = if has_only_integers { bytes } else { 0 };
        context.held.run_start = first.saturating_sub(context.held.start) / LINE_BYTES * LINE as u64;
        context.held.run_end = context.held.run_start;
    }
    let (start, is_by_words) = (context.held.start, ADDRESSING == INDEXED && !WIDE && context.index_scale == 4);
    let is_outside = |lane: usize| word_of(context, lane).wrapping_sub(start) >= context.held.bytes;
    if is_outside(mask.trailing_zeros() as usize) {
        let mut are_all_outside = true;
        if is_by_words {
            // Inactive lanes count too, and so do those that are 16 GiB away, but the test is then a few vector operations.
            let at_base = (context.index_base.wrapping_sub(start) / 4) as u32;
            for index in &narrow_addresses(context)[..context.wave_size as usize & 96] {
                are_all_outside &= index.wrapping_add(at_base) >= context.held.bytes as u32 / 4;
            }
        } else {
            for_each_lane(mask, |lane| are_all_outside &= is_outside(lane));
        }
        if are_all_outside {
            return mask;
        }
    }
    let entry = &mut context.held.terms[context.held.listed as usize % HeldSums::MOST_LISTED];
    (entry.operation, entry.bytes) = (operation, bytes);
    // SAFETY: the caller's promise. A bad address faults now, in the workgroup that is to blame.
    unsafe {
        if is_by_words {
            let at_base = (context.index_base.wrapping_sub(start) as i64 >> 2) as u64;
            list(context, mask, move |context, lane| at_base.wrapping_add(narrow_addresses(context)[lane & 63].into()))
        } else {
            list(context, mask, move |context, lane| word_of(context, lane).wrapping_sub(start) / 4)
        }
    }
}

/// Whole lines around these lanes' words. `None` if they lie so far apart that sums would seldom meet in the copy.
#[inline(always)]
fn choose_stretch(
    context: &Context,
    mask: u64,
    has_only_integers: bool,
    word_of: impl Fn(&Context, usize) -> u64,
) -> Option<Range<u64>> {
    let around = |middle: u64, bytes: u64| {
        // It must not start at 0.
        let start = (middle.saturating_sub(bytes / 2) / LINE_BYTES).max(1) * LINE_BYTES;
        start..start.saturating_add(bytes)
    };
    let usual = around(word_of(context, mask.trailing_zeros() as usize), HeldSums::USUAL_BYTES as u64);
    let (mut left, mut strays) = (mask, 0);
    while left != 0 && strays <= mask.count_ones() / 8 {
        strays += u32::from(!usual.contains(&word_of(context, left.trailing_zeros() as usize)));
        left &= left - 1;
    }
    if left == 0 {
        return Some(usual);
    }
    if !has_only_integers || context.held.scattered_waves % MANY_WAVES != MANY_WAVES - 1 {
        return None;
    }
    let (mut lowest, mut highest) = (u64::MAX, 0);
    for_each_lane(mask, |lane| {
        (lowest, highest) = (lowest.min(word_of(context, lane)), highest.max(word_of(context, lane)))
    });
    // One wave shows most of the array's extent.
    let (span, most) = (highest - lowest, HeldSums::MOST_BYTES as u64);
    (span < most).then(|| around(lowest + span / 2, (2 * span).next_multiple_of(LINE_BYTES).min(most)))
}

/// `word` counts from the start of the stretch. Gives the lanes that lie outside it.
///
/// # Safety
/// The guest adds to those words, and faults are being caught.
#[inline(never)]
unsafe fn list(context: &mut Context, mask: u64, word: impl Fn(&Context, usize) -> u64) -> u64 {
    let entry = context.held.listed as usize % HeldSums::MOST_LISTED;
    // The loop for the usual lane makes no call, which would cost it its registers.
    let (mut unusual, mut outside) = (0u64, 0);
    for_each_lane(
        mask,
        #[inline(always)]
        |lane| {
            let word = word(context, lane) as usize;
            context.held.terms[entry].words[lane & 63] = word as u32;
            if word >= HeldSums::WORDS || context.held.is_copied[word / LINE] == 0 {
                std::hint::cold_path();
                unusual |= 1 << lane;
            }
        },
    );
    while unusual != 0 {
        let lane = unusual.trailing_zeros() as usize;
        unusual &= unusual - 1;
        match word(context, lane) {
            // SAFETY: the caller's promise.
            word if word < context.held.bytes / 4 => unsafe { copy_line(&mut context.held, word as usize / LINE) },
            _ => outside |= 1 << lane,
        }
    }
    widen_run(&mut context.held);
    let Terms { operands, lanes, high_words, bytes, .. } = &mut context.held.terms[entry];
    *lanes = mask & !outside;
    // A fixed count gives vector moves.
    operands[..32].copy_from_slice(&context.data[0][..32]);
    if context.wave_size == 64 {
        operands[32..].copy_from_slice(&context.data[0][32..]);
    }
    if *bytes == 8 {
        *high_words = context.data[1];
    }
    context.held.listed += 1;
    if (context.held.listed as usize).is_multiple_of(HeldSums::BATCH) {
        // SAFETY: the caller's promise.
        unsafe { add_batch(context, 0, 0) };
    }
    outside
}

/// Leaves the list room for another.
///
/// # Safety
/// Faults are being caught.
pub unsafe extern "C" fn add_batch(context: &mut Context, _: u64, _: u32) -> u64 {
    let held = &mut context.held;
    add_listed(held, HeldSums::BATCH);
    if held.integer_bytes != 0 {
        // They are never added again.
        held.listed = 0;
    } else if held.listed as usize == HeldSums::MOST_LISTED {
        // SAFETY: the caller's promise.
        unsafe { release(context, 0, 0) };
    }
    0
}

/// Adds the last so many entries to the copy.
#[inline(never)]
fn add_listed(held: &mut HeldSums, count: usize) {
    let HeldSums { terms, after, .. } = held;
    let latest = &terms[held.listed as usize - count..held.listed as usize];
    for entry in latest {
        match (ATOMICS[entry.operation as usize], entry.bytes) {
            (operation, 4) => with_operation!(operation, false, |sum| add_terms(entry, after, sum)),
            (Atomic::Add, _) => add_wide_terms(entry, after, u64::wrapping_add),
            _ => add_wide_terms(entry, after, float_sum::<true>),
        }
    }
}

#[inline(always)]
fn add_wide_terms(terms: &Terms, after: &mut [u32; HeldSums::WORDS], sum: impl Fn(u64, u64) -> u64) {
    let (pairs, _) = after.as_chunks_mut::<2>();
    for_each_lane(terms.lanes, |lane| {
        let pair = &mut pairs[terms.words[lane] as usize % HeldSums::WORDS / 2];
        let new = sum(joined(*pair), joined([terms.operands[lane], terms.high_words[lane]]));
        *pair = [new as u32, (new >> 32) as u32];
    });
}

#[inline(always)]
fn joined([low, high]: [u32; 2]) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

#[inline(always)]
fn add_terms(terms: &Terms, after: &mut [u32; HeldSums::WORDS], sum: impl Fn(u64, u64, u64) -> u64) {
    let mut add = |word: u64, operand: u32| {
        let word = &mut after[word as usize % HeldSums::WORDS];
        *word = sum((*word).into(), operand.into(), 0) as u32;
    };
    let count = match terms.lanes {
        0xffff_ffff => 32,
        u64::MAX => 64,
        some => return for_each_lane(some, |lane| add(terms.words[lane].into(), terms.operands[lane])),
    };
    for (words, operands) in terms.words[..count].as_chunks::<8>().0.iter().zip(terms.operands.as_chunks::<8>().0) {
        // SAFETY: the row is aligned. Loads limit the speed, and the compiler would make one for each lane.
        let pairs = [0, 2, 4, 6].map(|lane| unsafe { words.as_ptr().add(lane).cast::<u64>().read_volatile() });
        for (pair, &[first, second]) in pairs.into_iter().zip(operands.as_chunks().0) {
            add(pair, first);
            add(pair >> 32, second);
        }
    }
}

/// Takes in the lines on both sides that have been copied.
fn widen_run(held: &mut HeldSums) {
    let is_copied = |word: u64| held.is_copied.get(word as usize / LINE).is_some_and(|&flag| flag != 0);
    while is_copied(held.run_start.wrapping_sub(1)) {
        held.run_start -= LINE as u64;
    }
    while is_copied(held.run_end) {
        held.run_end += LINE as u64;
    }
}

/// Unless the copies have it.
///
/// # Safety
/// The guest adds to that line, and faults are being caught.
#[inline(always)]
unsafe fn copy_line(held: &mut HeldSums, line: usize) {
    if held.is_copied[line] != 0 {
        return;
    }
    // SAFETY: the caller's promise. A line lies within one page.
    let words = unsafe { (held.start as *const [u32; LINE]).wrapping_add(line).read_volatile() };
    held.before.as_chunks_mut().0[line] = words;
    held.after.as_chunks_mut().0[line] = words;
    held.is_copied[line] = 1;
    held.copied[held.copied_count as usize] = line as u16;
    held.copied_count += 1;
}

/// # Safety
/// Faults are being caught.
pub unsafe extern "C" fn release(context: &mut Context, _: u64, _: u32) -> u64 {
    let held = &mut context.held;
    add_listed(held, held.listed as usize % HeldSums::BATCH);
    let mut is_fresh = false;
    while held.copied_count > 0 {
        let mut is_refused = [0u16; USUAL_LINES];
        for index in 0..std::mem::take(&mut held.copied_count) as usize {
            let line = usize::from(held.copied[index]);
            held.is_copied[line] = 0;
            // SAFETY: the caller's promise.
            is_refused[line % USUAL_LINES] = unsafe { commit_line(held, line, is_fresh) };
        }
        // SAFETY: the caller's promise.
        unsafe { add_again(held, &is_refused) };
        is_fresh = true;
    }
    (held.start, held.bytes, held.listed, held.run_start, held.run_end) = (0, 0, 0, 0, 0);
    0
}

/// Keeps only the terms for the words that have a bit set in their line's entry, and adds them to fresh copies.
///
/// # Safety
/// Faults are being caught.
unsafe fn add_again(held: &mut HeldSums, is_refused: &[u16; USUAL_LINES]) {
    if *is_refused == [0; USUAL_LINES] {
        return;
    }
    for entry in 0..held.listed as usize {
        for_each_lane(std::mem::take(&mut held.terms[entry].lanes), |lane| {
            let word = held.terms[entry].words[lane] as usize;
            if is_refused[word / LINE] >> (word % LINE) & 1 == 1 {
                held.terms[entry].lanes |= 1 << lane;
                // SAFETY: the caller's promise.
                unsafe { copy_line(held, word / LINE) };
            }
        });
    }
    add_listed(held, held.listed as usize);
}

/// Gives a bit for each word that [`commit`] refuses.
///
/// # Safety
/// As for that.
#[inline(always)]
unsafe fn commit_line(held: &HeldSums, line: usize, is_fresh: bool) -> u16 {
    let mut refused = 0;
    for first in (0..LINE).step_by(2) {
        // SAFETY: the caller's promise.
        if !unsafe { commit(held, line * LINE + first, is_fresh) } {
            refused |= 0b11 << first;
        }
    }
    refused
}

/// Gives memory the sums of two words from the `first`, unless those have changed. `is_fresh` says that they were copied
/// after all their terms came.
///
/// # Safety
/// Their line has been copied, and faults are being caught.
#[inline(always)]
unsafe fn commit(held: &HeldSums, first: usize, is_fresh: bool) -> bool {
    let pair = |copy: &[u32; HeldSums::WORDS]| joined([copy[first], copy[first + 1]]);
    let (before, after) = (pair(&held.before), pair(&held.after));
    // SAFETY: the caller's promise.
    let memory = unsafe { AtomicU64::from_ptr((held.start as *mut u32).wrapping_add(first).cast()) };
    match held.integer_bytes {
        // Terms that are lost in one number may count in another.
        0 if before == after => return is_fresh || memory.load(SeqCst) == before,
        0 => return memory.compare_exchange(before, after, SeqCst, SeqCst).is_ok(),
        _ if before == after => {}
        8 => _ = memory.fetch_add(after.wrapping_sub(before), SeqCst),
        _ => {
            let add_to_word = |now: u64, word: usize| {
                let sum = held.after[first + word].wrapping_sub(held.before[first + word]);
                sum.wrapping_add((now >> (32 * word)) as u32)
            };
            memory.update(SeqCst, SeqCst, |now| joined([add_to_word(now, 0), add_to_word(now, 1)]));
        }
    }
    true
}

//! Atomic read-modify-write operations, lane after lane.

#[cfg(target_arch = "x86_64")]
mod quads;
mod settling;

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use anygpu_translate::abi::{ATOMICS, Addressing, Context, MAY_HOLD, ONLY_INTEGERS, shared};
use anygpu_translate::ir::Atomic;

use super::access::{
    FLAT, GLOBAL, INDEXED, Location, PRIVATE, SHARED, global_place, locate, narrow_addresses, private_byte,
};
use super::operations::with_operation;
use super::{Function, for_each_lane, held};

pub fn function(addressing: Addressing, bytes: u8) -> Function {
    fn sized<const ADDRESSING: u8>(bytes: u8) -> Function {
        #[cfg(target_arch = "x86_64")]
        if ADDRESSING == SHARED && bytes == 4 && anygpu_translate::Cpu::Avx2.is_available() {
            return shared_word_with_avx2;
        }
        if bytes == 8 { atomic::<ADDRESSING, true> } else { atomic::<ADDRESSING, false> }
    }
    match addressing {
        Addressing::Global | Addressing::Limited => sized::<GLOBAL>(bytes),
        Addressing::Indexed => sized::<INDEXED>(bytes),
        Addressing::Shared => sized::<SHARED>(bytes),
        Addressing::Private => sized::<PRIVATE>(bytes),
        Addressing::Flat => sized::<FLAT>(bytes),
    }
}

/// # Safety
/// As for [`atomic`], and the CPU has AVX2.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe extern "C" fn shared_word_with_avx2(context: &mut Context, mask: u64, operation: u32) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { atomic::<SHARED, false>(context, mask, operation) }
}

/// # Safety
/// Only translated code may call this: it trusts guest addresses, and relies on the fault handler.
#[inline(always)]
unsafe extern "C" fn atomic<const ADDRESSING: u8, const WIDE: bool>(
    context: &mut Context,
    mask: u64,
    operation: u32,
) -> u64 {
    let may_hold = matches!(ADDRESSING, GLOBAL | INDEXED) && operation & MAY_HOLD != 0;
    let (operation, has_only_integers) = (operation & !(MAY_HOLD | ONLY_INTEGERS), operation & ONLY_INTEGERS != 0);
    // SAFETY: the caller's promise.
    unsafe {
        let mask =
            if may_hold { held::hold::<ADDRESSING, WIDE>(context, mask, operation, has_only_integers) } else { mask };
        if matches!(ADDRESSING, GLOBAL | INDEXED)
            && settling::try_settling::<ADDRESSING, WIDE>(context, mask, ATOMICS[operation as usize])
        {
            return 0;
        }
        match ATOMICS[operation as usize] {
            Atomic::Add => {
                each_lane::<ADDRESSING, WIDE, true>(context, mask, |old, operand, _| old.wrapping_add(operand))
            }
            other => with_operation!(other, WIDE, |apply| each_lane::<ADDRESSING, WIDE, false>(context, mask, apply)),
        }
    }
    0
}

/// `ADDS` says that `operation` is the integer sum, which needs no retry.
#[inline(always)]
unsafe fn each_lane<const ADDRESSING: u8, const WIDE: bool, const ADDS: bool>(
    context: &mut Context,
    mask: u64,
    operation: impl Fn(u64, u64, u64) -> u64,
) {
    // SAFETY: the caller's promise.
    unsafe {
        match ADDRESSING {
            SHARED if is_all_allocated::<WIDE>(context) => in_shared::<WIDE>(context, mask, operation),
            #[cfg(target_arch = "x86_64")]
            GLOBAL | INDEXED if !WIDE && quads::is_in_quads::<ADDRESSING>(context, mask) => {
                quads::in_quads::<ADDRESSING>(context, mask, operation)
            }
            GLOBAL | INDEXED => in_runs::<ADDRESSING, WIDE, ADDS>(context, mask, operation),
            _ => anywhere::<ADDRESSING, WIDE, ADDS>(context, mask, operation),
        }
    }
}

/// A lane's operand (0), or the value that it expects (1).
#[inline(always)]
fn operand<const WIDE: bool>(context: &Context, lane: usize, index: usize) -> u64 {
    let word = |row: usize| u64::from(context.data[row][lane & 63]);
    if WIDE { word(2 * index) | word(2 * index + 1) << 32 } else { word(index) }
}

#[inline(always)]
fn give<const WIDE: bool>(context: &mut Context, lane: usize, old: u64) {
    context.data[0][lane & 63] = old as u32;
    if WIDE {
        context.data[1][lane & 63] = (old >> 32) as u32;
    }
}

/// Whether every lane, active or not, is evidently within the workgroup's shared memory.
#[inline(always)]
fn is_all_allocated<const WIDE: bool>(context: &Context) -> bool {
    let (halves, _) = narrow_addresses(context).as_chunks::<32>();
    let Some(last) = context.shared_bytes.checked_sub(if WIDE { 8 } else { 4 }) else { return false };
    let fits = |half: &[u32; 32]| half.iter().fold(true, |all, &address| all & (address <= last));
    fits(&halves[0]) && (context.wave_size == 32 || fits(&halves[1]))
}

#[inline(always)]
unsafe fn in_shared<const WIDE: bool>(context: &mut Context, mask: u64, operation: impl Fn(u64, u64, u64) -> u64) {
    let origin = (context.shared + u64::from(shared::ORIGIN)) as *mut u8;
    for_each_lane(
        mask,
        #[inline(always)]
        |lane| {
            let at = origin.wrapping_add(narrow_addresses(context)[lane & 63] as usize);
            let update = |old| operation(old, operand::<WIDE>(context, lane, 0), operand::<WIDE>(context, lane, 1));
            // SAFETY: the caller has tested the address.
            let old = unsafe { unshared::<WIDE>([at, at.wrapping_add(4)], update) };
            give::<WIDE>(context, lane, old);
        },
    );
}

/// Neighbours with the same address share one locked instruction, which leaves what they would one after another.
#[inline(always)]
unsafe fn in_runs<const ADDRESSING: u8, const WIDE: bool, const ADDS: bool>(
    context: &mut Context,
    mask: u64,
    operation: impl Fn(u64, u64, u64) -> u64,
) {
    let lowest = |lanes: u64| lanes.trailing_zeros() as usize & 63;
    let place = |context: &Context, lanes: u64| global_place::<ADDRESSING>(context, lowest(lanes));
    let step = |context: &Context, old: u64, lane: usize| {
        let new = operation(old, operand::<WIDE>(context, lane, 0), operand::<WIDE>(context, lane, 1));
        if WIDE { new } else { new & u64::from(u32::MAX) }
    };
    let mut left = mask;
    while left != 0 {
        let (at, before) = (place(context, left), left);
        left &= left - 1;
        if left == 0 || place(context, left) != at {
            let lane = lowest(before);
            // SAFETY: the caller's promise.
            let old = unsafe { locked::<WIDE, ADDS>(at, |old| step(context, old, lane)) };
            give::<WIDE>(context, lane, old);
            continue;
        }
        while left != 0 && place(context, left) == at {
            left &= left - 1;
        }
        let all_steps = |mut value| {
            for_each_lane(before ^ left, |lane| value = step(context, value, lane));
            value
        };
        // SAFETY: the caller's promise.
        let mut value = unsafe { locked::<WIDE, ADDS>(at, all_steps) };
        for_each_lane(before ^ left, |lane| {
            let new = step(context, value, lane);
            give::<WIDE>(context, lane, std::mem::replace(&mut value, new));
        });
    }
}

#[inline(always)]
unsafe fn anywhere<const ADDRESSING: u8, const WIDE: bool, const ADDS: bool>(
    context: &mut Context,
    mask: u64,
    operation: impl Fn(u64, u64, u64) -> u64,
) {
    for_each_lane(mask, |lane| {
        let update = |old| operation(old, operand::<WIDE>(context, lane, 0), operand::<WIDE>(context, lane, 1));
        // SAFETY: the caller's promise.
        let old = unsafe {
            match locate::<ADDRESSING>(context, lane, if WIDE { 8 } else { 4 }) {
                Location::Nowhere => 0,
                Location::Host(at) if ADDRESSING == SHARED => unshared::<WIDE>([at, at.wrapping_add(4)], update),
                Location::Host(at) => locked::<WIDE, ADDS>(at, update),
                Location::Private(offset) => unshared::<WIDE>(
                    [0, 4].map(|word| private_byte(context, lane, (offset & !3).saturating_add(word))),
                    update,
                ),
            }
        };
        give::<WIDE>(context, lane, old);
    });
}

/// On memory that other threads may touch. Gives the old contents.
#[inline(always)]
unsafe fn locked<const WIDE: bool, const ADDS: bool>(at: *mut u8, update: impl Fn(u64) -> u64) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        let at = aligned::<WIDE>(at);
        match (WIDE, ADDS) {
            (true, true) => AtomicU64::from_ptr(at.cast()).fetch_add(update(0), SeqCst),
            (false, true) => AtomicU32::from_ptr(at.cast()).fetch_add(update(0) as u32, SeqCst).into(),
            (true, _) => AtomicU64::from_ptr(at.cast()).update(SeqCst, SeqCst, update),
            (false, _) => AtomicU32::from_ptr(at.cast()).update(SeqCst, SeqCst, |old| update(old.into()) as u32).into(),
        }
    }
}

/// A bad address faults here, before anything takes it for a reference.
#[inline(always)]
unsafe fn aligned<const WIDE: bool>(at: *mut u8) -> *mut u8 {
    let at = (at as usize & if WIDE { !7 } else { !3 }) as *mut u8;
    // SAFETY: the caller's promise.
    unsafe { at.read_volatile() };
    at
}

/// On memory that only this thread touches, given as the places of its words.
#[inline(always)]
unsafe fn unshared<const WIDE: bool>(words: [*mut u8; 2], update: impl Fn(u64) -> u64) -> u64 {
    let [low, high] = words.map(|word| word.cast::<u32>());
    // SAFETY: the caller's promise.
    unsafe {
        let old = u64::from(low.read_unaligned()) | if WIDE { u64::from(high.read_unaligned()) << 32 } else { 0 };
        let new = update(old);
        low.write_unaligned(new as u32);
        if WIDE {
            high.write_unaligned((new >> 32) as u32);
        }
        old
    }
}

//! Global atomics that soon stop changing memory, such as a maximum. A lane that would change nothing only reads.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use anygpu_translate::abi::Context;
use anygpu_translate::ir::Atomic;

use super::{aligned, give, locked, operand};
use crate::cpu::helpers::access::global_place;
use crate::cpu::helpers::operations::apply;

/// Does the operation if it is such a one, and says whether it is.
///
/// # Safety
/// Only translated code may call this: it trusts guest addresses, and relies on the fault handler.
#[inline(always)]
pub unsafe fn try_settling<const ADDRESSING: u8, const WIDE: bool>(
    context: &mut Context,
    mask: u64,
    operation: Atomic,
) -> bool {
    use Atomic::*;
    let (sign, ones) = if WIDE { (1 << 63, u64::MAX) } else { (1 << 31, u32::MAX.into()) };
    // With these bits flipped, the operation is an unsigned maximum, an `or`, or a maximum of floats.
    let flip = match operation {
        SMax | FMin | FMinSignalling => sign,
        UMin | And => ones,
        SMin => ones ^ sign,
        _ => 0,
    };
    let float = |bits: u64| if WIDE { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() };
    // SAFETY: the caller's promise.
    unsafe {
        match operation {
            UMax | SMax | UMin | SMin => {
                unless_kept::<ADDRESSING, WIDE>(context, mask, operation, |old, own| old ^ flip >= own ^ flip)
            }
            Or | And => {
                unless_kept::<ADDRESSING, WIDE>(context, mask, operation, |old, own| (own ^ flip) & !(old ^ flip) == 0)
            }
            FMax | FMin | FMaxSignalling | FMinSignalling => {
                unless_kept::<ADDRESSING, WIDE>(context, mask, operation, |old, own| {
                    float(old ^ flip) > float(own ^ flip)
                })
            }
            _ => return false,
        }
    }
    true
}

/// `keeps` says whether the old value would stay against an operand.
#[inline(always)]
unsafe fn unless_kept<const ADDRESSING: u8, const WIDE: bool>(
    context: &mut Context,
    mask: u64,
    operation: Atomic,
    keeps: impl Fn(u64, u64) -> bool,
) {
    // The first lane's locked instruction puts the wave's earlier stores before the other lanes' reads.
    let mut left = mask;
    while left != 0 {
        let lane = left.trailing_zeros() as usize;
        let (at, own) = (global_place::<ADDRESSING>(context, lane), operand::<WIDE>(context, lane, 0));
        // SAFETY: the caller's promise.
        let old = unsafe { locked::<WIDE, false>(at, |old| apply::<WIDE>(operation, old, own, 0)) };
        give::<WIDE>(context, lane, old);
        // SAFETY: likewise.
        left = unsafe { read_while_kept::<ADDRESSING, WIDE>(context, left & (left - 1), &keeps) };
    }
}

/// Gives the lanes from the first that may change memory. By itself, this loop has all the registers that it needs.
#[inline(never)]
unsafe fn read_while_kept<const ADDRESSING: u8, const WIDE: bool>(
    context: &mut Context,
    mut left: u64,
    keeps: &impl Fn(u64, u64) -> bool,
) -> u64 {
    while left != 0 {
        let lane = left.trailing_zeros() as usize;
        // SAFETY: the caller's promise.
        let old = unsafe { current::<WIDE>(global_place::<ADDRESSING>(context, lane)) };
        if !keeps(old, operand::<WIDE>(context, lane, 0)) {
            break;
        }
        give::<WIDE>(context, lane, old);
        left &= left - 1;
    }
    left
}

#[inline(always)]
unsafe fn current<const WIDE: bool>(at: *mut u8) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        let at = aligned::<WIDE>(at);
        if WIDE {
            AtomicU64::from_ptr(at.cast()).load(SeqCst)
        } else {
            AtomicU32::from_ptr(at.cast()).load(SeqCst).into()
        }
    }
}

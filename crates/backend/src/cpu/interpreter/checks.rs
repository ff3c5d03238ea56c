//! The checker's operations, which compiled code has inline. Both find their addresses in the context.

use anygpu_translate::abi::check::{LOG_BYTES, TOUCH_HEADER};
use anygpu_translate::abi::{Context, Helper};
use anygpu_translate::ir::{Site, Space, Suspicion};

use crate::cpu::helpers;

/// Gives the lanes that are refused, and leaves the bits that were never written as the context's data.
///
/// # Safety
/// The context is that of a checked workgroup.
pub unsafe fn guard(context: &mut Context, site: Site, range: u32, mask: u64) -> u64 {
    let [start, length] = match site.space {
        Space::Shared => [0, context.checking.shared_bytes.into()],
        Space::Private => [0, context.checking.private_bytes.into()],
        Space::Global | Space::Flat => context.checking.ranges[range as usize],
    };
    let starts = length.saturating_sub(u64::from(site.bytes) - 1);
    let is_doubtful = |lane: usize| mask >> lane & 1 == 1 && context.addresses[lane].wrapping_sub(start) >= starts;
    if !(0..context.wave_size as usize).any(is_doubtful) {
        context.data[..usize::from(site.bytes).div_ceil(4)].fill([0; 64]);
        return 0;
    }
    context.checking.question = site.to_bits();
    // SAFETY: the caller's promise.
    unsafe { helpers::function(Helper::Guard)(context, mask, range) }
}

/// Logs an access by the lanes of `mask`, of which those in `changes` may change memory.
///
/// # Safety
/// The context is that of a checked workgroup.
pub unsafe fn touch(context: &mut Context, site: Site, [mask, changes]: [u64; 2]) {
    let logged = context.checking.logged as usize;
    let size = TOUCH_HEADER + 4 * context.wave_size as usize;
    let header = [site.to_bits() | u64::from(context.wave) << 56, mask, changes];
    let entry = context.checking.log[logged..][..size].as_chunks_mut().0;
    for (place, word) in entry.iter_mut().zip(header.iter().chain(&context.addresses)) {
        *place = word.to_le_bytes();
    }
    context.checking.logged += size as u64;
    if logged + 2 * size > LOG_BYTES {
        // SAFETY: the caller's promise.
        unsafe { helpers::function(Helper::LogFull)(context, 0, 0) };
    }
}

/// # Safety
/// The context is that of a checked workgroup.
pub unsafe fn suspect(context: &mut Context, suspicion: Suspicion, origin: u32, mask: u64) {
    if mask != 0 {
        context.checking.question = suspicion.to_bits();
        // SAFETY: the caller's promise.
        unsafe { helpers::function(Helper::Suspect)(context, mask, origin) };
    }
}

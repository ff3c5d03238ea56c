//! Loads and stores of 16 aligned bytes that AArch64 may not split. Its vector instructions promise that only for halves.

use std::arch::{asm, is_aarch64_feature_detected};

/// # Safety
/// `own` has 16 bytes. `guest` is aligned to 16, and faults are being caught.
#[inline(always)]
pub unsafe fn transfer<const STORE: bool>(own: *mut u8, guest: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe {
        let [mut low, mut high] = own.cast::<[u64; 2]>().read_unaligned();
        // Before Armv8.4, only a successful exclusive store proves that a pair was whole. So a load writes it back.
        match (STORE, is_aarch64_feature_detected!("lse2")) {
            (true, true) => asm!("stp {}, {}, [{}]", in(reg) low, in(reg) high, in(reg) guest, options(nostack)),
            (false, true) => asm!("ldp {}, {}, [{}]", out(reg) low, out(reg) high, in(reg) guest, options(nostack)),
            (true, false) => asm!(
                "2: ldxp xzr, {failed}, [{at}]",
                "stxp {failed:w}, {low}, {high}, [{at}]",
                "cbnz {failed:w}, 2b",
                at = in(reg) guest, low = in(reg) low, high = in(reg) high, failed = out(reg) _, options(nostack),
            ),
            (false, false) => asm!(
                "2: ldxp {low}, {high}, [{at}]",
                "stxp {failed:w}, {low}, {high}, [{at}]",
                "cbnz {failed:w}, 2b",
                at = in(reg) guest, low = out(reg) low, high = out(reg) high, failed = out(reg) _, options(nostack),
            ),
        }
        own.cast::<[u64; 2]>().write_unaligned([low, high]);
    }
}

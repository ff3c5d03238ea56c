//! Pages whose use the checker hears of: results for which the host has not waited, and unwritten device memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use anygpu_check::{Checker, HostStack, Trap};
use parking_lot::Mutex;

use super::moving::READ_WRITE;
use crate::Address;
use crate::cpu::faults::{Attempt, Cause, Watch};

/// The fault handler has no other way to it.
static CHECKER: OnceLock<Arc<Checker>> = OnceLock::new();
/// By its first address, what keeps the fault handler in front for each.
static TRAPS: Mutex<BTreeMap<Address, Watch>> = Mutex::new(BTreeMap::new());

pub fn set(checker: &Arc<Checker>, pages: Range<Address>, trap: Trap) {
    if trap != Trap::Nothing {
        CHECKER.get_or_init(|| checker.clone());
        Cause::Trap.remedy_with(catch);
        TRAPS.lock().insert(pages.start, Watch::new());
    }
    let protection = match trap {
        Trap::Nothing => READ_WRITE,
        Trap::Writes => libc::PROT_READ,
        Trap::Everything => libc::PROT_NONE,
    };
    // SAFETY: the pages are an allocation's, and the handler gives them back to whoever comes.
    unsafe { libc::mprotect(pages.start as _, (pages.end - pages.start) as usize, protection) };
    if trap == Trap::Nothing {
        TRAPS.lock().remove(&pages.start);
    }
}

/// If a fault is a trap's, lets the access go on.
fn catch(&Attempt { address, is_denied, host_instruction }: &Attempt) -> bool {
    let Some(checker) = CHECKER.get().filter(|checker| is_denied && checker.may_have_trap(address)) else {
        return false;
    };
    match host_instruction.map(HostStack::interrupted_at) {
        // A handler's stack may be too small to look up names on.
        Some(stack) => std::thread::scope(|scope| _ = scope.spawn(|| checker.catch_access(address, Some(stack)))),
        None => checker.catch_access(address, None),
    }
    true
}

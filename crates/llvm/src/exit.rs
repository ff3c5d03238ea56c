//! LLVM's static destructors run at `exit`, while other threads may still be translating.
//!
//! Exit handlers run newest first. So one that is registered after LLVM's own waits for the work in progress, and turns
//! away any that comes later.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};

use crate::Error;

static EXITING: AtomicBool = AtomicBool::new(false);
static USERS: AtomicU32 = AtomicU32::new(0);
/// A forked child inherits the count, but none of the threads that it counts.
static PROCESS: AtomicU32 = AtomicU32::new(0);

/// Keeps LLVM whole until it is dropped.
pub struct InUse(());

impl InUse {
    /// LLVM has been loaded.
    pub fn begin() -> Result<Self, Error> {
        unsafe extern "C" {
            safe fn atexit(handler: extern "C" fn()) -> c_int;
        }
        PROCESS.store(std::process::id(), SeqCst);
        USERS.fetch_add(1, SeqCst);
        let in_use = Self(());
        if EXITING.load(SeqCst) {
            return Err(Error::Exiting);
        }
        // Each time, since LLVM makes some of its statics at their first use.
        atexit(wait_for_users);
        Ok(in_use)
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        USERS.fetch_sub(1, SeqCst);
    }
}

extern "C" fn wait_for_users() {
    EXITING.store(true, SeqCst);
    while USERS.load(SeqCst) > 0 && PROCESS.load(SeqCst) == std::process::id() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}

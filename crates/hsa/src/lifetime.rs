//! Starting HSA, and shutting it down with all its objects.

use std::sync::atomic::Ordering::Relaxed;

use anygpu_abi::process;
use parking_lot::Mutex;

use crate::status::{Result, Status};
use crate::system::{USERS, on_cpu, runtime};
use crate::{executable, failure, image, memory, queue, signal};

/// Held while [`USERS`] changes.
static CHANGING: Mutex<()> = Mutex::new(());

pub fn hsa_init() -> Result {
    // ROCr gives this code whatever keeps it from starting.
    on_cpu(process::start().or(Err(Status::OUT_OF_RESOURCES))?)?;
    let _alone = CHANGING.lock();
    USERS.fetch_add(1, Relaxed);
    process::set_idle(false);
    Ok(())
}

pub fn hsa_shut_down() -> Result {
    runtime()?;
    let _alone = CHANGING.lock();
    let users = USERS.load(Relaxed).checked_sub(1).ok_or(Status::NOT_INITIALIZED)?;
    if users == 0 && !process::hip_has_started() {
        queue::destroy_all();
        signal::destroy_all();
        executable::destroy_all();
        image::destroy_all();
        memory::free_all();
        failure::forget_handlers();
        process::set_idle(true);
    }
    USERS.store(users, Relaxed);
    Ok(())
}

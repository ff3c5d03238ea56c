//! The process's kernels: one for each piece of code however many devices load it, and their last duties at exit.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use anygpu_session::Checks;
use parking_lot::Mutex;

use super::{Kernel, compiler};
use crate::cpu::host::chosen_tiers;
use crate::cpu::host_cpu;
use crate::{KernelSource, Result, cache};

/// By identity and checks.
static KERNELS: Mutex<BTreeMap<(u128, String), Weak<Kernel>>> = Mutex::new(BTreeMap::new());
/// The process that has them. A forked child has only copies, and none of the threads.
static OWNER: AtomicU32 = AtomicU32::new(0);

impl Kernel {
    pub fn shared(source: KernelSource, checks: Checks) -> Result<Arc<Self>> {
        host_cpu()?;
        let tiers = chosen_tiers()?;
        let key = (source.identity(), checks.to_string());
        let mut kernels = KERNELS.lock();
        if let Some(known) = kernels.get(&key).and_then(Weak::upgrade) {
            return Ok(known);
        }
        if kernels.len().is_power_of_two() {
            kernels.retain(|_, kernel| kernel.strong_count() > 0);
        }
        let kernel = Arc::new(Self::new(source, checks, tiers));
        kernels.insert(key, Arc::downgrade(&kernel));
        OWNER.store(std::process::id(), Relaxed);
        Ok(kernel)
    }
}

/// The loader runs this after the destructors of the program, and of every library that needs this one.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

extern "C" fn at_exit() {
    if OWNER.load(Relaxed) != std::process::id() {
        return;
    }
    compiler::finish_overdue();
    let kernels: Vec<_> = KERNELS.lock().values().filter_map(Weak::upgrade).collect();
    for kernel in kernels.iter() {
        kernel.store_profile();
    }
    cache::close();
}

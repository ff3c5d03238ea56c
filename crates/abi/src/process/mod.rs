//! The process's one runtime.

pub mod exit;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock, Once, OnceLock};

use anygpu_runtime::{Error, Registry, Result, Runtime, diagnostics};

pub static REGISTRY: LazyLock<Arc<Registry>> = LazyLock::new(Arc::default);
/// The runtime is the one at [`GENERATION`]. Those before it are what forks have left of the ancestors'.
static RUNTIMES: [OnceLock<Option<Runtime>>; 8] = [const { OnceLock::new() }; _];
static GENERATION: AtomicUsize = AtomicUsize::new(0);
/// Programs count GPUs with HSA and shut it down, so that children that they fork can still use HIP.
static IS_IDLE: AtomicBool = AtomicBool::new(false);
static HIP_HAS_STARTED: AtomicBool = AtomicBool::new(false);
static MAY_RESTART: AtomicBool = AtomicBool::new(true);
/// Whether this process was forked from one whose runtime had started. It has none of that runtime's threads.
static FORKED: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn is_forked() -> bool {
    FORKED.load(Relaxed)
}

#[inline]
pub fn started() -> Option<&'static Runtime> {
    RUNTIMES[GENERATION.load(Relaxed)].get().and_then(Option::as_ref).filter(|_| !is_forked())
}

/// Says whether HSA has been shut down. A child that is forked meanwhile starts a runtime of its own, if it may.
pub fn set_idle(is_idle: bool) {
    IS_IDLE.store(is_idle, Relaxed);
}

/// Says that the process has state that a forked child could not do without, such as threads.
#[inline]
pub fn forbid_restart() {
    if MAY_RESTART.load(Relaxed) {
        MAY_RESTART.store(false, Relaxed);
    }
}

extern "C" fn in_forked_child() {
    let generation = GENERATION.load(Relaxed);
    if RUNTIMES[generation].get().is_none() && generation > 0 {
        return;
    }
    if IS_IDLE.swap(false, Relaxed) && MAY_RESTART.load(Relaxed) && generation + 1 < RUNTIMES.len() {
        GENERATION.store(generation + 1, Relaxed);
    } else {
        FORKED.store(true, Relaxed);
    }
}

#[inline]
pub fn hip_has_started() -> bool {
    HIP_HAS_STARTED.load(Relaxed)
}

/// The runtime, if HIP shows any device.
pub fn runtime() -> Result<&'static Runtime> {
    if !hip_has_started() {
        forbid_restart();
        HIP_HAS_STARTED.store(true, Relaxed);
    }
    let runtime = start()?;
    Error::NoDevice.unless(!runtime.devices().is_empty())?;
    Ok(runtime)
}

/// Starts the runtime at the first call that needs it, which is when the environment is read.
pub fn start() -> Result<&'static Runtime> {
    if is_forked() {
        // Not `say`, whose lock another thread may have held at the fork.
        static TOLD: AtomicBool = AtomicBool::new(false);
        if !TOLD.swap(true, Relaxed) {
            diagnostics::print(
                "HIP cannot be used in a process that was forked after its first HIP call\n\
                 hint: fork before that call, or start a new program (in Python, use the `spawn` start method)",
            );
        }
        return Err(Error::NotInitialized);
    }
    let runtime = RUNTIMES[GENERATION.load(Relaxed)].get_or_init(|| {
        static HOOKS: Once = Once::new();
        HOOKS.call_once(|| {
            // SAFETY: the handler only uses atomics, and this library is never unloaded.
            unsafe { libc::pthread_atfork(None, None, Some(in_forked_child)) };
            exit::watch();
        });
        let runtime = Runtime::from_env(REGISTRY.clone()).map_err(diagnostics::say).ok()?;
        if runtime.hides_memory() {
            forbid_restart();
        }
        Some(runtime)
    });
    runtime.as_ref().ok_or(Error::NoDevice)
}

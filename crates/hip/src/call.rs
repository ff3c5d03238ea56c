//! The process's one runtime, and which call this thread is in.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock};

use anygpu_runtime::{Error, Registry, Result, Runtime, Soname, diagnostics};

use crate::shim::Entry;
use crate::tables;

pub static REGISTRY: LazyLock<Arc<Registry>> = LazyLock::new(Arc::default);
static RUNTIME: OnceLock<Option<Runtime>> = OnceLock::new();
/// Whether this process was forked from one whose runtime had started. It has none of that runtime's threads.
static FORKED: AtomicBool = AtomicBool::new(false);

/// A place in one soname's table.
#[derive(Clone, Copy)]
pub struct Call {
    pub soname: u32,
    pub index: usize,
}

thread_local! {
    pub static CURRENT: Cell<Call> = const { Cell::new(Call { soname: 7, index: 0 }) };
}

impl Call {
    /// Its soname, with that soname's symbols and their functions.
    pub fn library(self) -> (Soname, &'static [&'static str], &'static [Entry]) {
        match self.soname {
            5 => (Soname::V5, &tables::NAMES_5, &tables::ANYGPU_HIP_5),
            6 => (Soname::V6, &tables::NAMES_6, &tables::ANYGPU_HIP_6),
            _ => (Soname::V7, &tables::NAMES_7, &tables::ANYGPU_HIP_7),
        }
    }

    pub fn name(self) -> &'static str {
        self.library().1[self.index]
    }
}

pub fn soname() -> Soname {
    CURRENT.get().library().0
}

pub fn name() -> &'static str {
    CURRENT.get().name()
}

/// Whether the caller was compiled to give each thread its own default stream.
pub fn is_per_thread() -> bool {
    name().ends_with("_spt")
}

pub fn is_forked() -> bool {
    FORKED.load(Relaxed)
}

pub fn started() -> Option<&'static Runtime> {
    RUNTIME.get().and_then(Option::as_ref).filter(|_| !is_forked())
}

/// Starts the runtime at the first call that needs it, which is when the environment is read.
pub fn runtime() -> Result<&'static Runtime> {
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
    let runtime = RUNTIME.get_or_init(|| {
        extern "C" fn in_child() {
            FORKED.store(true, Relaxed);
        }
        // SAFETY: the handler only stores to an atomic, and this library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        crate::exit::prepare();
        Runtime::from_env(REGISTRY.clone()).map_err(diagnostics::say).ok()
    });
    runtime.as_ref().filter(|runtime| !runtime.devices().is_empty()).ok_or(Error::NoDevice)
}

/// The handler of every call that is not implemented.
pub fn refuse(runtime: &Runtime) -> Result<()> {
    Err(runtime.diagnostics().refuse(name()))
}

/// The handler of the calls that AMD's runtime does not support either. Nothing is missing, so nothing is said.
pub fn unsupported_by_amd(_: &Runtime) -> Result<()> {
    Err(Error::NotSupported)
}

/// Refuses one use of the current call.
pub fn refuse_use(runtime: &Runtime, what: &str) -> Error {
    runtime.diagnostics().refuse(format_args!("{} with {what}", name()))
}

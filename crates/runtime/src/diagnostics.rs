//! What the user sees of the runtime and does to it: messages, the log, the trace and injected faults.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use anygpu_backend as backend;
use anygpu_session::report::Reporter;
use anygpu_session::trace::{Span, Trace};
use anygpu_session::{Fault, Settings};
use parking_lot::Mutex;

use crate::Error;
use crate::failures::Failures;

/// Prints a message on stderr, unless this process already has.
pub fn say(message: impl Display) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let message = message.to_string();
    if SAID.lock().insert(message.clone()) {
        print(message);
    }
}

/// One write keeps a line whole among threads. A closed stderr must not disturb the program.
pub fn print(message: impl Display) {
    let _ = io::stderr().write_all(format!("anygpu: {message}\n").as_bytes());
}

pub struct Diagnostics {
    pub(crate) settings: Settings,
    pub(crate) reporter: Arc<Reporter>,
    pub failures: Failures,
    pub(crate) trace: Option<Trace>,
    allocations: AtomicU64,
    launches: AtomicU64,
}

impl Diagnostics {
    pub(crate) fn new(settings: Settings) -> anygpu_device::Result<Self> {
        let open = |path: &std::path::Path| {
            Trace::open(path).map_err(|why| anygpu_device::Error::new(format!("{}: {why}", path.display())))
        };
        let trace = settings.trace.as_deref().map(open).transpose()?;
        // SAFETY: the file is this process's own, in a private folder, and `anygpu run` only reads it.
        let reporter = Reporter::from_env(|file| Ok(Box::new(unsafe { memmap2::MmapMut::map_mut(file) }?)));
        let reporter = Arc::new(reporter);
        let failures = Failures::new(settings.suppress.clone(), reporter.clone());
        Ok(Self { settings, reporter, failures, trace, allocations: 0.into(), launches: 0.into() })
    }

    /// Refuses something that anygpu does not implement, by name.
    pub fn refuse(&self, what: impl Display) -> Error {
        say(format_args!("{what} is not implemented"));
        self.reporter.unimplemented(&what.to_string());
        Error::NotSupported
    }

    /// Tells the user why the code of `owner` cannot be loaded.
    pub(crate) fn reject(&self, owner: &str, why: impl Display) {
        say(&why);
        self.failures.add_returned(owner, why);
    }

    /// Tells the user of a back end's failure, and gives HIP's code for it.
    pub(crate) fn explain(&self, error: backend::Error) -> Error {
        say(&error);
        match error {
            backend::Error::OutOfMemory(_) => Error::OutOfMemory,
            backend::Error::BadCode(_) => Error::NoBinaryForGpu,
            backend::Error::IllegalAddress(_) => Error::IllegalAddress,
            backend::Error::Trap(_) => Error::LaunchFailure,
            backend::Error::Timeout(_) => Error::LaunchTimeOut,
            backend::Error::Unavailable(_) => Error::NotInitialized,
            backend::Error::Unsupported(what) => {
                self.reporter.unimplemented(&what);
                Error::NotSupported
            }
        }
    }

    pub(crate) fn count_allocation(&self) -> crate::Result<()> {
        Error::OutOfMemory.unless(!self.injects(Fault::Allocation(self.allocations.fetch_add(1, Relaxed) + 1)))
    }

    pub(crate) fn count_launch(&self) -> crate::Result<()> {
        Error::LaunchFailure.unless(!self.injects(Fault::Launch(self.launches.fetch_add(1, Relaxed) + 1)))
    }

    pub(crate) fn injects(&self, fault: Fault) -> bool {
        let injects = self.settings.faults.contains(&fault);
        if injects {
            say(format_args!("injected the fault {fault}"));
        }
        injects
    }

    /// Whether anything comes of [`Diagnostics::record_call`].
    pub fn records_calls(&self) -> bool {
        self.settings.log || self.trace.is_some()
    }

    pub fn record_call(&self, name: &str, arguments: String, result: String, start: SystemTime) {
        if self.settings.log {
            print(format_args!("{name}({arguments}) = {result}"));
        }
        if let Some(trace) = &self.trace {
            let track = crate::track::of_this_thread(|track| trace.name_track(track, "host thread"));
            self.span(track, "call", name, start, &[("arguments", arguments), ("result", result)]);
        }
    }

    /// Adds something that has just ended to the trace.
    pub(crate) fn span(&self, track: u64, category: &str, name: &str, start: SystemTime, details: &[(&str, String)]) {
        if let Some(trace) = &self.trace {
            let duration = start.elapsed().unwrap_or_default();
            trace.span(&Span { name, category, track, start, duration, details });
        }
    }
}

//! A point in a stream, which learns the time at which the stream passed it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::{Error, Result, Stream, diagnostics, thread};

pub(crate) struct Fence {
    stream: u64,
    passed: OnceLock<Instant>,
    /// The last stream that was made to wait for it under the null stream's rules.
    waiter: AtomicU64,
}

impl Fence {
    pub fn new(stream: &Stream) -> Arc<Self> {
        Arc::new(Self { stream: stream.id, passed: OnceLock::new(), waiter: 0.into() })
    }

    pub fn signal(&self) {
        self.passed.get_or_init(Instant::now);
    }

    pub fn time(&self) -> Option<Instant> {
        self.passed.get().copied()
    }

    pub fn wait(&self) -> Result<()> {
        if self.time().is_none() && thread::SERVING.get() == Some(self.stream) {
            diagnostics::say("a host function made a HIP call that waits for its own stream");
            return Err(Error::IllegalState);
        }
        if !soon(|| self.time().is_some()) {
            self.passed.wait();
        }
        Ok(())
    }

    /// Whether `stream` has yet to be made to wait for it. The caller holds that stream's lock.
    pub(super) fn claim_for(&self, stream: &Stream) -> bool {
        self.waiter.swap(stream.id, Relaxed) != stream.id
    }
}

/// Yields the core for about as long as a sleep and a wake-up would cost, and says whether `condition` came true.
pub(super) fn soon(condition: impl Fn() -> bool) -> bool {
    const PATIENCE: Duration = Duration::from_micros(50);
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        std::thread::yield_now();
    }
    true
}

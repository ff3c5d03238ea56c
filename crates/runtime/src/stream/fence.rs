//! A point in a stream, which learns the time at which the stream passed it.
//!
//! The stream's thread signals it, after finishing the work before it. An event's fence is left to the back end, if
//! that has markers: then neither its own stream's thread nor a waiting one's stops for it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anygpu_backend::{self as backend, Marker, Queue};
use anygpu_check::Clock;
use parking_lot::{Condvar, Mutex};

use super::{SERVING, Stream};
use crate::{Device, Error, Result};

pub(crate) struct StreamFence {
    /// The id of its stream's family.
    stream: u64,
    /// Under `--check`, what comes before it.
    pub(super) clock: Option<Clock>,
    /// Set once it is signalled or left to the back end.
    marked: OnceLock<Option<Marked>>,
    passed: OnceLock<Instant>,
    /// The last stream that was made to wait for it under the null stream's rules.
    waiter: AtomicU64,
    /// For a wait for `marked` that has a time limit.
    sleepers: (Mutex<()>, Condvar),
}

struct Marked {
    marker: Box<dyn Marker>,
    device: Arc<Device>,
}

impl StreamFence {
    pub fn new(stream: &Stream, clock: Option<Clock>) -> Arc<Self> {
        Arc::new(Self {
            stream: stream.family.id,
            clock,
            marked: OnceLock::new(),
            passed: OnceLock::new(),
            waiter: 0.into(),
            sleepers: Default::default(),
        })
    }

    pub fn signal(&self) {
        self.passed.get_or_init(Instant::now);
        self.set_marked(None);
    }

    /// Says whether it was not set before.
    fn set_marked(&self, marked: Option<Marked>) -> bool {
        let is_first = self.marked.set(marked).is_ok();
        drop(self.sleepers.0.lock());
        self.sleepers.1.notify_all();
        is_first
    }

    /// Says whether the back end took it. If the queue has failed, finishing it tells why.
    pub(super) fn leave_to(&self, queue: &mut dyn Queue, device: &Arc<Device>) -> bool {
        let marker = queue.mark().ok().flatten();
        marker.is_some_and(|marker| self.set_marked(Some(Marked { marker, device: device.clone() })))
    }

    fn marked(&self) -> Option<&Marked> {
        self.marked.get()?.as_ref()
    }

    pub fn is_passed(&self) -> bool {
        if self.passed.get().is_none()
            && let Some(Marked { marker, device }) = self.marked()
            && marker.is_passed().map_err(|error| device.fail(error)).unwrap_or(true)
        {
            self.signal();
        }
        self.passed.get().is_some()
    }

    /// It is negative if `start` came later.
    pub fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        Error::NotReady.unless(start.is_passed() && self.is_passed())?;
        if let Some((start, stop)) = start.marked().zip(self.marked()) {
            return stop.marker.milliseconds_since(&*start.marker).map_err(|error| stop.device.explain(error));
        }
        let (start, stop) = (*start.passed.wait(), *self.passed.wait());
        let seconds = stop.duration_since(start).as_secs_f64() - start.duration_since(stop).as_secs_f64();
        Ok((seconds * 1000.0) as f32)
    }

    /// Whether it waits for the host function that this thread is in.
    pub fn is_behind_this_thread(&self) -> bool {
        SERVING.get() == Some(self.stream) && !self.is_passed()
    }

    /// Waits no longer than `timeout` for its stream's thread to come to it, and says whether that has.
    pub fn is_reached_within(&self, timeout: Duration) -> bool {
        let is_reached = || self.marked.get().is_some();
        soon(is_reached)
            || !self.sleepers.1.wait_while_for(&mut self.sleepers.0.lock(), |()| !is_reached(), timeout).timed_out()
    }

    pub fn wait(&self) {
        if let Some(Marked { marker, device }) = self.pending_marker() {
            marker.wait().unwrap_or_else(|error| device.fail(error));
            self.signal();
        }
    }

    /// Holds back the queue's later work.
    pub(super) fn hold(&self, queue: &mut dyn Queue) -> backend::Result<()> {
        self.pending_marker().map_or(Ok(()), |marked| queue.wait_for(&*marked.marker))
    }

    /// Waits until it is signalled or left to the back end, and gives what remains to be waited for.
    fn pending_marker(&self) -> Option<&Marked> {
        soon(|| self.marked.get().is_some());
        self.marked.wait().as_ref().filter(|_| self.passed.get().is_none())
    }

    /// Whether `stream` has yet to be made to wait for it. The caller holds that stream's lock.
    pub(super) fn claim_for(&self, stream: &Stream) -> bool {
        self.waiter.swap(stream.id, Relaxed) != stream.id
    }
}

/// Yields the core for about as long as a sleep and a wake-up would cost, and says whether `condition` came true.
pub(super) fn soon(condition: impl Fn() -> bool) -> bool {
    const LONGEST_SPIN: Duration = Duration::from_micros(50);
    if condition() {
        return true;
    }
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > LONGEST_SPIN {
            return false;
        }
        std::thread::yield_now();
    }
    true
}

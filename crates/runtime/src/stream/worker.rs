//! A stream's queue of work and the thread that does it.
//!
//! Each stream has a thread of its own, so a kernel may spin until another stream's work is done. The thread starts
//! with the first work and ends after a while without any, so an idle stream costs only its memory.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anygpu_backend::{self as backend, Queue};
use parking_lot::{Condvar, Mutex};

use super::fence::soon;
use super::{SERVING, Stream, StreamFence, Work};
use crate::device::CURRENT_DEVICE;
use crate::{Error, Result, diagnostics};

const IDLE_LIFE: Duration = Duration::from_secs(1);
/// A submitter waits when this much is queued, as it does on AMD's queues of as many packets.
const MAX_WEIGHT: usize = 16384;

#[derive(Default)]
pub(super) struct Backlog {
    state: Mutex<State>,
    /// Of the pending work. It changes under the lock, and the thread watches it without.
    weight: AtomicUsize,
    has_work: Condvar,
    has_room: Condvar,
}

#[derive(Default)]
struct State {
    pending: Vec<Work>,
    /// Whether the thread is doing work that it took from `pending`.
    running: bool,
    /// The last work submitted, if that was a fence.
    tail: Option<Arc<StreamFence>>,
    thread: Thread,
}

#[derive(Default, PartialEq)]
enum Thread {
    #[default]
    Absent,
    Asleep,
    /// The stream is among its device's busy ones exactly in this state.
    Awake,
}

impl State {
    fn is_done(&self) -> bool {
        self.pending.is_empty() && !self.running || self.tail.as_ref().is_some_and(|fence| fence.is_passed())
    }
}

impl Backlog {
    pub fn is_done(&self) -> bool {
        self.state.lock().is_done()
    }

    fn append(&self, state: &mut State, work: Work) {
        state.tail = if let Work::Signal(fence) | Work::Record(fence) = &work { Some(fence.clone()) } else { None };
        self.weight.store(self.weight.load(Relaxed) + work.weight(), Relaxed);
        state.pending.push(work);
    }
}

impl Stream {
    /// Queues `work` behind waits for `turns`.
    pub(super) fn push(self: &Arc<Self>, turns: Vec<Arc<StreamFence>>, work: Work) -> Result<()> {
        let backlog = &self.backlog;
        let mut state = backlog.state.lock();
        while backlog.weight.load(Relaxed) >= MAX_WEIGHT && SERVING.get().is_none() {
            backlog.has_room.wait(&mut state);
        }
        if state.thread != Thread::Awake {
            if state.thread == Thread::Absent {
                self.start_thread()?;
            }
            state.thread = Thread::Awake;
            self.siblings.busy.lock().insert(self.id, self.clone());
            backlog.has_work.notify_one();
        }
        for fence in turns.into_iter().filter(|fence| fence.claim_for(self)) {
            backlog.append(&mut state, Work::Wait(fence));
        }
        backlog.append(&mut state, work);
        Ok(())
    }

    /// A fence after this stream's own work so far, unless all of that is done.
    pub(crate) fn unfinished(&self) -> Option<Arc<StreamFence>> {
        let mut state = self.backlog.state.lock();
        if state.is_done() {
            return None;
        }
        if state.tail.is_none() {
            self.backlog.append(&mut state, Work::Signal(StreamFence::new(self, None)));
        }
        state.tail.clone()
    }

    fn start_thread(self: &Arc<Self>) -> Result<()> {
        let stream = self.clone();
        let mut queue = self.device.take_queue()?;
        let serve = move || {
            SERVING.set(Some(stream.family.id));
            CURRENT_DEVICE.set(Some(stream.device.ordinal));
            stream.serve(&mut *queue);
            stream.device.return_queue(queue);
        };
        let started = std::thread::Builder::new()
            .name("anygpu stream".into())
            .stack_size(backend::THREAD_STACK_BYTES)
            .spawn(serve);
        started.map(drop).map_err(|why| {
            diagnostics::say(format_args!("cannot start a thread for a stream: {why}"));
            Error::OperatingSystem
        })
    }

    fn serve(&self, queue: &mut dyn Queue) {
        let mut batch = Vec::new();
        while self.next_batch(&mut batch) {
            for work in batch.drain(..) {
                self.guard(|| work.run(self, queue));
            }
            self.guard(|| queue.finish());
            *self.running.lock() = None;
        }
    }

    fn guard(&self, work: impl FnOnce() -> backend::Result<()>) {
        let bug = |_| Err(backend::Error::Trap("work in a stream stopped at a bug in anygpu".into()));
        if let Err(error) = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(bug) {
            self.fail(error);
        }
    }

    /// Blames the kernel that it started last, unless that is known to have ended well.
    pub(super) fn fail(&self, error: backend::Error) {
        let kernel = self.running.lock().take();
        self.device.fail_in(kernel.as_ref().map_or("", |kernel| &kernel.kernel().name), error);
    }

    /// Waits for work and takes all of it. Returns false when the thread should end.
    fn next_batch(&self, batch: &mut Vec<Work>) -> bool {
        let backlog = &self.backlog;
        let mut state = backlog.state.lock();
        state.running = false;
        if state.pending.is_empty() {
            // While this thread stays awake, a run of launches costs its submitter no system call.
            drop(state);
            soon(|| backlog.weight.load(Relaxed) > 0);
            state = backlog.state.lock();
        }
        if state.pending.is_empty() {
            state.thread = Thread::Asleep;
            self.siblings.busy.lock().remove(&self.id);
            backlog.has_work.wait_while_for(&mut state, |state| state.pending.is_empty(), IDLE_LIFE);
        }
        if state.pending.is_empty() {
            *state = State::default();
            return false;
        }
        mem::swap(batch, &mut state.pending);
        state.running = true;
        backlog.weight.store(0, Relaxed);
        backlog.has_room.notify_all();
        true
    }
}

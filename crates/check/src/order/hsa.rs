//! Order as HSA gives it: by signals, and by queues whose work is known only once a thread of theirs reads it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Clock, Purpose, Stream, Submitted, Use};
use crate::{Address, Checker, HostStack};

/// What the host knew when it handed some work over. Nothing is forgotten while one lives.
pub struct Announcement {
    checker: Arc<Checker>,
    known: Clock,
    stack: HostStack,
}

impl Announcement {
    /// The work starts, after all that its stream has come to follow.
    pub fn submit(self, stream: Stream, purpose: Purpose) -> Submitted {
        self.checker.submit_after(stream, purpose, Some(&self.known), self.stack.clone())
    }
}

impl Drop for Announcement {
    fn drop(&mut self) {
        self.checker.order.books.lock().announced -= 1;
    }
}

/// All that has come before the changes of a signal, and so comes before whoever looks at it.
pub struct SignalOrder {
    checker: Arc<Checker>,
    address: Address,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    causes: Clock,
    /// What the last change that was seen left.
    value: i64,
    is_public: bool,
}

impl SignalOrder {
    pub fn new(checker: Arc<Checker>, address: Address, value: i64) -> Self {
        Self { checker, address, state: Mutex::new(State { value, ..State::default() }) }
    }

    /// Says that it may be read without a call, through a pointer or by another process.
    pub fn make_public(&self) {
        let causes = {
            let mut state = self.state.lock();
            state.is_public = true;
            state.causes.clone()
        };
        self.checker.tell_host(&causes);
    }

    /// `change` is the doing of a stream, or else of the host. `load` gives the signal's value.
    pub fn change<T>(&self, by: Option<Stream>, load: impl Fn() -> i64, change: impl FnOnce() -> T) -> T {
        let cause =
            by.map_or_else(|| self.checker.host_clock(), |stream| self.checker.advance(stream, &Clock::default()));
        let mut state = self.state.lock();
        self.catch_up(&mut state, load());
        state.causes.join(&cause);
        if state.is_public {
            self.checker.tell_host(&cause);
        }
        self.tell_kernels(&cause);
        let result = change();
        state.value = load();
        result
    }

    /// A stream, or else the host, has read that value.
    pub fn note_look(&self, by: Option<Stream>, value: i64) {
        let mut state = self.state.lock();
        self.catch_up(&mut state, value);
        let causes = state.causes.clone();
        drop(state);
        match by {
            Some(stream) => _ = self.checker.advance(stream, &causes),
            None => self.checker.tell_host(&causes),
        }
    }

    /// A change that was not seen is the host's, or that of a kernel which the host has thereby heard of.
    fn catch_up(&self, state: &mut State, value: i64) {
        if value != state.value {
            state.causes.join(&self.checker.host_clock());
        }
    }

    /// A kernel may poll it as it would a flag.
    fn tell_kernels(&self, cause: &Clock) {
        let Some(record) = self.checker.ledger.holding(self.address) else { return };
        let serial = record.place(&record.state.lock()).serial;
        let timeline = &mut self.checker.order.books.lock().timeline;
        timeline.publish(cause, serial, Use::Write);
        timeline.publish(cause, serial, Use::Signal);
    }
}

impl Checker {
    /// It is called on the program's thread, whose stack it keeps.
    pub fn announce(self: &Arc<Self>) -> Announcement {
        let stack = HostStack::capture();
        let mut books = self.order.books.lock();
        books.announced += 1;
        Announcement { checker: self.clone(), known: books.timeline.host.clone(), stack }
    }

    fn host_clock(&self) -> Clock {
        self.order.books.lock().timeline.host.clone()
    }
}

//! One piece of a stream's work, from its submission to its end.

use std::cell::RefCell;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Clock;
use super::footprint::Footprint;
use crate::trail::Trail;
use crate::{Address, Checker, HostStack, Kernel};

#[derive(Clone, Copy)]
pub struct Stream {
    pub id: u64,
    pub device: usize,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Null,
    /// It takes turns with the null stream.
    Blocking,
    NonBlocking,
    /// It runs a branch of a graph.
    Branch,
    HsaQueue,
    /// One of HSA's copy engines, or a thread that copies through HSA.
    HsaCopies,
}

impl Role {
    pub(super) fn is_hsas(self) -> bool {
        matches!(self, Self::HsaQueue | Self::HsaCopies)
    }
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.role {
            Role::Null => write!(f, "the null stream"),
            Role::Blocking => write!(f, "stream {}", self.id),
            Role::NonBlocking => write!(f, "non-blocking stream {}", self.id),
            Role::Branch => write!(f, "a branch of a graph"),
            Role::HsaQueue => write!(f, "an HSA queue"),
            Role::HsaCopies => write!(f, "an HSA copy engine"),
        }
    }
}

#[derive(Clone, PartialEq)]
pub enum Purpose {
    Kernel,
    Copy,
    Fill,
    /// Of the allocation at this address, in stream order.
    Allocation(Address),
    Free(Address),
    /// Writes a word that others may wait for, or waits for one.
    Flag,
    /// A callback, or a meeting with another process. What it tells and learns there cannot be seen.
    Host,
}

pub struct Operation {
    pub stream: Stream,
    /// Higher than that of any earlier one.
    pub number: u64,
    pub purpose: Purpose,
    /// What streams, events and the host's waits put before it, and itself.
    pub clock: Clock,
    pub stack: HostStack,
    /// If AMD's runtime may start it before its turn: what the host knew, which is all that it then comes after.
    pub(super) earliest: Option<Clock>,
    pub(super) deeds: Mutex<Deeds>,
}

#[derive(Default)]
pub(super) struct Deeds {
    pub footprint: Footprint,
    pub kernel: Option<Kernel>,
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<Operation>>> = const { RefCell::new(None) };
}

impl Operation {
    /// The one that this thread performs.
    pub fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(|current| current.borrow().clone()).ok().flatten()
    }

    pub fn note_kernel(&self, kernel: &Kernel, trail: &Trail) {
        *self.deeds.lock() = Deeds { footprint: Footprint::of(trail), kernel: Some(kernel.clone()) };
    }

    pub(super) fn is_before(&self, clock: &Clock) -> bool {
        clock.covers(self.stream.id, self.number)
    }

    /// The range of the allocation that it makes or frees.
    pub(super) fn whole_allocation(&self, checker: &Checker) -> Option<(crate::ledger::Place, Range<Address>)> {
        let (Purpose::Allocation(address) | Purpose::Free(address)) = self.purpose else { return None };
        let record = checker.ledger.holding(address)?;
        let place = record.place(&record.state.lock());
        Some((place, record.range.clone()))
    }
}

/// An operation that is yet to end. Dropping it ends it.
pub struct Submitted {
    pub(super) checker: Arc<Checker>,
    pub(super) operation: Arc<Operation>,
}

impl Submitted {
    pub fn number(&self) -> u64 {
        self.operation.number
    }

    /// What the back end does within `work` counts as the operation's.
    pub fn perform<T>(self, work: impl FnOnce() -> T) -> T {
        if self.operation.purpose == Purpose::Host {
            self.checker.tell_host(&self.operation.clock);
        }
        // A thread that is ending may have lost its own variables.
        let swap = |new| CURRENT.try_with(|current| current.replace(new)).ok().flatten();
        let outer = swap(Some(self.operation.clone()));
        let result = work();
        swap(outer);
        result
    }
}

impl Drop for Submitted {
    fn drop(&mut self) {
        self.checker.finish(&self.operation);
    }
}

//! What streams tell the checker of their order. It hears of every wait, also of one that had nothing to wait for.

use std::sync::Arc;

use anygpu_check::{self as check, Awaited, Clock, Purpose, Role};

use super::{Stream, StreamFence, Work};
use crate::{Address, Device, Result};

impl Work {
    fn purpose(&self) -> Option<Purpose> {
        match self {
            Self::Kernel(_) => Some(Purpose::Kernel),
            Self::Copy(..) => Some(Purpose::Copy),
            Self::Fill(_) => Some(Purpose::Fill),
            Self::Host(_) => Some(Purpose::Host),
            Self::Value(_) => Some(Purpose::Flag),
            Self::Wait(_) | Self::Signal(_) | Self::Record(_) | Self::Always(_) | Self::Checked(..) => None,
        }
    }

    /// What it is given that may be an address.
    fn addresses(&self) -> Vec<Address> {
        match self {
            Self::Kernel(launch) => launch.arguments().as_chunks().0.iter().copied().map(u64::from_le_bytes).collect(),
            Self::Copy(transfer, _) => transfer.addresses().collect(),
            Self::Fill(fill) => fill.address().into_iter().collect(),
            _ => Vec::new(),
        }
    }
}

impl Stream {
    fn for_checker(&self) -> check::Stream {
        let role = match self.is_blocking() {
            _ if self.is_null => Role::Null,
            _ if self.id != self.family.id => Role::Branch,
            true => Role::Blocking,
            false => Role::NonBlocking,
        };
        check::Stream { id: self.id, device: self.device.ordinal, role }
    }

    /// Gives the work, as the checker's next operation in this stream, to `start`.
    pub(crate) fn start_checked(&self, work: Work, start: impl FnOnce(Work) -> Result<()>) -> Result<()> {
        let Some((checker, purpose)) = self.device.platform.checker.as_ref().zip(work.purpose()) else {
            return start(work);
        };
        let uses_host_memory = work.addresses().into_iter().any(|address| checker.ledger.is_the_hosts(address));
        let submitted = checker.submit(self.for_checker(), purpose);
        let number = submitted.number();
        start(Work::Checked(Box::new(work), submitted))?;
        if uses_host_memory {
            checker.let_finish(number);
        }
        Ok(())
    }

    /// Queues work whose purpose it does not show itself.
    pub(crate) fn enqueue_as(self: &Arc<Self>, purpose: Purpose, work: Work) -> Result<()> {
        match &self.device.platform.checker {
            Some(checker) => self.enqueue(Work::Checked(Box::new(work), checker.submit(self.for_checker(), purpose))),
            None => self.enqueue(work),
        }
    }

    /// An allocation in stream order, which needs no work.
    pub(crate) fn note_allocation(&self, address: Address) {
        if let Some(checker) = &self.device.platform.checker {
            checker.submit(self.for_checker(), Purpose::Allocation(address)).perform(|| ());
        }
    }

    pub(crate) fn note_early_start(&self) {
        self.device.platform.tell(|checker| checker.note_early_start(self.for_checker()));
    }

    /// Under `--check`, the point after its work so far.
    pub(super) fn clock(&self) -> Option<Clock> {
        Some(self.device.platform.checker.as_ref()?.advance(self.for_checker(), &Clock::default()))
    }

    pub(super) fn note_following(&self, awaited: Option<&Clock>) {
        if let Some(clock) = awaited {
            self.device.platform.tell(|checker| _ = checker.advance(self.for_checker(), clock));
        }
    }

    /// The host knows that its work so far is done.
    pub(crate) fn note_done(&self, with_predecessors: bool) {
        let awaited = if with_predecessors { Awaited::Turn } else { Awaited::Stream };
        self.device.platform.tell(|checker| checker.note_wait(awaited(self.for_checker())));
    }
}

impl Device {
    /// The host knows that the work of all its streams is done.
    pub(crate) fn note_done(&self) {
        self.platform.tell(|checker| checker.note_wait(Awaited::Device(self.ordinal)));
    }

    /// The host knows that a fence is passed.
    pub(crate) fn note_passed(&self, fence: Option<&Arc<StreamFence>>) {
        if let Some(clock) = fence.and_then(|fence| fence.clock.as_ref()) {
            self.platform.tell(|checker| checker.note_wait(Awaited::Point(clock)));
        }
    }
}

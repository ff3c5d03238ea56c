//! Sees the host write device memory through its own pointer, as a large BAR or an integrated GPU allows.
//!
//! Fresh memory is zero, so only zeros need that. Before a device first uses an allocation, the system tells which pages
//! have been touched. Afterwards, pages with unwritten bytes trap writes whenever all devices are idle.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anygpu_session::Check;
use parking_lot::Mutex;

use crate::ledger::{Place, Record, State};
use crate::{ALLOCATION_GRAIN, Address, Checker, Trap};

/// Each splits a mapping, and a process may have only so many.
const MOST_TRAPS: usize = 1024;

#[derive(Default)]
pub struct HostWrites {
    /// The allocations that devices have used since they were last idle, and that then had unwritten bytes.
    used: Mutex<BTreeSet<Address>>,
    traps: AtomicUsize,
}

impl Checker {
    /// Comes before any use of an allocation by a device.
    pub(crate) fn start_use(&self, record: &Record, state: &mut State) -> Place {
        if std::mem::take(&mut state.is_fresh) && state.live {
            for pages in self.memory().touched(record.range.clone()) {
                state.written.insert(pages);
            }
        }
        if !state.is_in_use {
            self.lift_write_trap(record, state);
            state.is_in_use = record.unwritten_extent(state).is_some();
            if state.is_in_use {
                self.host_writes.used.lock().insert(record.range.start);
            }
        }
        record.place(state)
    }

    /// Comes when no device has work.
    pub(crate) fn trap_host_writes(&self) {
        // With that check, the host cannot touch a discrete device's memory unseen.
        let may_trap = !self.checks.has(Check::Host) && self.memory().page_bytes() == ALLOCATION_GRAIN;
        let used = std::mem::take(&mut *self.host_writes.used.lock());
        for record in used.into_iter().filter_map(|address| self.ledger.holding(address)) {
            let mut state = record.state.lock();
            let was_in_use = std::mem::take(&mut state.is_in_use);
            let Some(bytes) = record.unwritten_extent(&state).filter(|_| was_in_use && may_trap) else { continue };
            if self.host_writes.traps.load(Relaxed) < MOST_TRAPS {
                self.host_writes.traps.fetch_add(1, Relaxed);
                let first_page = bytes.start / ALLOCATION_GRAIN * ALLOCATION_GRAIN;
                let pages = first_page..bytes.end.next_multiple_of(ALLOCATION_GRAIN);
                state.was_trapped = true;
                self.memory().set_trap(pages.clone(), Trap::Writes);
                state.write_trap = Some(pages);
            }
        }
    }

    /// Which bytes the host writes cannot be seen, so all count as written.
    pub(crate) fn note_host_write(&self, record: &Record) {
        let mut state = record.state.lock();
        self.lift_write_trap(record, &mut state);
        state.written.insert(record.range.clone());
    }

    pub(crate) fn lift_write_trap(&self, record: &Record, state: &mut State) {
        if std::mem::take(&mut state.is_in_use) {
            self.host_writes.used.lock().remove(&record.range.start);
        }
        if let Some(pages) = state.write_trap.take() {
            self.memory().set_trap(pages, Trap::Nothing);
            self.host_writes.traps.fetch_sub(1, Relaxed);
        }
    }
}

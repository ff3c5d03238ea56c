//! The memory of allocation nodes.
//!
//! Its addresses are fixed when the node is added. It is allocated each time the node runs, and then outlives the
//! launch and the graph, until a free node or a free call.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anygpu_backend as backend;
use parking_lot::Mutex;

use super::{Allocation, Allocations, Kind};
use crate::memory::{Reservation, footprint};
use crate::{Address, Device, Error, Protection, Result};

pub struct GraphMemory {
    pub device: Arc<Device>,
    pub bytes: u64,
    /// Which devices, by ordinal, were given access.
    pub access: Vec<(usize, Protection)>,
    reservation: Reservation,
    book: &'static Allocations,
    has_free_node: AtomicBool,
    /// Itself, while it is allocated.
    allocated: Mutex<Option<Arc<GraphMemory>>>,
}

impl GraphMemory {
    /// Its addresses are in the book from now until it is dropped.
    pub(crate) fn new(
        book: &'static Allocations,
        device: &Arc<Device>,
        reservation: Reservation,
        bytes: u64,
        access: Vec<(usize, Protection)>,
    ) -> Arc<Self> {
        let (has_free_node, allocated) = Default::default();
        let memory = Self { device: device.clone(), bytes, access, reservation, book, has_free_node, allocated };
        let memory = Arc::new(memory);
        book.insert(Allocation::new(Kind::Graph(Arc::downgrade(&memory)), memory.address(), bytes, device.ordinal));
        memory
    }

    /// Only the first node that would free it may.
    pub(crate) fn claim_free_node(&self) -> bool {
        !self.has_free_node.swap(true, Relaxed)
    }

    pub fn address(&self) -> Address {
        self.reservation.address
    }

    pub(crate) fn is_allocated(&self) -> bool {
        self.allocated.lock().is_some()
    }

    /// Enters it in the books. What this returns makes the memory usable, in stream order.
    pub(crate) fn allocate(self: Arc<Self>) -> Result<Box<dyn FnOnce() -> backend::Result<()> + Send>> {
        let mut allocated = self.allocated.lock();
        Error::InvalidValue.unless(allocated.is_none())?;
        self.device.platform.diagnostics.count_allocation()?;
        self.device.graph_pool.take(footprint(self.bytes))?;
        let memory = allocated.insert(self.clone()).clone();
        Ok(Box::new(move || memory.reservation.commit()))
    }

    /// Takes it off the books. What this returns gives up its contents, in stream order.
    pub(crate) fn retire(&self) -> Result<Box<dyn FnOnce() + Send>> {
        let memory = self.allocated.lock().take().ok_or(Error::InvalidValue)?;
        self.device.platform.tell(|checker| checker.ledger.note_free(self.address()));
        self.device.graph_pool.give(footprint(self.bytes));
        Ok(Box::new(move || memory.reservation.decommit()))
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        self.book.remove_at(self.address());
    }
}

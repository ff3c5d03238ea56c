//! The memory of allocation nodes.
//!
//! Its addresses are fixed when the node is added. It is allocated each time the node runs, and then outlives the
//! launch and the graph, until a free node or a free call.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anygpu_backend::{self as backend, Placement};
use parking_lot::Mutex;

use super::{Graph, Node};
use crate::memory::{Allocation, Kind, Reservation, footprint};
use crate::{Address, Device, Error, Handle, Operation, Protection, Result, Runtime};

pub struct GraphMemory {
    pub device: Arc<Device>,
    pub bytes: u64,
    /// Which devices, by ordinal, were given access.
    pub access: Vec<(usize, Protection)>,
    reservation: Reservation,
    has_free_node: AtomicBool,
    /// Itself, while it is allocated.
    allocated: Mutex<Option<Arc<GraphMemory>>>,
}

impl GraphMemory {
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
        self.device.platform.allocations.remove_at(self.address());
    }
}

impl Graph {
    /// Applies the rules for a node that is about to be added, if it is a memory node.
    pub(super) fn note_memory_node(&mut self, operation: &Operation) -> Result<()> {
        if !operation.is_memory_node() {
            return Ok(());
        }
        Error::NotSupported.unless(self.parent.is_none())?;
        if let Operation::Free(memory) = operation {
            Error::InvalidValue.unless(!memory.has_free_node.swap(true, Relaxed))?;
        }
        self.has_memory_nodes = true;
        Ok(())
    }
}

impl Runtime {
    pub fn add_allocation_node(
        &self,
        graph: Handle<Graph>,
        after: &[Handle<Node>],
        device: &Arc<Device>,
        bytes: u64,
        access: Vec<(usize, Protection)>,
    ) -> Result<(Handle<Node>, Address)> {
        self.graphs.0.lock().graph(graph)?;
        Error::InvalidValue.unless(bytes != 0 && access.len() <= self.devices.len())?;
        Error::OutOfMemory.unless(bytes <= device.profile.memory_bytes)?;
        let memory = self.reserve_graph_memory(device, bytes, access)?;
        let address = memory.address();
        Ok((self.graphs.add_node(graph, after, Operation::Allocate(memory))?, address))
    }

    fn reserve_graph_memory(
        &self,
        device: &Arc<Device>,
        bytes: u64,
        access: Vec<(usize, Protection)>,
    ) -> Result<Arc<GraphMemory>> {
        let reservation = Reservation::new(device, Placement::Device(device.index), bytes)?;
        let granted = access.clone();
        self.platform.grant(reservation.address, move |device| Some(granted.iter().find(|one| one.0 == device)?.1));
        let (has_free_node, allocated) = Default::default();
        let memory = GraphMemory { device: device.clone(), bytes, access, reservation, has_free_node, allocated };
        let memory = Arc::new(memory);
        let kind = Kind::Graph(Arc::downgrade(&memory));
        self.platform.allocations.insert(Allocation::new(kind, memory.address(), bytes, device.ordinal));
        Ok(memory)
    }

    /// The graph memory that starts at an address, allocated or not.
    pub fn graph_memory(&self, address: Address) -> Result<Arc<GraphMemory>> {
        let found = self.platform.allocations.find(address).filter(|allocation| allocation.address == address);
        found.and_then(|allocation| allocation.graph_memory()).ok_or(Error::InvalidValue)
    }
}

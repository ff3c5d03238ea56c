//! Launching executables, and the memory of allocation nodes.

use std::sync::Arc;

use anygpu_backend::Placement;
use anygpu_check::Purpose;

use crate::graph::{GraphLaunch, enqueue_branches};
use crate::stream::Work;
use crate::{
    Address, Device, Error, Executable, Graph, GraphMemory, Handle, Node, Operation, Protection, Result, Runtime,
    Stream,
};

impl Runtime {
    pub fn launch_graph(&self, handle: Handle<Executable>, stream: &Arc<Stream>) -> Result<()> {
        let GraphLaunch { operations, schedule, user_objects, leaves_memory } = self.graphs.prepare_launch(handle)?;
        self.note_left_out(stream, "the launch of a graph");
        stream.device.health()?;
        if operations.is_empty() {
            return Ok(());
        }
        let mut allocated = Vec::new();
        let mut enqueue = |stream: &Arc<Stream>, operation: Operation| {
            if let Operation::Copy(transfer) = &operation {
                self.platform.tell(|checker| transfer.pageable.iter().for_each(|side| checker.check_pageable(side)));
            }
            let memory = if let Operation::Allocate(memory) = &operation { Some(memory.clone()) } else { None };
            self.enqueue(stream, operation).map(|()| allocated.extend(memory))
        };
        let result = match schedule {
            None => operations.into_iter().try_for_each(|(_, operation)| enqueue(stream, operation)),
            Some(schedule) => enqueue_branches(stream, operations, &schedule, enqueue),
        };
        if result.is_err() {
            // A launch that ran out of memory leaves nothing allocated, so that it can be tried again.
            for memory in allocated.into_iter().filter(|memory| memory.is_allocated()) {
                self.enqueue(stream, Operation::Free(memory))?;
            }
        } else if leaves_memory {
            self.graphs.note_left_memory(handle);
        }
        if !user_objects.is_empty() {
            stream.enqueue_as(Purpose::Host, Work::always(move || drop(user_objects)))?;
        }
        result
    }

    pub fn add_allocation_node(
        &self,
        graph: Handle<Graph>,
        after: &[Handle<Node>],
        device: &Arc<Device>,
        bytes: u64,
        access: Vec<(usize, Protection)>,
    ) -> Result<(Handle<Node>, Address)> {
        self.graphs.check(graph)?;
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
        let reservation = self.reserve(device, Placement::Device(device.index), bytes)?;
        let granted = access.clone();
        self.platform.grant(reservation.address, move |device| Some(granted.iter().find(|one| one.0 == device)?.1));
        Ok(GraphMemory::new(self.allocations, device, reservation, bytes, access))
    }

    /// The graph memory that starts at an address, allocated or not.
    pub fn graph_memory(&self, address: Address) -> Result<Arc<GraphMemory>> {
        let found = self.allocations.find(address).filter(|allocation| allocation.address == address);
        found.and_then(|allocation| allocation.graph_memory()).ok_or(Error::InvalidValue)
    }
}

//! Who waits for a copy or fill. Several calls with no `Async` in their names return early on AMD's runtime.

use std::sync::Arc;

use crate::stream::Work;
use crate::{Device, Direction, Extent, Fill, Operation, Result, Runtime, Stream, Transfer};

/// An asynchronous copy from pageable memory returns early, as AMD's does, if it fits a staging buffer of this size.
const STAGING_BYTES: u64 = 1 << 20;

impl Runtime {
    /// Copies one row. The host does not wait for a copy within one device, and that device's null stream orders it too.
    pub fn copy(&self, stream: &Arc<Stream>, transfer: Transfer) -> Result<()> {
        if let Some([to, from]) = transfer.places
            && let Some(owner) = to.device.filter(|&owner| from.device == Some(owner))
            && !(to.syncs_operations && from.syncs_operations)
        {
            return self.copy_early(stream, transfer, &[&self.devices[owner]]);
        }
        self.copy_now(stream, transfer)
    }

    /// A copy of two or three dimensions goes by what the program says of its sides, and not by where they are.
    /// If the call `infers`, where they are counts when the program says nothing.
    pub fn copy_pitched(
        &self,
        stream: &Arc<Stream>,
        transfer: Transfer,
        names_devices: bool,
        infers: bool,
    ) -> Result<()> {
        let infers = infers && transfer.request.direction == Direction::Inferred;
        let finds_devices = infers && transfer.places.iter().flatten().all(|place| place.device.is_some());
        if names_devices || finds_devices {
            self.copy_early(stream, transfer, &[])
        } else {
            self.copy_now(stream, transfer)
        }
    }

    /// Copies in the order of the null streams of both devices, and of the current one.
    pub fn copy_between(&self, devices: [&Arc<Device>; 2], transfer: Transfer) -> Result<()> {
        self.copy_early(&self.streams_of(self.current_device()).null_stream(), transfer, &devices)
    }

    /// `others` are devices whose null streams it takes its turn in too.
    fn copy_early(&self, stream: &Arc<Stream>, transfer: Transfer, others: &[&Arc<Device>]) -> Result<()> {
        let others = others.iter().filter(|device| device.ordinal != stream.device.ordinal);
        let others: Vec<_> = others.map(|device| self.streams_of(device).null_stream()).collect();
        transfer.check_live()?;
        others.iter().try_for_each(|other| stream.follow(other))?;
        if transfer.places.iter().flatten().any(|place| place.is_pageable()) {
            return self.copy_now(stream, transfer);
        }
        let transfer = Arc::new(transfer);
        self.start(stream, Operation::Copy(transfer.clone()), Work::Copy(transfer, None))?;
        others.iter().try_for_each(|other| other.follow(stream))
    }

    /// It also comes after the null stream of any other device whose memory it uses.
    fn copy_now(&self, stream: &Arc<Stream>, transfer: Transfer) -> Result<()> {
        transfer.check_live()?;
        let owners = transfer.places.iter().flatten().filter_map(|place| place.device);
        for owner in owners.filter(|&owner| owner != stream.device.ordinal) {
            stream.follow(&self.device_streams[owner].null_stream())?;
        }
        self.run_now(stream, Work::Copy(Arc::new(transfer), None))
    }

    /// The host does not wait for a fill from the start of a device's allocation. AMD's runtime also has the attribute
    /// that asks for waiting the wrong way round.
    pub fn fill(&self, stream: &Arc<Stream>, fill: Fill) -> Result<()> {
        fill.check_live()?;
        let is_row = fill.request.extent == Extent::linear(fill.request.extent.row_bytes);
        let returns_early = fill.place.is_none_or(|to| to.starts_coarse_memory || is_row && to.syncs_operations);
        let fill = Arc::new(fill);
        if returns_early {
            self.start(stream, Operation::Fill(fill.clone()), Work::Fill(fill))
        } else {
            self.run_now(stream, Work::Fill(fill))
        }
    }

    /// Queues an operation. With nothing to wait for, its work is done here instead, as by a very fast device.
    fn start(&self, stream: &Arc<Stream>, operation: Operation, work: Work) -> Result<()> {
        stream.device.health()?;
        if stream.is_idle() { stream.run_here(work) } else { self.submit_uncaptured(stream, operation) }
    }

    /// The program may reuse pageable memory as soon as this returns, so such a copy is staged or waited for.
    /// AMD's runtime also waits for a row that goes from pinned memory to pinned memory. No capture takes it.
    pub fn copy_async(&self, stream: &Arc<Stream>, transfer: Transfer) -> Result<()> {
        transfer.check_live()?;
        let Some([to, from]) = transfer.places else { return Ok(()) };
        let Extent { row_bytes, rows, slices } = transfer.request.extent;
        let stays_on_host = to.device.is_none() && from.device.is_none() && to.owner == from.owner;
        if to.owner.is_some() && from.owner.is_some() && !(stays_on_host && (rows, slices) == (1, 1)) {
            self.submit_uncaptured(stream, Operation::Copy(Arc::new(transfer)))
        } else if to.device == Some(stream.device.ordinal)
            && (rows, slices) == (1, 1)
            && row_bytes <= STAGING_BYTES
            // To the checker, a copy that is waited for would be in order with all that follows.
            && (!stream.is_idle() || self.platform.checker.is_some())
            && !self.platform.variables.copies.after
        {
            stream.device.health()?;
            // SAFETY: the source is pageable, and `prepare_copy` had its caller's word for it.
            let source = unsafe { std::slice::from_raw_parts(from.region.address as *const u8, row_bytes as usize) };
            stream.enqueue(Work::Copy(Arc::new(transfer), Some(source.into())))
        } else {
            self.copy_now(stream, transfer)
        }
    }

    pub fn fill_async(&self, stream: &Arc<Stream>, fill: Fill) -> Result<()> {
        if self.captures.includes(stream)? { fill.check_for_node() } else { fill.check_live() }?;
        self.submit(stream, Operation::Fill(Arc::new(fill)))
    }
}

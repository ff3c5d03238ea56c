//! Copies and fills: checking them against the book, and carrying them out.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anygpu_backend::{self as backend, Queue};
use anygpu_session::Fault;

use super::{Allocation, Kind};
use crate::{Address, Error, Extent, Operation, Pitched, Protection, Result, Runtime, Stream};

/// What the program says of a copy. The addresses decide where the bytes really are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    HostToHost,
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    Inferred,
}

/// A position in a pitched array.
#[derive(Clone, Copy, Debug, Default)]
pub struct Side {
    pub base: Address,
    /// In bytes, rows and slices.
    pub offset: [u64; 3],
    pub pitch: u64,
    /// Kept for the program to read back.
    pub width: u64,
    pub rows_per_slice: u64,
}

impl Side {
    pub fn pitched(base: Address, pitch: u64, rows_per_slice: u64) -> Self {
        Self { base, offset: [0; 3], pitch, width: pitch, rows_per_slice }
    }

    /// Where `extent` lies, and how many bytes it spans from there.
    fn locate(&self, extent: Extent) -> Result<(Pitched, u64)> {
        let [x, y, z] = self.offset;
        Error::InvalidValue.unless(self.base != 0)?;
        if extent.rows > 1 || extent.slices > 1 {
            Error::InvalidPitchValue.unless(extent.row_bytes <= self.pitch)?;
            Error::InvalidValue.unless(x <= self.pitch - extent.row_bytes)?;
        }
        Error::InvalidValue.unless(extent.slices == 1 || y.saturating_add(extent.rows) <= self.rows_per_slice)?;
        let locate = || {
            let slice_pitch = self.pitch.checked_mul(self.rows_per_slice)?;
            let distance = |x: u64, y: u64, z: u64| {
                x.checked_add(y.checked_mul(self.pitch)?)?.checked_add(z.checked_mul(slice_pitch)?)
            };
            let address = self.base.checked_add(distance(x, y, z)?)?;
            let span = distance(extent.row_bytes, extent.rows - 1, extent.slices - 1)?;
            address.checked_add(span)?;
            Some((Pitched { address, row_pitch: self.pitch, slice_pitch }, span))
        };
        locate().ok_or(Error::InvalidValue)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct CopyRequest {
    pub to: Side,
    pub from: Side,
    pub extent: Extent,
    pub direction: Direction,
}

impl CopyRequest {
    pub fn linear(to: Address, from: Address, bytes: u64, direction: Direction) -> Self {
        let side = |base| Side::pitched(base, bytes, 1);
        Self { to: side(to), from: side(from), extent: Extent::linear(bytes), direction }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct FillRequest {
    pub to: Side,
    pub value: u32,
    /// 1, 2 or 4: how many of the value's low bytes repeat.
    pub element_bytes: u32,
    pub extent: Extent,
}

/// One side of a copy or fill, found in the book.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub region: Pitched,
    /// The ordinal of the device that it was allocated or pinned on. Pageable memory has none.
    pub owner: Option<usize>,
    /// Of its allocation.
    bytes: u64,
    /// The width and height of its allocation, if that was pitched.
    plane: Option<[u64; 2]>,
    /// The ordinal of the device whose memory it is.
    pub device: Option<usize>,
    /// Whether the program has set `HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS`.
    pub syncs_operations: bool,
    /// Whether it is the start of a device's memory that is not fine-grained.
    pub starts_coarse_memory: bool,
    /// Graph memory that is not allocated now, which only a graph's nodes may use.
    dormant: bool,
}

impl Place {
    pub fn is_pageable(&self) -> bool {
        self.owner.is_none()
    }
}

/// A copy that has been checked.
pub struct Transfer {
    pub request: CopyRequest,
    /// To and from. An empty copy has none.
    pub(super) places: Option<[Place; 2]>,
    corrupt: bool,
    /// Under `--check`, its sides in plain host memory.
    pub(crate) pageable: Vec<anygpu_check::Pageable>,
}

/// A fill that has been checked.
pub struct Fill {
    pub request: FillRequest,
    pub(super) place: Option<Place>,
}

fn is_empty(extent: Extent) -> bool {
    extent.row_bytes == 0 || extent.rows == 0 || extent.slices == 0
}

impl Transfer {
    /// `staged` stands in for the source, and must outlive the queue's work.
    pub(crate) fn run(&self, queue: &mut dyn Queue, staged: Option<&[u8]>) -> backend::Result<()> {
        let Some([to, from]) = self.places else { return Ok(()) };
        let from = staged.map_or(from.region, |bytes| Pitched::linear(bytes.as_ptr() as Address));
        // SAFETY: `prepare_copy` found both sides in the book, whose memory is not released under queued work, or had
        // its caller's word for them.
        unsafe {
            if self.corrupt {
                corrupt_copy(queue, to.region, from, self.request.extent)
            } else {
                queue.copy(to.region, from, self.request.extent)
            }
        }
    }

    pub(crate) fn addresses(&self) -> impl Iterator<Item = Address> {
        self.places.iter().flatten().map(|place| place.region.address)
    }

    pub(crate) fn name(&self) -> &'static str {
        match self.places.map(|places| places.map(|place| place.device)) {
            Some([Some(to), Some(from)]) if to != from => "copy between devices",
            Some([Some(_), Some(_)]) => "copy within a device",
            Some([Some(_), None]) => "copy to device",
            Some([None, Some(_)]) => "copy to host",
            Some([None, None]) | None => "copy on the host",
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.places.is_none()
    }

    /// A node of one row that has one pageable side must say which, or leave it to be inferred.
    pub fn check_direction_for_node(&self) -> Result<()> {
        let needed = match self.places.map(|places| places.map(|place| place.is_pageable())) {
            Some([false, true]) => Direction::HostToDevice,
            Some([true, false]) => Direction::DeviceToHost,
            _ => return Ok(()),
        };
        Error::InvalidValue.unless([needed, Direction::Inferred].contains(&self.request.direction))
    }

    /// A pitched copy takes the program's word that a side is a device's, which pageable memory cannot be.
    pub fn check_direction_for_pitch(&self) -> Result<()> {
        let Some([to, from]) = self.places else { return Ok(()) };
        Error::InvalidValue.unless(match self.request.direction {
            Direction::HostToDevice => !to.is_pageable(),
            Direction::DeviceToHost => !from.is_pageable(),
            Direction::DeviceToDevice => !to.is_pageable() && !from.is_pageable(),
            Direction::HostToHost | Direction::Inferred => true,
        })
    }

    pub(super) fn check_live(&self) -> Result<()> {
        Error::InvalidValue.unless(!self.places.iter().flatten().any(|place| place.dormant))
    }
}

/// Delivers every byte inverted, so that no test's data comes out right by luck.
///
/// # Safety
/// As for [`Queue::copy`].
unsafe fn corrupt_copy(queue: &mut dyn Queue, to: Pitched, from: Pitched, extent: Extent) -> backend::Result<()> {
    let mut bytes = vec![0_u8; (extent.row_bytes * extent.rows * extent.slices) as usize];
    let packed =
        |address| Pitched { address, row_pitch: extent.row_bytes, slice_pitch: extent.row_bytes * extent.rows };
    // SAFETY: the caller vouches for `to` and `from`, and the queue is finished while `bytes` lives.
    unsafe {
        queue.copy(packed(bytes.as_mut_ptr() as Address), from, extent).and(queue.finish())?;
        for byte in bytes.iter_mut() {
            *byte = !*byte;
        }
        queue.copy(to, packed(bytes.as_ptr() as Address), extent).and(queue.finish())
    }
}

impl Fill {
    pub(crate) fn run(&self, queue: &mut dyn Queue) -> backend::Result<()> {
        let Some(place) = self.place else { return Ok(()) };
        let pattern = &self.request.value.to_le_bytes()[..self.request.element_bytes as usize];
        // SAFETY: `prepare_fill` found the region in the book, whose memory is not released under queued work.
        unsafe { queue.fill(place.region, pattern, self.request.extent) }
    }

    pub(crate) fn address(&self) -> Option<Address> {
        self.place.map(|place| place.region.address)
    }

    /// A node is not empty, and its pitch must fit the allocation even if it has one row.
    pub fn check_for_node(&self) -> Result<()> {
        let FillRequest { to, extent, .. } = self.request;
        Error::InvalidValue.unless(self.place.is_some_and(|place| to.pitch.saturating_mul(extent.rows) <= place.bytes))
    }

    /// In an executable, a fill stays on its device, and one of several rows keeps its shape.
    /// In a graph, it takes several rows only within a pitched allocation.
    pub(crate) fn may_become(&self, new: &Self, in_executable: bool) -> bool {
        let Extent { row_bytes, rows, .. } = new.request.extent;
        if in_executable {
            let owner = |fill: &Self| fill.place.map(|place| place.owner);
            owner(self) == owner(new) && (rows == 1 || self.request.extent == new.request.extent)
        } else {
            rows == 1
                || new
                    .place
                    .and_then(|place| place.plane)
                    .is_some_and(|[width, height]| row_bytes <= width && rows <= height)
        }
    }

    pub(super) fn check_live(&self) -> Result<()> {
        Error::InvalidValue.unless(!self.place.is_some_and(|place| place.dormant))
    }
}

impl Runtime {
    /// # Safety
    /// A side that HIP did not allocate is the process's own memory, and stays valid for as long as the copy may run.
    pub unsafe fn prepare_copy(&self, request: CopyRequest) -> Result<Transfer> {
        if is_empty(request.extent) {
            return Ok(Transfer { request, places: None, corrupt: false, pageable: Vec::new() });
        }
        let to = self.place(&request.to, request.extent, Protection::ReadWrite)?;
        let from = self.place(&request.from, request.extent, Protection::Read)?;
        let names_a_device = !matches!(request.direction, Direction::HostToHost | Direction::Inferred);
        let unreachable = to.is_pageable() && from.is_pageable() && !self.current_device().reaches_pageable_memory();
        Error::InvalidValue.unless(!(names_a_device && unreachable))?;
        let between_devices = to.device.zip(from.device).is_some_and(|(to, from)| to != from);
        let corrupt = between_devices && self.diagnostics().injects(Fault::PeerCopy);
        let watch = |side: Place| self.platform.checker.as_ref()?.watch_pageable(side.region.address);
        let pageable = [to, from].into_iter().filter(Place::is_pageable).filter_map(watch).collect();
        Ok(Transfer { request, places: Some([to, from]), corrupt, pageable })
    }

    pub fn prepare_fill(&self, request: FillRequest) -> Result<Fill> {
        Error::InvalidValue.unless(matches!(request.element_bytes, 1 | 2 | 4))?;
        if is_empty(request.extent) {
            return Ok(Fill { request, place: None });
        }
        let place = self.place(&request.to, request.extent, Protection::ReadWrite).map_err(|_| Error::InvalidValue)?;
        Error::InvalidValue.unless(!place.is_pageable())?;
        Ok(Fill { request, place: Some(place) })
    }

    fn place(&self, side: &Side, extent: Extent, access: Protection) -> Result<Place> {
        let (region, span) = side.locate(extent)?;
        let refuse = |_: &Error| self.bad_copy(region.address..region.address + span, access);
        let found = self.check_range(region.address, span, access).inspect_err(refuse)?;
        // An offset must not carry a copy out of its allocation and into plain host memory.
        Error::InvalidValue
            .unless(found.is_some() || self.platform.allocations.find(side.base).is_none())
            .inspect_err(refuse)?;
        Ok(Place {
            region,
            owner: found.as_ref().map(|found| found.device),
            bytes: found.as_ref().map_or(0, |found| found.bytes),
            plane: found.as_ref().and_then(|found| found.plane),
            device: found.as_ref().filter(|found| found.is_on_device()).map(|found| found.device),
            syncs_operations: found.as_ref().is_some_and(|found| found.sync_memory_operations.load(Relaxed)),
            starts_coarse_memory: found
                .as_ref()
                .is_some_and(|found| found.address == region.address && found.is_on_device() && found.is_coarse()),
            dormant: found.is_some_and(|found| !found.is_live()),
        })
    }

    /// Finds the allocation that a range lies in, or none for pageable memory. Every range that a copy, fill or
    /// stream value may not touch is refused here.
    pub(crate) fn check_range(
        &self,
        address: Address,
        bytes: u64,
        access: Protection,
    ) -> Result<Option<Arc<Allocation>>> {
        let end = address.checked_add(bytes).ok_or(Error::InvalidValue)?;
        let Some(allocation) = self.platform.allocations.find(address) else {
            let stale = self.platform.backend.owns(address) || self.windows.contains(address);
            return Error::InvalidValue.unless(!stale).map(|()| None);
        };
        if matches!(allocation.kind, Kind::Mapped(_)) {
            self.check_mapped(address..end, access)?;
        } else {
            Error::InvalidValue.unless(end <= allocation.end())?;
        }
        Ok(Some(allocation))
    }

    /// Notes that a stream is about to use another device's memory, so that freeing it waits for that stream too.
    pub(crate) fn note_visits(&self, stream: &Stream, operation: &Operation) {
        let places = match operation {
            Operation::Copy(transfer) => transfer.places.as_ref().map_or(&[][..], |places| places),
            Operation::Fill(fill) => fill.place.as_slice(),
            _ => &[],
        };
        let foreign = places.iter().filter(|place| place.device.is_some_and(|owner| owner != stream.device.ordinal));
        for allocation in foreign.filter_map(|place| self.platform.allocations.find(place.region.address)) {
            allocation.visited.store(true, Relaxed);
        }
    }
}

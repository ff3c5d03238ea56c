//! Copies and fills: what the program asks for, and carrying out those that have been checked.

use std::sync::atomic::Ordering::Relaxed;

use anygpu_backend::{self as backend, Queue};

use super::Allocation;
use crate::{Address, Error, Extent, Pitched, Result};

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
    pub(crate) fn locate(&self, extent: Extent) -> Result<(Pitched, u64)> {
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
pub(crate) struct Place {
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
    /// `found` is the allocation that it lies in.
    pub fn new(region: Pitched, found: Option<&Allocation>) -> Self {
        Self {
            region,
            owner: found.map(|found| found.device),
            bytes: found.map_or(0, |found| found.bytes),
            plane: found.and_then(|found| found.plane),
            device: found.filter(|found| found.is_on_device()).map(|found| found.device),
            syncs_operations: found.is_some_and(|found| found.sync_memory_operations.load(Relaxed)),
            starts_coarse_memory: found
                .is_some_and(|found| found.address == region.address && found.is_on_device() && found.is_coarse()),
            dormant: found.is_some_and(|found| !found.is_live()),
        }
    }

    pub fn is_pageable(&self) -> bool {
        self.owner.is_none()
    }
}

/// A copy that has been checked.
pub struct Transfer {
    pub request: CopyRequest,
    /// To and from. An empty copy has none.
    pub(crate) places: Option<[Place; 2]>,
    pub(crate) corrupt: bool,
    /// Under `--check`, its sides in plain host memory.
    pub(crate) pageable: Vec<anygpu_check::Pageable>,
}

/// A fill that has been checked.
pub struct Fill {
    pub request: FillRequest,
    pub(crate) place: Option<Place>,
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

    pub(crate) fn check_live(&self) -> Result<()> {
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

    pub(crate) fn check_live(&self) -> Result<()> {
        Error::InvalidValue.unless(!self.place.is_some_and(|place| place.dormant))
    }
}

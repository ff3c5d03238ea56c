//! The book of allocations, the kinds of memory that it holds, and copies and fills that have been checked against it.

mod advice;
mod allocations;
mod import;
mod reservation;
mod transfer;
mod virtual_memory;

pub use advice::{Advice, Location, RangeAdvice};
pub(crate) use allocations::Allocations;
pub use allocations::{Allocation, GraphMemory, Kind};
pub use import::Import;
pub(crate) use reservation::Reservation;
pub(crate) use transfer::Place;
pub use transfer::{CopyRequest, Direction, Fill, FillRequest, Side, Transfer};
pub use virtual_memory::Block;
pub(crate) use virtual_memory::{Mapping, Window, Windows};

/// Of every allocation, and of every pitch.
pub(crate) const ALIGNMENT: u64 = 256;

/// What an allocation takes of a device's capacity.
pub(crate) fn footprint(bytes: u64) -> u64 {
    bytes.checked_next_multiple_of(ALIGNMENT).unwrap_or(u64::MAX)
}

//! Makes the range check of a buffer cheap on the CPU.

mod parked;
mod whole;

pub use parked::mask_parked_lanes;
pub use whole::test_whole_waves;

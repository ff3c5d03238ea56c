//! Device memory as the process's own: heaps, mappings that the program makes by hand, copies and fills.

mod heaps;
mod mapping;
mod transfer;
mod windows;

pub use heaps::Heaps;
pub use transfer::{copy, fill};
pub use windows::{Blocks, CpuWindow};

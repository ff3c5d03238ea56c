//! Device memory as the process's own: heaps, mappings that the program makes by hand, copies and fills.

mod clearing;
mod guarded;
mod heaps;
mod hidden;
mod mapping;
mod moving;
mod shared;
mod transfer;
pub mod traps;
mod windows;

pub use clearing::Clearer;
pub use guarded::Guarded;
pub use heaps::{Heaps, whole_pages};
pub use mapping::{Mapping, PAGE, advise};
pub use moving::READ_WRITE;
pub use shared::{Attachment, Shares};
pub use transfer::{copy, fill, rows};
pub use windows::{Blocks, CpuBlock, CpuWindow};

//! Exporting and importing memory, pools and events.

mod events;
mod memory;
mod pools;

pub(super) use memory::Imports;

//! GPU code: modules loaded on a device, their functions, and launches that have been checked.

mod grids;
mod hidden;
mod launch;
mod module;
mod occupancy;
mod printf;

pub(crate) use grids::{join_grids, records_bytes};
pub use launch::{Arguments, Geometry, KernelLaunch, ShapeErrors};
pub use module::{Function, Module};
pub use occupancy::Occupancy;

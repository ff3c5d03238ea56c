//! GPU code: what programs register, modules loaded on a device, their functions, and launches.

mod comgr;
mod hidden;
mod launch;
mod linker;
mod module;
mod occupancy;
mod registry;

pub use launch::{Arguments, Geometry, KernelLaunch, ShapeErrors};
pub use linker::Linker;
pub use module::{Function, Module};
pub use occupancy::Occupancy;
pub use registry::{Image, Registry};

//! Registering, loading, linking and launching GPU code.

mod comgr;
mod launch;
mod linker;
mod module;
mod registry;

pub use linker::Linker;
pub use registry::{Image, Registry};

//! What `anygpu run` and the processes under it say to each other.
//!
//! [`Settings`] go down in environment variables. [`report`]s and the [`trace`] come back in files, written as things
//! happen, so that nothing is lost when a process is killed or skips its exit handlers.

#![forbid(unsafe_code)]

mod backend;
mod checks;
pub mod costs;
pub mod finding;
pub mod report;
mod settings;
mod stem;
pub mod trace;

pub use backend::BackendName;
pub use checks::{Check, Checks};
pub use settings::{Fault, Guard, Settings, parse_duration};

//! What a GPU is: targets, the catalogue, machines, visibility masks and memory budgets.
//!
//! A [`Machine`] is a list of [`Device`]s and the links between them, made from a `--gpu` list, a machine file or a
//! pasted report.
//! [`visibility`] tells which of them a process sees.

#![forbid(unsafe_code)]

mod card_name;
pub mod catalogue;
mod device;
pub mod env;
mod error;
mod family;
pub mod image;
mod link;
mod machine;
mod machine_file;
pub mod memory;
mod name_key;
mod pasted;
mod processor;
mod properties;
mod size;
mod target;
mod text;
pub mod visibility;

pub use device::{Device, PciAddress, Property};
pub use error::{Error, Result};
pub use link::{Link, LinkKind};
pub use machine::{Host, MAX_DEVICES, Machine, Os};
pub use processor::{Generic, Isa, Processor};
pub use size::Size;
pub use target::{AmdCodeTarget, AmdTarget, ComputeCapability, Features, Target};
pub use text::printable;

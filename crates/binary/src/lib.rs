//! What a file carries, and which of it fits a device.
//!
//! Every parser here takes untrusted bytes: damage is an [`Error`], never a panic.
#![forbid(unsafe_code)]

mod code_object;
mod error;
pub mod limits;
mod names;

pub use code_object::{Argument, CodeObject, Kernel, Relocation, Symbol, SymbolKind};
pub use error::Error;
pub use names::{demangle, printable};

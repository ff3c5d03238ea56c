//! HIP's C ABI: convert, call the runtime, map the error.
//!
//! ```text
//! program ─> libamdhip64.so.N ─> this library's table for N ─> shim ─> handler ─> runtime
//! ```
//!
//! `api.tsv` lists every symbol with its handler. A handler is an ordinary function whose parameters are the C
//! function's, after the runtime if it needs one. The [`shim`] made for it starts the runtime, catches panics, sets the
//! last error and writes the log. C's pointers arrive as the types of [`pointer`], which alone dereference them.
#![allow(non_snake_case, non_upper_case_globals, reason = "handlers and constants keep HIP's names")]
#![allow(clippy::too_many_arguments, reason = "handlers keep HIP's signatures")]

mod call;
mod context;
mod copy;
mod device;
mod error;
mod event;
mod exit;
mod fill;
mod function;
mod graph;
mod hiprtc;
mod launch;
mod library;
mod location;
mod managed;
mod memory;
mod module;
mod pointer;
mod pointer_attributes;
mod pool;
mod properties;
mod registration;
mod shim;
mod stream;
mod values;
mod virtual_memory;

#[allow(dead_code, non_camel_case_types, clippy::all, clippy::undocumented_unsafe_blocks, reason = "generated")]
#[rustfmt::skip]
#[path = "generated/types.rs"]
mod types;

mod tables {
    use crate::graph::{capture, executable, nodes, user_object};
    use crate::pointer::In;
    use crate::shim::{Entry, entry};
    use crate::types::*;
    use crate::*;

    include!(concat!(env!("OUT_DIR"), "/tables.rs"));
}

//! HIP's C ABI: convert, call the runtime, map the error.
//!
//! `api.tsv` lists every symbol with its handler, of which [`anygpu_abi`] makes a C function.
#![allow(non_snake_case, non_upper_case_globals, reason = "handlers and constants keep HIP's names")]
#![allow(clippy::too_many_arguments, reason = "handlers keep HIP's signatures")]

mod array_handle;
mod call;
mod context;
mod copy;
mod device;
mod error;
mod event;
mod fill;
mod function;
mod graph;
mod hiprtc;
mod image;
mod launch;
mod library;
mod link;
mod location;
mod managed;
mod memory;
mod module;
mod multi_device;
mod pointer_attributes;
mod pool;
mod properties;
mod registration;
mod sharing;
mod stream;
mod texture;
mod values;
mod virtual_memory;

#[allow(dead_code, non_camel_case_types, clippy::all, clippy::undocumented_unsafe_blocks, reason = "generated")]
#[rustfmt::skip]
#[path = "generated/types.rs"]
mod types;

use anygpu_abi::{pointer, shim};

impl shim::Parameter for types::dim3 {}
impl shim::Parameter for types::hipExtent {}
impl shim::Parameter for types::hipMemLocation {}
impl shim::Parameter for types::hipPitchedPtr {}

mod tables {
    use crate::copy::arrays;
    use crate::graph::{capture, executable, nodes, user_object};
    use crate::pointer::In;
    use crate::texture::{array, limits, object, reference};
    use crate::types::*;
    use crate::*;

    include!(concat!(env!("OUT_DIR"), "/libamdhip64.rs"));
}

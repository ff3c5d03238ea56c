//! `libhsa-runtime64`: HSA with AMD's extensions, on the platform that HIP runs on.
//!
//! ```text
//! program ─ packets ─> queue ─ the queue's thread ─┐
//!         ─ copies ──> copy engine's thread ───────┼─> runtime::direct ─> backend
//!         <─────────── signals <───────────────────┘
//! ```
//!
//! `api.tsv` lists every symbol with its handler, and the handlers validate as AMD's ROCr does. Handles are looked up,
//! never dereferenced. Kernels read signals and queues, so those have AMD's layouts and their handles are their addresses.
#![allow(non_upper_case_globals, reason = "constants keep HSA's names")]
#![allow(clippy::too_many_arguments, reason = "handlers keep HSA's signatures")]

mod agent;
mod agent_info;
mod attachment;
mod call;
mod clock;
mod executable;
mod extensions;
mod failure;
mod image;
mod isa;
mod lifetime;
mod memory;
mod objects;
mod queue;
mod sharing;
mod signal;
mod status;
mod system;

#[allow(dead_code, unused_imports, nonstandard_style, clippy::all, clippy::undocumented_unsafe_blocks, reason = "generated")]
#[rustfmt::skip]
#[path = "generated/types.rs"]
mod types;

mod tables {
    use crate::executable::{loader, reader, symbol};
    use crate::memory::{copy, lock, pointer, pool, virtual_memory};
    use crate::signal::{handler, value, wait};
    use crate::*;

    include!(concat!(env!("OUT_DIR"), "/libhsa-runtime64.rs"));
}

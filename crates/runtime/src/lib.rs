//! HIP's behaviour as a safe API: devices, memory, streams, events, graphs and modules. All validation is here.
//!
//! ```text
//! request ─ prepare ─> Operation ─ submit ─┬─> a stream's thread ─> the back end's queue
//!                          ^               └─> a node of the graph being captured
//!                          └── launch ── Executable <─ instantiate ── Graph
//! ```
//!
//! An [`Operation`] has been validated, and means the same in a stream and in a graph. The books (which addresses are
//! allocated, how full a device is) change when a call is made; the back end hears of it in stream order.
//!
//! Objects that C code holds are named by [`Handle`]s, which are looked up and never dereferenced.
//!
//! Only `api` knows the [`Runtime`]. Below it, each kind of object uses only those to its right:
//!
//! ```text
//! api ─> graph ─> event ─> stream ─> code ─> memory ─> device ─> capacity ─> sharing, platform
//! ```

mod api;
mod capacity;
mod code;
mod device;
pub mod diagnostics;
mod error;
mod event;
mod failures;
mod graph;
mod handle;
pub mod limits;
mod memory;
mod platform;
mod sharing;
mod soname;
mod stream;
mod track;
mod variables;

pub use anygpu_backend::{Address, Extent, Pitched, Protection};

pub use api::{
    Array, ArrayRequest, CopyEnd, Image, Linker, Registry, Resource, Runtime, TextureObject, TextureRequest, direct,
    thread,
};
pub use capacity::{Pool, PoolState};
pub use code::{Arguments, Function, Geometry, KernelLaunch, Module, Occupancy, ShapeErrors};
pub use device::{Device, DeviceSettings};
pub use error::{Error, Result};
pub use event::Event;
pub use graph::{
    CaptureInfo, CaptureMode, CaptureStatus, Executable, Graph, Graphs, Mismatch, Node, Operation, UserObject,
    UserObjects,
};
pub use handle::{Handle, Table};
pub use memory::{
    Advice, Allocation, Block, CopyRequest, Direction, Fill, FillRequest, GraphMemory, Import, Kind, Location,
    RangeAdvice, Side, Transfer,
};
pub use sharing::Ticket;
pub use soname::Soname;
pub use stream::{Attributes, Comparison, HostFunction, Stream, StreamOptions, ValueAction, ValueOperation};

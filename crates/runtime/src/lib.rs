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

mod checking;
mod code;
mod device;
pub mod diagnostics;
pub mod direct;
mod error;
mod event;
mod exit;
mod failures;
mod graph;
mod handle;
pub mod limits;
mod memory;
mod operation;
mod sharing;
mod soname;
mod stream;
mod texture;
pub mod thread;
mod track;
mod variables;

use std::sync::{Arc, OnceLock};

use anygpu_backend::Backend;
use anygpu_backend::cpu::{CheckedCpu, CpuBackend};
use anygpu_backend::cuda::Cuda;
pub use anygpu_backend::{Address, Extent, Pitched, Protection};
use anygpu_check::Checker;
use anygpu_device::visibility::Visible;
use anygpu_device::{Machine, env, visibility};
use anygpu_session::{BackendName, Settings};

pub use code::{Arguments, Function, Geometry, Image, KernelLaunch, Linker, Module, Occupancy, Registry, ShapeErrors};
pub use device::{Device, DeviceSettings};
use diagnostics::Diagnostics;
pub use error::{Error, Result};
pub use event::Event;
pub use graph::{
    CaptureInfo, CaptureMode, CaptureStatus, Executable, Graph, GraphMemory, Graphs, Mismatch, Node, UserObject,
    UserObjects,
};
pub use handle::{Handle, Table};
pub use memory::{
    Advice, Allocation, Block, CopyRequest, Direction, Fill, FillRequest, Kind, Location, Pool, PoolState, RangeAdvice,
    Side, Transfer,
};
pub use operation::{HostFunction, Operation};
pub use sharing::{Import, Ticket};
pub use soname::Soname;
pub use stream::{Attributes, Comparison, Stream, StreamOptions, ValueAction, ValueOperation};
pub use texture::{Array, ArrayRequest, CopyEnd, Resource, TextureObject, TextureRequest};

/// The virtual machine as one process sees it.
pub struct Runtime {
    platform: Arc<Platform>,
    machine: Machine,
    /// The size of the host's memory.
    host_bytes: OnceLock<u64>,
    devices: Vec<Arc<Device>>,
    agents: Vec<Arc<Device>>,
    registry: Arc<Registry>,
    streams: Table<Stream>,
    pub events: Table<Event>,
    pub pools: Table<Pool>,
    pub blocks: Table<Block>,
    pub modules: Table<Module>,
    pub functions: Table<Function>,
    pub linkers: Table<Linker>,
    pub arrays: Table<Array>,
    pub graphs: Graphs,
    pub user_objects: UserObjects,
    windows: memory::Windows,
    captures: graph::Captures,
    imports: sharing::Imports,
    event_pages: sharing::EventPages,
}

/// What every device shares.
struct Platform {
    backend: Box<dyn Backend>,
    /// Whether the back end times events by a clock of its own.
    has_markers: bool,
    checker: Option<Arc<Checker>>,
    allocations: memory::Allocations,
    diagnostics: Diagnostics,
    variables: variables::Variables,
    usage: Arc<anygpu_usage::Record>,
}

impl Runtime {
    /// Reads the machine, the masks and the settings from the environment.
    pub fn from_env(registry: Arc<Registry>) -> anygpu_device::Result<Self> {
        let machine = Machine::from_env()?;
        let view = visibility::hip(&machine, &env::lookup);
        if let Some(failure) = &view.failure {
            diagnostics::say(failure);
        }
        let agents = visibility::hsa(&machine, &env::lookup).visible;
        Self::new(machine, view.visible, agents, Settings::from_env()?, registry)
    }

    /// `visible` is what HIP shows, and `agents` what HSA shows.
    pub fn new(
        machine: Machine,
        mut visible: Vec<Visible>,
        agents: Vec<Visible>,
        settings: Settings,
        registry: Arc<Registry>,
    ) -> anygpu_device::Result<Self> {
        settings.refuse_checks_on_card()?;
        let diagnostics = Diagnostics::new(settings)?;
        let shown_by_hip = visible.len();
        let hidden_from_hip: Vec<_> = agents.iter().filter(|agent| !visible.contains(agent)).cloned().collect();
        visible.extend(hidden_from_hip);
        let checker = checking::start(&diagnostics, &visible);
        let name = diagnostics.settings.backend.unwrap_or_default();
        let backend: Box<dyn Backend> = match (name, checker.clone()) {
            (BackendName::Cpu, None) => Box::new(CpuBackend::default()),
            (BackendName::Cpu, Some(checker)) => Box::new(CheckedCpu::new(checker)?),
            (BackendName::Cuda, _) => Box::new(Cuda::new(machine.devices.len())?),
        };
        let has_markers = name == BackendName::Cuda;
        let usage =
            anygpu_usage::Record::open(&machine).map_err(|error| anygpu_device::Error::new(error.to_string()))?;
        if let Some(cause) = usage.sharing_failure().filter(|_| diagnostics.settings.shared_capacity) {
            return Err(anygpu_device::Error::new(format!(
                "--shared-capacity cannot reach the other processes: {cause}"
            )));
        }
        let variables = variables::Variables::from_env(&diagnostics);
        let platform = Arc::new(Platform {
            backend,
            has_markers,
            checker,
            allocations: Default::default(),
            diagnostics,
            variables,
            usage,
        });
        let devices = visible.into_iter().enumerate();
        let devices: Vec<_> =
            devices.map(|(ordinal, visible)| Device::new(&platform, &machine, ordinal, visible)).collect();
        let device_of = |agent: &Visible| devices.iter().find(|device| device.index == agent.index).cloned();
        let runtime = Self {
            agents: agents.iter().filter_map(device_of).collect(),
            devices: devices[..shown_by_hip].to_vec(),
            platform,
            machine,
            host_bytes: OnceLock::new(),
            registry,
            streams: Table::new(Error::ContextIsDestroyed),
            events: Table::new(Error::InvalidHandle),
            pools: Table::new(Error::InvalidValue),
            blocks: Table::new(Error::InvalidValue),
            modules: Table::new(Error::NotFound),
            functions: Table::new(Error::InvalidHandle),
            linkers: Table::new(Error::InvalidValue),
            arrays: Table::new(Error::InvalidHandle),
            graphs: Graphs::default(),
            user_objects: UserObjects::default(),
            windows: Default::default(),
            captures: Default::default(),
            imports: Default::default(),
            event_pages: Default::default(),
        };
        for device in &runtime.devices {
            runtime.pools.insert(device.default_pool.handle, device.default_pool.clone());
        }
        runtime.adopt_managed_variables();
        Ok(runtime)
    }

    pub fn diagnostics(&self) -> &Diagnostics {
        &self.platform.diagnostics
    }
}

//! [`Runtime`] and its calls, which find the objects, apply the rules that concern several, and set them to work.

mod capture;
mod checking;
mod code;
mod device;
pub mod direct;
mod event;
mod exit;
mod graph;
mod memory;
mod sharing;
mod stream;
mod submit;
mod texture;
pub mod thread;

use std::sync::{Arc, OnceLock};

use anygpu_device::visibility::Visible;
use anygpu_device::{Machine, env, visibility};
use anygpu_session::Settings;

pub use code::{Image, Linker, Registry};
pub use texture::{Array, ArrayRequest, CopyEnd, Resource, TextureObject, TextureRequest};

use crate::diagnostics::{self, Diagnostics};
use crate::graph::Captures;
use crate::memory::{Allocations, Windows};
use crate::platform::Platform;
use crate::sharing::EventPages;
use crate::stream::DeviceStreams;
use crate::{Block, Device, Error, Event, Function, Graphs, Module, Pool, Stream, Table, UserObjects};

/// The virtual machine as one process sees it.
pub struct Runtime {
    platform: Arc<Platform>,
    machine: Machine,
    /// The size of the host's memory.
    host_bytes: OnceLock<u64>,
    devices: Vec<Arc<Device>>,
    agents: Vec<Arc<Device>>,
    /// By ordinal.
    device_streams: Vec<Arc<DeviceStreams>>,
    /// It is never dropped, since queued work may outlive the runtime.
    allocations: &'static Allocations,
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
    windows: Windows,
    captures: Captures,
    imports: sharing::Imports,
    event_pages: EventPages,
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
        let shown_by_hip = visible.len();
        let hidden_from_hip: Vec<_> = agents.iter().filter(|agent| !visible.contains(agent)).cloned().collect();
        visible.extend(hidden_from_hip);
        let platform = Arc::new(Platform::new(&machine, &visible, settings)?);
        let devices = visible.into_iter().enumerate();
        let devices: Vec<_> =
            devices.map(|(ordinal, visible)| Device::new(&platform, &machine, ordinal, visible)).collect();
        let device_of = |agent: &Visible| devices.iter().find(|device| device.index == agent.index).cloned();
        let runtime = Self {
            agents: agents.iter().filter_map(device_of).collect(),
            devices: devices[..shown_by_hip].to_vec(),
            device_streams: devices.iter().map(DeviceStreams::new).collect(),
            allocations: Box::leak(Box::default()),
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

//! The CPU and the GPUs, and their handles.

use anygpu_abi::pointer::{In, Pointer};
use anygpu_runtime::Device;
use anygpu_sysfs::Gpu;

use crate::call::{Handle, Visitor};
use crate::status::{Result, Status};
use crate::system;

/// An agent's handle is this plus its node's number times the stride. Its cache and pools take the handles between.
const FIRST_HANDLE: u64 = 0x00a6 << 48;
const HANDLE_STRIDE: u64 = 0x100;

#[derive(Clone, Copy)]
pub enum Agent {
    Cpu,
    Gpu(&'static Device),
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        self.node() == other.node()
    }
}

impl Agent {
    pub fn all() -> Result<impl Iterator<Item = Self>> {
        Ok([Self::Cpu].into_iter().chain(system::runtime()?.agents().iter().map(|device| Self::Gpu(device))))
    }

    pub fn get(handle: Handle) -> Result<Self> {
        Self::all()?.find(|agent| agent.handle() == handle).ok_or(Status::INVALID_AGENT)
    }

    pub fn gpu(handle: Handle) -> Result<&'static Device> {
        Self::get(handle)?.device().ok_or(Status::INVALID_AGENT)
    }

    pub fn list(handles: In<Handle>, count: u32) -> Result<Vec<Self>> {
        system::runtime()?;
        handles.list(count as usize)?.into_iter().map(Self::get).collect()
    }

    /// The agent that a handle of a pool or cache belongs to.
    pub fn owning(handle: Handle) -> Result<Option<Self>> {
        Ok(Self::all()?.find(|agent| handle.0.wrapping_sub(agent.handle().0) < HANDLE_STRIDE))
    }

    pub fn device(self) -> Option<&'static Device> {
        if let Self::Gpu(device) = self { Some(device) } else { None }
    }

    /// Its number in the driver's topology, which no mask changes.
    pub fn node(self) -> u32 {
        self.device().map_or(0, |device| topology(device).node())
    }

    pub fn handle(self) -> Handle {
        Handle(FIRST_HANDLE + u64::from(self.node()) * HANDLE_STRIDE)
    }
}

pub fn topology(device: &Device) -> Gpu<'static> {
    let machine = anygpu_abi::process::started().expect("a device has a runtime").machine();
    Gpu::at(machine, device.index()).expect("HSA shows only AMD's devices")
}

pub fn hsa_iterate_agents(visitor: Visitor, data: Pointer) -> Result {
    visitor.visit(Agent::all()?.map(Agent::handle), data)
}

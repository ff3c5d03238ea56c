//! One device's host services, set up when a kernel first asks for them.

use std::sync::{Arc, OnceLock};

use anygpu_binary::Kernel;
use anygpu_check::Residence;
use memmap2::{MmapMut, MmapOptions};

use super::memory::{Guarded, Heaps};
use crate::services::{DeviceMemory, Endpoints, HEAP_BYTES, Hostcalls, are_wanted_by};
use crate::{Address, Error, Placement, Result};

/// Only the few that are in use at once are ever touched.
const PACKETS: usize = 1 << 15;

pub struct Services {
    heaps: Arc<Heaps>,
    pub guarded: Option<Arc<Guarded>>,
    pub device: usize,
    /// The books of `malloc`, then the hostcall buffer.
    started: OnceLock<Result<(Hostcalls, MmapMut)>>,
}

impl Services {
    pub fn new(heaps: Arc<Heaps>, guarded: Option<Arc<Guarded>>, device: usize) -> Self {
        Self { heaps, guarded, device, started: OnceLock::new() }
    }

    /// Tells any checker that kernels may use memory of ours.
    pub fn admit(&self, address: Address, bytes: u64) {
        if let Some(guarded) = &self.guarded {
            guarded.checker.ledger.admit(address..address + bytes, Residence::Internal);
        }
    }

    pub fn withdraw(&self, address: Address) {
        if let Some(guarded) = &self.guarded {
            guarded.checker.ledger.forget(address);
        }
    }

    pub fn endpoints(&self, kernel: &Kernel) -> Result<Endpoints> {
        if !are_wanted_by(kernel) {
            return Ok(Endpoints::default());
        }
        let start = || {
            let memory =
                MmapOptions::new().len(HEAP_BYTES as usize + Hostcalls::bytes(PACKETS)).no_reserve_swap().map_anon();
            let memory = memory
                .map_err(|error| Error::OutOfMemory(format!("cannot map the buffer for device printf: {error}")))?;
            self.admit(memory.as_ptr() as Address, memory.len() as u64);
            // SAFETY: the mapping has that room, and is kept beside the result.
            Ok((unsafe { Hostcalls::new(memory.as_ptr() as Address + HEAP_BYTES, PACKETS) }, memory))
        };
        let (hostcalls, memory) = self.started.get_or_init(start).as_ref().map_err(Error::clone)?;
        Ok(Endpoints { hostcall_buffer: hostcalls.address(), heap: memory.as_ptr() as Address })
    }

    /// Says whether any wave was waiting.
    pub fn serve(&self) -> Result<bool> {
        self.started.get().into_iter().flatten().next().map_or(Ok(false), |(hostcalls, _)| hostcalls.serve(self))
    }
}

impl DeviceMemory for Services {
    fn allocate(&self, bytes: u64) -> Option<Address> {
        self.heaps.reserve(Placement::Device(self.device), bytes).ok().inspect(|&address| self.admit(address, bytes))
    }

    fn free(&self, address: Address) {
        self.withdraw(address);
        self.heaps.release(address);
    }
}

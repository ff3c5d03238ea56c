//! One device's host services: a hostcall buffer in pinned memory, and the books of `malloc` on the card.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use anygpu_binary::Kernel;
use parking_lot::Mutex;

use super::driver::Attribute;
use super::memory::{Buffer, Memory};
use crate::services::{DeviceMemory, Endpoints, HEAP_BYTES, Hostcalls, are_wanted_by};
use crate::{Address, Error, Placement, Result};

const MOST_WARPS_PER_MULTIPROCESSOR: usize = 64;

pub struct Services {
    memory: Arc<Memory>,
    device: usize,
    /// With the buffer of the hostcalls, then the books of `malloc`.
    started: OnceLock<Result<(Hostcalls, [Buffer; 2])>>,
    allocated: Mutex<HashMap<Address, Buffer>>,
    /// Giving memory back may wait for running kernels, so it is put off until the one that asked has ended.
    freed: Mutex<Vec<Buffer>>,
}

impl Services {
    pub fn new(memory: Arc<Memory>, device: usize) -> Self {
        Self { memory, device, started: OnceLock::new(), allocated: Mutex::default(), freed: Mutex::default() }
    }

    pub fn endpoints(&self, kernel: &Kernel) -> Result<Endpoints> {
        if !are_wanted_by(kernel) {
            return Ok(Endpoints::default());
        }
        let (hostcalls, [_, heap]) = self.started.get_or_init(|| self.start()).as_ref().map_err(Error::clone)?;
        Ok(Endpoints { hostcall_buffer: hostcalls.address(), heap: heap.address })
    }

    fn start(&self) -> Result<(Hostcalls, [Buffer; 2])> {
        let placement = Placement::Device(self.device);
        let card = self.memory.card(placement);
        let heap = Buffer::new(&self.memory, placement, HEAP_BYTES)?;
        card.upload(heap.address, &vec![0; HEAP_BYTES as usize])?;
        let resident = card.attribute(Attribute::Multiprocessors) as usize * MOST_WARPS_PER_MULTIPROCESSOR;
        let packets = resident.next_power_of_two();
        let buffer = Buffer::new(&self.memory, Placement::Host, Hostcalls::bytes(packets) as u64)?;
        // SAFETY: pinned memory of that size, which is kept beside the result.
        Ok((unsafe { Hostcalls::new(buffer.address, packets) }, [buffer, heap]))
    }

    /// Says whether any wave was waiting.
    pub fn serve(&self) -> Result<bool> {
        if let Some(Ok((hostcalls, _))) = self.started.get() { hostcalls.serve(self) } else { Ok(false) }
    }

    pub fn rest(&self) {
        let freed = std::mem::take(&mut *self.freed.lock());
        drop(freed);
    }
}

impl DeviceMemory for Services {
    fn allocate(&self, bytes: u64) -> Option<Address> {
        let buffer = Buffer::new(&self.memory, Placement::Device(self.device), bytes).ok()?;
        let address = buffer.address;
        self.allocated.lock().insert(address, buffer);
        Some(address)
    }

    fn free(&self, address: Address) {
        let buffer = self.allocated.lock().remove(&address);
        self.freed.lock().extend(buffer);
    }
}

//! The back end that runs on the host's own cores. Device memory is the process's memory.

mod checked;
mod claims;
mod faults;
mod helpers;
mod host;
mod inspection;
mod interpreter;
mod job;
mod launch;
mod line;
mod lingering;
mod memory;
mod module;
mod pool;
mod sampling;
mod scheduler;
mod services;
mod sharing;
mod tiers;
mod wave;
mod workgroup;

use std::collections::HashMap;
use std::sync::Arc;

use anygpu_binary::CodeObject;
use parking_lot::Mutex;

pub use checked::CheckedCpu;
pub(crate) use host::host_cpu;
use services::Services;
pub(crate) use tiers::Compilation;

use crate::{Address, Backend, Block, Extent, Launch, Module, Pitched, Placement, Queue, Result, Window};

#[derive(Default)]
pub struct CpuBackend {
    heaps: Arc<memory::Heaps>,
    services: Mutex<HashMap<usize, Arc<Services>>>,
    blocks: memory::Blocks,
    shares: memory::Shares,
}

impl CpuBackend {
    /// With `guarded`, the module's kernels are checked.
    fn load_guarded(
        &self,
        device: usize,
        code: Arc<CodeObject>,
        guarded: Option<&Arc<memory::Guarded>>,
    ) -> Result<Arc<dyn Module>> {
        let start = || Arc::new(Services::new(self.heaps.clone(), guarded.cloned(), device));
        let services = self.services.lock().entry(device).or_insert_with(start).clone();
        Ok(Arc::new(module::CpuModule::load(code, services)?))
    }
}

impl Backend for CpuBackend {
    fn reserve(&self, placement: Placement, bytes: u64) -> Result<Address> {
        self.heaps.reserve(placement, bytes)
    }

    fn reserve_pages(&self, placement: Placement, bytes: u64) -> Result<Address> {
        self.heaps.reserve(placement, memory::whole_pages(bytes))
    }

    fn commit(&self, _: Address) -> Result<()> {
        // The kernel supplies each page at its first touch.
        Ok(())
    }

    fn decommit(&self, address: Address) {
        self.heaps.decommit(address);
    }

    fn release(&self, address: Address) {
        self.heaps.release(address);
    }

    fn owns(&self, address: Address) -> bool {
        self.heaps.owns(address)
    }

    fn pin(&self, _: Address, _: u64) -> Result<()> {
        // Kernels reach all of the process's memory.
        Ok(())
    }

    fn unpin(&self, _: Address) {}

    fn mapping_granularity(&self) -> u64 {
        // SAFETY: the call has no requirement.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
    }

    fn window(&self, bytes: u64, alignment: u64) -> Result<Box<dyn Window>> {
        Ok(Box::new(memory::CpuWindow::new(bytes, alignment)?))
    }

    fn block(&self, _: Placement, bytes: u64) -> Result<Box<dyn Block>> {
        Ok(Box::new(self.blocks.create(bytes)?))
    }

    fn sharing(&self) -> Option<&dyn crate::Sharing> {
        Some(self)
    }

    fn load(&self, device: usize, code: Arc<CodeObject>) -> Result<Arc<dyn Module>> {
        self.load_guarded(device, code, None)
    }

    fn queue(&self, _: usize) -> Result<Box<dyn Queue>> {
        let clearer = memory::Clearer { heaps: self.heaps.clone(), shares: self.shares.clone() };
        Ok(Box::new(CpuQueue { clearer: Some(clearer), ..CpuQueue::default() }))
    }
}

/// Does all its work before each call returns.
#[derive(Default)]
struct CpuQueue {
    launcher: launch::Launcher,
    /// Checked memory has none.
    clearer: Option<memory::Clearer>,
}

impl Queue for CpuQueue {
    unsafe fn copy(&mut self, to: Pitched, from: Pitched, extent: Extent) -> Result<()> {
        // SAFETY: the caller vouches for both regions.
        unsafe { memory::copy(to, from, extent) };
        Ok(())
    }

    unsafe fn fill(&mut self, to: Pitched, pattern: &[u8], extent: Extent) -> Result<()> {
        let clears_row = extent == Extent::linear(extent.row_bytes) && pattern.iter().all(|&byte| byte == 0);
        // SAFETY: the caller vouches for the region.
        unsafe {
            match self.clearer.as_ref().filter(|_| clears_row) {
                Some(clearer) => clearer.clear(to.address..to.address + extent.row_bytes),
                None => memory::fill(to, pattern, extent),
            }
        }
        Ok(())
    }

    fn launch(&mut self, launch: &Launch) -> Result<()> {
        self.launcher.run(launch)
    }

    fn finish(&mut self) -> Result<()> {
        self.launcher.rest();
        Ok(())
    }
}

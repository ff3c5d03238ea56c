//! The CPU back end under `--check`. It tells the checker of every allocation, copy and fill, in stream order.

use std::sync::Arc;

use anygpu_binary::CodeObject;
use anygpu_check::{Checker, Memory, Residence};

use super::memory::{Guarded, rows};
use super::{CpuBackend, CpuQueue};
use crate::{Address, Backend, Block, Extent, Launch, Module, Pitched, Placement, Queue, Result, Window};

pub struct CheckedCpu {
    pub(super) cpu: CpuBackend,
    pub(super) guarded: Arc<Guarded>,
}

impl CheckedCpu {
    pub fn new(checker: Arc<Checker>) -> anygpu_device::Result<Self> {
        let cpu = CpuBackend::default();
        let guarded = Guarded::new(cpu.heaps.clone(), checker);
        let guarded = Arc::new(guarded.map_err(|error| anygpu_device::Error::new(error.to_string()))?);
        guarded.checker.attach(guarded.clone());
        Ok(Self { cpu, guarded })
    }
}

impl Backend for CheckedCpu {
    fn reserve(&self, placement: Placement, bytes: u64) -> Result<Address> {
        self.guarded.reserve(placement, bytes)
    }

    fn reserve_pages(&self, placement: Placement, bytes: u64) -> Result<Address> {
        self.guarded.reserve(placement, bytes)
    }

    fn commit(&self, address: Address) -> Result<()> {
        self.guarded.checker.ledger.commit(address);
        Ok(())
    }

    fn decommit(&self, address: Address) {
        self.guarded.decommit(address);
    }

    fn release(&self, address: Address) {
        self.guarded.release(address);
    }

    fn owns(&self, address: Address) -> bool {
        self.guarded.owns(address)
    }

    fn pin(&self, address: Address, bytes: u64) -> Result<()> {
        self.guarded.checker.ledger.admit(address..address + bytes, Residence::Registered);
        Ok(())
    }

    fn unpin(&self, address: Address) {
        self.guarded.checker.note_end(address);
        self.guarded.checker.ledger.forget(address);
    }

    fn mapping_granularity(&self) -> u64 {
        self.cpu.mapping_granularity()
    }

    fn window(&self, bytes: u64, alignment: u64) -> Result<Box<dyn Window>> {
        self.cpu.window(bytes, alignment)
    }

    fn block(&self, placement: Placement, bytes: u64) -> Result<Box<dyn Block>> {
        self.cpu.block(placement, bytes)
    }

    fn sharing(&self) -> Option<&dyn crate::Sharing> {
        Some(self)
    }

    fn load(&self, device: usize, code: Arc<CodeObject>) -> Result<Arc<dyn Module>> {
        self.cpu.load_guarded(device, code, Some(&self.guarded))
    }

    fn queue(&self, _: usize) -> Result<Box<dyn Queue>> {
        Ok(Box::new(CheckedQueue { queue: CpuQueue::default(), guarded: self.guarded.clone() }))
    }
}

struct CheckedQueue {
    queue: CpuQueue,
    guarded: Arc<Guarded>,
}

impl CheckedQueue {
    fn unhide(&self, region: Pitched) -> Pitched {
        Pitched { address: self.guarded.unhide(region.address), ..region }
    }
}

impl Queue for CheckedQueue {
    unsafe fn copy(&mut self, to: Pitched, from: Pitched, extent: Extent) -> Result<()> {
        for (to, from) in rows(to, extent).zip(rows(from, extent)) {
            self.guarded.checker.note_copy(to as Address, from as Address, extent.row_bytes);
        }
        // SAFETY: the caller vouches for both regions.
        unsafe { self.queue.copy(self.unhide(to), self.unhide(from), extent) }
    }

    unsafe fn fill(&mut self, to: Pitched, pattern: &[u8], extent: Extent) -> Result<()> {
        for row in rows(to, extent).map(|row| row as Address) {
            self.guarded.checker.note_fill(row..row + extent.row_bytes);
        }
        // SAFETY: the caller vouches for the region.
        unsafe { self.queue.fill(self.unhide(to), pattern, extent) }
    }

    fn launch(&mut self, launch: &Launch) -> Result<()> {
        self.queue.launch(launch)
    }

    fn finish(&mut self) -> Result<()> {
        self.queue.finish()
    }
}

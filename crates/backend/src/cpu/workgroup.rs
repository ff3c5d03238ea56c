//! The memory of one running workgroup. It is an object of its own so that a worker can set it aside.

use std::cell::Cell;

use anygpu_check::Inspector;
use anygpu_translate::abi::{Context, shared};
use memmap2::{MmapMut, MmapOptions};

use super::scheduler::Scheduler;
use crate::{Error, Result};

/// Where the window of shared memory starts in the mapping, and then private memory.
const WINDOW: usize = size_of::<Context>().next_multiple_of(64) + shared::BEFORE;
const PRIVATE: usize = WINDOW - shared::BEFORE + shared::BUFFER_BYTES;
/// Mappings come in steps of this, so that one serves most kernels.
const STEP: usize = 4 << 20;

thread_local! {
    /// The last one that this thread used, whose pages are warm.
    static SPARE: Cell<Option<Box<Workgroup>>> = const { Cell::new(None) };
}

pub struct Workgroup {
    /// A context, shared memory and private memory, in one mapping that costs only what is touched.
    memory: MmapMut,
    /// Past this many bytes, shared memory holds zeros.
    used_shared_bytes: u32,
    scheduler: Scheduler,
    pub inspector: Option<Box<Inspector>>,
}

impl Workgroup {
    pub fn new(private_bytes: usize) -> Result<Box<Self>> {
        let size = (PRIVATE + private_bytes).next_multiple_of(STEP);
        if let Some(spare) = SPARE.take().filter(|spare| spare.memory.len() >= size) {
            return Ok(spare);
        }
        let memory = (MmapOptions::new().len(size).no_reserve_swap().map_anon())
            .map_err(|error| Error::OutOfMemory(format!("cannot map {size} bytes for a workgroup: {error}")))?;
        // One huge page would be most of it.
        memory.advise(memmap2::Advice::NoHugePage).ok();
        let start = memory.as_ptr() as u64;
        let mut workgroup =
            Box::new(Self { memory, used_shared_bytes: 0, scheduler: Scheduler::default(), inspector: None });
        let context = workgroup.context();
        (context.shared, context.private) = (start + WINDOW as u64, start + PRIVATE as u64);
        Ok(workgroup)
    }

    /// Lets kernels write that much shared memory, and clears what earlier ones left after it.
    pub fn allocate_shared(&mut self, bytes: u32) {
        let bytes = bytes.min(shared::MOST_BYTES);
        let stale = std::mem::replace(&mut self.used_shared_bytes, bytes).saturating_sub(bytes);
        self.memory[WINDOW + (shared::ORIGIN + bytes) as usize..][..stale as usize].fill(0);
        self.context().shared_bytes = bytes;
    }

    /// Keeps it for this thread's next launch.
    pub fn retire(mut self: Box<Self>) {
        self.inspector = None;
        self.scheduler.reset();
        self.context().checking.inspector = 0;
        SPARE.set(Some(self));
    }

    pub fn context(&mut self) -> &mut Context {
        self.parts().1
    }

    pub fn parts(&mut self) -> (&mut Scheduler, &mut Context) {
        // SAFETY: the mapping starts with room for a context, aligned, and any bytes are a valid one.
        (&mut self.scheduler, unsafe { &mut *self.memory.as_mut_ptr().cast() })
    }

    /// Its memory from an address that the context gives.
    pub fn bytes(&mut self, address: u64, length: usize) -> &mut [u8] {
        let start = (address - self.memory.as_ptr() as u64) as usize;
        &mut self.memory[start..][..length]
    }
}

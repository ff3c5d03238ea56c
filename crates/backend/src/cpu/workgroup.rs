//! The memory of one running workgroup. It is an object of its own so that a worker can set it aside.

use std::cell::RefCell;

use anygpu_check::Inspector;
use anygpu_translate::abi::{Context, shared};
use memmap2::{MmapMut, MmapOptions};

use crate::{Error, Result};

/// Where the window of shared memory starts in the mapping, and then the frames.
const WINDOW: usize = size_of::<Context>().next_multiple_of(64) + shared::BEFORE;
const FRAMES: usize = WINDOW - shared::BEFORE + shared::BUFFER_BYTES;
/// Mappings come in steps of this, so that one serves most kernels.
const STEP: usize = 4 << 20;

thread_local! {
    /// The last one that this thread used, whose pages are warm.
    static SPARE: RefCell<Option<MmapMut>> = const { RefCell::new(None) };
}

/// A context, shared memory, the waves' frames and private memory, in one mapping that costs only what is touched.
pub struct Workgroup {
    memory: Option<MmapMut>,
    pub inspector: Option<Box<Inspector>>,
}

impl Workgroup {
    pub fn new(frame_bytes: usize, private_bytes: usize) -> Result<Self> {
        let size = (FRAMES + frame_bytes + private_bytes).next_multiple_of(STEP);
        let fresh = || {
            let memory = MmapOptions::new().len(size).no_reserve_swap().map_anon();
            // One huge page would be most of it.
            memory.inspect(|memory| _ = memory.advise(memmap2::Advice::NoHugePage))
        };
        let memory = SPARE.take().filter(|spare| spare.len() >= size).map_or_else(fresh, Ok);
        let memory =
            memory.map_err(|error| Error::OutOfMemory(format!("cannot map {size} bytes for a workgroup: {error}")))?;
        let start = memory.as_ptr() as u64;
        let mut workgroup = Self { memory: Some(memory), inspector: None };
        let context = workgroup.context();
        (context.shared, context.frames) = (start + WINDOW as u64, start + FRAMES as u64);
        context.private = context.frames + frame_bytes as u64;
        Ok(workgroup)
    }

    pub fn context(&mut self) -> &mut Context {
        let memory = self.memory.as_mut().expect("only dropping takes it");
        // SAFETY: the mapping starts with room for a context, aligned, and any bytes are a valid one.
        unsafe { &mut *memory.as_mut_ptr().cast() }
    }

    /// Its memory from an address that the context gives.
    pub fn bytes(&mut self, address: u64, length: usize) -> &mut [u8] {
        let memory = self.memory.as_mut().expect("only dropping takes it");
        let start = (address - memory.as_ptr() as u64) as usize;
        &mut memory[start..][..length]
    }
}

impl Drop for Workgroup {
    fn drop(&mut self) {
        SPARE.set(self.memory.take());
    }
}

//! What the host does for a running kernel: `printf`, and the memory behind `malloc`.
//!
//! AMD's device library asks through a buffer of packets. A wave takes one from the free stack, fills it,
//! pushes it on the ready stack, and sleeps until the host clears its control word.

mod printf;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

pub use printf::print_buffered;

use parking_lot::Mutex;

use crate::{Address, Error, Result};

/// The zeroed device memory in which the device library keeps the books of `malloc`.
pub const HEAP_BYTES: u64 = 128 << 10;

const PRINTF: u32 = 2;
const DEVICE_MEMORY: u32 = 3;
/// The device library takes memory in slabs of this size and alignment, and knows other blocks by theirs being a page.
const SLAB: u64 = 2 << 20;
const PAGE: u64 = 4096;

/// The addresses that a kernel's hidden arguments give it. They are 0 for a kernel that asks for neither.
#[derive(Clone, Copy, Default)]
pub struct Endpoints {
    pub hostcall_buffer: Address,
    pub heap: Address,
}

pub fn are_wanted_by(kernel: &anygpu_binary::Kernel) -> bool {
    kernel.arguments.iter().any(|argument| ["hidden_hostcall_buffer", "hidden_heap_v1"].contains(&&*argument.kind))
}

/// Where the memory behind `malloc` comes from.
pub trait DeviceMemory {
    fn allocate(&self, bytes: u64) -> Option<Address>;
    fn free(&self, address: Address);
}

#[repr(C)]
struct Buffer {
    headers: *mut Header,
    payloads: *mut Payload,
    doorbell: *mut [u64; 8],
    free: AtomicU64,
    ready: AtomicU64,
    index_mask: u64,
    /// The signal that waves ring. With no mailbox in it they ask for no interrupt.
    signal: [u64; 8],
}

#[repr(C)]
struct Header {
    next: u64,
    lanes: u64,
    service: u32,
    waiting: AtomicU32,
}

type Payload = [[u64; 8]; 64];

pub struct Hostcalls {
    buffer: Address,
    /// The top of the ready stack when it was last served. Every entry has a tag that makes it unlike all earlier ones.
    served: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    messages: printf::Messages,
    /// For each aligned block, the allocation that holds it.
    blocks: HashMap<Address, Address>,
}

impl Hostcalls {
    pub const fn bytes(packets: usize) -> usize {
        size_of::<Buffer>() + packets * (size_of::<Header>() + size_of::<Payload>())
    }

    /// `packets` is a power of two, and at least the number of waves that can be resident.
    ///
    /// # Safety
    /// `buffer` is [`Self::bytes`] of aligned memory that host and device both reach there, and it outlives the result.
    pub unsafe fn new(buffer: Address, packets: usize) -> Self {
        let start = buffer as *mut Buffer;
        // SAFETY: the caller's promise; the parts follow each other as `bytes` counts them.
        unsafe {
            let headers = start.add(1).cast::<Header>();
            for index in 0..packets {
                // An entry of 0 ends a stack, so packet 0 goes by a tag above the index.
                let next = if index == 1 { packets } else { index.saturating_sub(1) };
                headers.add(index).write(Header {
                    next: next as u64,
                    lanes: 0,
                    service: 0,
                    waiting: AtomicU32::new(0),
                });
            }
            let payloads = headers.add(packets).cast();
            let doorbell = &raw mut (*start).signal;
            let last = packets as u64 - 1;
            start.write(Buffer {
                headers,
                payloads,
                doorbell,
                free: last.into(),
                ready: 0.into(),
                index_mask: last,
                signal: [0; 8],
            });
        }
        Self { buffer, served: AtomicU64::new(0), state: Mutex::default() }
    }

    pub fn address(&self) -> Address {
        self.buffer
    }

    /// Answers the waves that are waiting, and says whether there were any.
    pub fn serve(&self, memory: &dyn DeviceMemory) -> Result<bool> {
        let buffer = self.buffer as *const Buffer;
        // SAFETY: `new` wrote it. Waves change only the stacks and the signal.
        let (ready, headers, payloads, mask) =
            unsafe { (&(*buffer).ready, (*buffer).headers, (*buffer).payloads, (*buffer).index_mask) };
        if ready.load(Ordering::Relaxed) == self.served.load(Ordering::Relaxed) {
            return Ok(false);
        }
        let mut state = self.state.lock();
        // The host never pops the stack, since its atomics and a card's need not exclude each other.
        let top = ready.load(Ordering::Acquire);
        let served = self.served.swap(top, Ordering::Relaxed);
        let index_of = |entry: u64| (entry != served).then_some((entry & mask) as usize);
        // SAFETY: the mask keeps an index in range, and a ready packet is the host's until it is released.
        let header = |index: usize| unsafe { &*headers.add(index) };
        let stack = std::iter::successors(index_of(top), |&index| index_of(header(index).next));
        for index in stack.take(mask as usize + 1).collect::<Vec<_>>().into_iter().rev() {
            let header = header(index);
            // SAFETY: as for the header.
            let payload = unsafe { &mut *payloads.add(index) };
            for (_, words) in payload.iter_mut().enumerate().filter(|(lane, _)| header.lanes >> lane & 1 == 1) {
                match header.service {
                    PRINTF => state.messages.receive(words),
                    DEVICE_MEMORY => words[0] = state.device_memory(words[0], words[1], memory),
                    other => {
                        return Err(Error::Unsupported(format!(
                            "a kernel called host service {other}, which anygpu does not implement"
                        )));
                    }
                }
            }
            header.waiting.fetch_and(!1, Ordering::Release);
        }
        Ok(true)
    }
}

impl State {
    /// Frees `address`, or if that is null gives a new block.
    fn device_memory(&mut self, address: Address, bytes: u64, memory: &dyn DeviceMemory) -> Address {
        if address != 0 {
            if let Some(whole) = self.blocks.remove(&address) {
                memory.free(whole);
            }
            return 0;
        }
        let alignment = if bytes == SLAB { SLAB } else { PAGE };
        let Some(whole) = bytes.checked_add(alignment).and_then(|padded| memory.allocate(padded)) else { return 0 };
        self.blocks.insert(whole.next_multiple_of(alignment), whole);
        whole.next_multiple_of(alignment)
    }
}

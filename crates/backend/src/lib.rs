//! Memory, copies and launches on the processor that stands in for the GPU.
//!
//! The runtime validates everything and keeps the books (capacity, handles, stream order). A back end
//! only does the work, and is the only code that dereferences a device address.

pub mod ahead;
mod cache;
mod costs;
pub mod cpu;
pub mod cuda;
mod dispatch;
mod free_ranges;
mod progress;
mod services;
mod sharing;
mod source;
mod variants;

use std::ops::Range;
use std::sync::Arc;

use anygpu_binary::CodeObject;

pub use cache::remember;
pub use dispatch::{Packet, QUEUE_APERTURES};
pub use services::print_buffered;
pub use sharing::{Attached, MOST_SHARED_FILES, Shared, Sharing, new_shared_file};
pub use source::{HashedCode, KernelSource};

/// An address that kernels can use. Under some back ends it is not host memory.
pub type Address = u64;

pub type Result<T> = std::result::Result<T, Error>;

/// Why a back end could not do what it was asked. The text is ready to show to the user.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The real processor's memory ran out, whatever the virtual device has left.
    #[error("{0}")]
    OutOfMemory(String),
    /// The code object cannot be loaded.
    #[error("{0}")]
    BadCode(String),
    /// A kernel touched memory that is not there.
    #[error("{0}")]
    IllegalAddress(String),
    /// A kernel trapped, as a failed `assert` does.
    #[error("{0}")]
    Trap(String),
    /// A kernel reached something that anygpu does not implement.
    #[error("{0}")]
    Unsupported(String),
    /// A kernel ran past [`Launch::time_limit`].
    #[error("{0}")]
    Timeout(String),
    /// The back end itself is unusable, such as for want of LLVM.
    #[error("{0}")]
    Unavailable(String),
}

/// Who is meant to reach a range of addresses. Devices are numbered as in the machine, before any mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Placement {
    Device(usize),
    /// Pinned host memory, which every device reaches.
    Host,
    Managed,
}

pub trait Backend: Send + Sync {
    /// Sets aside `bytes` of addresses, aligned to 256 bytes at least. They are usable once committed.
    fn reserve(&self, placement: Placement, bytes: u64) -> Result<Address>;

    /// As [`Backend::reserve`], but it starts a page, and no other reservation shares its last one.
    fn reserve_pages(&self, _: Placement, _bytes: u64) -> Result<Address> {
        Err(Error::Unsupported("this back end does not allocate by pages".into()))
    }

    /// Makes a whole reservation usable. Its contents are unspecified.
    fn commit(&self, address: Address) -> Result<()>;

    /// Drops a reservation's contents and keeps its addresses.
    fn decommit(&self, address: Address);

    /// Ends a reservation. No queued work may still use it.
    fn release(&self, address: Address);

    /// Whether an address lies in the space that reservations come from, in use or not.
    fn owns(&self, address: Address) -> bool;

    /// Lets every device reach a range of the program's own memory, at the same addresses.
    fn pin(&self, address: Address, bytes: u64) -> Result<()>;

    fn unpin(&self, address: Address);

    /// Sizes, offsets and alignments of [`Window`]s and [`Block`]s are multiples of this.
    fn mapping_granularity(&self) -> u64 {
        64 << 10
    }

    /// Sets aside addresses with no memory behind them, for [`Block`]s to be mapped into.
    fn window(&self, bytes: u64, alignment: u64) -> Result<Box<dyn Window>>;

    /// Makes memory that has no address yet.
    fn block(&self, placement: Placement, bytes: u64) -> Result<Box<dyn Block>>;

    /// Gives nothing if other processes cannot map its memory.
    fn sharing(&self) -> Option<&dyn Sharing> {
        None
    }

    /// Places a code object in a device's memory. Nothing is translated yet.
    fn load(&self, device: usize, code: Arc<CodeObject>) -> Result<Arc<dyn Module>>;

    fn queue(&self, device: usize) -> Result<Box<dyn Queue>>;
}

/// A range of addresses that the program maps by hand. Dropping it unmaps everything in it.
pub trait Window: Send + Sync {
    fn base(&self) -> Address;

    /// Shows the start of `block` at `offsets`, to no device yet. The runtime keeps the block while it is mapped.
    fn map(&self, offsets: Range<u64>, block: &dyn Block) -> Result<()>;

    /// Says what each device may do with a mapped range. Devices that are not listed may do nothing.
    fn protect(&self, offsets: Range<u64>, access: &[(usize, Protection)]) -> Result<()>;

    fn unmap(&self, offsets: Range<u64>) -> Result<()>;
}

/// Memory that can be mapped into windows, also several times. Dropping it frees it.
pub trait Block: std::any::Any + Send + Sync {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    None,
    Read,
    ReadWrite,
}

/// A loaded code object. Dropping it frees its variables.
pub trait Module: std::any::Any + Send + Sync {
    /// Where the code object's address 0 lies: a variable is at this plus its symbol's address.
    fn base(&self) -> Address;
}

/// Work that runs in order, and concurrently with other queues.
///
/// A call may do its work before it returns (the CPU does) or only start it, so the runtime launches
/// from the stream's own thread. An error may surface in any later call up to [`Queue::finish`].
pub trait Queue: Send {
    /// # Safety
    /// Both regions are committed, or are host memory that stays valid until the queue is finished.
    unsafe fn copy(&mut self, to: Pitched, from: Pitched, extent: Extent) -> Result<()>;

    /// Repeats `pattern` (1, 2 or 4 bytes) along each row.
    ///
    /// # Safety
    /// As for [`Queue::copy`].
    unsafe fn fill(&mut self, to: Pitched, pattern: &[u8], extent: Extent) -> Result<()>;

    /// Runs a kernel, translating it first if need be.
    fn launch(&mut self, launch: &Launch) -> Result<()>;

    /// Waits for everything started so far.
    fn finish(&mut self) -> Result<()>;

    /// Marks the point after everything started so far. A queue that does its work at once needs no markers.
    fn mark(&mut self) -> Result<Option<Box<dyn Marker>>> {
        Ok(None)
    }

    /// Holds later work back until the marker, which may be another queue's, is passed.
    fn wait_for(&mut self, marker: &dyn Marker) -> Result<()> {
        marker.wait()
    }
}

/// A point in a [`Queue`], which the processor times by its own clock. An error is that of the work before it.
pub trait Marker: std::any::Any + Send + Sync {
    fn is_passed(&self) -> Result<bool>;

    fn wait(&self) -> Result<()>;

    /// Waits for both, which belong to one device. It is negative if `start` came later.
    fn milliseconds_since(&self, start: &dyn Marker) -> Result<f32>;
}

/// The start and the strides, in bytes, of up to three dimensions of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pitched {
    pub address: Address,
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub row_bytes: u64,
    pub rows: u64,
    pub slices: u64,
}

impl Pitched {
    /// A region of one row, whose pitches never count.
    pub const fn linear(address: Address) -> Self {
        Self { address, row_pitch: 0, slice_pitch: 0 }
    }
}

impl Extent {
    pub const fn linear(bytes: u64) -> Self {
        Self { row_bytes: bytes, rows: 1, slices: 1 }
    }
}

/// The [`Launch::stack_bytes`] of a program that sets no limit.
pub const DEFAULT_STACK_BYTES: u32 = 1024;

/// The stack of a host thread that runs or compiles kernels, in which LLVM recurses deeply.
pub const THREAD_STACK_BYTES: usize = 16 << 20;

/// The room after a code object's last constant and a kernel's last argument, since compilers widen scalar loads.
const LOAD_SLACK: usize = 64;

#[derive(Clone)]
pub struct Launch {
    pub module: Arc<dyn Module>,
    /// An index into the code object's kernels.
    pub kernel: usize,
    /// In threads, none of them zero. The last block of a dimension may be partial.
    pub grid: [u64; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// Each thread's private memory, if the compiler could not bound its stack and the kernel itself needs no more.
    pub stack_bytes: u32,
    /// The rate at which the kernel sees the shader's cycles pass.
    pub clock_mhz: u32,
    /// The explicit arguments, each at its offset. The back end adds the hidden ones, but keeps a buffer for
    /// `printf` and a record for a sync across devices if they are here.
    pub arguments: Vec<u8>,
    /// The program's own packet, which points at all the arguments. `arguments` is then empty.
    pub packet: Option<Box<Packet>>,
    /// Whether the blocks may wait for each other with a grid-wide sync.
    pub cooperative: bool,
    pub time_limit: Option<std::time::Duration>,
}

//! The layout of a launch's own memory, which a back end fills and translated code reads.
//!
//! Offsets count from its start, which is the dispatch packet. The packet is the HSA specification's, and the queue is
//! `amd_queue_t` as LLVM's AMDGPU user guide gives it. The words between the queue and the arguments are anygpu's own.

/// The `hsa_kernel_dispatch_packet_t`.
pub const PACKET: u64 = 0;
pub const PACKET_BYTES: usize = 64;
/// Three sizes of 16 bits.
pub const PACKET_BLOCK: u64 = PACKET + 4;
/// Three sizes of 32 bits, in threads.
pub const PACKET_GRID: u64 = PACKET + 12;
pub const PACKET_PRIVATE_BYTES: u64 = PACKET + 24;
pub const PACKET_SHARED_BYTES: u64 = PACKET + 28;
/// The address of the kernel's descriptor.
pub const PACKET_KERNEL: u64 = PACKET + 32;
/// The address of the kernel's arguments.
pub const PACKET_KERNARG: u64 = PACKET + 40;

/// The start of an `amd_queue_t`, as far as kernels read it.
pub const QUEUE: u64 = 64;
pub const QUEUE_SHARED_APERTURE: u64 = QUEUE + 0x40;
pub const QUEUE_PRIVATE_APERTURE: u64 = QUEUE + 0x44;

/// Under `--check`, the address of the memory that is hidden from the host.
pub const HIDDEN_START: u64 = 160;
/// The packet's number in its queue, in 64 bits.
pub const DISPATCH_ID: u64 = 168;
/// Two zeroed words for the hardware's grid barrier.
pub const GRID_BARRIER: u64 = 176;
/// The shader's cycles in 65,536 ticks of the wall clock, in 32 bits.
pub const CYCLE_RATE: u64 = 184;

/// What the device library's grid sync works with.
pub const GRID_SYNC: u64 = 192;
/// The number of grids, in 32 bits.
pub const GRID_SYNC_GRIDS: u64 = GRID_SYNC + 12;
/// The number of threads in all of them, in 64 bits.
pub const GRID_SYNC_THREADS: u64 = GRID_SYNC + 24;
/// The number of this grid's workgroups, in 32 bits.
pub const GRID_SYNC_GROUPS: u64 = GRID_SYNC + 40;

/// The kernel's arguments, hidden ones included.
pub const KERNARG: u64 = 256;

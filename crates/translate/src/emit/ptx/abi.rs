//! What translated code and the CUDA back end agree on.
//!
//! An entry takes three parameters by value: [`Parameters`], the dispatch packet and the start of the kernel's
//! arguments. A block has [`WARP`] threads along x and a warp for each wave along y. All its shared memory is dynamic.

pub const WARP: u32 = 32;
/// PTX is for this compute capability, which the driver compiles for any later one.
pub const COMPUTE_CAPABILITY: (i32, i32) = (7, 5);
/// Or for this one, if it uses tensor cores.
pub const TENSOR_CAPABILITY: (i32, i32) = (8, 0);

/// Of the pointers that [`Variant::aligned`] speaks of, and of the size of shared memory.
pub const ALIGNMENT: u32 = 16;

/// The size of the parameter that holds the arguments. Compilers widen loads past the last one, and what does not
/// fit in the 4 KiB of an entry's parameters is read from memory.
pub fn argument_bytes(kernel: &anygpu_binary::Kernel) -> u32 {
    kernel.kernarg_bytes.min(3840).next_multiple_of(8) + 32
}

/// What a translation may assume of its launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variant {
    /// The size of every workgroup.
    pub block: Option<[u32; 3]>,
    /// Whether all the arguments that are pointers have the [`ALIGNMENT`].
    pub aligned: bool,
    /// Whether one of the card's launches covers the whole grid.
    pub is_whole_grid: bool,
    /// For each lane.
    pub private_bytes: u32,
    /// For every workgroup.
    pub shared_bytes: Option<u32>,
    /// Whether the card has the [`TENSOR_CAPABILITY`], and may use it.
    pub has_tensor_cores: bool,
}

impl Variant {
    /// What every workgroup has of the card's shared memory.
    pub fn least_shared_bytes(&self, kernel: &anygpu_binary::Kernel) -> u32 {
        self.shared_bytes.unwrap_or(kernel.shared_bytes).next_multiple_of(ALIGNMENT)
    }
}

#[repr(C)]
#[derive(Default)]
pub struct Parameters {
    /// Where the kernel's first instruction lies.
    pub code_base: u64,
    pub kernarg: u64,
    pub dispatch_packet: u64,
    pub queue: u64,
    /// The address of a [`Stopped`].
    pub stopped: u64,
    /// Not 0.
    pub kernel_number: u32,
    pub shared_bytes: u32,
    /// A grid that is too large for the card takes several launches.
    pub first_group: [u32; 3],
    pub group_size: [u32; 3],
    pub last_group: [u32; 3],
    pub last_group_size: [u32; 3],
}

/// What the first wave to stop writes before it traps.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Stopped {
    /// 0 until then.
    pub kernel_number: u32,
    pub stop: u32,
    pub group: [u32; 3],
}

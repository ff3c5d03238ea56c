//! The few calls of NVIDIA's driver that anygpu makes, bound at run time.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use libloading::Library;

use crate::Address;

/// A context, stream, event, module or function.
pub type Handle = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct Status(pub c_int);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const OUT_OF_MEMORY: Self = Self(2);
    /// The process is ending, and the driver's own destructor has run.
    pub const DEINITIALIZED: Self = Self(4);
    /// As after a bad access to a peer's memory.
    pub const CONTAINED: Self = Self(226);
    pub const NOT_READY: Self = Self(600);
    pub const ILLEGAL_ADDRESS: Self = Self(700);
    pub const LAUNCH_TIMEOUT: Self = Self(702);
    pub const HARDWARE_STACK_ERROR: Self = Self(714);
    pub const ILLEGAL_INSTRUCTION: Self = Self(715);
    pub const MISALIGNED_ADDRESS: Self = Self(716);
    pub const INVALID_ADDRESS_SPACE: Self = Self(717);
    pub const INVALID_PC: Self = Self(718);
    pub const LAUNCH_FAILED: Self = Self(719);
    pub const NOT_SUPPORTED: Self = Self(801);
}

macro_rules! driver {
    ($($field:ident = $symbol:ident($($argument:ty),*);)*) => {
        pub struct Driver {
            $(pub $field: unsafe extern "C" fn($($argument),*) -> Status,)*
        }

        impl Driver {
            pub fn load() -> Result<Self, libloading::Error> {
                // SAFETY: the signatures are those of `cuda.h`, and the library is never unloaded.
                unsafe {
                    let library = std::mem::ManuallyDrop::new(Library::new("libcuda.so.1")?);
                    Ok(Self { $($field: *library.get(stringify!($symbol).as_bytes())?,)* })
                }
            }
        }
    };
}

driver! {
    init = cuInit(c_uint);
    error_string = cuGetErrorString(Status, *mut *const c_char);
    device_count = cuDeviceGetCount(*mut c_int);
    device = cuDeviceGet(*mut c_int, c_int);
    device_name = cuDeviceGetName(*mut c_char, c_int, c_int);
    device_attribute = cuDeviceGetAttribute(*mut c_int, Attribute, c_int);
    can_access_peer = cuDeviceCanAccessPeer(*mut c_int, c_int, c_int);
    retain_context = cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    set_context = cuCtxSetCurrent(Handle);

    memory_info = cuMemGetInfo_v2(*mut u64, *mut u64);
    allocate_host = cuMemHostAlloc(*mut Address, u64, c_uint);
    free_host = cuMemFreeHost(Address);
    allocate_managed = cuMemAllocManaged(*mut Address, u64, c_uint);
    free_managed = cuMemFree_v2(Address);
    register_host = cuMemHostRegister_v2(Address, u64, c_uint);
    unregister_host = cuMemHostUnregister(Address);
    reserve_addresses = cuMemAddressReserve(*mut Address, u64, u64, Address, u64);
    free_addresses = cuMemAddressFree(Address, u64);
    create_memory = cuMemCreate(*mut u64, u64, *const MemoryProperties, u64);
    release_memory = cuMemRelease(u64);
    map = cuMemMap(Address, u64, u64, u64, u64);
    unmap = cuMemUnmap(Address, u64);
    set_access = cuMemSetAccess(Address, u64, *const AccessRule, usize);

    create_stream = cuStreamCreate(*mut Handle, c_uint);
    destroy_stream = cuStreamDestroy_v2(Handle);
    query_stream = cuStreamQuery(Handle);
    synchronize_stream = cuStreamSynchronize(Handle);
    create_event = cuEventCreate(*mut Handle, c_uint);
    destroy_event = cuEventDestroy_v2(Handle);
    record_event = cuEventRecord(Handle, Handle);
    query_event = cuEventQuery(Handle);
    synchronize_event = cuEventSynchronize(Handle);
    // Newer headers name `_v2`, which early drivers for CUDA 12 lack.
    time_events = cuEventElapsedTime(*mut f32, Handle, Handle);
    wait_for_event = cuStreamWaitEvent(Handle, Handle, c_uint);
    copy = cuMemcpyAsync(Address, Address, u64, Handle);
    copy_rows = cuMemcpy2DAsync_v2(*const RowCopy, Handle);
    fill_8 = cuMemsetD2D8Async(Address, u64, u8, u64, u64, Handle);
    fill_16 = cuMemsetD2D16Async(Address, u64, u16, u64, u64, Handle);
    fill_32 = cuMemsetD2D32Async(Address, u64, u32, u64, u64, Handle);

    load_module = cuModuleLoadDataEx(*mut Handle, *const c_char, c_uint, *const c_int, *mut usize);
    unload_module = cuModuleUnload(Handle);
    get_function = cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    set_function_attribute = cuFuncSetAttribute(Handle, c_int, c_int);
    occupancy = cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, Handle, c_int, u64);
    launch = cuLaunchKernel(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *const *const c_void, *const c_void);
    launch_cooperative =
        cuLaunchCooperativeKernel(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *const *const c_void);
}

impl Driver {
    pub fn describe(&self, status: Status) -> String {
        let mut text = std::ptr::null();
        // SAFETY: on success the driver gives a static C string.
        let known =
            unsafe { ((self.error_string)(status, &mut text) == Status::SUCCESS).then(|| CStr::from_ptr(text)) };
        format!("{} (CUDA error {})", known.unwrap_or(c"an unknown error").to_string_lossy(), status.0)
    }
}

#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Attribute {
    Multiprocessors = 16,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
    ConcurrentManagedAccess = 89,
    UsesHostAddresses = 91,
    MostSharedBytes = 97,
}

/// Every card reaches the host memory.
pub const PORTABLE_AND_MAPPED: c_uint = 3;
pub const ATTACH_GLOBAL: c_uint = 1;
pub const NON_BLOCKING: c_uint = 1;
pub const MOST_DYNAMIC_SHARED_BYTES: c_int = 8;
/// The options that give the compiler a buffer for its errors, and that buffer's size.
pub const ERROR_LOG: [c_int; 2] = [5, 6];
const ON_DEVICE: c_int = 1;

/// `CUmemAllocationProp`.
#[repr(C)]
#[derive(Default)]
pub struct MemoryProperties {
    kind: c_int,
    shareable_as: c_int,
    location: [c_int; 2],
    unused: [u64; 2],
}

impl MemoryProperties {
    pub fn on(card: c_int) -> Self {
        const PINNED: c_int = 1;
        Self { kind: PINNED, location: [ON_DEVICE, card], ..Self::default() }
    }
}

/// `CUmemAccessDesc`.
#[repr(C)]
pub struct AccessRule {
    location: [c_int; 2],
    flags: c_int,
}

impl AccessRule {
    pub fn new(card: c_int, access: crate::Protection) -> Self {
        let flags = match access {
            crate::Protection::None => 0,
            crate::Protection::Read => 1,
            crate::Protection::ReadWrite => 3,
        };
        Self { location: [ON_DEVICE, card], flags }
    }
}

/// `CUDA_MEMCPY2D`.
#[repr(C)]
pub struct RowCopy {
    pub from: Rows,
    pub to: Rows,
    pub row_bytes: u64,
    pub rows: u64,
}

#[repr(C)]
#[derive(Default)]
pub struct Rows {
    corner: [u64; 2],
    memory: c_int,
    host: Address,
    address: Address,
    array: Handle,
    pitch: u64,
}

impl Rows {
    pub fn new(address: Address, pitch: u64) -> Self {
        const ANY_MEMORY: c_int = 4;
        Self { memory: ANY_MEMORY, address, pitch, ..Self::default() }
    }
}

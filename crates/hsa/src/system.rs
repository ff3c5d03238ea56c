//! The runtime that calls work on, and the system's attributes.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use anygpu_abi::pointer::Pointer;
use anygpu_abi::process;
use anygpu_runtime::{Runtime, diagnostics};
use anygpu_session::BackendName;

use crate::call::{self, Answer};
use crate::clock;
use crate::status::{Result, Status};
use crate::types::*;

/// How many calls of `hsa_init` no `hsa_shut_down` has undone.
pub static USERS: AtomicU32 = AtomicU32::new(0);

pub const VERSION: u16 = 1;

/// The runtime, between `hsa_init` and the last `hsa_shut_down`. AMD's HIP calls the first and never the second,
/// and RCCL relies on that.
pub fn runtime() -> Result<&'static Runtime> {
    Status::NOT_INITIALIZED.unless(USERS.load(Relaxed) > 0 || process::hip_has_started())?;
    on_cpu(process::start()?)
}

pub fn on_cpu(runtime: &'static Runtime) -> Result<&'static Runtime> {
    if runtime.backend_name() != BackendName::Cpu {
        return Err(call::refusal("HSA on the NVIDIA back end"));
    }
    Ok(runtime)
}

/// Starts a thread of the library's own.
pub fn spawn(
    builder: std::thread::Builder,
    work: impl FnOnce() + Send + 'static,
) -> Result<std::thread::JoinHandle<()>> {
    builder.spawn(work).map_err(|why| {
        diagnostics::say(format_args!("cannot start a thread for HSA: {why}"));
        Status::OUT_OF_RESOURCES
    })
}

/// A bit for each extension, by its number. As in ROCr, the loader's is not among them.
pub fn extension_bits() -> [u8; 128] {
    let mut bits = [0; 128];
    for extension in [HSA_EXTENSION_IMAGES, HSA_EXTENSION_AMD_PROFILER] {
        bits[extension as usize / 8] |= 1 << (extension % 8);
    }
    bits
}

pub fn hsa_system_get_info(attribute: u32, out: Answer) -> Result {
    let agents = runtime()?.agents();
    match attribute {
        HSA_SYSTEM_INFO_VERSION_MAJOR | HSA_SYSTEM_INFO_VERSION_MINOR => out.value(VERSION),
        HSA_SYSTEM_INFO_TIMESTAMP => out.u64(clock::timestamp()),
        HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY => out.u64(clock::TIMESTAMP_HERTZ),
        HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT => out.u64(u64::MAX),
        HSA_SYSTEM_INFO_ENDIANNESS => out.u32(HSA_ENDIANNESS_LITTLE),
        HSA_SYSTEM_INFO_MACHINE_MODEL => out.u32(HSA_MACHINE_MODEL_LARGE),
        HSA_SYSTEM_INFO_EXTENSIONS => out.value(extension_bits()),
        HSA_AMD_SYSTEM_INFO_BUILD_VERSION => out.value(Pointer::from(c"anygpu")),
        HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED
        | HSA_AMD_SYSTEM_INFO_MWAITX_ENABLED
        | HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED => out.bool(false),
        HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT => {
            out.bool(agents.iter().all(|gpu| gpu.reaches_pageable_memory()))
        }
        HSA_AMD_SYSTEM_INFO_XNACK_ENABLED => out.bool(agents.iter().any(|gpu| gpu.reaches_pageable_memory())),
        HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED => out.bool(true),
        HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR => out.value(HSA_AMD_INTERFACE_VERSION_MAJOR as u16),
        HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR => out.value(HSA_AMD_INTERFACE_VERSION_MINOR as u16),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

/// There is no log of ROCr's kind to turn on. `ANYGPU_LOG` has the calls.
pub fn hsa_amd_enable_logging() -> Result {
    runtime().map(drop)
}

//! Starting and stopping, the system's attributes, and extensions.

use std::ffi::CStr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use anygpu_abi::pointer::{Out, Pointer};
use anygpu_abi::process;
use anygpu_runtime::{Runtime, diagnostics};
use anygpu_session::BackendName;
use parking_lot::Mutex;

use crate::agent::Agent;
use crate::call::{self, Answer, Handle};
use crate::executable::loader;
use crate::status::{Result, Status};
use crate::types::*;
use crate::{clock, executable, failure, image, memory, queue, signal};

/// How many calls of `hsa_init` no `hsa_shut_down` has undone. It changes under [`CHANGING`].
static USERS: AtomicU32 = AtomicU32::new(0);
static CHANGING: Mutex<()> = Mutex::new(());

pub const VERSION: u16 = 1;

/// The runtime, between `hsa_init` and the last `hsa_shut_down`. AMD's HIP calls the first and never the second,
/// and RCCL relies on that.
pub fn runtime() -> Result<&'static Runtime> {
    Status::NOT_INITIALIZED.unless(USERS.load(Relaxed) > 0 || process::hip_has_started())?;
    on_cpu(process::start()?)
}

fn on_cpu(runtime: &'static Runtime) -> Result<&'static Runtime> {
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

pub fn hsa_init() -> Result {
    // ROCr gives this code whatever keeps it from starting.
    on_cpu(process::start().or(Err(Status::OUT_OF_RESOURCES))?)?;
    let _alone = CHANGING.lock();
    USERS.fetch_add(1, Relaxed);
    process::set_idle(false);
    Ok(())
}

pub fn hsa_shut_down() -> Result {
    runtime()?;
    let _alone = CHANGING.lock();
    let users = USERS.load(Relaxed).checked_sub(1).ok_or(Status::NOT_INITIALIZED)?;
    if users == 0 && !process::hip_has_started() {
        queue::destroy_all();
        signal::destroy_all();
        executable::destroy_all();
        image::destroy_all();
        memory::free_all();
        failure::forget_handlers();
        process::set_idle(true);
    }
    USERS.store(users, Relaxed);
    Ok(())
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

fn extension_name(extension: u16) -> Result<&'static CStr> {
    runtime()?;
    Ok(match extension.into() {
        HSA_EXTENSION_FINALIZER => c"HSA_EXTENSION_FINALIZER",
        HSA_EXTENSION_IMAGES => c"HSA_EXTENSION_IMAGES",
        HSA_EXTENSION_PERFORMANCE_COUNTERS => c"HSA_EXTENSION_PERFORMANCE_COUNTERS",
        HSA_EXTENSION_PROFILING_EVENTS => c"HSA_EXTENSION_PROFILING_EVENTS",
        HSA_EXTENSION_AMD_PROFILER => c"HSA_EXTENSION_AMD_PROFILER",
        HSA_EXTENSION_AMD_LOADER => c"HSA_EXTENSION_AMD_LOADER",
        HSA_EXTENSION_AMD_AQLPROFILE => c"HSA_EXTENSION_AMD_AQLPROFILE",
        HSA_EXTENSION_AMD_PC_SAMPLING => c"HSA_EXTENSION_AMD_PC_SAMPLING",
        _ => return Err(Status::INVALID_ARGUMENT),
    })
}

fn supports(extension: u16, major: u16) -> Result<bool> {
    extension_name(extension)?;
    Ok(major == 1
        && matches!(extension.into(), HSA_EXTENSION_IMAGES | HSA_EXTENSION_AMD_PROFILER | HSA_EXTENSION_AMD_LOADER))
}

pub fn hsa_extension_get_name(extension: u16, out: Out<Pointer>) -> Result {
    Ok(out.set(extension_name(extension)?.into())?)
}

pub fn hsa_system_extension_supported(extension: u16, major: u16, minor: u16, out: Out<bool>) -> Result {
    Ok(out.set(supports(extension, major)? && minor == 0)?)
}

pub fn hsa_system_major_extension_supported(extension: u16, major: u16, minor: Out<u16>, out: Out<bool>) -> Result {
    out.set(supports(extension, major)?)?;
    Ok(minor.set(0)?)
}

pub fn hsa_agent_extension_supported(extension: u16, agent: Handle, major: u16, minor: u16, out: Out<bool>) -> Result {
    let is_gpu = Agent::get(agent)?.device().is_some();
    Ok(out.set(supports(extension, major)? && is_gpu && minor == 0)?)
}

pub fn hsa_agent_major_extension_supported(
    extension: u16,
    agent: Handle,
    major: u16,
    minor: Out<u16>,
    out: Out<bool>,
) -> Result {
    hsa_agent_extension_supported(extension, agent, major, 0, out)?;
    Ok(minor.set(0)?)
}

pub fn hsa_system_get_extension_table(extension: u16, major: u16, minor: u16, table: Out<Pointer>) -> Result {
    let is_images = u32::from(extension) == HSA_EXTENSION_IMAGES;
    let length = if is_images { image::FIRST_TABLE_LENGTH } else { loader::table_length(minor) };
    hsa_system_get_major_extension_table(extension, major, length * size_of::<Pointer>(), table)
}

pub fn hsa_system_get_major_extension_table(extension: u16, major: u16, bytes: usize, table: Out<Pointer>) -> Result {
    runtime()?;
    Status::INVALID_ARGUMENT.unless(bytes != 0 && !table.is_null())?;
    let functions: &[&str] = match (extension.into(), major) {
        (HSA_EXTENSION_IMAGES, 1) => &image::FUNCTIONS,
        (HSA_EXTENSION_AMD_LOADER, 1) => &loader::FUNCTIONS,
        _ => return Err(Status::ERROR),
    };
    let exports = anygpu_abi::call::current().table;
    for (index, function) in functions.iter().take(bytes / size_of::<Pointer>()).enumerate() {
        let place = exports.names.iter().position(|name| name == function).expect("api.tsv lists the function");
        table.set_nth(index, Pointer(exports.entries[place].0 as u64))?;
    }
    Ok(())
}

/// There is no log of ROCr's kind to turn on. `ANYGPU_LOG` has the calls.
pub fn hsa_amd_enable_logging() -> Result {
    runtime().map(drop)
}

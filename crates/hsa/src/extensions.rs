//! Which extensions there are, and their tables of functions.

use std::ffi::CStr;

use anygpu_abi::pointer::{Out, Pointer};

use crate::agent::Agent;
use crate::call::Handle;
use crate::executable::loader;
use crate::image;
use crate::status::{Result, Status};
use crate::system::runtime;
use crate::types::*;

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

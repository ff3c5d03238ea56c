//! Choosing, naming and configuring devices, and access between them.

use std::ffi::c_void;
use std::sync::Arc;

use anygpu_device::{Link, LinkKind, PciAddress};
use anygpu_runtime::{Device, Error, Result, Runtime, Soname};

use crate::pointer::{In, Out, Text};
use crate::types::*;
use crate::{call, properties};

pub fn hipGetDeviceCount(count: Out<i32>) -> Result<()> {
    let runtime = call::runtime();
    count.set(runtime.map_or(0, |runtime| runtime.devices().len() as i32))?;
    runtime.map(drop)
}

pub fn hipGetDevice(runtime: &Runtime, ordinal: Out<i32>) -> Result<()> {
    ordinal.set(runtime.current_device().ordinal as i32)
}

pub fn hipSetDevice(runtime: &Runtime, ordinal: i32) -> Result<()> {
    runtime.device(ordinal).map(|device| runtime.set_device(device))
}

pub fn hipSetValidDevices(runtime: &Runtime, ordinals: In<i32>, count: i32) -> Result<()> {
    Error::InvalidValue.unless((0..=runtime.devices().len() as i32).contains(&count))?;
    let devices: Vec<_> =
        ordinals.list(count as usize)?.into_iter().map(|one| runtime.device(one)).collect::<Result<_>>()?;
    if let Some(first) = devices.first() {
        runtime.prefer_device(first);
    }
    Ok(())
}

pub fn hipDeviceGet(runtime: &Runtime, device: Out<i32>, ordinal: i32) -> Result<()> {
    device.set_with(|| runtime.device(ordinal).map(|_| ordinal))
}

pub fn hipDeviceGetName(runtime: &Runtime, name: Out<u8>, capacity: i32, ordinal: i32) -> Result<()> {
    name.set_text(&runtime.device(ordinal)?.profile.name, capacity)
}

pub fn hipDeviceGetUuid(runtime: &Runtime, uuid: Out<hipUUID>, ordinal: i32) -> Result<()> {
    uuid.set(properties::of(runtime.device(ordinal)?).uuid)
}

pub fn hipDeviceTotalMem(runtime: &Runtime, bytes: Out<u64>, ordinal: i32) -> Result<()> {
    bytes.set(runtime.device(ordinal)?.profile.memory_bytes)
}

pub fn hipDeviceComputeCapability(runtime: &Runtime, major: Out<i32>, minor: Out<i32>, ordinal: i32) -> Result<()> {
    let processor = runtime.device(ordinal)?.target.processor;
    major.set(processor.major.into()).and(minor.set(processor.minor.into()))
}

pub fn hipDeviceGetPCIBusId(runtime: &Runtime, text: Out<u8>, capacity: i32, ordinal: i32) -> Result<()> {
    let address = runtime.device(ordinal)?.profile.pci.to_string();
    text.set_text(&address, capacity)?;
    Error::InvalidValue.unless(address.len() < capacity as usize)
}

pub fn hipDeviceGetByPCIBusId(runtime: &Runtime, ordinal: Out<i32>, text: Text) -> Result<()> {
    let address: PciAddress = text.text()?.parse().map_err(|_| Error::InvalidValue)?;
    let found = runtime.devices().iter().position(|device| device.profile.pci == address);
    ordinal.set(found.ok_or(Error::InvalidValue)? as i32)
}

pub fn hipDeviceSynchronize(runtime: &Runtime) -> Result<()> {
    runtime.synchronize_device(runtime.current_device())
}

pub fn hipDeviceReset(runtime: &Runtime) -> Result<()> {
    runtime.reset_device(runtime.current_device())
}

pub fn hipGetDeviceFlags(runtime: &Runtime, flags: Out<u32>) -> Result<()> {
    flags.set(runtime.current_device().settings(|settings| settings.flags))
}

pub fn hipSetDeviceFlags(runtime: &Runtime, flags: u32) -> Result<()> {
    set_flags(runtime.current_device(), flags)
}

pub fn set_flags(device: &Device, flags: u32) -> Result<()> {
    let schedule = flags & hipDeviceScheduleMask;
    let known = hipDeviceScheduleMask | hipDeviceMapHost | hipDeviceLmemResizeToMax;
    Error::InvalidValue.unless(flags & !known == 0 && schedule.count_ones() <= 1)?;
    device.settings(|settings| settings.flags = schedule);
    Ok(())
}

pub fn hipDeviceGetCacheConfig(_: &Runtime, config: Out<u32>) -> Result<()> {
    config.set(hipFuncCachePreferNone)
}

/// AMD's caches have one size, so the choice is forgotten.
pub fn hipDeviceSetCacheConfig(runtime: &Runtime, config: u32) -> Result<()> {
    Error::InvalidValue.unless(config <= hipFuncCachePreferEqual)?;
    runtime.forbid_setting_in_capture(call::soname())
}

pub fn hipDeviceGetSharedMemConfig(_: &Runtime, config: Out<u32>) -> Result<()> {
    config.set(hipSharedMemBankSizeFourByte)
}

/// AMD's banks have one width, so the choice is only a hint.
pub fn hipDeviceSetSharedMemConfig(runtime: &Runtime, config: u32) -> Result<()> {
    Error::InvalidValue.unless(config <= hipSharedMemBankSizeEightByte)?;
    runtime.forbid_setting_in_capture(call::soname())
}

pub fn hipDeviceGetLimit(runtime: &Runtime, value: Out<u64>, limit: hipLimit_t) -> Result<()> {
    let device = runtime.current_device();
    value.set_with(|| match limit {
        hipLimitStackSize => Ok(device.stack_bytes()),
        hipLimitMallocHeapSize => Ok(device.settings(|settings| settings.heap_bytes)),
        _ => Err(other_limit(runtime, limit)),
    })
}

pub fn hipDeviceSetLimit(runtime: &Runtime, limit: hipLimit_t, value: u64) -> Result<()> {
    let device = runtime.current_device();
    match limit {
        hipLimitStackSize => device.set_stack_bytes(value),
        hipLimitMallocHeapSize => {
            Error::InvalidValue.unless(value < device.profile.memory_bytes)?;
            device.settings(|settings| settings.heap_bytes = value);
            Ok(())
        }
        _ => Err(other_limit(runtime, limit)),
    }
}

fn other_limit(runtime: &Runtime, limit: hipLimit_t) -> Error {
    let end = if call::soname() >= Soname::V7 { hipLimitRange } else { hipLimitMallocHeapSize + 1 };
    match limit {
        hipExtLimitScratchMin..=hipExtLimitScratchCurrent if limit < end => {
            call::refuse_use(runtime, "a scratch limit")
        }
        _ if limit.cast_signed() < end.cast_signed() => Error::UnsupportedLimit,
        _ => Error::InvalidValue,
    }
}

pub fn hipDeviceGetAttribute(runtime: &Runtime, value: Out<c_void>, attribute: u32, ordinal: i32) -> Result<()> {
    value.require()?;
    let device = runtime.device(ordinal)?;
    if matches!(attribute, hipDeviceAttributeHdpMemFlushCntl | hipDeviceAttributeHdpRegFlushCntl) {
        // These two are the addresses of registers, which a virtual device lacks.
        return value.of().set(0_usize);
    }
    value.of().set(properties::attribute(device, attribute)?)
}

pub fn hipDeviceCanAccessPeer(runtime: &Runtime, can: Out<i32>, ordinal: i32, peer: i32) -> Result<()> {
    // AMD's runtime answers for a device and itself before it looks for that device.
    if ordinal == peer {
        return can.set(0);
    }
    can.set_with(|| Ok(runtime.link(runtime.device(ordinal)?, runtime.device(peer)?).is_some().into()))
}

pub fn hipDeviceEnablePeerAccess(runtime: &Runtime, peer: i32, flags: u32) -> Result<()> {
    Error::InvalidValue.unless(flags == 0)?;
    runtime.set_peer_access(runtime.current_device(), runtime.device(peer)?, true)
}

pub fn hipDeviceDisablePeerAccess(runtime: &Runtime, peer: i32) -> Result<()> {
    runtime.set_peer_access(runtime.current_device(), runtime.device(peer)?, false)
}

/// HSA's number for the kind of link.
fn link_type(link: Link) -> i32 {
    if link.kind == LinkKind::Pcie { 2 } else { 4 }
}

fn distinct_pair(runtime: &Runtime, a: i32, b: i32) -> Result<[&Arc<Device>; 2]> {
    Error::InvalidDevice.unless(a != b)?;
    Ok([runtime.device(a)?, runtime.device(b)?])
}

pub fn hipDeviceGetP2PAttribute(runtime: &Runtime, value: Out<i32>, attribute: u32, from: i32, to: i32) -> Result<()> {
    value.require()?;
    // AMD's runtime finds a negative device only after it has checked the attribute.
    Error::InvalidDevice.unless(from != to && from.max(to) < runtime.devices().len() as i32)?;
    Error::InvalidValue.unless(attribute <= hipDevP2PAttrHipArrayAccessSupported)?;
    let [from, to] = distinct_pair(runtime, from, to)?;
    let link = runtime.link(from, to);
    value.set(match attribute {
        hipDevP2PAttrPerformanceRank => link.map_or(0, link_type),
        hipDevP2PAttrAccessSupported => link.is_some().into(),
        hipDevP2PAttrNativeAtomicSupported => link.is_none_or(|link| link.atomics).into(),
        _ => (link.is_some() && from.target == to.target).into(),
    })
}

pub fn hipExtGetLinkTypeAndHopCount(runtime: &Runtime, a: i32, b: i32, kind: Out<i32>, hops: Out<u32>) -> Result<()> {
    Error::InvalidValue.unless(!kind.is_null() && !hops.is_null() && a != b && a.min(b) >= 0)?;
    let [a, b] = distinct_pair(runtime, a, b)?;
    let link = runtime.link(a, b);
    // A PCIe path goes through the host.
    hops.set(link.map_or(0, |link| if link.kind == LinkKind::Pcie { 2 } else { 1 }))?;
    kind.set(link.map_or(-1, link_type))
}

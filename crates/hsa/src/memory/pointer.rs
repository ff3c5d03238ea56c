//! What is known of an address, whether HSA or HIP allocated it, and whether a GPU reaches it.

use std::ffi::c_void;
use std::ops::Range;

use anygpu_abi::pointer::{Out, Pointer};
use anygpu_runtime::direct::Pages;
use anygpu_runtime::{Device, Kind, Protection, diagnostics};

use super::{BUFFERS, Buffer, lock};
use crate::agent::Agent;
use crate::call::{Callback, Handle};
use crate::status::{Result, Status};
use crate::system;
use crate::types::*;

pub struct Known {
    /// As they were asked for, not rounded.
    pub addresses: Range<u64>,
    kind: hsa_amd_pointer_type_t,
    owner: Agent,
    global_flags: u32,
    user_data: Pointer,
    /// The GPUs that reach it.
    pub agents: Vec<Agent>,
}

impl Known {
    /// Whether what follows it is no part of the same buffer, as it may be after a lock or a mapping.
    pub fn is_allocation(&self) -> bool {
        !matches!(self.kind, HSA_EXT_POINTER_TYPE_LOCKED | HSA_EXT_POINTER_TYPE_HSA_VMEM)
    }
}

/// What lies at an address, or in the rest of its last page.
pub fn lookup(address: u64) -> Option<Known> {
    of_buffer(address).or_else(|| of_platform(address)).or_else(|| of_lock(address))
}

fn of_buffer(address: u64) -> Option<Known> {
    let buffer = Buffer::holding(address)?;
    let state = buffer.state.lock();
    Some(Known {
        addresses: buffer.pages.addresses.clone(),
        kind: HSA_EXT_POINTER_TYPE_HSA,
        owner: buffer.pool.owner,
        global_flags: buffer.pool.global_flags(),
        user_data: state.user_data,
        agents: state.agents.clone(),
    })
}

/// HIP's memory, loaded code, and what is mapped by hand.
fn of_platform(address: u64) -> Option<Known> {
    let runtime = system::runtime().ok()?;
    let allocation = runtime.allocation(address)?;
    let is_host = allocation.is_host() || allocation.is_managed();
    let holder = (!is_host).then(|| &**runtime.agent(allocation.device));
    let reaches = |device: &Device| match holder {
        _ if matches!(allocation.kind, Kind::Mapped(_)) => {
            runtime.access(address, device).is_ok_and(|access| access > Protection::None)
        }
        Some(holder) => holder.ordinal == device.ordinal || runtime.link(device, holder).is_some(),
        None => true,
    };
    Some(Known {
        addresses: allocation.address..allocation.end(),
        kind: match allocation.kind {
            Kind::Registered => HSA_EXT_POINTER_TYPE_LOCKED,
            Kind::Imported(_) => HSA_EXT_POINTER_TYPE_IPC,
            Kind::Mapped(_) => HSA_EXT_POINTER_TYPE_HSA_VMEM,
            _ => HSA_EXT_POINTER_TYPE_HSA,
        },
        owner: holder.map_or(Agent::Cpu, Agent::Gpu),
        global_flags: if is_host {
            HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED
        } else {
            HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED
        },
        user_data: Pointer(0),
        agents: Agent::all().ok()?.filter(|agent| agent.device().is_some_and(reaches)).collect(),
    })
}

fn of_lock(address: u64) -> Option<Known> {
    let locks = lock::holding(address);
    let lock = locks.iter().find(|lock| lock.addresses.contains(&address)).or(locks.first())?;
    Some(Known {
        addresses: lock.addresses.clone(),
        kind: HSA_EXT_POINTER_TYPE_LOCKED,
        owner: Agent::Cpu,
        global_flags: lock.global_flags,
        user_data: lock.user_data,
        agents: Agent::all().ok()?.filter(|agent| locks.iter().any(|lock| lock.agents.contains(agent))).collect(),
    })
}

/// Where the run of addresses ends that a device reaches from `address` on, or else why it does not reach that.
fn reach(device: &'static Device, address: u64, access: Protection) -> std::result::Result<u64, &'static str> {
    let runtime = system::runtime().or(Err("as HSA has been shut down"))?;
    let pages_in = device.reaches_pageable_memory();
    let Some(known) = lookup(address) else {
        if runtime.is_reserved(address) {
            return Err("which is in no allocation");
        }
        return pages_in
            .then_some(u64::MAX)
            .ok_or("which is host memory that is not locked\nhint: call hsa_amd_memory_lock");
    };
    if known.kind == HSA_EXT_POINTER_TYPE_HSA_VMEM {
        let allowed = runtime.access(address, device).is_ok_and(|granted| granted >= access);
        return allowed
            .then_some(known.addresses.end)
            .ok_or("to which it has no such access\nhint: call hsa_amd_vmem_set_access");
    }
    let allowed = known.agents.contains(&Agent::Gpu(device)) || pages_in && known.owner == Agent::Cpu;
    let end = known.addresses.end.next_multiple_of(Pages::BYTES);
    allowed.then_some(end).ok_or("which it has not been allowed to reach\nhint: call hsa_amd_agents_allow_access")
}

/// If a card would fault on using these addresses, says why, and gives the first that it cannot reach.
pub fn require_reach(
    device: &'static Device,
    what: &str,
    mut addresses: Range<u64>,
    access: Protection,
) -> std::result::Result<(), u64> {
    while !addresses.is_empty() {
        match reach(device, addresses.start, access) {
            Ok(end) => addresses.start = end,
            Err(why) => {
                diagnostics::say(format_args!(
                    "device {} faults on {what} at {:#x}, {why}",
                    device.ordinal, addresses.start
                ));
                return Err(addresses.start);
            }
        }
    }
    Ok(())
}

pub fn hsa_amd_pointer_info(
    address: Pointer,
    out: Out<c_void>,
    allocate: Callback<extern "C" fn(usize) -> Out<Handle>>,
    count: Out<u32>,
    agents: Out<Out<Handle>>,
) -> Result {
    system::runtime()?;
    // The caller says how much of the struct it knows.
    let size = out.of::<u32>().get()?.min(size_of::<hsa_amd_pointer_info_t>() as u32);
    Status::INVALID_ARGUMENT.unless(address.0 != 0 && size != 0)?;
    let known = lookup(address.0).filter(|known| known.addresses.contains(&address.0));
    out.of::<u8>().fill(size as usize, info_bytes(size, known.as_ref()), 0)?;

    let (Some(known), Some(allocate)) = (known, allocate.0) else { return Ok(()) };
    if count.is_null() || agents.is_null() {
        return Ok(());
    }
    let list = allocate(known.agents.len() * size_of::<Handle>());
    Status::OUT_OF_RESOURCES.unless(!list.is_null())?;
    list.fill(known.agents.len(), known.agents.iter().map(|agent| agent.handle()), Handle::NULL)?;
    count.set(known.agents.len() as u32)?;
    Ok(agents.set(list)?)
}

/// The fields of an `hsa_amd_pointer_info_t`, as bytes, since a caller may have room for only the first.
fn info_bytes(size: u32, known: Option<&Known>) -> Vec<u8> {
    let mut bytes = size.to_le_bytes().to_vec();
    if let Some(known) = known {
        let Range { start, end } = known.addresses;
        bytes.extend(known.kind.to_le_bytes());
        bytes.extend(
            [start, start, end - start, known.user_data.0, known.owner.handle().0].map(u64::to_le_bytes).as_flattened(),
        );
        bytes.extend(known.global_flags.to_le_bytes());
        let is_registered = true;
        bytes.push(is_registered.into());
    }
    bytes
}

pub fn hsa_amd_pointer_info_set_userdata(address: Pointer, data: Pointer) -> Result {
    system::runtime()?;
    match BUFFERS.get(Handle(address.0)) {
        Ok(buffer) => buffer.state.lock().user_data = data,
        Err(_) => Status::INVALID_ARGUMENT.unless(lock::set_user_data(address.0, data))?,
    }
    Ok(())
}

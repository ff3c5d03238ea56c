//! Addresses that the program reserves and maps by hand. The books are HIP's, whose calls have the same meaning.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use anygpu_abi::pointer::{In, Out, Pointer};
use anygpu_runtime::{Allocation, Block, Handle as BlockHandle, Kind, Protection};
use parking_lot::Mutex;

use super::pool::{self, Pool};
use crate::agent::Agent;
use crate::call::{self, Handle};
use crate::status::{Result, Status};
use crate::system;
use crate::types::*;

/// What each block was made with, for the program to read back.
static ORIGINS: Mutex<BTreeMap<BlockHandle<Block>, Origin>> = Mutex::new(BTreeMap::new());

struct Origin {
    block: Weak<Block>,
    pool: Pool,
    memory_type: hsa_amd_memory_type_t,
}

fn mapping(address: u64) -> Result<Arc<Allocation>> {
    let found = system::runtime()?.allocation(address);
    found.filter(|found| matches!(found.kind, Kind::Mapped(_))).ok_or(Status::INVALID_ALLOCATION)
}

fn mapping_from(address: u64) -> Result<Arc<Allocation>> {
    Status::INVALID_ARGUMENT.unless(address != 0)?;
    let mapping = mapping(address)?;
    Status::INVALID_ALLOCATION.unless(mapping.address == address)?;
    Ok(mapping)
}

pub fn hsa_amd_vmem_address_reserve(out: Out<Pointer>, bytes: u64, hint: Pointer) -> Result {
    hsa_amd_vmem_address_reserve_align(out, bytes, hint, 0)
}

pub fn hsa_amd_vmem_address_reserve_align(out: Out<Pointer>, bytes: u64, _hint: Pointer, alignment: u64) -> Result {
    let runtime = system::runtime()?;
    Ok(out.set_with(|| runtime.reserve_addresses(bytes, alignment).map(Pointer))?)
}

pub fn hsa_amd_vmem_address_free(address: Pointer, bytes: u64) -> Result {
    let runtime = system::runtime()?;
    Status::INVALID_ARGUMENT.unless(address.0 != 0 && bytes != 0)?;
    let reserved = runtime.reserved_addresses(address.0).filter(|reserved| reserved.start == address.0);
    let reserved = reserved.ok_or(Status::INVALID_ALLOCATION)?;
    Status::INVALID_ARGUMENT.unless(reserved.end - reserved.start == bytes)?;
    runtime.free_addresses(address.0, bytes).or(Err(Status::RESOURCE_FREE))
}

pub fn hsa_amd_vmem_handle_create(
    pool: Handle,
    bytes: u64,
    memory_type: u32,
    _flags: u64,
    out: Out<BlockHandle<Block>>,
) -> Result {
    let runtime = system::runtime()?;
    let pool = Pool::get(pool).or(Err(Status::INVALID_ARGUMENT))?;
    Status::INVALID_ARGUMENT.unless(memory_type <= MEMORY_TYPE_PINNED && !out.is_null())?;
    Status::INVALID_ALLOCATION.unless(bytes <= pool.most_bytes()?)?;
    let device = pool.owner.device().ok_or_else(|| call::refuse_use("a pool of the host's"))?;
    let handle = runtime.create_block(device, bytes, 0)?;
    let block = Arc::downgrade(&runtime.blocks.get(handle)?);
    let mut origins = ORIGINS.lock();
    if origins.len().is_power_of_two() {
        origins.retain(|_, origin| origin.block.strong_count() > 0);
    }
    origins.insert(handle, Origin { block, pool, memory_type });
    Ok(out.set(handle)?)
}

pub fn hsa_amd_vmem_get_alloc_properties_from_handle(
    handle: BlockHandle<Block>,
    pool: Out<Handle>,
    memory_type: Out<u32>,
) -> Result {
    let runtime = system::runtime()?;
    let block = runtime.blocks.get(handle).or(Err(Status::INVALID_ALLOCATION))?;
    let coarse = Pool { owner: Agent::Gpu(runtime.agent(block.device)), kind: pool::Kind::Coarse };
    let origins = ORIGINS.lock();
    let origin = origins.get(&handle);
    pool.set(origin.map_or(coarse, |origin| origin.pool).handle())?;
    Ok(memory_type.set(origin.map_or(MEMORY_TYPE_PINNED, |origin| origin.memory_type))?)
}

pub fn hsa_amd_vmem_handle_release(handle: BlockHandle<Block>) -> Result {
    system::runtime()?.release_block(handle).or(Err(Status::INVALID_ALLOCATION))
}

pub fn hsa_amd_vmem_retain_alloc_handle(out: Out<BlockHandle<Block>>, address: Pointer) -> Result {
    let runtime = system::runtime()?;
    mapping_from(address.0)?;
    Ok(out.set_with(|| runtime.retain_block(address.0))?)
}

/// As in ROCr, the offset is ignored.
pub fn hsa_amd_vmem_map(address: Pointer, bytes: u64, _offset: u64, handle: BlockHandle<Block>) -> Result {
    Ok(system::runtime()?.map(address.0, bytes, handle)?)
}

pub fn hsa_amd_vmem_unmap(address: Pointer, bytes: u64) -> Result {
    Status::INVALID_ARGUMENT.unless(mapping_from(address.0)?.bytes == bytes)?;
    Ok(system::runtime()?.unmap(address.0, bytes)?)
}

pub fn hsa_amd_vmem_set_access(
    address: Pointer,
    bytes: u64,
    list: In<hsa_amd_memory_access_desc_t>,
    count: usize,
) -> Result {
    system::runtime()?;
    Status::INVALID_ARGUMENT.unless(count != 0 && bytes != 0)?;
    let grant =
        |entry: hsa_amd_memory_access_desc_t| Ok((Agent::get(Handle(entry.agent_handle.handle))?, entry.permissions));
    set_access(address.0, bytes, list.list(count)?.into_iter().map(grant).collect::<Result<_>>()?)
}

pub fn set_access(address: u64, bytes: u64, mut grants: Vec<(Agent, hsa_access_permission_t)>) -> Result {
    let runtime = system::runtime()?;
    mapping_from(address)?;
    // The host reaches a mapping as far as any GPU does, so its turn comes last.
    grants.sort_by_key(|(agent, _)| *agent == Agent::Cpu);
    for (agent, permission) in grants {
        let access = match permission {
            HSA_ACCESS_PERMISSION_NONE => Protection::None,
            HSA_ACCESS_PERMISSION_RO => Protection::Read,
            HSA_ACCESS_PERMISSION_WO | HSA_ACCESS_PERMISSION_RW => Protection::ReadWrite,
            _ => return Err(Status::INVALID_ARGUMENT),
        };
        match agent {
            Agent::Gpu(device) => runtime.set_access(address, bytes, device, access)?,
            Agent::Cpu => {
                let reached = runtime.check_mapped(address..address.saturating_add(bytes), access);
                reached.map_err(|_| call::refuse_use("wider access for the host than any GPU has"))?;
            }
        }
    }
    Ok(())
}

pub fn hsa_amd_vmem_get_access(address: Pointer, out: Out<u32>, agent: Handle) -> Result {
    mapping(address.0)?;
    Ok(out.set(match system::runtime()?.access(address.0, Agent::gpu(agent)?)? {
        Protection::None => HSA_ACCESS_PERMISSION_NONE,
        Protection::Read => HSA_ACCESS_PERMISSION_RO,
        Protection::ReadWrite => HSA_ACCESS_PERMISSION_RW,
    })?)
}

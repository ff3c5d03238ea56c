//! Allocation and free nodes, and a device's account of their memory.

use anygpu_runtime::{Address, Error, Graph, Handle, Node, Operation, Result, Runtime};

use super::Nodes;
use super::parameters::lend;
use crate::location::{access_flags, access_list, device_location};
use crate::pointer::{In, Out, Pointer};
use crate::pool::pool_device;
use crate::types::*;

/// Fills in the address.
pub fn add_allocation(
    runtime: &Runtime,
    graph: Handle<Graph>,
    after: &[Handle<Node>],
    parameters: &mut hipMemAllocNodeParams,
) -> Result<Handle<Node>> {
    let device = pool_device(runtime, &parameters.poolProps)?;
    // SAFETY: the field points to as many descriptions as the count says.
    let list = unsafe { In::field(parameters.accessDescs) };
    let access = access_list(runtime, list, parameters.accessDescCount, Error::InvalidValue)?;
    let access = access.into_iter().map(|(device, access)| (device.ordinal, access)).collect();
    let (node, address) = runtime.add_allocation_node(graph, after, device, parameters.bytesize as u64, access)?;
    runtime.graphs.keep_given_list(node, parameters.accessDescs as Address)?;
    parameters.dptr = address as _;
    Ok(node)
}

pub fn hipGraphAddMemAllocNode(
    runtime: &Runtime,
    out: Out<Handle<Node>>,
    graph: Handle<Graph>,
    after: Nodes,
    count: usize,
    parameters: Out<hipMemAllocNodeParams>,
) -> Result<()> {
    let mut given = parameters.get()?;
    out.set_with(|| add_allocation(runtime, graph, &after.list(count)?, &mut given))?;
    parameters.set(given)
}

pub fn hipGraphMemAllocNodeGetParams(
    runtime: &Runtime,
    node: Handle<Node>,
    out: Out<hipMemAllocNodeParams>,
) -> Result<()> {
    let Operation::Allocate(memory) = runtime.graphs.operation(node)? else { return Err(Error::InvalidValue) };
    let describe =
        |&(device, access)| hipMemAccessDesc { location: device_location(device), flags: access_flags(access) };
    let access: Vec<_> = memory.access.iter().map(describe).collect();
    let location = device_location(memory.device.ordinal);
    out.set(hipMemAllocNodeParams {
        poolProps: hipMemPoolProps { allocType: hipMemAllocationTypePinned, location, ..Default::default() },
        accessDescs: match runtime.graphs.given_list(node)? {
            0 => lend(runtime, node, &access)?,
            given => given as _,
        },
        accessDescCount: access.len(),
        bytesize: memory.bytes as usize,
        dptr: memory.address() as _,
    })
}

pub fn hipGraphAddMemFreeNode(
    runtime: &Runtime,
    out: Out<Handle<Node>>,
    graph: Handle<Graph>,
    after: Nodes,
    count: usize,
    pointer: Pointer,
) -> Result<()> {
    Error::InvalidValue.unless(after.is_null() || count != 0)?;
    super::add_operation(runtime, out, graph, after, count, Operation::Free(runtime.graph_memory(pointer.0)?))
}

pub fn hipGraphMemFreeNodeGetParams(runtime: &Runtime, node: Handle<Node>, out: Out<Address>) -> Result<()> {
    match runtime.graphs.operation(node)? {
        Operation::Free(memory) => out.set(memory.address()),
        Operation::Release(address) => out.set(address),
        _ => Err(Error::InvalidValue),
    }
}

pub fn hipDeviceGetGraphMemAttribute(runtime: &Runtime, ordinal: i32, attribute: u32, out: Out<u64>) -> Result<()> {
    runtime.device(ordinal)?.graph_pool.state(|state| match attribute {
        hipGraphMemAttrUsedMemCurrent => out.set(state.used()),
        hipGraphMemAttrReservedMemCurrent => out.set(state.reserved()),
        hipGraphMemAttrUsedMemHigh => out.set(state.used_high),
        hipGraphMemAttrReservedMemHigh => out.set(state.reserved_high),
        _ => Err(Error::InvalidValue),
    })
}

pub fn hipDeviceSetGraphMemAttribute(runtime: &Runtime, ordinal: i32, attribute: u32, value: In<u64>) -> Result<()> {
    runtime.device(ordinal)?.graph_pool.state(|state| {
        match attribute {
            hipGraphMemAttrUsedMemHigh if value.get()? == 0 => state.used_high = 0,
            hipGraphMemAttrReservedMemHigh if value.get()? == 0 => state.reserved_high = 0,
            _ => return Err(Error::InvalidValue),
        }
        Ok(())
    })
}

pub fn hipDeviceGraphMemTrim(runtime: &Runtime, ordinal: i32) -> Result<()> {
    runtime.device(ordinal).map(|device| device.graph_pool.trim_to(0))
}

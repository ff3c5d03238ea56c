//! Memory and signals between processes. The handles are the runtime's tickets, as HIP's are.

use std::os::fd::{IntoRawFd, RawFd};

use anygpu_abi::pointer::{self, In, Out, Pointer};
use anygpu_runtime::direct::Pages;
use anygpu_runtime::{Block, Device, Error, Handle as BlockHandle, Kind, Ticket};

use crate::agent::Agent;
use crate::attachment::Attachment;
use crate::call::{self, Handle};
use crate::signal::Signal;
use crate::status::{Result, Status};
use crate::system;

/// `hsa_amd_ipc_memory_t`, which serves for signals too.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct IpcHandle {
    ticket: [u8; 16],
    kind: [u8; 16],
}

const MEMORY: [u8; 16] = [0; 16];
const SIGNAL: [u8; 16] = [1; 16];

fn export(address: u64, kind: [u8; 16], out: Out<IpcHandle>) -> Result {
    let runtime = system::runtime()?;
    Ok(out.set_with(|| Ok(IpcHandle { ticket: runtime.export_memory(address)?.to_bytes(), kind }))?)
}

/// What is imported counts as the first of these GPUs', or else as the first GPU's.
fn importer(agents: Vec<Agent>) -> Result<&'static Device> {
    agents.into_iter().chain(Agent::all()?).find_map(Agent::device).ok_or(Status::INVALID_AGENT)
}

fn import(handle: IpcHandle, kind: [u8; 16], agents: Vec<Agent>) -> Result<u64> {
    let ticket = Ticket::from_bytes(handle.ticket);
    Status::INVALID_ARGUMENT.unless(handle.kind == kind)?;
    if ticket.is_from_this_process() {
        return Err(call::refuse_use("a handle of the same process"));
    }
    system::runtime()?.import_memory(ticket, importer(agents)?).map_err(|error| match error {
        Error::InvalidDevicePointer => Status::INVALID_ARGUMENT,
        other => other.into(),
    })
}

/// Whether an allocation starts at an address and has that size, as it was asked for or in whole pages.
fn is_whole(address: u64, bytes: u64) -> Result<bool> {
    let found = system::runtime()?.allocation(address).filter(|found| found.address == address);
    Ok(found.is_some_and(|found| bytes == found.bytes || bytes == found.bytes.next_multiple_of(Pages::BYTES)))
}

pub fn hsa_amd_ipc_memory_create(address: Pointer, bytes: u64, out: Out<IpcHandle>) -> Result {
    Status::INVALID_ARGUMENT.unless(is_whole(address.0, bytes)?)?;
    export(address.0, MEMORY, out)
}

pub fn hsa_amd_ipc_memory_attach(
    handle: In<IpcHandle>,
    bytes: u64,
    count: u32,
    agents: In<Handle>,
    out: Out<Pointer>,
) -> Result {
    let runtime = system::runtime()?;
    out.require()?;
    let address = import(handle.get()?, MEMORY, Agent::list(agents, count)?)?;
    if runtime.allocation(address).is_none_or(|found| bytes > found.bytes.next_multiple_of(Pages::BYTES)) {
        runtime.close_memory(address)?;
        return Err(Status::INVALID_ARGUMENT);
    }
    Ok(out.set(Pointer(address))?)
}

pub fn hsa_amd_ipc_memory_detach(address: Pointer) -> Result {
    let runtime = system::runtime()?;
    let found = runtime.allocation(address.0).filter(|found| matches!(found.kind, Kind::Imported(_)));
    Status::INVALID_ARGUMENT.unless(found.is_some_and(|found| found.address == address.0))?;
    Ok(runtime.close_memory(address.0)?)
}

pub fn hsa_amd_ipc_signal_create(signal: Handle, out: Out<IpcHandle>) -> Result {
    Status::INVALID_ARGUMENT.unless(Signal::get(signal)?.is_shareable())?;
    export(signal.0, SIGNAL, out)
}

pub fn hsa_amd_ipc_signal_attach(handle: In<IpcHandle>, out: Out<Handle>) -> Result {
    let runtime = system::runtime()?;
    out.require()?;
    let attachment = Attachment { address: import(handle.get()?, SIGNAL, Vec::new())?, runtime };
    Status::INVALID_ARGUMENT.unless(is_whole(attachment.address, Pages::BYTES)?)?;
    Ok(out.set(Signal::attach(attachment))?)
}

pub fn hsa_amd_vmem_export_shareable_handle(out: Out<RawFd>, block: BlockHandle<Block>) -> Result {
    let runtime = system::runtime()?;
    let block = runtime.blocks.get(block).or(Err(Status::INVALID_ALLOCATION))?;
    Ok(out.set_with(|| Ok(runtime.export_block(&block)?.into_raw_fd()))?)
}

pub fn hsa_amd_vmem_import_shareable_handle(descriptor: RawFd, out: Out<BlockHandle<Block>>) -> Result {
    let runtime = system::runtime()?;
    let device = importer(Vec::new())?;
    Ok(out.set_with(|| runtime.import_block(pointer::duplicate(descriptor as u64)?, device, 0))?)
}

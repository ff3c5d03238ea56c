//! Handles between processes.

use std::os::fd::{IntoRawFd, RawFd};

use anygpu_runtime::{Address, Block, Error, Event, Handle, Pool, Result, Runtime, Soname, Ticket, diagnostics};

use crate::call;
use crate::pointer::{In, Out, Pointer, duplicate};
use crate::shim::Parameter;
use crate::types::hipMemHandleTypePosixFileDescriptor;

const LAZY_ENABLE_PEER_ACCESS: u32 = 1;

/// `hipIpcMemHandle_t`, `hipIpcEventHandle_t` and `hipMemPoolPtrExportData`: 64 bytes that mean nothing to the program.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Opaque {
    ticket: [u8; 16],
    unused: [[u8; 16]; 3],
}

impl Parameter for Opaque {}

impl Opaque {
    fn new(ticket: Ticket) -> Self {
        Self { ticket: ticket.to_bytes(), ..Self::default() }
    }

    fn ticket(self) -> Ticket {
        Ticket::from_bytes(self.ticket)
    }
}

/// Only descriptors exist on Linux, and only for what was created to be exported as one.
fn check_export(asked: u32, allowed: u32, flags: u64) -> Result<()> {
    Error::InvalidValue.unless(flags == 0 && asked == allowed && asked == hipMemHandleTypePosixFileDescriptor)
}

pub fn hipIpcGetMemHandle(runtime: &Runtime, out: Out<Opaque>, pointer: Pointer) -> Result<()> {
    out.set_with(|| runtime.export_memory(pointer.0).map(Opaque::new))
}

/// It gives the start of the allocation, whichever of its addresses was exported.
pub fn hipIpcOpenMemHandle(runtime: &Runtime, out: Out<Address>, handle: Opaque, flags: u32) -> Result<()> {
    Error::InvalidValue.unless(flags == LAZY_ENABLE_PEER_ACCESS && handle != Opaque::default())?;
    out.set_with(|| runtime.import_memory(handle.ticket(), runtime.current_device()))
}

pub fn hipIpcCloseMemHandle(runtime: &Runtime, pointer: Pointer) -> Result<()> {
    runtime.close_memory(pointer.0)
}

pub fn hipIpcGetEventHandle(runtime: &Runtime, out: Out<Opaque>, event: Handle<Event>) -> Result<()> {
    Error::InvalidValue.unless(event != Handle::NULL)?;
    out.set_with(|| runtime.export_event(&*runtime.events.get(event)?).map(Opaque::new))
}

pub fn hipIpcOpenEventHandle(runtime: &Runtime, out: Out<Handle<Event>>, handle: Opaque) -> Result<()> {
    out.set_with(|| runtime.import_event(handle.ticket()))
}

pub fn hipMemExportToShareableHandle(
    runtime: &Runtime,
    out: Out<RawFd>,
    block: Handle<Block>,
    kind: u32,
    flags: u64,
) -> Result<()> {
    let block = runtime.blocks.get(block)?;
    check_export(kind, block.handle_types, flags)?;
    out.set_with(|| Ok(runtime.export_block(&block)?.into_raw_fd()))
}

/// Before HIP 7.1 the caller points to the descriptor, and since then casts it.
pub fn hipMemImportFromShareableHandle(
    runtime: &Runtime,
    out: Out<Handle<Block>>,
    handle: Pointer,
    kind: u32,
) -> Result<()> {
    /// No process has memory this low.
    const LOWEST_ADDRESS: u64 = 64 << 10;
    Error::InvalidValue.unless(handle.0 != 0 && kind == hipMemHandleTypePosixFileDescriptor)?;
    let descriptor = match call::soname() {
        Soname::V7 => handle.0,
        _ if handle.0 < LOWEST_ADDRESS => {
            diagnostics::say(
                "before HIP 7.1, hipMemImportFromShareableHandle takes the descriptor's address; AMD's runtime would crash",
            );
            return Err(Error::InvalidValue);
        }
        // SAFETY: HIP's contract has it point to a descriptor.
        _ => unsafe { In::<u32>::field(handle.0 as *const u32) }.get()?.into(),
    };
    out.set_with(|| runtime.import_block(duplicate(descriptor)?, runtime.current_device(), kind))
}

pub fn hipMemPoolExportToShareableHandle(
    runtime: &Runtime,
    out: Out<RawFd>,
    pool: Handle<Pool>,
    kind: u32,
    flags: u32,
) -> Result<()> {
    let pool = runtime.pools.get(pool)?;
    check_export(kind, pool.handle_types, flags.into())?;
    out.set_with(|| Ok(runtime.export_pool(&pool)?.into_raw_fd()))
}

pub fn hipMemPoolImportFromShareableHandle(
    runtime: &Runtime,
    out: Out<Handle<Pool>>,
    descriptor: Pointer,
    kind: u32,
    flags: u32,
) -> Result<()> {
    Error::InvalidValue.unless(descriptor.0 != 0 && flags == 0 && kind == hipMemHandleTypePosixFileDescriptor)?;
    out.set_with(|| runtime.import_pool(&duplicate(descriptor.0).map_err(|_| Error::OutOfMemory)?))
}

/// AMD's runtime reports a pointer that it cannot export or import as a lack of memory.
fn as_lack_of_memory(error: Error) -> Error {
    if error == Error::NotSupported { error } else { Error::OutOfMemory }
}

pub fn hipMemPoolExportPointer(runtime: &Runtime, out: Out<Opaque>, pointer: Pointer) -> Result<()> {
    Error::InvalidValue.unless(pointer.0 != 0)?;
    out.set_with(|| runtime.export_memory(pointer.0).map(Opaque::new).map_err(as_lack_of_memory))
}

pub fn hipMemPoolImportPointer(
    runtime: &Runtime,
    out: Out<Address>,
    pool: Handle<Pool>,
    data: In<Opaque>,
) -> Result<()> {
    let pool = runtime.pools.get(pool)?;
    let ticket = data.get()?.ticket();
    out.set_with(|| runtime.import_from_pool(pool, ticket).map_err(as_lack_of_memory))
}

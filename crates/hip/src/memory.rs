//! Allocating, freeing and registering memory.

use anygpu_runtime::{Address, Error, Result, Runtime};

use crate::pointer::{Out, Pointer};
use crate::types::*;

/// A failed allocation leaves a null pointer.
pub fn allocate(out: Out<Address>, allocate: impl FnOnce() -> Result<Address>) -> Result<()> {
    out.set(0)?;
    out.set(allocate()?)
}

pub fn hipMalloc(runtime: &Runtime, out: Out<Address>, bytes: u64) -> Result<()> {
    allocate(out, || runtime.allocate_device(bytes, 0))
}

pub fn hipExtMallocWithFlags(runtime: &Runtime, out: Out<Address>, bytes: u64, flags: u32) -> Result<()> {
    Error::InvalidValue.unless(flags <= hipDeviceMallocContiguous && (flags != hipMallocSignalMemory || bytes == 8))?;
    // The host polls and writes a signal.
    let kind = if flags == hipMallocSignalMemory { Runtime::allocate_host } else { Runtime::allocate_device };
    allocate(out, || kind(runtime, bytes, flags))
}

pub fn hipMallocPitch(runtime: &Runtime, out: Out<Address>, pitch: Out<u64>, width: u64, height: u64) -> Result<()> {
    pitch.require()?;
    allocate(out, || {
        let (address, row_pitch) = runtime.allocate_pitched(width, height)?;
        pitch.set(row_pitch).map(|()| address)
    })
}

pub fn hipMemAllocPitch(
    runtime: &Runtime,
    out: Out<Address>,
    pitch: Out<u64>,
    width: u64,
    height: u64,
    element_bytes: u32,
) -> Result<()> {
    Error::InvalidValue.unless(width != 0 && height != 0 && matches!(element_bytes, 4 | 8 | 16))?;
    hipMallocPitch(runtime, out, pitch, width, height)
}

pub fn hipMalloc3D(runtime: &Runtime, out: Out<hipPitchedPtr>, extent: hipExtent) -> Result<()> {
    out.set_with(|| {
        let hipExtent { width, height, depth } = extent;
        let (address, pitch) = runtime.allocate_pitched(width as u64, height.saturating_mul(depth) as u64)?;
        Ok(hipPitchedPtr { ptr: address as _, pitch: pitch as usize, xsize: width, ysize: height })
    })
}

pub fn hipHostMalloc(runtime: &Runtime, out: Out<Address>, bytes: u64, flags: u32) -> Result<()> {
    let coherence = hipHostMallocCoherent | hipHostMallocNonCoherent;
    let known = hipHostMallocPortable
        | hipHostMallocMapped
        | hipHostMallocWriteCombined
        | hipHostMallocUncached
        | hipHostMallocNumaUser
        | coherence;
    Error::InvalidValue.unless(flags & !known == 0 && flags & coherence != coherence)?;
    allocate(out, || runtime.allocate_host(bytes, flags))
}

pub fn hipMallocHost(runtime: &Runtime, out: Out<Address>, bytes: u64) -> Result<()> {
    hipHostMalloc(runtime, out, bytes, hipHostMallocDefault)
}

pub fn hipFree(runtime: &Runtime, pointer: Pointer) -> Result<()> {
    runtime.free(pointer.0)
}

pub fn hipHostFree(runtime: &Runtime, pointer: Pointer) -> Result<()> {
    runtime.free_host(pointer.0)
}

pub fn hipHostRegister(runtime: &Runtime, pointer: Pointer, bytes: u64, flags: u32) -> Result<()> {
    let known = hipHostRegisterPortable
        | hipHostRegisterMapped
        | hipHostRegisterIoMemory
        | hipHostRegisterReadOnly
        | hipExtHostRegisterUncached;
    Error::InvalidValue.unless(flags & !known == 0)?;
    runtime.register_host(pointer.0, bytes, flags)
}

pub fn hipHostUnregister(runtime: &Runtime, pointer: Pointer) -> Result<()> {
    runtime.unregister_host(pointer.0)
}

pub fn hipHostGetDevicePointer(runtime: &Runtime, out: Out<Pointer>, pointer: Pointer, flags: u32) -> Result<()> {
    Error::InvalidValue.unless(flags == 0)?;
    out.set(runtime.allocation(pointer.0).map(|_| pointer).ok_or(Error::InvalidValue)?)
}

pub fn hipHostGetFlags(runtime: &Runtime, flags: Out<u32>, pointer: Pointer) -> Result<()> {
    let found = runtime.allocation(pointer.0).filter(|found| found.is_host() || found.is_managed());
    flags.set(found.ok_or(Error::InvalidValue)?.flags)
}

pub fn hipMemGetInfo(runtime: &Runtime, free: Out<u64>, total: Out<u64>) -> Result<()> {
    let device = runtime.current_device();
    free.offer(device.free_bytes());
    total.offer(device.profile.memory_bytes);
    Ok(())
}

pub fn hipMemPtrGetInfo(runtime: &Runtime, pointer: Pointer, bytes: Out<u64>) -> Result<()> {
    let found = runtime.allocation(pointer.0).map(|allocation| allocation.bytes);
    bytes.set(found.or((pointer.0 == 0).then_some(0)).ok_or(Error::InvalidValue)?)
}

pub fn hipMemGetAddressRange(runtime: &Runtime, base: Out<Address>, bytes: Out<u64>, pointer: Pointer) -> Result<()> {
    let allocation = runtime.allocation(pointer.0).ok_or(Error::NotFound)?;
    base.offer(allocation.address);
    bytes.offer(allocation.bytes);
    Ok(())
}

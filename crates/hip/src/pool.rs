//! Allocation in stream order, and its pools.

use std::ffi::c_void;
use std::sync::Arc;

use anygpu_runtime::{Address, Device, Error, Handle, Pool, Result, Runtime, Soname};

use crate::call;
use crate::location::{access_flags, access_list, located_device};
use crate::memory::allocate;
use crate::pointer::{In, Out, Pointer};
use crate::stream::StreamName;
use crate::types::*;

pub fn pool_device<'a>(runtime: &'a Runtime, properties: &hipMemPoolProps) -> Result<&'a Arc<Device>> {
    Error::InvalidValue.unless(properties.allocType == hipMemAllocationTypePinned)?;
    located_device(runtime, properties.location)
}

pub fn hipMallocAsync(runtime: &Runtime, out: Out<Address>, bytes: u64, stream: StreamName) -> Result<()> {
    allocate(out, || {
        let stream = stream.find_or(runtime, Error::InvalidHandle)?;
        if bytes != 0 {
            runtime.forbid_pools_beside_capture(&stream)?;
        }
        runtime.allocate_async(&stream, stream.device.pool(), bytes, call::soname())
    })
}

pub fn hipMallocFromPoolAsync(
    runtime: &Runtime,
    out: Out<Address>,
    bytes: u64,
    pool: Handle<Pool>,
    stream: StreamName,
) -> Result<()> {
    let pool = runtime.pools.get(pool)?;
    allocate(out, || {
        runtime.allocate_async(&stream.find_or(runtime, Error::InvalidHandle)?, pool, bytes, call::soname())
    })
}

pub fn hipFreeAsync(runtime: &Runtime, pointer: Pointer, stream: StreamName) -> Result<()> {
    let stream = stream.find_or(runtime, Error::InvalidHandle)?;
    runtime.forbid_pools_beside_capture(&stream)?;
    if pointer.0 == 0 {
        return Error::InvalidValue.unless(call::soname() >= Soname::V7);
    }
    runtime.free_async(&stream, pointer.0)
}

pub fn hipDeviceGetDefaultMemPool(runtime: &Runtime, pool: Out<Handle<Pool>>, ordinal: i32) -> Result<()> {
    pool.set_with(|| Ok(runtime.device(ordinal)?.default_pool.handle))
}

pub fn hipDeviceGetMemPool(runtime: &Runtime, pool: Out<Handle<Pool>>, ordinal: i32) -> Result<()> {
    pool.set_with(|| Ok(runtime.device(ordinal).map_err(|_| Error::InvalidValue)?.pool().handle))
}

pub fn hipDeviceSetMemPool(runtime: &Runtime, ordinal: i32, pool: Handle<Pool>) -> Result<()> {
    let device = runtime.device(ordinal).map_err(|_| Error::InvalidValue)?;
    let pool = runtime.pools.get(pool)?;
    runtime.forbid_setting_in_capture(call::soname())?;
    device.set_pool(pool)
}

pub fn hipMemPoolCreate(runtime: &Runtime, pool: Out<Handle<Pool>>, properties: In<hipMemPoolProps>) -> Result<()> {
    let properties = properties.get()?;
    pool.require()?;
    let device = pool_device(runtime, &properties)?;
    runtime.forbid_setting_in_capture(call::soname())?;
    let max_bytes = (properties.maxSize != 0).then_some(properties.maxSize as u64);
    pool.set_with(|| Ok(runtime.create_pool(device, max_bytes, properties.handleTypes)))
}

pub fn hipMemPoolDestroy(runtime: &Runtime, pool: Handle<Pool>) -> Result<()> {
    runtime.pools.get(pool)?;
    runtime.forbid_setting_in_capture(call::soname())?;
    runtime.destroy_pool(pool)
}

pub fn hipMemPoolTrimTo(runtime: &Runtime, pool: Handle<Pool>, bytes: u64) -> Result<()> {
    runtime.pools.get(pool).map(|pool| pool.trim_to(bytes))
}

pub fn hipMemPoolGetAttribute(runtime: &Runtime, pool: Handle<Pool>, attribute: u32, out: Out<c_void>) -> Result<()> {
    runtime.pools.get(pool)?.state(|state| match attribute {
        hipMemPoolReuseFollowEventDependencies..=hipMemPoolReuseAllowInternalDependencies => {
            out.of().set(i32::from(state.reuse[attribute as usize - 1]))
        }
        hipMemPoolAttrReleaseThreshold => out.of().set(state.release_threshold),
        hipMemPoolAttrReservedMemCurrent => out.of().set(state.reserved()),
        hipMemPoolAttrReservedMemHigh => out.of().set(state.reserved_high),
        hipMemPoolAttrUsedMemCurrent => out.of().set(state.used()),
        hipMemPoolAttrUsedMemHigh => out.of().set(state.used_high),
        _ => Err(Error::InvalidValue),
    })
}

/// A high-water mark can only be reset.
pub fn hipMemPoolSetAttribute(runtime: &Runtime, pool: Handle<Pool>, attribute: u32, value: Out<c_void>) -> Result<()> {
    let wide = || value.of::<u64>().get();
    runtime.pools.get(pool)?.state(|state| {
        match attribute {
            hipMemPoolReuseFollowEventDependencies..=hipMemPoolReuseAllowInternalDependencies => {
                state.reuse[attribute as usize - 1] = value.of::<i32>().get()? != 0;
            }
            hipMemPoolAttrReleaseThreshold => state.release_threshold = wide()?,
            hipMemPoolAttrReservedMemHigh if wide()? == 0 => state.reserved_high = 0,
            hipMemPoolAttrUsedMemHigh if wide()? == 0 => state.used_high = 0,
            _ => return Err(Error::InvalidValue),
        }
        Ok(())
    })
}

pub fn hipMemPoolSetAccess(
    runtime: &Runtime,
    pool: Handle<Pool>,
    list: In<hipMemAccessDesc>,
    count: usize,
) -> Result<()> {
    let pool = runtime.pools.get(pool)?;
    Error::InvalidValue.unless(!list.is_null())?;
    access_list(runtime, list, count, Error::InvalidDevice)?
        .into_iter()
        .try_for_each(|(device, access)| runtime.set_pool_access(&pool, device, access))
}

pub fn hipMemPoolGetAccess(
    runtime: &Runtime,
    flags: Out<u32>,
    pool: Handle<Pool>,
    of: In<hipMemLocation>,
) -> Result<()> {
    flags.set(access_flags(runtime.pools.get(pool)?.access(located_device(runtime, of.get()?)?.ordinal)))
}

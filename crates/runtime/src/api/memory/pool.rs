//! Pools, and allocation in stream order.

use std::sync::Arc;

use anygpu_backend::Placement;

use crate::memory::footprint;
use crate::stream::Work;
use crate::{
    Address, Allocation, CaptureStatus, Device, Error, Handle, Kind, Operation, Pool, Protection, Result, Runtime,
    Soname, Stream,
};

impl Runtime {
    pub fn create_pool(&self, device: &Device, max_bytes: Option<u64>, handle_types: u32) -> Handle<Pool> {
        let pool = Pool::exportable(device.ordinal, &device.capacity, 0, max_bytes.unwrap_or(u64::MAX), handle_types);
        self.pools.insert(pool.handle, pool).handle
    }

    /// Its allocations live on until they are freed.
    pub fn destroy_pool(&self, handle: Handle<Pool>) -> Result<()> {
        let device = &self.devices[self.pools.get(handle)?.device];
        Error::InvalidValue.unless(handle != device.default_pool.handle)?;
        device.current_pool.lock().take_if(|pool| pool.handle == handle);
        self.pools.remove(handle).map(drop)
    }

    pub fn set_pool_access(&self, pool: &Pool, device: &Device, access: Protection) -> Result<()> {
        Error::InvalidDevice.unless(access != Protection::None)?;
        if device.ordinal == pool.device {
            return Ok(());
        }
        self.link(device, &self.devices[pool.device]).ok_or(Error::InvalidDevice)?;
        pool.set_access(device.ordinal, access);
        Ok(())
    }

    /// While a blocking stream is captured, its device's other streams neither allocate nor free.
    pub fn forbid_pools_beside_capture(&self, stream: &Stream) -> Result<()> {
        let is_beside = self.captures.has_blocking(|device| device.ordinal == stream.device.ordinal);
        Error::StreamCaptureUnsupported.unless(!is_beside || self.captures.status(stream) == CaptureStatus::Active)
    }

    pub fn allocate_async(&self, stream: &Arc<Stream>, pool: Arc<Pool>, bytes: u64, soname: Soname) -> Result<Address> {
        if bytes == 0 {
            return Ok(0);
        }
        if self.captures.includes(stream)? {
            return self.capture_allocation(stream, &pool, bytes);
        }
        let device = &self.devices[pool.device];
        device.health()?;
        self.diagnostics().count_allocation()?;
        if soname >= Soname::V7 {
            pool.reserve_in_chunks();
        }
        pool.take(footprint(bytes))?;
        let reservation = self
            .reserve_committed(device, Placement::Device(device.index), bytes)
            .inspect_err(|_| pool.give(footprint(bytes)))?;
        let address = reservation.address;
        let granting = pool.clone();
        self.platform.grant(address, move |device| Some(granting.access(device)));
        let mut allocation = Allocation::new(Kind::Pooled(pool), address, bytes, device.ordinal);
        allocation.reservation = Some(reservation);
        self.allocations.insert(allocation);
        stream.note_allocation(address);
        Ok(address)
    }

    /// The bytes are the device's again at once, so a stream can reuse them without waiting.
    pub fn free_async(&self, stream: &Arc<Stream>, address: Address) -> Result<()> {
        if self.captures.includes(stream)? {
            return self
                .capture(stream, self.graph_memory(address).map_or(Operation::Release(address), Operation::Free));
        }
        let release = self.retire(&self.freeable(address)?)?;
        stream.enqueue_as(anygpu_check::Purpose::Free(address), Work::always(release))?;
        stream.device.health()
    }
}

//! Allocation in stream order. A pool is only an account: what it holds in reserve counts against its device.

use std::collections::BTreeMap;
use std::sync::Arc;

use anygpu_backend::Placement;
use parking_lot::Mutex;

use super::{Allocation, Capacity, Kind, Reservation, footprint};
use crate::stream::Work;
use crate::{Address, CaptureStatus, Device, Error, Handle, Operation, Protection, Result, Runtime, Soname, Stream};

/// From soname 7 on, a pool reserves this much at a time.
const CHUNK_BYTES: u64 = 32 << 20;

pub struct Pool {
    pub handle: Handle<Pool>,
    /// The device's ordinal.
    pub device: usize,
    /// The kind of handle that it may be exported as.
    pub handle_types: u32,
    capacity: Arc<Capacity>,
    max_bytes: u64,
    state: Mutex<PoolState>,
}

#[derive(Default)]
pub struct PoolState {
    pub release_threshold: u64,
    /// The three reuse policies, in the order of HIP's attributes. They change no result here.
    pub reuse: [bool; 3],
    pub used_high: u64,
    pub reserved_high: u64,
    used: u64,
    reserved: u64,
    reserves_chunks: bool,
    access: BTreeMap<usize, Protection>,
}

impl PoolState {
    pub fn used(&self) -> u64 {
        self.used
    }

    pub fn reserved(&self) -> u64 {
        self.reserved
    }

    /// What it must reserve to hold `bytes`.
    fn room_for(&self, bytes: u64) -> u64 {
        if self.reserves_chunks { bytes.checked_next_multiple_of(CHUNK_BYTES).unwrap_or(u64::MAX) } else { bytes }
    }
}

impl Pool {
    pub(crate) fn new(device: usize, capacity: &Arc<Capacity>, release_threshold: u64, max_bytes: u64) -> Arc<Self> {
        Self::exportable(device, capacity, release_threshold, max_bytes, 0)
    }

    fn exportable(
        device: usize,
        capacity: &Arc<Capacity>,
        release_threshold: u64,
        max_bytes: u64,
        handle_types: u32,
    ) -> Arc<Self> {
        let access = [(device, Protection::ReadWrite)].into();
        let state = Mutex::new(PoolState { release_threshold, reuse: [true; 3], access, ..PoolState::default() });
        let pool = Arc::new(Self {
            handle: Handle::fresh(),
            device,
            handle_types,
            capacity: capacity.clone(),
            max_bytes,
            state,
        });
        capacity.watch(&pool);
        pool
    }

    pub fn state<T>(&self, action: impl FnOnce(&mut PoolState) -> T) -> T {
        action(&mut self.state.lock())
    }

    pub fn access(&self, device: &Device) -> Protection {
        self.state.lock().access.get(&device.ordinal).copied().unwrap_or(Protection::None)
    }

    /// Gives back what is in reserve and unused, down to `bytes` in all.
    pub fn trim_to(&self, bytes: u64) {
        let mut state = self.state.lock();
        let kept = state.reserved.min(state.room_for(bytes.max(state.used)));
        self.capacity.give(state.reserved - kept);
        state.reserved = kept;
    }

    pub(crate) fn take(&self, bytes: u64) -> Result<()> {
        self.capacity.under_pressure(|| {
            let mut state = self.state.lock();
            let used =
                state.used.checked_add(bytes).filter(|&used| used <= self.max_bytes).ok_or(Error::OutOfMemory)?;
            let reserved = state.reserved.max(state.room_for(used));
            self.capacity.take(reserved - state.reserved)?;
            (state.used, state.reserved) = (used, reserved);
            (state.used_high, state.reserved_high) =
                (state.used_high.max(used), state.reserved_high.max(state.reserved));
            Ok(())
        })
    }

    pub(crate) fn give(&self, bytes: u64) {
        self.state.lock().used -= bytes;
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.capacity.give(self.state.get_mut().reserved);
    }
}

impl Device {
    /// The pool that allocations in its streams come from, unless they name one.
    pub fn pool(&self) -> Arc<Pool> {
        self.current_pool.lock().clone().unwrap_or_else(|| self.default_pool.clone())
    }

    pub fn set_pool(&self, pool: Arc<Pool>) -> Result<()> {
        Error::InvalidDevice.unless(pool.device == self.ordinal)?;
        *self.current_pool.lock() = Some(pool);
        Ok(())
    }
}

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
        pool.state.lock().access.insert(device.ordinal, access);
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
        pool.state.lock().reserves_chunks |= soname >= Soname::V7;
        pool.take(footprint(bytes))?;
        let reservation = Reservation::committed(device, Placement::Device(device.index), bytes)
            .inspect_err(|_| pool.give(footprint(bytes)))?;
        let address = reservation.address;
        let granting = pool.clone();
        self.platform.grant(address, move |device| granting.state.lock().access.get(&device).copied());
        let mut allocation = Allocation::new(Kind::Pooled(pool), address, bytes, device.ordinal);
        allocation.reservation = Some(reservation);
        self.platform.allocations.insert(allocation);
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

//! A pool is only an account: what it holds in reserve counts against its device.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Capacity;
use crate::{Error, Handle, Protection, Result};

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

    pub(crate) fn exportable(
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

    /// Of the device with that ordinal.
    pub fn access(&self, device: usize) -> Protection {
        self.state.lock().access.get(&device).copied().unwrap_or(Protection::None)
    }

    pub(crate) fn set_access(&self, device: usize, access: Protection) {
        self.state.lock().access.insert(device, access);
    }

    pub(crate) fn reserve_in_chunks(&self) {
        self.state.lock().reserves_chunks = true;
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

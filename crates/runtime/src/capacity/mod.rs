//! How full a virtual device is. The count is of bytes promised, whatever the host has touched.

mod pool;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anygpu_device::Machine;
use anygpu_usage::Meter;
use parking_lot::Mutex;

pub use pool::{Pool, PoolState};

use crate::{Error, Result, diagnostics};

pub(crate) struct Capacity {
    /// The device's memory, or the guard's share of it.
    pub limit: u64,
    /// Holds the count, where the machine's other processes see it.
    pub meter: Meter,
    /// Under `--shared-capacity`.
    shared: Option<SharedCard>,
    pools: Mutex<Vec<Weak<Pool>>>,
}

/// A device whose memory all the machine's processes draw on.
pub(crate) struct SharedCard {
    pub machine: Machine,
    pub index: usize,
}

impl SharedCard {
    fn used(&self) -> Result<u64> {
        anygpu_usage::total(&self.machine, self.index).map(|total| total.memory_bytes).map_err(|cause| {
            diagnostics::say(format_args!("--shared-capacity cannot see the other processes: {cause}"));
            Error::OperatingSystem
        })
    }

    fn has_room_for(&self, bytes: u64) -> Result<bool> {
        Ok(self.used()?.saturating_add(bytes) <= self.machine.devices[self.index].memory_bytes)
    }
}

/// Bytes of a device's capacity, refunded on drop at the latest.
pub(crate) struct Charge {
    capacity: Arc<Capacity>,
    bytes: AtomicU64,
}

impl Capacity {
    pub fn new(limit: u64, meter: Meter, shared: Option<SharedCard>) -> Arc<Self> {
        Arc::new(Self { limit, meter, shared, pools: Mutex::default() })
    }

    /// By every process that shares it.
    pub fn used(&self) -> u64 {
        let by_all = self.shared.as_ref().and_then(|card| card.used().ok());
        by_all.unwrap_or_else(|| self.meter.memory_bytes().load(Relaxed))
    }

    pub fn charge(self: &Arc<Self>, bytes: u64) -> Result<Charge> {
        self.under_pressure(|| self.take(bytes))?;
        Ok(Charge { capacity: self.clone(), bytes: bytes.into() })
    }

    /// Tries again after the pools have given up what they hold in reserve.
    fn under_pressure(&self, attempt: impl Fn() -> Result<()>) -> Result<()> {
        attempt().or_else(|_| {
            self.release_all_spare();
            attempt()
        })
    }

    fn take(&self, bytes: u64) -> Result<()> {
        let Some(card) = self.shared.as_ref().filter(|_| bytes > 0) else { return self.take_own_share(bytes) };
        // No process locks another out. Those that overfill the card together step back, for different times.
        while card.has_room_for(bytes)? {
            self.take_own_share(bytes)?;
            if card.has_room_for(0) == Ok(true) {
                return Ok(());
            }
            self.give(bytes);
            std::thread::sleep(Duration::from_micros(crate::sharing::random() % 500));
        }
        Err(Error::OutOfMemory)
    }

    fn take_own_share(&self, bytes: u64) -> Result<()> {
        let grow = |used: u64| used.checked_add(bytes).filter(|&used| used <= self.limit);
        Error::OutOfMemory.unless(self.meter.memory_bytes().fetch_update(SeqCst, Relaxed, grow).is_ok())
    }

    fn give(&self, bytes: u64) {
        self.meter.memory_bytes().fetch_sub(bytes, Relaxed);
    }

    fn watch(&self, pool: &Arc<Pool>) {
        self.pools.lock().push(Arc::downgrade(pool));
    }

    pub fn release_all_spare(&self) {
        self.each_pool(|pool| pool.trim_to(0));
    }

    /// Pools shrink to their release thresholds whenever the host synchronises.
    pub fn release_past_thresholds(&self) {
        self.each_pool(|pool| pool.trim_to(pool.state(|state| state.release_threshold)));
    }

    fn each_pool(&self, action: impl Fn(&Pool)) {
        self.pools.lock().retain(|pool| pool.upgrade().inspect(|pool| action(pool)).is_some());
    }
}

impl Charge {
    pub fn refund(&self) {
        self.capacity.give(self.bytes.swap(0, Relaxed));
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.refund();
    }
}

//! A visible device: its settings, how full it is, and whether a kernel has faulted.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};

use anygpu_backend::{self as backend, Queue};
use anygpu_device::visibility::Visible;
use anygpu_device::{AmdTarget, Machine};
use parking_lot::Mutex;

use crate::capacity::{Capacity, SharedCard};
use crate::platform::Platform;
use crate::{Error, Handle, Pool, Result};

thread_local! {
    /// An ordinal, once the thread has chosen.
    pub(crate) static CURRENT_DEVICE: Cell<Option<usize>> = const { Cell::new(None) };
}

pub struct Device {
    /// HIP's number for it.
    pub ordinal: usize,
    pub profile: anygpu_device::Device,
    pub target: AmdTarget,
    /// As on AMD's runtime, a device has one context.
    pub context: Handle<Device>,
    pub default_pool: Arc<Pool>,
    /// Counts the memory of graphs' allocation nodes.
    pub graph_pool: Arc<Pool>,
    /// Its place in the machine, before any mask, which is how the back end knows it.
    pub(crate) index: usize,
    pub(crate) platform: Arc<Platform>,
    pub(crate) capacity: Arc<Capacity>,
    pub(crate) current_pool: Mutex<Option<Arc<Pool>>>,
    stack_bytes: AtomicU64,
    settings: Mutex<DeviceSettings>,
    /// The ordinals of the devices whose memory it may reach.
    pub(crate) peers: Mutex<BTreeSet<usize>>,
    spare_queues: Mutex<Vec<Box<dyn Queue>>>,
    /// The code of the sticky error, or 0.
    fault: AtomicI32,
    is_active: AtomicBool,
}

/// What a program can set and read back, with no effect on results.
#[derive(Clone, Copy)]
pub struct DeviceSettings {
    pub flags: u32,
    pub heap_bytes: u64,
}

/// The flag is `hipDeviceScheduleSpin`.
const DEFAULT_SETTINGS: DeviceSettings = DeviceSettings { flags: 1, heap_bytes: 8 << 20 };
const DEFAULT_STACK_BYTES: u64 = backend::DEFAULT_STACK_BYTES as u64;
/// A wave's private memory is 13 bits of KiB in the hardware, shared among 64 lanes.
const MAX_STACK_BYTES: u64 = (128 << 10) - 16;

impl Device {
    pub const MAX_BLOCK_THREADS: u32 = 1024;
    pub const MAX_GRID_BLOCKS: [u32; 3] = [i32::MAX as u32, 1 << 16, 1 << 16];

    pub(crate) fn new(platform: &Arc<Platform>, machine: &Machine, ordinal: usize, visible: Visible) -> Arc<Self> {
        let Visible { index, device: profile, .. } = visible;
        let limit = platform.diagnostics.settings.allocation_limit(machine, &profile);
        let shared =
            platform.diagnostics.settings.shared_capacity.then(|| SharedCard { machine: machine.clone(), index });
        let capacity = Capacity::new(limit, platform.usage.meter(index), shared);
        Arc::new(Self {
            ordinal,
            target: profile.target.amd().expect("HIP shows only AMD devices"),
            profile,
            context: Handle::fresh(),
            default_pool: Pool::new(ordinal, &capacity, 0, u64::MAX),
            graph_pool: Pool::new(ordinal, &capacity, 0, u64::MAX),
            index,
            platform: platform.clone(),
            capacity,
            current_pool: Mutex::default(),
            stack_bytes: DEFAULT_STACK_BYTES.into(),
            settings: Mutex::new(DEFAULT_SETTINGS),
            peers: Mutex::default(),
            spare_queues: Mutex::default(),
            fault: 0.into(),
            is_active: false.into(),
        })
    }

    /// Puts its settings back, and forgets its sticky error.
    pub(crate) fn reset(&self) {
        *self.current_pool.lock() = None;
        *self.settings.lock() = DEFAULT_SETTINGS;
        self.stack_bytes.store(DEFAULT_STACK_BYTES, Relaxed);
        self.capacity.release_all_spare();
        self.fault.store(0, Release);
    }

    /// Its place in the machine, before any mask.
    pub fn index(&self) -> usize {
        self.index
    }

    pub fn free_bytes(&self) -> u64 {
        self.profile
            .memory_bytes
            .saturating_sub(self.capacity.used())
            .saturating_sub(self.platform.variables.hidden_bytes)
    }

    /// As HIP counts them.
    pub fn multiprocessors(&self) -> u32 {
        if self.platform.variables.pairs_units { self.profile.multiprocessors() } else { self.profile.compute_units }
    }

    /// Whether its context is active, which it is from its first allocation or work on.
    pub fn is_active(&self) -> bool {
        self.is_active.load(Relaxed)
    }

    pub(crate) fn activate(&self) {
        self.is_active.store(true, Relaxed);
    }

    /// Whether its kernels may use memory that HIP has never heard of.
    pub fn reaches_pageable_memory(&self) -> bool {
        self.target.features.xnack == Some(true)
    }

    /// Whether its memory and events can be shared between processes.
    pub fn can_share(&self) -> bool {
        self.platform.backend.sharing().is_some()
    }

    /// Whether it takes part in cooperative launches on several devices. Those that share a real card could not be sure
    /// to run at once.
    pub fn joins_grids(&self) -> bool {
        !self.platform.has_markers
    }

    /// The pool that allocations in its streams come from, unless they name one.
    pub fn pool(&self) -> Arc<Pool> {
        self.current_pool.lock().clone().unwrap_or_else(|| self.default_pool.clone())
    }

    pub fn set_pool(&self, pool: Arc<Pool>) -> Result<()> {
        Error::InvalidDevice.unless(pool.device == self.ordinal)?;
        *self.current_pool.lock() = Some(pool);
        Ok(())
    }

    pub fn settings<T>(&self, action: impl FnOnce(&mut DeviceSettings) -> T) -> T {
        action(&mut self.settings.lock())
    }

    pub fn stack_bytes(&self) -> u64 {
        self.stack_bytes.load(Relaxed)
    }

    pub fn set_stack_bytes(&self, bytes: u64) -> Result<()> {
        Error::InvalidValue.unless(bytes <= MAX_STACK_BYTES)?;
        self.stack_bytes.store(bytes.next_multiple_of(16), Relaxed);
        Ok(())
    }

    /// The sticky error: once work has failed on a device, its calls fail until it is reset.
    pub fn health(&self) -> Result<()> {
        Error::from_code(self.fault.load(Acquire)).map_or(Ok(()), Err)
    }

    pub(crate) fn fail(&self, error: backend::Error) {
        self.fail_in("", error);
    }

    /// `symbol` is that of the kernel to blame.
    pub(crate) fn fail_in(&self, symbol: &str, error: backend::Error) {
        let code = self.explain(error.clone());
        // It is on record before any call can return it. Later work fails only because of the first.
        if self.health().is_ok() {
            self.platform.diagnostics.failures.add_pending(symbol, error, code);
        }
        if self.platform.variables.aborts_on_fault {
            std::process::abort();
        }
        let _ = self.fault.compare_exchange(0, code as i32, Release, Relaxed);
    }

    pub(crate) fn explain(&self, error: backend::Error) -> Error {
        self.platform.diagnostics.explain(error)
    }

    /// Lends a queue of the back end, and finishes it. A failure becomes the sticky error.
    pub(crate) fn with_queue(&self, work: impl FnOnce(&mut dyn Queue) -> backend::Result<()>) -> Result<()> {
        let mut queue = self.take_queue()?;
        if let Err(error) = work(&mut *queue).and_then(|()| queue.finish()) {
            self.fail(error);
        }
        self.return_queue(queue);
        self.health()
    }

    pub(crate) fn take_queue(&self) -> Result<Box<dyn Queue>> {
        self.activate();
        let spare = self.spare_queues.lock().pop();
        spare.map_or_else(|| self.platform.backend.queue(self.index).map_err(|error| self.explain(error)), Ok)
    }

    pub(crate) fn return_queue(&self, queue: Box<dyn Queue>) {
        self.spare_queues.lock().push(queue);
    }
}

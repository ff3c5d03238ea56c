//! A visible device: how full it is, what runs on it, and whether a kernel has faulted.

mod context;
mod peer;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};
use std::sync::{Arc, OnceLock};

use anygpu_backend::{self as backend, Queue};
use anygpu_device::visibility::Visible;
use anygpu_device::{AmdTarget, Machine};
use parking_lot::Mutex;

use crate::exit::{self, Purpose};
use crate::memory::{Capacity, SharedCard};
use crate::stream::StreamFence;
use crate::{Error, Function, Handle, Platform, Pool, Result, Runtime, Stream, thread};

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
    pub(crate) null_stream: OnceLock<Arc<Stream>>,
    /// Every stream that has unfinished work, and some that just finished theirs.
    pub(crate) busy_streams: Mutex<BTreeMap<u64, Arc<Stream>>>,
    pub(crate) stack_bytes: AtomicU64,
    settings: Mutex<DeviceSettings>,
    /// The ordinals of the devices whose memory it may reach.
    peers: Mutex<BTreeSet<usize>>,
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
            null_stream: OnceLock::new(),
            busy_streams: Mutex::default(),
            stack_bytes: DEFAULT_STACK_BYTES.into(),
            settings: Mutex::new(DEFAULT_SETTINGS),
            peers: Mutex::default(),
            spare_queues: Mutex::default(),
            fault: 0.into(),
            is_active: false.into(),
        })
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
        self.fail_in(None, error);
    }

    pub(crate) fn fail_in(&self, kernel: Option<&Function>, error: backend::Error) {
        let code = self.explain(error.clone());
        // It is on record before any call can return it. Later work fails only because of the first.
        if self.health().is_ok() {
            let symbol = kernel.map_or("", |kernel| &kernel.kernel().name);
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

    /// Waits for all the work submitted so far, so that something that it may use can be released.
    pub(crate) fn drain(&self) -> Result<()> {
        exit::wait(&self.fences(), Purpose::Release).map(|()| self.note_done())
    }

    /// One after the work of each stream that has any.
    pub(crate) fn fences(&self) -> Vec<Arc<StreamFence>> {
        let streams: Vec<_> = self.busy_streams.lock().values().cloned().collect();
        streams.iter().filter_map(|stream| stream.unfinished()).collect()
    }
}

impl Runtime {
    pub fn devices(&self) -> &[Arc<Device>] {
        &self.devices
    }

    pub fn device(&self, ordinal: i32) -> Result<&Arc<Device>> {
        usize::try_from(ordinal).ok().and_then(|ordinal| self.devices.get(ordinal)).ok_or(Error::InvalidDevice)
    }

    /// # Panics
    /// If no device is visible.
    pub fn current_device(&self) -> &Arc<Device> {
        &self.devices[thread::DEVICE.get().unwrap_or(0)]
    }

    pub fn set_device(&self, device: &Device) {
        thread::DEVICE.set(Some(device.ordinal));
    }

    /// Chooses a device for a thread that has not chosen one.
    pub fn prefer_device(&self, device: &Device) {
        thread::DEVICE.set(thread::DEVICE.get().or(Some(device.ordinal)));
    }

    pub fn synchronize_device(&self, device: &Device) -> Result<()> {
        self.captures.forbid_all(Error::StreamCaptureUnsupported)?;
        exit::wait(&device.fences(), Purpose::Results)?;
        device.note_done();
        device.capacity.release_past_thresholds();
        device.health()
    }

    /// Destroys a device's own memory, streams and pools, and forgets its sticky error. Events and host memory live on.
    pub fn reset_device(&self, device: &Arc<Device>) -> Result<()> {
        if let Err(error) = device.drain().and_then(|()| self.free_all(device)) {
            return exit::or_leak(Err(error));
        }
        for stream in self.streams.remove_where(|stream| stream.device.ordinal == device.ordinal) {
            self.abandon_capture(&stream);
        }
        self.pools.remove_where(|pool| pool.device == device.ordinal && pool.handle != device.default_pool.handle);
        *device.current_pool.lock() = None;
        *device.settings.lock() = DEFAULT_SETTINGS;
        device.stack_bytes.store(DEFAULT_STACK_BYTES, Relaxed);
        for peer in &self.devices {
            // Most pairs had no access, which is all that an error here says.
            let _ = self.set_peer_access(device, peer, false);
        }
        device.capacity.release_all_spare();
        device.fault.store(0, Release);
        Ok(())
    }
}

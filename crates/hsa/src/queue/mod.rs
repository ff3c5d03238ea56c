//! Queues: rings of packets that the program writes, each with a thread that reads them.

mod packets;
mod ring;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;

use anygpu_abi::pointer::{In, Out, Pointer};
use anygpu_abi::shim::Plain;
use anygpu_runtime::Device;
use anygpu_runtime::direct::{Announcement, Duty, Engine};
use parking_lot::Mutex;

use ring::Ring;

use crate::agent::Agent;
use crate::call::{Answer, Callback, Handle};
use crate::objects::Objects;
use crate::signal::{self, Signal};
use crate::status::{Result, Status};
use crate::types::*;
use crate::{failure, system};

pub const SIZES: RangeInclusive<u32> = 64..=128 << 10;
/// The most private memory that ROCr gives a thread.
const MOST_PRIVATE_BYTES: u32 = 262_128;

type ErrorHandler = extern "C" fn(Status, Handle, Pointer);

/// By the address of the `hsa_queue_t`.
static QUEUES: Objects<Queue> = Objects::new(Status::INVALID_QUEUE);

pub struct Queue {
    ring: Ring,
    doorbell: Arc<Signal>,
    /// A soft queue has none: the program reads its packets.
    device: Option<&'static Device>,
    is_stopped: AtomicBool,
    /// One bit for each compute unit. It changes no result.
    compute_units: Mutex<Vec<u32>>,
    /// Under `--check`, of the packets that the doorbell has been rung for, by their indices. `None` once none is read.
    announcements: Mutex<Option<BTreeMap<u64, Announcement>>>,
}

impl Queue {
    fn new(ring: Ring, doorbell: Arc<Signal>, device: Option<&'static Device>) -> Arc<Self> {
        let compute_units = device.map(every_compute_unit).unwrap_or_default().into();
        let announcements = Mutex::new(Some(BTreeMap::new()));
        Arc::new(Self { ring, doorbell, device, is_stopped: false.into(), compute_units, announcements })
    }

    /// Comes before the doorbell is first rung for these packets. Another thread may be yet to write some of them.
    fn announce(&self, indices: RangeInclusive<u64>) {
        let mut announcements = self.announcements.lock();
        let (Some(announcements), Ok(runtime)) = (announcements.as_mut(), system::runtime()) else { return };
        for index in self.ring.written(indices) {
            announcements.extend(runtime.announce().map(|announcement| (index, announcement)));
        }
    }

    fn take_announcement(&self, index: u64) -> Option<Announcement> {
        let mut announcements = self.announcements.lock();
        let announcements = announcements.as_mut()?;
        // Threads that ring at once may announce a packet that has just been taken.
        while announcements.first_key_value().is_some_and(|(&first, _)| first < index) {
            announcements.pop_first();
        }
        announcements.remove(&index)
    }

    /// No further packet starts. A kernel that is running goes on to its end.
    fn stop(&self) {
        self.is_stopped.store(true, SeqCst);
        self.doorbell.bell.ring();
    }
}

fn every_compute_unit(device: &Device) -> Vec<u32> {
    let count = device.profile.compute_units;
    (0..count).step_by(32).map(|first| u32::MAX >> 32_u32.saturating_sub(count - first)).collect()
}

pub fn hsa_queue_create(
    agent: Handle,
    size: u32,
    kind: u32,
    on_error: Callback<ErrorHandler>,
    data: Pointer,
    private_bytes: u32,
    _shared_bytes: u32,
    out: Out<Handle>,
) -> Result {
    let runtime = system::runtime()?;
    Status::INVALID_ARGUMENT.unless(!out.is_null() && size.is_power_of_two() && kind <= HSA_QUEUE_TYPE_COOPERATIVE)?;
    let device = Agent::get(agent)?.device().ok_or(Status::INVALID_QUEUE_CREATION)?;
    // A cooperative queue has a size of its own.
    let size = if kind == HSA_QUEUE_TYPE_COOPERATIVE { *SIZES.start() } else { size };
    Status::INVALID_ARGUMENT.unless(size >= *SIZES.start())?;
    Status::OUT_OF_RESOURCES.unless(size <= *SIZES.end())?;
    Status::OUT_OF_RESOURCES.unless(private_bytes <= MOST_PRIVATE_BYTES || private_bytes == u32::MAX)?;

    let doorbell = Signal::doorbell()?;
    let ring = Ring::new(runtime, size, kind, HSA_QUEUE_FEATURE_KERNEL_DISPATCH, doorbell.handle());
    let name = format!("device {}, queue {}", device.ordinal, ring.id());
    let mut engine = runtime.engine(Some(device), Duty::Packets(&name))?;
    let queue = Queue::new(ring, doorbell, Some(device));
    let rung = Arc::downgrade(&queue);
    queue.doorbell.announce_with(Box::new(move |indices| {
        if let Some(queue) = rung.upgrade() {
            queue.announce(indices);
        }
    }));
    let served = queue.clone();
    system::spawn(thread::Builder::new().name("anygpu queue".into()).stack_size(Engine::STACK_BYTES), move || {
        let Err(status) = packets::serve(&served, device, &mut engine) else { return };
        match on_error.0 {
            Some(on_error) => on_error(status, served.ring.handle(), data),
            None => failure::abort(format_args!("a queue without a callback stopped with {status}")),
        }
    })?;
    Ok(out.set(QUEUES.insert(queue.ring.handle(), queue))?)
}

pub fn hsa_soft_queue_create(
    region: Handle,
    size: u32,
    kind: u32,
    features: u32,
    doorbell: Handle,
    out: Out<Handle>,
) -> Result {
    let runtime = system::runtime()?;
    let has_handles = !out.is_null() && region != Handle::NULL && doorbell != Handle::NULL;
    Status::INVALID_ARGUMENT
        .unless(has_handles && size.is_power_of_two() && kind <= HSA_QUEUE_TYPE_SINGLE && features != 0)?;
    Status::OUT_OF_RESOURCES.unless(size <= *SIZES.end())?;
    crate::memory::pool::Pool::region(region)?;
    let queue = Queue::new(Ring::new(runtime, size, kind, features, doorbell), Signal::get(doorbell)?, None);
    Ok(out.set(QUEUES.insert(queue.ring.handle(), queue))?)
}

fn get(queue: Handle) -> Result<Arc<Queue>> {
    Status::INVALID_ARGUMENT.unless(queue != Handle::NULL)?;
    QUEUES.get(queue)
}

pub fn hsa_queue_inactivate(queue: Handle) -> Result {
    get(queue)?.stop();
    Ok(())
}

pub fn hsa_queue_destroy(queue: Handle) -> Result {
    hsa_queue_inactivate(queue)?;
    let queue = QUEUES.remove(queue)?;
    if queue.device.is_some() {
        signal::hsa_signal_destroy(queue.doorbell.handle())?;
    }
    Ok(())
}

pub fn destroy_all() {
    for queue in QUEUES.take_all() {
        queue.stop();
    }
}

pub fn hsa_amd_queue_get_info(queue: Handle, attribute: u32, out: Answer) -> Result {
    let queue = get(queue)?;
    let device = queue.device.ok_or(Status::INVALID_QUEUE)?;
    match attribute {
        HSA_AMD_QUEUE_INFO_AGENT => out.value(Agent::Gpu(device).handle()),
        HSA_AMD_QUEUE_INFO_DOORBELL_ID => out.value(queue.doorbell.load()),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

/// Like the mask of compute units, it changes no result.
pub fn hsa_amd_queue_set_priority(queue: Handle, priority: u32) -> Result {
    get(queue)?;
    Status::INVALID_ARGUMENT.unless(priority <= HSA_AMD_QUEUE_PRIORITY_HIGH)
}

/// Times are always taken.
pub fn hsa_amd_profiling_set_profiler_enabled(queue: Handle) -> Result {
    QUEUES.get(queue).map(drop)
}

pub fn hsa_amd_queue_cu_set_mask(queue: Handle, bits: u32, mask: In<u32>) -> Result {
    let queue = QUEUES.get(queue)?;
    let device = queue.device.ok_or(Status::INVALID_QUEUE)?;
    Status::INVALID_ARGUMENT.unless(bits.is_multiple_of(32))?;
    let mut chosen = every_compute_unit(device);
    if bits != 0 {
        chosen = chosen.iter().zip(mask.list(bits as usize / 32)?).map(|(present, wanted)| present & wanted).collect();
    }
    // RDNA's compute units come in pairs.
    let splits_a_pair = chosen.iter().any(|word| (word ^ word >> 1) & 0x5555_5555 != 0);
    Status::INVALID_ARGUMENT.unless(bits == 0 || device.target.processor.major < 10 || !splits_a_pair)?;
    *queue.compute_units.lock() = chosen;
    Ok(())
}

pub fn hsa_amd_queue_cu_get_mask(queue: Handle, bits: u32, out: Out<u32>) -> Result {
    let queue = QUEUES.get(queue)?;
    Status::INVALID_ARGUMENT.unless(bits != 0 && bits.is_multiple_of(32))?;
    Ok(out.fill(bits as usize / 32, queue.compute_units.lock().iter().copied(), 0)?)
}

/// The calls on indices have no status to fail with.
fn with_index<T>(queue: Handle, index: fn(&Ring) -> &AtomicU64, action: impl FnOnce(&AtomicU64) -> T) -> Plain<T> {
    let Ok(found) = QUEUES.get(queue) else {
        failure::abort(format_args!("{} was given {queue:?}, which is no queue", anygpu_abi::call::current().name()))
    };
    Plain(action(index(&found.ring)))
}

pub fn load_read_index(queue: Handle) -> Plain<u64> {
    with_index(queue, Ring::read_index, |index| index.load(SeqCst))
}

pub fn store_read_index(queue: Handle, value: u64) -> Plain<()> {
    with_index(queue, Ring::read_index, |index| index.store(value, SeqCst))
}

pub fn load_write_index(queue: Handle) -> Plain<u64> {
    with_index(queue, Ring::write_index, |index| index.load(SeqCst))
}

pub fn store_write_index(queue: Handle, value: u64) -> Plain<()> {
    with_index(queue, Ring::write_index, |index| index.store(value, SeqCst))
}

pub fn add_write_index(queue: Handle, value: u64) -> Plain<u64> {
    with_index(queue, Ring::write_index, |index| index.fetch_add(value, SeqCst))
}

pub fn swap_write_index(queue: Handle, expected: u64, value: u64) -> Plain<u64> {
    with_index(queue, Ring::write_index, |index| {
        let (Ok(seen) | Err(seen)) = index.compare_exchange(expected, value, SeqCst, SeqCst);
        seen
    })
}

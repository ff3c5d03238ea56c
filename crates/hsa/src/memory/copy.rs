//! Copies and fills. Each of an agent's copy engines has a thread, and does its copies in order, as a card's does.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anygpu_abi::pointer::{In, Out, Pointer};
use anygpu_runtime::direct::{Announcement, Duty, Engine, Pages};
use anygpu_runtime::{Extent, Pitched, Protection};
use parking_lot::Mutex;

use super::pointer;
use crate::agent::Agent;
use crate::call::Handle;
use crate::signal::wait::Condition;
use crate::signal::{Party, Signal};
use crate::status::{Result, Status};
use crate::types::*;
use crate::{clock, failure, system};

/// Engines go by their bits in a mask. A program can name the first two.
const TO_DEVICE: u32 = 1;
const FROM_DEVICE: u32 = 2;
const WITHIN_AGENT: u32 = 4;

/// By the agent's node and the engine's bit.
static WORKERS: Mutex<BTreeMap<(u32, u32), Worker>> = Mutex::new(BTreeMap::new());
static IS_STOPPING: AtomicBool = AtomicBool::new(false);

struct Worker {
    transfers: mpsc::Sender<(Transfer, Option<Announcement>)>,
    thread: JoinHandle<()>,
}

struct Transfer {
    to: Pitched,
    from: Pitched,
    extent: Extent,
    dependencies: Vec<Arc<Signal>>,
    completion: Arc<Signal>,
}

/// From a region's first byte to its last.
fn span(region: Pitched, extent: Extent) -> Range<u64> {
    let last_row = (extent.rows - 1).saturating_mul(region.row_pitch);
    let last_slice = (extent.slices - 1).saturating_mul(region.slice_pitch);
    region.address..[last_row, last_slice, extent.row_bytes].into_iter().fold(region.address, u64::saturating_add)
}

/// Tells the checker of a copy or fill that leaves its allocation, or is in one that was freed. A card allows the rest of
/// the last page, and this says whether the addresses keep within that.
fn keeps_to_pages(addresses: &Range<u64>, access: Protection) -> Result<bool> {
    let runtime = system::runtime()?;
    let end = match pointer::lookup(addresses.start) {
        Some(known) if known.is_allocation() => known.addresses.end,
        None if runtime.is_reserved(addresses.start) => 0,
        _ => return Ok(true),
    };
    if addresses.end > end {
        runtime.bad_copy(addresses.clone(), access);
    }
    Ok(addresses.end <= end.next_multiple_of(Pages::BYTES))
}

impl Transfer {
    fn run(self, agent: Agent, engine: &mut Engine) {
        for dependency in &self.dependencies {
            let look = || {
                IS_STOPPING.load(SeqCst).then_some(0).or(Condition::IS_ZERO.met_by(dependency, Party::Engine(engine)))
            };
            dependency.bell.wait_until(Duration::MAX, look);
        }
        if IS_STOPPING.load(SeqCst) {
            return;
        }
        let start = clock::ticks();
        if let Some(device) = agent.device() {
            let reach = |what, region, access| pointer::require_reach(device, what, span(region, self.extent), access);
            let reached = reach("a copy's source", self.from, Protection::Read);
            if let Err(address) = reached.and_then(|()| reach("a copy's destination", self.to, Protection::ReadWrite)) {
                return failure::memory_fault(agent, Some(address));
            }
        }
        // SAFETY: a GPU reaches both regions, or the program vouches for them as it does to `memcpy`.
        match unsafe { engine.copy(self.to, self.from, self.extent) } {
            Ok(()) => self.completion.complete(engine, start),
            Err(_) => failure::memory_fault(agent, None),
        }
    }

    fn submit(self, agent: Agent, engine: u32) -> Result {
        keeps_to_pages(&span(self.from, self.extent), Protection::Read)?;
        keeps_to_pages(&span(self.to, self.extent), Protection::ReadWrite)?;
        let mut workers = WORKERS.lock();
        let worker = match workers.entry((agent.node(), engine)) {
            Entry::Occupied(worker) => worker.into_mut(),
            Entry::Vacant(place) => place.insert(Worker::start(agent, engine)?),
        };
        worker.transfers.send((self, system::runtime()?.announce())).or(Err(Status::ERROR))
    }
}

impl Worker {
    fn start(agent: Agent, bit: u32) -> Result<Self> {
        let owner = agent.device().map_or("host".to_owned(), |device| format!("device {}", device.ordinal));
        let name = format!("{owner}, copy engine {}", bit.ilog2());
        let mut engine = system::runtime()?.engine(agent.device(), Duty::Copies(&name))?;
        let (transfers, received) = mpsc::channel::<(Transfer, _)>();
        let thread = system::spawn(thread::Builder::new().name("anygpu copies".into()), move || {
            for (transfer, announcement) in received {
                engine.announcement = announcement;
                transfer.run(agent, &mut engine);
            }
        })?;
        Ok(Self { transfers, thread })
    }
}

/// Drops the copies that have not started, and waits for the others.
pub fn stop_engines() {
    IS_STOPPING.store(true, SeqCst);
    let workers = std::mem::take(&mut *WORKERS.lock());
    for Worker { transfers, thread } in workers.into_values() {
        drop(transfers);
        // A panic there has been printed already.
        let _ = thread.join();
    }
    IS_STOPPING.store(false, SeqCst);
}

fn dependencies(signals: In<Handle>, count: u32) -> Result<Vec<Arc<Signal>>> {
    Status::INVALID_ARGUMENT.unless(signals.is_null() == (count == 0))?;
    Signal::list(signals, count)
}

/// The agent that copies, and the engine that it prefers.
fn route(to: Handle, from: Handle) -> Result<(Agent, u32)> {
    Ok(match (Agent::get(to)?, Agent::get(from)?) {
        (to, from) if to == from => (to, WITHIN_AGENT),
        (to, Agent::Cpu) => (to, TO_DEVICE),
        (_, from) => (from, FROM_DEVICE),
    })
}

pub fn hsa_amd_memory_async_copy(
    to: Pointer,
    to_agent: Handle,
    from: Pointer,
    from_agent: Handle,
    bytes: u64,
    count: u32,
    signals: In<Handle>,
    completion: Handle,
) -> Result {
    let (_, engine) = route(to_agent, from_agent)?;
    copy_on(engine, (to, to_agent), (from, from_agent), bytes, dependencies(signals, count)?, completion)
}

pub fn hsa_amd_memory_async_copy_on_engine(
    to: Pointer,
    to_agent: Handle,
    from: Pointer,
    from_agent: Handle,
    bytes: u64,
    count: u32,
    signals: In<Handle>,
    completion: Handle,
    engine: u32,
) -> Result {
    system::runtime()?;
    Status::INVALID_ARGUMENT.unless(matches!(engine, TO_DEVICE | FROM_DEVICE))?;
    copy_on(engine, (to, to_agent), (from, from_agent), bytes, dependencies(signals, count)?, completion)
}

fn copy_on(
    engine: u32,
    (to, to_agent): (Pointer, Handle),
    (from, from_agent): (Pointer, Handle),
    bytes: u64,
    dependencies: Vec<Arc<Signal>>,
    completion: Handle,
) -> Result {
    Status::INVALID_ARGUMENT.unless(to.0 != 0 && from.0 != 0)?;
    let (agent, _) = route(to_agent, from_agent)?;
    let completion = Signal::get(completion)?;
    // As in ROCr, an empty copy never completes its signal.
    if bytes == 0 {
        return Ok(());
    }
    let extent = Extent::linear(bytes);
    Transfer { to: Pitched::linear(to.0), from: Pitched::linear(from.0), extent, dependencies, completion }
        .submit(agent, engine)
}

/// The part of pitched memory that starts at `offset`, if an engine can copy `range` of it.
fn rectangle(memory: hsa_pitched_ptr_t, offset: hsa_dim3_t, range: hsa_dim3_t) -> Result<Pitched> {
    let [base, row_pitch, slice_pitch] = [memory.base as u64, memory.pitch as u64, memory.slice as u64];
    let [x, y, z] = [offset.x, offset.y, offset.z].map(u64::from);
    Status::INVALID_ARGUMENT.unless((base | row_pitch | slice_pitch).is_multiple_of(4))?;
    Status::INVALID_ARGUMENT.unless(x + u64::from(range.x) <= row_pitch)?;
    let fits_slice = if slice_pitch == 0 { range.z == 1 } else { y + u64::from(range.y) <= slice_pitch / row_pitch };
    Status::INVALID_ARGUMENT.unless(fits_slice)?;
    let address =
        [x, y.saturating_mul(row_pitch), z.saturating_mul(slice_pitch)].into_iter().fold(base, u64::saturating_add);
    Ok(Pitched { address, row_pitch, slice_pitch })
}

pub fn hsa_amd_memory_async_copy_rect(
    to: In<hsa_pitched_ptr_t>,
    to_offset: In<hsa_dim3_t>,
    from: In<hsa_pitched_ptr_t>,
    from_offset: In<hsa_dim3_t>,
    range: In<hsa_dim3_t>,
    agent: Handle,
    direction: u32,
    count: u32,
    signals: In<Handle>,
    completion: Handle,
) -> Result {
    let agent = Agent::Gpu(Agent::gpu(agent)?);
    let dependencies = dependencies(signals, count)?;
    let completion = Signal::get(completion)?;
    let range = range.get()?;
    Status::INVALID_ARGUMENT.unless(direction != hsaHostToHost)?;
    if [range.x, range.y, range.z].contains(&0) {
        return Ok(());
    }
    let transfer = Transfer {
        to: rectangle(to.get()?, to_offset.get()?, range)?,
        from: rectangle(from.get()?, from_offset.get()?, range)?,
        extent: Extent { row_bytes: range.x.into(), rows: range.y.into(), slices: range.z.into() },
        dependencies,
        completion,
    };
    transfer.submit(agent, if direction == hsaHostToDevice { TO_DEVICE } else { FROM_DEVICE })
}

/// Both engines always count as free.
pub fn hsa_amd_memory_copy_engine_status(to: Handle, from: Handle, out: Out<u32>) -> Result {
    let (agent, _) = route(to, from)?;
    Status::INVALID_AGENT.unless(agent != Agent::Cpu)?;
    Ok(out.set(TO_DEVICE | FROM_DEVICE)?)
}

pub fn hsa_amd_memory_get_preferred_copy_engine(to: Handle, from: Handle, out: Out<u32>) -> Result {
    let (_, engine) = route(to, from)?;
    Ok(out.set(engine & !WITHIN_AGENT)?)
}

/// Refuses what would fault in a copy or fill on the calling thread.
fn require_host_reach(addresses: Range<u64>, access: Protection) -> Result {
    let runtime = system::runtime()?;
    Status::INVALID_ALLOCATION.unless(keeps_to_pages(&addresses, access)?)?;
    let is_mapped_by_hand = runtime.reserved_addresses(addresses.start).is_some();
    Status::INVALID_ALLOCATION.unless(!is_mapped_by_hand || runtime.check_mapped(addresses, access).is_ok())
}

/// It takes any memory of the host's, as ROCr locks what it must.
pub fn hsa_memory_copy(to: Pointer, from: Pointer, bytes: u64) -> Result {
    let runtime = system::runtime()?;
    Status::INVALID_ARGUMENT.unless(to.0 != 0 && from.0 != 0)?;
    if bytes == 0 {
        return Ok(());
    }
    let [to, from] = [to.0, from.0].map(Pitched::linear);
    let extent = Extent::linear(bytes);
    for (region, access) in [(from, Protection::Read), (to, Protection::ReadWrite)] {
        require_host_reach(span(region, extent), access)?;
    }
    // SAFETY: each region is in an allocation, or the program vouches for it as it does to `memcpy`.
    unsafe { runtime.engine(None, Duty::Call)?.copy(to, from, extent) }.or(Err(Status::ERROR))
}

pub fn hsa_amd_memory_fill(address: Pointer, value: u32, count: u64) -> Result {
    let runtime = system::runtime()?;
    Status::INVALID_ARGUMENT.unless(address.0 != 0 && address.0.is_multiple_of(4))?;
    if count == 0 {
        return Ok(());
    }
    let region = Pitched::linear(address.0);
    let extent = Extent::linear(count.saturating_mul(4));
    let addresses = span(region, extent);
    require_host_reach(addresses.clone(), Protection::ReadWrite)?;
    let known = pointer::lookup(address.0).filter(|known| addresses.end <= known.addresses.end);
    // Where no GPU reaches the memory, ROCr calls `memset`, which repeats only the lowest byte.
    let pattern =
        if known.ok_or(Status::INVALID_ALLOCATION)?.agents.is_empty() { [value as u8; 4] } else { value.to_le_bytes() };
    // SAFETY: the region lies in an allocation or a lock.
    unsafe { runtime.engine(None, Duty::Call)?.fill(region, &pattern, extent) }.or(Err(Status::ERROR))
}

//! Signals: 64-bit values that the host and kernels change and wait for.

mod bell;
pub mod handler;
pub mod value;
pub mod wait;

use std::collections::{BTreeSet, VecDeque};
use std::ops::{Deref, RangeInclusive};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Arc, OnceLock};

use anygpu_abi::pointer::{In, Out, Pointer};
use anygpu_abi::process;
use anygpu_runtime::direct::{CheckedStream, Engine, Pages, SignalOrder};
use parking_lot::Mutex;

pub use bell::Bell;

use crate::agent::Agent;
use crate::attachment::Attachment;
use crate::call::Handle;
use crate::objects::Objects;
use crate::status::{Result, Status};
use crate::types::*;
use crate::{clock, system};

static SIGNALS: Objects<Signal> = Objects::new(Status::INVALID_SIGNAL);
/// Cells are never unmapped, as a kernel may still write one. The oldest is used first, so a stale handle is long refused.
static SPARE_CELLS: Mutex<VecDeque<&'static Cell>> = Mutex::new(VecDeque::new());
const CELLS_AT_A_TIME: usize = 1024;
/// Rings at every change of any signal, for those who wait for several.
pub static ANY_CHANGE: Bell = Bell::new();

/// AMD's `amd_signal_t`.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Cell {
    kind: AtomicI64,
    /// In a doorbell, the address of its register.
    value: AtomicI64,
    /// With no mailbox, kernels ask for no interrupt.
    mailbox_and_event: [u64; 2],
    /// When the work that last completed it started and ended, in ticks.
    times: [AtomicU64; 2],
    /// A doorbell's register: the index of the last packet that it has announced.
    register: AtomicI64,
    pub bell: Bell,
}

pub struct Signal {
    /// Valid for as long as `storage` is kept.
    cell: &'static Cell,
    storage: Storage,
    /// Whether ROCr would have given it an interrupt. Some calls take only signals with one, and some only those without.
    has_interrupt: bool,
    /// Under `--check`.
    order: Option<SignalOrder>,
    /// Under `--check`, if it is a doorbell.
    announce: OnceLock<Announce>,
}

/// Hears of packets, by their indices, just before a doorbell is first rung for them.
type Announce = Box<dyn Fn(RangeInclusive<u64>) + Send + Sync>;

/// Who reads or changes a signal.
#[derive(Clone, Copy)]
pub enum Party<'a> {
    Host,
    Engine(&'a Engine),
}

impl Party<'_> {
    fn stream(self) -> Option<CheckedStream> {
        match self {
            Self::Host => None,
            Self::Engine(engine) => Some(engine.stream),
        }
    }
}

/// Where a signal's cell lies.
enum Storage {
    Spare,
    /// In a page of its own, which other processes can map.
    Page {
        _page: Pages,
    },
    /// In another process's page. It is destroyed as often as it was attached.
    Attached(Mutex<Vec<Attachment>>),
}

impl Deref for Signal {
    type Target = Cell;

    fn deref(&self) -> &Cell {
        self.cell
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        if matches!(self.storage, Storage::Spare) {
            SPARE_CELLS.lock().push_back(self.cell);
        }
    }
}

fn spare_cell() -> Result<&'static Cell> {
    let runtime = system::runtime()?;
    let mut spare = SPARE_CELLS.lock();
    if spare.is_empty() {
        let cells: &[Cell] = Vec::from_iter((0..CELLS_AT_A_TIME).map(|_| Cell::default())).leak();
        let addresses = cells.as_ptr_range();
        std::mem::forget(runtime.admit(addresses.start as u64..addresses.end as u64));
        spare.extend(cells);
    }
    spare.pop_front().ok_or(Status::OUT_OF_RESOURCES)
}

impl Signal {
    fn new(cell: &'static Cell, storage: Storage, has_interrupt: bool) -> Self {
        let address = std::ptr::from_ref(cell) as u64;
        let order = system::runtime().ok().and_then(|runtime| runtime.signal_order(address, cell.load()));
        let signal = Self { cell, storage, has_interrupt, order, announce: OnceLock::new() };
        if signal.is_shareable() {
            signal.make_public();
        }
        signal
    }

    fn create(
        cell: &'static Cell,
        storage: Storage,
        kind: amd_signal_kind_t,
        value: i64,
        has_interrupt: bool,
    ) -> Arc<Self> {
        // All work that needs a thread has a signal.
        process::forbid_restart();
        cell.kind.store(kind.into(), SeqCst);
        cell.value.store(value, SeqCst);
        cell.set_times(0, 0);
        let signal = Arc::new(Self::new(cell, storage, has_interrupt));
        SIGNALS.insert(signal.handle(), signal.clone());
        signal
    }

    pub fn doorbell() -> Result<Arc<Self>> {
        let cell = spare_cell()?;
        cell.register.store(-1, SeqCst);
        Ok(Self::create(cell, Storage::Spare, AMD_SIGNAL_KIND_DOORBELL, cell.register.as_ptr() as i64, false))
    }

    fn shareable(value: i64) -> Result<Arc<Self>> {
        let page = system::runtime()?.allocate_pages(None, Pages::BYTES)?;
        let cell = page.addresses.start as *mut Cell;
        // SAFETY: the page is aligned host memory that nothing else uses, and the signal keeps it.
        let cell = unsafe {
            cell.write(Cell::default());
            &*cell
        };
        Ok(Self::create(cell, Storage::Page { _page: page }, AMD_SIGNAL_KIND_USER, value, false))
    }

    /// The attachment is of a whole page.
    pub fn attach(attachment: Attachment) -> Handle {
        static ATTACHING: Mutex<()> = Mutex::new(());
        let _alone = ATTACHING.lock();
        let handle = Handle(attachment.address);
        if let Ok(known) = Self::get(handle)
            && let Storage::Attached(attachments) = &known.storage
        {
            attachments.lock().push(attachment);
            return handle;
        }
        // SAFETY: any bytes are a valid cell, and the signal keeps the page mapped.
        let cell = unsafe { &*(attachment.address as *const Cell) };
        SIGNALS.insert(handle, Self::new(cell, Storage::Attached(vec![attachment].into()), false))
    }

    pub fn is_shareable(&self) -> bool {
        !matches!(self.storage, Storage::Spare)
    }

    pub fn get(handle: Handle) -> Result<Arc<Self>> {
        SIGNALS.get(handle)
    }

    pub fn list(handles: In<Handle>, count: u32) -> Result<Vec<Arc<Self>>> {
        handles.list(count as usize)?.into_iter().map(Self::get).collect()
    }

    pub fn handle(&self) -> Handle {
        Handle(std::ptr::from_ref(self.cell) as u64)
    }

    pub fn announce_with(&self, announce: Announce) {
        if self.order.is_some() {
            self.announce.get_or_init(|| announce);
        }
    }

    fn make_public(&self) {
        if let Some(order) = &self.order {
            order.make_public();
        }
    }

    /// Gives back a value that has been read from it, and that the reader goes by.
    pub fn seen(&self, value: i64, by: Party) -> i64 {
        if let Some(order) = &self.order {
            order.note_look(by.stream(), value);
        }
        value
    }

    pub fn store(&self, value: i64) {
        if !self.is_doorbell() {
            return self.change(Party::Host, |held| held.store(value, SeqCst));
        }
        if let Some(announce) = self.announce.get().filter(|_| value >= 0) {
            announce(self.register.load(SeqCst).saturating_add(1) as u64..=value as u64);
        }
        // Threads that share a queue may ring out of order.
        self.register.fetch_max(value, SeqCst);
        self.bell.ring();
    }

    pub fn change<T>(&self, by: Party, change: impl FnOnce(&AtomicI64) -> T) -> T {
        let result = match &self.order {
            Some(order) => order.change(by.stream(), || self.load(), || change(&self.value)),
            None => change(&self.value),
        };
        self.bell.ring();
        ANY_CHANGE.ring();
        result
    }

    /// Says that an engine's work has ended, which started at that tick.
    pub fn complete(&self, engine: &Engine, start: u64) {
        self.set_times(start, clock::ticks());
        self.change(Party::Engine(engine), |value| value.fetch_sub(1, SeqCst));
    }
}

impl Cell {
    pub fn load(&self) -> i64 {
        self.value.load(SeqCst)
    }

    pub fn is_doorbell(&self) -> bool {
        self.kind.load(SeqCst) == i64::from(AMD_SIGNAL_KIND_DOORBELL)
    }

    /// Whether this doorbell has been rung for a packet, or a later one.
    pub fn announces(&self, packet: u64) -> bool {
        self.register.load(SeqCst) >= packet as i64
    }

    fn set_times(&self, start: u64, end: u64) {
        self.times[0].store(start, SeqCst);
        self.times[1].store(end, SeqCst);
    }
}

pub fn destroy_all() {
    handler::forget_all();
    wait::destroy_groups();
    SIGNALS.take_all();
}

pub fn hsa_signal_create(value: i64, count: u32, consumers: In<Handle>, out: Out<Handle>) -> Result {
    hsa_amd_signal_create(value, count, consumers, 0, out)
}

pub fn hsa_amd_signal_create(
    value: i64,
    count: u32,
    consumers: In<Handle>,
    attributes: u64,
    out: Out<Handle>,
) -> Result {
    system::runtime()?;
    out.require()?;
    if attributes & u64::from(HSA_AMD_SIGNAL_IPC) != 0 {
        return Ok(out.set(Signal::shareable(value)?.handle())?);
    }
    let mut has_interrupt = attributes & u64::from(HSA_AMD_SIGNAL_AMD_GPU_ONLY) == 0;
    if has_interrupt && count != 0 {
        let consumers = BTreeSet::from_iter(consumers.list(count as usize)?);
        Status::INVALID_ARGUMENT.unless(consumers.len() == count as usize)?;
        has_interrupt = consumers.contains(&Agent::Cpu.handle());
    }
    Ok(out.set(Signal::create(spare_cell()?, Storage::Spare, AMD_SIGNAL_KIND_USER, value, has_interrupt).handle())?)
}

pub fn hsa_signal_destroy(signal: Handle) -> Result {
    Status::INVALID_ARGUMENT.unless(signal != Handle::NULL)?;
    if let Storage::Attached(attachments) = &Signal::get(signal)?.storage {
        let mut attachments = attachments.lock();
        if attachments.len() > 1 {
            attachments.pop();
            return Ok(());
        }
    }
    SIGNALS.remove(signal).map(drop)
}

pub fn hsa_amd_signal_value_pointer(signal: Handle, out: Out<Pointer>) -> Result {
    let signal = Signal::get(signal)?;
    Status::INVALID_ARGUMENT.unless(!signal.has_interrupt && !signal.is_doorbell())?;
    signal.make_public();
    Ok(out.set(Pointer(signal.value.as_ptr() as u64))?)
}

pub fn hsa_amd_profiling_get_async_copy_time(signal: Handle, out: Out<[u64; 2]>) -> Result {
    Ok(out.set(Signal::get(signal)?.times.each_ref().map(|ticks| clock::timestamp_of(ticks.load(SeqCst))))?)
}

pub fn hsa_amd_profiling_get_dispatch_time(agent: Handle, signal: Handle, out: Out<[u64; 2]>) -> Result {
    Agent::gpu(agent)?;
    hsa_amd_profiling_get_async_copy_time(signal, out)
}

pub fn hsa_amd_profiling_convert_tick_to_system_domain(agent: Handle, ticks: u64, out: Out<u64>) -> Result {
    Agent::gpu(agent)?;
    Ok(out.set(clock::timestamp_of(ticks))?)
}

/// Times are always taken.
pub fn hsa_amd_profiling_async_copy_enable() -> Result {
    system::runtime().map(drop)
}

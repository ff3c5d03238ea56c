//! Finds bugs in GPU programs as they run.
//!
//! ```text
//! back end ─ allocations, copies ─> ledger <─ inspector <─ guards, suspects and the log of a checked kernel
//!                          └──────> order <─ trail ─┤
//! runtime ── streams, waits ──────────┴──────────> findings ─> stderr, and `anygpu run`
//!         └─ refused calls, exit ─> calls ──────────┘
//! ```
//!
//! It only keeps books and judges: it touches no device memory. The translator's `check` pass makes the kernels ask.

mod calls;
mod device_stack;
mod findings;
mod frameworks;
mod global_races;
mod host_stack;
mod host_writes;
mod inspector;
mod kernel;
mod launch;
mod ledger;
mod order;
mod pageable;
mod python_stack;
mod runs;
mod shared_races;
mod suppress;
mod symbols;
mod trail;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use anygpu_session::report::Reporter;
use anygpu_session::{Checks, Settings};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use device_stack::DeviceStacks;
use findings::Findings;
pub use host_stack::HostStack;
use host_writes::HostWrites;
pub use inspector::Inspector;
pub use kernel::Kernel;
pub use launch::Launch;
pub use ledger::{Grant, Ledger, Residence};
use order::Order;
pub use order::{Announcement, Awaited, Clock, Purpose, Role, SignalOrder, Stream, Submitted};
pub use pageable::Pageable;
pub use suppress::suppresses;

pub type Address = u64;

/// Every allocation starts at a multiple of this, and has at least as much to spare after it.
const ALLOCATION_GRAIN: u64 = 4096;

/// The accesses to some pages that become calls of [`Checker::catch_access`].
#[derive(Clone, Copy, PartialEq)]
pub enum Trap {
    Nothing,
    Writes,
    Everything,
}

/// What a device reaches. A list of these is in HIP's order, and the checker numbers devices by it.
pub struct Device {
    /// Its place in the machine, which is how the back end knows it.
    pub index: usize,
    pub integrated: bool,
    pub reaches_pageable_memory: bool,
    /// Whether its atomic instructions for floats do nothing in fine-grained memory.
    pub loses_float_atomics: bool,
    /// Whether those that PCIe lacks do nothing in the host's fine-grained memory.
    pub loses_atomics_over_pcie: bool,
}

/// What only the back end can say of an address, or do to it.
pub trait Memory: Send + Sync {
    /// Whether it lies where allocations come from.
    fn owns(&self, address: Address) -> bool;

    fn is_mapped(&self, address: Address) -> bool;

    /// The range lies in a live allocation.
    fn is_zero(&self, range: Range<Address>) -> bool;

    /// The parts of an allocation whose pages anything has touched, if the system tells.
    fn touched(&self, range: Range<Address>) -> Vec<Range<Address>>;

    /// A copy of what the host sees there, if it can be read.
    fn read(&self, range: Range<Address>) -> Option<Vec<u8>>;

    fn page_bytes(&self) -> u64;

    fn set_trap(&self, pages: Range<Address>, trap: Trap);
}

pub struct Checker {
    pub checks: Checks,
    pub ledger: Ledger,
    pub devices: Vec<Device>,
    /// Each is a device and a peer whose memory it may reach.
    peers: RwLock<BTreeSet<(usize, usize)>>,
    findings: Findings,
    device_stacks: DeviceStacks,
    memory: OnceLock<Arc<dyn Memory>>,
    order: Order,
    host_writes: HostWrites,
    /// How many spans the launches of each kernel have left in their trails.
    trail_lengths: Mutex<FxHashMap<u128, i64>>,
}

impl Checker {
    pub fn new(settings: &Settings, devices: Vec<Device>, reporter: Arc<Reporter>) -> Self {
        let (checks, findings) = (settings.checks, Findings::new(settings, reporter));
        Self {
            checks,
            ledger: Ledger::new(checks),
            devices,
            peers: RwLock::default(),
            findings,
            device_stacks: DeviceStacks::default(),
            memory: OnceLock::new(),
            order: Order::default(),
            host_writes: HostWrites::default(),
            trail_lengths: Mutex::default(),
        }
    }

    /// Comes before any allocation.
    pub fn attach(&self, memory: Arc<dyn Memory>) {
        self.memory.get_or_init(|| memory);
    }

    fn memory(&self) -> &dyn Memory {
        &**self.memory.get().expect("the back end has attached its memory")
    }

    /// Comes before a row is copied.
    pub fn note_copy(&self, to: Address, from: Address, bytes: u64) {
        self.note_row(from..from + bytes, false);
        self.note_row(to..to + bytes, true);
        self.ledger.note_copy(to, from, bytes);
    }

    /// Comes before a row is filled.
    pub fn note_fill(&self, range: Range<Address>) {
        self.note_row(range.clone(), true);
        self.ledger.note_fill(range);
    }

    fn note_row(&self, range: Range<Address>, writes: bool) {
        if let Some(record) = self.ledger.holding(range.start) {
            let place = self.start_use(&record, &mut record.state.lock());
            self.note_transfer(place, range, writes);
        }
    }

    /// HIP's number for the device with that place in the machine.
    pub fn ordinal(&self, index: usize) -> usize {
        self.devices.iter().position(|device| device.index == index).expect("only visible devices are used")
    }

    pub fn set_peer_access(&self, device: usize, peer: usize, enable: bool) {
        let mut peers = self.peers.write();
        _ = if enable { peers.insert((device, peer)) } else { peers.remove(&(device, peer)) };
    }
}

/// A number with commas between its thousands.
fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

fn bytes(count: u64) -> String {
    format!("{} byte{}", grouped(count), if count == 1 { "" } else { "s" })
}

fn overlap(a: &Range<Address>, b: &Range<Address>) -> Range<Address> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// The numbers of the bits that are set.
fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

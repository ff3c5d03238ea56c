//! The book of every range of addresses that HIP knows.

mod graph_memory;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};

pub use graph_memory::GraphMemory;

use super::advice::AdviceMap;
use super::{Import, Mapping, Reservation};
use crate::capacity::Charge;
use crate::{Address, Error, Pool, Result};

/// Values of a device allocation's flags.
const FINE_GRAINED_OR_UNCACHED: [u32; 2] = [1, 3];
/// A bit of a host allocation's flags.
const NON_COHERENT: u32 = 1 << 31;
/// Pinned memory that has flags is coherent only if one of these is among them.
const COHERENT_MAPPED_OR_NUMA: u32 = 1 << 30 | 1 << 1 | 1 << 29;

pub enum Kind {
    Device,
    Host,
    Managed,
    /// The program's own memory, pinned.
    Registered,
    Pooled(Arc<Pool>),
    /// Stays in the book for as long as its addresses are reserved, allocated or not.
    Graph(Weak<GraphMemory>),
    Mapped(Mapping),
    Imported(Import),
    Variable,
    ManagedVariable,
    Array,
}

pub struct Allocation {
    pub kind: Kind,
    pub address: Address,
    /// As asked for, not rounded.
    pub bytes: u64,
    /// The ordinal of the device that holds it, or that was current when it was made.
    pub device: usize,
    pub flags: u32,
    /// The width and height that were asked for, if it is pitched.
    pub plane: Option<[u64; 2]>,
    /// Unique over the life of the process.
    pub id: u64,
    pub sync_memory_operations: AtomicBool,
    /// Such memory is not HIP's to free.
    pub(crate) belongs_to_hsa: bool,
    pub(crate) reservation: Option<Reservation>,
    pub(crate) charge: Option<Charge>,
    pub(crate) advice: Mutex<AdviceMap>,
    /// Whether a copy or fill may have used it from another device's stream.
    pub(crate) visited: AtomicBool,
}

impl Allocation {
    pub(crate) fn new(kind: Kind, address: Address, bytes: u64, device: usize) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self {
            kind,
            address,
            bytes,
            device,
            flags: 0,
            plane: None,
            id: NEXT_ID.fetch_add(1, Relaxed),
            sync_memory_operations: false.into(),
            belongs_to_hsa: false,
            reservation: None,
            charge: None,
            advice: Mutex::default(),
            visited: false.into(),
        }
    }

    pub fn end(&self) -> Address {
        self.address + self.bytes
    }

    pub(crate) fn addresses(&self) -> Range<Address> {
        self.address..self.end()
    }

    pub fn is_host(&self) -> bool {
        matches!(self.kind, Kind::Host | Kind::Registered)
    }

    pub fn is_managed(&self) -> bool {
        matches!(self.kind, Kind::Managed | Kind::ManagedVariable)
    }

    pub(crate) fn is_on_device(&self) -> bool {
        !self.is_host() && !self.is_managed()
    }

    /// Whether it is coherent with the host only between kernels.
    pub(crate) fn is_coarse(&self) -> bool {
        match self.kind {
            Kind::Host => {
                self.flags != 0 && (self.flags & NON_COHERENT != 0 || self.flags & COHERENT_MAPPED_OR_NUMA == 0)
            }
            _ => self.is_on_device() && !FINE_GRAINED_OR_UNCACHED.contains(&self.flags),
        }
    }

    pub(crate) fn is_shared(&self) -> bool {
        !self.is_on_device() || matches!(self.kind, Kind::Imported(_)) || self.visited.load(Relaxed)
    }

    pub(crate) fn is_live(&self) -> bool {
        !matches!(self.kind, Kind::Graph(_)) || self.graph_memory().is_some_and(|memory| memory.is_allocated())
    }

    pub(crate) fn is_freeable(&self) -> bool {
        match &self.kind {
            _ if self.belongs_to_hsa => false,
            Kind::Device | Kind::Host | Kind::Managed | Kind::Pooled(_) => true,
            Kind::Graph(_) => self.is_live(),
            Kind::Imported(import) => import.pool.is_some(),
            _ => false,
        }
    }

    pub(crate) fn graph_memory(&self) -> Option<Arc<GraphMemory>> {
        if let Kind::Graph(memory) = &self.kind { memory.upgrade() } else { None }
    }
}

#[derive(Default)]
pub(crate) struct Allocations(RwLock<BTreeMap<Address, Arc<Allocation>>>);

impl Allocations {
    pub fn insert(&self, allocation: Allocation) {
        self.0.write().insert(allocation.address, Arc::new(allocation));
    }

    /// Inserts an allocation that overlaps no other.
    pub fn insert_if_clear(&self, allocation: Allocation) -> Option<Arc<Allocation>> {
        let mut map = self.0.write();
        let clear = map.range(..allocation.end()).next_back().is_none_or(|(_, last)| last.end() <= allocation.address);
        clear.then(|| map.entry(allocation.address).or_insert(Arc::new(allocation)).clone())
    }

    /// Inserts an allocation that starts where no other does. From there on, it hides any that it overlaps.
    pub fn insert_if_vacant(&self, allocation: Allocation) {
        self.0.write().entry(allocation.address).or_insert_with(|| Arc::new(allocation));
    }

    /// Of two threads that free the same allocation, one fails.
    pub fn remove(&self, allocation: &Allocation) -> Result<Arc<Allocation>> {
        let mut map = self.0.write();
        Error::InvalidValue.unless(map.get(&allocation.address).is_some_and(|found| found.id == allocation.id))?;
        map.remove(&allocation.address).ok_or(Error::InvalidValue)
    }

    pub fn remove_at(&self, address: Address) -> Option<Arc<Allocation>> {
        self.0.write().remove(&address)
    }

    pub fn find(&self, address: Address) -> Option<Arc<Allocation>> {
        let map = self.0.read();
        map.range(..=address).next_back().map(|(_, found)| found).filter(|found| address < found.end()).cloned()
    }

    pub fn any_starts_in(&self, range: Range<Address>) -> bool {
        self.0.read().range(range).next().is_some()
    }

    pub fn of_device(&self, ordinal: usize) -> Vec<Arc<Allocation>> {
        self.0.read().values().filter(|allocation| allocation.device == ordinal).cloned().collect()
    }
}

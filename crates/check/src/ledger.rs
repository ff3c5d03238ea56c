//! Every range of addresses that a kernel may mean, live or freed. It changes in stream order.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anygpu_session::finding::Stack;
use anygpu_session::{Check, Checks};
use parking_lot::{Mutex, RwLock};

use crate::runs::Runs;
use crate::{Address, HostStack, bytes, frameworks, grouped};

/// How far outside an allocation an address still counts as meant for it, at least.
const NEAR: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Residence {
    Device(usize),
    /// Mapped by hand, and reached only by grant.
    Mapped,
    Pinned,
    Managed,
    /// The program's own memory.
    Registered,
    /// A code object, or what serves `printf` and `malloc`.
    Internal,
}

impl Residence {
    pub(crate) fn is_the_hosts(self) -> bool {
        matches!(self, Self::Pinned | Self::Managed | Self::Registered)
    }
}

/// An allocation, for as long as it is live.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Place {
    /// Unlike that of any other, or of earlier lives at the same addresses.
    pub serial: u64,
    pub residence: Residence,
    /// Whether the host or another process may use it while kernels do.
    pub is_exposed: bool,
}

/// Whether a device may read, or with `true` write, beyond what its residence allows.
pub type Grant = Box<dyn Fn(usize, bool) -> bool + Send + Sync>;

pub(crate) struct Record {
    pub range: Range<Address>,
    pub residence: Residence,
    pub allocated_by: HostStack,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    pub live: bool,
    /// Set by the call, which may come long before the memory goes.
    pub freed_by: Option<HostStack>,
    pub grant: Option<Grant>,
    pub written: Runs,
    pub fine_grained: Runs,
    /// Whether any of its pages has ever held a trap for the host.
    pub was_trapped: bool,
    /// The pages that now trap the host's writes.
    pub write_trap: Option<Range<Address>>,
    /// Whether no device has used it yet.
    pub is_fresh: bool,
    /// Whether it has unwritten bytes, and a device has used it since all were last idle.
    pub is_in_use: bool,
    serial: u64,
    is_exposed: bool,
}

impl Record {
    /// From its first unwritten byte to its last, if it is live and has any.
    pub fn unwritten_extent(&self, state: &State) -> Option<Range<Address>> {
        let Range { start, end } = self.range;
        let first = state.written.run_at(start).map_or(start, |run| run.end);
        let after_last = || state.written.run_at(end - 1).map_or(end, |run| run.start);
        (state.live && first < end).then(|| first..after_last())
    }

    pub fn place(&self, state: &State) -> Place {
        let is_exposed = state.is_exposed || self.residence.is_the_hosts() || self.residence == Residence::Mapped;
        Place { serial: state.serial, residence: self.residence, is_exposed }
    }

    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Such as "4 bytes past a 4,000-byte allocation", counted to the far end of the access.
    pub fn locate(&self, access: &Range<Address>) -> String {
        let place = if access.start < self.range.start {
            format!("{} before", bytes(self.range.start - access.start))
        } else if access.end > self.range.end {
            format!("{} past", bytes(access.end - self.range.end))
        } else if access.start == self.range.start {
            "at the start of".to_owned()
        } else {
            format!("{} into", bytes(access.start - self.range.start))
        };
        format!("{place} {}", self.describe())
    }

    pub fn describe(&self) -> String {
        let noun = match self.residence {
            Residence::Device(_) => "allocation",
            Residence::Mapped => "mapping",
            Residence::Pinned => "pinned allocation",
            Residence::Managed => "managed allocation",
            Residence::Registered => "registered range",
            Residence::Internal => "range of device variables or device heap",
        };
        let size = grouped(self.size());
        let vowel = size.starts_with('8') || ["11", "18"].contains(&size.split(',').next().unwrap_or_default());
        let freed = if self.state.lock().live { "" } else { " that was freed" };
        format!("{} {size}-byte {noun}{freed}", if vowel { "an" } else { "a" })
    }

    pub fn history(&self) -> Vec<Stack> {
        let freed = self.state.lock().freed_by.clone().map(|stack| stack.resolve("freed by"));
        let allocated = (self.residence != Residence::Internal).then(|| self.allocated_by.resolve("allocated by"));
        freed.into_iter().chain(allocated).collect()
    }
}

pub struct Ledger {
    checks: Checks,
    serials: AtomicU64,
    records: RwLock<BTreeMap<Address, Arc<Record>>>,
}

impl Ledger {
    pub(crate) fn new(checks: Checks) -> Self {
        Self { checks, serials: AtomicU64::new(0), records: RwLock::default() }
    }

    /// Enters a range that is not usable yet. It is called on the program's thread, whose stack it keeps.
    pub fn reserve(&self, range: Range<Address>, residence: Residence) {
        if matches!(residence, Residence::Device(_)) {
            frameworks::mention_allocators(self.checks);
        }
        let record = Record { range, residence, allocated_by: HostStack::capture(), state: Mutex::default() };
        // A window may be mapped anew in other parts.
        self.forget_all(record.range.clone());
        self.records.write().insert(record.range.start, Arc::new(record));
    }

    pub fn commit(&self, address: Address) {
        self.change(address, |record, state| {
            (state.live, state.written) = (true, Runs::default());
            state.serial = self.serials.fetch_add(1, Relaxed) + 1;
            // The host writes any other memory unseen.
            state.is_fresh = self.checks.has(Check::Uninitialised) && matches!(record.residence, Residence::Device(_));
            if !state.is_fresh {
                state.written.insert(record.range.clone());
            }
        });
    }

    pub fn admit(&self, range: Range<Address>, residence: Residence) {
        self.reserve(range.clone(), residence);
        self.commit(range.start);
    }

    /// Keeps the stack of the call that frees it.
    pub fn note_free(&self, address: Address) {
        let stack = HostStack::capture();
        self.change(address, |_, state| state.freed_by = Some(stack));
    }

    /// Ends its use, and keeps the record to explain any later one.
    pub fn retire(&self, address: Address) {
        self.change(address, |_, state| (state.live, state.written) = (false, Runs::default()));
    }

    pub fn forget(&self, address: Address) {
        self.records.write().remove(&address);
    }

    pub fn forget_all(&self, range: Range<Address>) {
        let mut records = self.records.write();
        while let Some((&last, _)) =
            records.range(..range.end).next_back().filter(|(_, old)| old.range.end > range.start)
        {
            records.remove(&last);
        }
    }

    pub fn grant(&self, address: Address, grant: Grant) {
        self.change(address, |_, state| state.grant = Some(grant));
    }

    /// Says that the host or another process may write it at any time.
    pub fn expose(&self, address: Address) {
        self.change(address, |record, state| {
            (state.is_exposed, state.is_fresh) = (true, false);
            state.written.insert(record.range.clone());
        });
    }

    pub fn set_fine_grained(&self, range: Range<Address>, is_fine: bool) {
        let change = if is_fine { Runs::insert } else { Runs::remove };
        self.change(range.start, |_, state| change(&mut state.fine_grained, range));
    }

    /// Whether an address is in memory that both the host and kernels use.
    pub fn is_the_hosts(&self, address: Address) -> bool {
        self.holding(address).is_some_and(|record| record.residence.is_the_hosts())
    }

    pub fn note_fill(&self, range: Range<Address>) {
        self.holding(range.start).inspect(|record| record.state.lock().written.insert(range));
    }

    /// What was never written stays so in a copy on a device.
    pub(crate) fn note_copy(&self, to: Address, from: Address, bytes: u64) {
        let Some(target) = self.holding(to).filter(|target| matches!(target.residence, Residence::Device(_))) else {
            return;
        };
        let source = self.holding(from).filter(|source| matches!(source.residence, Residence::Device(_)));
        let gaps = source.map(|source| source.state.lock().written.gaps(from..from + bytes)).unwrap_or_default();
        let written = &mut target.state.lock().written;
        written.insert(to..to + bytes);
        gaps.into_iter().for_each(|gap| written.remove(gap.start - from + to..gap.end - from + to));
    }

    fn change(&self, address: Address, change: impl FnOnce(&Record, &mut State)) {
        self.holding(address).inspect(|record| change(record, &mut record.state.lock()));
    }

    pub(crate) fn holding(&self, address: Address) -> Option<Arc<Record>> {
        let records = self.records.read();
        records.range(..=address).next_back().map(|(_, last)| last).filter(|last| address < last.range.end).cloned()
    }

    /// The record that holds an address, or else the one that it has most likely strayed from.
    pub(crate) fn nearest(&self, address: Address) -> Option<Arc<Record>> {
        let records = self.records.read();
        let below =
            records.range(..=address).next_back().map(|(_, last)| (address.saturating_sub(last.range.end), last));
        let above = records.range(address..).next().map(|(start, next)| (start - address, next));
        let near = |(distance, record): &(u64, &Arc<Record>)| *distance <= record.size().max(NEAR);
        // Overruns are far more common than underruns.
        let likelihood =
            |&(distance, record): &(u64, &Arc<Record>)| distance << (2 * u32::from(address < record.range.start));
        below.into_iter().chain(above).filter(near).min_by_key(likelihood).map(|(_, record)| record.clone())
    }

    pub(crate) fn all(&self) -> Vec<Arc<Record>> {
        self.records.read().values().cloned().collect()
    }
}

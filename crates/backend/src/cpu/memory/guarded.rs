//! Reservations under `--check`. Each has a gap after it, and its addresses rest for a while after it is freed, so that
//! a stray access lands in no other.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use anygpu_check::{Checker, Memory, Residence, Trap};
use anygpu_session::Check;
use parking_lot::Mutex;

use super::heaps::HUGE_PAGE;
use super::hidden::Hidden;
use super::mapping::{self, Mapping, PAGE, advise, host_page, is_mapped, resident, zero};
use super::moving::READ_WRITE;
use super::{Heaps, traps, whole_pages};
use crate::{Address, Placement, Result};

const GAP: Range<u64> = 4 << 10..64 << 20;
/// Resting reservations take addresses, page tables and their records.
const MOST_RESTING: usize = 1 << 12;
const MOST_RESTING_BYTES: u64 = 1 << 38;

pub struct Guarded {
    pub checker: Arc<Checker>,
    pub hidden: Option<&'static Hidden>,
    heaps: Arc<Heaps>,
    /// Whether the system tells which pages have been touched. Sandboxes say that all have.
    tells_touched: bool,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    /// Without the gaps.
    sizes: HashMap<Address, u64>,
    resting: VecDeque<Address>,
    resting_bytes: u64,
}

impl Guarded {
    pub fn new(heaps: Arc<Heaps>, checker: Arc<Checker>) -> Result<Self> {
        let hidden = checker.checks.has(Check::Host).then(|| Hidden::start(&checker)).transpose()?;
        let tells_touched =
            host_page() == GAP.start && resident(&Mapping::new(PAGE, PAGE, READ_WRITE)?.usable).is_empty();
        Ok(Self { checker, hidden, heaps, tells_touched, books: Mutex::default() })
    }

    pub fn reserve(&self, placement: Placement, bytes: u64) -> Result<Address> {
        let residence = match placement {
            Placement::Device(index) => Residence::Device(self.checker.ordinal(index)),
            Placement::Host => Residence::Pinned,
            Placement::Managed => Residence::Managed,
        };
        let is_discrete = matches!(residence, Residence::Device(device) if !self.checker.devices[device].integrated);
        let padded = whole_pages(bytes.saturating_add(bytes.clamp(GAP.start, GAP.end)));
        let address = match self.hidden.filter(|_| is_discrete) {
            Some(hidden) => hidden.reserve(padded)?,
            None => self.heaps.reserve(placement, padded)?,
        };
        if padded < HUGE_PAGE {
            // SAFETY: the advice changes no contents. With a huge page, its neighbours would seem to have touched it.
            unsafe { advise(&(address..address + padded), libc::MADV_NOHUGEPAGE) };
        }
        self.books.lock().sizes.insert(address, bytes);
        self.checker.ledger.reserve(address..address + bytes, residence);
        Ok(address)
    }

    /// The checker counts on fresh memory being zero.
    pub fn decommit(&self, address: Address) {
        self.checker.note_end(address);
        self.checker.ledger.retire(address);
        match self.hiding(address) {
            Some(hidden) => hidden.clear(address),
            // SAFETY: the range is a reservation whose owner gives up its contents.
            None => unsafe { zero(&self.heaps.reservation(address)) },
        }
    }

    pub fn release(&self, address: Address) {
        self.decommit(address);
        let Books { sizes, resting, resting_bytes } = &mut *self.books.lock();
        resting.push_back(address);
        *resting_bytes += sizes[&address];
        while (resting.len() > MOST_RESTING || *resting_bytes > MOST_RESTING_BYTES)
            && let Some(oldest) = resting.pop_front()
        {
            *resting_bytes -= sizes.remove(&oldest).unwrap_or(0);
            self.checker.ledger.forget(oldest);
            self.hiding(oldest).map_or_else(|| self.heaps.release(oldest), |hidden| hidden.release(oldest));
        }
    }

    /// Where our own code finds what is at an address.
    pub fn unhide(&self, address: Address) -> Address {
        self.hiding(address).map_or(address, |_| Hidden::alias(address))
    }

    pub fn hiding(&self, address: Address) -> Option<&'static Hidden> {
        self.hidden.filter(|hidden| hidden.holds(address))
    }
}

impl Memory for Guarded {
    fn owns(&self, address: Address) -> bool {
        self.hiding(address).is_some() || self.heaps.owns(address)
    }

    fn is_mapped(&self, address: Address) -> bool {
        is_mapped(address)
    }

    fn is_zero(&self, mut range: Range<Address>) -> bool {
        // SAFETY: an allocation's addresses stay mapped, and any byte will do if a kernel is writing it.
        range.all(|address| unsafe { (self.unhide(address) as *const u8).read_volatile() } == 0)
    }

    fn touched(&self, range: Range<Address>) -> Vec<Range<Address>> {
        let shift = self.unhide(range.start) - range.start;
        let parts = if self.tells_touched { resident(&(range.start + shift..range.end + shift)) } else { Vec::new() };
        parts.into_iter().map(|part| part.start - shift..part.end - shift).collect()
    }

    fn read(&self, range: Range<Address>) -> Option<Vec<u8>> {
        let mut contents = vec![0; (range.end - range.start) as usize];
        mapping::read(range.start, &mut contents).then_some(contents)
    }

    fn page_bytes(&self) -> u64 {
        host_page()
    }

    fn set_trap(&self, pages: Range<Address>, trap: Trap) {
        traps::set(&self.checker, pages, trap);
    }
}

//! Reservations, carved from a few large arenas: a mapping for each would meet the kernel's limit on mappings.
//!
//! The books are kept outside the arenas, where no kernel's overrun reaches them. An arena is never unmapped.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;

use super::mapping::{Mapping, PAGE, discard};
use crate::free_ranges::FreeRanges;
use crate::{Address, Error, Placement, Result};

/// That of AMD's driver, whatever the host's is.
const DEVICE_PAGE: u64 = 4096;
pub const HUGE_PAGE: u64 = 2 << 20;
const SMALLEST_ARENA: u64 = 256 << 20;
const LARGEST_RESERVATION: u64 = 1 << 46;
/// A heap's free ranges go back to the operating system each time that this much has been freed. Until then, a program
/// that frees and allocates in a loop pays no page faults.
const SWEEP_AFTER: u64 = 128 << 20;

#[derive(Default)]
pub struct Heaps(Mutex<Books>);

#[derive(Default)]
struct Books {
    heaps: HashMap<Class, Heap>,
    reservations: BTreeMap<Address, (Class, u64)>,
}

/// Reservations of one class share arenas.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Class {
    placement: Placement,
    large: bool,
    whole_pages: bool,
}

impl Class {
    /// Every size in a heap is a multiple of this, and so is every address.
    fn grain(self) -> u64 {
        match self.placement {
            _ if self.large => HUGE_PAGE,
            Placement::Device(_) if !self.whole_pages => 256,
            _ => DEVICE_PAGE,
        }
    }
}

/// Rounds a size up to one whose reservation starts a page.
pub fn whole_pages(bytes: u64) -> u64 {
    bytes.checked_next_multiple_of(DEVICE_PAGE).unwrap_or(u64::MAX)
}

#[derive(Default)]
struct Heap {
    arenas: Vec<Mapping>,
    free: FreeRanges,
    freed_since_sweep: u64,
}

impl Heap {
    fn take(&mut self, bytes: u64, large: bool) -> Result<Address> {
        if let Some(address) = self.free.take(bytes) {
            return Ok(address);
        }
        // Arenas double, so that they stay few. Under a limit on address space, the exact size may still fit.
        let roomy = bytes.next_power_of_two().max(SMALLEST_ARENA << self.arenas.len().min(8));
        let map = |bytes| Mapping::new(bytes, HUGE_PAGE, libc::PROT_READ | libc::PROT_WRITE);
        let arena = map(roomy).or_else(|_| map(bytes.next_multiple_of(HUGE_PAGE)))?;
        if large {
            arena.prefer_huge_pages();
        }
        self.free.give(arena.usable.clone());
        self.arenas.push(arena);
        self.take(bytes, large)
    }
}

impl Heaps {
    pub fn reserve(&self, placement: Placement, bytes: u64) -> Result<Address> {
        if bytes > LARGEST_RESERVATION {
            return Err(Error::OutOfMemory(format!("{bytes} bytes do not fit in the host's address space")));
        }
        let class = Class { placement, large: bytes >= HUGE_PAGE, whole_pages: bytes.is_multiple_of(DEVICE_PAGE) };
        let bytes = bytes.max(1).next_multiple_of(class.grain());
        let mut books = self.0.lock();
        let address = books.heaps.entry(class).or_default().take(bytes, class.large)?;
        books.reservations.insert(address, (class, bytes));
        Ok(address)
    }

    /// The addresses of the reservation that starts at one.
    pub fn reservation(&self, address: Address) -> std::ops::Range<Address> {
        address..address + self.0.lock().reservations[&address].1
    }

    pub fn decommit(&self, address: Address) {
        if let Some(&(_, bytes @ SWEEP_AFTER..)) = self.0.lock().reservations.get(&address) {
            // SAFETY: the range is a reservation whose owner gives up its contents.
            unsafe { discard(&(address..address + bytes)) };
        }
    }

    pub fn release(&self, address: Address) {
        let mut books = self.0.lock();
        let Some((class, bytes)) = books.reservations.remove(&address) else { return };
        let heap = books.heaps.entry(class).or_default();
        heap.free.give(address..address + bytes);
        heap.freed_since_sweep += bytes;
        if heap.freed_since_sweep >= SWEEP_AFTER {
            heap.freed_since_sweep = 0;
            // SAFETY: the ranges are free, and the lock keeps them so.
            heap.free.at_least(PAGE).for_each(|range| unsafe { discard(&range) });
        }
    }

    pub fn owns(&self, address: Address) -> bool {
        self.0.lock().heaps.values().flat_map(|heap| &heap.arenas).any(|arena| arena.usable.contains(&address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reserves_more_than_the_host_has_and_gives_pages_back() {
        let heaps = Heaps::default();
        let address = heaps.reserve(Placement::Device(0), 192 << 30).unwrap();
        let last = (address + (192 << 30) - 1) as *mut u8;
        // SAFETY: the byte lies in an arena, which stays mapped.
        unsafe {
            last.write_volatile(7);
            heaps.release(address);
            assert_eq!(last.read_volatile(), 0);
        }
        assert!(heaps.owns(address));
        assert_eq!(heaps.reserve(Placement::Device(0), 1 << 30).unwrap(), address);
        assert!(heaps.reserve(Placement::Device(0), u64::MAX).is_err());
    }

    #[test]
    fn an_arena_has_slack_at_both_ends() {
        let heaps = Heaps::default();
        let base = heaps.reserve(Placement::Device(0), SMALLEST_ARENA).unwrap();
        for outside in [base - 4096, base + SMALLEST_ARENA + 4095] {
            // SAFETY: the slack is mapped.
            assert_eq!(unsafe { (outside as *const u8).read_volatile() }, 0);
        }
    }
}

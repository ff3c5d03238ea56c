//! Reservations in the cards', pinned and managed memory.
//!
//! Small ones share chunks, which are kept. A large one on a card has memory behind it only while it is committed.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::card::Card;
use super::driver::{ATTACH_GLOBAL, Attribute, PORTABLE_AND_MAPPED};
use super::windows::{CudaWindow, GRANULARITY};
use crate::free_ranges::FreeRanges;
use crate::{Address, Error, Placement, Result, Window};

const CHUNK: u64 = 4 * GRANULARITY;
/// The addresses that are set aside at a time.
const ARENA: u64 = 64 << 30;
const LARGEST_RESERVATION: u64 = 1 << 42;

pub struct Memory {
    pub cards: &'static [Card],
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    arenas: Vec<Arc<CudaWindow>>,
    unbacked: FreeRanges,
    /// Those of pinned and managed memory.
    chunks: Vec<Range<Address>>,
    in_chunks: HashMap<Placement, FreeRanges>,
    reservations: HashMap<Address, (Placement, u64)>,
}

fn is_large(bytes: u64) -> bool {
    bytes >= GRANULARITY
}

impl Memory {
    pub fn new(cards: &'static [Card]) -> Self {
        Self { cards, books: Mutex::default() }
    }

    pub fn card(&self, placement: Placement) -> &'static Card {
        &self.cards[if let Placement::Device(device) = placement { device % self.cards.len() } else { 0 }]
    }

    pub fn reserve(&self, placement: Placement, bytes: u64) -> Result<Address> {
        if bytes > LARGEST_RESERVATION {
            return Err(Error::OutOfMemory(format!("{bytes} bytes do not fit in the card's address space")));
        }
        let placement =
            if placement == Placement::Managed && !self.shares_managed_memory() { Placement::Host } else { placement };
        let bytes = bytes.max(1).next_multiple_of(if matches!(placement, Placement::Device(_)) { 256 } else { 4096 });
        let bytes = if is_large(bytes) { bytes.next_multiple_of(GRANULARITY) } else { bytes };
        let address = if is_large(bytes) { self.obtain(placement, bytes)? } else { self.carve(placement, bytes)? };
        self.books.lock().reservations.insert(address, (placement, bytes));
        Ok(address)
    }

    /// Otherwise, as under WSL, the host faults on any managed memory while any kernel runs. HIP has no such rule.
    fn shares_managed_memory(&self) -> bool {
        self.cards.iter().all(|card| card.attribute(Attribute::ConcurrentManagedAccess) != 0)
    }

    fn carve(&self, placement: Placement, bytes: u64) -> Result<Address> {
        loop {
            if let Some(address) = self.books.lock().in_chunks.entry(placement).or_default().take(bytes) {
                return Ok(address);
            }
            let start = self.obtain(placement, CHUNK)?;
            let (backed, chunk) = (self.back(placement, start, CHUNK), start..start + CHUNK);
            let mut books = self.books.lock();
            match placement {
                Placement::Device(_) => backed.inspect_err(|_| books.unbacked.give(chunk))?,
                Placement::Host | Placement::Managed => books.chunks.push(chunk),
            }
            // The gap keeps neighbours from joining: no copy may span two of the driver's allocations.
            books.in_chunks.entry(placement).or_default().give(start..start + CHUNK - 4096);
        }
    }

    /// Addresses from the driver. On a card they have no memory yet.
    fn obtain(&self, placement: Placement, bytes: u64) -> Result<Address> {
        let (card, mut address) = (self.card(placement), 0);
        let purpose = format!("allocate {bytes} bytes that it shares with the host");
        match placement {
            Placement::Device(_) => return self.take_addresses(bytes),
            Placement::Host => card.call(&purpose, |driver| {
                // SAFETY: a valid place to write to.
                unsafe { (driver.allocate_host)(&mut address, bytes, PORTABLE_AND_MAPPED) }
            })?,
            Placement::Managed => {
                // Managed memory that overflows the card can hang it.
                card.has_room_for(bytes)?;
                // SAFETY: a valid place to write to.
                card.call(&purpose, |driver| unsafe { (driver.allocate_managed)(&mut address, bytes, ATTACH_GLOBAL) })?;
            }
        }
        Ok(address)
    }

    fn take_addresses(&self, bytes: u64) -> Result<Address> {
        let mut books = self.books.lock();
        loop {
            if let Some(address) = books.unbacked.take(bytes) {
                return Ok(address);
            }
            // As with chunks, there is a gap.
            let arena = CudaWindow::new(self.cards, bytes.max(ARENA) + GRANULARITY, GRANULARITY)?;
            books.unbacked.give(arena.addresses.start..arena.addresses.end - GRANULARITY);
            books.arenas.push(Arc::new(arena));
        }
    }

    /// The arena that holds a range, and the range's offsets in it.
    fn in_arena(&self, address: Address, bytes: u64) -> Option<(Arc<CudaWindow>, Range<u64>)> {
        let arena = self.books.lock().arenas.iter().find(|arena| arena.addresses.contains(&address))?.clone();
        let start = address - arena.base();
        Some((arena, start..start + bytes))
    }

    fn back(&self, placement: Placement, address: Address, bytes: u64) -> Result<()> {
        self.in_arena(address, bytes).map_or(Ok(()), |(arena, offsets)| arena.back(offsets, self.card(placement)))
    }

    fn large(&self, address: Address) -> Option<(Placement, u64)> {
        self.books.lock().reservations.get(&address).copied().filter(|&(_, bytes)| is_large(bytes))
    }

    pub fn commit(&self, address: Address) -> Result<()> {
        self.large(address).map_or(Ok(()), |(placement, bytes)| self.back(placement, address, bytes))
    }

    pub fn decommit(&self, address: Address) {
        if let Some((arena, offsets)) = self.large(address).and_then(|(_, bytes)| self.in_arena(address, bytes)) {
            arena.unmap(offsets).ok();
        }
    }

    pub fn release(&self, address: Address) {
        self.decommit(address);
        let mut books = self.books.lock();
        let Some((placement, bytes)) = books.reservations.remove(&address) else { return };
        let driver = self.cards[0].driver;
        let free = match placement {
            _ if !is_large(bytes) => {
                return books.in_chunks.entry(placement).or_default().give(address..address + bytes);
            }
            Placement::Device(_) => return books.unbacked.give(address..address + bytes),
            Placement::Host => driver.free_host,
            Placement::Managed => driver.free_managed,
        };
        // The driver waits for running kernels, which may need memory.
        drop(books);
        // SAFETY: `obtain` got it from the matching call, and no queued work uses it.
        self.card(placement).call("free memory", |_| unsafe { free(address) }).ok();
    }

    pub fn owns(&self, address: Address) -> bool {
        let books = self.books.lock();
        books.arenas.iter().map(|arena| &arena.addresses).chain(&books.chunks).any(|range| range.contains(&address))
    }
}

/// A committed reservation for the back end's own use, which ends when this is dropped.
pub struct Buffer {
    memory: Arc<Memory>,
    pub address: Address,
    pub bytes: u64,
}

impl Buffer {
    pub fn new(memory: &Arc<Memory>, placement: Placement, bytes: u64) -> Result<Self> {
        let buffer = Self { memory: memory.clone(), address: memory.reserve(placement, bytes)?, bytes };
        memory.commit(buffer.address).map(|()| buffer)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.memory.release(self.address);
    }
}

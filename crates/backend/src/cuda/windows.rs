//! Addresses and memory that are made apart and then joined, by the driver's virtual memory calls.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;

use super::card::Card;
use super::driver::{AccessRule, MemoryProperties};
use crate::{Address, Block, Error, Protection, Result, Window};

/// The size of a card's large pages, in which the driver makes and maps memory.
pub const GRANULARITY: u64 = 2 << 20;

pub struct CudaBlock {
    card: &'static Card,
    handle: u64,
}

impl CudaBlock {
    pub fn new(card: &'static Card, bytes: u64) -> Result<Self> {
        let (mut handle, properties) = (0, MemoryProperties::on(card.number));
        let created = card.call("allocate memory", |driver| {
            // SAFETY: valid places to read and write.
            unsafe { (driver.create_memory)(&mut handle, bytes, &properties, 0) }
        });
        match created {
            Ok(()) => Ok(Self { card, handle }),
            Err(error @ Error::OutOfMemory(_)) => card.has_room_for(bytes).and(Err(error)),
            Err(error) => Err(error),
        }
    }
}

impl Block for CudaBlock {}

impl Drop for CudaBlock {
    fn drop(&mut self) {
        // SAFETY: the handle is this block's. The driver keeps the memory for as long as it is mapped.
        self.card.call("free memory", |driver| unsafe { (driver.release_memory)(self.handle) }).ok();
    }
}

pub struct CudaWindow {
    cards: &'static [Card],
    pub addresses: Range<Address>,
    /// By their first offsets, the mappings' ends and the cards that hold them.
    mapped: Mutex<BTreeMap<u64, (u64, &'static Card)>>,
}

impl CudaWindow {
    pub fn new(cards: &'static [Card], bytes: u64, alignment: u64) -> Result<Self> {
        let mut base = 0;
        // SAFETY: a valid place to write to.
        let reserved = cards[0].call(&format!("set aside {bytes} bytes of addresses"), |driver| unsafe {
            (driver.reserve_addresses)(&mut base, bytes, alignment, 0, 0)
        });
        reserved.map(|()| Self { cards, addresses: base..base + bytes, mapped: Mutex::default() })
    }

    /// Puts new memory of `card` at `offsets`, for every card that can reach it.
    pub fn back(&self, offsets: Range<u64>, card: &'static Card) -> Result<()> {
        self.map(offsets.clone(), &CudaBlock::new(card, offsets.end - offsets.start)?)?;
        let everyone: Vec<_> = (0..self.cards.len()).map(|device| (device, Protection::ReadWrite)).collect();
        self.protect(offsets.clone(), &everyone).inspect_err(|_| _ = self.unmap(offsets))
    }

    fn mappings_in(&self, offsets: Range<u64>) -> Vec<(Range<u64>, &'static Card)> {
        self.mapped.lock().range(offsets).map(|(&start, &(end, card))| (start..end, card)).collect()
    }
}

impl Window for CudaWindow {
    fn base(&self) -> Address {
        self.addresses.start
    }

    fn map(&self, offsets: Range<u64>, block: &dyn Block) -> Result<()> {
        let CudaBlock { card, handle } = (block as &dyn Any).downcast_ref().expect("a back end gets its own blocks");
        let (address, bytes) = (self.base() + offsets.start, offsets.end - offsets.start);
        // SAFETY: the driver checks that the range is reserved and free.
        card.call("map memory", |driver| unsafe { (driver.map)(address, bytes, 0, *handle, 0) })?;
        self.mapped.lock().insert(offsets.start, (offsets.end, card));
        Ok(())
    }

    /// Devices that share a card may each do what any of them may.
    fn protect(&self, offsets: Range<u64>, access: &[(usize, Protection)]) -> Result<()> {
        for (offsets, owner) in self.mappings_in(offsets) {
            let rule = |(index, card): (usize, &Card)| {
                let granted = access.iter().filter(|(device, _)| device % self.cards.len() == index).map(|rule| rule.1);
                AccessRule::new(card.number, granted.max().unwrap_or(Protection::None))
            };
            let rules: Vec<_> =
                self.cards.iter().enumerate().filter(|(_, card)| card.reaches(owner)).map(rule).collect();
            // SAFETY: the rules are as many as is said.
            owner.call("give access to memory", |driver| unsafe {
                (driver.set_access)(
                    self.base() + offsets.start,
                    offsets.end - offsets.start,
                    rules.as_ptr(),
                    rules.len(),
                )
            })?;
        }
        Ok(())
    }

    fn unmap(&self, offsets: Range<u64>) -> Result<()> {
        self.mappings_in(offsets).into_iter().try_for_each(|(Range { start, end }, card)| {
            self.mapped.lock().remove(&start);
            // SAFETY: that range was mapped, and no queued work uses it.
            card.call("unmap memory", |driver| unsafe { (driver.unmap)(self.base() + start, end - start) })
        })
    }
}

impl Drop for CudaWindow {
    fn drop(&mut self) {
        let bytes = self.addresses.end - self.addresses.start;
        self.unmap(0..bytes).ok();
        // SAFETY: the addresses are this window's.
        self.cards[0].call("free addresses", |driver| unsafe { (driver.free_addresses)(self.base(), bytes) }).ok();
    }
}

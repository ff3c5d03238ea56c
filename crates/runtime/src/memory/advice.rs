//! Advice about managed memory. It changes no result, but a program can read it back.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Allocation;
use crate::{Address, Error, Protection, Result, Runtime};

const PAGE: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    /// By its ordinal.
    Device(usize),
    Host,
}

#[derive(Clone, Copy)]
pub enum Advice {
    ReadMostly(bool),
    Preferred(Option<Location>),
    AccessedBy(Location, bool),
    CoarseGrain(bool),
    Prefetched(Location),
}

/// What holds for every page of a range.
#[derive(Clone, Default)]
pub struct RangeAdvice {
    pub read_mostly: bool,
    pub preferred: Option<Location>,
    pub accessed_by: Vec<Location>,
    /// Unknown where the pages differ.
    pub coarse_grain: Option<bool>,
    pub prefetched: Option<Location>,
}

/// Each entry holds from its page up to the next entry's.
#[derive(Default)]
pub(super) struct AdviceMap(BTreeMap<u64, RangeAdvice>);

impl AdviceMap {
    fn at(&self, page: u64) -> RangeAdvice {
        let unadvised = || RangeAdvice { coarse_grain: Some(false), ..RangeAdvice::default() };
        self.0.range(..=page).next_back().map_or_else(unadvised, |(_, advice)| advice.clone())
    }

    fn apply(&mut self, pages: Range<u64>, advice: Advice) {
        for edge in [pages.start, pages.end] {
            self.0.insert(edge, self.at(edge));
        }
        for (_, held) in self.0.range_mut(pages) {
            match advice {
                Advice::ReadMostly(set) => held.read_mostly = set,
                Advice::Preferred(location) => held.preferred = location,
                Advice::CoarseGrain(set) => held.coarse_grain = Some(set),
                Advice::Prefetched(location) => held.prefetched = Some(location),
                Advice::AccessedBy(location, set) => {
                    held.accessed_by.retain(|&other| other != location);
                    held.accessed_by.extend(set.then_some(location));
                    held.accessed_by.sort();
                }
            }
        }
    }

    fn common(&self, pages: Range<u64>) -> RangeAdvice {
        let mut common = self.at(pages.start);
        for (_, other) in self.0.range(pages) {
            common.read_mostly &= other.read_mostly;
            common.preferred.take_if(|location| Some(*location) != other.preferred);
            common.coarse_grain.take_if(|coarse| Some(*coarse) != other.coarse_grain);
            common.prefetched.take_if(|location| Some(*location) != other.prefetched);
            common.accessed_by.retain(|location| other.accessed_by.contains(location));
        }
        common
    }
}

impl Runtime {
    pub fn advise(&self, address: Address, bytes: u64, advice: Advice) -> Result<()> {
        if let Some((allocation, pages)) = self.advisable(address, bytes)? {
            if let Advice::CoarseGrain(is_coarse) = advice {
                let range = allocation.address.max(pages.start * PAGE)..pages.end * PAGE;
                self.platform.tell(|checker| checker.ledger.set_fine_grained(range, !is_coarse));
            }
            allocation.advice.lock().apply(pages, advice);
        }
        Ok(())
    }

    /// A bad `destination` is reported after a bad range.
    pub fn prefetch(&self, address: Address, bytes: u64, destination: Result<Location>) -> Result<()> {
        let allocation = self.check_range(address, bytes, Protection::None)?;
        match destination? {
            destination if allocation.as_ref().is_some_and(|found| found.is_managed()) => {
                self.advise(address, bytes, Advice::Prefetched(destination))
            }
            _ if allocation.is_some() => Ok(()),
            Location::Device(ordinal) => Error::NotSupported.unless(self.devices[ordinal].reaches_pageable_memory()),
            Location::Host => Ok(()),
        }
    }

    /// Whether a range is coarse-grained, unless its pages differ.
    pub fn is_coarse(&self, address: Address, bytes: u64) -> Result<Option<bool>> {
        match self.allocation(address).filter(|found| bytes != 0 && !found.is_managed()) {
            Some(found) => Ok(Some(found.is_coarse())),
            None => Ok(self.advice(address, bytes)?.coarse_grain),
        }
    }

    pub fn advice(&self, address: Address, bytes: u64) -> Result<RangeAdvice> {
        let (allocation, pages) = self.advisable(address, bytes)?.ok_or(Error::InvalidValue)?;
        Ok(allocation.advice.lock().common(pages))
    }

    /// Managed memory takes advice. Pageable memory does so only where kernels can reach it, and keeps none.
    fn advisable(&self, address: Address, bytes: u64) -> Result<Option<(Arc<Allocation>, Range<u64>)>> {
        Error::InvalidValue.unless(address != 0 && bytes != 0)?;
        let allocation = self.check_range(address, bytes, Protection::None)?;
        let reaches_pageable_memory = || self.current_device().reaches_pageable_memory();
        Error::InvalidValue
            .unless(allocation.as_ref().map_or_else(reaches_pageable_memory, |found| found.is_managed()))?;
        Ok(allocation.map(|allocation| (allocation, address / PAGE..(address + bytes).div_ceil(PAGE))))
    }
}

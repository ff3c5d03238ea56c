//! Giving advice about managed memory, and reading it back.

use std::ops::Range;
use std::sync::Arc;

use crate::{Address, Advice, Allocation, Error, Location, Protection, RangeAdvice, Result, Runtime};

const PAGE: u64 = 4096;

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

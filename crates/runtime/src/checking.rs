//! What the runtime tells the checker. The back end tells it the rest, in stream order.

use std::ops::Range;
use std::sync::Arc;

use anygpu_check::Checker;
use anygpu_device::visibility::Visible;

use crate::diagnostics::Diagnostics;
use crate::{Address, Allocation, Error, Platform, Protection, Runtime};

pub(crate) fn start(diagnostics: &Diagnostics, visible: &[Visible]) -> Option<Arc<Checker>> {
    let describe = |Visible { index, device, .. }: &Visible| {
        let target = device.target.amd();
        let version = target.map(|target| (target.processor.major, target.processor.minor, target.processor.stepping));
        // From ROCm's table of hardware atomics. An MI200 may have a better link to its host than PCIe.
        let loses_atomics = !device.integrated && matches!(version, Some((9, 0, _) | (10 | 11, ..)));
        anygpu_check::Device {
            index: *index,
            integrated: device.integrated,
            reaches_pageable_memory: target.is_some_and(|target| target.features.xnack == Some(true)),
            loses_float_atomics: loses_atomics,
            loses_atomics_over_pcie: loses_atomics && version != Some((9, 0, 10)),
        }
    };
    let Diagnostics { settings, reporter, .. } = diagnostics;
    let start = || Arc::new(Checker::new(settings, visible.iter().map(describe).collect(), reporter.clone()));
    (!settings.checks.is_empty()).then(start)
}

impl Platform {
    pub(crate) fn tell(&self, news: impl FnOnce(&Checker)) {
        self.checker.as_deref().inspect(|checker| news(checker));
    }

    /// Says what the flags of a new allocation mean for it.
    pub(crate) fn note_flags(&self, allocation: &Allocation) {
        let range = allocation.address..allocation.address + allocation.bytes;
        if allocation.flags != 0 {
            // Signal and fine-grained memory is there for the host to write.
            self.tell(|checker| checker.ledger.expose(range.start));
        }
        self.tell(|checker| checker.ledger.set_fine_grained(range, !allocation.is_coarse()));
    }

    /// Says what access each device, by its ordinal, has been given to an allocation.
    pub(crate) fn grant(&self, address: Address, access: impl Fn(usize) -> Option<Protection> + Send + Sync + 'static) {
        let allows =
            move |device, writes| access(device) >= Some(if writes { Protection::ReadWrite } else { Protection::Read });
        self.tell(|checker| checker.ledger.grant(address, Box::new(allows)));
    }
}

impl Runtime {
    pub fn bad_free(&self, address: Address) -> Error {
        self.platform.tell(|checker| checker.bad_free(address));
        Error::InvalidValue
    }

    pub fn bad_copy(&self, range: Range<Address>, access: Protection) {
        self.platform.tell(|checker| checker.bad_copy(range, access == Protection::ReadWrite));
    }

    pub fn report_leaks(&self) {
        self.platform.tell(Checker::report_leaks);
    }
}

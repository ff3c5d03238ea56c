//! Shares a launch's workgroups out among threads. Claims grow as they prove cheap, so threads seldom meet.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use super::host::CORES;
use super::tiers::{EntryId, Kernel};

/// About the time that a claim should cover.
const CLAIM_NANOS: u64 = 50_000;

pub struct Unclaimed {
    next: AtomicU64,
    total: u64,
}

impl Unclaimed {
    pub fn new(total: u64) -> Self {
        Self { next: AtomicU64::new(0), total }
    }
}

/// One thread's workgroups.
pub struct Claims<'a, Recruit> {
    unclaimed: &'a Unclaimed,
    kernel: &'a Arc<Kernel>,
    entry: EntryId,
    run: Range<u64>,
    /// Of the last claim.
    length: u64,
    since: Option<Instant>,
    recruit: Recruit,
}

impl<'a, Recruit: FnMut(u64)> Claims<'a, Recruit> {
    /// Tells `recruit` how many nanoseconds' work is left, whenever that could be shared.
    pub fn new(unclaimed: &'a Unclaimed, kernel: &'a Arc<Kernel>, entry: EntryId, recruit: Recruit) -> Self {
        Self { unclaimed, kernel, entry, run: 0..0, length: 0, since: None, recruit }
    }

    /// Those already claimed come whatever `may_claim` says, since later ones on other threads may wait for them.
    pub fn next(&mut self, may_claim: impl FnOnce() -> bool) -> Option<u64> {
        if self.run.is_empty() && may_claim() {
            self.claim();
        }
        self.run.next()
    }

    /// The next, if it needs no new claim.
    pub fn next_claimed(&mut self) -> Option<u64> {
        self.run.next()
    }

    /// Whether the next workgroup, if any, needs a new claim.
    pub fn is_used_up(&self) -> bool {
        self.run.is_empty()
    }

    #[cold]
    fn claim(&mut self) {
        let (Unclaimed { next, total }, cores) = (self.unclaimed, *CORES as u64);
        let estimate = &self.kernel[self.entry].nanos_per_group;
        let now = (*total > 1 || self.kernel.may_improve(self.entry)).then(Instant::now);
        let spent = self.since.zip(now).filter(|_| self.length > 0).map(|(since, now)| (now - since).as_nanos() as u64);
        let each = spent.map_or_else(|| estimate.load(Relaxed), |spent| spent / self.length).max(1);
        let left = total.saturating_sub(next.load(Relaxed));
        if cores > 1 && left > 1 {
            (self.recruit)(left.saturating_mul(each));
        }
        self.kernel.charge_compiled(self.entry, spent.unwrap_or(0));
        let length = (CLAIM_NANOS / each).min(left / (2 * cores)).max(1);
        let start = if left == 0 { *total } else { next.fetch_add(length, Relaxed).min(*total) };
        self.run = start..(start + length).min(*total);
        if self.run.is_empty() {
            estimate.store(each, Relaxed);
        }
        (self.length, self.since) = (self.run.end - start, now);
    }
}

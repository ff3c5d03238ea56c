//! What interpreting a kernel teaches, kept in the cache: the instructions that ran, and the time that each entry cost.
//!
//! With their text at hand, a later run needs no LLVM to interpret them.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use anygpu_session::Checks;
use anygpu_translate::{Listing, Start};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::account::Balance;
use crate::KernelSource;
use crate::cache::{self, Key};

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    listing: Listing,
    /// Since each entry was last compiled. One that is listed with 0 has code in the cache.
    nanos: HashMap<Start, u64>,
}

pub struct Profile {
    key: Key<Stored>,
    earlier_nanos: HashMap<Start, u64>,
    listing: Mutex<Listing>,
    /// The listing's length, now and when it was last read or stored.
    instructions: AtomicUsize,
    in_cache: AtomicUsize,
    /// The length from which it is worth storing before the end.
    store_from: AtomicUsize,
}

impl Profile {
    pub fn load(source: &KernelSource, checks: Checks) -> Self {
        let key = Key::of(source, &format!("profile {checks}"));
        let Stored { listing, nanos } = cache::get(&key, source).unwrap_or_default();
        let length = listing.len();
        Self {
            key,
            earlier_nanos: nanos,
            listing: Mutex::new(listing),
            instructions: length.into(),
            in_cache: length.into(),
            store_from: (length + 1).into(),
        }
    }

    pub fn earlier_time(&self, start: Start) -> Option<u64> {
        self.earlier_nanos.get(&start).copied()
    }

    pub fn instructions(&self) -> usize {
        self.instructions.load(Relaxed)
    }

    pub fn listing<T>(&self, read: impl FnOnce(&mut Listing) -> T) -> T {
        let mut listing = self.listing.lock();
        let result = read(&mut listing);
        self.instructions.store(listing.len(), Relaxed);
        result
    }

    pub fn has_grown(&self) -> bool {
        self.instructions() >= self.store_from.load(Relaxed)
    }

    /// Adds to what other processes may have stored meanwhile.
    pub fn store(&self, source: &KernelSource, balances: impl IntoIterator<Item = (Start, Balance)>) {
        let mut balances = balances.into_iter().peekable();
        let listing = self.listing.lock().clone();
        self.store_from.store(listing.len() + listing.len() / 4 + 1, Relaxed);
        if self.in_cache.swap(listing.len(), Relaxed) == listing.len() && balances.peek().is_none() {
            return;
        }
        let mut stored = cache::get(&self.key, source).unwrap_or_default();
        stored.listing.absorb(listing);
        for (start, balance) in balances {
            let nanos = stored.nanos.entry(start).or_default();
            *nanos = match balance {
                Balance::Spent(more) => nanos.saturating_add(more),
                Balance::Compiled => 0,
            };
        }
        cache::put(&self.key, source.footprint(&stored.listing), &stored);
    }
}

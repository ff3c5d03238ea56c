//! Finds races in shared memory: two waves that touch a byte between the same two barriers, in ways whose order matters.
//!
//! The log says who touched what, so the order in which the waves happened to run does not. It leaves out what a flag or
//! a lock may order.

use anygpu_translate::abi::check::TOUCH_HEADER;
use anygpu_translate::ir::{Action, Mark, Site};
use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::lanes;

/// Bounds the memory for kernels whose logs never repeat.
const MOST_REMEMBERED: usize = 1 << 16;
const RECENT_LOGS: usize = 32;

/// One lane's access to some bytes of a word.
#[derive(Clone, Copy)]
pub struct Touch {
    pub site: Site,
    pub wave: u8,
    pub lane: u8,
    /// A bit for each.
    bytes: u8,
}

pub struct Race {
    pub address: u32,
    pub earlier: Touch,
    pub later: Touch,
}

#[derive(Default)]
pub struct Races {
    /// For each word, who has touched it since the last barrier.
    words: Vec<Vec<Touch>>,
    touched: Vec<usize>,
    /// For each word, a bit for each wave whose update of all of it is among those. Another would tell nothing new.
    updaters: Vec<u32>,
    /// Hashes of logs that held no race. Workgroups and loops mostly repeat theirs exactly.
    harmless: FxHashSet<u128>,
    /// Some of those that have come again, by the hash of their first header. Comparing is quicker than hashing.
    recent: [Vec<u8>; RECENT_LOGS],
}

/// The accesses of a workgroup, in the layout of `abi::check`.
#[derive(Clone, Copy)]
pub struct Log<'a> {
    pub bytes: &'a [u8],
    pub lanes: usize,
    pub segment: u32,
}

struct Entry<'a> {
    site: Site,
    wave: u8,
    mask: u64,
    changes: u64,
    addresses: &'a [[u8; 4]],
}

impl<'a> Log<'a> {
    fn entries(self) -> impl Iterator<Item = Entry<'a>> {
        self.bytes.chunks_exact(TOUCH_HEADER + 4 * self.lanes).map(|entry| {
            let word = |index: usize| u64::from_le_bytes(entry.as_chunks().0[index]);
            let (site, wave, addresses) = (Site::from_bits(word(0)), entry[7], entry[TOUCH_HEADER..].as_chunks().0);
            Entry { site, wave, mask: word(1), changes: word(2), addresses }
        })
    }

    fn cannot_race(self) -> bool {
        let entries = self.bytes.chunks_exact(TOUCH_HEADER + 4 * self.lanes);
        let mut headers = entries.map(|entry| u64::from_le_bytes(entry.as_chunks().0[0]));
        let Some(first) = headers.clone().next() else { return true };
        headers.clone().all(|header| header >> 56 == first >> 56) || !headers.any(Site::bits_write)
    }
}

impl Races {
    /// Takes the rest of the accesses before a barrier.
    pub fn synchronise(&mut self, log: Log, mut report: impl FnMut(Race)) {
        let is_whole = self.touched.is_empty();
        if is_whole && log.cannot_race() {
            return;
        }
        let slot = log.bytes.get(..TOUCH_HEADER).map_or(0, xxh3_64) as usize % RECENT_LOGS;
        if is_whole && self.recent[slot] == log.bytes {
            return;
        }
        let mut hash = is_whole.then(|| xxh3_128(log.bytes));
        if hash.is_some_and(|hash| self.harmless.contains(&hash)) {
            return log.bytes.clone_into(&mut self.recent[slot]);
        }
        self.absorb(log, |race| {
            hash = None;
            report(race);
        });
        self.harmless.extend(hash.filter(|_| self.harmless.len() < MOST_REMEMBERED));
        for word in self.touched.drain(..) {
            self.words[word].clear();
            self.updaters[word] = 0;
        }
    }

    pub fn absorb(&mut self, log: Log, mut report: impl FnMut(Race)) {
        self.words.resize_with(log.segment.div_ceil(4) as usize, Vec::new);
        self.updaters.resize(self.words.len(), 0);
        for Entry { site, wave, mask, changes, addresses } in log.entries() {
            let updates_word = site.action == Action::Update && site.bytes == 4;
            for lane in lanes(mask) {
                let address = u32::from_le_bytes(addresses[lane]);
                if updates_word
                    && address.is_multiple_of(4)
                    && let Some(waves) = self.updaters.get_mut(address as usize / 4)
                {
                    if *waves >> wave & 1 == 1 {
                        continue;
                    }
                    *waves |= 1 << wave;
                }
                let (mut word, mut bytes) = (address as usize / 4, ((1_u32 << site.bytes) - 1) << (address % 4));
                while bytes != 0 && word < self.words.len() {
                    let later = Touch { site, wave, lane: lane as u8, bytes: bytes as u8 & 15 };
                    if let Some(earlier) = self.record(word, later, changes >> lane & 1 == 1) {
                        let address = 4 * word as u32 + (earlier.bytes & later.bytes).trailing_zeros();
                        report(Race { address, earlier, later });
                    }
                    (word, bytes) = (word + 1, bytes >> 4);
                }
            }
        }
    }

    /// Gives an earlier touch that races with this one. `changes` says whether it may have changed the contents.
    fn record(&mut self, word: usize, touch: Touch, changes: bool) -> Option<Touch> {
        let (earlier, action) = (&mut self.words[word], touch.site.action);
        let own = |action| {
            earlier
                .iter()
                .any(|old| (old.wave, old.site.action) == (touch.wave, action) && touch.bytes & !old.bytes == 0)
        };
        // What a wave reads back can be wrong only if the writes race.
        if action == Action::Read && own(Action::Write) {
            return None;
        }
        let is_known = own(action);
        let races = |old: &Touch| {
            let may_be_neighbours = |[a, b]: [Site; 2]| a.is(Mark::Covers) && b.bytes < 4;
            old.wave != touch.wave
                && old.bytes & touch.bytes != 0
                && conflict(old.site.action, action, changes)
                && !may_be_neighbours([old.site, touch.site])
                && !may_be_neighbours([touch.site, old.site])
        };
        let rival = earlier.iter().copied().find(races);
        if earlier.is_empty() {
            self.touched.push(word);
        }
        if !is_known {
            earlier.push(touch);
        }
        rival
    }
}

fn conflict(earlier: Action, later: Action, changes: bool) -> bool {
    use Action::*;
    match (earlier, later) {
        // Waves that all write the same value leave the same result in any order.
        (Write, Write) => changes,
        (Write, _) | (_, Write) => true,
        // A loop around a compare-and-swap starts with a plain read, and copes with a stale one.
        (Read, Update | Swap) | (Update | Swap, Read) => true,
        _ => false,
    }
}

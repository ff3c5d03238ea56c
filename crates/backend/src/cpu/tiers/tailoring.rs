//! Finds the launches that come again with the same sizes, and gives them an entry of their own.
//!
//! ```text
//! a new steering ─> a candidate, whose launches are timed ─> an entry that borrows the general code ─> tailored code
//! ```

use std::collections::HashMap;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::{Duration, Instant};

use anygpu_translate::Steering;

use super::{Compilation, CompiledId, EntryId, Kernel};
use crate::cpu::host::Tiers;
use crate::progress::while_translating;

/// Launches that have taken less are not worth a look into the cache.
const PROBATION: Duration = Duration::from_millis(1);
/// An argument may differ in every launch, so candidates are forgotten when there are so many.
const MOST_CANDIDATES: usize = 512;
const MOST_ENTRIES: usize = 64;
const MOST_INSTRUCTIONS: usize = 10_000;

/// Of one general entry.
#[derive(Default)]
pub struct Candidates {
    spent: HashMap<Steering, Duration>,
    entries: HashMap<Steering, EntryId>,
}

/// A candidate's launch.
pub struct Trial {
    general: EntryId,
    steering: Steering,
    start: Instant,
}

impl Kernel {
    /// The entry for a launch that `general` would serve, with these arguments and so many workgroups.
    pub fn fit(&self, general: EntryId, arguments: &[u8], groups: [u64; 3]) -> (EntryId, Option<Trial>) {
        let suits = |&code: &CompiledId| {
            let code = &self[code];
            code.is_complete && code.needs.is_whole_kernel && code.instructions <= MOST_INSTRUCTIONS
        };
        let Some(code) = self[general].compiled().filter(suits) else { return (general, None) };
        let Some(steering) = self[code].steering_arguments.read(arguments, groups) else { return (general, None) };
        let mut candidates = self[general].candidates.lock();
        if let Some(&entry) = candidates.entries.get(&steering) {
            return (entry, None);
        }
        if candidates.entries.len() == MOST_ENTRIES {
            return (general, None);
        }
        if candidates.spent.get(&steering).is_none_or(|&spent| spent < PROBATION) {
            return (general, Some(Trial { general, steering, start: Instant::now() }));
        }
        let entry = self.add_tailored_entry(general, code, steering.clone());
        candidates.entries.insert(steering, entry);
        (entry, None)
    }

    pub fn end_trial(&self, Trial { general, steering, start }: &Trial) {
        let spent = &mut self[*general].candidates.lock().spent;
        if let Some(known) = spent.get_mut(steering) {
            *known += start.elapsed();
            return;
        }
        if spent.len() == MOST_CANDIDATES {
            spent.clear();
        }
        spent.insert(steering.clone(), start.elapsed());
    }

    fn add_tailored_entry(&self, general: EntryId, code: CompiledId, steering: Steering) -> EntryId {
        let id = self.push_entry(self[general].start, Some(steering));
        self[id].compiled.store(code.0.get(), Release);
        self[id].nanos_per_group.store(self[general].nanos_per_group.load(Relaxed), Relaxed);
        if let Ok(Some(tailored)) = self.translating(|| self.tailoring(id).cached()) {
            self.publish(id, tailored);
        } else if self.tiers == Tiers::Compiled {
            while_translating(|| self.name.clone(), || self.tailor(id));
        }
        id
    }

    /// If that fails, as it does without LLVM, the general code goes on serving.
    pub(super) fn tailor(&self, id: EntryId) {
        if let Ok(tailored) = self.catching_bugs(|| self.tailoring(id).complete()) {
            self.publish(id, tailored);
        }
        self[id].account.lock().settle();
    }

    fn tailoring(&self, id: EntryId) -> Compilation<'_> {
        Compilation { steering: self[id].steering.as_ref(), ..self.compilation(self[id].start) }
    }
}

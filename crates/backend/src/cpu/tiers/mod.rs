//! A kernel's code on the CPU, in its two tiers.
//!
//! ```text
//! a wave comes to an entry ─> compiled code, if there is any ─ leaves for code that it lacks ─┐
//!            ^             └─> an interpreted routine, whose time goes on an account ─────────┤
//!            └────────────────────────────────────────────────────────────────────────────────┘
//! an account that has grown enough ─> the compiler's thread ─> compiled code, and the cache
//! ```
//!
//! Entries and compiled code are only ever added, and last as long as the kernel, so waves name them by number.

mod account;
mod compiled;
mod compiler;
mod link;
#[cfg(test)]
mod oracle;
mod perf_map;
mod process;
mod profile;
mod tailoring;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

use anygpu_session::Checks;
use anygpu_translate::{Start, Steering};
use parking_lot::Mutex;

use super::host::Tiers;
use super::interpreter::Routine;
use super::{faults, sampling};
use crate::progress::while_translating;
use crate::variants::Variants;
use crate::{Error, KernelSource, Result, costs};
use account::Account;
pub use compiled::{Compilation, Compiled};
use profile::Profile;
use tailoring::Candidates;
pub use tailoring::Trial;

/// Shared by all devices that run the same code.
pub struct Kernel {
    /// As messages give it.
    pub name: String,
    pub source: KernelSource,
    checks: Checks,
    tiers: Tiers,
    entries: boxcar::Vec<Entry>,
    compiled: boxcar::Vec<Compiled>,
    /// By the size of their workgroups.
    launches: Variants<Option<[u32; 3]>, EntryId>,
    /// All the others.
    resumptions: Mutex<HashMap<Start, EntryId>>,
    /// Read when the interpreter first needs it.
    profile: OnceLock<Profile>,
    /// The instructions that have been prepared for the interpreter, and not yet charged to an entry.
    prepared: AtomicU64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EntryId(u32);

/// Counts from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CompiledId(NonZeroU32);

/// A place at which waves come into the kernel's code.
pub struct Entry {
    pub start: Start,
    /// Of all its launches, if it is for [tailored](tailoring) code.
    steering: Option<Steering>,
    candidates: Mutex<Candidates>,
    routine: OnceLock<Result<Routine>>,
    /// The newest [`CompiledId`], or 0.
    compiled: AtomicU32,
    /// The entries that waves have last gone on to. One that is never set names some other, which does no harm.
    successors: [AtomicU32; 2],
    account: Mutex<Account>,
    /// Held while a wave waits for it to be compiled.
    compiling: Mutex<()>,
    /// What a workgroup took in the last launch, which decides how the next is shared out.
    pub nanos_per_group: AtomicU64,
}

impl Entry {
    pub fn compiled(&self) -> Option<CompiledId> {
        NonZeroU32::new(self.compiled.load(Acquire)).map(CompiledId)
    }

    pub fn routine(&self) -> Option<&Routine> {
        self.routine.get()?.as_ref().ok()
    }
}

impl std::ops::Index<EntryId> for Kernel {
    type Output = Entry;

    fn index(&self, id: EntryId) -> &Entry {
        &self.entries[id.0 as usize]
    }
}

impl std::ops::Index<CompiledId> for Kernel {
    type Output = Compiled;

    fn index(&self, id: CompiledId) -> &Compiled {
        &self.compiled[id.0.get() as usize - 1]
    }
}

impl Kernel {
    /// One that nothing else shares.
    pub fn new(source: KernelSource, checks: Checks, tiers: Tiers) -> Self {
        Self {
            name: source.name(),
            source,
            checks,
            tiers,
            entries: boxcar::Vec::new(),
            compiled: boxcar::Vec::new(),
            launches: Variants::new(),
            resumptions: Mutex::default(),
            profile: OnceLock::new(),
            prepared: AtomicU64::new(0),
        }
    }

    /// Where the waves of a launch start, ready to run. `block` is the size of its workgroups, if they have but one.
    pub fn launch_entry(self: &Arc<Self>, block: Option<[u32; 3]>) -> Result<EntryId> {
        let entry = *self.launches.get(block, None, |block| self.add_entry(Start::Launch(block)))?;
        self.make_ready(entry)?;
        Ok(entry)
    }

    /// The entry for `start`, if waves have lately gone there from `from`.
    pub fn known_successor(&self, from: &Entry, start: Start) -> Option<EntryId> {
        let mut known = from.successors.iter().map(|id| EntryId(id.load(Acquire)));
        known.find(|&id| self[id].start == start)
    }

    pub fn successor(&self, from: &Entry, start: Start) -> Result<EntryId> {
        let mut resumptions = self.resumptions.lock();
        let id = match resumptions.get(&start) {
            Some(&id) => id,
            None => self.add_entry(start)?,
        };
        resumptions.insert(start, id);
        from.successors[1].store(from.successors[0].swap(id.0, Release), Release);
        Ok(id)
    }

    fn add_entry(&self, start: Start) -> Result<EntryId> {
        let may_be_cached = || match (self.tiers, start) {
            (Tiers::Interpreted, _) => false,
            (Tiers::Compiled, _) | (_, Start::Launch(_)) => true,
            (Tiers::Both, _) => self.profile().earlier_time(start).is_some(),
        };
        let cached = self.translating(|| if may_be_cached() { self.compilation(start).cached() } else { Ok(None) })?;
        let id = self.push_entry(start, None);
        if let Some(cached) = cached {
            self.publish(id, cached);
        }
        Ok(id)
    }

    fn push_entry(&self, start: Start, steering: Option<Steering>) -> EntryId {
        EntryId(self.entries.push(Entry {
            start,
            steering,
            candidates: Mutex::default(),
            routine: OnceLock::new(),
            compiled: AtomicU32::new(0),
            successors: Default::default(),
            account: Mutex::default(),
            compiling: Mutex::default(),
            nanos_per_group: AtomicU64::new(1_000_000),
        }) as u32)
    }

    pub fn compilation(&self, start: Start) -> Compilation<'_> {
        Compilation { source: &self.source, start, checks: self.checks, steering: None }
    }

    /// Waves that come to the entry from now on run this code.
    pub fn publish(&self, id: EntryId, code: Compiled) {
        if costs::are_wanted() {
            perf_map::add(code.addresses(), &self.name);
        }
        self[id].compiled.store(self.compiled.push(code) as u32 + 1, Release);
    }

    /// Gives the entry a routine or compiled code.
    pub fn make_ready(self: &Arc<Self>, id: EntryId) -> Result<()> {
        let entry = &self[id];
        let is_enough = |code: CompiledId| self.tiers != Tiers::Compiled || self[code].is_complete;
        if entry.compiled().is_some_and(is_enough) {
            return Ok(());
        }
        if self.tiers != Tiers::Compiled {
            return self.prepare(id);
        }
        let _others_wait = entry.compiling.lock();
        if !entry.compiled().is_some_and(is_enough) {
            let compile = || self.catching_bugs(|| self.compilation(entry.start).complete());
            self.publish(id, while_translating(|| self.name.clone(), compile)?);
        }
        Ok(())
    }

    fn prepare(self: &Arc<Self>, id: EntryId) -> Result<()> {
        let mut instructions = 0;
        let prepare = || {
            let code = self.source.code()?;
            let start = self[id].start;
            let profile = self.profile();
            let explain = |error| self.source.explain(error);
            if self.checks.is_empty() {
                let (function, count) = profile.listing(|listing| code.straight(listing, start)).map_err(explain)?;
                instructions = count;
                return Ok(Routine::prepare(&function));
            }
            // What counts as a finding depends on all that follows, so both tiers check the same function.
            let program = profile.listing(|listing| code.explore_for(listing, start, self.checks)).map_err(explain)?;
            instructions = program.instructions().len();
            Ok(Routine::prepare(&program.checked_ir(self.checks)))
        };
        self[id].routine.get_or_init(|| self.catching_bugs(prepare)).as_ref().map_err(Error::clone)?;
        self.prepared.fetch_add(instructions as u64, Relaxed);
        Ok(())
    }

    fn profile(&self) -> &Profile {
        self.profile.get_or_init(|| Profile::load(&self.source, self.checks))
    }

    /// A panic must not reach the assembly that waves run under, nor end the compiler's thread.
    fn catching_bugs<T>(&self, translate: impl FnOnce() -> Result<T>) -> Result<T> {
        let bug =
            |_| Err(Error::Unsupported(format!("translating the kernel {} stopped at a bug in anygpu", self.name)));
        self.translating(|| catch_unwind(AssertUnwindSafe(translate)).unwrap_or_else(bug))
    }

    fn translating<T>(&self, work: impl FnOnce() -> T) -> T {
        // Translation works out floats.
        faults::prepare_thread();
        sampling::pausing(|| costs::translating(|| self.name.clone(), work))
    }

    /// See [`link::Linked::set_executable`].
    pub fn set_executable(&self, executable: bool) {
        for (_, code) in self.compiled.iter() {
            code.set_executable(executable);
        }
    }

    /// Lets later runs do without LLVM, even if this one never exits in order.
    pub fn after_launch(&self) {
        if let Some(profile) = self.profile.get().filter(|profile| profile.has_grown()) {
            profile.store(&self.source, []);
        }
    }

    /// Passes on to later runs what has been read, and how long each entry was interpreted.
    fn store_profile(&self) {
        if let Some(profile) = self.profile.get() {
            let general = self.entries.iter().filter(|(_, entry)| entry.steering.is_none());
            let accounts = general.filter_map(|(_, entry)| Some((entry.start, entry.account.lock().close()?)));
            profile.store(&self.source, accounts);
        }
    }
}

impl sampling::Sampled for Kernel {
    fn has_code_at(&self, address: u64) -> bool {
        self.compiled.iter().any(|(_, code)| code.addresses().contains(&address))
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.store_profile();
    }
}

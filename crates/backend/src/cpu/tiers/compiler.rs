//! The threads that compile hot entries while kernels go on. They exist only while there is work.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use anygpu_translate::Start;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::account::PREPARE_NANOS_EACH;
use super::{CompiledId, EntryId, Kernel};
use crate::cpu::host::CORES;
use crate::cpu::host::Tiers;
use crate::{Result, THREAD_STACK_BYTES};

/// Once the process is exiting, nothing further is begun after this long.
const EXIT_ALLOWANCE: Duration = Duration::from_secs(1);
const CORES_FOR_EACH_THREAD: usize = 4;

struct Work {
    waiting: Vec<(Arc<Kernel>, EntryId)>,
    threads: usize,
    overdue_in_hand: usize,
    exit_deadline: Option<Instant>,
}

static WORK: Mutex<Work> =
    Mutex::new(Work { waiting: Vec::new(), threads: 0, overdue_in_hand: 0, exit_deadline: None });
static FINISHED_ONE: Condvar = Condvar::new();

impl Kernel {
    /// Counts time that compiling the entry would have saved. `seen` is the code that it had when that time began.
    pub fn charge_interpreted(self: &Arc<Self>, id: EntryId, seen: Option<CompiledId>, nanos: u64) {
        if self.tiers != Tiers::Both || self[id].compiled() != seen {
            return;
        }
        let nanos = nanos + self.prepared.swap(0, Relaxed) * PREPARE_NANOS_EACH;
        let instructions = self.profile().instructions();
        let earlier = self.profile().earlier_time(self[id].start);
        if self[id].account.lock().add_interpreted(nanos, instructions, earlier.unwrap_or(0), Instant::now()) {
            queue(self, id);
        }
    }

    /// Whether [`Self::charge_compiled`] can lead to better code.
    pub fn may_improve(&self, id: EntryId) -> bool {
        let is_best =
            |code: CompiledId| self[code].is_complete && self[code].is_tailored == self[id].steering.is_some();
        self[id].compiled().is_some_and(|code| !is_best(code))
    }

    /// Counts time that launches have run.
    pub fn charge_compiled(self: &Arc<Self>, id: EntryId, nanos: u64) {
        let Some(code) = self[id].compiled().filter(|_| self.may_improve(id)) else { return };
        let is_queued = match self[id].steering {
            Some(_) => self[id].account.lock().add_untailored(nanos, self[code].instructions, Instant::now()),
            None => self[id].account.lock().add_compiled(nanos, Instant::now()),
        };
        if is_queued {
            queue(self, id);
        }
    }

    fn compile_or_say_why(self: &Arc<Self>, id: EntryId) {
        match self.catching_bugs(|| self.compile(id)) {
            Ok(()) => self[id].account.lock().finish_compiling(self.may_improve(id)),
            Err(error) => {
                static SAID: Once = Once::new();
                SAID.call_once(|| eprintln!("anygpu: interpreting hot code, which is slower: {error}"));
                self[id].account.lock().settle();
            }
        }
    }

    fn compile(self: &Arc<Self>, id: EntryId) -> Result<()> {
        // The entry's own code counts as having run, so that a wave always gets past it.
        if let Start::Resume(_) = self[id].start {
            self.prepare(id)?;
        }
        let order = self[id].account.lock().start_compiling(self.profile().instructions());
        let compilation = self.compilation(self[id].start);
        if !self.checks.is_empty() || compilation.fits(order.most_whole)? {
            self.publish(id, compilation.complete()?);
        } else if order.or_what_ran {
            self.publish(id, compilation.what_ran(&self.profile().listing(|ran| ran.clone()))?);
        }
        Ok(())
    }
}

fn queue(kernel: &Arc<Kernel>, id: EntryId) {
    let mut work = WORK.lock();
    work.waiting.push((kernel.clone(), id));
    if work.threads < CORES.div_ceil(CORES_FOR_EACH_THREAD) {
        let thread = std::thread::Builder::new().name("anygpu-compiler".into()).stack_size(THREAD_STACK_BYTES);
        // A thread that cannot start costs only speed.
        work.threads += usize::from(thread.spawn(serve).is_ok());
    }
}

fn serve() {
    while let Some((kernel, id, is_overdue)) = take_most_urgent() {
        match kernel[id].steering {
            Some(_) => kernel.tailor(id),
            None => kernel.compile_or_say_why(id),
        }
        // This may store its profile, which the exit should wait for.
        drop(kernel);
        WORK.lock().overdue_in_hand -= usize::from(is_overdue);
        FINISHED_ONE.notify_all();
    }
}

/// With `None`, the thread must end.
fn take_most_urgent() -> Option<(Arc<Kernel>, EntryId, bool)> {
    let mut work = WORK.lock();
    let now = Instant::now();
    // Dropping a kernel may store its profile, which must not hold up the queue.
    let stale: Vec<_> =
        work.waiting.extract_if(.., |(kernel, id)| !kernel[*id].account.lock().stays_queued(now)).collect();
    MutexGuard::unlocked(&mut work, || drop(stale));
    let rank = |index: &usize| {
        let (kernel, id) = &work.waiting[*index];
        let account = kernel[*id].account.lock();
        // The bits of numbers that are not negative are in the numbers' order.
        (work.exit_deadline.is_some() && account.is_overdue(), account.urgency(now).to_bits())
    };
    let has_time = work.exit_deadline.is_none_or(|deadline| Instant::now() < deadline);
    let Some(index) = (0..work.waiting.len()).max_by_key(rank).filter(|_| has_time) else {
        work.threads -= 1;
        FINISHED_ONE.notify_all();
        return None;
    };
    let (kernel, id) = work.waiting.swap_remove(index);
    let is_overdue = kernel[id].account.lock().is_overdue();
    work.overdue_in_hand += usize::from(is_overdue);
    Some((kernel, id, is_overdue))
}

/// Waits for the entries that earlier runs have paid for. Otherwise a short program would never get them compiled.
pub fn finish_overdue() {
    let mut work = WORK.lock();
    let deadline = *work.exit_deadline.insert(Instant::now() + EXIT_ALLOWANCE);
    FINISHED_ONE.wait_while(&mut work, |work| work.overdue_in_hand > 0);
    let is_overdue = |(kernel, id): &(Arc<Kernel>, EntryId)| kernel[*id].account.lock().is_overdue();
    let has_more =
        |work: &mut Work| work.threads > 0 && (work.overdue_in_hand > 0 || work.waiting.iter().any(is_overdue));
    FINISHED_ONE.wait_while_until(&mut work, has_more, deadline);
    FINISHED_ONE.wait_while(&mut work, |work| work.overdue_in_hand > 0);
}

//! Decides when an entry is compiled, by what not compiling it has cost so far.
//!
//! ```text
//! Counting ─ has cost enough ─> Queued ─> Compiling ─┬─> Settled    complete code, or a failure
//!    ^                                               │
//!    └──────────── only the code that ran ───────────┘
//! ```

use std::time::{Duration, Instant};

/// About what LLVM takes for any function, and for each instruction.
const COMPILE_NANOS: u64 = 10_000_000;
const COMPILE_NANOS_EACH: u64 = 500_000;
pub const PREPARE_NANOS_EACH: u64 = 10_000;
/// Another thread compiles, so it starts once this run has spent that share of the cost.
const EAGER_SHARE: u64 = 10;
/// When earlier runs have spent this share, it starts at once and the process waits for it before it exits.
const OVERDUE_SHARE: u64 = 2;
/// Tailoring spares only a part of the time, so it waits until the general code has run for so many times its cost.
const TAILORING_FACTOR: u64 = 2;
/// So many instructions that never ran are compiled with the rest in any case, since leaving them out slows it.
const FREE_INSTRUCTIONS: usize = 1000;
/// Looking whether a kernel can now be compiled whole is first worth it after this long, and then at each multiple.
const FIRST_REVIEW_NANOS: u64 = 100_000_000;
const REVIEW_GROWTH: u64 = 3;
/// What interpreting has cost counts half as much after this long. An autotuner runs hundreds of kernels, each only for a
/// moment, and they must not keep the compiler from the one that is running now.
const HALF_LIFE: Duration = Duration::from_millis(250);
/// A queued entry that has not run for so long leaves the queue, until it runs again.
const STALE_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Counting,
    Queued,
    Compiling(Instant),
    Settled,
}

#[derive(Default)]
pub struct Account {
    state: State,
    /// In this run, since the entry was last compiled.
    interpreted_nanos: u64,
    /// In compiled code that could be better, and how much of that had passed at the last compilation.
    compiled_nanos: u64,
    reviewed_nanos: u64,
    /// When it last ran, and the share of its compilation's cost that interpreting had then cost lately.
    last_run: Option<Instant>,
    heat: f64,
    is_overdue: bool,
    was_compiled: bool,
}

/// What a run tells later ones of an entry.
pub enum Balance {
    Spent(u64),
    Compiled,
}

/// What the compiler is to do for an entry.
pub struct Order {
    /// Compile it whole if that has at most so many instructions.
    pub most_whole: usize,
    /// Otherwise compile what has run, or else nothing.
    pub or_what_ran: bool,
}

fn cost(instructions: usize) -> u64 {
    COMPILE_NANOS + COMPILE_NANOS_EACH * instructions as u64
}

impl Account {
    /// Says whether it is now queued. `instructions` have run so far, and `earlier` is what earlier runs spent.
    pub fn add_interpreted(&mut self, nanos: u64, instructions: usize, earlier: u64, now: Instant) -> bool {
        let cost = cost(instructions);
        self.interpreted_nanos += nanos;
        self.heat = self.urgency(now) + nanos as f64 / cost as f64;
        self.last_run = Some(now);
        self.is_overdue = self.state != State::Settled && !self.was_compiled && earlier >= cost / OVERDUE_SHARE;
        self.queue_if(self.is_overdue || self.interpreted_nanos >= cost / EAGER_SHARE)
    }

    /// Says whether it is now queued.
    pub fn add_compiled(&mut self, nanos: u64, now: Instant) -> bool {
        self.add_until(FIRST_REVIEW_NANOS.max(REVIEW_GROWTH * self.reviewed_nanos), nanos, now)
    }

    /// Likewise, for time in general code of so many instructions.
    pub fn add_untailored(&mut self, nanos: u64, instructions: usize, now: Instant) -> bool {
        self.add_until(TAILORING_FACTOR * cost(instructions), nanos, now)
    }

    fn add_until(&mut self, due_nanos: u64, nanos: u64, now: Instant) -> bool {
        self.compiled_nanos += nanos;
        self.heat = self.urgency(now);
        self.last_run = Some(now);
        self.queue_if(self.compiled_nanos >= due_nanos)
    }

    fn queue_if(&mut self, is_due: bool) -> bool {
        let queues = is_due && self.state == State::Counting;
        if queues {
            self.state = State::Queued;
        }
        queues
    }

    /// The greatest goes first.
    pub fn urgency(&self, now: Instant) -> f64 {
        self.heat * 0.5f64.powf(self.idle_time(now).div_duration_f64(HALF_LIFE))
    }

    fn idle_time(&self, now: Instant) -> Duration {
        self.last_run.map_or(Duration::ZERO, |last| now.saturating_duration_since(last))
    }

    /// Says whether it is still queued.
    pub fn stays_queued(&mut self, now: Instant) -> bool {
        if self.idle_time(now) > STALE_AFTER && !self.is_overdue {
            self.state = State::Counting;
        }
        self.state == State::Queued
    }

    pub fn is_overdue(&self) -> bool {
        self.is_overdue
    }

    /// `instructions` have run so far.
    pub fn start_compiling(&mut self, instructions: usize) -> Order {
        self.state = State::Compiling(Instant::now());
        self.reviewed_nanos = self.compiled_nanos;
        let earned = (self.interpreted_nanos + self.compiled_nanos) / (COMPILE_NANOS_EACH / EAGER_SHARE);
        Order {
            most_whole: (2 * instructions + FREE_INSTRUCTIONS + earned as usize).min(anygpu_translate::MOST_WHOLE),
            or_what_ran: self.interpreted_nanos > 0,
        }
    }

    /// `may_improve` says that later code could be better.
    pub fn finish_compiling(&mut self, may_improve: bool) {
        self.state = if may_improve { State::Counting } else { State::Settled };
        self.interpreted_nanos = 0;
        self.is_overdue = false;
        self.was_compiled = true;
    }

    /// Nothing more is to be compiled.
    pub fn settle(&mut self) {
        self.state = State::Settled;
        self.is_overdue = false;
    }

    /// Compiling that is cut short was spent in vain too.
    pub fn close(&mut self) -> Option<Balance> {
        let abandoned = if let State::Compiling(since) = self.state { since.elapsed().as_nanos() as u64 } else { 0 };
        let spent = std::mem::take(&mut self.interpreted_nanos) + abandoned;
        self.state = State::Settled;
        if self.was_compiled { Some(Balance::Compiled) } else { (spent > 0).then_some(Balance::Spent(spent)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 100 instructions cost 60 ms.
    const SIZE: usize = 100;

    #[test]
    fn an_entry_is_queued_once_at_a_tenth_of_its_cost() {
        let mut account = Account::default();
        let queued: Vec<_> = (0..8).map(|_| account.add_interpreted(1_000_000, SIZE, 0, Instant::now())).collect();
        assert_eq!(queued, [false, false, false, false, false, true, false, false]);
        assert!(!account.is_overdue());
        account.start_compiling(SIZE);
        account.finish_compiling(false);
        assert!(
            !account.add_interpreted(u32::MAX.into(), SIZE, 0, Instant::now())
                && !account.add_compiled(u32::MAX.into(), Instant::now())
        );
    }

    #[test]
    fn what_runs_now_goes_before_what_ran_for_longer_a_while_ago() {
        let (start, mut earlier, mut current) = (Instant::now(), Account::default(), Account::default());
        assert!(earlier.add_interpreted(100_000_000, SIZE, 0, start));
        let later = start + STALE_AFTER;
        assert!(current.add_interpreted(10_000_000, SIZE, 0, later));
        assert!(current.urgency(later) > earlier.urgency(later));

        let much_later = later + HALF_LIFE;
        assert!(current.stays_queued(much_later) && !earlier.stays_queued(much_later));
        assert!(earlier.add_interpreted(1, SIZE, 0, much_later));
    }

    #[test]
    fn short_runs_add_up_to_one_that_waits() {
        let (mut earlier, mut runs) = (0, 0);
        let mut account = Account::default();
        while !account.add_interpreted(5_000_000, SIZE, earlier, Instant::now()) {
            let Some(Balance::Spent(spent)) = std::mem::take(&mut account).close() else { panic!("it spent time") };
            (earlier, runs) = (earlier + spent, runs + 1);
        }
        assert_eq!((runs, account.is_overdue()), (6, true));
    }

    #[test]
    fn code_with_parts_left_out_earns_more_of_them_as_it_runs() {
        let mut account = Account::default();
        assert!(account.add_interpreted(6_000_000, SIZE, 0, Instant::now()));
        let first = account.start_compiling(SIZE);
        account.finish_compiling(true);
        assert!(
            !account.add_compiled(FIRST_REVIEW_NANOS - 1, Instant::now()) && account.add_compiled(1, Instant::now())
        );
        let second = account.start_compiling(SIZE);
        assert!(first.or_what_ran && !second.or_what_ran && second.most_whole > first.most_whole);
    }
}

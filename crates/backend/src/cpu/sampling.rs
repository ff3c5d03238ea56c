//! Under `--profile`, finds out in which tier a thread runs a kernel, and how much of that is in generated code.
//!
//! While one of our threads works on a launch, a timer of its own interrupts it. The program's threads get no signal.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use anygpu_session::costs::Cost;

use super::faults;
use crate::costs;

/// It is no round number, so as not to keep step with other timers.
const PERIOD_NANOS: i64 = 1_009_000;

#[derive(Clone, Copy)]
pub enum Tier {
    Interpreted,
    Compiled,
}

/// The kernel that a thread works on.
pub trait Sampled {
    /// Whether any of its compiled code lies there. A signal's handler asks.
    fn has_code_at(&self, address: u64) -> bool;
}

struct Observed {
    /// While it is sampled, the kernel that the thread works on.
    kernel: Cell<Option<*const dyn Sampled>>,
    tier: Cell<Option<Tier>>,
    /// For each tier.
    was_in: [Cell<bool>; 2],
    in_interpreter: Cell<u64>,
    in_compiled_code: Cell<u64>,
    in_helpers: Cell<u64>,
}

thread_local! {
    static OBSERVED: Observed = const {
        Observed {
            kernel: Cell::new(None),
            tier: Cell::new(None),
            was_in: [Cell::new(false), Cell::new(false)],
            in_interpreter: Cell::new(0),
            in_compiled_code: Cell::new(0),
            in_helpers: Cell::new(0),
        }
    };
}

/// Says where this thread runs waves from now on.
#[inline]
pub fn note_tier(tier: Tier) {
    if costs::are_wanted() {
        OBSERVED.with(|observed| {
            observed.tier.set(Some(tier));
            observed.was_in[tier as usize].set(true);
        });
    }
}

/// Takes no sample during `work`.
pub fn pausing<T>(work: impl FnOnce() -> T) -> T {
    let tier = OBSERVED.with(|observed| observed.tier.take());
    let result = work();
    OBSERVED.with(|observed| observed.tier.set(tier));
    result
}

/// Samples this thread until it is dropped.
pub struct Sampling<'a> {
    timer: Option<libc::timer_t>,
    kernel: PhantomData<&'a dyn Sampled>,
}

impl<'a> Sampling<'a> {
    pub fn start_if_wanted(kernel: &'a (dyn Sampled + 'static)) -> Option<Self> {
        static SIGNAL: LazyLock<Option<c_int>> = LazyLock::new(claim_signal);
        costs::are_wanted().then(|| {
            OBSERVED.with(|observed| observed.kernel.set(Some(kernel)));
            Self { timer: SIGNAL.and_then(start_timer), kernel: PhantomData }
        })
    }

    /// Adds what was seen to the cost of the launch.
    pub fn finish(self, launch: &mut Cost) {
        drop(self);
        OBSERVED.with(|observed| {
            launch.interpreted_launches |= u64::from(observed.was_in[Tier::Interpreted as usize].take());
            launch.compiled_launches |= u64::from(observed.was_in[Tier::Compiled as usize].take());
            launch.interpreter_samples += observed.in_interpreter.take();
            launch.compiled_samples += observed.in_compiled_code.take();
            launch.helper_samples += observed.in_helpers.take();
        });
    }
}

impl Drop for Sampling<'_> {
    fn drop(&mut self) {
        if let Some(timer) = self.timer {
            // SAFETY: the timer is this one's own.
            unsafe { libc::timer_delete(timer) };
        }
        OBSERVED.with(|observed| {
            observed.tier.set(None);
            observed.kernel.set(None);
        });
    }
}

/// The highest real-time signal that the program does not use.
fn claim_signal() -> Option<c_int> {
    // SAFETY: all zeros is a valid action, and the handler takes what `SA_SIGINFO` gives.
    (libc::SIGRTMIN()..=libc::SIGRTMAX()).rev().find(|&signal| unsafe {
        let mut action: libc::sigaction = zeroed();
        if libc::sigaction(signal, null(), &mut action) != 0 || action.sa_sigaction != libc::SIG_DFL {
            return false;
        }
        action.sa_sigaction = take_sample as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(signal, &action, null_mut()) == 0
    })
}

/// It ticks when the clock reaches a multiple of the period, so a short launch is sampled as often as its length merits.
fn start_timer(signal: c_int) -> Option<libc::timer_t> {
    const NANOS: i64 = 1_000_000_000;
    let time = |nanos| libc::timespec { tv_sec: nanos / NANOS, tv_nsec: nanos % NANOS };
    // SAFETY: all zeros is valid for each of these records, and each call gets valid places.
    unsafe {
        let mut signals = zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, null_mut());

        let mut event: libc::sigevent = zeroed();
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_signo = signal;
        event.sigev_notify_thread_id = libc::syscall(libc::SYS_gettid) as c_int;
        let mut timer = zeroed();
        if libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) != 0 {
            return None;
        }
        let mut now = time(0);
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now);
        let first = ((now.tv_sec * NANOS + now.tv_nsec) / PERIOD_NANOS + 1) * PERIOD_NANOS;
        let ticks = libc::itimerspec { it_interval: time(PERIOD_NANOS), it_value: time(first) };
        libc::timer_settime(timer, libc::TIMER_ABSTIME, &ticks, null_mut());
        Some(timer)
    }
}

unsafe extern "C" fn take_sample(_: c_int, _: *mut libc::siginfo_t, interrupted: *mut c_void) {
    OBSERVED.with(|observed| {
        // SAFETY: the pointer is set only while a `Sampling` borrows the kernel.
        let kernel = observed.kernel.get().map(|kernel| unsafe { &*kernel });
        let Some((kernel, tier)) = kernel.zip(observed.tier.get()) else { return };
        // SAFETY: the system passes a valid record.
        let instruction = faults::instruction_in(unsafe { &*interrupted.cast() });
        let count = match tier {
            _ if kernel.has_code_at(instruction) => &observed.in_compiled_code,
            Tier::Compiled => &observed.in_helpers,
            Tier::Interpreted => &observed.in_interpreter,
        };
        count.set(count.get() + 1);
    });
}

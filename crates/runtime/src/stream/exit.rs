//! The host's waits for the device, which must not keep a process from ending.
//!
//! Work that is queued at `exit` gets [`EXIT_GRACE`] to finish. What remains is *overdue*: perhaps a persistent kernel,
//! which a static destructor may yet release. While anything is overdue, the thread that exits leaks what it would have
//! to wait to free, and its waits for results fail after the same time again. Other threads wait as ever.

use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::StreamFence;
use crate::{Error, Result, diagnostics};

pub(crate) const EXIT_GRACE: Duration = Duration::from_secs(5);
/// For a kernel that the last destructors have released.
const LAST_GRACE: Duration = Duration::from_millis(100);
/// A thread that has waited this long looks whether it is in `exit`.
const SUSPICION: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_micros(200);

static OVERDUE: Mutex<Vec<Arc<StreamFence>>> = Mutex::new(Vec::new());

thread_local! {
    static IS_EXITING: Cell<bool> = const { Cell::new(false) };
}

/// What a wait is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Results,
    /// To free something that the work may use. If that is given up, the error is for [`or_leak`].
    Release,
}

/// Every wait of the host for the device comes through here.
pub(crate) fn wait(fences: &[Arc<StreamFence>], purpose: Purpose) -> Result<()> {
    if fences.is_empty() {
        return Ok(());
    }
    if fences.iter().any(|fence| fence.is_behind_this_thread()) {
        if IS_EXITING.get() && purpose == Purpose::Release {
            return Err(Error::Deinitialized);
        }
        diagnostics::say("a host function made a HIP call that waits for its own stream");
        return Err(Error::IllegalState);
    }
    let start = Instant::now();
    if !IS_EXITING.get() {
        if fences.iter().all(|fence| fence.is_reached_within(SUSPICION)) || !is_inside_exit() {
            for fence in fences.iter() {
                fence.wait();
            }
            return Ok(());
        }
        IS_EXITING.set(true);
        finish_or_abandon(fences, start);
    }
    match purpose {
        Purpose::Release => Error::Deinitialized.unless(finish_or_abandon(fences, start)),
        Purpose::Results => wait_for_results(fences),
    }
}

/// A release that was given up at exit is no failure: the process's end frees everything.
pub(crate) fn or_leak(result: Result<()>) -> Result<()> {
    if result == Err(Error::Deinitialized) { Ok(()) } else { result }
}

/// Says that this thread is ending the process, and gives the work before `fences` its time.
pub(crate) fn begin(fences: &[Arc<StreamFence>]) {
    IS_EXITING.set(true);
    finish_or_abandon(fences, Instant::now());
}

/// After the program's last destructor, says whether the fences are passed in a moment more.
pub(crate) fn pass_at_last(fences: &[Arc<StreamFence>]) -> bool {
    let start = Instant::now();
    poll(fences, || start.elapsed() > LAST_GRACE)
}

fn are_passed(fences: &[Arc<StreamFence>]) -> bool {
    fences.iter().all(|fence| fence.is_passed())
}

fn is_anything_overdue() -> bool {
    !are_passed(&OVERDUE.lock())
}

/// Says whether the fences were passed before it had to give up.
fn poll(fences: &[Arc<StreamFence>], gives_up: impl Fn() -> bool) -> bool {
    while !are_passed(fences) {
        if gives_up() {
            return false;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    true
}

/// Says whether the work is done. If it has had its time, it is overdue.
fn finish_or_abandon(fences: &[Arc<StreamFence>], start: Instant) -> bool {
    if is_anything_overdue() {
        return are_passed(fences);
    }
    let is_done = poll(fences, || start.elapsed() > EXIT_GRACE);
    *OVERDUE.lock() = fences.to_vec();
    is_done
}

fn wait_for_results(fences: &[Arc<StreamFence>]) -> Result<()> {
    static FIRST_HELD_UP: OnceLock<Instant> = OnceLock::new();
    if poll(fences, || is_anything_overdue() && FIRST_HELD_UP.get_or_init(Instant::now).elapsed() > EXIT_GRACE) {
        return Ok(());
    }
    diagnostics::say("a wait for the device was given up, since the process is ending and its work does not");
    Err(Error::LaunchTimeOut)
}

/// When a thread other than the main one calls `exit`, some static destructors run before any hook of ours.
fn is_inside_exit() -> bool {
    let mut frames = [std::ptr::null_mut(); 256];
    // SAFETY: the buffer has room for that many pointers.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as c_int) };
    // SAFETY: `dladdr` takes any address, and fills the zeroed struct with a C string or null.
    frames[..count as usize].iter().any(|return_address| unsafe {
        let mut function: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(return_address.wrapping_byte_sub(1), &mut function);
        !function.dli_sname.is_null() && CStr::from_ptr(function.dli_sname) == c"exit"
    })
}

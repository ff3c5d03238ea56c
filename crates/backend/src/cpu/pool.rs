//! The threads that help a stream's own thread with a long kernel: one for each further core.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Once};

use parking_lot::{Condvar, Mutex};

use super::host::CORES;
use super::job::Job;
use super::lingering::linger;
use crate::THREAD_STACK_BYTES;

/// The work that repays waking a thread, and telling one that is awake.
const WAKING_NANOS: u64 = 50_000;
const TELLING_NANOS: u64 = 8_000;

static JOBS: Mutex<VecDeque<Arc<Job>>> = Mutex::new(VecDeque::new());
static OFFERED: Condvar = Condvar::new();

/// Lingering threads watch this, since at the lock they would hold up the one that offers.
static JOB_COUNT: AtomicUsize = AtomicUsize::new(0);
/// How many threads are looking for a job.
static LINGERING: AtomicUsize = AtomicUsize::new(0);

pub fn is_worth_offering(nanos: u64) -> bool {
    nanos > if LINGERING.load(Relaxed) > 0 { TELLING_NANOS } else { WAKING_NANOS }
}

pub fn offer(job: &Arc<Job>) {
    static START: Once = Once::new();
    // A thread that cannot start costs only speed.
    let spawn =
        |_| _ = std::thread::Builder::new().name("anygpu-worker".into()).stack_size(THREAD_STACK_BYTES).spawn(serve);
    START.call_once(|| (1..*CORES).for_each(spawn));
    change_jobs(|jobs| jobs.push_back(job.clone()));
    OFFERED.notify_all();
}

pub fn withdraw(job: &Arc<Job>) {
    change_jobs(|jobs| jobs.retain(|other| !Arc::ptr_eq(other, job)));
}

fn change_jobs(change: impl FnOnce(&mut VecDeque<Arc<Job>>)) {
    let mut jobs = JOBS.lock();
    change(&mut jobs);
    JOB_COUNT.store(jobs.len(), Relaxed);
}

fn serve() {
    loop {
        let mut jobs = JOBS.lock();
        OFFERED.wait_while(&mut jobs, |jobs| jobs.is_empty());
        let job = jobs[0].clone();
        drop(jobs);
        job.work(|_| ());
        withdraw(&job);
        drop(job);
        LINGERING.fetch_add(1, Relaxed);
        linger(|| JOB_COUNT.load(Relaxed) > 0, std::thread::yield_now);
        LINGERING.fetch_sub(1, Relaxed);
    }
}

//! The threads that help a stream's own thread with a long kernel: one for each further core.

use std::collections::VecDeque;
use std::sync::{Arc, Once};

use parking_lot::{Condvar, Mutex};

use super::host::CORES;
use super::job::Job;
use crate::THREAD_STACK_BYTES;

static JOBS: Mutex<VecDeque<Arc<Job>>> = Mutex::new(VecDeque::new());
static OFFERED: Condvar = Condvar::new();

pub fn offer(job: &Arc<Job>) {
    static START: Once = Once::new();
    // A thread that cannot start costs only speed.
    let spawn =
        |_| _ = std::thread::Builder::new().name("anygpu-worker".into()).stack_size(THREAD_STACK_BYTES).spawn(serve);
    START.call_once(|| (1..*CORES).for_each(spawn));
    JOBS.lock().push_back(job.clone());
    OFFERED.notify_all();
}

pub fn withdraw(job: &Arc<Job>) {
    JOBS.lock().retain(|other| !Arc::ptr_eq(other, job));
}

fn serve() {
    loop {
        let mut jobs = JOBS.lock();
        OFFERED.wait_while(&mut jobs, |jobs| jobs.is_empty());
        let job = jobs[0].clone();
        drop(jobs);
        job.work(|| ());
        withdraw(&job);
    }
}

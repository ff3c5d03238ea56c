//! Runs one launch to its end, on the calling thread and as many others as pay.

use std::any::Any;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::faults::Watch;
use super::job::Job;
use super::module::CpuModule;
use super::pool;
use crate::costs::{self, Stopwatch};
use crate::{Error, Launch, Result};

#[derive(Default)]
pub struct Launcher {
    /// Kept from one launch to the next, since it takes system calls.
    watch: Option<Watch>,
    launched: u64,
}

impl Launcher {
    pub fn run(&mut self, launch: &Launch) -> Result<()> {
        let module: &CpuModule =
            (launch.module.as_ref() as &dyn Any).downcast_ref().expect("a back end gets its own modules");
        let kernel = module.kernel(launch.kernel)?;
        let stopwatch = Stopwatch::start_if_wanted();
        let job = Arc::new(Job::new(launch, self.launched, module, kernel)?);
        self.launched += 1;
        self.watch.get_or_insert_with(Watch::new);
        match launch.time_limit {
            Some(limit) => within(limit, &job),
            None => share_out(&job),
        }
        if let Some(inspection) = &job.inspection {
            inspection.finish();
        }
        if let Some(stopwatch) = stopwatch {
            let mut cost = stopwatch.launch();
            cost += *job.cost.lock();
            costs::add(&job.kernel.name, cost);
        }
        job.settle_accounts();
        job.outcome()
    }

    /// Says that no launch follows at once.
    pub fn rest(&mut self) {
        self.watch = None;
    }
}

pub fn share_out(job: &Arc<Job>) {
    let mut offered = false;
    job.work(|nanos_left| {
        if !offered && pool::is_worth_offering(nanos_left) {
            offered = true;
            pool::offer(job);
        }
    });
    if offered {
        pool::withdraw(job);
    }
    job.wait_for_workers();
}

fn within(limit: Duration, job: &Arc<Job>) {
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if ended.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
                job.fail(Error::Timeout(format!(
                    "the kernel {} was stopped after running for {limit:?}",
                    job.kernel.name
                )));
                // Another launch that times out may give the right back meanwhile.
                job.kernel.set_executable(false);
                while ended.recv_timeout(Duration::from_millis(10)) == Err(mpsc::RecvTimeoutError::Timeout) {
                    job.kernel.set_executable(false);
                }
                job.kernel.set_executable(true);
            }
        });
        share_out(job);
        drop(running);
    });
}

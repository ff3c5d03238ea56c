//! Waits for the program, and explains an end that it cannot explain itself.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anygpu_device::{Size, printable};
use anyhow::Result;

use super::child::{self, Child};
use super::host_memory::{self, Limit};
use super::reports::ReportFolder;
use super::{process_tree, procfs};
use crate::output::say;

/// Memory fills at a few gigabytes a second.
const MEMORY_CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// How long a program gets to act on Ctrl-C before we offer to kill it.
const CHECKS_BEFORE_OFFER: u32 = 20;

/// A process id and a kernel's name.
type Kernel = (u32, String);

pub struct Ending {
    pub status: ExitStatus,
    /// Whether the run was told to stop. A program may obey that and still exit with 0.
    was_terminated: bool,
    /// The first signal that asked this process to end.
    pub stop_request: Option<libc::c_int>,
    /// The timeout, if the program was ended for passing it.
    pub timeout: Option<Duration>,
}

impl Ending {
    /// Why the program did not come to a good end, if it did not.
    pub fn failure(&self) -> Option<String> {
        if let Some(timeout) = self.timeout {
            return Some(format!("the program was stopped after {timeout:?}"));
        }
        match self.status.success() {
            true => self.was_terminated.then(|| "the run was stopped by SIGTERM".to_owned()),
            false => Some(format!("the program ended with {}", self.status)),
        }
    }
}

pub fn supervise(mut child: Child, reports: &ReportFolder, timeout: Option<Duration>) -> Result<Ending> {
    let start = Instant::now();
    let mut has_timed_out = false;
    let mut stop_request = None;
    let mut was_terminated = false;
    let limits = host_memory::limits();
    let mut named = BTreeSet::new();
    let mut warned = false;
    let mut checks_since_interrupt = None;
    loop {
        if let Some(status) = child.status()? {
            if status.signal().is_some() {
                name_running_kernels(reports, &mut named);
            }
            return Ok(Ending { status, was_terminated, stop_request, timeout: timeout.filter(|_| has_timed_out) });
        }
        if !has_timed_out && timeout.is_some_and(|timeout| start.elapsed() >= timeout) {
            has_timed_out = true;
            name_running_kernels(reports, &mut named);
            process_tree::end(child.id());
            continue;
        }
        let Some(signal) = child.next_signal(MEMORY_CHECK_INTERVAL) else {
            warned = warned || limits.iter().any(|limit| warn_if_near(limit, reports));
            checks_since_interrupt = checks_since_interrupt.map(|checks: u32| checks.saturating_add(1));
            if checks_since_interrupt == Some(CHECKS_BEFORE_OFFER) && !stuck(reports, &named).is_empty() {
                say("the kernel is still running\nhint: press Ctrl-C again to kill its process");
            }
            continue;
        };
        if signal.number == libc::SIGINT {
            // Python, for one, only notes the signal, and goes on waiting for the kernel.
            if checks_since_interrupt.replace(0).is_some_and(|checks| checks >= CHECKS_BEFORE_OFFER) {
                for process in stuck(reports, &named) {
                    child::send(process, libc::SIGKILL);
                }
            }
        }
        if matches!(signal.number, libc::SIGINT | libc::SIGTERM) {
            name_running_kernels(reports, &mut named);
        }
        if child::is_stop_request(signal.number) {
            stop_request.get_or_insert(signal.number);
        }
        was_terminated |= signal.number == libc::SIGTERM;
        child.pass_on(&signal);
    }
}

fn name_running_kernels(reports: &ReportFolder, named: &mut BTreeSet<Kernel>) {
    for (process, name) in reports.read().unwrap_or_default().running {
        if named.insert((process, name.clone())) {
            say(format_args!("kernel `{}` was running, in process {process}", printable(&name)));
        }
    }
}

/// Our descendants that are still in a kernel that has been named.
fn stuck(reports: &ReportFolder, named: &BTreeSet<Kernel>) -> Vec<u32> {
    let running = reports.read().unwrap_or_default().running.into_iter().filter(|kernel| named.contains(kernel));
    // A reported id may have passed to a stranger since, or belong to another namespace.
    running.map(|(process, _)| process).filter(|&process| procfs::is_descendant(process)).collect()
}

/// Warns when a fifth of the limit is left, and the processes that use HIP have taken more than is left.
fn warn_if_near(limit: &Limit, reports: &ReportFolder) -> bool {
    let Some(left) = limit.left().filter(|&left| left < limit.bytes / 5) else { return false };
    let touched: u64 = reports.read().unwrap_or_default().processes.into_iter().filter_map(procfs::touched_bytes).sum();
    if touched > left {
        say(format_args!(
            "warning: the program has touched {} of memory, and {} has {} left of {}. A virtual GPU's memory is real \
             memory once it is written, so the program may be killed\n\
             hint: give the GPUs less with `--memory`, as in `--memory {}MiB`, so that allocations fail instead",
            Size(touched),
            limit.owner(),
            Size(left),
            Size(limit.bytes),
            limit.bytes >> 21,
        ));
    }
    touched > left
}

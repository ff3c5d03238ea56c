//! A launch's workgroups, and how each thread that takes part gets through them.
//!
//! Threads claim runs of workgroups in order. One that pauses is parked, and when parked ones keep pausing,
//! more are started beside them, as a GPU would have had them resident all along.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use anygpu_session::costs::Cost;
use anygpu_translate::abi::{self, HeldSums, Helper};
use anygpu_translate::{StopKind, dispatch_layout};
use parking_lot::{Mutex, RwLock};

use super::claims::{Claims, Unclaimed};
use super::faults::{self, Fault};
use super::helpers::{self, PRIVATE_OVERFLOW};
use super::inspection::Inspection;
use super::line::Line;
use super::lingering::linger;
use super::module::CpuModule;
use super::sampling::Sampling;
use super::scheduler::Outcome;
use super::services::Services;
use super::tiers::{CompiledId, EntryId, Kernel, Trial};
use super::wave::{Halt, Meter};
use super::workgroup::Workgroup;
use crate::{Error, Launch, Result, dispatch};

/// More than any GPU keeps resident, so no correct kernel waits for more. A cooperative launch has no limit.
const MOST_PARKED: usize = 16_384;
/// Parked workgroups are stuck when their pauses weigh this much on average.
const STUCK: usize = 512;

/// Making the sums that a long stretch holds takes about as long as 20 claims.
const CLAIMS_FOR_A_LONG_STRETCH: u32 = 512;

/// How much a pause says that the workgroup waits for one that has not started.
fn weight(pause: Outcome) -> usize {
    match pause {
        Outcome::Sleeping => STUCK,
        Outcome::Polling => STUCK / 8,
        Outcome::Busy | Outcome::Finished => 1,
    }
}

pub struct Job {
    pub kernel: Arc<Kernel>,
    entry: EntryId,
    trial: Option<Trial>,
    pub inspection: Option<Inspection>,
    /// Under `--profile`, what its threads have seen.
    pub cost: Mutex<Cost>,
    services: Arc<Services>,
    dispatch: Vec<Line>,
    code_base: u64,
    kernarg: u64,
    grid: [u64; 3],
    block: [u32; 3],
    groups: [u64; 3],
    /// How many along x are not partial.
    whole_columns: u32,
    wave_size: u32,
    private_bytes: u32,
    shared_bytes: u32,
    most_parked: usize,
    parked: AtomicUsize,
    unclaimed: Unclaimed,
    failure: OnceLock<Error>,
    has_failed: AtomicBool,
    /// Held for reading by each thread that is at work.
    workers: RwLock<()>,
}

impl Job {
    /// `number` counts the launches of its queue.
    pub fn new(launch: &Launch, number: u64, module: &CpuModule, kernel: Arc<Kernel>) -> Result<Self> {
        let metadata = &module.code.kernels()[launch.kernel];
        let size = dispatch::size(launch, metadata);
        let mut lines = vec![Line::default(); size.div_ceil(64)];
        let start = lines.as_mut_ptr();
        // SAFETY: the lines are at least `size` plain bytes.
        let bytes = unsafe { std::slice::from_raw_parts_mut(start.cast(), size) };
        dispatch::write(bytes, start as u64, launch, number, metadata, module.services.endpoints(metadata)?)?;
        let inspection = Inspection::new(launch, module, &kernel.source, bytes);
        let groups = dispatch::groups(launch);
        let threads = launch.block.iter().map(|&size| u64::from(size)).product::<u64>();
        let total =
            groups.into_iter().try_fold(1, u64::checked_mul).filter(|&total| total < 1 << 62 && threads <= 1024);
        let total = total.ok_or_else(|| Error::Unsupported(format!("the launch of {} is too large", kernel.name)))?;
        let general = kernel.launch_entry(dispatch::uniform_block(launch))?;
        // A program that writes its own packets keeps the arguments in its own memory.
        let (entry, trial) = match launch.packet {
            Some(_) => (general, None),
            None => kernel.fit(general, &bytes[dispatch_layout::KERNARG as usize..], groups),
        };
        Ok(Self {
            entry,
            trial,
            kernel,
            services: module.services.clone(),
            dispatch: lines,
            code_base: launch.module.base() + metadata.entry,
            kernarg: dispatch::kernarg(launch, start as u64),
            grid: launch.grid,
            block: launch.block,
            groups,
            whole_columns: (launch.grid[0] / u64::from(launch.block[0])).try_into().unwrap_or(0),
            wave_size: metadata.wave_size,
            // The second half holds the shadow of the first.
            private_bytes: dispatch::private_bytes(launch, metadata) << u32::from(inspection.is_some()),
            shared_bytes: dispatch::allocated_shared_bytes(launch, &module.code),
            inspection,
            cost: Mutex::default(),
            most_parked: if launch.cooperative { usize::MAX } else { MOST_PARKED },
            parked: AtomicUsize::new(0),
            unclaimed: Unclaimed::new(total),
            failure: OnceLock::new(),
            has_failed: AtomicBool::new(false),
            workers: RwLock::new(()),
        })
    }

    /// The first failure counts, and ends the launch.
    pub fn fail(&self, error: Error) {
        self.failure.set(error).ok();
        self.has_failed.store(true, Relaxed);
    }

    pub fn wait_for_workers(&self) {
        // Yielding could cost a whole time slice on a busy machine.
        linger(|| !self.workers.is_locked(), std::hint::spin_loop);
        drop(self.workers.write());
    }

    /// Comes once its workers have finished.
    pub fn settle_accounts(&self) {
        if let Some(trial) = &self.trial {
            self.kernel.end_trial(trial);
        }
        self.kernel.after_launch();
    }

    pub fn outcome(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Runs workgroups until none is left to claim. Tells `recruit` now and then how many nanoseconds' work is left.
    pub fn work(&self, recruit: impl FnMut(u64)) {
        let _at_work = self.workers.read();
        faults::prepare_thread();
        let mut claims = Claims::new(&self.unclaimed, &self.kernel, self.entry, recruit);
        let mut meter = Meter::default();
        let sampling = Sampling::start_if_wanted(&*self.kernel);
        self.run_all(&mut claims, &mut meter).unwrap_or_else(|error| self.fail(error));
        if let Some(sampling) = sampling {
            sampling.finish(&mut self.cost.lock());
        }
        meter.flush(&self.kernel);
    }

    fn run_all(&self, claims: &mut Claims<impl FnMut(u64)>, meter: &mut Meter) -> Result<()> {
        let entry = &self.kernel[self.entry];
        let (mut parked, mut free) = (VecDeque::new(), None);
        // The weight of the pauses since the last sign of progress, and how many to start before more resume.
        let (mut waiting, mut to_start) = (0, 0);
        // How many claims have ended since the held sums were made.
        let mut claims_held = 0;
        while !self.has_failed.load(Relaxed) {
            if parked.is_empty() {
                to_start = 1;
            } else if to_start == 0 && waiting >= STUCK * parked.len() {
                // What they wait for may be on another thread of the same core.
                std::thread::yield_now();
                // Growing by a share keeps the time until all have started in proportion to their number.
                (waiting, to_start) = (0, parked.len().div_ceil(2));
            }
            let may_claim = || parked.is_empty() || self.parked.load(Relaxed) < self.most_parked;
            let mut workgroup = match (to_start > 0).then(|| claims.next(may_claim)).flatten() {
                Some(index) => {
                    to_start -= 1;
                    let mut workgroup = free.take().map_or_else(|| self.new_workgroup(), Ok)?;
                    self.place(workgroup.context(), index);
                    self.start(&mut workgroup, entry.compiled());
                    workgroup
                }
                None => {
                    let Some(workgroup) = parked.pop_front() else { break };
                    self.parked.fetch_sub(1, Relaxed);
                    to_start = 0;
                    workgroup
                }
            };
            let is_alone = parked.is_empty();
            let outcome = self.run(&mut workgroup, meter, || if is_alone { claims.next_claimed() } else { None })?;
            let is_stretch_long = workgroup.context().held.bytes > HeldSums::USUAL_BYTES as u64;
            claims_held += u32::from(claims.is_used_up());
            let is_due = claims_held >= if is_stretch_long { CLAIMS_FOR_A_LONG_STRETCH } else { 1 };
            if outcome != Outcome::Finished || is_due || !parked.is_empty() {
                claims_held = 0;
                self.release_sums(workgroup.context())?;
            }
            match outcome {
                Outcome::Finished => (free, waiting) = (Some(workgroup), 0),
                pause => {
                    waiting = if self.services.serve()? { 0 } else { waiting + weight(pause) };
                    self.parked.fetch_add(1, Relaxed);
                    parked.push_back(workgroup);
                }
            }
        }
        // After a failure, it may still hold sums that must not reach a later launch's memory.
        if let Some(mut workgroup) = free.filter(|_| !self.has_failed.load(Relaxed)) {
            self.release_sums(workgroup.context())?;
            workgroup.retire();
        }
        Ok(())
    }

    /// Goes on with the workgroups that `next` gives, which are consecutive, until one pauses.
    #[inline]
    fn run(
        &self,
        workgroup: &mut Workgroup,
        meter: &mut Meter,
        mut next: impl FnMut() -> Option<u64>,
    ) -> Result<Outcome> {
        let (entry, mut outcome) = (&self.kernel[self.entry], Ok(Outcome::Finished));
        // The first may have been parked, while later ones ran.
        let mut follows_the_last = false;
        let run_some = || loop {
            let (scheduler, context) = workgroup.parts();
            // SAFETY: the workgroup was started for this kernel, and faults are being caught.
            match unsafe { scheduler.run(context, &self.kernel, meter) } {
                Ok(Outcome::Finished) if !self.has_failed.load(Relaxed) => {}
                Ok(pause) => return outcome = Ok(pause),
                Err(halt) => return outcome = Err(halt),
            }
            let Some(index) = next() else { return };
            // Most need neither a division nor a new size.
            if follows_the_last && context.group_id[0] + 1 < self.whole_columns {
                context.group_id[0] += 1;
            } else {
                self.place(context, index);
            }
            follows_the_last = true;
            self.start(workgroup, entry.compiled());
        };
        // SAFETY: the launcher watches for faults.
        let caught = unsafe { faults::catch(&self.has_failed, run_some) };
        caught.map_err(|fault| self.explain_fault(fault, workgroup.context()))?;
        outcome.map_err(|halt| self.explain_halt(*halt, workgroup.context()))
    }

    #[inline]
    fn release_sums(&self, context: &mut abi::Context) -> Result<()> {
        if context.held.start == 0 {
            return Ok(());
        }
        // SAFETY: the launcher watches for faults.
        let caught =
            unsafe { faults::catch(&self.has_failed, || _ = helpers::function(Helper::ReleaseSums)(context, 0, 0)) };
        caught.map_err(|fault| self.explain_fault(fault, context))
    }

    fn new_workgroup(&self) -> Result<Box<Workgroup>> {
        let lanes = self.block.iter().product::<u32>().next_multiple_of(self.wave_size);
        let mut workgroup = Workgroup::new(lanes as usize * self.private_bytes as usize)?;
        let context = workgroup.context();
        let start = self.dispatch.as_ptr() as u64;
        (context.code_base, context.kernarg) = (self.code_base, self.kernarg);
        (context.dispatch_packet, context.queue) = (start + dispatch_layout::PACKET, start + dispatch_layout::QUEUE);
        (context.private_bytes, context.wave_size) = (self.private_bytes, self.wave_size);
        workgroup.allocate_shared(self.shared_bytes);
        if let Some(inspection) = &self.inspection {
            inspection.attach(&mut workgroup);
        }
        Ok(workgroup)
    }

    fn place(&self, context: &mut abi::Context, index: u64) {
        let [columns, rows, _] = self.groups;
        let id = if index < columns {
            [index, 0, 0]
        } else {
            [index % columns, index / columns % rows, index / columns / rows]
        };
        let size = |axis: usize| {
            (self.grid[axis] - id[axis] * u64::from(self.block[axis])).min(self.block[axis].into()) as u32
        };
        (context.group_id, context.group_size) = (id.map(|id| id as u32), [size(0), size(1), size(2)]);
    }

    #[inline(always)]
    fn start(&self, workgroup: &mut Workgroup, compiled: Option<CompiledId>) {
        let (scheduler, context) = workgroup.parts();
        let threads: u32 = context.group_size.iter().product();
        let waves = (threads + self.wave_size - 1) >> self.wave_size.trailing_zeros();
        scheduler.start(context, &self.kernel, self.entry, compiled, waves as usize);
        if let Some(inspection) = &self.inspection {
            inspection.start(workgroup, waves.into());
        }
    }

    fn say(&self, context: &abi::Context, what: &str) -> String {
        let [x, y, z] = context.group_id;
        format!("the kernel {}, in block ({x}, {y}, {z}), {what}", self.kernel.name)
    }

    #[cold]
    fn explain_halt(&self, halt: Halt, context: &abi::Context) -> Error {
        match halt {
            Halt::Failed(error) => error,
            Halt::Stopped(stop) => {
                let message = self.say(context, &stop.describe(self.kernel.source.metadata().entry));
                if stop.kind == StopKind::Trap { Error::Trap(message) } else { Error::Unsupported(message) }
            }
        }
    }

    #[cold]
    fn explain_fault(&self, Fault(address): Fault, context: &abi::Context) -> Error {
        let what = match address {
            Some(PRIVATE_OVERFLOW) => format!(
                "went past its {} bytes of private memory\nhint: if it recurses, raise hipLimitStackSize",
                self.private_bytes >> u32::from(self.inspection.is_some())
            ),
            Some(address) => format!("accessed unmapped memory at {address:#x}"),
            None => "accessed unmapped memory, far outside the address space".to_owned(),
        };
        Error::IllegalAddress(self.say(context, &what))
    }
}

//! Work that is done on the calling thread.

use std::sync::Arc;
use std::time::SystemTime;

use anygpu_backend::{self as backend, Launch, Queue};
use anygpu_check::{Awaited, Purpose, Role};

use super::{Announcement, CheckedStream, Failure, Loaded, Packet};
use crate::platform::Platform;
use crate::{Device, Extent, Pitched, Result, Runtime};

/// AMD's HIP copies, fills and sets up its heap with kernels of its own, whose names start so.
const RUNTIMES_OWN: &str = "__amd_rocclr_";

/// A launch from a packet that has been checked.
pub struct Dispatch<'a> {
    pub loaded: &'a Loaded,
    /// An index into the code object's kernels.
    pub kernel: usize,
    /// In threads.
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    pub stack_bytes: u32,
    pub cooperative: bool,
    pub packet: Packet,
}

/// What an engine does. Each name is that of a track in the trace.
#[derive(Clone, Copy)]
pub enum Duty<'a> {
    Packets(&'a str),
    Copies(&'a str),
    /// The work of a call that returns when it is done.
    Call,
}

/// A queue of the back end, with its track in the trace. The user has been told of each failure that it returns.
pub struct Engine {
    queue: Box<dyn Queue>,
    track: u64,
    /// How the checker knows it.
    pub stream: CheckedStream,
    /// Of its next work. Without one, that comes after all that the host knows when it starts.
    pub announcement: Option<Announcement>,
    host_waits: bool,
    platform: Arc<Platform>,
}

impl Runtime {
    pub fn engine(&self, device: Option<&Device>, duty: Duty) -> Result<Engine> {
        let (name, role) = match duty {
            Duty::Packets(name) => (Some(name), Role::HsaQueue),
            Duty::Copies(name) => (Some(name), Role::HsaCopies),
            Duty::Call => (None, Role::HsaCopies),
        };
        let queue = self.platform.backend.queue(device.map_or(0, |device| device.index));
        let queue = queue.map_err(|error| self.diagnostics().explain(error))?;
        let name_track = |track| {
            if let Some(trace) = &self.diagnostics().trace {
                trace.name_track(track, name.unwrap_or("host thread"));
            }
        };
        let track = if name.is_some() {
            let track = crate::track::fresh();
            name_track(track);
            track
        } else {
            crate::track::of_this_thread(name_track)
        };
        let stream = CheckedStream { id: track, device: device.map_or(0, |device| device.ordinal), role };
        Ok(Engine {
            queue,
            track,
            stream,
            announcement: None,
            host_waits: name.is_none(),
            platform: self.platform.clone(),
        })
    }
}

impl Engine {
    /// The stack of a thread that launches.
    pub const STACK_BYTES: usize = backend::THREAD_STACK_BYTES;

    pub fn launch(&mut self, device: &Device, dispatch: Dispatch) -> std::result::Result<(), Failure> {
        let diagnostics = &device.platform.diagnostics;
        let name = anygpu_binary::demangle(&dispatch.loaded.code.kernels()[dispatch.kernel].name);
        let is_programs = !name.starts_with(RUNTIMES_OWN);
        if is_programs && diagnostics.count_launch().is_err() {
            return Err(Failure::Trap(format!("the kernel {name} was made to fail")));
        }
        let launch = Launch {
            module: dispatch.loaded.module.clone(),
            kernel: dispatch.kernel,
            grid: dispatch.grid.map(u64::from),
            block: dispatch.block,
            dynamic_shared_bytes: dispatch.dynamic_shared_bytes,
            stack_bytes: dispatch.stack_bytes,
            clock_mhz: device.profile.clock_mhz,
            arguments: Vec::new(),
            packet: Some(Box::new(dispatch.packet)),
            cooperative: dispatch.cooperative,
            time_limit: diagnostics.settings.kernel_timeout,
        };
        let details = || {
            let blocks = [0, 1, 2].map(|axis| dispatch.grid[axis].div_ceil(dispatch.block[axis]));
            vec![("grid", format!("{blocks:?}")), ("block", format!("{:?}", dispatch.block))]
        };
        let _running = is_programs.then(|| diagnostics.reporter.kernel(&name));
        let _busy = device.capacity.meter.kernel();
        let outcome = self.run(Purpose::Kernel, if is_programs { "kernel" } else { "copy" }, &name, details, |queue| {
            queue.launch(&launch)
        });
        if let Err(failure) = &outcome {
            diagnostics.failures.add_returned(&dispatch.loaded.code.kernels()[dispatch.kernel].name, failure);
        }
        outcome
    }

    /// # Safety
    /// Both regions are memory that stays valid until this returns.
    pub unsafe fn copy(&mut self, to: Pitched, from: Pitched, extent: Extent) -> std::result::Result<(), Failure> {
        // SAFETY: the caller's promise; `run` finishes the queue.
        self.run(Purpose::Copy, "copy", "copy", || size(extent), |queue| unsafe { queue.copy(to, from, extent) })
    }

    /// # Safety
    /// As for [`Engine::copy`].
    pub unsafe fn fill(&mut self, to: Pitched, pattern: &[u8], extent: Extent) -> std::result::Result<(), Failure> {
        // SAFETY: the caller's promise; `run` finishes the queue.
        self.run(Purpose::Fill, "copy", "fill", || size(extent), |queue| unsafe { queue.fill(to, pattern, extent) })
    }

    fn run(
        &mut self,
        purpose: Purpose,
        category: &str,
        name: &str,
        details: impl FnOnce() -> Vec<(&'static str, String)>,
        work: impl FnOnce(&mut dyn Queue) -> backend::Result<()>,
    ) -> backend::Result<()> {
        let diagnostics = &self.platform.diagnostics;
        let start = SystemTime::now();
        let whole_work = || work(&mut *self.queue).and(self.queue.finish());
        let outcome = match &self.platform.checker {
            Some(checker) => {
                let announcement = self.announcement.take().unwrap_or_else(|| checker.announce());
                announcement.submit(self.stream, purpose).perform(whole_work)
            }
            None => whole_work(),
        };
        if self.host_waits {
            self.platform.tell(|checker| checker.note_wait(Awaited::Stream(self.stream)));
        }
        if diagnostics.trace.is_some() {
            diagnostics.span(self.track, category, name, start, &details());
        }
        if let Err(failure) = &outcome {
            diagnostics.explain(failure.clone());
        }
        outcome
    }
}

fn size(extent: Extent) -> Vec<(&'static str, String)> {
    vec![("bytes", (extent.row_bytes * extent.rows * extent.slices).to_string())]
}

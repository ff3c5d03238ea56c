//! What a stream's thread does.

use std::sync::Arc;
use std::time::SystemTime;

use anygpu_backend::{self as backend, Queue};
use anygpu_check::Submitted;
use anygpu_device::printable;

use super::{Stream, StreamFence, ValueOperation};
use crate::{Extent, Fill, KernelLaunch, Transfer};

#[derive(Clone, Copy)]
pub struct HostFunction {
    pub function: extern "C" fn(usize),
    pub data: usize,
}

impl HostFunction {
    pub(crate) fn call(self) {
        (self.function)(self.data);
    }
}

pub(crate) enum Work {
    Kernel(Arc<KernelLaunch>),
    /// With the source's bytes, if they were staged.
    Copy(Arc<Transfer>, Option<Box<[u8]>>),
    Fill(Arc<Fill>),
    Host(HostFunction),
    Value(ValueOperation),
    Wait(Arc<StreamFence>),
    Signal(Arc<StreamFence>),
    /// The same, or left to the back end.
    Record(Arc<StreamFence>),
    /// Runs on the host after all earlier work, also when that failed.
    Always(Box<dyn FnOnce() -> backend::Result<()> + Send>),
    /// Any of these, as an operation of the checker's.
    Checked(Box<Work>, Submitted),
}

impl Work {
    pub fn always(action: impl FnOnce() + Send + 'static) -> Self {
        Self::Always(Box::new(move || {
            action();
            Ok(())
        }))
    }

    /// Its share of a queue's room, which bounds the memory that waiting work holds.
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Checked(work, _) => work.weight(),
            Self::Copy(_, Some(staged)) => 1 + staged.len() / 4096,
            _ => 1,
        }
    }

    pub(crate) fn run(self, stream: &Stream, queue: &mut dyn Queue) -> backend::Result<()> {
        let diagnostics = &stream.device.platform.diagnostics;
        if diagnostics.trace.is_none() || stream.device.health().is_err() {
            return self.execute(stream, queue);
        }
        let size = |extent: Extent| vec![("bytes", (extent.row_bytes * extent.rows * extent.slices).to_string())];
        let (category, name, details) = match &self {
            Self::Kernel(launch) => ("kernel", launch.function.display_name().to_owned(), launch.details()),
            Self::Copy(transfer, _) => ("copy", transfer.name().to_owned(), size(transfer.request.extent)),
            Self::Fill(fill) => ("copy", "fill".to_owned(), size(fill.request.extent)),
            Self::Host(_) => ("host", "host function".to_owned(), Vec::new()),
            _ => return self.execute(stream, queue),
        };
        let start = SystemTime::now();
        let result = self.execute(stream, queue).and_then(|()| queue.finish());
        diagnostics.span(stream.id, category, &name, start, &details);
        result
    }

    fn execute(self, stream: &Stream, queue: &mut dyn Queue) -> backend::Result<()> {
        let device = &stream.device;
        let settle = |queue: &mut dyn Queue| queue.finish().unwrap_or_else(|error| stream.fail(error));
        match self {
            Self::Checked(work, submitted) => submitted.perform(|| work.run(stream, queue)),
            Self::Record(fence) if fence.leave_to(queue, device) => Ok(()),
            Self::Signal(fence) | Self::Record(fence) => {
                settle(queue);
                fence.signal();
                Ok(())
            }
            Self::Always(action) => {
                settle(queue);
                action()
            }
            Self::Wait(fence) => fence.hold(queue),
            _ if device.health().is_err() => Ok(()),
            Self::Kernel(launch) if launch.function.is_empty => Err(backend::Error::Trap(format!(
                "the kernel {} has no instructions, so a card would run whatever follows it\n\
                 hint: its compiler found all of it unreachable, as in code that is meant for another target",
                printable(launch.function.display_name())
            ))),
            Self::Kernel(launch) => {
                let _running = device.platform.diagnostics.reporter.kernel(launch.function.display_name());
                let _busy = device.capacity.meter.kernel();
                *stream.running.lock() = Some(launch.function.clone());
                let result = launch.run(queue);
                // A back end with markers has only started it. One that failed is yet to be named.
                if !device.platform.has_markers && result.is_ok() {
                    *stream.running.lock() = None;
                }
                result
            }
            Self::Copy(transfer, None) => transfer.run(queue, None),
            Self::Copy(transfer, Some(staged)) => transfer.run(queue, Some(&staged)).and(queue.finish()),
            Self::Fill(fill) => fill.run(queue),
            Self::Host(function) => {
                queue.finish()?;
                let _turn = stream.family.host_turn.lock();
                function.call();
                Ok(())
            }
            Self::Value(value) => value.run(device, queue),
        }
    }
}

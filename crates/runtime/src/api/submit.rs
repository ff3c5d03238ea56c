//! The one way that an operation gets into a stream.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anygpu_check::Purpose;

use crate::stream::Work;
use crate::variables::Serial;
use crate::{Operation, Result, Runtime, Stream};

impl Runtime {
    /// Queues an operation, or makes it a node if the stream is being captured.
    pub fn submit(&self, stream: &Arc<Stream>, operation: Operation) -> Result<()> {
        if self.captures.includes(stream)? {
            return self.capture(stream, operation);
        }
        self.submit_uncaptured(stream, operation)
    }

    /// Queues an operation, also if the stream is being captured.
    pub fn submit_uncaptured(&self, stream: &Arc<Stream>, operation: Operation) -> Result<()> {
        stream.device.health()?;
        let serial = match operation {
            Operation::Kernel(_) => self.platform.variables.kernels,
            Operation::Copy(_) | Operation::Fill(_) => self.platform.variables.copies,
            _ => Serial::default(),
        };
        if serial.before {
            self.wait_for_streams(stream, true)?;
        }
        self.enqueue(stream, operation)?;
        if serial.after { self.wait_for_streams(stream, false) } else { Ok(()) }
    }

    pub(crate) fn enqueue(&self, stream: &Arc<Stream>, operation: Operation) -> Result<()> {
        self.note_visits(stream, &operation);
        match operation {
            // An executable graph lists a child's nodes after it.
            Operation::Empty | Operation::Child(_) => Ok(()),
            Operation::Kernel(launch) => {
                launch.function.require_host_services()?;
                self.diagnostics().count_launch()?;
                stream.enqueue(Work::Kernel(launch))
            }
            Operation::Copy(transfer) => stream.enqueue(Work::Copy(transfer, None)),
            Operation::Fill(fill) => stream.enqueue(Work::Fill(fill)),
            Operation::Host(function) => stream.enqueue(Work::Host(function)),
            Operation::Values(values) => values.iter().try_for_each(|&value| stream.enqueue(Work::Value(value))),
            Operation::Record(event) => event.record(stream),
            Operation::Wait(event) => event.hold(stream),
            Operation::Allocate(memory) => {
                stream.enqueue_as(Purpose::Allocation(memory.address()), Work::Always(memory.allocate()?))
            }
            Operation::Free(memory) => {
                stream.enqueue_as(Purpose::Free(memory.address()), Work::always(memory.retire()?))
            }
            Operation::Release(address) => {
                stream.enqueue_as(Purpose::Free(address), Work::always(self.retire(&self.freeable(address)?)?))
            }
        }
    }

    /// Notes that a stream is about to use another device's memory, so that freeing it waits for that stream too.
    fn note_visits(&self, stream: &Stream, operation: &Operation) {
        let places = match operation {
            Operation::Copy(transfer) => transfer.places.as_ref().map_or(&[][..], |places| places),
            Operation::Fill(fill) => fill.place.as_slice(),
            _ => &[],
        };
        let foreign = places.iter().filter(|place| place.device.is_some_and(|owner| owner != stream.device.ordinal));
        for allocation in foreign.filter_map(|place| self.allocations.find(place.region.address)) {
            allocation.visited.store(true, Relaxed);
        }
    }
}

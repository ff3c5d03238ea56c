//! One of the driver's streams, with its copies and fills.

use std::any::Any;
use std::sync::Arc;

use anygpu_session::costs::Cost;

use super::card::{Card, Described};
use super::driver::{Driver, Handle, NON_BLOCKING, RowCopy, Rows, Status};
use super::marker::CudaMarker;
use super::memory::{Buffer, Memory};
use super::module::{CudaKernel, CudaModule};
use super::pieces::{Fill, fills, runs};
use crate::costs::{self, Stopwatch};
use crate::{Address, Error, Extent, Launch, Marker, Module, Pitched, Placement, Queue, Result};

pub struct CudaQueue {
    pub card: &'static Card,
    pub stream: Handle,
    pub memory: Arc<Memory>,
    pub placement: Placement,
    /// For the kernels that read their arguments from memory. The stream's order lets them all use one.
    pub dispatch: Option<Buffer>,
    pub launched: u64,
    /// The distinct kernels that were launched since the queue was last finished.
    pub running: Vec<(Arc<CudaKernel>, Arc<dyn Module>)>,
}

impl CudaQueue {
    pub fn new(memory: &Arc<Memory>, device: usize) -> Result<Self> {
        let placement = Placement::Device(device);
        let (card, mut stream) = (memory.card(placement), 0);
        // SAFETY: a valid place to write to.
        card.call("make a stream", |driver| unsafe { (driver.create_stream)(&mut stream, NON_BLOCKING) })?;
        Ok(Self { card, stream, memory: memory.clone(), placement, dispatch: None, launched: 0, running: Vec::new() })
    }

    /// As [`Card::call`], naming this queue's kernels if the call brings news of a fault.
    pub fn call(&self, purpose: &str, call: impl FnOnce(&Driver) -> Status) -> Result<()> {
        self.card.enter()?;
        match call(self.card.driver) {
            Status::SUCCESS => Ok(()),
            failure => self.card.check_after(&self.suspects(), purpose, failure),
        }
    }

    /// The kernels to which a fault may be due.
    fn suspects(&self) -> Vec<Arc<Described>> {
        self.running.iter().map(|(kernel, _)| kernel.described.clone()).collect()
    }

    /// Starts a copy. The driver takes what it needs of the program's own memory before it returns.
    pub fn send(&self, to: Address, bytes: &[u8]) -> Result<()> {
        // SAFETY: the source is as long as is said, and the driver checks the destination.
        self.call("copy", |driver| unsafe {
            (driver.copy)(to, bytes.as_ptr() as Address, bytes.len() as u64, self.stream)
        })
    }

    /// Waits for the kernel, and first for earlier work, which must not count against it.
    fn run_timed(&mut self, launch: &Launch) -> Result<()> {
        self.finish()?;
        let stopwatch = Stopwatch::start_if_wanted();
        let outcome = self.start(launch).and_then(|()| self.finish());
        let module = (launch.module.as_ref() as &dyn Any).downcast_ref::<CudaModule>();
        if let Some((stopwatch, module)) = stopwatch.zip(module) {
            let cost = Cost { card_launches: 1, ..stopwatch.launch() };
            costs::add(&module.code.source(launch.kernel).name(), cost);
        }
        outcome
    }
}

impl Queue for CudaQueue {
    unsafe fn copy(&mut self, to: Pitched, from: Pitched, extent: Extent) -> Result<()> {
        let row_bytes = extent.row_bytes;
        runs([to, from], extent).try_for_each(|(rows, [(to, to_pitch), (from, from_pitch)])| {
            let copy = RowCopy { from: Rows::new(from, from_pitch), to: Rows::new(to, to_pitch), row_bytes, rows };
            // SAFETY: the caller vouches for both regions.
            self.call("copy", |driver| unsafe {
                if rows == 1 {
                    (driver.copy)(to, from, row_bytes, self.stream)
                } else {
                    (driver.copy_rows)(&copy, self.stream)
                }
            })
        })
    }

    unsafe fn fill(&mut self, to: Pitched, pattern: &[u8], extent: Extent) -> Result<()> {
        let stream = self.stream;
        fills(to, pattern, extent).try_for_each(|Fill { to, pitch, pattern, width, rows }| {
            // SAFETY: the caller vouches for the region.
            self.call("fill memory", |driver| unsafe {
                match *pattern {
                    [a, b, c, d] => (driver.fill_32)(to, pitch, u32::from_le_bytes([a, b, c, d]), width, rows, stream),
                    [a, b] => (driver.fill_16)(to, pitch, u16::from_le_bytes([a, b]), width, rows, stream),
                    _ => (driver.fill_8)(to, pitch, pattern[0], width, rows, stream),
                }
            })
        })
    }

    fn launch(&mut self, launch: &Launch) -> Result<()> {
        if costs::are_wanted() { self.run_timed(launch) } else { self.start(launch) }
    }

    fn finish(&mut self) -> Result<()> {
        // SAFETY: the stream is this queue's.
        let outcome = self.call("finish its work", |driver| unsafe { (driver.synchronize_stream)(self.stream) });
        self.running.clear();
        // A program that has seen its work end may exit while the stream's thread is still here.
        match outcome {
            Err(Error::Unavailable(_)) if self.card.is_gone() => Ok(()),
            outcome => outcome,
        }
    }

    fn mark(&mut self) -> Result<Option<Box<dyn Marker>>> {
        let mut event = 0;
        // SAFETY: a valid place to write to.
        self.call("make an event", |driver| unsafe { (driver.create_event)(&mut event, 0) })?;
        let marker = CudaMarker::adopt(self.card, event, self.suspects());
        // SAFETY: the event is new, and the stream is this queue's.
        self.call("record an event", |driver| unsafe { (driver.record_event)(event, self.stream) })?;
        Ok(Some(Box::new(marker)))
    }

    fn wait_for(&mut self, marker: &dyn Marker) -> Result<()> {
        let event = CudaMarker::of(marker).event;
        // SAFETY: the stream is this queue's, and the driver lets the event be destroyed before the wait ends.
        self.call("wait for an event", |driver| unsafe { (driver.wait_for_event)(self.stream, event, 0) })
    }
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        self.finish().ok();
        // SAFETY: the stream is this queue's.
        self.call("end a stream", |driver| unsafe { (driver.destroy_stream)(self.stream) }).ok();
    }
}

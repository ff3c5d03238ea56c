//! Events: points in a stream that the host and other streams can wait for and time.

use std::sync::{Arc, Weak};

use anygpu_backend as backend;
use anygpu_check as check;
use parking_lot::Mutex;

use crate::exit::{self, Purpose};
use crate::graph::CapturedPoint;
use crate::sharing::{Record, SharedEvent};
use crate::stream::{StreamFence, Work};
use crate::{CaptureMode, CaptureStatus, Error, Handle, Operation, Result, Runtime, Soname, Stream, thread};

pub struct Event {
    pub handle: Handle<Event>,
    pub(crate) device: usize,
    timed: bool,
    state: Mutex<State>,
    /// If other processes may hold it.
    pub(crate) shared: Option<SharedEvent>,
}

#[derive(Clone, Default)]
struct State {
    /// Of the latest record that was not captured.
    fence: Option<Arc<StreamFence>>,
    /// That of a shared event's record, or else 0.
    number: u64,
    /// Where the program last recorded it.
    stream: Weak<Stream>,
    /// If that was in a capture.
    point: Option<CapturedPoint>,
}

impl Event {
    pub(crate) fn record(&self, stream: &Arc<Stream>) -> Result<()> {
        let mut number = 0;
        if let Some(shared) = &self.shared {
            let record = shared.record();
            number = record.number;
            if stream.is_idle() {
                stream.note_done(true);
                record.finish();
            } else {
                stream.enqueue_as(check::Purpose::Host, Work::always(move || record.finish()))?;
            }
        }
        let fence = stream.mark()?;
        let mut state = self.state.lock();
        (state.fence, state.number) = (Some(fence), number);
        Ok(())
    }

    /// Holds a stream's later work back until the latest record is done.
    pub(crate) fn hold(&self, stream: &Arc<Stream>) -> Result<()> {
        let Some(record) = self.shared_record() else {
            return self.fence().map_or(Ok(()), |fence| stream.wait_for(fence));
        };
        if record.is_done() {
            return Ok(());
        }
        let wait = move || if record.wait() { Ok(()) } else { Err(backend::Error::Trap(Record::ORPHANED.into())) };
        stream.enqueue_as(check::Purpose::Host, Work::Always(Box::new(wait)))
    }

    /// The latest record of an event between processes, unless that is this one's own, which has a fence.
    fn shared_record(&self) -> Option<Record> {
        let own = self.state.lock().number;
        self.shared.as_ref().map(SharedEvent::latest).filter(|latest| latest.number != own)
    }

    fn fence(&self) -> Option<Arc<StreamFence>> {
        self.state.lock().fence.clone()
    }
}

impl Runtime {
    pub fn create_event(&self, timed: bool) -> Handle<Event> {
        self.add_event(timed, None)
    }

    /// One that can be exported, if the back end allows that.
    pub fn create_shared_event(&self) -> Result<Handle<Event>> {
        let shared = self.current_device().can_share().then(|| self.event_pages.new_event()).transpose()?;
        Ok(self.add_event(false, shared))
    }

    pub(crate) fn add_event(&self, timed: bool, shared: Option<SharedEvent>) -> Handle<Event> {
        let handle = Handle::fresh();
        let device = self.current_device().ordinal;
        let event = Event { handle, device, timed, state: Mutex::default(), shared };
        self.events.insert(handle, Arc::new(event)).handle
    }

    pub fn destroy_event(&self, handle: Handle<Event>) -> Result<()> {
        Error::InvalidHandle.unless(handle != Handle::NULL)?;
        self.events.remove(handle).map(drop).map_err(|_| Error::ContextIsDestroyed)
    }

    /// In a capture, an `external` record or wait becomes a node, and any other only shapes the edges.
    pub fn record_event(&self, stream: &Arc<Stream>, event: Arc<Event>, external: bool) -> Result<()> {
        let is_captured = self.captures.status(stream) == CaptureStatus::Active;
        let point = is_captured.then(|| self.captures.point(stream)).transpose()?;
        let mut state = event.state.lock();
        // An invalidated stream still counts an event that it has captured as its own.
        let earlier =
            state.point.take().filter(|earlier| earlier.stream == stream.id && self.captures.is_open(earlier));
        (state.stream, state.point) = (Arc::downgrade(stream), point.or(earlier));
        drop(state);
        if is_captured {
            return if external { self.capture(stream, Operation::Record(event)) } else { Ok(()) };
        }
        Error::InvalidHandle.unless(event.device == stream.device.ordinal)?;
        self.submit_uncaptured(stream, Operation::Record(event))
    }

    pub fn wait_event(&self, stream: &Arc<Stream>, event: Arc<Event>, external: bool, soname: Soname) -> Result<()> {
        if external {
            return self.submit(stream, Operation::Wait(event));
        }
        match self.place_of(&event) {
            (_, Some(_)) if stream.is_null() => return Error::InvalidHandle.unless(soname >= Soname::V7),
            (_, Some(point)) => {
                self.captures.join(stream, &point);
                return Ok(());
            }
            (Some(recorder), None) => {
                Error::StreamCaptureIsolation.unless(self.captures.status(&recorder) != CaptureStatus::Active)?;
            }
            (None, None) => {}
        }
        // A capture takes no edge from work outside it. The stream itself waits.
        self.submit_uncaptured(stream, Operation::Wait(event))
    }

    /// The stream that it was last recorded in, and the point, if that was in a capture. Both end with the capture.
    fn place_of(&self, event: &Event) -> (Option<Arc<Stream>>, Option<CapturedPoint>) {
        let State { stream, point, .. } = event.state.lock().clone();
        match point {
            Some(point) if !self.captures.is_open(&point) => (None, None),
            point => (stream.upgrade().filter(|stream| !stream.is_null()), point),
        }
    }

    /// `waits` says whether the host would wait for it, and not only ask after it.
    fn forbid_observing(&self, event: &Event, waits: bool, soname: Soname) -> Result<()> {
        match self.place_of(event) {
            (Some(stream), _) if soname < Soname::V7 => {
                self.captures.forbid_observing(stream.id)?;
                return if waits { self.captures.forbid_stream_query(&stream) } else { Ok(()) };
            }
            (None, _) if soname < Soname::V7 => return Ok(()),
            (_, Some(point)) => self.captures.forbid_observing(point.stream)?,
            (_, None) => {}
        }
        match thread::CAPTURE_MODE.get() {
            CaptureMode::Relaxed => Ok(()),
            CaptureMode::ThreadLocal => self.captures.forbid_in_threads_captures(),
            CaptureMode::Global => {
                self.captures.forbid_in_global_captures().and_then(|()| self.captures.forbid_in_threads_captures())
            }
        }
    }

    pub fn query_event(&self, event: &Event, soname: Soname) -> Result<()> {
        self.forbid_observing(event, false, soname)?;
        let fence = event.fence();
        let done = match event.shared_record() {
            Some(record) if record.is_orphaned() => return Err(Record::orphaned()),
            Some(record) => record.is_done(),
            None => fence.as_ref().is_none_or(|fence| fence.is_passed()),
        };
        self.devices[event.device].note_passed(fence.as_ref().filter(|_| done));
        self.devices[event.device].health()?;
        Error::NotReady.unless(done)
    }

    pub fn synchronize_event(&self, event: &Event, soname: Soname) -> Result<()> {
        self.forbid_observing(event, true, soname)?;
        let fence = event.fence();
        match event.shared_record() {
            Some(record) if record.wait() => {}
            Some(_) => return Err(Record::orphaned()),
            None => exit::wait(fence.as_slice(), Purpose::Results)?,
        }
        let device = &self.devices[event.device];
        device.note_passed(fence.as_ref());
        device.capacity.release_past_thresholds();
        device.health()
    }

    /// It is negative if `stop` came first.
    pub fn elapsed_milliseconds(&self, start: &Event, stop: &Event) -> Result<f32> {
        Error::InvalidHandle.unless(start.timed && stop.timed && start.device == stop.device)?;
        let (start, stop) = start.fence().zip(stop.fence()).ok_or(Error::InvalidHandle)?;
        let milliseconds = stop.milliseconds_since(&start)?;
        for fence in [start, stop] {
            self.current_device().note_passed(Some(&fence));
        }
        Ok(milliseconds)
    }
}

//! Making events, recording them and waiting for them, in captures and outside.

use std::sync::Arc;

use crate::graph::{CAPTURE_MODE, CapturedPoint};
use crate::sharing::{Record, SharedEvent};
use crate::stream::exit::{self, Purpose};
use crate::{CaptureMode, CaptureStatus, Error, Event, Handle, Operation, Result, Runtime, Soname, Stream};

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
        let event = Event::new(self.current_device().ordinal, timed, shared);
        self.events.insert(event.handle, Arc::new(event)).handle
    }

    pub fn destroy_event(&self, handle: Handle<Event>) -> Result<()> {
        Error::InvalidHandle.unless(handle != Handle::NULL)?;
        self.captures.forget_event(handle);
        self.events.remove(handle).map(drop).map_err(|_| Error::ContextIsDestroyed)
    }

    /// In a capture, an `external` record or wait becomes a node, and any other only shapes the edges.
    pub fn record_event(&self, stream: &Arc<Stream>, event: Arc<Event>, external: bool) -> Result<()> {
        let is_captured = self.captures.status(stream) == CaptureStatus::Active;
        let point = is_captured.then(|| self.captures.point(stream)).transpose()?;
        let mut recorder = event.recorder.lock();
        *recorder = Arc::downgrade(stream);
        self.captures.note_record(event.handle, stream, point);
        drop(recorder);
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
        let recorder = event.recorder.lock();
        match self.captures.point_of(event.handle) {
            Some(point) if !self.captures.is_open(&point) => (None, None),
            point => (recorder.upgrade().filter(|stream| !stream.is_null()), point),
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
        match CAPTURE_MODE.get() {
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

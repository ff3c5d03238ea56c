//! Events: points in a stream that the host and other streams can wait for and time.

use std::sync::{Arc, Weak};

use anygpu_backend as backend;
use anygpu_check as check;
use parking_lot::Mutex;

use crate::sharing::{Record, SharedEvent};
use crate::stream::{StreamFence, Work};
use crate::{Handle, Result, Stream};

pub struct Event {
    pub handle: Handle<Event>,
    pub(crate) device: usize,
    pub(crate) timed: bool,
    /// Where the program last recorded it, in a capture or not.
    pub(crate) recorder: Mutex<Weak<Stream>>,
    state: Mutex<State>,
    /// If other processes may hold it.
    pub(crate) shared: Option<SharedEvent>,
}

#[derive(Default)]
struct State {
    /// Of the latest record that was not captured.
    fence: Option<Arc<StreamFence>>,
    /// That of a shared event's record, or else 0.
    number: u64,
}

impl Event {
    pub(crate) fn new(device: usize, timed: bool, shared: Option<SharedEvent>) -> Self {
        Self { handle: Handle::fresh(), device, timed, recorder: Mutex::default(), state: Mutex::default(), shared }
    }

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
    pub(crate) fn shared_record(&self) -> Option<Record> {
        let own = self.state.lock().number;
        self.shared.as_ref().map(SharedEvent::latest).filter(|latest| latest.number != own)
    }

    pub(crate) fn fence(&self) -> Option<Arc<StreamFence>> {
        self.state.lock().fence.clone()
    }
}

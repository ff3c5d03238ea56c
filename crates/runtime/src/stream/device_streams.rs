//! One device's streams, taken together.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::exit::{self, Purpose};
use super::{Stream, StreamFence, StreamOptions, Work};
use crate::{Device, Result};

pub(crate) struct DeviceStreams {
    pub(super) device: Arc<Device>,
    pub(super) null: OnceLock<Arc<Stream>>,
    /// Every stream that has unfinished work, and some that just finished theirs.
    pub(super) busy: Mutex<BTreeMap<u64, Arc<Stream>>>,
}

impl DeviceStreams {
    pub fn new(device: &Arc<Device>) -> Arc<Self> {
        Arc::new(Self { device: device.clone(), null: OnceLock::new(), busy: Mutex::default() })
    }

    pub fn create(self: &Arc<Self>, options: StreamOptions) -> Arc<Stream> {
        Stream::new(self, options, false)
    }

    pub fn null_stream(self: &Arc<Self>) -> Arc<Stream> {
        self.null.get_or_init(|| Stream::new(self, StreamOptions::default(), true)).clone()
    }

    pub fn busy(&self) -> Vec<Arc<Stream>> {
        self.busy.lock().values().cloned().collect()
    }

    /// One after the work of each stream that has any.
    pub fn fences(&self) -> Vec<Arc<StreamFence>> {
        self.busy().iter().filter_map(|stream| stream.unfinished()).collect()
    }

    /// Waits for the results of all the work submitted so far.
    pub fn synchronize(&self) -> Result<()> {
        exit::wait(&self.fences(), Purpose::Results).map(|()| self.device.note_done())
    }

    /// Waits for the same work, so that something that it may use can be released.
    pub fn drain(&self) -> Result<()> {
        exit::wait(&self.fences(), Purpose::Release).map(|()| self.device.note_done())
    }

    /// Does work in a stream of its own, and waits for it.
    pub fn run_apart(self: &Arc<Self>, work: Work) -> Result<()> {
        let stream = self.create(StreamOptions { non_blocking: true, ..StreamOptions::default() });
        stream.enqueue(work)?;
        exit::wait(stream.unfinished().as_slice(), Purpose::Results)?;
        stream.note_done(false);
        self.device.health()
    }
}

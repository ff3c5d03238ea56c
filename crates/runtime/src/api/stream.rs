//! Making streams, and waiting for them.

use std::sync::Arc;

use anygpu_check as check;

use super::thread;
use crate::stream::exit::{self, Purpose};
use crate::stream::{DeviceStreams, Work};
use crate::{Device, Error, Handle, Result, Runtime, Soname, Stream, StreamOptions};

impl Runtime {
    pub(crate) fn streams_of(&self, device: &Device) -> &Arc<DeviceStreams> {
        &self.device_streams[device.ordinal]
    }

    pub fn stream(&self, handle: Handle<Stream>) -> Result<Arc<Stream>> {
        let device = self.current_device();
        if handle == Handle::NULL || handle == Stream::LEGACY {
            Ok(self.streams_of(device).null_stream())
        } else if handle == Stream::PER_THREAD {
            Ok(thread::with_lists(|lists| {
                let found = lists.streams.iter().find(|stream| Arc::ptr_eq(&stream.device, device)).cloned();
                found.unwrap_or_else(|| {
                    lists.streams.push_mut(self.streams_of(device).create(Default::default())).clone()
                })
            }))
        } else {
            self.streams.get(handle)
        }
    }

    pub fn create_stream(&self, mut options: StreamOptions) -> Handle<Stream> {
        options.priority = options.priority.clamp(*Stream::PRIORITIES.start(), *Stream::PRIORITIES.end());
        let handle = Handle::fresh();
        self.streams.insert(handle, self.streams_of(self.current_device()).create(options));
        handle
    }

    /// Work that the stream holds still runs.
    pub fn destroy_stream(&self, handle: Handle<Stream>) -> Result<()> {
        Error::InvalidHandle.unless(![Handle::NULL, Stream::LEGACY, Stream::PER_THREAD].contains(&handle))?;
        self.captures.abandon(&self.graphs, &*self.streams.remove(handle)?);
        Ok(())
    }

    pub fn query_stream(&self, stream: &Stream) -> Result<()> {
        self.captures.forbid_stream_query(stream)?;
        let done = if stream.is_null() { stream.is_idle() } else { stream.is_done() };
        if done {
            stream.note_done(stream.is_null());
        }
        stream.device.health()?;
        Error::NotReady.unless(done)
    }

    pub fn synchronize_stream(&self, stream: &Arc<Stream>) -> Result<()> {
        self.captures.forbid_stream_query(stream)?;
        self.wait_for_streams(stream, stream.is_null())?;
        stream.device.capacity.release_past_thresholds();
        Ok(())
    }

    pub(crate) fn wait_for_streams(&self, stream: &Arc<Stream>, with_predecessors: bool) -> Result<()> {
        let others = if with_predecessors { stream.predecessors() } else { Vec::new() };
        let fences: Vec<_> = others.iter().chain([stream]).filter_map(|stream| stream.unfinished()).collect();
        exit::wait(&fences, Purpose::Results)?;
        stream.note_done(with_predecessors);
        stream.device.health()
    }

    /// Does a copy or fill on the calling thread when its turn comes, which spares two thread switches.
    pub(crate) fn run_now(&self, stream: &Arc<Stream>, work: Work) -> Result<()> {
        self.wait_for_streams(stream, true)?;
        let result = stream.run_here(work);
        stream.note_done(false);
        result
    }

    /// The callback runs in stream order, also after a failure, and is told of the device's health.
    pub fn add_callback(
        &self,
        stream: &Arc<Stream>,
        soname: Soname,
        callback: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Result<()> {
        if soname >= Soname::V7 {
            self.captures.forbid_in_own_capture(stream)?;
            if stream.is_null() && self.captures.has_blocking(|_| true) {
                self.forbid_synchronous_call()?;
            }
        }
        self.note_left_out(stream, "a stream's callback");
        let device = stream.device.clone();
        stream.enqueue_as(
            check::Purpose::Host,
            Work::always(move || {
                let health = device.health();
                if let Err(error) = health {
                    device.platform.diagnostics.failures.told(error);
                }
                callback(health);
            }),
        )
    }
}

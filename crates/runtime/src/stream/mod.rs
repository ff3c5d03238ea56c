//! Streams, and the order among them.
//!
//! A device's null stream and its blocking streams wait for each other's earlier work. That is arranged here, with
//! fences, when work is submitted. Each stream's own queue and thread are in [`worker`].

mod checked;
mod fence;
mod values;
mod work;
mod worker;

use std::collections::BTreeMap;
use std::sync::Arc;

use anygpu_check as check;
use parking_lot::Mutex;

pub(crate) use fence::StreamFence;
pub use values::{Comparison, ValueAction, ValueOperation};
pub(crate) use work::Work;

use crate::exit::{self, Purpose};
use crate::{Device, Error, Function, Handle, Result, Runtime, Soname, thread};

/// Launch attributes of a stream or kernel node, by id. They change no result, but a program can read them back.
pub type Attributes = BTreeMap<u32, [u8; 64]>;

#[derive(Clone, Default)]
pub struct StreamOptions {
    /// Whether it ignores the null stream.
    pub non_blocking: bool,
    pub priority: i32,
    /// One bit for each compute unit, or empty for all. Like the priority, it changes no result.
    pub compute_units: Vec<u32>,
}

pub struct Stream {
    pub id: u64,
    pub device: Arc<Device>,
    pub options: StreamOptions,
    attributes: Mutex<Attributes>,
    is_null: bool,
    backlog: worker::Backlog,
    family: Arc<Family>,
    /// The streams that run the parallel branches of graphs that are launched in this one.
    branches: Mutex<Vec<Arc<Stream>>>,
    /// The kernel that it runs now.
    pub(crate) running: Mutex<Option<Arc<Function>>>,
}

/// What a stream shares with its branches.
struct Family {
    /// The stream's.
    id: u64,
    /// AMD's runtime calls host functions from one thread, so those of a graph's branches never overlap.
    host_turn: Mutex<()>,
}

impl Stream {
    pub const LEGACY: Handle<Self> = Handle::from_bits(1);
    pub const PER_THREAD: Handle<Self> = Handle::from_bits(2);
    /// From the greatest priority to the least.
    pub const PRIORITIES: std::ops::RangeInclusive<i32> = -1..=1;

    fn new(device: &Arc<Device>, options: StreamOptions, is_null: bool) -> Arc<Self> {
        let id = crate::track::fresh();
        let stream = Self::of_family(id, Arc::new(Family { id, host_turn: Mutex::default() }), device);
        Self { options, is_null, ..stream }.announced()
    }

    fn of_family(id: u64, family: Arc<Family>, device: &Arc<Device>) -> Self {
        Self {
            id,
            device: device.clone(),
            options: StreamOptions { non_blocking: true, ..StreamOptions::default() },
            attributes: Mutex::default(),
            is_null: false,
            backlog: worker::Backlog::default(),
            family,
            branches: Mutex::default(),
            running: Mutex::default(),
        }
    }

    /// Names its track in any trace.
    fn announced(self) -> Arc<Self> {
        if let Some(trace) = &self.device.platform.diagnostics.trace {
            let stream = match self.id {
                _ if self.is_null => "null stream".into(),
                id if id == self.family.id => format!("stream {id}"),
                id => format!("graph branch {id}"),
            };
            trace.name_track(self.id, &format!("device {}, {stream}", self.device.ordinal));
        }
        Arc::new(self)
    }

    /// That many streams to run beside this one. They are the same ones each time, and no other stream's.
    pub(crate) fn branches(&self, count: usize) -> Vec<Arc<Self>> {
        let mut branches = self.branches.lock();
        while branches.len() < count {
            branches.push(Self::of_family(crate::track::fresh(), self.family.clone(), &self.device).announced());
        }
        branches[..count].to_vec()
    }

    pub fn attributes<T>(&self, action: impl FnOnce(&mut Attributes) -> T) -> T {
        action(&mut self.attributes.lock())
    }

    pub(crate) fn is_null(&self) -> bool {
        self.is_null
    }

    /// Whether it takes turns with the null stream.
    pub(crate) fn is_blocking(&self) -> bool {
        !self.is_null && !self.options.non_blocking
    }

    /// The other streams whose work so far comes before this one's next.
    fn predecessors(&self) -> Vec<Arc<Stream>> {
        if self.is_null {
            self.device.busy_streams.lock().values().filter(|stream| stream.is_blocking()).cloned().collect()
        } else {
            let null = self.device.null_stream.get().filter(|null| self.is_blocking() && !null.backlog.is_done());
            null.into_iter().cloned().collect()
        }
    }

    /// Whether work submitted now could start at once.
    pub(crate) fn is_idle(&self) -> bool {
        self.backlog.is_done() && self.predecessors().iter().all(|stream| stream.backlog.is_done())
    }

    pub(crate) fn enqueue(self: &Arc<Self>, work: Work) -> Result<()> {
        self.start_checked(work, |work| {
            let turns: Vec<_> = self.predecessors().iter().filter_map(|stream| stream.unfinished()).collect();
            self.push(turns, work)
        })
    }

    /// Does work on the calling thread. Its turn has come.
    pub(crate) fn run_here(&self, work: Work) -> Result<()> {
        self.start_checked(work, |work| self.device.with_queue(|queue| work.run(self, queue)))
    }

    pub(crate) fn wait_for(self: &Arc<Self>, fence: Arc<StreamFence>) -> Result<()> {
        self.note_following(fence.clock.as_ref());
        if fence.is_passed() { Ok(()) } else { self.enqueue(Work::Wait(fence)) }
    }

    /// Holds its later work back until that of `other` so far is done.
    pub(crate) fn follow(self: &Arc<Self>, other: &Arc<Self>) -> Result<()> {
        self.note_following(other.clock().as_ref());
        if other.is_idle() { Ok(()) } else { self.wait_for(other.mark()?) }
    }

    /// A new fence for an event, after everything so far.
    pub(crate) fn mark(self: &Arc<Self>) -> Result<Arc<StreamFence>> {
        let fence = StreamFence::new(self, self.clock());
        if !self.is_idle() {
            return self.enqueue(Work::Record(fence.clone())).map(|()| fence);
        }
        if self.device.platform.has_markers {
            // The marker only gives it a time by the back end's clock.
            let mut queue = self.device.take_queue()?;
            fence.leave_to(&mut *queue, &self.device);
            self.device.return_queue(queue);
        }
        fence.signal();
        Ok(fence)
    }
}

impl Device {
    /// Does work in a stream of its own, and waits for it.
    pub(crate) fn run_apart(self: &Arc<Self>, work: Work) -> Result<()> {
        let stream = Stream::new(self, StreamOptions { non_blocking: true, ..StreamOptions::default() }, false);
        stream.enqueue(work)?;
        exit::wait(stream.unfinished().as_slice(), Purpose::Results)?;
        stream.note_done(false);
        self.health()
    }

    pub fn null_stream(self: &Arc<Self>) -> Arc<Stream> {
        self.null_stream.get_or_init(|| Stream::new(self, StreamOptions::default(), true)).clone()
    }
}

impl Runtime {
    pub fn stream(&self, handle: Handle<Stream>) -> Result<Arc<Stream>> {
        let device = self.current_device();
        if handle == Handle::NULL || handle == Stream::LEGACY {
            Ok(device.null_stream())
        } else if handle == Stream::PER_THREAD {
            Ok(thread::with_lists(|lists| {
                let found = lists.streams.iter().find(|stream| Arc::ptr_eq(&stream.device, device)).cloned();
                found.unwrap_or_else(|| lists.streams.push_mut(Stream::new(device, Default::default(), false)).clone())
            }))
        } else {
            self.streams.get(handle)
        }
    }

    pub fn create_stream(&self, mut options: StreamOptions) -> Handle<Stream> {
        options.priority = options.priority.clamp(*Stream::PRIORITIES.start(), *Stream::PRIORITIES.end());
        let handle = Handle::fresh();
        self.streams.insert(handle, Stream::new(self.current_device(), options, false));
        handle
    }

    /// Work that the stream holds still runs.
    pub fn destroy_stream(&self, handle: Handle<Stream>) -> Result<()> {
        Error::InvalidHandle.unless(![Handle::NULL, Stream::LEGACY, Stream::PER_THREAD].contains(&handle))?;
        self.abandon_capture(&*self.streams.remove(handle)?);
        Ok(())
    }

    pub fn query_stream(&self, stream: &Stream) -> Result<()> {
        self.captures.forbid_stream_query(stream)?;
        let done = if stream.is_null { stream.is_idle() } else { stream.backlog.is_done() };
        if done {
            stream.note_done(stream.is_null);
        }
        stream.device.health()?;
        Error::NotReady.unless(done)
    }

    pub fn synchronize_stream(&self, stream: &Arc<Stream>) -> Result<()> {
        self.captures.forbid_stream_query(stream)?;
        self.wait_for_streams(stream, stream.is_null)?;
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
            if stream.is_null && self.captures.has_blocking(|_| true) {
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

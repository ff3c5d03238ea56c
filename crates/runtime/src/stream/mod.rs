//! Streams, and the order among them.
//!
//! A device's null stream and its blocking streams wait for each other's earlier work. That is arranged here, with
//! fences, when work is submitted. Each stream's own queue and thread are in [`worker`].

mod checked;
mod device_streams;
pub(crate) mod exit;
mod fence;
mod values;
mod work;
mod worker;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use device_streams::DeviceStreams;
pub(crate) use fence::StreamFence;
pub use values::{Comparison, ValueAction, ValueOperation};
pub use work::HostFunction;
pub(crate) use work::Work;

use crate::{Device, Function, Handle, Result};

thread_local! {
    /// The id of the stream whose work this thread does, or a branch of whose work.
    static SERVING: Cell<Option<u64>> = const { Cell::new(None) };
}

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
    siblings: Arc<DeviceStreams>,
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

    fn new(siblings: &Arc<DeviceStreams>, options: StreamOptions, is_null: bool) -> Arc<Self> {
        let id = crate::track::fresh();
        let stream = Self::of_family(id, Arc::new(Family { id, host_turn: Mutex::default() }), siblings);
        Self { options, is_null, ..stream }.announced()
    }

    fn of_family(id: u64, family: Arc<Family>, siblings: &Arc<DeviceStreams>) -> Self {
        Self {
            id,
            device: siblings.device.clone(),
            options: StreamOptions { non_blocking: true, ..StreamOptions::default() },
            attributes: Mutex::default(),
            is_null: false,
            backlog: worker::Backlog::default(),
            siblings: siblings.clone(),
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
            branches.push(Self::of_family(crate::track::fresh(), self.family.clone(), &self.siblings).announced());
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
    pub(crate) fn predecessors(&self) -> Vec<Arc<Stream>> {
        if self.is_null {
            self.siblings.busy.lock().values().filter(|stream| stream.is_blocking()).cloned().collect()
        } else {
            let null = self.siblings.null.get().filter(|null| self.is_blocking() && !null.is_done());
            null.into_iter().cloned().collect()
        }
    }

    /// Whether its own work so far is done.
    pub(crate) fn is_done(&self) -> bool {
        self.backlog.is_done()
    }

    /// Whether work submitted now could start at once.
    pub(crate) fn is_idle(&self) -> bool {
        self.is_done() && self.predecessors().iter().all(|stream| stream.is_done())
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

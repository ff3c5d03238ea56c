//! Stream capture: work submitted to a stream becomes nodes of a graph.
//!
//! A capture begins in its origin stream. Another stream joins by waiting for an event recorded in it. Each member has
//! a frontier: the nodes that its next node will depend on.
//!
//! As on AMD's runtime, it is a stream that is invalidated and not its capture, and a capture that fails to end leaves
//! its streams as they were.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::{Graph, Node};
use crate::{Address, Device, Error, Handle, Operation, Pool, Result, Runtime, Soname, Stream, thread};

/// Which captures forbid a thread the calls that a graph could not repeat, such as `hipMalloc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureMode {
    /// Its own, and other threads' global ones.
    Global,
    ThreadLocal,
    Relaxed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CaptureStatus {
    #[default]
    None,
    Active,
    Invalidated,
}

/// Of an active capture.
pub struct CaptureInfo {
    pub id: u64,
    pub graph: Handle<Graph>,
    /// Valid until the stream's next change.
    pub frontier: *const [Handle<Node>],
}

/// Where an event was recorded in a capture.
#[derive(Clone)]
pub(crate) struct CapturedPoint {
    capture: Capture,
    /// The stream's id.
    pub stream: u64,
    frontier: Vec<Handle<Node>>,
}

#[derive(Clone, Copy, PartialEq)]
struct Capture {
    id: Handle<Capture>,
    graph: Handle<Graph>,
}

struct Origin {
    /// Whether the graph is the program's, and not made for this capture.
    borrowed: bool,
    mode: CaptureMode,
    thread: u64,
    /// After a failed end, it no longer forbids any call.
    failed_to_end: bool,
}

impl Origin {
    /// Whether it is global, or this thread's own and not relaxed.
    fn is_strict(&self) -> bool {
        self.mode == CaptureMode::Global || self.mode == CaptureMode::ThreadLocal && self.thread == this_thread()
    }
}

struct Member {
    stream: Arc<Stream>,
    capture: Capture,
    origin: Option<Origin>,
    invalidated: bool,
    frontier: Vec<Handle<Node>>,
    /// Nodes that the program took off the frontier.
    dropped: Vec<Handle<Node>>,
}

impl Member {
    fn new(stream: &Arc<Stream>, capture: Capture, origin: Option<Origin>) -> Self {
        Self { stream: stream.clone(), capture, origin, invalidated: false, frontier: Vec::new(), dropped: Vec::new() }
    }

    fn widen(&mut self, nodes: &[Handle<Node>]) {
        let mut present: HashSet<_> = self.frontier.iter().copied().collect();
        self.frontier.extend(nodes.iter().filter(|&&node| present.insert(node)));
    }

    fn is_origin_where(&self, condition: impl Fn(&Origin) -> bool) -> bool {
        self.origin.as_ref().is_some_and(|origin| !origin.failed_to_end && condition(origin))
    }
}

/// By the stream's id.
type Members = HashMap<u64, Member>;

fn active<'a>(members: &'a mut Members, stream: &Stream) -> Result<&'a mut Member> {
    let member = members.get_mut(&stream.id).ok_or(Error::IllegalState)?;
    Error::StreamCaptureInvalidated.unless(!member.invalidated)?;
    Ok(member)
}

fn this_thread() -> u64 {
    crate::track::of_this_thread(drop)
}

#[derive(Default)]
pub(crate) struct Captures {
    members: Mutex<Members>,
    /// Spares every launch the lock while nothing is being captured.
    any: AtomicBool,
}

impl Captures {
    fn if_any<T: Default>(&self, action: impl FnOnce(&mut Members) -> T) -> T {
        if self.any.load(Relaxed) { action(&mut self.members.lock()) } else { T::default() }
    }

    pub fn status(&self, stream: &Stream) -> CaptureStatus {
        self.if_any(|members| match members.get(&stream.id) {
            None => CaptureStatus::None,
            Some(member) if member.invalidated => CaptureStatus::Invalidated,
            Some(_) => CaptureStatus::Active,
        })
    }

    /// Whether work about to be submitted to the stream is to be captured.
    pub fn includes(&self, stream: &Stream) -> Result<bool> {
        let status = self.status(stream);
        Error::StreamCaptureInvalidated.unless(status != CaptureStatus::Invalidated)?;
        Ok(status == CaptureStatus::Active)
    }

    /// Whether a stream that takes turns with the null stream is being captured, on a device that is `wanted`.
    pub fn has_blocking(&self, wanted: impl Fn(&Device) -> bool) -> bool {
        let counts =
            |member: &Member| !member.invalidated && member.stream.is_blocking() && wanted(&member.stream.device);
        self.if_any(|members| members.values().any(counts))
    }

    /// If a call breaks any stream's capture, all such streams are invalidated and the call fails.
    fn invalidate(&self, error: Error, is_broken: impl Fn(&Member) -> bool) -> Result<()> {
        let count = self.if_any(|members| {
            let broken = members.values_mut().filter(|member| is_broken(member));
            broken.map(|member| member.invalidated = true).count()
        });
        error.unless(count == 0)
    }

    /// AMD's runtime lets a synchronous call break every capture, whatever its device, stream flags or mode.
    pub fn forbid_all(&self, error: Error) -> Result<()> {
        self.invalidate(error, |member| member.is_origin_where(|_| true))
    }

    /// The host cannot wait for a stream that is captured. Waiting for any other but the null one is an unsafe call.
    pub fn forbid_stream_query(&self, stream: &Stream) -> Result<()> {
        if stream.is_null() {
            return Ok(());
        }
        self.forbid_in_own_capture(stream)?;
        if thread::CAPTURE_MODE.get() == CaptureMode::Relaxed {
            return Ok(());
        }
        self.forbid_in_global_captures().and_then(|()| self.forbid_in_threads_captures())
    }

    /// Refuses what a capture cannot take, if the stream is in one.
    pub fn forbid_in_own_capture(&self, stream: &Stream) -> Result<()> {
        self.invalidate(Error::StreamCaptureUnsupported, |member| member.stream.id == stream.id)
    }

    /// The host cannot look at an event of a stream that is captured.
    pub fn forbid_observing(&self, stream: u64) -> Result<()> {
        self.invalidate(Error::CapturedEvent, |member| member.stream.id == stream && !member.invalidated)
    }

    pub fn forbid_unsafe_call(&self) -> Result<()> {
        match thread::CAPTURE_MODE.get() {
            CaptureMode::Relaxed => Ok(()),
            CaptureMode::ThreadLocal => self.forbid_in_threads_captures(),
            CaptureMode::Global => self.forbid_in_threads_captures().and_then(|()| self.forbid_in_global_captures()),
        }
    }

    pub fn forbid_in_global_captures(&self) -> Result<()> {
        let is_global = |origin: &Origin| origin.mode == CaptureMode::Global;
        self.invalidate(Error::StreamCaptureUnsupported, |member| member.is_origin_where(is_global))
    }

    pub fn forbid_in_threads_captures(&self) -> Result<()> {
        let is_own = |origin: &Origin| origin.mode != CaptureMode::Relaxed && origin.thread == this_thread();
        self.invalidate(Error::StreamCaptureUnsupported, |member| member.is_origin_where(is_own))
    }

    pub fn point(&self, stream: &Stream) -> Result<CapturedPoint> {
        let mut members = self.members.lock();
        let member = active(&mut members, stream)?;
        Ok(CapturedPoint { capture: member.capture, stream: stream.id, frontier: member.frontier.clone() })
    }

    /// Whether its stream has yet to leave that capture.
    pub fn is_open(&self, point: &CapturedPoint) -> bool {
        self.if_any(|members| members.get(&point.stream).is_some_and(|member| member.capture == point.capture))
    }

    /// Makes a stream wait for a point in a capture. Unless it is an origin, it becomes a member of that capture.
    pub fn join(&self, stream: &Arc<Stream>, point: &CapturedPoint) {
        let mut members = self.members.lock();
        let member = members.entry(stream.id).or_insert_with(|| Member::new(stream, point.capture, None));
        if member.origin.is_none() {
            (member.capture, member.invalidated) = (point.capture, false);
        }
        member.widen(&point.frontier);
        self.any.store(true, Relaxed);
    }

    fn remove_where(&self, condition: impl Fn(&Member) -> bool) {
        let mut members = self.members.lock();
        members.retain(|_, member| !condition(member));
        self.any.store(!members.is_empty(), Relaxed);
    }
}

impl Runtime {
    /// Whether work that is submitted to the stream now becomes a node. It fails if the stream is invalidated.
    pub fn is_captured(&self, stream: &Stream) -> Result<bool> {
        self.captures.includes(stream)
    }

    /// Refuses a call that a graph could not repeat, in the captures that forbid this thread such calls.
    pub fn forbid_unsafe_call(&self) -> Result<()> {
        self.captures.forbid_unsafe_call()
    }

    /// From soname 7 on, a device's settings and pools stay as they are during a capture that is not relaxed.
    /// The thread's mode does not matter, and the capture lives on.
    pub fn forbid_setting_in_capture(&self, soname: Soname) -> Result<()> {
        let is_strict =
            |members: &mut Members| members.values().any(|member| member.is_origin_where(Origin::is_strict));
        Error::StreamCaptureUnsupported.unless(soname < Soname::V7 || !self.captures.if_any(is_strict))
    }

    /// Refuses one of the calls that became unsafe with soname 7.
    pub fn forbid_newly_unsafe_call(&self, soname: Soname) -> Result<()> {
        if soname >= Soname::V7 { self.captures.forbid_unsafe_call() } else { Ok(()) }
    }

    /// From soname 7 on, a copy that waits for its stream is refused as that wait is.
    pub fn forbid_waiting_copy(&self, stream: &Stream, soname: Soname) -> Result<()> {
        if soname >= Soname::V7 { self.captures.forbid_stream_query(stream) } else { Ok(()) }
    }

    /// Refuses a copy or fill that names no stream, in any capture.
    pub fn forbid_synchronous_call(&self) -> Result<()> {
        self.captures.forbid_all(Error::StreamCaptureImplicit)
    }

    /// Captures into a new graph, or into the program's after the given nodes.
    pub fn begin_capture(
        &self,
        stream: &Arc<Stream>,
        mode: Result<CaptureMode>,
        into: Option<(Handle<Graph>, &[Handle<Node>])>,
    ) -> Result<()> {
        Error::StreamCaptureUnsupported.unless(!stream.is_null())?;
        let mode = mode?;
        let mut members = self.captures.members.lock();
        Error::IllegalState.unless(members.get(&stream.id).is_none_or(|member| member.invalidated))?;
        let mut store = self.graphs.0.lock();
        let (graph, frontier) = into.unwrap_or_else(|| (store.create(None, stream.device.ordinal), &[]));
        store.check_members(graph, frontier)?;
        let present = store.graph(graph)?.nodes.clone();
        store.graph_mut(graph)?.uncaptured = Some(present);
        let origin = Origin { borrowed: into.is_some(), mode, thread: this_thread(), failed_to_end: false };
        let mut member = Member::new(stream, Capture { id: Handle::fresh(), graph }, Some(origin));
        // After a failed end the old frontier stays, and with it the next node fails.
        member.frontier = members.remove(&stream.id).map_or_else(Vec::new, |old| old.frontier);
        member.widen(frontier);
        members.insert(stream.id, member);
        self.captures.any.store(true, Relaxed);
        Ok(())
    }

    pub fn end_capture(&self, stream: &Stream) -> Result<Handle<Graph>> {
        let mut members = self.captures.members.lock();
        let member = members.get_mut(&stream.id).ok_or(Error::IllegalState)?;
        let origin = member.origin.as_mut().ok_or(Error::StreamCaptureUnmatched)?;
        let is_own = origin.thread == this_thread() && !origin.failed_to_end;
        Error::StreamCaptureWrongThread.unless(is_own || origin.mode == CaptureMode::Relaxed)?;
        origin.failed_to_end = true;
        let (capture, borrowed) = (member.capture, origin.borrowed);
        if member.invalidated {
            drop(members);
            self.graphs.abandon(capture.graph, borrowed);
            return Err(Error::StreamCaptureInvalidated);
        }
        let mut store = self.graphs.0.lock();
        Error::StreamCaptureUnjoined.unless(store.is_joined(capture.graph, &member.frontier, &member.dropped)?)?;
        store.graph_mut(capture.graph)?.uncaptured = None;
        drop((store, members));
        self.captures.remove_where(|member| member.capture == capture);
        Ok(capture.graph)
    }

    /// Takes a stream that is destroyed out of its capture, which ends if that is its origin.
    pub(crate) fn abandon_capture(&self, stream: &Stream) {
        let begun = self.captures.if_any(|members| {
            let member = members.get(&stream.id)?;
            Some((member.capture, member.origin.as_ref()?.borrowed))
        });
        let ended = begun.map(|(capture, _)| capture);
        self.captures.remove_where(|member| member.stream.id == stream.id || Some(member.capture) == ended);
        if let Some((capture, borrowed)) = begun {
            self.graphs.abandon(capture.graph, borrowed);
        }
    }

    pub fn capture_status(&self, stream: &Stream) -> Result<CaptureStatus> {
        Error::StreamCaptureImplicit.unless(!(stream.is_null() && self.captures.has_blocking(|_| true)))?;
        Ok(self.captures.status(stream))
    }

    pub fn capture_info(&self, stream: &Stream) -> Option<CaptureInfo> {
        self.captures.if_any(|members| {
            let Member { capture, frontier, .. } = active(members, stream).ok()?;
            Some(CaptureInfo { id: capture.id.bits(), graph: capture.graph, frontier: frontier.as_slice() })
        })
    }

    /// Adds nodes to a stream's frontier, or puts them in its place.
    pub fn change_frontier(&self, stream: &Stream, nodes: &[Handle<Node>], replace: bool) -> Result<()> {
        let mut members = self.captures.members.lock();
        let member = members.get_mut(&stream.id).ok_or(Error::IllegalState)?;
        let store = self.graphs.0.lock();
        let graph = store.graph(member.capture.graph)?;
        Error::InvalidValue
            .unless(nodes.len() <= graph.nodes.len() && nodes.iter().all(|node| graph.nodes.contains(node)))?;
        if replace {
            member.dropped.append(&mut member.frontier);
        }
        member.widen(nodes);
        Ok(())
    }

    pub(crate) fn capture(&self, stream: &Stream, operation: Operation) -> Result<()> {
        self.capture_node(stream, |graph, after| Ok((self.graphs.add_node(graph, after, operation)?, ())))
    }

    /// The node's memory is open to the same devices as the pool's.
    pub(crate) fn capture_allocation(&self, stream: &Stream, pool: &Pool, bytes: u64) -> Result<Address> {
        let access = self.devices.iter().map(|device| (device.ordinal, pool.access(device))).collect();
        let device = &self.devices[pool.device];
        self.capture_node(stream, |graph, after| self.add_allocation_node(graph, after, device, bytes, access))
    }

    fn capture_node<T>(
        &self,
        stream: &Stream,
        add: impl FnOnce(Handle<Graph>, &[Handle<Node>]) -> Result<(Handle<Node>, T)>,
    ) -> Result<T> {
        let mut members = self.captures.members.lock();
        let member = active(&mut members, stream)?;
        let (node, result) = add(member.capture.graph, &member.frontier)?;
        self.graphs.0.lock().graph_mut(member.capture.graph)?.uncaptured.as_mut().map(|nodes| nodes.remove(&node));
        member.frontier = vec![node];
        Ok(result)
    }

    /// AMD's runtime does some work at once, although its stream is being captured. `what` names it for `--check`.
    pub fn note_left_out(&self, stream: &Stream, what: &str) {
        if self.captures.status(stream) == CaptureStatus::Active {
            self.platform.tell(|checker| checker.left_out_of_capture(what));
        }
    }
}

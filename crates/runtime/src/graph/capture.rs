//! Stream capture: work submitted to a stream becomes nodes of a graph.
//!
//! A capture begins in its origin stream. Another stream joins by waiting for an event recorded in it. Each member has
//! a frontier: the nodes that its next node will depend on.
//!
//! As on AMD's runtime, it is a stream that is invalidated and not its capture, and a capture that fails to end leaves
//! its streams as they were.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::{Graph, Graphs, Node};
use crate::{Device, Error, Event, Handle, Result, Stream};

thread_local! {
    pub(crate) static CAPTURE_MODE: Cell<CaptureMode> = const { Cell::new(CaptureMode::Global) };
}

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
    /// Of the events whose latest record was in a capture, which may have ended.
    points: Mutex<BTreeMap<Handle<Event>, CapturedPoint>>,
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

    /// Whether any capture is global, or this thread's own and not relaxed.
    pub fn has_strict(&self) -> bool {
        self.if_any(|members| members.values().any(|member| member.is_origin_where(Origin::is_strict)))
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
        if CAPTURE_MODE.get() == CaptureMode::Relaxed {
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
        match CAPTURE_MODE.get() {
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

    /// `point` is given if the stream is being captured.
    pub fn note_record(&self, event: Handle<Event>, stream: &Stream, point: Option<CapturedPoint>) {
        let mut points = self.points.lock();
        // An invalidated stream still counts an event that it has captured as its own.
        let earlier = points.remove(&event).filter(|earlier| earlier.stream == stream.id && self.is_open(earlier));
        points.extend(point.or(earlier).map(|point| (event, point)));
    }

    pub fn point_of(&self, event: Handle<Event>) -> Option<CapturedPoint> {
        self.points.lock().get(&event).cloned()
    }

    pub fn forget_event(&self, event: Handle<Event>) {
        self.points.lock().remove(&event);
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

    pub fn begin(
        &self,
        graphs: &Graphs,
        stream: &Arc<Stream>,
        mode: Result<CaptureMode>,
        into: Option<(Handle<Graph>, &[Handle<Node>])>,
    ) -> Result<()> {
        Error::StreamCaptureUnsupported.unless(!stream.is_null())?;
        let mode = mode?;
        let mut members = self.members.lock();
        Error::IllegalState.unless(members.get(&stream.id).is_none_or(|member| member.invalidated))?;
        let mut store = graphs.0.lock();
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
        self.any.store(true, Relaxed);
        Ok(())
    }

    pub fn end(&self, graphs: &Graphs, stream: &Stream) -> Result<Handle<Graph>> {
        let mut members = self.members.lock();
        let member = members.get_mut(&stream.id).ok_or(Error::IllegalState)?;
        let origin = member.origin.as_mut().ok_or(Error::StreamCaptureUnmatched)?;
        let is_own = origin.thread == this_thread() && !origin.failed_to_end;
        Error::StreamCaptureWrongThread.unless(is_own || origin.mode == CaptureMode::Relaxed)?;
        origin.failed_to_end = true;
        let (capture, borrowed) = (member.capture, origin.borrowed);
        if member.invalidated {
            drop(members);
            graphs.abandon(capture.graph, borrowed);
            return Err(Error::StreamCaptureInvalidated);
        }
        let mut store = graphs.0.lock();
        Error::StreamCaptureUnjoined.unless(store.is_joined(capture.graph, &member.frontier, &member.dropped)?)?;
        store.graph_mut(capture.graph)?.uncaptured = None;
        drop((store, members));
        self.remove_where(|member| member.capture == capture);
        Ok(capture.graph)
    }

    /// Takes a stream that is destroyed out of its capture, which ends if that is its origin.
    pub fn abandon(&self, graphs: &Graphs, stream: &Stream) {
        let begun = self.if_any(|members| {
            let member = members.get(&stream.id)?;
            Some((member.capture, member.origin.as_ref()?.borrowed))
        });
        let ended = begun.map(|(capture, _)| capture);
        self.remove_where(|member| member.stream.id == stream.id || Some(member.capture) == ended);
        if let Some((capture, borrowed)) = begun {
            graphs.abandon(capture.graph, borrowed);
        }
    }

    pub fn info(&self, stream: &Stream) -> Option<CaptureInfo> {
        self.if_any(|members| {
            let Member { capture, frontier, .. } = active(members, stream).ok()?;
            Some(CaptureInfo { id: capture.id.bits(), graph: capture.graph, frontier: frontier.as_slice() })
        })
    }

    pub fn change_frontier(
        &self,
        graphs: &Graphs,
        stream: &Stream,
        nodes: &[Handle<Node>],
        replace: bool,
    ) -> Result<()> {
        let mut members = self.members.lock();
        let member = members.get_mut(&stream.id).ok_or(Error::IllegalState)?;
        let store = graphs.0.lock();
        let graph = store.graph(member.capture.graph)?;
        Error::InvalidValue
            .unless(nodes.len() <= graph.nodes.len() && nodes.iter().all(|node| graph.nodes.contains(node)))?;
        if replace {
            member.dropped.append(&mut member.frontier);
        }
        member.widen(nodes);
        Ok(())
    }

    /// `add` is given the graph and the frontier, and the node that it makes becomes the frontier.
    pub fn add_node<T>(
        &self,
        graphs: &Graphs,
        stream: &Stream,
        add: impl FnOnce(Handle<Graph>, &[Handle<Node>]) -> Result<(Handle<Node>, T)>,
    ) -> Result<T> {
        let mut members = self.members.lock();
        let member = active(&mut members, stream)?;
        let (node, result) = add(member.capture.graph, &member.frontier)?;
        graphs.0.lock().graph_mut(member.capture.graph)?.uncaptured.as_mut().map(|nodes| nodes.remove(&node));
        member.frontier = vec![node];
        Ok(result)
    }

    fn remove_where(&self, condition: impl Fn(&Member) -> bool) {
        let mut members = self.members.lock();
        members.retain(|_, member| !condition(member));
        self.any.store(!members.is_empty(), Relaxed);
    }
}

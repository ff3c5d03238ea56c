//! Stream capture.

use anygpu_runtime::{CaptureMode, Error, Graph, Handle, Node, Result, Runtime, thread};

use super::Nodes;
use crate::call;
use crate::pointer::{Out, Pointer};
use crate::stream::StreamName;
use crate::types::*;

fn capture_mode(mode: hipStreamCaptureMode) -> Result<CaptureMode> {
    match mode {
        hipStreamCaptureModeGlobal => Ok(CaptureMode::Global),
        hipStreamCaptureModeThreadLocal => Ok(CaptureMode::ThreadLocal),
        hipStreamCaptureModeRelaxed => Ok(CaptureMode::Relaxed),
        _ => Err(Error::InvalidValue),
    }
}

pub fn hipThreadExchangeStreamCaptureMode(_: &Runtime, mode: Out<hipStreamCaptureMode>) -> Result<()> {
    mode.set(match thread::exchange_capture_mode(capture_mode(mode.get()?)?) {
        CaptureMode::Global => hipStreamCaptureModeGlobal,
        CaptureMode::ThreadLocal => hipStreamCaptureModeThreadLocal,
        CaptureMode::Relaxed => hipStreamCaptureModeRelaxed,
    })
}

pub fn hipStreamBeginCapture(runtime: &Runtime, stream: StreamName, mode: u32) -> Result<()> {
    runtime.begin_capture(&stream.find(runtime)?, capture_mode(mode)?, None)
}

pub fn hipStreamBeginCaptureToGraph(
    runtime: &Runtime,
    stream: StreamName,
    graph: Handle<Graph>,
    after: Nodes,
    edge_data: Pointer,
    count: usize,
    mode: u32,
) -> Result<()> {
    if edge_data.0 != 0 {
        return Err(call::refuse_use(runtime, "edge data"));
    }
    runtime.begin_capture(&stream.find(runtime)?, capture_mode(mode)?, Some((graph, &after.list(count)?)))
}

pub fn hipStreamEndCapture(runtime: &Runtime, stream: StreamName, out: Out<Handle<Graph>>) -> Result<()> {
    let ended = runtime.end_capture(&*stream.find(runtime)?);
    // A caller that captured into its own graph need not ask for it.
    out.offer(ended.unwrap_or(Handle::NULL));
    ended.map(drop)
}

pub fn hipStreamIsCapturing(runtime: &Runtime, stream: StreamName, status: Out<u32>) -> Result<()> {
    hipStreamGetCaptureInfo(runtime, stream, status, Out::NULL)
}

pub fn hipStreamGetCaptureInfo(runtime: &Runtime, stream: StreamName, status: Out<u32>, id: Out<u64>) -> Result<()> {
    hipStreamGetCaptureInfo_v2(runtime, stream, status, id, Out::NULL, Out::NULL, Out::NULL)
}

pub fn hipStreamGetCaptureInfo_v2(
    runtime: &Runtime,
    stream: StreamName,
    status: Out<u32>,
    id: Out<u64>,
    graph: Out<Handle<Graph>>,
    frontier: Out<*const Handle<Node>>,
    count: Out<usize>,
) -> Result<()> {
    status.set(hipStreamCaptureStatusNone)?;
    let Some(info) = runtime.capture_info(&*stream.find(runtime)?)? else { return Ok(()) };
    id.offer(info.id);
    graph.offer(info.graph);
    frontier.offer(if info.frontier.is_empty() { std::ptr::null() } else { info.frontier.cast() });
    count.offer(info.frontier.len());
    status.set(if info.invalidated { hipStreamCaptureStatusInvalidated } else { hipStreamCaptureStatusActive })
}

pub fn hipStreamUpdateCaptureDependencies(
    runtime: &Runtime,
    stream: StreamName,
    nodes: Nodes,
    count: usize,
    flags: u32,
) -> Result<()> {
    Error::InvalidValue.unless(flags <= hipStreamSetCaptureDependencies)?;
    runtime.change_frontier(&*stream.find(runtime)?, &nodes.list(count)?, flags == hipStreamSetCaptureDependencies)
}

//! The calls of stream capture, and those that a capture forbids.

use std::sync::Arc;

use crate::{
    Address, CaptureInfo, CaptureMode, CaptureStatus, Error, Graph, Handle, Node, Operation, Pool, Result, Runtime,
    Soname, Stream,
};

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
        Error::StreamCaptureUnsupported.unless(soname < Soname::V7 || !self.captures.has_strict())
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
        self.captures.begin(&self.graphs, stream, mode, into)
    }

    pub fn end_capture(&self, stream: &Stream) -> Result<Handle<Graph>> {
        self.captures.end(&self.graphs, stream)
    }

    pub fn capture_info(&self, stream: &Stream) -> Option<CaptureInfo> {
        self.captures.info(stream)
    }

    /// Adds nodes to a stream's frontier, or puts them in its place.
    pub fn change_frontier(&self, stream: &Stream, nodes: &[Handle<Node>], replace: bool) -> Result<()> {
        self.captures.change_frontier(&self.graphs, stream, nodes, replace)
    }

    pub fn capture_status(&self, stream: &Stream) -> Result<CaptureStatus> {
        Error::StreamCaptureImplicit.unless(!(stream.is_null() && self.captures.has_blocking(|_| true)))?;
        Ok(self.captures.status(stream))
    }

    pub(crate) fn capture(&self, stream: &Stream, operation: Operation) -> Result<()> {
        self.captures
            .add_node(&self.graphs, stream, |graph, after| Ok((self.graphs.add_node(graph, after, operation)?, ())))
    }

    /// The node's memory is open to the same devices as the pool's.
    pub(crate) fn capture_allocation(&self, stream: &Stream, pool: &Pool, bytes: u64) -> Result<Address> {
        let access = self.devices.iter().map(|device| (device.ordinal, pool.access(device.ordinal))).collect();
        let device = &self.devices[pool.device];
        self.captures.add_node(&self.graphs, stream, |graph, after| {
            self.add_allocation_node(graph, after, device, bytes, access)
        })
    }

    /// AMD's runtime does some work at once, although its stream is being captured. `what` names it for `--check`.
    pub fn note_left_out(&self, stream: &Stream, what: &str) {
        if self.captures.status(stream) == CaptureStatus::Active {
            self.platform.tell(|checker| checker.left_out_of_capture(what));
        }
    }
}

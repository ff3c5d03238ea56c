//! What a stream can do and a graph node can be.

use std::sync::Arc;

use super::Graph;
use crate::{Address, Event, Fill, GraphMemory, Handle, HostFunction, KernelLaunch, Transfer, ValueOperation};

#[derive(Clone)]
pub enum Operation {
    Empty,
    Kernel(Arc<KernelLaunch>),
    Copy(Arc<Transfer>),
    Fill(Arc<Fill>),
    Host(HostFunction),
    Values(Arc<[ValueOperation]>),
    Record(Arc<Event>),
    Wait(Arc<Event>),
    Allocate(Arc<GraphMemory>),
    Free(Arc<GraphMemory>),
    /// Frees memory that no graph allocated.
    Release(Address),
    /// In a node, the handle is that of the node's own clone.
    Child(Handle<Graph>),
}

impl Operation {
    pub(crate) fn is_memory_node(&self) -> bool {
        matches!(self, Self::Allocate(_) | Self::Free(_) | Self::Release(_))
    }

    /// Whether a node may be given these parameters. `in_executable` is for a call that changes one node of an executable.
    pub(crate) fn may_become(&self, new: &Self, in_executable: bool) -> bool {
        match (self, new) {
            (Self::Fill(old), Self::Fill(new)) => old.may_become(new, in_executable),
            (Self::Copy(_), Self::Copy(new)) => new.check_direction_for_pitch().is_ok(),
            _ => true,
        }
    }
}

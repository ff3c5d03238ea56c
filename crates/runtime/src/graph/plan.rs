//! A graph's nodes in one valid order, and what an update may change of them.

use std::sync::Arc;

use super::{Node, Operation, UserObject, same_kind};
use crate::{Handle, Soname};

#[derive(Default)]
pub(super) struct Plan {
    /// An ordinal.
    pub device: usize,
    /// A child graph's steps follow its node's.
    pub steps: Vec<Step>,
    pub user_objects: Vec<Arc<UserObject>>,
}

pub(super) struct Step {
    pub node: Handle<Node>,
    pub operation: Operation,
    /// How far back each dependency lies, in ascending order.
    pub dependencies: Box<[usize]>,
    /// How many of the following steps are its child graph's.
    pub inner_steps: usize,
    pub enabled: bool,
}

/// Why an executable cannot take on another graph's parameters, and at which of that graph's nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    Topology(Handle<Node>),
    NodeType(Handle<Node>),
    Device(Handle<Node>),
    Parameters(Handle<Node>),
}

/// An executable's copy keeps the direction that the program named.
pub(super) fn changes_direction(old: &Operation, new: &Operation) -> bool {
    matches!((old, new), (Operation::Copy(old), Operation::Copy(new)) if old.request.direction != new.request.direction)
}

/// Gives `steps` the parameters of `new`, up to the first that does not match. They keep their nodes' handles.
/// AMD's runtime compares only the number of a node's dependencies, and keeps the old edges.
pub(super) fn update(steps: &mut [Step], new: Vec<Step>, changes_device: bool, soname: Soname) -> Result<(), Mismatch> {
    if steps.len() != new.len() {
        return Err(Mismatch::Topology(Handle::NULL));
    }
    for (old, new) in steps.iter_mut().zip(new) {
        if !same_kind(&old.operation, &new.operation) {
            return Err(Mismatch::NodeType(new.node));
        }
        if changes_device && !matches!(new.operation, Operation::Host(_) | Operation::Empty) {
            return Err(Mismatch::Device(new.node));
        }
        if changes_direction(&old.operation, &new.operation) {
            return Err(Mismatch::Parameters(new.node));
        }
        if (old.dependencies.len(), old.inner_steps) != (new.dependencies.len(), new.inner_steps) {
            return Err(Mismatch::Topology(new.node));
        }
        let is_empty_copy = matches!(&new.operation, Operation::Copy(transfer) if transfer.is_empty());
        if !old.operation.may_become(&new.operation, false) || is_empty_copy && soname >= Soname::V7 {
            return Err(Mismatch::Parameters(new.node));
        }
        old.operation = new.operation;
    }
    Ok(())
}

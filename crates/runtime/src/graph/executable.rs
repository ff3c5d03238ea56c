//! Instantiated graphs. An executable is its graph's nodes in one valid order, with the stream that each goes to.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::plan::Plan;
use super::schedule::Schedule;
use super::{Node, Operation};
use crate::{Error, GraphMemory, Handle, Result, diagnostics};

/// The operations of one launch, each with the position of its step. Every step has at least one.
pub(super) type Operations = Vec<(usize, Operation)>;

pub struct Executable {
    /// As the program gave them.
    pub(super) flags: u64,
    /// Whether a launch first frees what the last one left allocated.
    pub(super) auto_free: bool,
    /// Whether a launch has allocated more than it freed.
    pub(super) has_left_memory: bool,
    pub(super) plan: Plan,
    /// An update keeps the shape, and so this.
    pub(super) schedule: Option<Arc<Schedule>>,
    pub(super) positions: BTreeMap<Handle<Node>, usize>,
}

impl Executable {
    pub(super) fn position(&self, node: Handle<Node>) -> Result<usize> {
        self.positions.get(&node).copied().ok_or(Error::InvalidValue)
    }

    /// Only kernels, copies and fills can be switched off.
    pub(super) fn switch(&mut self, node: Handle<Node>) -> Result<&mut bool> {
        let position = self.position(node)?;
        let step = &mut self.plan.steps[position];
        Error::InvalidValue
            .unless(matches!(step.operation, Operation::Kernel(_) | Operation::Copy(_) | Operation::Fill(_)))?;
        Ok(&mut step.enabled)
    }

    /// It fails before anything is queued if memory would be allocated or freed twice.
    pub(super) fn operations(&self) -> Result<Operations> {
        if self.has_left_memory && !self.auto_free {
            diagnostics::say(format_args!(
                "a graph that allocates more than it frees was launched again, which AMD's HIP refuses even once that \
                 memory is freed\nhint: instantiate it with hipGraphInstantiateFlagAutoFreeOnLaunch"
            ));
            return Err(Error::InvalidValue);
        }
        let mut allocated = BTreeMap::new();
        let mut was_allocated = |memory: &GraphMemory, now| {
            allocated.insert(memory.address(), now).unwrap_or_else(|| memory.is_allocated())
        };
        let mut operations = Vec::with_capacity(self.plan.steps.len());
        for (position, step) in self.plan.steps.iter().enumerate() {
            match &step.operation {
                Operation::Allocate(memory) if was_allocated(memory, true) => {
                    Error::InvalidValue.unless(self.auto_free)?;
                    operations.push((position, Operation::Free(memory.clone())));
                }
                Operation::Free(memory) => Error::InvalidValue.unless(was_allocated(memory, false))?,
                _ => {}
            }
            operations.push((position, if step.enabled { step.operation.clone() } else { Operation::Empty }));
        }
        Ok(operations)
    }

    pub(super) fn allocates_more_than_it_frees(&self) -> bool {
        let change = |operation: &Operation| match operation {
            Operation::Allocate(_) => 1,
            Operation::Free(_) => -1,
            _ => 0,
        };
        self.plan.steps.iter().map(|step| change(&step.operation)).sum::<i64>() > 0
    }
}

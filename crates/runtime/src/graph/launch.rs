//! Launching an executable: its steps are queued in the stream, and those of parallel branches beside it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anygpu_check::Purpose;

use super::Executable;
use super::schedule::Schedule;
use crate::stream::Work;
use crate::{Error, GraphMemory, Handle, Operation, Result, Runtime, Stream, diagnostics};

/// The operations of one launch, each with the position of its step. Every step has at least one.
type Operations = Vec<(usize, Operation)>;

impl Executable {
    /// It fails before anything is queued if memory would be allocated or freed twice.
    fn operations(&self) -> Result<Operations> {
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

    fn allocates_more_than_it_frees(&self) -> bool {
        let change = |operation: &Operation| match operation {
            Operation::Allocate(_) => 1,
            Operation::Free(_) => -1,
            _ => 0,
        };
        self.plan.steps.iter().map(|step| change(&step.operation)).sum::<i64>() > 0
    }
}

impl Runtime {
    pub fn launch_graph(&self, handle: Handle<Executable>, stream: &Arc<Stream>) -> Result<()> {
        let mut store = self.graphs.0.lock();
        let executable = store.executable(handle)?;
        let operations = executable.operations()?;
        let schedule = executable.schedule.clone();
        let user_objects = executable.plan.user_objects.clone();
        let leaves_memory = executable.allocates_more_than_it_frees();
        drop(store);

        self.note_left_out(stream, "the launch of a graph");
        stream.device.health()?;
        if operations.is_empty() {
            return Ok(());
        }
        let mut allocated = Vec::new();
        let mut enqueue = |stream: &Arc<Stream>, operation: Operation| {
            if let Operation::Copy(transfer) = &operation {
                self.platform.tell(|checker| transfer.pageable.iter().for_each(|side| checker.check_pageable(side)));
            }
            let memory = if let Operation::Allocate(memory) = &operation { Some(memory.clone()) } else { None };
            self.enqueue(stream, operation).map(|()| allocated.extend(memory))
        };
        let result = match schedule {
            None => operations.into_iter().try_for_each(|(_, operation)| enqueue(stream, operation)),
            Some(schedule) => enqueue_branches(stream, operations, &schedule, enqueue),
        };
        if result.is_err() {
            // A launch that ran out of memory leaves nothing allocated, so that it can be tried again.
            for memory in allocated.into_iter().filter(|memory| memory.is_allocated()) {
                self.enqueue(stream, Operation::Free(memory))?;
            }
        } else if leaves_memory && let Ok(executable) = self.graphs.0.lock().executable(handle) {
            executable.has_left_memory = true;
        }
        if !user_objects.is_empty() {
            stream.enqueue_as(Purpose::Host, Work::always(move || drop(user_objects)))?;
        }
        result
    }
}

/// The branches start after the stream's earlier work, and its later work waits for them, also after a failure.
fn enqueue_branches(
    stream: &Arc<Stream>,
    operations: Operations,
    schedule: &Schedule,
    mut enqueue: impl FnMut(&Arc<Stream>, Operation) -> Result<()>,
) -> Result<()> {
    let branches = stream.branches(schedule.tracks - 1);
    let fork = stream.mark()?;
    branches.iter().try_for_each(|branch| branch.wait_for(fork.clone()))?;
    let mut fences = HashMap::new();
    let result = operations.into_iter().try_for_each(|(position, operation)| {
        let place = &schedule.places[position];
        let track = place.track.checked_sub(1).map_or(stream, |branch| &branches[branch]);
        place.waits.iter().try_for_each(|other| track.wait_for(Arc::clone(&fences[other])))?;
        if place.may_start_early && !matches!(operation, Operation::Empty) {
            track.note_early_start();
        }
        enqueue(track, operation)?;
        if place.is_awaited {
            fences.insert(position, track.mark()?);
        }
        Ok(())
    });
    branches.iter().try_for_each(|branch| stream.follow(branch))?;
    result
}

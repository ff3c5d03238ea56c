//! Launching an executable: its steps are queued in the stream, and those of parallel branches beside it.

use std::collections::HashMap;
use std::sync::Arc;

use super::executable::Operations;
use super::schedule::Schedule;
use super::{Executable, Graphs, Operation, UserObject};
use crate::{Handle, Result, Stream};

/// What one launch needs of its executable, which may change meanwhile.
pub(crate) struct GraphLaunch {
    pub operations: Operations,
    /// There is none if one stream serves.
    pub schedule: Option<Arc<Schedule>>,
    pub user_objects: Vec<Arc<UserObject>>,
    pub leaves_memory: bool,
}

impl Graphs {
    pub(crate) fn prepare_launch(&self, handle: Handle<Executable>) -> Result<GraphLaunch> {
        let mut store = self.0.lock();
        let executable = store.executable(handle)?;
        Ok(GraphLaunch {
            operations: executable.operations()?,
            schedule: executable.schedule.clone(),
            user_objects: executable.plan.user_objects.clone(),
            leaves_memory: executable.allocates_more_than_it_frees(),
        })
    }

    pub(crate) fn note_left_memory(&self, handle: Handle<Executable>) {
        if let Ok(executable) = self.0.lock().executable(handle) {
            executable.has_left_memory = true;
        }
    }
}

/// The branches start after the stream's earlier work, and its later work waits for them, also after a failure.
pub(crate) fn enqueue_branches(
    stream: &Arc<Stream>,
    operations: Operations,
    schedule: &Schedule,
    mut enqueue: impl FnMut(&Arc<Stream>, Operation) -> Result<()>,
) -> Result<()> {
    let branches = stream.branches(schedule.strands - 1);
    let fork = stream.mark()?;
    branches.iter().try_for_each(|branch| branch.wait_for(fork.clone()))?;
    let mut fences = HashMap::new();
    let result = operations.into_iter().try_for_each(|(position, operation)| {
        let place = &schedule.places[position];
        let strand = place.strand.checked_sub(1).map_or(stream, |branch| &branches[branch]);
        place.waits.iter().try_for_each(|other| strand.wait_for(Arc::clone(&fences[other])))?;
        if place.may_start_early && !matches!(operation, Operation::Empty) {
            strand.note_early_start();
        }
        enqueue(strand, operation)?;
        if place.is_awaited {
            fences.insert(position, strand.mark()?);
        }
        Ok(())
    });
    branches.iter().try_for_each(|branch| stream.follow(branch))?;
    result
}

//! Instantiated graphs. An executable is its graph's nodes in one valid order, with the stream that each goes to.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::schedule::Schedule;
use super::{Graph, Graphs, Node, Store, UserObject, replacement, same_kind};
use crate::{Device, Error, Handle, Operation, Result, Soname};

pub struct Executable {
    /// As the program gave them.
    flags: u64,
    /// Whether a launch first frees what the last one left allocated.
    pub(super) auto_free: bool,
    /// Whether a launch has allocated more than it freed.
    pub(super) has_left_memory: bool,
    pub(super) plan: Plan,
    /// An update keeps the shape, and so this.
    pub(super) schedule: Option<Arc<Schedule>>,
    positions: BTreeMap<Handle<Node>, usize>,
}

#[derive(Default)]
pub(super) struct Plan {
    /// An ordinal.
    device: usize,
    /// A child graph's steps follow its node's.
    pub steps: Vec<Step>,
    pub user_objects: Vec<Arc<UserObject>>,
}

pub(super) struct Step {
    node: Handle<Node>,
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

impl Store {
    pub(super) fn executable(&mut self, handle: Handle<Executable>) -> Result<&mut Executable> {
        self.executables.get_mut(&handle).ok_or(Error::InvalidValue)
    }

    /// The executable of a node that still exists.
    fn executable_of(&mut self, handle: Handle<Executable>, node: Handle<Node>) -> Result<&mut Executable> {
        self.node(node)?;
        self.executable(handle)
    }

    fn plan(&self, graph: Handle<Graph>) -> Result<Plan> {
        let mut plan = Plan { device: self.graph(graph)?.device, ..Plan::default() };
        self.extend_plan(&mut plan, graph)?;
        Ok(plan)
    }

    fn extend_plan(&self, plan: &mut Plan, graph: Handle<Graph>) -> Result<()> {
        plan.user_objects.extend(self.graph(graph)?.user_objects.iter().map(|(object, _)| object.clone()));
        let mut positions = BTreeMap::new();
        for handle in self.breadth_first(graph)? {
            let (node, position) = (&self.nodes[&handle], plan.steps.len());
            let mut dependencies: Box<[usize]> =
                node.dependencies.in_order().iter().map(|from| position - positions[from]).collect();
            dependencies.sort_unstable();
            let operation = node.operation.clone();
            plan.steps.push(Step { node: handle, operation, dependencies, inner_steps: 0, enabled: true });
            positions.insert(handle, position);
            if let Operation::Child(child) = node.operation {
                self.extend_plan(plan, child)?;
                plan.steps[position].inner_steps = plan.steps.len() - position - 1;
            }
        }
        Ok(())
    }
}

/// An executable's copy keeps the direction that the program named.
fn changes_direction(old: &Operation, new: &Operation) -> bool {
    matches!((old, new), (Operation::Copy(old), Operation::Copy(new)) if old.request.direction != new.request.direction)
}

/// Gives `steps` the parameters of `new`, up to the first that does not match. They keep their nodes' handles.
/// AMD's runtime compares only the number of a node's dependencies, and keeps the old edges.
fn update(
    steps: &mut [Step],
    new: Vec<Step>,
    changes_device: bool,
    soname: Soname,
) -> std::result::Result<(), Mismatch> {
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

impl Executable {
    fn position(&self, node: Handle<Node>) -> Result<usize> {
        self.positions.get(&node).copied().ok_or(Error::InvalidValue)
    }

    /// Only kernels, copies and fills can be switched off.
    fn switch(&mut self, node: Handle<Node>) -> Result<&mut bool> {
        let position = self.position(node)?;
        let step = &mut self.plan.steps[position];
        Error::InvalidValue
            .unless(matches!(step.operation, Operation::Kernel(_) | Operation::Copy(_) | Operation::Fill(_)))?;
        Ok(&mut step.enabled)
    }
}

impl Graphs {
    /// From soname 7 on, the executable belongs to the `current` device and not to its graph's, and the copies
    /// of a graph without branches are checked.
    pub fn instantiate(
        &self,
        handle: Handle<Graph>,
        flags: u64,
        auto_free: bool,
        current: &Device,
        soname: Soname,
    ) -> Result<Handle<Executable>> {
        let mut store = self.0.lock();
        let graph = store.graph(handle)?;
        Error::NotSupported.unless(!graph.has_memory_nodes || !graph.was_instantiated)?;
        let mut plan = store.plan(handle)?;
        let schedule = Schedule::of(&plan.steps, soname).map(Arc::new);
        if soname >= Soname::V7 {
            plan.device = current.ordinal;
            for step in plan.steps.iter().filter(|_| schedule.is_none()) {
                if let Operation::Copy(transfer) = &step.operation {
                    transfer.check_direction_for_pitch()?;
                }
            }
        }
        let positions = plan.steps.iter().enumerate().map(|(position, step)| (step.node, position)).collect();
        store.graph_mut(handle)?.was_instantiated = true;
        let executable = Handle::fresh();
        store
            .executables
            .insert(executable, Executable { flags, auto_free, has_left_memory: false, plan, schedule, positions });
        Ok(executable)
    }

    pub fn destroy_executable(&self, handle: Handle<Executable>) -> Result<()> {
        self.change(|store| {
            let executable = store.executables.remove(&handle).ok_or(Error::InvalidValue)?;
            store.released.extend(executable.plan.user_objects);
            Ok(())
        })
    }

    pub fn executable_flags(&self, handle: Handle<Executable>) -> Result<u64> {
        Ok(self.0.lock().executable(handle)?.flags)
    }

    pub fn update(&self, handle: Handle<Executable>, graph: Handle<Graph>, soname: Soname) -> Result<Option<Mismatch>> {
        self.change(|store| {
            let Plan { device, steps, mut user_objects } = store.plan(graph)?;
            let plan = &mut store.executable(handle)?.plan;
            let mismatch = update(&mut plan.steps, steps, device != plan.device, soname).err();
            if mismatch.is_none() {
                std::mem::swap(&mut plan.user_objects, &mut user_objects);
            }
            store.released.extend(user_objects);
            Ok(mismatch)
        })
    }

    pub fn executable_operation(&self, handle: Handle<Executable>, node: Handle<Node>) -> Result<Operation> {
        let mut store = self.0.lock();
        let executable = store.executable_of(handle, node)?;
        Ok(executable.plan.steps[executable.position(node)?].operation.clone())
    }

    /// Changes one node's parameters in an executable, and not in its graph.
    pub fn update_node(
        &self,
        handle: Handle<Executable>,
        node: Handle<Node>,
        operation: Operation,
        soname: Soname,
    ) -> Result<()> {
        let mut store = self.0.lock();
        let child = if let Operation::Child(child) = operation { Some(store.plan(child)?) } else { None };
        let executable = store.executable_of(handle, node)?;
        let position = executable.position(node)?;
        let Plan { steps, user_objects, .. } = &mut executable.plan;
        Error::InvalidValue.unless(!changes_direction(&steps[position].operation, &operation))?;
        Error::InvalidValue.unless(steps[position].operation.may_become(&operation, true))?;
        let operation = replacement(&steps[position].operation, operation)?;
        if let Some(child) = child {
            let inner = position + 1..position + 1 + steps[position].inner_steps;
            update(&mut steps[inner], child.steps, false, soname).map_err(|_| Error::InvalidValue)?;
            user_objects.extend(child.user_objects);
        }
        steps[position].operation = operation;
        Ok(())
    }

    pub fn is_enabled(&self, handle: Handle<Executable>, node: Handle<Node>) -> Result<bool> {
        Ok(*self.0.lock().executable_of(handle, node)?.switch(node)?)
    }

    pub fn set_enabled(&self, handle: Handle<Executable>, node: Handle<Node>, enabled: bool) -> Result<()> {
        *self.0.lock().executable_of(handle, node)?.switch(node)? = enabled;
        Ok(())
    }
}

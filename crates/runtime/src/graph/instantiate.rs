//! Making executables of graphs, and changing them afterwards.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::plan::{Plan, Step, changes_direction, update};
use super::schedule::Schedule;
use super::{Executable, Graph, Graphs, Mismatch, Node, Operation, Store, replacement};
use crate::{Device, Error, Handle, Result, Soname};

impl Store {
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

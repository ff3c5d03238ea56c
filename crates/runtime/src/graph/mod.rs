//! Graphs: nodes and edges that a program builds or captures, to be instantiated and launched.

mod capture;
mod dot;
mod edges;
mod executable;
mod instantiate;
mod launch;
mod operation;
mod plan;
mod schedule;
mod store;
mod user_object;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;

pub(crate) use capture::{CAPTURE_MODE, CapturedPoint, Captures};
pub use capture::{CaptureInfo, CaptureMode, CaptureStatus};
use edges::Edges;
pub use executable::Executable;
pub(crate) use launch::{GraphLaunch, enqueue_branches};
pub use operation::Operation;
pub use plan::Mismatch;
use store::Store;
pub use user_object::{UserObject, UserObjects};

use crate::{Address, Attributes, Device, Error, Handle, Result};

#[derive(Default)]
pub struct Graph {
    /// Handles grow, so this is the order of creation.
    nodes: BTreeSet<Handle<Node>>,
    /// The graph whose node it belongs to, if it is a child.
    parent: Option<Handle<Graph>>,
    /// The number of its nodes and all its children's.
    size: usize,
    /// The ordinal of the device that it was made on.
    device: usize,
    /// With allocation or free nodes, a graph loses no edge, and has no clone and one executable at a time.
    has_memory_nodes: bool,
    was_instantiated: bool,
    /// For a clone, its node for each of the original's.
    clones: BTreeMap<Handle<Node>, Handle<Node>>,
    /// One entry for each object, with the number of references held.
    user_objects: Vec<(Arc<UserObject>, u64)>,
    /// While it is being captured, the nodes that came to it in other ways. They need no join.
    uncaptured: Option<BTreeSet<Handle<Node>>>,
}

pub struct Node {
    graph: Handle<Graph>,
    operation: Operation,
    dependencies: Edges,
    dependents: Edges,
    attributes: Attributes,
    lent: Option<Arc<[AtomicU64]>>,
    /// The program's own list among its parameters, or 0. AMD's runtime gives that very list back.
    given_list: Address,
}

/// All graphs, nodes and executables. An unknown handle of any of them is an invalid value.
#[derive(Default)]
pub struct Graphs(Mutex<Store>);

type Edge = (Handle<Node>, Handle<Node>);

impl Graphs {
    /// User objects' destructors may call HIP, so what a change removes is dropped after the lock is released.
    fn change<T>(&self, action: impl FnOnce(&mut Store) -> Result<T>) -> Result<T> {
        let mut store = self.0.lock();
        let result = action(&mut store);
        let released = std::mem::take(&mut store.released);
        drop(store);
        drop(released);
        result
    }

    pub fn create(&self, device: &Device) -> Handle<Graph> {
        self.0.lock().create(None, device.ordinal)
    }

    /// Fails unless it exists.
    pub(crate) fn check(&self, handle: Handle<Graph>) -> Result<()> {
        self.0.lock().graph(handle).map(drop)
    }

    pub fn destroy(&self, handle: Handle<Graph>) -> Result<()> {
        Error::InvalidValue.unless(handle != Handle::NULL)?;
        self.change(|store| {
            let graph = store.graph(handle).map_err(|_| Error::IllegalState)?;
            Error::InvalidValue.unless(graph.parent.is_none())?;
            Error::IllegalState.unless(graph.uncaptured.is_none())?;
            store.destroy(handle);
            Ok(())
        })
    }

    /// Ends a capture that has failed. A graph that the program did not lend goes with it.
    fn abandon(&self, handle: Handle<Graph>, borrowed: bool) {
        // It is gone already if the capture failed before.
        let _ = self.change(|store| {
            store.graph_mut(handle)?.uncaptured = None;
            if !borrowed {
                store.destroy(handle);
            }
            Ok(())
        });
    }

    pub fn clone_graph(&self, original: Handle<Graph>) -> Result<Handle<Graph>> {
        self.0.lock().clone_graph(original, None)
    }

    pub fn find_in_clone(&self, original: Handle<Node>, clone: Handle<Graph>) -> Result<Handle<Node>> {
        let store = self.0.lock();
        store.node(original)?;
        let found = store.graph(clone)?.clones.get(&original).copied();
        found.filter(|&node| store.node(node).is_ok()).ok_or(Error::InvalidValue)
    }

    pub fn add_node(&self, graph: Handle<Graph>, after: &[Handle<Node>], operation: Operation) -> Result<Handle<Node>> {
        self.0.lock().add_node(graph, after, operation)
    }

    pub fn destroy_node(&self, handle: Handle<Node>) -> Result<()> {
        self.change(|store| {
            let node = store.node(handle)?;
            Error::NotSupported.unless(!node.operation.is_memory_node())?;
            Error::IllegalState.unless(store.graph(node.graph)?.uncaptured.is_none())?;
            store.destroy_node(handle);
            Ok(())
        })
    }

    /// It stops at an edge that is there already. A cycle is found at instantiation.
    pub fn add_edges(&self, graph: Handle<Graph>, edges: &[Edge]) -> Result<()> {
        let mut store = self.0.lock();
        store.graph(graph)?;
        edges.iter().try_for_each(|&(from, to)| store.check_members(graph, &[from, to]))?;
        edges.iter().try_for_each(|&edge| store.change_edge(graph, edge, true))
    }

    /// It stops at an edge that is not there.
    pub fn remove_edges(&self, graph: Handle<Graph>, edges: &[Edge]) -> Result<()> {
        let mut store = self.0.lock();
        Error::NotSupported.unless(!store.graph(graph)?.has_memory_nodes || edges.is_empty())?;
        edges.iter().try_for_each(|&edge| store.change_edge(graph, edge, false))
    }

    /// Each comes after those that it depends on.
    pub fn nodes(&self, graph: Handle<Graph>) -> Result<Vec<Handle<Node>>> {
        self.0.lock().breadth_first(graph)
    }

    pub fn roots(&self, graph: Handle<Graph>) -> Result<Vec<Handle<Node>>> {
        let store = self.0.lock();
        Ok(store.nodes_of(graph)?.filter(|(_, node)| node.dependencies.is_empty()).map(|(handle, _)| handle).collect())
    }

    pub fn edges(&self, graph: Handle<Graph>) -> Result<Vec<Edge>> {
        Ok(self.0.lock().edges(graph)?.collect())
    }

    pub fn dependencies(&self, node: Handle<Node>) -> Result<Vec<Handle<Node>>> {
        Ok(self.0.lock().node(node)?.dependencies.in_order())
    }

    pub fn dependents(&self, node: Handle<Node>) -> Result<Vec<Handle<Node>>> {
        Ok(self.0.lock().node(node)?.dependents.in_order())
    }

    pub fn operation(&self, node: Handle<Node>) -> Result<Operation> {
        Ok(self.0.lock().node(node)?.operation.clone())
    }

    /// Gives a node new parameters of the same kind.
    pub fn set_operation(&self, handle: Handle<Node>, operation: Operation) -> Result<()> {
        self.change(|store| {
            let node = store.node(handle)?;
            Error::InvalidValue.unless(node.operation.may_become(&operation, false))?;
            let operation = replacement(&node.operation, operation)?;
            let operation = store.adopt(node.graph, operation)?;
            if let Operation::Child(old) = std::mem::replace(&mut store.node_mut(handle)?.operation, operation) {
                store.destroy(old);
            }
            Ok(())
        })
    }

    pub fn set_cooperative(&self, node: Handle<Node>, cooperative: bool) -> Result<()> {
        let mut store = self.0.lock();
        let Operation::Kernel(launch) = &mut store.node_mut(node)?.operation else { return Err(Error::InvalidValue) };
        *launch = launch.with_cooperative(cooperative)?;
        Ok(())
    }

    /// Only kernel nodes have attributes.
    pub fn attributes<T>(&self, node: Handle<Node>, action: impl FnOnce(&mut Attributes) -> T) -> Result<T> {
        let mut store = self.0.lock();
        let node = store.node_mut(node)?;
        Error::InvalidValue.unless(matches!(node.operation, Operation::Kernel(_)))?;
        Ok(action(&mut node.attributes))
    }

    pub fn keep_given_list(&self, node: Handle<Node>, list: Address) -> Result<()> {
        self.0.lock().node_mut(node).map(|node| node.given_list = list)
    }

    pub fn given_list(&self, node: Handle<Node>) -> Result<Address> {
        Ok(self.0.lock().node(node)?.given_list)
    }

    /// Memory that lives as long as the node, for parameters that C code is given pointers to. It stays in place
    /// unless it has to grow, since programs edit it and hand it back more than once.
    pub fn lend(&self, node: Handle<Node>, bytes: usize) -> Result<Arc<[AtomicU64]>> {
        let mut store = self.0.lock();
        let lent = &mut store.node_mut(node)?.lent;
        let words = bytes.div_ceil(8);
        lent.take_if(|lent| lent.len() < words);
        Ok(lent.get_or_insert_with(|| (0..words).map(|_| AtomicU64::new(0)).collect()).clone())
    }
}

fn same_kind(a: &Operation, b: &Operation) -> bool {
    std::mem::discriminant(a) == std::mem::discriminant(b)
}

/// What a node becomes when it is given new parameters. Being cooperative is not among them, so it stays.
fn replacement(old: &Operation, new: Operation) -> Result<Operation> {
    Error::InvalidValue.unless(same_kind(old, &new))?;
    match (old, new) {
        _ if old.is_memory_node() => Err(Error::NotSupported),
        (Operation::Kernel(old), Operation::Kernel(new)) if old.geometry().cooperative => {
            new.with_cooperative(true).map(Operation::Kernel)
        }
        (_, new) => Ok(new),
    }
}

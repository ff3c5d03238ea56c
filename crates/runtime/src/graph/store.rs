//! The structure of graphs, and the rules that keep it sound.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::{Edge, Executable, Graph, Node, UserObject};
use crate::{Error, Handle, Operation, Result, limits};

/// Ordered maps keep nodes that were made together close in memory, which a large graph's speed depends on.
#[derive(Default)]
pub(super) struct Store {
    pub graphs: BTreeMap<Handle<Graph>, Graph>,
    pub nodes: BTreeMap<Handle<Node>, Node>,
    pub executables: BTreeMap<Handle<Executable>, Executable>,
    /// References that the current change gave up.
    pub released: Vec<Arc<UserObject>>,
}

impl Store {
    pub fn graph(&self, handle: Handle<Graph>) -> Result<&Graph> {
        self.graphs.get(&handle).ok_or(Error::InvalidValue)
    }

    pub fn graph_mut(&mut self, handle: Handle<Graph>) -> Result<&mut Graph> {
        self.graphs.get_mut(&handle).ok_or(Error::InvalidValue)
    }

    pub fn node(&self, handle: Handle<Node>) -> Result<&Node> {
        self.nodes.get(&handle).ok_or(Error::InvalidValue)
    }

    pub fn node_mut(&mut self, handle: Handle<Node>) -> Result<&mut Node> {
        self.nodes.get_mut(&handle).ok_or(Error::InvalidValue)
    }

    pub fn nodes_of(&self, graph: Handle<Graph>) -> Result<impl Iterator<Item = (Handle<Node>, &Node)>> {
        Ok(self.graph(graph)?.nodes.iter().map(|handle| (*handle, &self.nodes[handle])))
    }

    pub fn edges(&self, graph: Handle<Graph>) -> Result<impl Iterator<Item = Edge>> {
        Ok(self.nodes_of(graph)?.flat_map(|(to, node)| node.dependencies.iter().map(move |&from| (from, to))))
    }

    /// The nodes themselves and all that they depend on, nearest first.
    pub fn ancestors(&self, nodes: &[Handle<Node>]) -> impl Iterator<Item = Handle<Node>> {
        let mut seen: HashSet<_> = nodes.iter().copied().collect();
        let mut waiting: std::collections::VecDeque<_> = nodes.iter().copied().collect();
        std::iter::from_fn(move || {
            let next = waiting.pop_front()?;
            waiting.extend(self.nodes[&next].dependencies.iter().filter(|&&dependency| seen.insert(dependency)));
            Some(next)
        })
    }

    /// A graph, its parent, and so on outwards.
    fn lineage(&self, graph: Option<Handle<Graph>>) -> impl Iterator<Item = &Graph> {
        let find = |handle: Option<Handle<Graph>>| self.graphs.get(&handle?);
        std::iter::successors(find(graph), move |graph| find(graph.parent))
    }

    fn resize(&mut self, mut graph: Option<Handle<Graph>>, change: isize) {
        while let Some(found) = graph.and_then(|handle| self.graphs.get_mut(&handle)) {
            found.size = found.size.strict_add_signed(change);
            graph = found.parent;
        }
    }

    fn check_room(&self, graph: Option<Handle<Graph>>, nodes: usize) -> Result<()> {
        limits::GRAPH_NODES.check(self.lineage(graph).last().map_or(0, |outermost| outermost.size) + nodes)
    }

    pub fn create(&mut self, parent: Option<Handle<Graph>>) -> Handle<Graph> {
        let handle = Handle::fresh();
        self.graphs.insert(handle, Graph { parent, ..Graph::default() });
        handle
    }

    pub fn destroy(&mut self, handle: Handle<Graph>) {
        let Some(graph) = self.graphs.remove(&handle) else { return };
        self.resize(graph.parent, -graph.size.cast_signed());
        self.released.extend(graph.user_objects.into_iter().map(|(object, _)| object));
        for node in graph.nodes {
            if let Some(Node { operation: Operation::Child(child), .. }) = self.nodes.remove(&node) {
                self.destroy(child);
            }
        }
    }

    pub fn destroy_node(&mut self, handle: Handle<Node>) {
        let Some(node) = self.nodes.remove(&handle) else { return };
        node.dependencies.iter().for_each(|&from| self.set_edge((from, handle), false));
        node.dependents.iter().for_each(|&to| self.set_edge((handle, to), false));
        if let Some(graph) = self.graphs.get_mut(&node.graph) {
            graph.nodes.remove(&handle);
        }
        self.resize(Some(node.graph), -1);
        if let Operation::Child(child) = node.operation {
            self.destroy(child);
        }
    }

    /// The nodes must be distinct, and all of this graph.
    pub fn check_members(&self, graph: Handle<Graph>, nodes: &[Handle<Node>]) -> Result<BTreeSet<Handle<Node>>> {
        let members = &self.graph(graph)?.nodes;
        let distinct: BTreeSet<_> = nodes.iter().copied().filter(|node| members.contains(node)).collect();
        Error::InvalidValue.unless(distinct.len() == nodes.len())?;
        Ok(distinct)
    }

    pub fn check_edges(&self, graph: Handle<Graph>, edges: &[Edge], present: bool) -> Result<()> {
        self.graph(graph)?;
        Error::InvalidValue.unless(edges.iter().collect::<HashSet<_>>().len() == edges.len())?;
        edges.iter().try_for_each(|&(from, to)| {
            self.check_members(graph, &[from, to])?;
            Error::InvalidValue.unless(self.node(to)?.dependencies.contains(&from) == present)
        })
    }

    pub fn set_edge(&mut self, (from, to): Edge, present: bool) {
        let set = |edges: &mut BTreeSet<_>, other| if present { edges.insert(other) } else { edges.remove(&other) };
        self.nodes.get_mut(&from).map(|node| set(&mut node.dependents, to));
        self.nodes.get_mut(&to).map(|node| set(&mut node.dependencies, from));
    }

    pub fn add_node(
        &mut self,
        graph: Handle<Graph>,
        after: &[Handle<Node>],
        operation: Operation,
    ) -> Result<Handle<Node>> {
        self.check_members(graph, after)?;
        self.check_room(Some(graph), 1)?;
        let operation = self.adopt(graph, operation)?;
        let handle = Handle::fresh();
        self.graph_mut(graph)?.note_memory_node(handle, &operation)?;
        self.insert(graph, handle, operation)?;
        after.iter().for_each(|&from| self.set_edge((from, handle), true));
        Ok(handle)
    }

    fn insert(&mut self, graph: Handle<Graph>, handle: Handle<Node>, operation: Operation) -> Result<()> {
        self.graph_mut(graph)?.nodes.insert(handle);
        self.resize(Some(graph), 1);
        let (dependencies, dependents, attributes) = Default::default();
        self.nodes.insert(handle, Node { graph, operation, dependencies, dependents, attributes, lent: None });
        Ok(())
    }

    /// Makes an operation fit to be a node of `graph`: a child graph is cloned.
    pub fn adopt(&mut self, graph: Handle<Graph>, operation: Operation) -> Result<Operation> {
        let Operation::Child(child) = operation else { return Ok(operation) };
        Error::InvalidValue.unless(child != graph)?;
        self.check_room(Some(graph), self.graph(child)?.size + 1)?;
        self.clone_graph(child, Some(graph)).map(Operation::Child)
    }

    pub fn clone_graph(&mut self, original: Handle<Graph>, parent: Option<Handle<Graph>>) -> Result<Handle<Graph>> {
        Error::NotSupported.unless(!self.graph(original)?.has_memory_nodes)?;
        limits::GRAPH_NESTING.check(self.lineage(parent).count() + self.height(original)?)?;
        self.copy(original, parent)
    }

    /// How many levels of children a graph has.
    fn height(&self, graph: Handle<Graph>) -> Result<usize> {
        self.nodes_of(graph)?.try_fold(0, |height, (_, node)| match node.operation {
            Operation::Child(child) => Ok(height.max(self.height(child)? + 1)),
            _ => Ok(height),
        })
    }

    fn copy(&mut self, original: Handle<Graph>, parent: Option<Handle<Graph>>) -> Result<Handle<Graph>> {
        let clone = self.create(parent);
        let mut clones = BTreeMap::new();
        for source in self.graph(original)?.nodes.clone() {
            let (handle, attributes) = (Handle::fresh(), self.node(source)?.attributes.clone());
            let operation = match self.node(source)?.operation.clone() {
                Operation::Child(child) => Operation::Child(self.copy(child, Some(clone))?),
                other => other,
            };
            self.insert(clone, handle, operation)?;
            self.node_mut(handle)?.attributes = attributes;
            clones.insert(source, handle);
        }
        let edges: Vec<_> = self.edges(original)?.collect();
        for (from, to) in edges {
            self.set_edge((clones[&from], clones[&to]), true);
        }
        let user_objects = self.graph(original)?.user_objects.clone();
        let graph = self.graph_mut(clone)?;
        (graph.clones, graph.user_objects) = (clones, user_objects);
        Ok(clone)
    }
}

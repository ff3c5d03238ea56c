//! The structure of graphs, and the rules that keep it sound.

use std::collections::{BTreeMap, HashSet};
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

    pub fn executable(&mut self, handle: Handle<Executable>) -> Result<&mut Executable> {
        self.executables.get_mut(&handle).ok_or(Error::InvalidValue)
    }

    pub fn nodes_of(&self, graph: Handle<Graph>) -> Result<impl Iterator<Item = (Handle<Node>, &Node)>> {
        Ok(self.graph(graph)?.nodes.iter().map(|handle| (*handle, &self.nodes[handle])))
    }

    pub fn edges(&self, graph: Handle<Graph>) -> Result<impl Iterator<Item = Edge>> {
        Ok(self
            .nodes_of(graph)?
            .flat_map(|(from, node)| node.dependents.in_order().into_iter().map(move |to| (from, to))))
    }

    /// The roots, then the nodes that those make ready, and so on: AMD's order. It fails if there is a cycle.
    pub fn breadth_first(&self, graph: Handle<Graph>) -> Result<Vec<Handle<Node>>> {
        let mut unmet: BTreeMap<_, _> =
            self.nodes_of(graph)?.map(|(handle, node)| (handle, node.dependencies.len())).collect();
        let mut order: Vec<_> = unmet.iter().filter(|&(_, &count)| count == 0).map(|(&node, _)| node).collect();
        let mut visited = 0;
        while let Some(node) = order.get(visited) {
            for dependent in self.nodes[node].dependents.in_order() {
                if *unmet.entry(dependent).and_modify(|count| *count -= 1).or_default() == 0 {
                    order.push(dependent);
                }
            }
            visited += 1;
        }
        Error::InvalidValue.unless(order.len() == unmet.len())?;
        Ok(order)
    }

    /// Whether a capture may end at `frontier`: no captured node is left as a leaf beside it.
    /// AMD's runtime overlooks all such leaves once one of them was `dropped` from the frontier.
    pub fn is_joined(&self, graph: Handle<Graph>, frontier: &[Handle<Node>], dropped: &[Handle<Node>]) -> Result<bool> {
        let uncaptured = self.graph(graph)?.uncaptured.as_ref().ok_or(Error::IllegalState)?;
        let leaves = self.nodes_of(graph)?.filter(|(_, node)| node.dependents.is_empty());
        let mut loose: HashSet<_> =
            leaves.map(|(handle, _)| handle).filter(|leaf| !uncaptured.contains(leaf)).collect();
        for node in frontier {
            loose.remove(node);
        }
        Ok(loose.is_empty() || dropped.iter().any(|node| loose.contains(node)))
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

    pub fn create(&mut self, parent: Option<Handle<Graph>>, device: usize) -> Handle<Graph> {
        let handle = Handle::fresh();
        self.graphs.insert(handle, Graph { parent, device, ..Graph::default() });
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
        for from in node.dependencies.in_order() {
            self.set_edge((from, handle), false);
        }
        for to in node.dependents.in_order() {
            self.set_edge((handle, to), false);
        }
        if let Some(graph) = self.graphs.get_mut(&node.graph) {
            graph.nodes.remove(&handle);
        }
        self.resize(Some(node.graph), -1);
        if let Operation::Child(child) = node.operation {
            self.destroy(child);
        }
    }

    /// The nodes must be distinct, and all of this graph.
    pub fn check_members(&self, graph: Handle<Graph>, nodes: &[Handle<Node>]) -> Result<()> {
        let members = &self.graph(graph)?.nodes;
        let distinct: HashSet<_> = nodes.iter().filter(|node| members.contains(node)).collect();
        Error::InvalidValue.unless(distinct.len() == nodes.len())
    }

    /// Makes an edge that is not there, or takes away one that is.
    pub fn change_edge(&mut self, graph: Handle<Graph>, (from, to): Edge, present: bool) -> Result<()> {
        let (source, target) = (self.node(from)?, self.node(to)?);
        Error::InvalidValue.unless(source.graph == graph && target.graph == graph && from != to)?;
        Error::InvalidValue.unless(target.dependencies.contains(from) != present)?;
        self.set_edge((from, to), present);
        Ok(())
    }

    fn set_edge(&mut self, (from, to): Edge, present: bool) {
        if let Some(node) = self.nodes.get_mut(&from) {
            node.dependents.set(to, present);
        }
        if let Some(node) = self.nodes.get_mut(&to) {
            node.dependencies.set(from, present);
        }
    }

    /// As on AMD's runtime, a bad dependency fails the call but leaves the node, with the edges before that one.
    pub fn add_node(
        &mut self,
        graph: Handle<Graph>,
        after: &[Handle<Node>],
        operation: Operation,
    ) -> Result<Handle<Node>> {
        self.graph(graph)?;
        self.check_room(Some(graph), 1)?;
        let operation = self.adopt(graph, operation)?;
        let handle = Handle::fresh();
        self.graph_mut(graph)?.note_memory_node(&operation)?;
        self.graph_mut(graph)?.uncaptured.as_mut().map(|nodes| nodes.insert(handle));
        self.insert(graph, handle, operation)?;
        after.iter().try_for_each(|&from| self.change_edge(graph, (from, handle), true))?;
        Ok(handle)
    }

    fn insert(&mut self, graph: Handle<Graph>, handle: Handle<Node>, operation: Operation) -> Result<()> {
        self.graph_mut(graph)?.nodes.insert(handle);
        self.resize(Some(graph), 1);
        let (dependencies, dependents, attributes) = Default::default();
        self.nodes
            .insert(handle, Node { graph, operation, dependencies, dependents, attributes, lent: None, given_list: 0 });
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
        let clone = self.create(parent, self.graph(original)?.device);
        let mut clones = BTreeMap::new();
        for source in self.graph(original)?.nodes.clone() {
            let handle = Handle::fresh();
            let attributes = self.node(source)?.attributes.clone();
            let operation = match self.node(source)?.operation.clone() {
                Operation::Child(child) => Operation::Child(self.copy(child, Some(clone))?),
                other => other,
            };
            self.insert(clone, handle, operation)?;
            self.node_mut(handle)?.attributes = attributes;
            clones.insert(source, handle);
        }
        for (&source, &handle) in &clones {
            let Node { dependencies, dependents, .. } = self.node(source)?;
            let edges = (dependencies.renamed(&clones), dependents.renamed(&clones));
            let node = self.node_mut(handle)?;
            (node.dependencies, node.dependents) = edges;
        }
        let user_objects = self.graph(original)?.user_objects.clone();
        let graph = self.graph_mut(clone)?;
        (graph.clones, graph.user_objects) = (clones, user_objects);
        Ok(clone)
    }
}

impl Graph {
    /// Applies the rules for a node that is about to be added, if it is a memory node.
    fn note_memory_node(&mut self, operation: &Operation) -> Result<()> {
        if !operation.is_memory_node() {
            return Ok(());
        }
        Error::NotSupported.unless(self.parent.is_none())?;
        if let Operation::Free(memory) = operation {
            Error::InvalidValue.unless(memory.claim_free_node())?;
        }
        self.has_memory_nodes = true;
        Ok(())
    }
}

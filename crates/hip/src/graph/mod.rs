//! Graphs and their edges.

pub mod capture;
pub mod executable;
pub mod memory;
pub mod nodes;
mod parameters;
pub mod user_object;

use anygpu_runtime::{Error, Graph, Handle, Node, Operation, Result, Runtime};

use crate::pointer::{In, Out, Text};

type Nodes = In<Handle<Node>>;
type OutNodes = Out<Handle<Node>>;

fn add_operation(
    runtime: &Runtime,
    out: Out<Handle<Node>>,
    graph: Handle<Graph>,
    after: Nodes,
    count: usize,
    operation: Operation,
) -> Result<()> {
    out.set_with(|| runtime.graphs.add_node(graph, &after.list(count)?, operation))
}

pub fn hipGraphCreate(runtime: &Runtime, out: Out<Handle<Graph>>, flags: u32) -> Result<()> {
    Error::InvalidValue.unless(flags == 0)?;
    out.set_with(|| Ok(runtime.graphs.create(runtime.current_device())))
}

pub fn hipGraphDestroy(runtime: &Runtime, graph: Handle<Graph>) -> Result<()> {
    runtime.graphs.destroy(graph)
}

pub fn hipGraphClone(runtime: &Runtime, out: Out<Handle<Graph>>, original: Handle<Graph>) -> Result<()> {
    out.set_with(|| runtime.graphs.clone_graph(original))
}

pub fn hipGraphNodeFindInClone(
    runtime: &Runtime,
    out: Out<Handle<Node>>,
    original: Handle<Node>,
    clone: Handle<Graph>,
) -> Result<()> {
    out.set(runtime.graphs.find_in_clone(original, clone)?)
}

pub fn hipGraphDestroyNode(runtime: &Runtime, node: Handle<Node>) -> Result<()> {
    runtime.graphs.destroy_node(node)
}

fn edges(from: Nodes, to: Nodes, count: usize) -> Result<Vec<(Handle<Node>, Handle<Node>)>> {
    Ok(from.list(count)?.into_iter().zip(to.list(count)?).collect())
}

pub fn hipGraphAddDependencies(
    runtime: &Runtime,
    graph: Handle<Graph>,
    from: Nodes,
    to: Nodes,
    count: usize,
) -> Result<()> {
    runtime.graphs.add_edges(graph, &edges(from, to, count)?)
}

pub fn hipGraphRemoveDependencies(
    runtime: &Runtime,
    graph: Handle<Graph>,
    from: Nodes,
    to: Nodes,
    count: usize,
) -> Result<()> {
    runtime.graphs.remove_edges(graph, &edges(from, to, count)?)
}

/// With no array, gives the count. Else fills the array, pads it with nulls, and says how many it got.
fn give_nodes(nodes: Vec<Handle<Node>>, out: OutNodes, count: Out<usize>) -> Result<()> {
    if out.is_null() {
        return count.set(nodes.len());
    }
    let capacity = count.get()?;
    count.set(nodes.len().min(capacity))?;
    out.fill(capacity, nodes, Handle::NULL)
}

pub fn hipGraphGetNodes(runtime: &Runtime, graph: Handle<Graph>, out: OutNodes, count: Out<usize>) -> Result<()> {
    give_nodes(runtime.graphs.nodes(graph)?, out, count)
}

pub fn hipGraphGetRootNodes(runtime: &Runtime, graph: Handle<Graph>, out: OutNodes, count: Out<usize>) -> Result<()> {
    give_nodes(runtime.graphs.roots(graph)?, out, count)
}

pub fn hipGraphNodeGetDependencies(
    runtime: &Runtime,
    node: Handle<Node>,
    out: OutNodes,
    count: Out<usize>,
) -> Result<()> {
    give_nodes(runtime.graphs.dependencies(node)?, out, count)
}

pub fn hipGraphNodeGetDependentNodes(
    runtime: &Runtime,
    node: Handle<Node>,
    out: OutNodes,
    count: Out<usize>,
) -> Result<()> {
    give_nodes(runtime.graphs.dependents(node)?, out, count)
}

pub fn hipGraphGetEdges(
    runtime: &Runtime,
    graph: Handle<Graph>,
    from: OutNodes,
    to: OutNodes,
    count: Out<usize>,
) -> Result<()> {
    Error::InvalidValue.unless(from.is_null() == to.is_null())?;
    let (sources, targets): (Vec<_>, Vec<_>) = runtime.graphs.edges(graph)?.into_iter().unzip();
    if !from.is_null() {
        from.fill(count.get()?, sources, Handle::NULL)?;
    }
    give_nodes(targets, to, count)
}

pub fn hipGraphDebugDotPrint(runtime: &Runtime, graph: Handle<Graph>, path: Text) -> Result<()> {
    std::fs::write(path.path()?, runtime.graphs.to_dot(graph)?).map_err(|_| Error::OperatingSystem)
}

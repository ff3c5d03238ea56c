//! Graphs: their structure, their executables and the objects tied to them.

pub mod capture;
pub mod memory;
pub mod nodes;
mod parameters;

use anygpu_runtime::{Error, Executable, Graph, Handle, Mismatch, Node, Result, Runtime, UserObject};

use crate::pointer::{In, Out, Text};
use crate::stream::{HostCallback, StreamName, host_function};
use crate::types::*;

type Nodes = In<Handle<Node>>;

pub fn hipGraphCreate(runtime: &Runtime, out: Out<Handle<Graph>>, flags: u32) -> Result<()> {
    Error::InvalidValue.unless(flags == 0)?;
    out.set_with(|| Ok(runtime.graphs.create()))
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
fn give_nodes(nodes: Vec<Handle<Node>>, out: Out<Handle<Node>>, count: Out<usize>) -> Result<()> {
    if out.is_null() {
        return count.set(nodes.len());
    }
    let capacity = count.get()?;
    count.set(nodes.len().min(capacity))?;
    out.fill(capacity, nodes, Handle::NULL)
}

pub fn hipGraphGetNodes(
    runtime: &Runtime,
    graph: Handle<Graph>,
    out: Out<Handle<Node>>,
    count: Out<usize>,
) -> Result<()> {
    give_nodes(runtime.graphs.nodes(graph)?, out, count)
}

pub fn hipGraphGetRootNodes(
    runtime: &Runtime,
    graph: Handle<Graph>,
    out: Out<Handle<Node>>,
    count: Out<usize>,
) -> Result<()> {
    give_nodes(runtime.graphs.roots(graph)?, out, count)
}

pub fn hipGraphNodeGetDependencies(
    runtime: &Runtime,
    node: Handle<Node>,
    out: Out<Handle<Node>>,
    count: Out<usize>,
) -> Result<()> {
    give_nodes(runtime.graphs.dependencies(node)?, out, count)
}

pub fn hipGraphNodeGetDependentNodes(
    runtime: &Runtime,
    node: Handle<Node>,
    out: Out<Handle<Node>>,
    count: Out<usize>,
) -> Result<()> {
    give_nodes(runtime.graphs.dependents(node)?, out, count)
}

pub fn hipGraphGetEdges(
    runtime: &Runtime,
    graph: Handle<Graph>,
    from: Out<Handle<Node>>,
    to: Out<Handle<Node>>,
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

pub fn hipGraphInstantiate(runtime: &Runtime, out: Out<Handle<Executable>>, graph: Handle<Graph>) -> Result<()> {
    hipGraphInstantiateWithFlags(runtime, out, graph, 0)
}

pub fn hipGraphInstantiateWithFlags(
    runtime: &Runtime,
    out: Out<Handle<Executable>>,
    graph: Handle<Graph>,
    flags: u64,
) -> Result<()> {
    let auto_free = u64::from(hipGraphInstantiateFlagAutoFreeOnLaunch);
    let hints = u64::from(hipGraphInstantiateFlagUpload | hipGraphInstantiateFlagUseNodePriority);
    Error::InvalidValue.unless(flags & !(auto_free | hints) == 0)?;
    out.set_with(|| runtime.graphs.instantiate(graph, flags, flags & auto_free != 0))
}

pub fn hipGraphInstantiateWithParams(
    runtime: &Runtime,
    out: Out<Handle<Executable>>,
    graph: Handle<Graph>,
    parameters: Out<hipGraphInstantiateParams>,
) -> Result<()> {
    let given = parameters.get()?;
    let result = hipGraphInstantiateWithFlags(runtime, out, graph, given.flags);
    let result_out = if result.is_ok() { hipGraphInstantiateSuccess } else { hipGraphInstantiateError };
    parameters.set(hipGraphInstantiateParams { result_out, errNode_out: std::ptr::null_mut(), ..given }).and(result)
}

pub fn hipGraphExecGetFlags(runtime: &Runtime, executable: Handle<Executable>, flags: Out<u64>) -> Result<()> {
    flags.set(runtime.graphs.executable_flags(executable)?)
}

pub fn hipGraphExecDestroy(runtime: &Runtime, executable: Handle<Executable>) -> Result<()> {
    runtime.graphs.destroy_executable(executable)
}

pub fn hipGraphLaunch(runtime: &Runtime, executable: Handle<Executable>, stream: StreamName) -> Result<()> {
    runtime.launch_graph(executable, &stream.find(runtime)?)
}

/// An executable is ready to launch as it is.
pub fn hipGraphUpload(runtime: &Runtime, executable: Handle<Executable>, stream: StreamName) -> Result<()> {
    runtime.graphs.executable_flags(executable).and(stream.find(runtime)).map(drop)
}

pub fn hipGraphExecUpdate(
    runtime: &Runtime,
    executable: Handle<Executable>,
    graph: Handle<Graph>,
    culprit: Out<Handle<Node>>,
    verdict: Out<hipGraphExecUpdateResult>,
) -> Result<()> {
    culprit.require()?;
    verdict.set(hipGraphExecUpdateError)?;
    let (result, node) = match runtime.graphs.update(executable, graph)? {
        None => (hipGraphExecUpdateSuccess, Handle::NULL),
        Some(Mismatch::Topology(node)) => (hipGraphExecUpdateErrorTopologyChanged, node),
        Some(Mismatch::NodeType(node)) => (hipGraphExecUpdateErrorNodeTypeChanged, node),
        Some(Mismatch::Device(node)) => (hipGraphExecUpdateErrorUnsupportedFunctionChange, node),
    };
    culprit.set(node).and(verdict.set(result))?;
    Error::GraphExecUpdateFailure.unless(result == hipGraphExecUpdateSuccess)
}

pub fn hipGraphNodeSetEnabled(
    runtime: &Runtime,
    executable: Handle<Executable>,
    node: Handle<Node>,
    enabled: u32,
) -> Result<()> {
    runtime.graphs.set_enabled(executable, node, enabled != 0)
}

pub fn hipGraphNodeGetEnabled(
    runtime: &Runtime,
    executable: Handle<Executable>,
    node: Handle<Node>,
    enabled: Out<u32>,
) -> Result<()> {
    enabled.set(runtime.graphs.is_enabled(executable, node)?.into())
}

pub fn hipUserObjectCreate(
    runtime: &Runtime,
    out: Out<Handle<UserObject>>,
    data: usize,
    destructor: HostCallback,
    references: u32,
    flags: u32,
) -> Result<()> {
    Error::InvalidValue.unless(flags == hipUserObjectNoDestructorSync)?;
    out.set_with(|| runtime.user_objects.create(host_function(destructor, data)?, references))
}

pub fn hipUserObjectRetain(runtime: &Runtime, object: Handle<UserObject>, count: u32) -> Result<()> {
    runtime.user_objects.get(object)?.retain(count)
}

pub fn hipUserObjectRelease(runtime: &Runtime, object: Handle<UserObject>, count: u32) -> Result<()> {
    runtime.user_objects.get(object)?.release(count)
}

pub fn hipGraphRetainUserObject(
    runtime: &Runtime,
    graph: Handle<Graph>,
    object: Handle<UserObject>,
    count: u32,
    flags: u32,
) -> Result<()> {
    Error::InvalidValue.unless(flags <= hipGraphUserObjectMove)?;
    runtime.graphs.retain_object(graph, &runtime.user_objects.get(object)?, count, flags == hipGraphUserObjectMove)
}

pub fn hipGraphReleaseUserObject(
    runtime: &Runtime,
    graph: Handle<Graph>,
    object: Handle<UserObject>,
    count: u32,
) -> Result<()> {
    runtime.graphs.release_object(graph, &runtime.user_objects.get(object)?, count)
}

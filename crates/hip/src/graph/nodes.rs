//! Adding nodes, and reading and changing their parameters. Most calls are one of four, for some form of parameters.

use anygpu_runtime::{CopyRequest, Error, Executable, Graph, Handle, Node, Operation, Result, Runtime};

pub use super::parameters::DriverFill;
use super::parameters::{Parameters, Readable};
use super::{Nodes, memory};
use crate::copy;
use crate::pointer::{In, Out, Pointer};
use crate::stream::{AttributeValue, known_attribute};
use crate::types::*;

pub type Child = Handle<Graph>;

pub fn add_operation(
    runtime: &Runtime,
    out: Out<Handle<Node>>,
    graph: Handle<Graph>,
    after: Nodes,
    count: usize,
    operation: Operation,
) -> Result<()> {
    out.set_with(|| runtime.graphs.add_node(graph, &after.list(count)?, operation))
}

pub fn add<P: Parameters>(
    runtime: &Runtime,
    out: Out<Handle<Node>>,
    graph: Handle<Graph>,
    after: Nodes,
    count: usize,
    of: P,
) -> Result<()> {
    add_operation(runtime, out, graph, after, count, of.operation(runtime)?)
}

pub fn get<P: Readable>(runtime: &Runtime, node: Handle<Node>, out: Out<P>) -> Result<()> {
    out.set_with(|| P::describe(runtime, node, runtime.graphs.operation(node)?))
}

pub fn set<P: Parameters>(runtime: &Runtime, node: Handle<Node>, to: P) -> Result<()> {
    runtime.graphs.set_operation(node, to.operation(runtime)?)
}

pub fn update<P: Parameters>(
    runtime: &Runtime,
    executable: Handle<Executable>,
    node: Handle<Node>,
    to: P,
) -> Result<()> {
    runtime.graphs.update_node(executable, node, to.operation(runtime)?)
}

pub fn hipGraphAddEmptyNode(
    runtime: &Runtime,
    out: Out<Handle<Node>>,
    graph: Handle<Graph>,
    after: Nodes,
    count: usize,
) -> Result<()> {
    add_operation(runtime, out, graph, after, count, Operation::Empty)
}

pub fn hipGraphAddNode(
    runtime: &Runtime,
    out: Out<Handle<Node>>,
    graph: Handle<Graph>,
    after: Nodes,
    count: usize,
    parameters: Out<hipGraphNodeParams>,
) -> Result<()> {
    let mut given = parameters.get()?;
    if given.type_ != hipGraphNodeTypeMemAlloc {
        return add(runtime, out, graph, after, count, given);
    }
    // SAFETY: the type says which member the union holds.
    let allocation = unsafe { &mut given.__bindgen_anon_1.alloc };
    out.set_with(|| memory::add_allocation(runtime, graph, &after.list(count)?, allocation))?;
    parameters.set(given)
}

pub fn hipGraphNodeGetType(runtime: &Runtime, node: Handle<Node>, out: Out<hipGraphNodeType>) -> Result<()> {
    out.set(match runtime.graphs.operation(node)? {
        Operation::Empty => hipGraphNodeTypeEmpty,
        Operation::Kernel(_) => hipGraphNodeTypeKernel,
        Operation::Copy(_) => hipGraphNodeTypeMemcpy,
        Operation::Fill(_) => hipGraphNodeTypeMemset,
        Operation::Host(_) => hipGraphNodeTypeHost,
        Operation::Values(_) => hipGraphNodeTypeBatchMemOp,
        Operation::Record(_) => hipGraphNodeTypeEventRecord,
        Operation::Wait(_) => hipGraphNodeTypeWaitEvent,
        Operation::Allocate(_) => hipGraphNodeTypeMemAlloc,
        Operation::Free(_) => hipGraphNodeTypeMemFree,
        Operation::Child(_) => hipGraphNodeTypeGraph,
    })
}

/// Unlike a stream, a graph takes no empty copy in these forms.
fn not_empty(request: CopyRequest) -> Result<CopyRequest> {
    Error::InvalidValue.unless(request.extent.row_bytes != 0).map(|()| request)
}

/// Defines the three calls that take a copy as a list of parameters.
macro_rules! copy_calls {
    ($add:ident, $set:ident, $update:ident, |$runtime:ident, $($name:ident: $type:ty),*| $request:expr) => {
        pub fn $add(
            $runtime: &Runtime, out: Out<Handle<Node>>, graph: Handle<Graph>, after: Nodes, count: usize, $($name: $type),*
        ) -> Result<()> {
            add($runtime, out, graph, after, count, not_empty($request?)?)
        }

        pub fn $set($runtime: &Runtime, node: Handle<Node>, $($name: $type),*) -> Result<()> {
            set($runtime, node, not_empty($request?)?)
        }

        pub fn $update($runtime: &Runtime, executable: Handle<Executable>, node: Handle<Node>, $($name: $type),*) -> Result<()> {
            update($runtime, executable, node, not_empty($request?)?)
        }
    };
}

copy_calls!(
    hipGraphAddMemcpyNode1D,
    hipGraphMemcpyNodeSetParams1D,
    hipGraphExecMemcpyNodeSetParams1D,
    |runtime, to: Pointer, from: Pointer, bytes: u64, kind: u32| copy::linear(to, from, bytes, kind)
);

copy_calls!(
    hipGraphAddMemcpyNodeToSymbol,
    hipGraphMemcpyNodeSetParamsToSymbol,
    hipGraphExecMemcpyNodeSetParamsToSymbol,
    |runtime, to: Pointer, from: Pointer, bytes: u64, offset: u64, kind: u32| copy::to_symbol(
        runtime, to, from, bytes, offset, kind
    )
);

copy_calls!(
    hipGraphAddMemcpyNodeFromSymbol,
    hipGraphMemcpyNodeSetParamsFromSymbol,
    hipGraphExecMemcpyNodeSetParamsFromSymbol,
    |runtime, to: Pointer, from: Pointer, bytes: u64, offset: u64, kind: u32| copy::from_symbol(
        runtime, to, from, bytes, offset, kind
    )
);

pub fn hipGraphKernelNodeSetAttribute(
    runtime: &Runtime,
    node: Handle<Node>,
    id: u32,
    value: In<AttributeValue>,
) -> Result<()> {
    let (id, value) = (known_attribute(id)?, value.get()?);
    if id == hipLaunchAttributeCooperative {
        runtime.graphs.set_cooperative(node, value[..4] != [0; 4])?;
    }
    runtime.graphs.attributes(node, |attributes| attributes.insert(id, value)).map(drop)
}

pub fn hipGraphKernelNodeGetAttribute(
    runtime: &Runtime,
    node: Handle<Node>,
    id: u32,
    out: Out<AttributeValue>,
) -> Result<()> {
    let id = known_attribute(id)?;
    let mut value = runtime.graphs.attributes(node, |attributes| attributes.get(&id).copied())?.unwrap_or([0; _]);
    if let (hipLaunchAttributeCooperative, Operation::Kernel(launch)) = (id, runtime.graphs.operation(node)?) {
        value[..4].copy_from_slice(&i32::from(launch.geometry().cooperative).to_ne_bytes());
    }
    out.set(value)
}

pub fn hipGraphKernelNodeCopyAttributes(runtime: &Runtime, from: Handle<Node>, to: Handle<Node>) -> Result<()> {
    let Operation::Kernel(launch) = runtime.graphs.operation(from)? else { return Err(Error::InvalidValue) };
    runtime.graphs.set_cooperative(to, launch.geometry().cooperative)?;
    let copied = runtime.graphs.attributes(from, |attributes| attributes.clone())?;
    runtime.graphs.attributes(to, |attributes| *attributes = copied)
}

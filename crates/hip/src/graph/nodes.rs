//! Adding nodes, and reading and changing their parameters. Most calls are one of four, for some form of parameters.

use std::sync::Arc;

use anygpu_runtime::{CopyRequest, Error, Executable, Graph, Handle, Node, Operation, Result, Runtime};

pub use super::parameters::DriverFill;
use super::parameters::{Parameters, Readable};
use super::{Nodes, add_operation, memory};
use crate::pointer::{In, Out, Pointer};
use crate::stream::AttributeValue;
use crate::types::*;
use crate::{call, copy};

pub type Child = Handle<Graph>;

pub fn add<P: Parameters>(
    runtime: &Runtime,
    out: Out<Handle<Node>>,
    graph: Handle<Graph>,
    after: Nodes,
    count: usize,
    of: P,
) -> Result<()> {
    out.require()?;
    Error::InvalidValue.unless(graph != Handle::NULL && (count == 0 || !after.is_null()))?;
    add_operation(runtime, out, graph, after, count, of.operation(runtime)?)
}

pub fn get<P: Readable>(runtime: &Runtime, node: Handle<Node>, out: Out<P>) -> Result<()> {
    out.set_with(|| P::describe(runtime, node, runtime.graphs.operation(node)?))
}

pub fn set<P: Parameters>(runtime: &Runtime, node: Handle<Node>, to: P) -> Result<()> {
    Error::InvalidValue.unless(P::may_describe(&runtime.graphs.operation(node)?))?;
    runtime.graphs.set_operation(node, to.operation(runtime)?)
}

pub fn update<P: Parameters>(
    runtime: &Runtime,
    executable: Handle<Executable>,
    node: Handle<Node>,
    to: P,
) -> Result<()> {
    Error::InvalidValue.unless(P::may_describe(&runtime.graphs.executable_operation(executable, node)?))?;
    // No node has an unknown direction, so that is just a change of direction.
    let operation = to
        .operation(runtime)
        .map_err(|error| if error == Error::InvalidMemcpyDirection { Error::InvalidValue } else { error });
    runtime.graphs.update_node(executable, node, operation?, call::soname())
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
        Operation::Free(_) | Operation::Release(_) => hipGraphNodeTypeMemFree,
        Operation::Child(_) => hipGraphNodeTypeGraph,
    })
}

/// A copy of one row. Unlike a stream, a graph takes no empty one.
#[derive(Clone, Copy)]
struct Row(Result<CopyRequest>);

impl Parameters for Row {
    fn operation(self, runtime: &Runtime) -> Result<Operation> {
        let request = self.0?;
        Error::InvalidValue.unless(request.extent.row_bytes != 0)?;
        let transfer = copy::prepare(runtime, request)?;
        transfer.check_direction_for_node()?;
        Ok(Operation::Copy(Arc::new(transfer)))
    }
}

fn not_onto_itself(request: CopyRequest) -> Result<CopyRequest> {
    Error::InvalidValue.unless(request.to.base != request.from.base).map(|()| request)
}

/// Defines the three calls that take a copy as a list of parameters.
macro_rules! copy_calls {
    ($add:ident, $set:ident, $update:ident, |$runtime:ident, $($name:ident: $type:ty),*| $request:expr) => {
        pub fn $add(
            $runtime: &Runtime, out: Out<Handle<Node>>, graph: Handle<Graph>, after: Nodes, count: usize, $($name: $type),*
        ) -> Result<()> {
            add($runtime, out, graph, after, count, Row($request))
        }

        pub fn $set($runtime: &Runtime, node: Handle<Node>, $($name: $type),*) -> Result<()> {
            set($runtime, node, Row($request.and_then(not_onto_itself)))
        }

        pub fn $update($runtime: &Runtime, executable: Handle<Executable>, node: Handle<Node>, $($name: $type),*) -> Result<()> {
            update($runtime, executable, node, Row($request.and_then(not_onto_itself)))
        }
    };
}

copy_calls!(
    hipGraphAddMemcpyNode1D,
    hipGraphMemcpyNodeSetParams1D,
    hipGraphExecMemcpyNodeSetParams1D,
    |runtime, to: Pointer, from: Pointer, bytes: u64, kind: u32| Error::InvalidValue
        .unless(bytes != 0)
        .and(copy::row(to, from, bytes, kind))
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

fn check_node_attribute(id: u32) -> Result<()> {
    let known = [hipLaunchAttributeAccessPolicyWindow, hipLaunchAttributeCooperative, hipLaunchAttributePriority];
    Error::InvalidValue.unless(known.contains(&id))
}

/// No device has room for a window.
fn is_valid_window(window: hipAccessPolicyWindow) -> bool {
    (0.0..=1.0).contains(&window.hitRatio) && window.missProp != hipAccessPropertyPersisting && window.num_bytes == 0
}

/// A node remembers only the attribute that was set last. AMD's runtime has the bounds of priorities the wrong way round.
pub fn hipGraphKernelNodeSetAttribute(
    runtime: &Runtime,
    node: Handle<Node>,
    id: u32,
    value: In<AttributeValue>,
) -> Result<()> {
    check_node_attribute(id)?;
    let bytes = value.get()?;
    match id {
        hipLaunchAttributeCooperative => runtime.graphs.set_cooperative(node, bytes[..4] != [0; 4])?,
        hipLaunchAttributeAccessPolicyWindow => {
            // SAFETY: the union starts with that struct, for which any bits are valid.
            let window = unsafe { bytes.as_ptr().cast::<hipAccessPolicyWindow>().read_unaligned() };
            Error::InvalidValue.unless(is_valid_window(window))?;
        }
        _ => return Err(Error::InvalidValue),
    }
    runtime.graphs.attributes(node, |attributes| *attributes = [(id, bytes)].into())
}

pub fn hipGraphKernelNodeGetAttribute(
    runtime: &Runtime,
    node: Handle<Node>,
    id: u32,
    out: Out<AttributeValue>,
) -> Result<()> {
    check_node_attribute(id)?;
    let unset = (id, [0; _]);
    let (set, value) = runtime.graphs.attributes(node, |attributes| attributes.clone().pop_first())?.unwrap_or(unset);
    Error::InvalidValue.unless(set == id)?;
    out.set(value)
}

pub fn hipGraphKernelNodeCopyAttributes(runtime: &Runtime, from: Handle<Node>, to: Handle<Node>) -> Result<()> {
    let Operation::Kernel(launch) = runtime.graphs.operation(from)? else { return Err(Error::InvalidValue) };
    runtime.graphs.set_cooperative(to, launch.geometry().cooperative)?;
    let copied = runtime.graphs.attributes(from, |attributes| attributes.clone())?;
    runtime.graphs.attributes(to, |attributes| *attributes = copied)
}

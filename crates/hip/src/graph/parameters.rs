//! The forms in which callers describe each kind of node.

use std::sync::Arc;

use anygpu_runtime::{
    Address, CopyRequest, Error, Extent, FillRequest, Geometry, Graph, Handle, Node, Operation, Result, Runtime,
    ShapeErrors, Side, Soname,
};

use crate::copy::{self, Layout};
use crate::launch::Request;
use crate::pointer::{In, Pointer};
use crate::stream::{HostCallback, host_function};
use crate::types::*;
use crate::{call, fill, values};

/// A description of a node, as a caller passed it.
pub trait Parameters: Copy {
    fn operation(self, runtime: &Runtime) -> Result<Operation>;

    /// Whether the node may be of its kind. AMD's runtime asks that of a kernel before it looks at the launch.
    fn may_describe(_node: &Operation) -> bool {
        true
    }
}

/// A description that can be read back from a node of its kind.
pub trait Readable: Copy {
    fn describe(runtime: &Runtime, node: Handle<Node>, operation: Operation) -> Result<Self>;
}

impl<P: Parameters> Parameters for In<P> {
    fn operation(self, runtime: &Runtime) -> Result<Operation> {
        self.get()?.operation(runtime)
    }

    fn may_describe(node: &Operation) -> bool {
        P::may_describe(node)
    }
}

/// Copies `items` to memory that the node keeps.
pub fn lend<T: Copy>(runtime: &Runtime, node: Handle<Node>, items: &[T]) -> Result<*mut T> {
    const { assert!(align_of::<T>() <= align_of::<u64>()) };
    let lent = runtime.graphs.lend(node, size_of_val(items))?.as_ptr() as *mut T;
    // SAFETY: the memory is large enough, aligned, and made of atomics, which may be written while shared.
    unsafe { lent.copy_from_nonoverlapping(items.as_ptr(), items.len()) };
    Ok(if items.is_empty() { std::ptr::null_mut() } else { lent })
}

impl Parameters for hipKernelNodeParams {
    fn operation(self, runtime: &Runtime) -> Result<Operation> {
        let geometry = Geometry::of_blocks(self.gridDim.into(), self.blockDim.into(), self.sharedMemBytes.into());
        // SAFETY: the fields are a launch's two ways of passing arguments.
        let (separate, extra) = unsafe { (In::field(self.kernelParams), In::field(self.extra)) };
        Error::InvalidValue.unless(!self.func.is_null())?;
        let errors = ShapeErrors::of_launch(call::soname());
        let request =
            Request { kernel: Pointer(self.func as Address), is_handle: false, geometry, separate, extra, errors };
        request.prepare(runtime, runtime.current_device()).map(Operation::Kernel)
    }

    fn may_describe(node: &Operation) -> bool {
        matches!(node, Operation::Kernel(_))
    }
}

impl Readable for hipKernelNodeParams {
    fn describe(runtime: &Runtime, node: Handle<Node>, operation: Operation) -> Result<Self> {
        let Operation::Kernel(launch) = operation else { return Err(Error::InvalidValue) };
        // The node lends the table of pointers, and after it the arguments that they point to.
        let table_bytes = (launch.function.argument_slots().count() * size_of::<usize>()).next_multiple_of(16);
        let arguments =
            runtime.graphs.lend(node, table_bytes + launch.arguments().len())?.as_ptr() as usize + table_bytes;
        let mut bytes: Vec<_> =
            launch.function.argument_slots().flat_map(|slot| (arguments + slot.start).to_ne_bytes()).collect();
        bytes.resize(table_bytes, 0);
        bytes.extend(launch.arguments());
        Ok(Self {
            func: launch.named_as as _,
            gridDim: launch.grid_blocks().into(),
            blockDim: launch.geometry().block.into(),
            sharedMemBytes: launch.geometry().shared_bytes as u32,
            kernelParams: lend(runtime, node, &bytes)?.cast(),
            extra: std::ptr::null_mut(),
        })
    }
}

impl Parameters for CopyRequest {
    fn operation(self, runtime: &Runtime) -> Result<Operation> {
        Ok(Operation::Copy(Arc::new(copy::prepare(runtime, self)?)))
    }
}

impl Parameters for hipMemcpy3DParms {
    fn operation(self, runtime: &Runtime) -> Result<Operation> {
        self.request(runtime)?.operation(runtime)
    }
}

impl Parameters for HIP_MEMCPY3D {
    fn operation(self, runtime: &Runtime) -> Result<Operation> {
        let plainly = |error| if error == Error::InvalidPitchValue { Error::InvalidValue } else { error };
        self.request(runtime)?.operation(runtime).map_err(plainly)
    }
}

fn copy_request(operation: Operation) -> Result<CopyRequest> {
    if let Operation::Copy(transfer) = operation { Ok(transfer.request) } else { Err(Error::InvalidValue) }
}

impl Readable for hipMemcpy3DParms {
    fn describe(runtime: &Runtime, _: Handle<Node>, operation: Operation) -> Result<Self> {
        copy_request(operation).map(|request| Self::from(request).with_arrays(runtime))
    }
}

impl Readable for HIP_MEMCPY3D {
    fn describe(runtime: &Runtime, _: Handle<Node>, operation: Operation) -> Result<Self> {
        copy_request(operation).map(|request| Self::of_request(runtime, request).with_arrays(runtime))
    }
}

impl Parameters for hipMemsetParams {
    fn operation(self, runtime: &Runtime) -> Result<Operation> {
        Error::InvalidValue.unless(self.width != 0 && self.height != 0)?;
        let row_bytes = (self.width as u64).saturating_mul(self.elementSize.into());
        let rows = self.height as u64;
        let to = Side::pitched(self.dst as Address, self.pitch as u64, rows);
        let extent = Extent { row_bytes, rows, slices: 1 };
        let fill = fill::prepare(
            runtime,
            FillRequest { to, value: self.value, element_bytes: self.elementSize, extent },
            true,
        )?;
        fill.check_for_node()?;
        Ok(Operation::Fill(Arc::new(fill)))
    }
}

impl Readable for hipMemsetParams {
    fn describe(_: &Runtime, _: Handle<Node>, operation: Operation) -> Result<Self> {
        let Operation::Fill(fill) = operation else { return Err(Error::InvalidValue) };
        let FillRequest { to, value, element_bytes, extent } = fill.request;
        let width = (extent.row_bytes / u64::from(element_bytes)) as usize;
        let height = (extent.rows * extent.slices) as usize;
        Ok(Self { dst: to.base as _, elementSize: element_bytes, height, pitch: to.pitch as usize, value, width })
    }
}

/// What the driver-style memset calls take: `hipMemsetParams` from HIP 7 on, and a struct of their own before.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct DriverFill(Pointer);

impl crate::shim::Parameter for DriverFill {}

/// HIP 6's `HIP_MEMSET_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
struct OldDriverFill {
    dst: Address,
    pitch: usize,
    value: u32,
    elementSize: u32,
    width: usize,
    height: usize,
}

impl Parameters for DriverFill {
    fn operation(self, runtime: &Runtime) -> Result<Operation> {
        let pointer = self.0.0 as *const u8;
        if call::soname() >= Soname::V7 {
            // SAFETY: the caller passed the pointer, and its soname says to what.
            return unsafe { In::<hipMemsetParams>::field(pointer) }.operation(runtime);
        }
        // SAFETY: as above.
        let OldDriverFill { dst, pitch, value, elementSize, width, height } = unsafe { In::field(pointer) }.get()?;
        hipMemsetParams { dst: dst as _, pitch, value, elementSize, width, height }.operation(runtime)
    }
}

impl Parameters for hipHostNodeParams {
    fn operation(self, _: &Runtime) -> Result<Operation> {
        // SAFETY: a `usize` is passed as a pointer is, and the caller gave the function to be called with its data.
        let function = unsafe { std::mem::transmute::<hipHostFn_t, HostCallback>(self.fn_) };
        host_function(function, self.userData as usize).map(Operation::Host)
    }
}

impl Readable for hipHostNodeParams {
    fn describe(_: &Runtime, _: Handle<Node>, operation: Operation) -> Result<Self> {
        let Operation::Host(host) = operation else { return Err(Error::InvalidValue) };
        // SAFETY: this gives the function its own type back.
        let fn_ = unsafe { std::mem::transmute::<HostCallback, hipHostFn_t>(Some(host.function)) };
        Ok(Self { fn_, userData: host.data as _ })
    }
}

impl Parameters for hipBatchMemOpNodeParams {
    fn operation(self, runtime: &Runtime) -> Result<Operation> {
        // SAFETY: the field points to as many operations as the count says.
        values::batch(runtime, unsafe { In::field(self.paramArray) }, self.count, self.flags)
    }
}

impl Readable for hipBatchMemOpNodeParams {
    fn describe(runtime: &Runtime, node: Handle<Node>, operation: Operation) -> Result<Self> {
        let Operation::Values(operations) = operation else { return Err(Error::InvalidValue) };
        let list: Vec<_> = operations.iter().map(values::describe).collect();
        let ctx = runtime.current_device().context.bits() as _;
        Ok(Self { ctx, count: list.len() as u32, paramArray: lend(runtime, node, &list)?, flags: 0 })
    }
}

impl Parameters for Handle<Graph> {
    fn operation(self, _: &Runtime) -> Result<Operation> {
        Ok(Operation::Child(self))
    }
}

impl Readable for Handle<Graph> {
    fn describe(_: &Runtime, _: Handle<Node>, operation: Operation) -> Result<Self> {
        if let Operation::Child(graph) = operation { Ok(graph) } else { Err(Error::InvalidValue) }
    }
}

/// Each struct is one event, and is passed as that event is.
macro_rules! event_nodes {
    ($($Parameters:ident: $Operation:ident),*) => {$(
        impl crate::shim::Parameter for $Parameters {}

        impl Parameters for $Parameters {
            fn operation(self, runtime: &Runtime) -> Result<Operation> {
                let event = runtime.events.get(Handle::from_bits(self.event as u64));
                event.map(Operation::$Operation).map_err(|_| Error::InvalidValue)
            }
        }

        impl Readable for $Parameters {
            fn describe(_: &Runtime, _: Handle<Node>, operation: Operation) -> Result<Self> {
                let Operation::$Operation(event) = operation else { return Err(Error::InvalidValue) };
                Ok(Self { event: event.handle.bits() as _ })
            }
        }
    )*};
}

event_nodes!(hipEventRecordNodeParams: Record, hipEventWaitNodeParams: Wait);

/// Allocation nodes are not here: they can only be added.
impl Parameters for hipGraphNodeParams {
    fn operation(self, runtime: &Runtime) -> Result<Operation> {
        let of = self.__bindgen_anon_1;
        // SAFETY: the type says which member the union holds.
        unsafe {
            match self.type_ {
                hipGraphNodeTypeEmpty => Ok(Operation::Empty),
                hipGraphNodeTypeKernel => of.kernel.operation(runtime),
                hipGraphNodeTypeMemcpy => of.memcpy.copyParams.operation(runtime),
                hipGraphNodeTypeMemset => of.memset.operation(runtime),
                hipGraphNodeTypeHost => of.host.operation(runtime),
                hipGraphNodeTypeGraph => Ok(Operation::Child(Handle::from_bits(of.graph.graph as u64))),
                hipGraphNodeTypeWaitEvent => of.eventWait.operation(runtime),
                hipGraphNodeTypeEventRecord => of.eventRecord.operation(runtime),
                hipGraphNodeTypeMemFree => runtime.graph_memory(of.free.dptr as Address).map(Operation::Free),
                hipGraphNodeTypeExtSemaphoreSignal | hipGraphNodeTypeExtSemaphoreWait => {
                    Err(call::refuse_use(runtime, "an external semaphore"))
                }
                _ => Err(Error::InvalidValue),
            }
        }
    }
}

//! Every way of launching a kernel.

use std::sync::Arc;

use anygpu_runtime::thread::{self, CallConfiguration};
use anygpu_runtime::{
    Arguments, Device, Error, Event, Function, Geometry, Handle, KernelLaunch, Result, Runtime, ShapeErrors, Soname,
    diagnostics, limits,
};

use crate::call;
use crate::pointer::{In, Out, Pointer};
use crate::stream::StreamName;
use crate::types::*;

/// A pointer to each argument.
pub type Separate = In<In<u8>>;
/// Keys and values, which lead to one buffer of all the arguments.
pub type Extra = In<Pointer>;

const BUFFER_POINTER: u64 = 1;
const BUFFER_SIZE: u64 = 2;
const END: u64 = 3;

impl From<dim3> for [u32; 3] {
    fn from(dim3 { x, y, z }: dim3) -> Self {
        [x, y, z]
    }
}

impl From<[u32; 3]> for dim3 {
    fn from([x, y, z]: [u32; 3]) -> Self {
        Self { x, y, z }
    }
}

/// A launch as a caller describes it.
pub struct Request {
    /// A host stub or a handle.
    pub kernel: Pointer,
    /// Whether the call takes only handles, and says so when this is not one.
    pub is_handle: bool,
    pub geometry: Geometry,
    pub separate: Separate,
    pub extra: Extra,
    pub errors: ShapeErrors,
}

/// The buffer and its size. AMD's runtime takes the keys in only one order.
fn packed(extra: Extra) -> Result<(In<u8>, usize)> {
    for (index, key) in [(0, BUFFER_POINTER), (2, BUFFER_SIZE), (4, END)] {
        Error::InvalidValue.unless(extra.nth(index)?.0 == key)?;
    }
    // SAFETY: each key says what its value points to.
    unsafe { Ok((In::field(extra.nth(1)?.0 as *const u8), In::field(extra.nth(3)?.0 as *const usize).get()?)) }
}

impl Request {
    pub fn new(kernel: Pointer, grid: dim3, block: dim3, shared_bytes: u64, separate: Separate) -> Self {
        Self {
            kernel,
            is_handle: false,
            geometry: Geometry::of_blocks(grid.into(), block.into(), shared_bytes),
            separate,
            extra: In::NULL,
            errors: ShapeErrors::of_launch(call::soname()),
        }
    }

    pub fn of_module(function: Handle<Function>, geometry: Geometry, separate: Separate, extra: Extra) -> Self {
        let errors = ShapeErrors::of_module_launch(call::soname());
        Self { kernel: Pointer(function.bits()), is_handle: true, geometry, separate, extra, errors }
    }

    pub fn prepare(&self, runtime: &Runtime, device: &Arc<Device>) -> Result<Arc<KernelLaunch>> {
        let function = runtime.function_for(self.kernel.0, device)?;
        let most = function.kernel().kernarg_bytes as usize;
        let explicit_bytes = function.argument_slots().map(|slot| slot.end).max().unwrap_or(0);
        let prepare =
            |arguments| runtime.prepare_launch(function, self.kernel.0, self.geometry, arguments, self.errors);
        if self.extra.is_null() {
            let read = |index, slot: &mut [u8]| {
                self.separate.nth(index)?.bytes(slot.len()).map(|bytes| slot.copy_from_slice(bytes))
            };
            return prepare(Arguments::Separate(&read));
        }
        Error::InvalidValue.unless(self.separate.is_null())?;
        let (buffer, bytes) = packed(self.extra)?;
        // HIP 6 never reads the size.
        let bytes = if call::soname() >= Soname::V7 { bytes } else { bytes.max(explicit_bytes) };
        let launch = prepare(Arguments::Packed(buffer.bytes(bytes.min(most))?))?;
        if call::soname() >= Soname::V7 {
            Error::InvalidValue.unless(bytes != 0 || explicit_bytes == 0)?;
            Error::LaunchOutOfResources.unless(bytes == 0 || most != 0)?;
        }
        Ok(launch)
    }

    fn launch(self, runtime: &Runtime, stream: StreamName) -> Result<()> {
        self.launch_between(runtime, stream, [Handle::NULL; 2])
    }

    /// Records the events, unless they are null, before and after the kernel. In a capture, the first becomes
    /// a node and the second is lost, as on AMD's runtime.
    fn launch_between(mut self, runtime: &Runtime, stream: StreamName, events: [Handle<Event>; 2]) -> Result<()> {
        let stream = stream.find_or(runtime, Error::InvalidValue)?;
        let is_captured = runtime.is_captured(&stream)?;
        if is_captured {
            Error::InvalidValue.unless(self.kernel.0 != 0 || call::soname() >= Soname::V7)?;
            self.errors = ShapeErrors::of_launch(call::soname());
        } else if self.is_handle {
            runtime.functions.get(Handle::from_bits(self.kernel.0))?;
        }
        runtime.forbid_foreign_stream(&stream, call::soname())?;
        let launch = self.prepare(runtime, &stream.device)?;
        let [start, stop] = events.map(|event| (event != Handle::NULL).then(|| runtime.events.get(event)).transpose());
        let (start, stop) = (start?, stop?);
        let record = |event: Option<_>| event.map_or(Ok(()), |event| runtime.record_event(&stream, event, true));
        record(start)?;
        runtime.launch(&stream, launch)?;
        if is_captured && stop.is_some() {
            diagnostics::say(format_args!(
                "{} was captured with a stop event, which AMD's HIP leaves out of the graph\n\
                 hint: record it with hipEventRecordWithFlags and hipEventRecordExternal",
                call::name()
            ));
            return Ok(());
        }
        record(stop)
    }

    pub fn cooperative(mut self, cooperative: bool) -> Self {
        self.geometry.cooperative = cooperative;
        self
    }
}

pub fn __hipPushCallConfiguration(
    _: &Runtime,
    grid: dim3,
    block: dim3,
    shared_bytes: usize,
    stream: StreamName,
) -> Result<()> {
    let (grid, block) = (grid.into(), block.into());
    thread::push_configuration(CallConfiguration {
        grid,
        block,
        shared_bytes,
        stream: stream.0,
        arguments: Vec::new(),
    });
    Ok(())
}

pub fn __hipPopCallConfiguration(
    grid: Out<dim3>,
    block: Out<dim3>,
    shared_bytes: Out<usize>,
    stream: Out<StreamName>,
) -> Result<()> {
    let popped = thread::pop_configuration()?;
    grid.set(popped.grid.into())?;
    block.set(popped.block.into())?;
    shared_bytes.set(popped.shared_bytes)?;
    stream.set(StreamName(popped.stream))
}

pub fn hipSetupArgument(_: &Runtime, argument: In<u8>, bytes: usize, offset: usize) -> Result<()> {
    let end = offset.saturating_add(bytes);
    limits::ARGUMENT_BYTES.check(end)?;
    let argument = argument.bytes(bytes)?;
    let mut configuration = thread::pop_configuration()?;
    configuration.arguments.resize(configuration.arguments.len().max(end), 0);
    configuration.arguments[offset..end].copy_from_slice(argument);
    thread::push_configuration(configuration);
    Ok(())
}

pub fn hipLaunchByPtr(runtime: &Runtime, kernel: Pointer) -> Result<()> {
    let CallConfiguration { grid, block, shared_bytes, stream, arguments } = thread::pop_configuration()?;
    let stream = runtime.stream(stream)?;
    let geometry = Geometry::of_blocks(grid, block, shared_bytes as u64);
    runtime.forbid_foreign_stream(&stream, call::soname())?;
    let function = runtime.function_for(kernel.0, &stream.device)?;
    let errors = ShapeErrors::of_launch(call::soname());
    let launch = runtime.prepare_launch(function, kernel.0, geometry, Arguments::Packed(&arguments), errors)?;
    runtime.launch(&stream, launch)
}

pub fn hipLaunchKernel(
    runtime: &Runtime,
    kernel: Pointer,
    grid: dim3,
    block: dim3,
    arguments: Separate,
    shared_bytes: u64,
    stream: StreamName,
) -> Result<()> {
    Request::new(kernel, grid, block, shared_bytes, arguments).launch(runtime, stream)
}

/// The one flag lets kernels of a stream overlap, which they need not.
pub fn hipExtLaunchKernel(
    runtime: &Runtime,
    kernel: Pointer,
    grid: dim3,
    block: dim3,
    arguments: Separate,
    shared_bytes: u64,
    stream: StreamName,
    start: Handle<Event>,
    stop: Handle<Event>,
) -> Result<()> {
    Request::new(kernel, grid, block, shared_bytes, arguments).launch_between(runtime, stream, [start, stop])
}

pub fn hipLaunchCooperativeKernel(
    runtime: &Runtime,
    kernel: Pointer,
    grid: dim3,
    block: dim3,
    arguments: Separate,
    shared_bytes: u32,
    stream: StreamName,
) -> Result<()> {
    let request = Request::new(kernel, grid, block, shared_bytes.into(), arguments).cooperative(true);
    Request { errors: ShapeErrors::of_cooperative_launch(call::soname()), ..request }.launch(runtime, stream)
}

pub fn hipModuleLaunchKernel(
    runtime: &Runtime,
    function: Handle<Function>,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: StreamName,
    separate: Separate,
    extra: Extra,
) -> Result<()> {
    let geometry = Geometry::of_blocks([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes.into());
    Request::of_module(function, geometry, separate, extra).launch(runtime, stream)
}

pub fn hipModuleLaunchCooperativeKernel(
    runtime: &Runtime,
    function: Handle<Function>,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: StreamName,
    separate: Separate,
) -> Result<()> {
    let geometry = Geometry::of_blocks([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes.into());
    Request::of_module(function, geometry, separate, In::NULL).cooperative(true).launch(runtime, stream)
}

/// Its grid counts threads, not blocks.
pub fn hipExtModuleLaunchKernel(
    runtime: &Runtime,
    function: Handle<Function>,
    threads_x: u32,
    threads_y: u32,
    threads_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u64,
    stream: StreamName,
    separate: Separate,
    extra: Extra,
    start: Handle<Event>,
    stop: Handle<Event>,
) -> Result<()> {
    let grid_threads = [threads_x, threads_y, threads_z].map(u64::from);
    let geometry = Geometry { grid_threads, block: [block_x, block_y, block_z], shared_bytes, cooperative: false };
    let request = Request::of_module(function, geometry, separate, extra);
    Request { errors: ShapeErrors::of_launch(call::soname()), ..request }.launch_between(runtime, stream, [start, stop])
}

/// The other attributes are hints.
///
/// # Safety
/// `attributes` and `count` are the fields of a caller's launch configuration.
unsafe fn asks_to_cooperate(attributes: *const hipLaunchAttribute, count: u32) -> Result<bool> {
    // SAFETY: the caller vouches for the list, and an attribute's id says which member its union holds.
    unsafe {
        let attributes = In::<hipLaunchAttribute>::field(attributes).list(count as usize)?;
        Ok(attributes
            .iter()
            .any(|one| one.id == hipLaunchAttributeCooperative && one.__bindgen_anon_1.val.cooperative != 0))
    }
}

pub fn hipLaunchKernelExC(
    runtime: &Runtime,
    config: In<hipLaunchConfig_t>,
    kernel: Pointer,
    arguments: Separate,
) -> Result<()> {
    let config = config.get()?;
    // SAFETY: they are the configuration's fields.
    let cooperative = unsafe { asks_to_cooperate(config.attrs, config.numAttrs) }?;
    let request = Request::new(kernel, config.gridDim, config.blockDim, config.dynamicSmemBytes as u64, arguments);
    request.cooperative(cooperative).launch(runtime, config.stream.into())
}

pub fn hipDrvLaunchKernelEx(
    runtime: &Runtime,
    config: In<HIP_LAUNCH_CONFIG>,
    function: Handle<Function>,
    separate: Separate,
    extra: Extra,
) -> Result<()> {
    let config = config.get()?;
    // SAFETY: they are the configuration's fields.
    let cooperative = unsafe { asks_to_cooperate(config.attrs, config.numAttrs) }?;
    let grid = [config.gridDimX, config.gridDimY, config.gridDimZ];
    let block = [config.blockDimX, config.blockDimY, config.blockDimZ];
    let geometry = Geometry::of_blocks(grid, block, config.sharedMemBytes.into());
    Request::of_module(function, geometry, separate, extra)
        .cooperative(cooperative)
        .launch(runtime, config.hStream.into())
}

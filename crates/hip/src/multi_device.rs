//! Launches on several devices at once.

use std::collections::BTreeSet;
use std::sync::Arc;

use anygpu_runtime::{Error, Geometry, Handle, Result, Runtime, Soname, Stream};

use crate::call;
use crate::launch::Request;
use crate::pointer::{In, Pointer};
use crate::stream::StreamName;
use crate::types::*;

const NO_WAIT_BEFORE: u32 = 1;
const NO_WAIT_AFTER: u32 = 2;

/// HIP 7 wants one kernel of one shape, on the first devices and in their order. A kernel's handles differ by device.
fn check_uniform(streams: &[Arc<Stream>], requests: &[Request]) -> Result<()> {
    let form = |request: &Request| {
        let Geometry { grid_threads, block, shared_bytes, .. } = request.geometry;
        ((!request.is_handle).then_some(request.kernel.0), grid_threads, block, shared_bytes)
    };
    Error::InvalidValue.unless(requests.iter().all(|request| form(request) == form(&requests[0])))?;
    Error::InvalidHandle.unless(streams.iter().enumerate().all(|(place, stream)| stream.device.ordinal == place))
}

/// Each launch names a stream of a different device. Unless the flags say not to, it waits for them before and after.
fn launch_all<T: Copy>(
    runtime: &Runtime,
    list: In<T>,
    count: usize,
    flags: u32,
    describe: impl Fn(T) -> Result<(hipStream_t, Request)>,
) -> Result<()> {
    Error::InvalidValue.unless((1..=runtime.devices().len()).contains(&count))?;
    Error::InvalidValue.unless(flags & !(NO_WAIT_BEFORE | NO_WAIT_AFTER) == 0)?;
    let mut devices = BTreeSet::new();
    let mut streams = Vec::<Arc<Stream>>::new();
    let mut requests = Vec::new();
    for one in list.list(count)? {
        let (stream, request) = describe(one)?;
        Error::InvalidHandle.unless(!stream.is_null())?;
        let stream = StreamName::from(stream).find(runtime)?;
        Error::InvalidDevice.unless(devices.insert(stream.device.ordinal))?;
        streams.push(stream);
        requests.push(request);
    }
    if call::soname() >= Soname::V7 {
        check_uniform(&streams, &requests)?;
    }
    let mut launches = Vec::new();
    for (stream, request) in streams.iter().zip(requests) {
        let launch = request.prepare(runtime, &stream.device)?;
        // A grid that had started would wait for ever for one that is refused.
        Error::InvalidDevice.unless(launch.function.device.ordinal == stream.device.ordinal)?;
        stream.device.health()?;
        launches.push(launch);
    }
    if launches[0].geometry().cooperative {
        launches = runtime.join_grids(&launches)?;
    }
    let wait_unless = |flag: u32| {
        streams.iter().filter(|_| flags & flag == 0).try_for_each(|stream| runtime.synchronize_stream(stream))
    };
    wait_unless(NO_WAIT_BEFORE)?;
    streams.iter().zip(launches).try_for_each(|(stream, launch)| runtime.launch(stream, launch))?;
    wait_unless(NO_WAIT_AFTER)
}

/// `hipLaunchCooperativeKernelMultiDevice`, and `hipExtLaunchMultiKernelMultiDevice` for grids that stay apart.
pub fn of_stubs<const COOPERATIVE: bool>(
    runtime: &Runtime,
    list: In<hipLaunchParams>,
    count: i32,
    flags: u32,
) -> Result<()> {
    launch_all(runtime, list, count.max(0) as usize, flags, |one| {
        // SAFETY: the field holds a pointer to each argument.
        let arguments = unsafe { In::field(one.args) };
        let request = Request::new(Pointer(one.func as _), one.gridDim, one.blockDim, one.sharedMem as u64, arguments);
        Ok((one.stream, request.cooperative(COOPERATIVE)))
    })
}

pub fn hipModuleLaunchCooperativeKernelMultiDevice(
    runtime: &Runtime,
    list: In<hipFunctionLaunchParams>,
    count: u32,
    flags: u32,
) -> Result<()> {
    launch_all(runtime, list, count as usize, flags, |one| {
        let grid = [one.gridDimX, one.gridDimY, one.gridDimZ];
        let block = [one.blockDimX, one.blockDimY, one.blockDimZ];
        Error::InvalidConfiguration.unless(!block.contains(&0))?;
        let geometry = Geometry::of_blocks(grid, block, one.sharedMemBytes.into());
        // SAFETY: the field holds a pointer to each argument.
        let arguments = unsafe { In::field(one.kernelParams) };
        let request = Request::of_module(Handle::from_bits(one.function as u64), geometry, arguments, In::NULL);
        Ok((one.hStream, request.cooperative(true)))
    })
}

//! Copies. Each call describes its copy as a request, and the runtime decides who waits for it.
//!
//! AMD's runtime judges the state of captures before a call's arguments, so a request is passed on with its error.

pub mod arrays;
mod layouts;

use std::sync::Arc;

use anygpu_runtime::{
    CopyRequest, Direction, Error, Extent, Operation, Result, Runtime, Side, Soname, Stream, Transfer,
};

pub use layouts::Layout;
use layouts::direction;

use crate::call;
use crate::pointer::{In, Out, Pointer};
use crate::stream::StreamName;
use crate::types::*;

pub fn prepare(runtime: &Runtime, request: CopyRequest) -> Result<Transfer> {
    // SAFETY: the addresses are the caller's, and HIP's contract keeps them valid for as long as the copy may run.
    unsafe { runtime.prepare_copy(request) }
}

fn copy(runtime: &Runtime, request: impl FnOnce() -> Result<CopyRequest>) -> Result<()> {
    runtime.forbid_synchronous_call()?;
    runtime.copy(&StreamName::DEFAULT.find(runtime)?, prepare(runtime, request()?)?)
}

fn prepare_pitched(runtime: &Runtime, request: CopyRequest) -> Result<Transfer> {
    let transfer = prepare(runtime, request)?;
    transfer.check_direction_for_pitch().map(|()| transfer)
}

fn copy_pitched(runtime: &Runtime, request: Result<CopyRequest>, names_devices: bool) -> Result<()> {
    runtime.forbid_synchronous_call()?;
    let names_devices = names_devices || request?.direction == Direction::DeviceToDevice;
    let is_plain = !arrays::takes_part(runtime, &request?);
    let stream = StreamName::DEFAULT.find(runtime)?;
    let transfer = prepare_pitched(runtime, request?)?;
    runtime.copy_pitched(&stream, transfer, is_plain && names_devices, is_plain && call::soname() >= Soname::V7)
}

fn capture(runtime: &Runtime, stream: &Arc<Stream>, transfer: Transfer) -> Result<()> {
    runtime.submit(stream, Operation::Copy(Arc::new(transfer)))
}

fn capture_row(runtime: &Runtime, stream: &Arc<Stream>, request: CopyRequest) -> Result<()> {
    let transfer = prepare(runtime, request)?;
    if call::soname() >= Soname::V7 {
        Error::InvalidValue.unless(request.extent.row_bytes != 0)?;
        transfer.check_direction_for_node()?;
    }
    capture(runtime, stream, transfer)
}

/// `in_capture` is the request as a node, which has other rules.
fn copy_pitched_async(
    runtime: &Runtime,
    request: Result<CopyRequest>,
    in_capture: Result<CopyRequest>,
    is_empty: bool,
    stream: StreamName,
) -> Result<()> {
    let stream = stream.find(runtime)?;
    if runtime.is_captured(&stream)? {
        let is_dropped = is_empty && call::soname() >= Soname::V7;
        return if is_dropped { Ok(()) } else { capture(runtime, &stream, prepare(runtime, in_capture?)?) };
    }
    runtime.copy_async(&stream, prepare_pitched(runtime, request?)?)
}

/// A row as a node takes it. Even an empty one has addresses and a direction.
pub fn row(to: Pointer, from: Pointer, bytes: u64, kind: u32) -> Result<CopyRequest> {
    Error::InvalidValue.unless(to.0 != 0 && from.0 != 0)?;
    Ok(CopyRequest::linear(to.0, from.0, bytes, direction(kind)?))
}

/// A row as a stream takes it.
fn row_or_nothing(to: Pointer, from: Pointer, bytes: u64, kind: u32) -> Result<CopyRequest> {
    if bytes == 0 { Ok(CopyRequest::linear(0, 0, 0, Direction::Inferred)) } else { row(to, from, bytes, kind) }
}

pub fn to_symbol(
    runtime: &Runtime,
    symbol: Pointer,
    from: Pointer,
    bytes: u64,
    offset: u64,
    kind: u32,
) -> Result<CopyRequest> {
    let request = row_or_nothing(Pointer(runtime.variable_part(symbol.0, offset, bytes)?), from, bytes, kind)?;
    Error::InvalidMemcpyDirection
        .unless(!matches!(request.direction, Direction::HostToHost | Direction::DeviceToHost))?;
    Ok(request)
}

pub fn from_symbol(
    runtime: &Runtime,
    to: Pointer,
    symbol: Pointer,
    bytes: u64,
    offset: u64,
    kind: u32,
) -> Result<CopyRequest> {
    let request = row_or_nothing(to, Pointer(runtime.variable_part(symbol.0, offset, bytes)?), bytes, kind)?;
    Error::InvalidMemcpyDirection
        .unless(!matches!(request.direction, Direction::HostToHost | Direction::HostToDevice))?;
    Ok(request)
}

/// Outside a graph, a copy of a variable cannot leave its direction to be inferred.
fn check_symbol_kind(kind: u32, with_host: u32) -> Result<()> {
    Error::InvalidMemcpyDirection
        .unless([with_host, hipMemcpyDeviceToDevice, hipMemcpyDeviceToDeviceNoCU].contains(&kind))
}

fn planar(to: (Pointer, u64), from: (Pointer, u64), row_bytes: u64, rows: u64, kind: u32) -> Result<CopyRequest> {
    let direction = direction(kind)?;
    Error::InvalidPitchValue.unless(rows == 0 || row_bytes <= to.1.min(from.1))?;
    let [to, from] = [to, from].map(|(base, pitch)| Side::pitched(base.0, pitch, rows));
    Ok(CopyRequest { to, from, extent: Extent { row_bytes, rows, slices: 1 }, direction })
}

pub fn hipMemcpy(runtime: &Runtime, to: Pointer, from: Pointer, bytes: u64, kind: u32) -> Result<()> {
    copy(runtime, || row_or_nothing(to, from, bytes, kind))
}

pub fn hipMemcpyAsync(
    runtime: &Runtime,
    to: Pointer,
    from: Pointer,
    bytes: u64,
    kind: u32,
    stream: StreamName,
) -> Result<()> {
    let stream = stream.find(runtime)?;
    if runtime.is_captured(&stream)? {
        return capture_row(runtime, &stream, row(to, from, bytes, kind)?);
    }
    direction(kind)?;
    runtime.copy_async(&stream, prepare(runtime, row_or_nothing(to, from, bytes, kind)?)?)
}

/// Defines a call that copies to or from a variable and waits, and its twin that takes a stream after the same parameters.
macro_rules! symbol_calls {
    ($waiting:ident, $queueing:ident, $request:ident, $with_host:ident) => {
        pub fn $waiting(
            runtime: &Runtime,
            to: Pointer,
            from: Pointer,
            bytes: u64,
            offset: u64,
            kind: u32,
        ) -> Result<()> {
            copy(runtime, || {
                check_symbol_kind(kind, $with_host)?;
                $request(runtime, to, from, bytes, offset, kind)
            })
        }

        pub fn $queueing(
            runtime: &Runtime,
            to: Pointer,
            from: Pointer,
            bytes: u64,
            offset: u64,
            kind: u32,
            stream: StreamName,
        ) -> Result<()> {
            let stream = stream.find(runtime)?;
            if runtime.is_captured(&stream)? {
                if call::soname() >= Soname::V7 {
                    check_symbol_kind(kind, $with_host)?;
                }
                let request = $request(runtime, to, from, bytes, offset, hipMemcpyDefault)?;
                return capture(runtime, &stream, prepare(runtime, request)?);
            }
            check_symbol_kind(kind, $with_host)?;
            runtime.copy_async(&stream, prepare(runtime, $request(runtime, to, from, bytes, offset, kind)?)?)
        }
    };
}

symbol_calls!(hipMemcpyToSymbol, hipMemcpyToSymbolAsync, to_symbol, hipMemcpyHostToDevice);
symbol_calls!(hipMemcpyFromSymbol, hipMemcpyFromSymbolAsync, from_symbol, hipMemcpyDeviceToHost);

pub fn hipMemcpy2D(
    runtime: &Runtime,
    to: Pointer,
    to_pitch: u64,
    from: Pointer,
    from_pitch: u64,
    width: u64,
    height: u64,
    kind: u32,
) -> Result<()> {
    copy_pitched(runtime, planar((to, to_pitch), (from, from_pitch), width, height, kind), false)
}

pub fn hipMemcpy2DAsync(
    runtime: &Runtime,
    to: Pointer,
    to_pitch: u64,
    from: Pointer,
    from_pitch: u64,
    width: u64,
    height: u64,
    kind: u32,
    stream: StreamName,
) -> Result<()> {
    let request = planar((to, to_pitch), (from, from_pitch), width, height, kind);
    let fits = to.0 != 0 && from.0 != 0 && (width <= to_pitch.min(from_pitch) || call::soname() >= Soname::V7);
    copy_pitched_async(
        runtime,
        request,
        Error::InvalidValue.unless(fits).and(request),
        width == 0 || height == 0,
        stream,
    )
}

pub fn hipMemcpyWithStream(
    runtime: &Runtime,
    to: Pointer,
    from: Pointer,
    bytes: u64,
    kind: u32,
    stream: StreamName,
) -> Result<()> {
    let stream = stream.find(runtime)?;
    runtime.forbid_waiting_copy(&stream, call::soname())?;
    if runtime.is_captured(&stream)? {
        return capture_row(runtime, &stream, row(to, from, bytes, kind)?);
    }
    runtime.copy(&stream, prepare(runtime, row_or_nothing(to, from, bytes, kind)?)?)
}

/// `hipMemcpyHtoD` and its kin.
pub fn directed<const KIND: u32>(runtime: &Runtime, to: Pointer, from: Pointer, bytes: u64) -> Result<()> {
    hipMemcpy(runtime, to, from, bytes, KIND)
}

pub fn directed_async<const KIND: u32>(
    runtime: &Runtime,
    to: Pointer,
    from: Pointer,
    bytes: u64,
    stream: StreamName,
) -> Result<()> {
    hipMemcpyAsync(runtime, to, from, bytes, KIND, stream)
}

pub fn hipMemcpyPeer(
    runtime: &Runtime,
    to: Pointer,
    to_device: i32,
    from: Pointer,
    from_device: i32,
    bytes: u64,
) -> Result<()> {
    if call::soname() >= Soname::V7 {
        runtime.forbid_synchronous_call()?;
    }
    let devices = [runtime.device(to_device)?, runtime.device(from_device)?];
    runtime.copy_between(devices, prepare(runtime, row_or_nothing(to, from, bytes, hipMemcpyDeviceToDevice)?)?)
}

pub fn hipMemcpyPeerAsync(
    runtime: &Runtime,
    to: Pointer,
    to_device: i32,
    from: Pointer,
    from_device: i32,
    bytes: u64,
    stream: StreamName,
) -> Result<()> {
    runtime.device(to_device).and(runtime.device(from_device))?;
    let stream = stream.find(runtime)?;
    let transfer = prepare(runtime, row_or_nothing(to, from, bytes, hipMemcpyDeviceToDevice)?)?;
    runtime.note_left_out(&stream, call::name());
    runtime.copy_async(&stream, transfer)
}

/// `hipMemcpy3D`, and every other call that describes its copy in a struct.
pub fn described<L: Layout>(runtime: &Runtime, layout: In<L>) -> Result<()> {
    copy_pitched(runtime, L::read(runtime, layout), layout.get().is_ok_and(L::names_devices))
}

pub fn described_async<L: Layout>(runtime: &Runtime, layout: In<L>, stream: StreamName) -> Result<()> {
    let request = L::read(runtime, layout);
    copy_pitched_async(runtime, request, request, layout.get().is_ok_and(L::is_empty), stream)
}

/// Checks every copy before it starts any.
fn batch(
    runtime: &Runtime,
    count: usize,
    request: impl Fn(usize) -> Result<CopyRequest>,
    failed: Out<usize>,
    stream: StreamName,
) -> Result<()> {
    failed.offer(usize::MAX);
    Error::InvalidValue.unless(count != 0)?;
    let stream = stream.find(runtime)?;
    let prepare =
        |index| request(index).and_then(|request| prepare(runtime, request)).inspect_err(|_| failed.offer(index));
    let transfers: Vec<_> = (0..count).map(prepare).collect::<Result<_>>()?;
    runtime.note_left_out(&stream, call::name());
    transfers.into_iter().try_for_each(|transfer| runtime.copy_async(&stream, transfer))
}

/// The attributes are hints, and permissions to read a source out of stream order.
pub fn hipMemcpyBatchAsync(
    runtime: &Runtime,
    to: In<Pointer>,
    from: In<Pointer>,
    bytes: In<u64>,
    count: usize,
    _attributes: Pointer,
    _attribute_starts: Pointer,
    _attribute_count: usize,
    failed: Out<usize>,
    stream: StreamName,
) -> Result<()> {
    batch(runtime, count, |n| row_or_nothing(to.nth(n)?, from.nth(n)?, bytes.nth(n)?, hipMemcpyDefault), failed, stream)
}

pub fn hipMemcpy3DBatchAsync(
    runtime: &Runtime,
    count: usize,
    copies: In<hipMemcpy3DBatchOp>,
    failed: Out<usize>,
    flags: u64,
    stream: StreamName,
) -> Result<()> {
    Error::InvalidValue.unless(flags == 0)?;
    batch(runtime, count, |index| copies.nth(index)?.request(runtime), failed, stream)
}

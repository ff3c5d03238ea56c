//! The memset calls.

use anygpu_runtime::{Error, Extent, Fill, FillRequest, Result, Runtime, Side, Soname, diagnostics};

use crate::call;
use crate::pointer::Pointer;
use crate::shim::Parameter;
use crate::stream::StreamName;
use crate::types::*;

/// The width of a block of AMD's kernel for rows.
const GROUP_ELEMENTS: u64 = 16;

/// The type of the value that a call repeats.
pub trait Element: Parameter {
    const BYTES: u32;

    fn bits(self) -> u32;
}

macro_rules! elements {
    ($($type:ty: $bytes:literal),*) => {$(
        impl Element for $type {
            const BYTES: u32 = $bytes;

            fn bits(self) -> u32 {
                self as u32
            }
        }
    )*};
}

// `hipMemset` takes its byte in an `int`.
elements!(i32: 1, u8: 1, u16: 2, u32: 4);

fn line<E: Element>(to: Pointer, value: E, count: u64) -> FillRequest {
    let extent = Extent::linear(count.saturating_mul(E::BYTES.into()));
    FillRequest { to: Side::pitched(to.0, 0, 1), value: value.bits(), element_bytes: E::BYTES, extent }
}

/// AMD's runtime and its tests give the width in bytes for every element type, although HIP's header counts elements.
fn plane<E: Element>(to: Pointer, pitch: u64, value: E, row_bytes: u64, rows: u64) -> Result<FillRequest> {
    Error::InvalidValue.unless((row_bytes <= pitch || rows == 0) && row_bytes.is_multiple_of(E::BYTES.into()))?;
    let to = Side::pitched(to.0, pitch, rows);
    let extent = Extent { row_bytes, rows, slices: 1 };
    Ok(FillRequest { to, value: value.bits(), element_bytes: E::BYTES, extent })
}

/// Where the rows leave no gap, AMD's runtime leaves none between the slices either.
fn volume(mut to: hipPitchedPtr, value: i32, extent: hipExtent) -> Result<FillRequest> {
    Error::InvalidValue.unless(extent.width <= to.pitch || extent.height == 0 || extent.depth == 0)?;
    if to.pitch == extent.width {
        to.ysize = extent.height;
    }
    Ok(FillRequest { to: to.at(hipPos::default()), value: value.bits(), element_bytes: 1, extent: extent.into() })
}

/// Warns of the fills that AMD's runtime gets wrong. Here they do as they are asked.
pub fn prepare(runtime: &Runtime, request: FillRequest, is_node: bool) -> Result<Fill> {
    let fill = runtime.prepare_fill(request)?;
    let is_hosts = || runtime.allocation(request.to.base).is_some_and(|found| found.is_host() || found.is_managed());
    let has_gaps = request.extent.rows > 1 && request.to.pitch > request.extent.row_bytes;
    let group_bytes = u64::from(request.element_bytes) * GROUP_ELEMENTS;
    let has_ragged_rows = request.element_bytes > 1 && !request.extent.row_bytes.is_multiple_of(group_bytes);
    let fault = match call::soname() {
        Soname::V6 if is_node && is_hosts() => "6.4 does a graph's fill of pinned or managed memory at instantiation",
        Soname::V6 if has_gaps && is_hosts() => "6.4 fills only the first row of pinned or managed memory",
        _ if has_gaps && has_ragged_rows => "fills past the end of a row of wide elements, up to a multiple of 16",
        _ => return Ok(fill),
    };
    diagnostics::say(format_args!("{} may give other results on a card: AMD's HIP {fault}", call::name()));
    Ok(fill)
}

/// The state of captures is judged before the request.
fn fill(runtime: &Runtime, request: Result<FillRequest>) -> Result<()> {
    runtime.forbid_synchronous_call()?;
    runtime.fill(&StreamName::DEFAULT.find(runtime)?, prepare(runtime, request?, false)?)
}

fn fill_async(runtime: &Runtime, request: Result<FillRequest>, stream: StreamName) -> Result<()> {
    let stream = stream.find(runtime)?;
    let is_node = runtime.is_captured(&stream)?;
    runtime.fill_async(&stream, prepare(runtime, request?, is_node)?)
}

pub fn linear<E: Element>(runtime: &Runtime, to: Pointer, value: E, count: u64) -> Result<()> {
    fill(runtime, Ok(line(to, value, count)))
}

pub fn linear_async<E: Element>(
    runtime: &Runtime,
    to: Pointer,
    value: E,
    count: u64,
    stream: StreamName,
) -> Result<()> {
    fill_async(runtime, Ok(line(to, value, count)), stream)
}

pub fn planar<E: Element>(runtime: &Runtime, to: Pointer, pitch: u64, value: E, width: u64, height: u64) -> Result<()> {
    fill(runtime, plane(to, pitch, value, width, height))
}

pub fn planar_async<E: Element>(
    runtime: &Runtime,
    to: Pointer,
    pitch: u64,
    value: E,
    width: u64,
    height: u64,
    stream: StreamName,
) -> Result<()> {
    // A node of one row has no use for its pitch.
    let pitch = if height == 1 && runtime.is_captured(&*stream.find(runtime)?)? { pitch.max(width) } else { pitch };
    fill_async(runtime, plane(to, pitch, value, width, height), stream)
}

pub fn hipMemset3D(runtime: &Runtime, to: hipPitchedPtr, value: i32, extent: hipExtent) -> Result<()> {
    fill(runtime, volume(to, value, extent))
}

pub fn hipMemset3DAsync(
    runtime: &Runtime,
    to: hipPitchedPtr,
    value: i32,
    extent: hipExtent,
    stream: StreamName,
) -> Result<()> {
    if [extent.width, extent.height, extent.depth].contains(&0) {
        return runtime.is_captured(&*stream.find(runtime)?).map(drop);
    }
    fill_async(runtime, volume(to, value, extent), stream)
}

//! The memset calls.

use anygpu_runtime::{Error, Extent, FillRequest, Result, Runtime, Side};

use crate::pointer::Pointer;
use crate::shim::Parameter;
use crate::stream::StreamName;
use crate::types::*;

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
    Error::InvalidValue.unless(row_bytes <= pitch && row_bytes.is_multiple_of(E::BYTES.into()))?;
    let (to, extent) = (Side::pitched(to.0, pitch, rows), Extent { row_bytes, rows, slices: 1 });
    Ok(FillRequest { to, value: value.bits(), element_bytes: E::BYTES, extent })
}

fn volume(to: hipPitchedPtr, value: i32, extent: hipExtent) -> FillRequest {
    FillRequest { to: to.at(hipPos::default()), value: value.bits(), element_bytes: 1, extent: extent.into() }
}

fn fill(runtime: &Runtime, request: FillRequest) -> Result<()> {
    runtime.fill(&StreamName::DEFAULT.find(runtime)?, runtime.prepare_fill(request)?)
}

fn fill_async(runtime: &Runtime, request: FillRequest, stream: StreamName) -> Result<()> {
    runtime.fill_async(&stream.find(runtime)?, runtime.prepare_fill(request)?)
}

pub fn linear<E: Element>(runtime: &Runtime, to: Pointer, value: E, count: u64) -> Result<()> {
    fill(runtime, line(to, value, count))
}

pub fn linear_async<E: Element>(
    runtime: &Runtime,
    to: Pointer,
    value: E,
    count: u64,
    stream: StreamName,
) -> Result<()> {
    fill_async(runtime, line(to, value, count), stream)
}

pub fn planar<E: Element>(runtime: &Runtime, to: Pointer, pitch: u64, value: E, width: u64, height: u64) -> Result<()> {
    fill(runtime, plane(to, pitch, value, width, height)?)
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
    fill_async(runtime, plane(to, pitch, value, width, height)?, stream)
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
    fill_async(runtime, volume(to, value, extent), stream)
}

//! Copies to and from arrays. Each becomes a plain copy of the array's memory.

use anygpu_device::image::Geometry;
use anygpu_runtime::{
    Address, Array, CopyEnd, CopyRequest, Direction, Error, Extent, Handle, Result, Runtime, Side, Soname,
};

use super::layouts::direction;
use super::{copy_pitched, copy_pitched_async};
use crate::array_handle::handle_of;
use crate::call;
use crate::pointer::Pointer;
use crate::pointer_attributes::memory_type_from_caller;
use crate::stream::StreamName;
use crate::types::*;

fn array_end(runtime: &Runtime, array: Handle<Array>, offset: [usize; 3]) -> Result<CopyEnd> {
    let array = runtime.array_argument(array)?;
    Ok(CopyEnd::Array(array, offset.map(|offset| offset as u64)))
}

/// As [`array_end`], for a position along the row that counts texels.
fn texel_end(runtime: &Runtime, array: hipArray_t, [x, y, z]: [usize; 3]) -> Result<CopyEnd> {
    let texel_bytes = runtime.array_argument(handle_of(array))?.layout.format.texel_bytes();
    array_end(runtime, handle_of(array), [x.saturating_mul(texel_bytes as usize), y, z])
}

fn texel_bytes(ends: &[&CopyEnd]) -> u64 {
    ends.iter().find_map(|end| end.array()).map_or(1, |array| array.layout.format.texel_bytes())
}

/// Whether it calls the destination, and the source, a device's memory.
fn calls_devices(direction: Direction) -> [bool; 2] {
    [Direction::HostToDevice, Direction::DeviceToHost]
        .map(|own| direction == own || direction == Direction::DeviceToDevice)
}

/// For the calls whose widths count texels.
fn in_texels(
    runtime: &Runtime,
    to: CopyEnd,
    from: CopyEnd,
    extent: hipExtent,
    direction: Direction,
) -> Result<CopyRequest> {
    let extent = Extent::from(extent);
    let row_bytes = extent.row_bytes.saturating_mul(texel_bytes(&[&to, &from]));
    runtime.array_copy(to, from, Extent { row_bytes, ..extent }, direction)
}

fn has_layered_rows(array: &Array) -> bool {
    array.layout.geometry == Geometry::LayeredRows
}

/// For the calls whose widths count bytes. They take the layers of an array of one dimension for its rows.
fn in_bytes(runtime: &Runtime, mut ends: [CopyEnd; 2], extent: Extent, direction: Direction) -> Result<CopyRequest> {
    let mut turned = extent;
    for end in &mut ends {
        if let CopyEnd::Array(array, offset) = end
            && has_layered_rows(array)
        {
            offset.swap(1, 2);
            turned = Extent { rows: extent.slices, slices: extent.rows, ..extent };
        }
    }
    let [to, from] = ends;
    runtime.array_copy(to, from, turned, direction)
}

pub fn takes_part(runtime: &Runtime, request: &CopyRequest) -> bool {
    [request.to, request.from].iter().any(|side| runtime.array_at(side.base).is_some())
}

impl hipMemcpy3DParms {
    pub fn array_request(self, runtime: &Runtime) -> Result<CopyRequest> {
        let direction = direction(self.kind);
        let end = |array: hipArray_t, memory: hipPitchedPtr, position: hipPos, is_called_device| {
            Error::InvalidValue.unless(array.is_null() != memory.ptr.is_null())?;
            Error::InvalidPitchValue.unless(memory.xsize <= memory.pitch)?;
            Error::InvalidValue.unless(memory.pitch < i32::MAX as usize)?;
            match array.is_null() {
                true => Ok(CopyEnd::Memory { side: memory.at(position), is_called_device }),
                false => texel_end(runtime, array, [position.x, position.y, position.z]),
            }
        };
        let [to_device, from_device] = direction.map_or([false; 2], calls_devices);
        let to = end(self.dstArray, self.dstPtr, self.dstPos, to_device)?;
        let from = end(self.srcArray, self.srcPtr, self.srcPos, from_device)?;
        in_texels(runtime, to, from, self.extent, direction?)
    }

    /// Names the arrays again, where a request has put their memory.
    pub fn with_arrays(mut self, runtime: &Runtime) -> Self {
        let row_bytes = self.extent.width;
        let to = (&mut self.dstArray, &mut self.dstPtr, &mut self.dstPos);
        for (handle, memory, position) in [to, (&mut self.srcArray, &mut self.srcPtr, &mut self.srcPos)] {
            let Some(array) = runtime.array_at(memory.ptr as Address) else { continue };
            let texel_bytes = array.layout.format.texel_bytes() as usize;
            *handle = array.handle.bits() as _;
            *memory = Default::default();
            position.x /= texel_bytes;
            self.extent.width = row_bytes / texel_bytes;
        }
        self
    }
}

impl HIP_MEMCPY3D {
    pub fn has_arrays(self) -> bool {
        [self.dstMemoryType, self.srcMemoryType].map(memory_type_from_caller).contains(&Ok(hipMemoryTypeArray))
    }

    pub fn array_request(self, runtime: &Runtime) -> Result<CopyRequest> {
        let end = |kind, array, [host, device]: [Address; 2], offset: [usize; 3], [pitch, rows]: [usize; 2]| {
            let (base, is_called_device) = match memory_type_from_caller(kind)? {
                hipMemoryTypeArray => return array_end(runtime, handle_of(array), offset),
                hipMemoryTypeHost => (host, false),
                hipMemoryTypeDevice => (device, true),
                hipMemoryTypeUnified => (device, false),
                _ => return Err(Error::InvalidValue),
            };
            let side =
                Side { offset: offset.map(|offset| offset as u64), ..Side::pitched(base, pitch as u64, rows as u64) };
            Ok(CopyEnd::Memory { side, is_called_device })
        };
        let to = end(
            self.dstMemoryType,
            self.dstArray,
            [self.dstHost as _, self.dstDevice as _],
            [self.dstXInBytes, self.dstY, self.dstZ],
            [self.dstPitch, self.dstHeight],
        )?;
        let from = end(
            self.srcMemoryType,
            self.srcArray,
            [self.srcHost as _, self.srcDevice as _],
            [self.srcXInBytes, self.srcY, self.srcZ],
            [self.srcPitch, self.srcHeight],
        )?;
        let extent = hipExtent { width: self.WidthInBytes, height: self.Height, depth: self.Depth };
        in_bytes(runtime, [to, from], extent.into(), Direction::Inferred)
    }

    /// Names the arrays again, where a request has put their memory.
    pub fn with_arrays(mut self, runtime: &Runtime) -> Self {
        let (rows, slices) = (self.Height, self.Depth);
        let to = (&mut self.dstMemoryType, &mut self.dstArray, &mut self.dstDevice, [&mut self.dstY, &mut self.dstZ]);
        let from = (&mut self.srcMemoryType, &mut self.srcArray, &mut self.srcDevice, [&mut self.srcY, &mut self.srcZ]);
        for (kind, handle, memory, [y, z]) in [to, from] {
            let Some(array) = runtime.array_at(*memory as Address) else { continue };
            *kind = hipMemoryTypeArray;
            *handle = array.handle.bits() as _;
            *memory = std::ptr::null_mut();
            if has_layered_rows(&array) {
                std::mem::swap(y, z);
                (self.Height, self.Depth) = (slices, rows);
            }
        }
        self
    }
}

impl hipMemcpy3DBatchOp {
    pub fn array_request(self, runtime: &Runtime) -> Result<CopyRequest> {
        let array = |operand: hipMemcpy3DOperand| {
            if operand.type_ != hipMemcpyOperandTypeArray {
                return None;
            }
            // SAFETY: the type says which member the union holds.
            let place = unsafe { operand.op.array };
            Some(texel_end(runtime, place.array, [place.offset.x, place.offset.y, place.offset.z]))
        };
        let (to, from) = (array(self.dst).transpose()?, array(self.src).transpose()?);
        let texel_bytes = texel_bytes(&to.iter().chain(&from).collect::<Vec<_>>());
        let memory = |operand: hipMemcpy3DOperand| {
            Error::InvalidValue.unless(operand.type_ == hipMemcpyOperandTypePointer)?;
            // SAFETY: as above.
            let place = unsafe { operand.op.ptr };
            let pitch = (place.rowLength as u64).saturating_mul(texel_bytes);
            let side = Side::pitched(place.ptr as Address, pitch, place.layerHeight as u64);
            Ok(CopyEnd::Memory { side, is_called_device: false })
        };
        let (to, from) = (to.map_or_else(|| memory(self.dst), Ok)?, from.map_or_else(|| memory(self.src), Ok)?);
        in_texels(runtime, to, from, self.extent, Direction::Inferred)
    }
}

/// One end of the calls that copy a rectangle or a row.
#[derive(Clone, Copy)]
enum Place {
    /// With a position in bytes and rows.
    Array(Handle<Array>, usize, usize),
    /// With a pitch.
    Memory(Pointer, usize),
}

fn rectangle(runtime: &Runtime, places: [Place; 2], [width, height]: [usize; 2], kind: u32) -> Result<CopyRequest> {
    let direction = direction(kind)?;
    let end = |index: usize| match places[index] {
        Place::Array(array, x, y) => array_end(runtime, array, [x, y, 0]),
        Place::Memory(memory, pitch) => {
            let side = Side::pitched(memory.0, pitch as u64, 0);
            Ok(CopyEnd::Memory { side, is_called_device: calls_devices(direction)[index] })
        }
    };
    in_bytes(runtime, [end(0)?, end(1)?], hipExtent { width, height, depth: 1 }.into(), direction)
}

/// The calls with `2D` in their names check more, and the source first.
fn checked_rectangle(runtime: &Runtime, places: [Place; 2], size: [usize; 2], kind: u32) -> Result<CopyRequest> {
    direction(kind)?;
    let [width, height] = size;
    for place in places.into_iter().rev() {
        match place {
            Place::Array(array, x, y) => {
                let layout = runtime.arrays.get(array)?.layout;
                let fits = |start: usize, length, limit: u64| start.saturating_add(length) as u64 <= limit;
                Error::InvalidValue
                    .unless(fits(x, width, layout.row_bytes()) && fits(y, height, layout.size[1].into()))?;
            }
            Place::Memory(memory, pitch) => {
                Error::InvalidValue.unless(memory.0 != 0)?;
                Error::InvalidPitchValue.unless(pitch != 0 && pitch >= width)?;
            }
        }
    }
    rectangle(runtime, places, size, kind)
}

/// AMD's runtime finds the width by dividing by the array's height, and the height by dividing by its width. That
/// copies all the bytes only if they fill the array.
fn counted(
    runtime: &Runtime,
    places: [Place; 2],
    array: Handle<Array>,
    bytes: usize,
    kind: u32,
) -> Result<CopyRequest> {
    let layout = runtime.array_argument(array)?.layout;
    rectangle(runtime, places, [bytes / layout.size[1] as usize, bytes / layout.row_bytes() as usize], kind)
}

fn row(runtime: &Runtime, places: [Place; 2], bytes: usize, kind: u32) -> Result<CopyRequest> {
    if bytes == 0 {
        Error::InvalidValue.unless(call::soname() >= Soname::V7)?;
        return Ok(CopyRequest::linear(0, 0, 0, Direction::Inferred));
    }
    rectangle(runtime, places, [bytes, 1], kind)
}

/// Defines a call that waits for its copy, and perhaps its twin that takes a stream after the same parameters.
macro_rules! array_calls {
    ($($waiting:ident $($queueing:ident)?, |$runtime:ident, $($name:ident: $type:ty),*| $request:expr;)*) => {$(
        pub fn $waiting($runtime: &Runtime, $($name: $type),*) -> Result<()> {
            copy_pitched($runtime, $request, false)
        }

        array_calls!(@queueing $($queueing)?, |$runtime, $($name: $type),*| $request);
    )*};
    (@queueing, $($rest:tt)*) => {};
    (@queueing $queueing:ident, |$runtime:ident, $($name:ident: $type:ty),*| $request:expr) => {
        pub fn $queueing($runtime: &Runtime, $($name: $type,)* stream: StreamName) -> Result<()> {
            let request = $request;
            copy_pitched_async($runtime, request, request, false, stream)
        }
    };
}

array_calls! {
    hipMemcpy2DToArray hipMemcpy2DToArrayAsync,
    |runtime, to: Handle<Array>, x: usize, y: usize, from: Pointer, pitch: usize, width: usize, height: usize, kind: u32|
        checked_rectangle(runtime, [Place::Array(to, x, y), Place::Memory(from, pitch)], [width, height], kind);

    hipMemcpy2DFromArray hipMemcpy2DFromArrayAsync,
    |runtime, to: Pointer, pitch: usize, from: Handle<Array>, x: usize, y: usize, width: usize, height: usize, kind: u32|
        checked_rectangle(runtime, [Place::Memory(to, pitch), Place::Array(from, x, y)], [width, height], kind);

    hipMemcpy2DArrayToArray,
    |runtime, to: Handle<Array>, to_x: usize, to_y: usize, from: Handle<Array>, x: usize, y: usize, width: usize,
     height: usize, kind: u32|
        checked_rectangle(runtime, [Place::Array(to, to_x, to_y), Place::Array(from, x, y)], [width, height], kind);

    hipMemcpyToArray,
    |runtime, to: Handle<Array>, x: usize, y: usize, from: Pointer, bytes: usize, kind: u32|
        counted(runtime, [Place::Array(to, x, y), Place::Memory(from, 0)], to, bytes, kind);

    hipMemcpyFromArray,
    |runtime, to: Pointer, from: Handle<Array>, x: usize, y: usize, bytes: usize, kind: u32|
        counted(runtime, [Place::Memory(to, 0), Place::Array(from, x, y)], from, bytes, kind);

    hipMemcpyHtoA hipMemcpyHtoAAsync,
    |runtime, to: Handle<Array>, x: usize, from: Pointer, bytes: usize|
        row(runtime, [Place::Array(to, x, 0), Place::Memory(from, 0)], bytes, hipMemcpyHostToDevice);

    hipMemcpyAtoH hipMemcpyAtoHAsync,
    |runtime, to: Pointer, from: Handle<Array>, x: usize, bytes: usize|
        row(runtime, [Place::Memory(to, 0), Place::Array(from, x, 0)], bytes, hipMemcpyDeviceToHost);

    hipMemcpyDtoA,
    |runtime, to: Handle<Array>, x: usize, from: Pointer, bytes: usize|
        row(runtime, [Place::Array(to, x, 0), Place::Memory(from, 0)], bytes, hipMemcpyDeviceToDevice);

    hipMemcpyAtoD,
    |runtime, to: Pointer, from: Handle<Array>, x: usize, bytes: usize|
        row(runtime, [Place::Memory(to, 0), Place::Array(from, x, 0)], bytes, hipMemcpyDeviceToDevice);

    hipMemcpyAtoA,
    |runtime, to: Handle<Array>, to_x: usize, from: Handle<Array>, x: usize, bytes: usize|
        row(runtime, [Place::Array(to, to_x, 0), Place::Array(from, x, 0)], bytes, hipMemcpyDeviceToDevice);
}

//! Making, describing and freeing arrays.

use anygpu_device::image::Format;
use anygpu_runtime::{Array, ArrayRequest, Error, Handle, Result, Runtime};

use super::formats::{of_array_format, to_array_format};
use crate::pointer::{In, Out, Pointer};
use crate::types::*;

fn create(
    runtime: &Runtime,
    out: Out<Handle<Array>>,
    format: Option<Format>,
    extent: [usize; 3],
    flags: u32,
) -> Result<()> {
    let format = format.ok_or(Error::InvalidValue)?;
    out.set_with(|| runtime.create_array(ArrayRequest { format, extent: extent.map(|size| size as u64), flags }))
}

pub fn hipMallocArray(
    runtime: &Runtime,
    out: Out<Handle<Array>>,
    channels: In<hipChannelFormatDesc>,
    width: usize,
    height: usize,
    flags: u32,
) -> Result<()> {
    hipMalloc3DArray(runtime, out, channels, hipExtent { width, height, depth: 0 }, flags)
}

pub fn hipMalloc3DArray(
    runtime: &Runtime,
    out: Out<Handle<Array>>,
    channels: In<hipChannelFormatDesc>,
    extent: hipExtent,
    flags: u32,
) -> Result<()> {
    create(runtime, out, channels.get()?.regular_format(), [extent.width, extent.height, extent.depth], flags)
}

pub fn hipArrayCreate(runtime: &Runtime, out: Out<Handle<Array>>, wanted: In<HIP_ARRAY_DESCRIPTOR>) -> Result<()> {
    let HIP_ARRAY_DESCRIPTOR { Width, Height, Format, NumChannels } = wanted.get()?;
    create(runtime, out, of_array_format(Format, NumChannels), [Width, Height, 0], hipArrayDefault)
}

pub fn hipArray3DCreate(runtime: &Runtime, out: Out<Handle<Array>>, wanted: In<HIP_ARRAY3D_DESCRIPTOR>) -> Result<()> {
    let HIP_ARRAY3D_DESCRIPTOR { Width, Height, Depth, Format, NumChannels, Flags } = wanted.get()?;
    create(runtime, out, of_array_format(Format, NumChannels), [Width, Height, Depth], Flags)
}

pub fn hipFreeArray(runtime: &Runtime, array: Handle<Array>) -> Result<()> {
    runtime.destroy_array(array)
}

pub fn hipArrayGetInfo(
    runtime: &Runtime,
    channels: Out<hipChannelFormatDesc>,
    extent: Out<[u64; 3]>,
    flags: Out<u32>,
    array: Handle<Array>,
) -> Result<()> {
    let found = runtime.inspect_array(array)?;
    channels.offer(hipChannelFormatDesc::of(Some(found.format)));
    extent.offer(found.extent);
    flags.offer(found.flags);
    Ok(())
}

fn descriptor(runtime: &Runtime, array: Handle<Array>) -> Result<HIP_ARRAY3D_DESCRIPTOR> {
    let ArrayRequest { format, extent, flags: Flags } = runtime.inspect_array(array)?;
    let [Width, Height, Depth] = extent.map(|size| size as usize);
    Ok(HIP_ARRAY3D_DESCRIPTOR {
        Width,
        Height,
        Depth,
        Format: to_array_format(format),
        NumChannels: format.channels,
        Flags,
    })
}

pub fn hipArrayGetDescriptor(runtime: &Runtime, out: Out<HIP_ARRAY_DESCRIPTOR>, array: Handle<Array>) -> Result<()> {
    let HIP_ARRAY3D_DESCRIPTOR { Width, Height, Format, NumChannels, .. } = descriptor(runtime, array)?;
    out.set(HIP_ARRAY_DESCRIPTOR { Width, Height, Format, NumChannels })
}

pub fn hipArray3DGetDescriptor(
    runtime: &Runtime,
    out: Out<HIP_ARRAY3D_DESCRIPTOR>,
    array: Handle<Array>,
) -> Result<()> {
    out.set(descriptor(runtime, array)?)
}

pub fn hipGetChannelDesc(runtime: &Runtime, out: Out<hipChannelFormatDesc>, array: Handle<Array>) -> Result<()> {
    out.set_with(|| Ok(hipChannelFormatDesc::of(Some(runtime.arrays.get(array)?.request.format))))
}

pub fn hipMallocMipmappedArray(runtime: &Runtime, out: Out<Pointer>, channels: In<hipChannelFormatDesc>) -> Result<()> {
    out.require()?;
    channels.get()?.regular_format().ok_or(Error::InvalidValue)?;
    runtime.create_mipmapped_array()
}

pub fn hipMipmappedArrayCreate(runtime: &Runtime) -> Result<()> {
    runtime.create_mipmapped_array()
}

/// No mipmapped array can be made, so no handle names one.
pub fn hipFreeMipmappedArray(_: &Runtime) -> Result<()> {
    Err(Error::InvalidValue)
}

pub fn hipGetMipmappedArrayLevel(_: &Runtime, out: Out<Handle<Array>>) -> Result<()> {
    out.set_with(|| Err(Error::InvalidHandle))
}

/// AMD's runtime has no sparse arrays.
pub fn hipMemMapArrayAsync(_: &Runtime, mappings: Pointer, count: u32) -> Result<()> {
    Err(if mappings.0 == 0 || count == 0 { Error::InvalidValue } else { Error::NotSupported })
}

//! Texture references. Binding one makes a texture object, and copies the host's struct to its twin on the device.

use std::collections::BTreeMap;

use anygpu_device::image::ALIGNMENT;
use anygpu_runtime::{Address, Error, Handle, Module, Resource, Result, Runtime};
use parking_lot::Mutex;

use super::driver::Flags;
use super::formats::{of_array_format, to_array_format, to_view_format};
use super::object::{self, Description, since_hip_7};
use crate::array_handle::handle_of;
use crate::copy;
use crate::pointer::{In, Out, Pointer, Text};
use crate::types::*;

type Reference = Out<textureReference>;

/// The references that were made for modules' variables, by their addresses.
static OF_MODULES: Mutex<BTreeMap<Address, (Handle<Module>, String)>> = Mutex::new(BTreeMap::new());

fn registered_twin(runtime: &Runtime, reference: Reference) -> Result<Address> {
    Ok(runtime.variable_for(reference.address())?.0)
}

fn twin_in_module(runtime: &Runtime, reference: Reference) -> Result<Address> {
    let (module, name) = OF_MODULES.lock().get(&reference.require()?.address()).cloned().ok_or(Error::NotFound)?;
    Ok(runtime.modules.get(module).or(Err(Error::NotFound))?.variable(&name)?.0)
}

fn bind(
    runtime: &Runtime,
    reference: Reference,
    twin: Address,
    resource: hipResourceDesc,
    view: Option<hipResourceViewDesc>,
) -> Result<()> {
    hipUnbindTexture(runtime, reference)?;
    let fields = reference.get()?;
    let texture = object::create(runtime, Description { resource, texture: fields.into(), view })?;
    reference.set(textureReference { textureObject: texture.0 as _, ..fields })?;
    let bytes = size_of::<textureReference>() as u64;
    copy::hipMemcpy(runtime, Pointer(twin), Pointer(reference.address()), bytes, hipMemcpyHostToDevice)
}

/// AMD's runtime takes the distance up to the next aligned address, and goes down by it. That gives an aligned address
/// only from the middle between two.
fn aligned(runtime: &Runtime, address: Pointer, offset: Out<u64>) -> Result<Address> {
    runtime.require_images()?;
    let distance = address.0.wrapping_neg() % ALIGNMENT;
    Error::InvalidValue.unless(distance == 0 || !offset.is_null())?;
    offset.offer(distance);
    Ok(address.0.wrapping_sub(distance))
}

fn bind_array(
    runtime: &Runtime,
    reference: Reference,
    twin: Address,
    array: Pointer,
    format: hipResourceViewFormat,
) -> Result<()> {
    let extent = runtime.array_argument(handle_of(array.0 as _))?.request.extent;
    let [width, height, depth] = extent.map(|size| size as usize);
    let view = hipResourceViewDesc { format, width, height, depth, ..Default::default() };
    bind(runtime, reference, twin, hipResourceDesc::of_array(array.0 as _), Some(view))
}

pub fn hipBindTexture(
    runtime: &Runtime,
    offset: Out<u64>,
    reference: Reference,
    address: Pointer,
    channels: In<hipChannelFormatDesc>,
    bytes: usize,
) -> Result<()> {
    let twin = registered_twin(runtime, reference)?;
    let channels = channels.get()?;
    since_hip_7(Error::NotFound).unless(address.0 != 0)?;
    let resource = hipResourceDesc::of_linear(aligned(runtime, address, offset)?, channels, bytes);
    bind(runtime, reference, twin, resource, None)
}

pub fn hipBindTexture2D(
    runtime: &Runtime,
    offset: Out<u64>,
    reference: Reference,
    address: Pointer,
    channels: In<hipChannelFormatDesc>,
    width: usize,
    height: usize,
    pitch: usize,
) -> Result<()> {
    let twin = registered_twin(runtime, reference)?;
    let channels = channels.get()?;
    since_hip_7(Error::NotFound).unless(address.0 != 0)?;
    Error::InvalidValue.unless(pitch != 0)?;
    let resource = hipResourceDesc::of_pitched(aligned(runtime, address, offset)?, channels, [width, height, pitch]);
    bind(runtime, reference, twin, resource, None)
}

pub fn hipBindTextureToArray(
    runtime: &Runtime,
    reference: Reference,
    array: Pointer,
    channels: In<hipChannelFormatDesc>,
) -> Result<()> {
    let format = to_view_format(channels.get()?.format());
    bind_array(runtime, reference, registered_twin(runtime, reference.require()?)?, array, format)
}

/// No mipmapped array can be made, so no handle names one, here or below.
pub fn hipBindTextureToMipmappedArray(runtime: &Runtime, reference: Reference) -> Result<()> {
    registered_twin(runtime, reference).and(Err(Error::InvalidValue))
}

pub fn hipUnbindTexture(runtime: &Runtime, reference: Reference) -> Result<()> {
    let fields = read(runtime, reference)?;
    object::hipDestroyTextureObject(runtime, Pointer(fields.textureObject as Address))?;
    reference.set(textureReference { textureObject: std::ptr::null_mut(), ..fields })
}

pub fn hipGetTextureReference(runtime: &Runtime, out: Out<Pointer>, symbol: Pointer) -> Result<()> {
    out.set_with(|| runtime.require_images().map(|()| symbol))
}

pub fn hipGetTextureAlignmentOffset(runtime: &Runtime, out: Out<u64>, reference: Reference) -> Result<()> {
    since_hip_7(Error::InvalidTexture).unless(!reference.is_null())?;
    out.set_with(|| runtime.require_images().map(|()| 0))
}

pub fn hipModuleGetTexRef(runtime: &Runtime, out: Out<Address>, module: Handle<Module>, name: Text) -> Result<()> {
    let name = name.text()?;
    Error::InvalidValue.unless(!name.is_empty() && !out.is_null())?;
    let found = runtime.modules.get(module)?;
    runtime.require_images()?;
    Error::NotFound.unless(found.variable(name)?.1 == size_of::<textureReference>() as u64)?;
    let reference = textureReference {
        readMode: hipReadModeNormalizedFloat,
        addressMode: [hipAddressModeClamp; 3],
        channelDesc: hipChannelFormatDesc::of(of_array_format(HIP_AD_FORMAT_SIGNED_INT8, 1)),
        format: HIP_AD_FORMAT_FLOAT,
        numChannels: 1,
        ..Default::default()
    };
    // The program may keep the pointer for ever.
    let address = Box::into_raw(Box::new(reference)) as Address;
    OF_MODULES.lock().insert(address, (module, name.to_owned()));
    out.set(address)
}

pub fn hipTexRefSetAddress(
    runtime: &Runtime,
    offset: Out<u64>,
    reference: Reference,
    address: Pointer,
    bytes: usize,
) -> Result<()> {
    let twin = twin_in_module(runtime, reference)?;
    let fields = reference.get()?;
    let channels = hipChannelFormatDesc::of(of_array_format(fields.format, fields.numChannels as u32));
    let resource = hipResourceDesc::of_linear(aligned(runtime, address, offset)?, channels, bytes);
    bind(runtime, reference, twin, resource, None)
}

pub fn hipTexRefSetAddress2D(
    runtime: &Runtime,
    reference: Reference,
    shape: In<HIP_ARRAY_DESCRIPTOR>,
    address: Pointer,
    pitch: usize,
) -> Result<()> {
    let shape = shape.get()?;
    let channels = hipChannelFormatDesc::of(of_array_format(shape.Format, shape.NumChannels));
    let resource = hipResourceDesc::of_pitched(address.0, channels, [shape.Width, shape.Height, pitch]);
    bind(runtime, reference, twin_in_module(runtime, reference)?, resource, None)
}

pub fn hipTexRefSetArray(runtime: &Runtime, reference: Reference, array: Pointer, flags: u32) -> Result<()> {
    Error::InvalidValue.unless(flags == HIP_TRSA_OVERRIDE_FORMAT)?;
    let format = runtime.array_argument(handle_of(array.0 as _))?.request.format;
    let twin = twin_in_module(runtime, reference)?;
    hipTexRefSetFormat(runtime, reference, to_array_format(format), format.channels as i32)?;
    bind_array(runtime, reference, twin, array, to_view_format(Some(format)))
}

pub fn hipTexRefSetMipmappedArray(_: &Runtime) -> Result<()> {
    Err(Error::InvalidValue)
}

pub fn hipTexRefGetMipMappedArray(runtime: &Runtime) -> Result<()> {
    runtime.require_images().and(Err(Error::InvalidValue))
}

fn bound_resource(reference: Reference) -> Result<Resource> {
    object::description(Pointer(reference.get()?.textureObject as Address))?.resource.resource()
}

pub fn hipTexRefGetAddress(_: &Runtime, out: Out<Address>, reference: Reference) -> Result<()> {
    match bound_resource(reference)? {
        Resource::Linear { address, .. } | Resource::Pitched { address, .. } => out.set(address),
        _ => Err(Error::InvalidValue),
    }
}

pub fn hipTexRefGetArray(_: &Runtime, out: Out<u64>, reference: Reference) -> Result<()> {
    let Resource::Array(array) = bound_resource(reference)? else { return Err(Error::InvalidValue) };
    out.set(array.bits())
}

fn read(runtime: &Runtime, reference: Reference) -> Result<textureReference> {
    reference.get().and_then(|fields| runtime.require_images().map(|()| fields))
}

/// The device sees a change at the next binding.
fn change(runtime: &Runtime, reference: Reference, apply: impl FnOnce(&mut textureReference)) -> Result<()> {
    let mut fields = read(runtime, reference)?;
    apply(&mut fields);
    reference.set(fields)
}

pub fn hipTexRefSetAddressMode(runtime: &Runtime, reference: Reference, axis: u32, mode: u32) -> Result<()> {
    Error::InvalidValue.unless(axis < 3)?;
    change(runtime, reference, |fields| fields.addressMode[axis as usize] = mode)
}

pub fn hipTexRefGetAddressMode(runtime: &Runtime, out: Out<u32>, reference: Reference, axis: u32) -> Result<()> {
    out.set_with(|| read(runtime, reference)?.addressMode[..2].get(axis as usize).copied().ok_or(Error::InvalidValue))
}

pub fn hipTexRefSetFilterMode(runtime: &Runtime, reference: Reference, mode: u32) -> Result<()> {
    change(runtime, reference, |fields| fields.filterMode = mode)
}

pub fn hipTexRefGetFilterMode(runtime: &Runtime, out: Out<u32>, reference: Reference) -> Result<()> {
    out.set_with(|| Ok(read(runtime, reference)?.filterMode))
}

pub fn hipTexRefSetFlags(runtime: &Runtime, reference: Reference, flags: u32) -> Result<()> {
    let Flags { read_mode, is_normalised, is_srgb } = Flags::of(flags);
    change(runtime, reference, |fields| {
        fields.readMode = read_mode;
        fields.normalized = is_normalised;
        fields.sRGB = is_srgb;
    })
}

pub fn hipTexRefGetFlags(runtime: &Runtime, out: Out<u32>, reference: Reference) -> Result<()> {
    out.set_with(|| {
        let fields = read(runtime, reference)?;
        Ok(Flags { read_mode: fields.readMode, is_normalised: fields.normalized, is_srgb: fields.sRGB }.bits())
    })
}

pub fn hipTexRefSetFormat(runtime: &Runtime, reference: Reference, format: u32, channels: i32) -> Result<()> {
    change(runtime, reference, |fields| (fields.format, fields.numChannels) = (format, channels))
}

pub fn hipTexRefGetFormat(runtime: &Runtime, format: Out<u32>, channels: Out<i32>, reference: Reference) -> Result<()> {
    format.require().and(channels.require())?;
    let fields = read(runtime, reference)?;
    format.set(fields.format).and(channels.set(fields.numChannels))
}

pub fn hipTexRefSetMaxAnisotropy(runtime: &Runtime, reference: Reference, most: u32) -> Result<()> {
    change(runtime, reference, |fields| fields.maxAnisotropy = most)
}

pub fn hipTexRefGetMaxAnisotropy(runtime: &Runtime, out: Out<u32>, reference: Reference) -> Result<()> {
    out.set_with(|| Ok(read(runtime, reference)?.maxAnisotropy))
}

/// A reference has no field for a border's colour, and AMD's runtime does nothing.
pub fn hipTexRefSetBorderColor(runtime: &Runtime, reference: Reference, colour: In<f32>) -> Result<()> {
    colour.require().and(read(runtime, reference)).map(drop)
}

pub fn hipTexRefGetBorderColor(runtime: &Runtime, colour: In<f32>, reference: Reference) -> Result<()> {
    hipTexRefSetBorderColor(runtime, reference, colour)
}

pub fn hipTexRefSetMipmapFilterMode(runtime: &Runtime, reference: Reference, mode: u32) -> Result<()> {
    change(runtime, reference, |fields| fields.mipmapFilterMode = mode)
}

pub fn hipTexRefSetMipmapLevelBias(runtime: &Runtime, reference: Reference, bias: f32) -> Result<()> {
    change(runtime, reference, |fields| fields.mipmapLevelBias = bias)
}

pub fn hipTexRefSetMipmapLevelClamp(runtime: &Runtime, reference: Reference, least: f32, most: f32) -> Result<()> {
    change(runtime, reference, |fields| (fields.minMipmapLevelClamp, fields.maxMipmapLevelClamp) = (least, most))
}

/// AMD's runtime answers this and the next two, and then fails.
pub fn hipTexRefGetMipmapFilterMode(runtime: &Runtime, out: Out<u32>, reference: Reference) -> Result<()> {
    out.set_with(|| Ok(read(runtime, reference)?.mipmapFilterMode)).and(Err(Error::InvalidValue))
}

pub fn hipTexRefGetMipmapLevelBias(runtime: &Runtime, out: Out<f32>, reference: Reference) -> Result<()> {
    out.set_with(|| Ok(read(runtime, reference)?.mipmapLevelBias)).and(Err(Error::InvalidValue))
}

pub fn hipTexRefGetMipmapLevelClamp(
    runtime: &Runtime,
    least: Out<f32>,
    most: Out<f32>,
    reference: Reference,
) -> Result<()> {
    least.require().and(most.require())?;
    let fields = read(runtime, reference)?;
    least.offer(fields.minMipmapLevelClamp);
    most.offer(fields.maxMipmapLevelClamp);
    Err(Error::InvalidValue)
}

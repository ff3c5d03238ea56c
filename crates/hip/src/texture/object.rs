//! Texture and surface objects, and the descriptions that they are made from.

use std::collections::BTreeMap;

use anygpu_device::image::{AddressMode, Sampler};
use anygpu_runtime::{Address, Error, Resource, Result, Runtime, Soname, TextureObject, TextureRequest};
use parking_lot::Mutex;

use super::formats::of_view_format;
use crate::array_handle::handle_of;
use crate::call;
use crate::pointer::{In, Out, Pointer};
use crate::types::*;

/// In the order of `hipTextureAddressMode`.
const ADDRESS_MODES: [AddressMode; 4] =
    [AddressMode::Wrap, AddressMode::Clamp, AddressMode::Mirror, AddressMode::Border];

/// What the program can read back.
#[derive(Clone, Copy)]
pub struct Description {
    pub resource: hipResourceDesc,
    pub texture: hipTextureDesc,
    pub view: Option<hipResourceViewDesc>,
}

// SAFETY: its pointers are only handed back.
unsafe impl Send for Description {}

static TEXTURES: Mutex<BTreeMap<Address, (TextureObject, Description)>> = Mutex::new(BTreeMap::new());
static SURFACES: Mutex<BTreeMap<Address, TextureObject>> = Mutex::new(BTreeMap::new());

impl hipResourceDesc {
    pub fn resource(self) -> Result<Resource> {
        // SAFETY: the type says which member the union holds.
        Ok(unsafe {
            match self.resType {
                hipResourceTypeArray => Resource::Array(handle_of(self.res.array.array)),
                hipResourceTypeMipmappedArray => Resource::Mipmapped,
                hipResourceTypeLinear => {
                    let linear = self.res.linear;
                    let address = linear.devPtr as Address;
                    let format = linear.desc.format();
                    Resource::Linear { address, format, bytes: linear.sizeInBytes as u64 }
                }
                hipResourceTypePitch2D => {
                    let plane = self.res.pitch2D;
                    let [width, height, pitch] =
                        [plane.width, plane.height, plane.pitchInBytes].map(|size| size as u64);
                    Resource::Pitched {
                        address: plane.devPtr as Address,
                        format: plane.desc.format(),
                        width,
                        height,
                        pitch,
                    }
                }
                _ => return Err(Error::InvalidValue),
            }
        })
    }

    pub fn of_array(array: hipArray_t) -> Self {
        let mut description = Self { resType: hipResourceTypeArray, ..Self::default() };
        description.res.array.array = array;
        description
    }

    pub fn of_linear(address: Address, channels: hipChannelFormatDesc, bytes: usize) -> Self {
        let mut description = Self { resType: hipResourceTypeLinear, ..Self::default() };
        description.res.linear.devPtr = address as _;
        description.res.linear.desc = channels;
        description.res.linear.sizeInBytes = bytes;
        description
    }

    pub fn of_pitched(address: Address, channels: hipChannelFormatDesc, [width, height, pitch]: [usize; 3]) -> Self {
        let mut description = Self { resType: hipResourceTypePitch2D, ..Self::default() };
        description.res.pitch2D.devPtr = address as _;
        description.res.pitch2D.desc = channels;
        description.res.pitch2D.width = width;
        description.res.pitch2D.height = height;
        description.res.pitch2D.pitchInBytes = pitch;
        description
    }
}

impl Description {
    fn request(self) -> Result<TextureRequest> {
        let resource = match (self.resource.resource()?, self.view) {
            (Resource::Array(array), Some(view)) => Resource::View(array, of_view_format(view.format)),
            (resource @ Resource::Mipmapped, _) | (resource, None) => resource,
            (_, Some(_)) => return Err(since_hip_7(Error::Unknown)),
        };
        let texture = self.texture;
        let mode = |mode: u32| ADDRESS_MODES.get(mode as usize).copied().unwrap_or(AddressMode::Wrap);
        let sampler = Sampler {
            address_modes: texture.addressMode.map(mode),
            is_normalised: texture.normalizedCoords != 0,
            is_linear: texture.filterMode != hipFilterModePoint,
        };
        Ok(TextureRequest {
            resource,
            sampler,
            reads_fractions: texture.readMode == hipReadModeNormalizedFloat,
            is_srgb: texture.sRGB == 1,
            is_advanced: texture.maxAnisotropy != 0 || texture.mipmapLevelBias != 0.0,
        })
    }
}

/// An error that was `hipErrorInvalidValue` before.
pub fn since_hip_7(error: Error) -> Error {
    if call::soname() < Soname::V7 { Error::InvalidValue } else { error }
}

pub fn create(runtime: &Runtime, description: Description) -> Result<Pointer> {
    runtime.require_images()?;
    let object = runtime.create_texture(&description.request()?, call::soname())?;
    let address = object.address();
    TEXTURES.lock().insert(address, (object, description));
    Ok(Pointer(address))
}

pub fn description(texture: Pointer) -> Result<Description> {
    TEXTURES.lock().get(&texture.0).map(|found| found.1).ok_or(Error::InvalidValue)
}

pub fn hipCreateTextureObject(
    runtime: &Runtime,
    out: Out<Pointer>,
    resource: In<hipResourceDesc>,
    texture: In<hipTextureDesc>,
    view: In<hipResourceViewDesc>,
) -> Result<()> {
    runtime.require_images()?;
    since_hip_7(Error::InvalidChannelDescriptor).unless(!out.is_null() && !resource.is_null() && !texture.is_null())?;
    out.set(create(runtime, Description { resource: resource.get()?, texture: texture.get()?, view: view.get().ok() })?)
}

pub fn hipTexObjectCreate(
    runtime: &Runtime,
    out: Out<Pointer>,
    resource: In<HIP_RESOURCE_DESC>,
    texture: In<HIP_TEXTURE_DESC>,
    view: In<HIP_RESOURCE_VIEW_DESC>,
) -> Result<()> {
    let (resource, texture) = (resource.get()?.into(), texture.get()?.into());
    out.set_with(|| create(runtime, Description { resource, texture, view: view.get().ok().map(Into::into) }))
}

pub fn hipDestroyTextureObject(runtime: &Runtime, texture: Pointer) -> Result<()> {
    if texture.0 == 0 {
        return Ok(());
    }
    runtime.require_images()?;
    let (object, _) = TEXTURES.lock().remove(&texture.0).ok_or_else(|| runtime.bad_free(texture.0))?;
    runtime.destroy_texture(object)
}

/// `T` is the runtime's or the driver's struct, here and below.
pub fn get_resource<T: Copy + From<hipResourceDesc>>(_: &Runtime, out: Out<T>, texture: Pointer) -> Result<()> {
    out.set(description(texture)?.resource.into())
}

pub fn get_texture<T: Copy + From<hipTextureDesc>>(_: &Runtime, out: Out<T>, texture: Pointer) -> Result<()> {
    out.set(description(texture)?.texture.into())
}

pub fn get_view<T: Copy + From<hipResourceViewDesc>>(_: &Runtime, out: Out<T>, texture: Pointer) -> Result<()> {
    out.set(description(texture)?.view.unwrap_or_default().into())
}

pub fn hipCreateSurfaceObject(runtime: &Runtime, out: Out<Pointer>, resource: In<hipResourceDesc>) -> Result<()> {
    runtime.require_images()?;
    out.set_with(|| {
        let Resource::Array(array) = resource.get()?.resource()? else { return Err(Error::InvalidValue) };
        let object = runtime.create_surface(array)?;
        let address = object.address();
        SURFACES.lock().insert(address, object);
        Ok(Pointer(address))
    })
}

pub fn hipDestroySurfaceObject(runtime: &Runtime, surface: Pointer) -> Result<()> {
    if surface.0 == 0 {
        return Ok(());
    }
    let object = SURFACES.lock().remove(&surface.0).ok_or_else(|| runtime.bad_free(surface.0))?;
    runtime.destroy_texture(object)
}

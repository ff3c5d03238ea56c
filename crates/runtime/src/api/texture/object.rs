//! Texture and surface objects.

use std::sync::Arc;

use anygpu_backend::Placement;
use anygpu_device::image::{ALIGNMENT, AddressMode, Format, Geometry, Layout, Number, Sampler};

use super::{Array, Texels};
use crate::memory::Reservation;
use crate::{Address, Error, Handle, Result, Runtime, Soname, diagnostics};

/// An image's descriptor and a sampler's.
const TEXTURE_WORDS: usize = 20;

/// What a texture reads. A format is `None` if the program's description names none.
#[derive(Clone, Copy)]
pub enum Resource {
    Array(Handle<Array>),
    /// An array that is read in another format.
    View(Handle<Array>, Option<Format>),
    Mipmapped,
    Linear {
        address: Address,
        format: Option<Format>,
        bytes: u64,
    },
    Pitched {
        address: Address,
        format: Option<Format>,
        width: u64,
        height: u64,
        pitch: u64,
    },
}

impl Resource {
    fn is_empty(self) -> bool {
        match self {
            Self::Linear { format: Some(format), bytes, .. } => bytes < format.texel_bytes(),
            Self::Pitched { format: Some(_), width, height, .. } => width == 0 || height == 0,
            _ => false,
        }
    }
}

pub struct TextureRequest {
    pub resource: Resource,
    pub sampler: Sampler,
    /// Whether integers of 8 and 16 bits are read as fractions.
    pub reads_fractions: bool,
    pub is_srgb: bool,
    /// Whether it asks for anisotropy, or for a bias in the level of detail.
    pub is_advanced: bool,
}

impl TextureRequest {
    fn read_as(&self, format: Option<Format>) -> Result<Format> {
        let format = format.ok_or(Error::InvalidValue)?;
        let number = match format.number {
            Number::Unsigned if self.reads_fractions && format.channel_bytes < 4 => Number::Unorm,
            Number::Signed if self.reads_fractions && format.channel_bytes < 4 => Number::Snorm,
            number => number,
        };
        let is_srgb = self.is_srgb && format.channels == 4;
        let format = Format { number: if is_srgb { Number::Srgb } else { number }, ..format };
        Error::InvalidValue.unless(format.suits_images() && (!is_srgb || number == Number::Unorm))?;
        Ok(format)
    }

    fn effective_sampler(&self, soname: Soname) -> Sampler {
        let Sampler { address_modes, is_normalised, .. } = self.sampler;
        // Before HIP 7, the first axis's mode serves all.
        let address_modes = if soname < Soname::V7 { [address_modes[0]; 3] } else { address_modes };
        let allowed = |mode| if is_normalised || mode == AddressMode::Border { mode } else { AddressMode::Clamp };
        Sampler { address_modes: address_modes.map(allowed), ..self.sampler }
    }
}

/// A texture or a surface.
pub struct TextureObject {
    descriptors: Reservation,
    _texels: Option<Arc<Texels>>,
}

impl TextureObject {
    /// What kernels know it by.
    pub fn address(&self) -> Address {
        self.descriptors.address
    }
}

/// Where a texture's texels are, and how they lie.
struct Source {
    address: Address,
    layout: Layout,
    texels: Option<Arc<Texels>>,
}

impl Runtime {
    pub fn create_texture(&self, request: &TextureRequest, soname: Soname) -> Result<TextureObject> {
        self.require_images()?;
        self.check_resource(request, soname)?;
        Error::NotSupported.unless(!request.is_advanced)?;
        if request.resource.is_empty() && soname >= Soname::V7 {
            return Ok(TextureObject { descriptors: self.publish(&[0; TEXTURE_WORDS])?, _texels: None });
        }
        let Source { address, layout, texels } = match request.resource {
            Resource::Array(array) => self.array_source(request, array, None)?,
            Resource::View(array, format) => self.array_source(request, array, Some(request.read_as(format)?))?,
            Resource::Mipmapped => return Err(Error::NotSupported),
            Resource::Linear { address, format, bytes } => {
                self.linear_source(address, request.read_as(format)?, bytes)?
            }
            Resource::Pitched { address, format, width, height, pitch } => {
                let layout = Layout::packed(Geometry::Plane, request.read_as(format)?, [width, height, 1]);
                self.pitched_source(address, layout.ok_or(Error::InvalidValue)?, pitch)?
            }
        };
        let image = layout.descriptor(address, self.current_device().target.processor);
        let descriptors = self.publish(&[&image[..], &request.effective_sampler(soname).descriptor()].concat())?;
        Ok(TextureObject { descriptors, _texels: texels })
    }

    /// Unlike a texture, a surface does not keep its array's memory.
    pub fn create_surface(&self, array: Handle<Array>) -> Result<TextureObject> {
        let array = self.array_argument(array)?;
        Error::InvalidValue.unless(array.allows_surfaces())?;
        let image = array.layout.descriptor(array.texels.address, self.current_device().target.processor);
        Ok(TextureObject { descriptors: self.publish(&image)?, _texels: None })
    }

    pub fn destroy_texture(&self, object: TextureObject) -> Result<()> {
        self.platform.tell(|checker| checker.ledger.note_free(object.address()));
        self.drop_when_idle(object)
    }

    /// The checks that AMD's runtime makes before any other.
    fn check_resource(&self, request: &TextureRequest, soname: Soname) -> Result<()> {
        let is_aligned = |address: Address| address != 0 && address.is_multiple_of(ALIGNMENT);
        match request.resource {
            Resource::Array(array) | Resource::View(array, _) => {
                let has_slices = self.array_argument(array)?.request.extent[2] > 0;
                let is_gfx90a = self.current_device().target.processor.to_string() == "gfx90a";
                Error::NotSupported.unless(!(is_gfx90a && has_slices && request.sampler.is_linear))
            }
            Resource::Mipmapped => Err(Error::NotSupported),
            Resource::Linear { address, format, bytes } => {
                let most = format.map_or(0, Format::texel_bytes) * u64::from(Geometry::Buffer.limits()[0]);
                let error = if soname < Soname::V7 { Error::InvalidValue } else { Error::InvalidChannelDescriptor };
                error.unless(is_aligned(address) && bytes < most)
            }
            Resource::Pitched { address, width, height, pitch, .. } => {
                let [most_width, most_height, _] = Geometry::Plane.limits().map(u64::from);
                let is_below = |size, most| size < most || size == most && soname >= Soname::V7;
                let fits = is_below(width, most_width) && is_below(height, most_height);
                Error::InvalidValue.unless(is_aligned(address) && fits && pitch.is_multiple_of(ALIGNMENT))
            }
        }
    }

    fn array_source(&self, request: &TextureRequest, array: Handle<Array>, view: Option<Format>) -> Result<Source> {
        let array = self.arrays.get(array)?;
        let format = view.map_or_else(|| request.read_as(Some(array.layout.format)), Ok)?;
        if format.texel_bytes() != array.layout.format.texel_bytes() {
            return Err(self.diagnostics().refuse("a view of an array whose texels have another size"));
        }
        let layout = Layout { format, ..array.layout };
        Ok(Source { address: array.texels.address, layout, texels: Some(array.texels.clone()) })
    }

    fn linear_source(&self, address: Address, format: Format, bytes: u64) -> Result<Source> {
        let layout = Layout::packed(Geometry::Buffer, format, [bytes / format.texel_bytes(), 1, 1]);
        let layout = layout.ok_or(Error::InvalidValue)?;
        Error::OutOfMemory.unless(self.is_in_one_allocation(address, bytes))?;
        Ok(Source { address, layout, texels: None })
    }

    fn pitched_source(&self, address: Address, packed: Layout, pitch: u64) -> Result<Source> {
        let bytes = pitch.saturating_mul((packed.size[1] - 1).into()).saturating_add(packed.row_bytes());
        if !self.is_in_one_allocation(address, bytes) {
            diagnostics::say(
                "a pitched texture does not lie within one allocation, so, as on AMD's runtime, it reads other memory",
            );
            let texels = self.allocate_texels(packed.bytes())?;
            return Ok(Source { address: texels.address, layout: packed, texels: Some(texels) });
        }
        let layout = packed.pitched(pitch, self.current_device().target.processor).ok_or(Error::OutOfMemory)?;
        Ok(Source { address, layout, texels: None })
    }

    fn is_in_one_allocation(&self, address: Address, bytes: u64) -> bool {
        self.allocation(address).is_some_and(|allocation| bytes <= allocation.end() - address)
    }

    /// Puts descriptors in pinned memory, where every device reads them.
    fn publish(&self, words: &[u32]) -> Result<Reservation> {
        let bytes = size_of_val(words) as u64;
        let reservation = self.reserve_committed(self.current_device(), Placement::Host, bytes)?;
        // SAFETY: the reservation is that many bytes of aligned host memory, which nothing else knows yet.
        unsafe { (reservation.address as *mut u32).copy_from_nonoverlapping(words.as_ptr(), words.len()) };
        self.platform.tell(|checker| checker.ledger.note_fill(reservation.address..reservation.address + bytes));
        Ok(reservation)
    }
}

//! Copies to, from and between images. Each is done when its call returns.

use anygpu_abi::pointer::{In, Pointer};
use anygpu_device::image::Geometry;
use anygpu_runtime::direct::Duty;
use anygpu_runtime::{Extent, Pitched};

use super::{IMAGES, Image};
use crate::agent::Agent;
use crate::call::{self, Handle};
use crate::status::{Result, Status};
use crate::system;
use crate::types::*;

impl Image {
    /// Where a box of texels lies, and its size. The layers of an image of one dimension count as its rows.
    fn part(&self, offset: hsa_dim3_t, range: hsa_dim3_t) -> Result<(Pitched, Extent)> {
        let layout = self.layout;
        let [width, rows, slices] = layout.size;
        let size = if layout.geometry == Geometry::LayeredRows { [width, slices, 1] } else { [width, rows, slices] };
        let start = [offset.x, offset.y, offset.z].map(u64::from);
        let length = [range.x, range.y, range.z].map(|length| u64::from(length.max(1)));
        Status::INVALID_ARGUMENT.unless((0..3).all(|axis| start[axis] + length[axis] <= size[axis].into()))?;
        let texel_bytes = layout.format.texel_bytes();
        let address = self.address + start[0] * texel_bytes + start[1] * layout.pitch + start[2] * layout.slice_bytes();
        let region = Pitched { address, row_pitch: layout.pitch, slice_pitch: layout.slice_bytes() };
        Ok((region, Extent { row_bytes: u64::from(range.x) * texel_bytes, rows: length[1], slices: length[2] }))
    }

    /// The program's memory for a copy of that size. A pitch that is too small means the least.
    fn counterpart(
        &self,
        Pointer(address): Pointer,
        [row_pitch, slice_pitch]: [u64; 2],
        extent: Extent,
    ) -> Result<Pitched> {
        Status::INVALID_ARGUMENT.unless(address != 0)?;
        let layer_pitch = if self.layout.geometry == Geometry::LayeredRows { slice_pitch } else { 0 };
        let row_pitch = row_pitch.max(layer_pitch).max(extent.row_bytes);
        Ok(Pitched { address, row_pitch, slice_pitch: slice_pitch.max(row_pitch.saturating_mul(extent.rows)) })
    }
}

fn copy(agent: Handle, to: Pitched, from: Pitched, extent: Extent) -> Result {
    let mut engine = system::runtime()?.engine(Some(Agent::gpu(agent)?), Duty::Call)?;
    if extent.row_bytes == 0 {
        return Ok(());
    }
    // SAFETY: the program vouches for an image's data and for its own memory, as it does to `memcpy`.
    unsafe { engine.copy(to, from, extent) }.or(Err(Status::ERROR))
}

pub fn hsa_ext_image_import(
    agent: Handle,
    from: Pointer,
    row_pitch: u64,
    slice_pitch: u64,
    image: Handle,
    part: In<hsa_ext_image_region_t>,
) -> Result {
    let (image, part) = (IMAGES.get(image)?, part.get()?);
    let (to, extent) = image.part(part.offset, part.range)?;
    copy(agent, to, image.counterpart(from, [row_pitch, slice_pitch], extent)?, extent)
}

pub fn hsa_ext_image_export(
    agent: Handle,
    image: Handle,
    to: Pointer,
    row_pitch: u64,
    slice_pitch: u64,
    part: In<hsa_ext_image_region_t>,
) -> Result {
    let (image, part) = (IMAGES.get(image)?, part.get()?);
    let (from, extent) = image.part(part.offset, part.range)?;
    copy(agent, image.counterpart(to, [row_pitch, slice_pitch], extent)?, from, extent)
}

pub fn hsa_ext_image_copy(
    agent: Handle,
    from: Handle,
    from_offset: In<hsa_dim3_t>,
    to: Handle,
    to_offset: In<hsa_dim3_t>,
    range: In<hsa_dim3_t>,
) -> Result {
    let (to, from) = (IMAGES.get(to)?, IMAGES.get(from)?);
    if to.layout.format != from.layout.format {
        return Err(call::refuse_use("images of two formats"));
    }
    let (to, extent) = to.part(to_offset.get()?, range.get()?)?;
    copy(agent, to, from.part(from_offset.get()?, range.get()?)?.0, extent)
}

//! Arrays, and copies to and from them.

use std::sync::Arc;

use anygpu_device::image::{Format, Geometry, Layout};

use super::Texels;
use crate::{Address, CopyRequest, Direction, Error, Extent, Handle, Kind, Result, Runtime, Side};

const LAYERED: u32 = 1;
const SURFACE: u32 = 2;
const GATHER: u32 = 8;

/// An array as the program describes it.
#[derive(Clone, Copy)]
pub struct ArrayRequest {
    pub format: Format,
    /// The dimensions that it lacks are 0. The last counts layers, if it has them.
    pub extent: [u64; 3],
    pub flags: u32,
}

impl ArrayRequest {
    fn layout(self) -> Option<Layout> {
        let [width, height, depth] = self.extent;
        let geometry = match (height > 0, depth > 0, self.flags & LAYERED != 0) {
            (false, false, false) => Geometry::Row,
            (true, false, false) => Geometry::Plane,
            (true, true, false) => Geometry::Volume,
            (false, true, true) => Geometry::LayeredRows,
            (true, true, true) => Geometry::LayeredPlanes,
            _ => return None,
        };
        Layout::packed(geometry, self.format, [width, height.max(1), depth.max(1)])
    }
}

pub struct Array {
    pub handle: Handle<Array>,
    pub request: ArrayRequest,
    pub layout: Layout,
    pub(super) texels: Arc<Texels>,
}

impl Array {
    pub(super) fn allows_surfaces(&self) -> bool {
        self.request.flags == 0 || self.request.flags & SURFACE != 0
    }

    fn side(&self, [x, y, z]: [u64; 3], extent: Extent) -> Result<Side> {
        let Layout { format, size: [_, rows, slices], pitch, .. } = self.layout;
        let offset = [x - x % format.texel_bytes(), y, z];
        let lengths = [extent.row_bytes, extent.rows, extent.slices];
        let limits = [pitch, rows.into(), slices.into()];
        let fits = |axis: usize| lengths[axis] > 0 && offset[axis].saturating_add(lengths[axis]) <= limits[axis];
        Error::InvalidValue.unless((0..3).all(fits))?;
        Ok(Side { offset, ..Side::pitched(self.texels.address, pitch, rows.into()) })
    }
}

/// The source or the destination of a copy in which an array takes part.
pub enum CopyEnd {
    /// With a position in bytes, rows and slices.
    Array(Arc<Array>, [u64; 3]),
    /// A pitch or a height of 0 means that of the copy.
    Memory { side: Side, is_called_device: bool },
}

impl CopyEnd {
    pub fn array(&self) -> Option<&Array> {
        if let Self::Array(array, _) = self { Some(array) } else { None }
    }
}

impl Runtime {
    pub fn create_array(&self, request: ArrayRequest) -> Result<Handle<Array>> {
        self.captures.forbid_unsafe_call()?;
        // AMD's runtime has no cube maps.
        Error::InvalidValue
            .unless(request.format.suits_images() && request.flags & !(LAYERED | SURFACE | GATHER) == 0)?;
        let is_plane = request.extent.map(|size| size > 0) == [true, true, false];
        Error::InvalidValue.unless(request.flags & GATHER == 0 || is_plane)?;
        self.require_images()?;
        let layout = request.layout().ok_or(Error::InvalidValue)?;
        let handle = Handle::fresh();
        let texels = self.allocate_texels(layout.bytes())?;
        self.arrays.insert(handle, Arc::new(Array { handle, request, layout, texels }));
        Ok(handle)
    }

    pub fn destroy_array(&self, handle: Handle<Array>) -> Result<()> {
        self.captures.forbid_unsafe_call()?;
        Error::InvalidValue.unless(handle != Handle::NULL)?;
        self.drop_when_idle(self.arrays.remove(handle).or(Err(Error::ContextIsDestroyed))?)
    }

    /// For the calls that take an unknown array for an invalid value, and not an invalid handle.
    pub fn array_argument(&self, handle: Handle<Array>) -> Result<Arc<Array>> {
        self.arrays.get(handle).or(Err(Error::InvalidValue))
    }

    /// For the calls that describe an array, which AMD's runtime forbids in a capture.
    pub fn inspect_array(&self, handle: Handle<Array>) -> Result<ArrayRequest> {
        self.captures.forbid_unsafe_call()?;
        Ok(self.arrays.get(handle)?.request)
    }

    /// AMD's runtime has no mipmapped arrays on Linux.
    pub fn create_mipmapped_array(&self) -> Result<()> {
        self.captures.forbid_unsafe_call()?;
        Err(Error::NotSupported)
    }

    /// The array that a side of a copy from [`Self::array_copy`] stands for.
    pub fn array_at(&self, address: Address) -> Option<Arc<Array>> {
        let texels = self.allocation(address).filter(|found| matches!(found.kind, Kind::Array))?;
        self.arrays.find(|array| array.texels.address == texels.address)
    }

    /// Positions and widths are cut down to whole texels.
    pub fn array_copy(&self, to: CopyEnd, from: CopyEnd, extent: Extent, direction: Direction) -> Result<CopyRequest> {
        let [to_bytes, from_bytes] = [&to, &from].map(|end| end.array().map(|array| array.layout.format.texel_bytes()));
        let texel_bytes = to_bytes.or(from_bytes).unwrap_or(1);
        Error::InvalidValue.unless(from_bytes.is_none_or(|other| other == texel_bytes))?;
        let is_empty = [extent.row_bytes, extent.rows, extent.slices].contains(&0);
        let extent = Extent { row_bytes: extent.row_bytes - extent.row_bytes % texel_bytes, ..extent };
        let side = |end| match end {
            CopyEnd::Array(array, offset) if is_empty => {
                Ok(Side { offset, ..Side::pitched(array.texels.address, 0, 0) })
            }
            CopyEnd::Array(array, offset) => array.side(offset, extent),
            CopyEnd::Memory { side, is_called_device } => {
                Error::InvalidValue.unless(is_empty || !is_called_device || self.allocation(side.base).is_some())?;
                let or = |given, packed| if given == 0 { packed } else { given };
                let (pitch, rows_per_slice) = (or(side.pitch, extent.row_bytes), or(side.rows_per_slice, extent.rows));
                Error::InvalidValue.unless(is_empty || rows_per_slice >= extent.rows)?;
                Ok(Side { pitch, rows_per_slice, ..side })
            }
        };
        Ok(CopyRequest { to: side(to)?, from: side(from)?, extent, direction })
    }
}

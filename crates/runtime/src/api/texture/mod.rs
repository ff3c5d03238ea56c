//! Arrays, and the texture and surface objects through which kernels reach them and plain memory.
//!
//! An array is packed rows in device memory whose address the program never sees. An object is the address of its
//! descriptors, which [`anygpu_device::image`] lays out.

mod array;
mod object;

use std::sync::Arc;

use anygpu_backend::Placement;

pub use array::{Array, ArrayRequest, CopyEnd};
pub use object::{Resource, TextureObject, TextureRequest};

use crate::capacity::Charge;
use crate::memory::{Allocations, footprint};
use crate::stream::exit;
use crate::{Address, Allocation, Device, Error, Kind, Result, Runtime};

/// The memory of an array. A texture keeps it after the array is freed.
struct Texels {
    address: Address,
    device: Arc<Device>,
    book: &'static Allocations,
    _charge: Charge,
}

impl Drop for Texels {
    fn drop(&mut self) {
        self.device.platform.tell(|checker| checker.ledger.note_free(self.address));
        self.book.remove_at(self.address);
    }
}

impl Runtime {
    /// Fails unless the current device has texture units.
    pub fn require_images(&self) -> Result<()> {
        Error::NotSupported.unless(self.current_device().target.processor.has_images())
    }

    fn allocate_texels(&self, bytes: u64) -> Result<Arc<Texels>> {
        let device = self.current_device();
        device.health()?;
        device.activate();
        self.diagnostics().count_allocation()?;
        let charge = device.capacity.charge(footprint(bytes))?;
        let reservation = self.reserve_committed(device, Placement::Device(device.index), bytes)?;
        let address = reservation.address;
        let mut allocation = Allocation::new(Kind::Array, address, bytes, device.ordinal);
        allocation.reservation = Some(reservation);
        self.allocations.insert(allocation);
        Ok(Arc::new(Texels { address, device: device.clone(), book: self.allocations, _charge: charge }))
    }

    /// Drops something once no device's work can use it.
    fn drop_when_idle<T>(&self, owner: T) -> Result<()> {
        let drained = self.devices.iter().try_for_each(|device| self.streams_of(device).drain());
        if drained.is_err() {
            std::mem::forget(owner);
        }
        exit::or_leak(drained)
    }
}

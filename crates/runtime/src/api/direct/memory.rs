//! Memory that HSA allocates or pins.

use std::ops::Range;
use std::sync::Arc;

use anygpu_backend::Placement;

use crate::capacity::Charge;
use crate::memory::{Allocations, Reservation};
use crate::platform::Platform;
use crate::{Address, Allocation, Device, Kind, Protection, Result, Runtime};

/// An allocation that starts a page. HIP can use it, but only dropping this frees it.
pub struct Pages {
    pub addresses: Range<Address>,
    platform: Arc<Platform>,
    book: &'static Allocations,
    _charge: Option<Charge>,
}

impl Pages {
    /// What AMD's driver allocates and pins by.
    pub const BYTES: u64 = 4096;

    /// Tells the checker which devices, by their ordinals, reach it besides the one that holds it.
    pub fn show_to(&self, ordinals: Vec<usize>) {
        let access = move |device| ordinals.contains(&device).then_some(Protection::ReadWrite);
        self.platform.grant(self.addresses.start, access);
    }

    /// Tells the checker that the host writes it unseen.
    pub fn expect_host_writes(&self) {
        self.platform.tell(|checker| checker.ledger.note_fill(self.addresses.clone()));
    }

    /// Tells the checker that the current call frees it.
    pub fn note_free(&self) {
        self.platform.tell(|checker| checker.ledger.note_free(self.addresses.start));
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        self.book.remove_at(self.addresses.start);
    }
}

/// A range of the program's own memory that devices reach until this is dropped.
pub struct Pinned {
    address: Address,
    platform: Arc<Platform>,
}

impl Pinned {
    /// Gives way to a wider range that has been pinned over it.
    pub fn absorbed(mut self) {
        self.address = 0;
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if self.address != 0 {
            self.platform.backend.unpin(self.address);
        }
    }
}

impl Runtime {
    /// Allocates on a device, or else on the host.
    pub fn allocate_pages(&self, device: Option<&Device>, bytes: u64) -> Result<Pages> {
        let (kind, placement, charge) = match device {
            Some(device) => {
                self.diagnostics().count_allocation()?;
                let charge = device.capacity.charge(bytes.checked_next_multiple_of(Pages::BYTES).unwrap_or(bytes))?;
                (Kind::Device, Placement::Device(device.index), Some(charge))
            }
            None => (Kind::Host, Placement::Host, None),
        };
        let backend = &self.platform.backend;
        let address = backend.reserve_pages(placement, bytes).map_err(|error| self.diagnostics().explain(error))?;
        let reservation = Reservation::adopt(&self.platform, address);
        let pages = Pages {
            addresses: address..address + bytes,
            platform: self.platform.clone(),
            book: self.allocations,
            _charge: charge,
        };
        backend.commit(address).map_err(|error| self.diagnostics().explain(error))?;
        let mut allocation = Allocation::new(kind, address, bytes, device.map_or(0, |device| device.ordinal));
        allocation.belongs_to_hsa = true;
        allocation.reservation = Some(reservation);
        self.allocations.insert(allocation);
        Ok(pages)
    }

    /// HIP goes on taking the range for pageable memory, as AMD's does.
    pub fn pin_directly(&self, addresses: Range<Address>) -> Result<Pinned> {
        let pinned = self.platform.backend.pin(addresses.start, addresses.end - addresses.start);
        pinned.map_err(|error| self.diagnostics().explain(error))?;
        Ok(Pinned { address: addresses.start, platform: self.platform.clone() })
    }

    /// Whether an address lies where allocations come from, in use or not.
    pub fn is_reserved(&self, address: Address) -> bool {
        self.platform.backend.owns(address) || self.windows.contains(address)
    }
}

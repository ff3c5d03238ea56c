//! Allocating and freeing.

mod advice;
mod pool;
mod transfer;
mod virtual_memory;
mod waiting;

use std::sync::Arc;

use anygpu_backend::Placement;

use crate::memory::{Reservation, footprint};
use crate::stream::exit;
use crate::{Address, Allocation, Device, Error, Kind, Result, Runtime};

impl Runtime {
    /// Allocates on the current device. Zero bytes give the null address, here and below.
    pub fn allocate_device(&self, bytes: u64, flags: u32) -> Result<Address> {
        self.allocate(Kind::Device, bytes, flags, None)
    }

    /// Returns the address and the pitch.
    pub fn allocate_pitched(&self, row_bytes: u64, rows: u64, slices: u64) -> Result<(Address, u64)> {
        let pitch = footprint(row_bytes);
        let bytes = pitch.saturating_mul(rows).saturating_mul(slices);
        Ok((self.allocate(Kind::Device, bytes, 0, Some([row_bytes, rows]))?, pitch))
    }

    pub fn allocate_host(&self, bytes: u64, flags: u32) -> Result<Address> {
        Error::OutOfMemory
            .unless(bytes <= *self.host_bytes.get_or_init(|| anygpu_sysfs::host_memory(&self.machine)))?;
        self.allocate(Kind::Host, bytes, flags, None)
    }

    pub fn allocate_managed(&self, bytes: u64) -> Result<Address> {
        self.allocate(Kind::Managed, bytes, 0, None)
    }

    fn allocate(&self, kind: Kind, bytes: u64, flags: u32, plane: Option<[u64; 2]>) -> Result<Address> {
        let device = self.current_device();
        let placement = match kind {
            Kind::Host => Placement::Host,
            Kind::Managed => Placement::Managed,
            _ => Placement::Device(device.index),
        };
        device.health()?;
        if bytes == 0 {
            return Ok(0);
        }
        device.activate();
        if placement != Placement::Host {
            self.diagnostics().count_allocation()?;
        }
        // A discrete card lets managed memory spill into the host's.
        let counts = matches!(kind, Kind::Device) || placement == Placement::Managed && device.profile.integrated;
        let charge = counts.then(|| device.capacity.charge(footprint(bytes))).transpose()?;
        let reservation = self.reserve_committed(device, placement, bytes)?;
        let address = reservation.address;
        let mut allocation = Allocation::new(kind, address, bytes, device.ordinal);
        (allocation.flags, allocation.plane) = (flags, plane);
        (allocation.reservation, allocation.charge) = (Some(reservation), charge);
        self.note_flags(&allocation);
        self.allocations.insert(allocation);
        Ok(address)
    }

    /// Says what the flags of a new allocation mean for it.
    fn note_flags(&self, allocation: &Allocation) {
        let range = allocation.addresses();
        if allocation.flags != 0 {
            // Signal and fine-grained memory is there for the host to write.
            self.platform.tell(|checker| checker.ledger.expose(range.start));
        }
        self.platform.tell(|checker| checker.ledger.set_fine_grained(range, !allocation.is_coarse()));
    }

    /// Takes addresses from the back end.
    pub(crate) fn reserve(&self, device: &Device, placement: Placement, bytes: u64) -> Result<Reservation> {
        let reserve = || self.platform.backend.reserve(placement, bytes);
        // Frees that wait in streams are off the books, yet still hold their memory.
        let address = match reserve() {
            Ok(address) => address,
            Err(_) => {
                self.streams_of(device).drain().and_then(|()| reserve().map_err(|error| device.explain(error)))?
            }
        };
        Ok(Reservation::adopt(&self.platform, address))
    }

    pub(crate) fn reserve_committed(&self, device: &Device, placement: Placement, bytes: u64) -> Result<Reservation> {
        let reservation = self.reserve(device, placement, bytes)?;
        reservation.commit().map_err(|error| device.explain(error))?;
        Ok(reservation)
    }

    /// Frees any kind of allocation, once the work that may use it is done.
    pub fn free(&self, address: Address) -> Result<()> {
        self.captures.forbid_unsafe_call()?;
        if address == 0 {
            return self.current_device().health();
        }
        let allocation = self.freeable(address)?;
        match self.drain_users(&allocation) {
            Ok(()) => self.retire(&allocation)?(),
            Err(error) => {
                exit::or_leak(Err(error))?;
                std::mem::forget(self.retire(&allocation)?);
            }
        }
        let device = &self.devices[allocation.device];
        device.capacity.release_past_thresholds();
        device.health()
    }

    pub(crate) fn freeable(&self, address: Address) -> Result<Arc<Allocation>> {
        let found = self.allocation(address).filter(|allocation| allocation.address == address);
        found.filter(|allocation| allocation.is_freeable()).ok_or_else(|| self.bad_free(address))
    }

    /// Takes an allocation off the books. What it returns gives up the memory, once no work can use it.
    pub(crate) fn retire(&self, allocation: &Arc<Allocation>) -> Result<Box<dyn FnOnce() + Send>> {
        if let Some(memory) = allocation.graph_memory() {
            return memory.retire();
        }
        let allocation = self.allocations.remove(allocation)?;
        self.platform.tell(|checker| checker.ledger.note_free(allocation.address));
        if let Kind::Pooled(pool) = &allocation.kind {
            pool.give(footprint(allocation.bytes));
        }
        if let Some(charge) = &allocation.charge {
            charge.refund();
        }
        Ok(Box::new(move || drop(allocation)))
    }

    /// Waits for every device that may be using an allocation.
    pub(crate) fn drain_users(&self, allocation: &Allocation) -> Result<()> {
        let mut users =
            self.devices.iter().filter(|device| device.ordinal == allocation.device || allocation.is_shared());
        users.try_for_each(|device| self.streams_of(device).drain())
    }

    pub(crate) fn free_all(&self, device: &Device) -> Result<()> {
        for allocation in self.allocations.of_device(device.ordinal) {
            if allocation.is_freeable() && allocation.is_on_device() {
                self.drain_users(&allocation)?;
                self.retire(&allocation)?();
            }
        }
        Ok(())
    }

    pub fn register_host(&self, address: Address, bytes: u64, flags: u32) -> Result<()> {
        Error::InvalidValue.unless(address != 0 && bytes != 0 && address.checked_add(bytes).is_some())?;
        let mut allocation = Allocation::new(Kind::Registered, address, bytes, self.current_device().ordinal);
        allocation.flags = flags;
        // AMD's runtime does not look for overlaps.
        match self.allocations.find(address) {
            Some(found)
                if !matches!(found.kind, Kind::Registered)
                    || address + bytes <= found.end() && found.address == address =>
            {
                Ok(())
            }
            None if !self.allocations.any_starts_in(address..address + bytes) => self.pin(allocation),
            _ => {
                // The back end may refuse to pin what it has pinned already.
                let _ = self.platform.backend.pin(address, bytes);
                self.allocations.insert_if_vacant(allocation);
                Ok(())
            }
        }
    }

    pub(crate) fn pin(&self, allocation: Allocation) -> Result<()> {
        let allocations = self.allocations;
        let allocation = allocations.insert_if_clear(allocation).ok_or(Error::HostMemoryAlreadyRegistered)?;
        self.platform.backend.pin(allocation.address, allocation.bytes).or_else(|error| {
            allocations.remove(&allocation)?;
            Err(self.diagnostics().explain(error))
        })
    }

    pub fn unregister_host(&self, address: Address) -> Result<()> {
        self.captures.forbid_unsafe_call()?;
        Error::InvalidValue.unless(address != 0)?;
        let found = self.allocation(address).ok_or(Error::HostMemoryNotRegistered)?;
        let is_registration = found.address == address && matches!(found.kind, Kind::Registered);
        if is_registration { exit::or_leak(self.unpin(&found)) } else { Ok(()) }
    }

    fn unpin(&self, allocation: &Allocation) -> Result<()> {
        self.drain_users(allocation)?;
        self.allocations.remove(allocation)?;
        self.platform.backend.unpin(allocation.address);
        Ok(())
    }

    /// The live allocation that holds an address.
    pub fn allocation(&self, address: Address) -> Option<Arc<Allocation>> {
        self.allocations.find(address).filter(|allocation| allocation.is_live())
    }
}

//! Whole allocations between processes.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::{Arc, Weak};

use anygpu_check::Residence;
use parking_lot::Mutex;

use crate::memory::Allocations;
use crate::platform::Platform;
use crate::sharing::{MEMORY, Offer, Parcel, explain, redeem};
use crate::stream::exit;
use crate::{Address, Allocation, Device, Error, Import, Kind, Pool, Result, Runtime, Ticket, diagnostics};

/// In place of a device's index.
const ON_THE_HOST: u64 = u64::MAX;

/// The address of each ticket that is open, and how often it was opened.
#[derive(Default)]
pub(crate) struct Imports(Mutex<BTreeMap<Ticket, (Address, usize)>>);

/// Moves an allocation to files, unless it has been freed.
fn pack(platform: &Platform, book: &Allocations, allocation: &Weak<Allocation>, place: u64) -> Option<Parcel> {
    let allocation = allocation.upgrade()?;
    book.find(allocation.address).filter(|found| found.id == allocation.id)?;
    let mut shared = allocation.reservation.as_ref()?.shared.lock();
    if shared.is_none() {
        *shared = Some(platform.backend.sharing()?.share(allocation.address).map_err(diagnostics::say).ok()?);
        // Another process's writes are not seen.
        platform.tell(|checker| checker.ledger.expose(allocation.address));
    }
    let shared = shared.as_ref()?;
    let files: std::io::Result<_> = shared.files().into_iter().map(File::try_clone).collect();
    Some(Parcel { words: [MEMORY, allocation.bytes, shared.offset(), place], files: files.map_err(explain).ok()? })
}

impl Runtime {
    /// A ticket for the whole allocation that holds an address, good until that is freed. It is always the same one.
    pub fn export_memory(&self, address: Address) -> Result<Ticket> {
        self.platform.sharing()?;
        let allocation = self.allocation(address).ok_or(Error::InvalidValue)?;
        let place = match &allocation.kind {
            Kind::Imported(import) => return Ok(import.ticket),
            Kind::Device | Kind::Pooled(_) => {
                let mut devices = self.devices.iter().chain(&self.agents);
                devices.find(|device| device.ordinal == allocation.device).ok_or(Error::InvalidValue)?.index as u64
            }
            Kind::Host => ON_THE_HOST,
            _ => return Err(Error::InvalidValue),
        };
        let mut offer = allocation.reservation.as_ref().ok_or(Error::InvalidValue)?.offer.lock();
        if let Some(offer) = &*offer {
            return Ok(offer.ticket());
        }
        let platform = self.platform.clone();
        let book = self.allocations;
        let offered = Arc::downgrade(&allocation);
        Ok(offer.insert(Offer::new(move || pack(&platform, book, &offered, place)).map_err(explain)?).ticket())
    }

    /// Maps another process's allocation for a device. A ticket that is open already gives the same address, and is
    /// closed as often as it was opened.
    pub fn import_memory(&self, ticket: Ticket, device: &Device) -> Result<Address> {
        let mut imports = self.imports.0.lock();
        if let Some((address, count)) = imports.get_mut(&ticket) {
            *count += 1;
            return Ok(*address);
        }
        let address = self.attach(ticket, device, None)?;
        imports.insert(ticket, (address, 1));
        Ok(address)
    }

    pub fn close_memory(&self, address: Address) -> Result<()> {
        let allocation = self.allocation(address).ok_or(Error::InvalidValue)?;
        let Kind::Imported(Import { ticket, pool: None, .. }) = &allocation.kind else {
            return Err(Error::InvalidValue);
        };
        if let Err(error) = self.drain_users(&allocation) {
            return exit::or_leak(Err(error));
        }
        let mut imports = self.imports.0.lock();
        let (_, count) = imports.get_mut(ticket).ok_or(Error::InvalidValue)?;
        *count -= 1;
        if *count == 0 {
            imports.remove(ticket);
            self.retire(&allocation)?();
        }
        Ok(())
    }

    pub(super) fn attach(&self, ticket: Ticket, device: &Device, pool: Option<Arc<Pool>>) -> Result<Address> {
        let sharing = self.platform.sharing()?;
        let Parcel { words: [_, bytes, offset, place], files } = redeem(ticket, MEMORY, Error::InvalidDevicePointer)?;
        let owner =
            usize::try_from(place).ok().filter(|&owner| owner < self.machine.devices.len() && owner != device.index);
        if let Some(owner) = owner.filter(|&owner| self.machine.link(device.index, owner).is_none()) {
            diagnostics::say(format_args!(
                "a handle is of memory on GPU {owner}, to which GPU {} has no link",
                device.index
            ));
            return Err(Error::InvalidDevicePointer);
        }
        let memory = sharing.attach(files, offset).map_err(|error| device.explain(error))?;
        let address = memory.address();
        self.platform.tell(|checker| checker.ledger.admit(address..address + bytes, Residence::Mapped));
        self.platform.grant(address, |_| Some(crate::Protection::ReadWrite));
        let import = Import { ticket, pool, memory, platform: self.platform.clone() };
        self.allocations.insert(Allocation::new(Kind::Imported(import), address, bytes, device.ordinal));
        Ok(address)
    }
}

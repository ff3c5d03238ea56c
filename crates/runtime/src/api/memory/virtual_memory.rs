//! Virtual memory management: the program reserves addresses, creates memory, and maps one into the other.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use anygpu_backend::{self as backend, Placement};
use anygpu_check::Residence;
use parking_lot::Mutex;

use crate::capacity::Charge;
use crate::memory::{Mapping, Window};
use crate::stream::exit;
use crate::{Address, Allocation, Block, Device, Error, Handle, Kind, Protection, Result, Runtime};

fn mapping(allocation: &Allocation) -> Result<&Mapping> {
    if let Kind::Mapped(mapping) = &allocation.kind { Ok(mapping) } else { Err(Error::InvalidValue) }
}

impl Runtime {
    /// Sizes and addresses of mappings are multiples of this.
    pub fn mapping_granularity(&self) -> u64 {
        self.platform.backend.mapping_granularity()
    }

    fn granular(&self, address: Address, bytes: u64) -> Result<Range<Address>> {
        Error::InvalidValue.unless(bytes != 0 && (address | bytes).is_multiple_of(self.mapping_granularity()))?;
        Ok(address..address.checked_add(bytes).ok_or(Error::InvalidValue)?)
    }

    pub fn reserve_addresses(&self, bytes: u64, alignment: u64) -> Result<Address> {
        self.granular(0, bytes)?;
        Error::InvalidValue.unless(alignment == 0 || alignment.is_power_of_two())?;
        let memory = self.platform.backend.window(bytes, alignment.max(self.mapping_granularity()));
        let memory = memory.map_err(|error| self.diagnostics().explain(error))?;
        let base = memory.base();
        self.windows.0.write().insert(base, Arc::new(Window { addresses: base..base + bytes, memory }));
        Ok(base)
    }

    /// The reservation that holds an address.
    pub fn reserved_addresses(&self, address: Address) -> Option<Range<Address>> {
        self.windows.find(address).map(|window| window.addresses.clone())
    }

    pub fn free_addresses(&self, address: Address, bytes: u64) -> Result<()> {
        let addresses = self.granular(address, bytes)?;
        let mut windows = self.windows.0.write();
        Error::InvalidValue.unless(windows.get(&address).is_some_and(|window| window.addresses == addresses))?;
        Error::InvalidValue.unless(!self.allocations.any_starts_in(addresses))?;
        windows.remove(&address);
        self.platform.tell(|checker| checker.ledger.forget_all(address..address + bytes));
        Ok(())
    }

    pub fn create_block(&self, device: &Device, bytes: u64, handle_types: u32) -> Result<Handle<Block>> {
        self.granular(0, bytes)?;
        self.diagnostics().count_allocation()?;
        let charge = device.capacity.charge(bytes)?;
        let memory = self.platform.backend.block(Placement::Device(device.index), bytes);
        let memory = memory.map_err(|error| device.explain(error))?;
        Ok(self.add_block(device, memory, bytes, handle_types, Some(charge)))
    }

    /// Whoever has the file can import the block, for as long as the file is open.
    pub fn export_block(&self, block: &Block) -> Result<File> {
        self.platform.sharing()?.export_block(&*block.memory).map_err(|error| self.diagnostics().explain(error))
    }

    pub fn import_block(&self, file: File, device: &Device, handle_types: u32) -> Result<Handle<Block>> {
        let (memory, bytes) = self.platform.sharing()?.import_block(file).ok_or(Error::InvalidValue)?;
        Ok(self.add_block(device, memory, bytes, handle_types, None))
    }

    fn add_block(
        &self,
        device: &Device,
        memory: Box<dyn backend::Block>,
        bytes: u64,
        handle_types: u32,
        _charge: Option<Charge>,
    ) -> Handle<Block> {
        let (handle, references) = (Handle::fresh(), Mutex::new(1));
        let block = Block { device: device.ordinal, handle_types, handle, bytes, references, memory, _charge };
        self.blocks.insert(handle, Arc::new(block)).handle
    }

    /// Takes a new reference to the block that is mapped at an address.
    pub fn retain_block(&self, address: Address) -> Result<Handle<Block>> {
        let allocation = self.allocation(address).ok_or(Error::InvalidValue)?;
        let block = &mapping(&allocation)?.block;
        let mut references = block.references.lock();
        *references += 1;
        Ok(self.blocks.insert(block.handle, block.clone()).handle)
    }

    pub fn release_block(&self, handle: Handle<Block>) -> Result<()> {
        let block = self.blocks.get(handle)?;
        let mut references = block.references.lock();
        *references = references.checked_sub(1).ok_or(Error::InvalidValue)?;
        if *references == 0 {
            self.blocks.remove(handle)?;
        }
        Ok(())
    }

    pub fn map(&self, address: Address, bytes: u64, block: Handle<Block>) -> Result<()> {
        let addresses = self.granular(address, bytes)?;
        let block = self.blocks.get(block)?;
        let window = self.windows.find(address).ok_or(Error::InvalidValue)?;
        Error::InvalidValue.unless(bytes <= block.bytes && addresses.end <= window.addresses.end)?;
        let kind = Kind::Mapped(Mapping { window: window.clone(), block: block.clone(), access: Mutex::default() });
        let allocation = self.allocations.insert_if_clear(Allocation::new(kind, address, bytes, block.device));
        let allocation = allocation.ok_or(Error::InvalidValue)?;
        self.platform.tell(|checker| checker.ledger.admit(addresses, Residence::Mapped));
        window.memory.map(window.offsets(allocation.addresses()), &*block.memory).or_else(|error| {
            self.allocations.remove(&allocation)?;
            Err(self.diagnostics().explain(error))
        })
    }

    pub fn unmap(&self, address: Address, bytes: u64) -> Result<()> {
        for allocation in self.whole_mappings(address, bytes)? {
            if let Err(error) = self.drain_users(&allocation) {
                return exit::or_leak(Err(error));
            }
            self.allocations.remove(&allocation)?;
            self.platform.tell(|checker| {
                checker.ledger.note_free(allocation.address);
                checker.ledger.retire(allocation.address);
            });
            let window = &mapping(&allocation)?.window;
            window
                .memory
                .unmap(window.offsets(allocation.addresses()))
                .map_err(|error| self.diagnostics().explain(error))?;
        }
        Ok(())
    }

    pub fn set_access(&self, address: Address, bytes: u64, device: &Device, access: Protection) -> Result<()> {
        for allocation in self.whole_mappings(address, bytes)? {
            let owner = self.agent(allocation.device);
            let reachable = owner.ordinal == device.ordinal || self.link(device, owner).is_some();
            Error::InvalidDevice.unless(reachable || access == Protection::None)?;
            if access < self.access(allocation.address, device)? {
                self.drain_users(&allocation)?;
            }
            let Mapping { window, access: granted, .. } = mapping(&allocation)?;
            let mut granted = granted.lock();
            granted.insert(device.index, access);
            let granted: Vec<_> = granted.iter().map(|(&device, &access)| (device, access)).collect();
            let access_of = |one: &Arc<Device>| Some(granted.iter().find(|entry| entry.0 == one.index)?.1);
            let by_ordinal: Vec<_> = (0..self.agents.len()).map(|ordinal| access_of(self.agent(ordinal))).collect();
            self.platform.grant(allocation.address, move |device| by_ordinal[device]);
            window
                .memory
                .protect(window.offsets(allocation.addresses()), &granted)
                .map_err(|error| device.explain(error))?;
        }
        Ok(())
    }

    pub fn access(&self, address: Address, device: &Device) -> Result<Protection> {
        let allocation = self.allocation(address).ok_or(Error::InvalidValue)?;
        let access = mapping(&allocation)?.access.lock().get(&device.index).copied();
        Ok(access.unwrap_or(Protection::None))
    }

    /// A range may run across mappings, if it meets no gap and some device has the access.
    pub fn check_mapped(&self, addresses: Range<Address>, needed: Protection) -> Result<()> {
        self.mappings(addresses)?.iter().try_for_each(|allocation| {
            let widest = mapping(allocation)?.access.lock().values().copied().max();
            Error::InvalidValue.unless(widest.unwrap_or(Protection::None) >= needed)
        })
    }

    fn whole_mappings(&self, address: Address, bytes: u64) -> Result<Vec<Arc<Allocation>>> {
        let addresses = self.granular(address, bytes)?;
        let found = self.mappings(addresses.clone())?;
        Error::InvalidValue.unless(found.iter().all(|one| one.address >= address && one.end() <= addresses.end))?;
        Ok(found)
    }

    fn mappings(&self, mut addresses: Range<Address>) -> Result<Vec<Arc<Allocation>>> {
        let mut found = Vec::new();
        while !addresses.is_empty() {
            let allocation = self.allocation(addresses.start).ok_or(Error::InvalidValue)?;
            mapping(&allocation)?;
            addresses.start = allocation.end();
            found.push(allocation);
        }
        Ok(found)
    }
}

//! The back end that runs on NVIDIA cards, with nothing but their driver.
//!
//! The machine's devices are dealt out to the cards in turn, so several may share one.

mod card;
mod driver;
mod launch;
mod marker;
mod memory;
mod module;
mod pieces;
mod queue;
mod services;
pub(crate) mod translation;
mod windows;

use std::collections::HashMap;
use std::sync::Arc;

use anygpu_binary::CodeObject;
use parking_lot::Mutex;

use crate::{Address, Backend, Block, Error, Module, Placement, Queue, Result, Window};
use card::Card;
use driver::{Attribute, PORTABLE_AND_MAPPED};
use memory::Memory;
use services::Services;

pub struct Cuda {
    memory: Arc<Memory>,
    services: Mutex<HashMap<usize, Arc<Services>>>,
}

impl Cuda {
    /// Serves a machine of that many devices. Fails if there is no driver or no card.
    pub fn new(devices: usize) -> anygpu_device::Result<Self> {
        let cards = card::cards()?;
        let cards = &cards[..devices.clamp(1, cards.len())];
        Ok(Self { memory: Arc::new(Memory::new(cards)), services: Mutex::default() })
    }

    fn card(&self, device: usize) -> &'static Card {
        self.memory.card(Placement::Device(device))
    }
}

impl Backend for Cuda {
    fn reserve(&self, placement: Placement, bytes: u64) -> Result<Address> {
        self.memory.reserve(placement, bytes)
    }

    fn commit(&self, address: Address) -> Result<()> {
        self.memory.commit(address)
    }

    fn decommit(&self, address: Address) {
        self.memory.decommit(address);
    }

    fn release(&self, address: Address) {
        self.memory.release(address);
    }

    fn owns(&self, address: Address) -> bool {
        self.memory.owns(address)
    }

    fn pin(&self, address: Address, bytes: u64) -> Result<()> {
        if let Some(card) = self.memory.cards.iter().find(|card| card.attribute(Attribute::UsesHostAddresses) == 0) {
            return Err(Error::Unsupported(format!("the {} cannot reach the program's own memory", card.name)));
        }
        // SAFETY: the driver checks the range.
        let register = |driver: &driver::Driver| unsafe { (driver.register_host)(address, bytes, PORTABLE_AND_MAPPED) };
        self.card(0).call("pin host memory", register)
    }

    fn unpin(&self, address: Address) {
        // SAFETY: the driver checks the address.
        self.card(0).call("unpin host memory", |driver| unsafe { (driver.unregister_host)(address) }).ok();
    }

    fn mapping_granularity(&self) -> u64 {
        windows::GRANULARITY
    }

    fn window(&self, bytes: u64, alignment: u64) -> Result<Box<dyn Window>> {
        Ok(Box::new(windows::CudaWindow::new(self.memory.cards, bytes, alignment)?))
    }

    fn block(&self, placement: Placement, bytes: u64) -> Result<Box<dyn Block>> {
        Ok(Box::new(windows::CudaBlock::new(self.memory.card(placement), bytes)?))
    }

    fn load(&self, device: usize, code: Arc<CodeObject>) -> Result<Arc<dyn Module>> {
        let start = || Arc::new(Services::new(self.memory.clone(), device));
        let services = self.services.lock().entry(device).or_insert_with(start).clone();
        Ok(Arc::new(module::CudaModule::load(&self.memory, device, code, services)?))
    }

    fn queue(&self, device: usize) -> Result<Box<dyn Queue>> {
        Ok(Box::new(queue::CudaQueue::new(&self.memory, device)?))
    }
}

//! The CPU back end's memory, for other processes.

use std::fs::File;

use super::memory::{Attachment, CpuBlock};
use super::{CheckedCpu, CpuBackend};
use crate::{Address, Attached, Block, Result, Shared, Sharing};

impl Sharing for CpuBackend {
    fn share(&self, address: Address) -> Result<Box<dyn Shared>> {
        self.shares.share(self.heaps.reservation(address), None)
    }

    fn attach(&self, files: Vec<File>, offset: u64) -> Result<Box<dyn Attached>> {
        Ok(Box::new(Attachment::new(&files, offset)?))
    }

    fn export_block(&self, block: &dyn Block) -> Result<File> {
        CpuBlock::of(block).export()
    }

    fn import_block(&self, file: File) -> Option<(Box<dyn Block>, u64)> {
        CpuBlock::import(file)
    }
}

impl Sharing for CheckedCpu {
    fn share(&self, address: Address) -> Result<Box<dyn Shared>> {
        self.guarded.checker.lift_all_traps(address);
        match self.guarded.hiding(address) {
            Some(hidden) => self.cpu.shares.share(hidden.addresses(address), Some(hidden)),
            None => self.cpu.share(address),
        }
    }

    fn attach(&self, files: Vec<File>, offset: u64) -> Result<Box<dyn Attached>> {
        self.cpu.attach(files, offset)
    }

    fn export_block(&self, block: &dyn Block) -> Result<File> {
        self.cpu.export_block(block)
    }

    fn import_block(&self, file: File) -> Option<(Box<dyn Block>, u64)> {
        self.cpu.import_block(file)
    }
}

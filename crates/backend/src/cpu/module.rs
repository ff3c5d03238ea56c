//! A code object in the process's memory, and those of its kernels that have been launched.

use std::sync::{Arc, OnceLock};

use anygpu_binary::CodeObject;

use super::memory::{Mapping, PAGE, READ_WRITE, advise};
use super::services::Services;
use super::tiers::Kernel;
use crate::source::HashedCode;
use crate::{Address, Error, LOAD_SLACK, Module, Result};

pub struct CpuModule {
    pub code: HashedCode,
    pub services: Arc<Services>,
    image: Mapping,
    kernels: Vec<OnceLock<Result<Arc<Kernel>>>>,
}

impl CpuModule {
    pub fn load(code: Arc<CodeObject>, services: Arc<Services>) -> Result<Self> {
        let size = code.image_size() as usize + LOAD_SLACK;
        let image = Mapping::new(size as u64, PAGE, READ_WRITE)?;
        let base = image.usable.start;
        // Faults would be most of the time that large code takes to load. What follows it, such as variables that start
        // as zeros, stays untouched and costs nothing.
        // SAFETY: the advice changes no contents, and nothing else refers to the new mapping.
        let bytes = unsafe {
            advise(&(base..base + size.min(code.bytes().len()) as u64), libc::MADV_HUGEPAGE);
            std::slice::from_raw_parts_mut(base as *mut u8, size - LOAD_SLACK)
        };
        code.write_image(bytes, base).map_err(|error| Error::BadCode(error.to_string()))?;
        services.admit(base, size as u64);
        let kernels = code.kernels().iter().map(|_| OnceLock::new()).collect();
        Ok(Self { code: HashedCode::new(code), services, image, kernels })
    }

    pub fn kernel(&self, index: usize) -> Result<Arc<Kernel>> {
        let checks = || self.services.guarded.as_ref().map(|guarded| guarded.checker.checks).unwrap_or_default();
        self.kernels[index].get_or_init(|| Kernel::shared(self.code.source(index), checks())).clone()
    }
}

impl Drop for CpuModule {
    fn drop(&mut self) {
        self.services.withdraw(self.base());
    }
}

impl Module for CpuModule {
    fn base(&self) -> Address {
        self.image.usable.start
    }
}

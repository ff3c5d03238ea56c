//! A code object in the process's memory, and the translations of its kernels so far.

use std::sync::Arc;

use anygpu_binary::CodeObject;
use memmap2::{MmapMut, MmapOptions};

use super::kernel::{CpuKernel, Source};
use super::services::Services;
use crate::source::HashedCode;
use crate::variants::Variants;
use crate::{Address, Error, LOAD_SLACK, Launch, Module, Result, dispatch};

pub struct CpuModule {
    pub code: HashedCode,
    pub services: Arc<Services>,
    image: MmapMut,
    /// By the size of their workgroups.
    kernels: Vec<Variants<Option<[u32; 3]>, CpuKernel>>,
}

impl CpuModule {
    pub fn load(code: Arc<CodeObject>, services: Arc<Services>) -> Result<Self> {
        let size = code.image_size() as usize + LOAD_SLACK;
        let mut image = (MmapOptions::new().len(size).no_reserve_swap().map_anon())
            .map_err(|error| Error::OutOfMemory(format!("cannot map {size} bytes for a code object: {error}")))?;
        let contents = code.image(image.as_ptr() as Address).map_err(|error| Error::BadCode(error.to_string()))?;
        // Pages that stay untouched cost nothing, and variables can be large.
        for (to, from) in image.chunks_mut(4096).zip(contents.chunks(4096)) {
            if from.iter().any(|&byte| byte != 0) {
                to[..from.len()].copy_from_slice(from);
            }
        }
        services.admit(image.as_ptr() as Address, size as u64);
        let kernels = code.kernels().iter().map(|_| Variants::new()).collect();
        Ok(Self { code: HashedCode::new(code), services, image, kernels })
    }

    /// Translates the kernel for the launch's size of workgroup, unless this process or an earlier one has.
    pub fn kernel(&self, launch: &Launch) -> Result<Arc<CpuKernel>> {
        self.kernels[launch.kernel].get(dispatch::uniform_block(launch), None, |block| {
            let kernel = self.code.source(launch.kernel);
            let waves =
                launch.grid.into_iter().fold(1, u64::saturating_mul) / u64::from(kernel.metadata().wave_size).max(1);
            let checks = self.services.guarded.as_ref().map(|guarded| guarded.checker.checks).unwrap_or_default();
            CpuKernel::new(Source { kernel, block, checks }, waves)
        })
    }
}

impl Drop for CpuModule {
    fn drop(&mut self) {
        self.services.withdraw(self.base());
    }
}

impl Module for CpuModule {
    fn base(&self) -> Address {
        self.image.as_ptr() as Address
    }
}

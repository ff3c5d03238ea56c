//! A code object in the process's memory, and the translations of its kernels so far.

use std::sync::{Arc, Mutex, PoisonError};

use anygpu_binary::CodeObject;
use memmap2::{MmapMut, MmapOptions};

use super::kernel::{CpuKernel, Source};
use super::services::Services;
use crate::source::{HashedCode, MOST_VARIANTS};
use crate::{Address, Error, Launch, Module, Result, dispatch};

type Variants = Vec<(Option<[u32; 3]>, Arc<CpuKernel>)>;

pub struct CpuModule {
    pub code: HashedCode,
    pub services: Arc<Services>,
    image: MmapMut,
    kernels: Vec<Mutex<Variants>>,
}

impl CpuModule {
    pub fn load(code: Arc<CodeObject>, services: Arc<Services>) -> Result<Self> {
        // Compilers widen scalar loads past the last constant.
        let size = code.image_size() as usize + 64;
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
        let kernels = code.kernels().iter().map(|_| Mutex::default()).collect();
        Ok(Self { code: HashedCode::new(code), services, image, kernels })
    }

    /// Translates the kernel for the launch's size of workgroup, unless this process or an earlier one has.
    pub fn kernel(&self, launch: &Launch) -> Result<Arc<CpuKernel>> {
        let (index, mut block) = (launch.kernel, dispatch::uniform_block(launch));
        let mut variants = self.kernels[index].lock().unwrap_or_else(PoisonError::into_inner);
        if variants.len() >= MOST_VARIANTS && !variants.iter().any(|variant| variant.0 == block) {
            block = None;
        }
        if let Some((_, kernel)) = variants.iter().find(|variant| variant.0 == block) {
            return Ok(kernel.clone());
        }
        let waves = launch.grid.into_iter().fold(1, u64::saturating_mul)
            / u64::from(self.code.kernels()[index].wave_size).max(1);
        let checks = self.services.guarded.as_ref().map(|guarded| guarded.checker.checks).unwrap_or_default();
        let kernel = Arc::new(CpuKernel::new(Source { kernel: self.code.source(index), block, checks }, waves)?);
        variants.push((block, kernel.clone()));
        Ok(kernel)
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

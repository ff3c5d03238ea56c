//! A code object in a card's memory, and the translations of its kernels so far.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use anygpu_binary::CodeObject;
use anygpu_translate::ptx_abi::Variant;

use super::card::{Card, Described};
use super::driver::{Attribute, ERROR_LOG, Handle, MOST_DYNAMIC_SHARED_BYTES};
use super::memory::{Buffer, Memory};
use super::services::Services;
use super::translation::{ENTRY, translation};
use crate::source::HashedCode;
use crate::variants::Variants;
use crate::{Address, Error, KernelSource, LOAD_SLACK, Module, Placement, Result, costs};

pub struct CudaModule {
    pub code: HashedCode,
    pub services: Arc<Services>,
    card: &'static Card,
    image: Buffer,
    kernels: Vec<Variants<Variant, CudaKernel>>,
}

impl CudaModule {
    pub fn load(memory: &Arc<Memory>, device: usize, code: Arc<CodeObject>, services: Arc<Services>) -> Result<Self> {
        let image = Buffer::new(memory, Placement::Device(device), code.image_size() + LOAD_SLACK as u64)?;
        let contents = code.image(image.address).map_err(|error| Error::BadCode(error.to_string()))?;
        memory.card(Placement::Device(device)).upload(image.address, &contents)?;
        let kernels = code.kernels().iter().map(|_| Variants::new()).collect();
        Ok(Self { code: HashedCode::new(code), services, card: memory.card(Placement::Device(device)), image, kernels })
    }

    /// Translates the kernel for such launches, unless this process or an earlier one has.
    pub fn kernel(&self, index: usize, variant: Variant) -> Result<Arc<CudaKernel>> {
        let make = |variant| {
            let source = self.code.source(index);
            costs::translating(|| source.name(), || CudaKernel::new(self.card, &source, variant))
        };
        self.kernels[index].get(variant, Variant { block: None, shared_bytes: None, ..variant }, make)
    }
}

impl Module for CudaModule {
    fn base(&self) -> Address {
        self.image.address
    }
}

pub struct CudaKernel {
    card: &'static Card,
    module: Handle,
    pub function: Handle,
    pub described: Arc<Described>,
    pub number: u32,
    pub needs_dispatch_in_memory: bool,
    pub most_shared_bytes: u32,
}

impl CudaKernel {
    fn new(card: &'static Card, source: &KernelSource, variant: Variant) -> Result<Self> {
        let (translation, name) = (translation(source, variant)?, source.name());
        let [ptx, entry] = [translation.ptx, ENTRY.into()].map(|text| CString::new(text).expect("PTX holds no NUL"));
        let (mut module, mut log) = (0, [0_u8; 2048]);
        let mut options = [log.as_mut_ptr() as usize, log.len() - 1];
        // SAFETY: the text is a C string, and the log is longer than is said.
        let loaded = card.call(&format!("load the kernel {name}"), |driver| unsafe {
            (driver.load_module)(&mut module, ptx.as_ptr(), 2, ERROR_LOG.as_ptr(), options.as_mut_ptr())
        });
        loaded.map_err(|error| match CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy() {
            log if log.is_empty() => error,
            log => Error::Unsupported(format!("{error}\n{log}")),
        })?;

        let (described, most_shared) = (
            Arc::new(Described { name, entry: source.metadata().entry, stops: translation.stops }),
            card.attribute(Attribute::MostSharedBytes),
        );
        let mut kernel = Self {
            card,
            module,
            function: 0,
            number: card.number_kernel(described.clone()),
            described,
            needs_dispatch_in_memory: translation.needs_dispatch_in_memory,
            most_shared_bytes: most_shared as u32,
        };
        let (driver, purpose) = (card.driver, "prepare a kernel");
        // SAFETY: the module is loaded, and so is the function after the first call.
        unsafe {
            card.check(purpose, (driver.get_function)(&mut kernel.function, module, entry.as_ptr()))?;
            card.check(
                purpose,
                (driver.set_function_attribute)(kernel.function, MOST_DYNAMIC_SHARED_BYTES, most_shared),
            )?;
        }
        Ok(kernel)
    }
}

impl Drop for CudaKernel {
    fn drop(&mut self) {
        // SAFETY: the module is this kernel's, and queues hold their kernels until they have finished.
        self.card.call("unload a kernel", |driver| unsafe { (driver.unload_module)(self.module) }).ok();
    }
}

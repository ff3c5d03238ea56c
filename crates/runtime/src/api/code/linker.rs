//! SPIR-V at run time: in a bundle that has no machine code for a device, or linked by the program.

use std::ffi::CString;
use std::sync::Arc;

use anygpu_binary::{Bundle, Code};
use parking_lot::Mutex;

use super::comgr::Comgr;
use crate::{Address, Device, Error, Handle, Result, Runtime, diagnostics};

pub struct Linker {
    options: Vec<CString>,
    modules: Mutex<Vec<Vec<u8>>>,
    /// The program holds pointers to them.
    results: Mutex<Vec<Box<[u8]>>>,
}

impl Linker {
    /// Takes SPIR-V, bare or in a bundle.
    pub fn add(&self, image: &[u8]) -> Result<()> {
        let module = match Bundle::parse(image) {
            Ok(bundle) => {
                let entry = bundle.entries().iter().find(|entry| entry.code == Code::SpirV);
                bundle.extract(entry.ok_or(Error::InvalidConfiguration)?).map_err(|_| Error::InvalidConfiguration)?
            }
            Err(_) => image.to_vec(),
        };
        self.modules.lock().push(module);
        Ok(())
    }
}

impl Runtime {
    fn comgr(&self) -> Option<&'static Comgr> {
        let comgr = Comgr::get();
        if comgr.is_none() {
            self.diagnostics().refuse("compiling SPIR-V without AMD's libamd_comgr.so.3");
            diagnostics::say(
                "hint: install comgr of ROCm 6.4 or later, and set ROCM_PATH or add its folder to LD_LIBRARY_PATH",
            );
        }
        comgr
    }

    /// `owner` names the image in messages.
    pub(super) fn compile_spirv(&self, owner: &str, spirv: &[u8], device: &Device) -> Result<Vec<u8>> {
        self.comgr().ok_or(Error::InvalidImage)?.compile(spirv, &device.target).map_err(|cause| {
            diagnostics::say(format_args!("{owner}: comgr cannot compile its SPIR-V for {}: {cause}", device.target));
            Error::InvalidImage
        })
    }

    /// `options` are for the code generator.
    pub fn create_linker(&self, options: Vec<CString>) -> Handle<Linker> {
        let handle = Handle::fresh();
        let options = [c"-O3".to_owned()].into_iter().chain(options).collect();
        self.linkers.insert(handle, Arc::new(Linker { options, modules: Mutex::default(), results: Mutex::default() }));
        handle
    }

    pub fn destroy_linker(&self, handle: Handle<Linker>) -> Result<()> {
        self.linkers.remove(handle).map(drop)
    }

    /// The address and size of a code object for the current device, which lives as long as the linker.
    pub fn link_modules(&self, linker: &Linker) -> Result<(Address, usize)> {
        let modules = linker.modules.lock();
        let modules: Vec<_> = modules.iter().map(Vec::as_slice).collect();
        Error::InvalidConfiguration.unless(!modules.is_empty())?;
        let comgr = self.comgr().ok_or(Error::InvalidConfiguration)?;
        let code = comgr.link(&modules, &linker.options, &self.current_device().target).map_err(|cause| {
            diagnostics::say(format_args!("comgr cannot link the SPIR-V: {cause}"));
            Error::InvalidConfiguration
        })?;
        let mut results = linker.results.lock();
        let code = results.push_mut(code.into());
        Ok((code.as_ptr() as Address, code.len()))
    }
}

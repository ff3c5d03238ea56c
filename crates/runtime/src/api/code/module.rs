//! Loading and unloading modules.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anygpu_binary::{Bundle, Code, CodeObject};
use anygpu_device::printable;

use crate::stream::{Work, exit};
use crate::{
    Allocation, Arguments, Device, Error, Extent, Function, Geometry, Handle, Kind, Module, Pitched, Result, Runtime,
    ShapeErrors, Soname,
};

/// Clang names a `__managed__` variable's initial value with this suffix, and makes the variable itself a pointer.
const MANAGED_SUFFIX: &str = ".managed";

/// Says what a binary carries, when `uncovered` is the reason that it cannot run on `device`.
pub(super) fn no_code(owner: &str, bundle: &Bundle, uncovered: &Device, device: &Device) {
    let codes: BTreeSet<_> = bundle.entries().iter().map(|entry| entry.code.to_string()).collect();
    let carried = if codes.is_empty() { "none".into() } else { Vec::from_iter(codes).join(", ") };
    let (ordinal, target) = (uncovered.ordinal, uncovered.target);
    let mut message = format!("{owner} has no code for device {ordinal} ({target}); it carries {carried}");
    if bundle.is_packed() {
        message += "\nhint: its code is in kpack archives; install its device package for this GPU";
    }
    if ordinal != device.ordinal {
        message += &format!(
            "\nhint: AMD's runtime gives up at that device, so device {0} fails too; set HIP_VISIBLE_DEVICES={0}",
            device.ordinal
        );
    }
    device.platform.diagnostics.reject(owner, message);
}

impl Runtime {
    pub fn load_module_file(&self, path: &Path, soname: Soname) -> Result<Handle<Module>> {
        let bytes = std::fs::read(path).map_err(|_| Error::FileNotFound)?;
        self.load_module(&printable(&path.to_string_lossy()), Bundle::parse(&bytes), soname)
    }

    /// Loads on the current device. `owner` names the image in messages.
    pub fn load_module(
        &self,
        owner: &str,
        bundle: std::result::Result<Bundle, anygpu_binary::Error>,
        soname: Soname,
    ) -> Result<Handle<Module>> {
        let device = self.current_device();
        let bundle = bundle.map_err(|error| self.unreadable(owner, error))?;
        if bundle.select(&device.target).is_none() {
            no_code(owner, &bundle, device, device);
            return Err(if soname == Soname::V7 { Error::InvalidImage } else { Error::NoBinaryForGpu });
        }
        let module = self.load(owner, &bundle, device, None)?;
        let prepared = self.allocate_managed_variables(&module).and_then(|()| self.construct(&module));
        prepared.or_else(|error| self.unload(&module).and(Err(error)))?;
        Ok(self.modules.insert(module.handle, module).handle)
    }

    fn allocate_managed_variables(&self, module: &Module) -> Result<()> {
        let names: BTreeSet<_> = module.code.symbols().iter().map(|symbol| &symbol.name).collect();
        for (initial, name) in names.iter().filter_map(|name| Some((name, name.strip_suffix(MANAGED_SUFFIX)?))) {
            let (initial, bytes) = module.variable(initial)?;
            let storage = self.allocate_managed(bytes)?;
            module.managed.lock().insert(name.into(), (storage, bytes));
            let (to, from) = (Pitched::linear(storage), Pitched::linear(initial));
            // SAFETY: the initial value lies in the module, and its storage is as large.
            module.device.with_queue(|queue| unsafe { queue.copy(to, from, Extent::linear(bytes)) })?;
            module.point_at(name, storage)?;
        }
        Ok(())
    }

    /// Runs a module's constructors, once its variables are in place.
    pub(super) fn construct(&self, module: &Module) -> Result<()> {
        self.run_alone(module, module.code.constructors())?;
        module.is_constructed.store(true, Relaxed);
        Ok(())
    }

    /// Runs kernels with one thread each, apart from every stream and capture, and waits for them.
    fn run_alone(&self, module: &Module, kernels: &[usize]) -> Result<()> {
        for &index in kernels {
            let function = self.function(module, &module.code.kernels()[index].name)?;
            let geometry = Geometry::of_blocks([1; 3], [1; 3], 0);
            let errors = ShapeErrors::of_launch(Soname::V7);
            let launch = self.prepare_launch(function, 0, geometry, Arguments::Packed(&[]), errors)?;
            self.streams_of(&module.device).run_apart(Work::Kernel(launch))?;
        }
        Ok(())
    }

    fn read_code(&self, owner: &str, bundle: &Bundle, device: &Arc<Device>) -> Result<Arc<CodeObject>> {
        let entry = bundle.select(&device.target).ok_or(Error::NoBinaryForGpu)?;
        let unreadable = |error| self.unreadable(owner, error);
        let code = if entry.code == Code::SpirV {
            CodeObject::parse(self.compile_spirv(owner, &bundle.extract(entry).map_err(unreadable)?, device)?)
        } else {
            bundle.code_object(entry)
        };
        code.map(Arc::new).map_err(unreadable)
    }

    /// `twin` is the same bundle on another device of this target. The two share their code object.
    pub(super) fn load(
        &self,
        owner: &str,
        bundle: &Bundle,
        device: &Arc<Device>,
        twin: Option<&Module>,
    ) -> Result<Arc<Module>> {
        let code = twin.map_or_else(|| self.read_code(owner, bundle, device), |twin| Ok(twin.code.clone()))?;
        let loaded = self.platform.backend.load(device.index, code.clone()).map_err(|error| {
            self.diagnostics().failures.add_returned(owner, format_args!("{owner}: {error}"));
            device.explain(error)
        })?;
        let module = Module::new(device, code, loaded);
        for (address, bytes) in module.variables() {
            self.allocations.insert_if_clear(Allocation::new(Kind::Variable, address, bytes, device.ordinal));
        }
        Ok(Arc::new(module))
    }

    pub(super) fn unreadable(&self, owner: &str, error: anygpu_binary::Error) -> Error {
        if let anygpu_binary::Error::Unsupported(what) = &error {
            self.diagnostics().refuse(format_args!("{what} (in {owner})"));
        } else {
            self.diagnostics().reject(owner, format_args!("{owner}: {error}"));
        }
        if matches!(error, anygpu_binary::Error::NoArchive(_)) { Error::InvalidKernelFile } else { Error::InvalidImage }
    }

    pub fn unload_module(&self, handle: Handle<Module>) -> Result<()> {
        Error::InvalidHandle.unless(handle != Handle::NULL)?;
        exit::or_leak(self.unload(&*self.modules.remove(handle)?))
    }

    /// A graph that holds one of the module's kernels keeps its code loaded.
    pub(super) fn unload(&self, module: &Module) -> Result<()> {
        self.streams_of(&module.device).drain()?;
        if module.is_constructed.load(Relaxed) {
            // A failure has become the device's sticky error.
            let _ = self.run_alone(module, module.code.destructors());
        }
        for (address, _) in module.variables() {
            self.allocations.remove_at(address);
        }
        for (_, (storage, _)) in module.managed.lock().drain() {
            self.allocations.remove_at(storage);
        }
        module.functions.lock().drain().try_for_each(|(_, function)| self.functions.remove(function.handle).map(drop))
    }

    pub fn function(&self, module: &Module, name: &str) -> Result<Arc<Function>> {
        let index = module.code.kernel_index(name).ok_or(Error::NotFound)?;
        let create = || {
            let function = Function::new(module, index);
            self.functions.insert(function.handle, Arc::new(function))
        };
        Ok(module.functions.lock().entry(index).or_insert_with(create).clone())
    }
}

//! The code that programs and libraries carry, as their constructors register it.
//!
//! Registration comes before `main`, and so before the machine is known. It only notes names: an image is read, and
//! loaded on a device, when one of its kernels or variables is first used there.

use std::alloc::{Layout, alloc};
use std::collections::HashMap;
use std::sync::Arc;

use anygpu_binary::Bundle;
use parking_lot::{Mutex, RwLock};

use super::module::no_code;
use crate::{Address, Allocation, Device, Error, Function, Handle, Kind, Module, Result, Runtime, Soname};

type ReadBundle = Box<dyn Fn() -> std::result::Result<Bundle<'static>, anygpu_binary::Error> + Send + Sync>;

/// One fat binary.
pub struct Image {
    read: ReadBundle,
    /// Names the file that holds it, for messages.
    owner: Box<dyn Fn() -> String + Send + Sync>,
    soname: Soname,
    /// The host addresses that name its kernels and variables.
    keys: Mutex<Vec<Address>>,
    managed: Mutex<Vec<ManagedVariable>>,
    /// By device ordinal. A failure is kept too, so that it is worked out once.
    modules: Mutex<HashMap<usize, Result<Arc<Module>>>>,
}

struct ManagedVariable {
    name: Box<str>,
    address: Address,
    bytes: u64,
}

struct Symbol {
    image: Arc<Image>,
    name: Box<str>,
    /// The kernel on each device that has launched it, which spares a launch the search by name.
    functions: Mutex<Vec<Arc<Function>>>,
}

#[derive(Default)]
pub struct Registry {
    images: RwLock<HashMap<Handle<Image>, Arc<Image>>>,
    symbols: RwLock<HashMap<Address, Arc<Symbol>>>,
}

impl Registry {
    pub fn add_image(
        &self,
        soname: Soname,
        read: impl Fn() -> std::result::Result<Bundle<'static>, anygpu_binary::Error> + Send + Sync + 'static,
        owner: impl Fn() -> String + Send + Sync + 'static,
    ) -> Handle<Image> {
        let (keys, managed, modules) = Default::default();
        let image = Image { read: Box::new(read), owner: Box::new(owner), soname, keys, managed, modules };
        let handle = Handle::fresh();
        self.images.write().insert(handle, Arc::new(image));
        handle
    }

    /// Says which kernel or variable a host address stands for. Several images may hold the same template's instance,
    /// and the first serves.
    pub fn add_symbol(&self, image: Handle<Image>, key: Address, name: &str) {
        let Some(image) = self.images.read().get(&image).cloned() else { return };
        self.symbols.write().entry(key).or_insert_with(|| {
            image.keys.lock().push(key);
            Arc::new(Symbol { image, name: name.into(), functions: Mutex::default() })
        });
    }

    /// Gives a `__managed__` variable its storage. Static constructors may use it before any device is known, and
    /// destructors after its image has gone, so it is plain host memory that is never freed.
    pub fn add_managed(&self, image: Handle<Image>, name: &str, initial: &[u8], alignment: usize) -> Option<Address> {
        let layout = Layout::from_size_align(initial.len().max(1), alignment.max(4096)).ok()?.pad_to_align();
        // SAFETY: the layout is not empty.
        let storage = std::ptr::NonNull::new(unsafe { alloc(layout) })?.as_ptr();
        // SAFETY: the new memory is at least as long as `initial`.
        unsafe { storage.copy_from_nonoverlapping(initial.as_ptr(), initial.len()) };
        let variable = ManagedVariable { name: name.into(), address: storage as Address, bytes: initial.len() as u64 };
        self.images.read().get(&image)?.managed.lock().push(variable);
        Some(storage as Address)
    }

    /// `runtime` is the one that has started, if any. It waits for the image's kernels.
    pub fn remove_image(&self, image: Handle<Image>, runtime: Option<&Runtime>) {
        let Some(image) = self.images.write().remove(&image) else { return };
        for key in image.keys.lock().drain(..).collect::<Vec<_>>() {
            self.symbols.write().remove(&key);
        }
        let modules: Vec<_> = image.modules.lock().drain().filter_map(|(_, module)| module.ok()).collect();
        for module in modules {
            // An error means that a host function called `exit`, and its stream will never go on.
            let _ = runtime.map(|runtime| runtime.unload(&module));
        }
    }

    fn symbol(&self, key: Address) -> Option<Arc<Symbol>> {
        self.symbols.read().get(&key).cloned()
    }
}

impl Runtime {
    /// The kernel that a host stub stands for. As on AMD's runtime, a function's handle serves too.
    pub fn function_for(&self, stub: Address, device: &Arc<Device>) -> Result<Arc<Function>> {
        let Some(symbol) = self.registry.symbol(stub) else {
            return self.functions.get(Handle::from_bits(stub)).map_err(|_| Error::InvalidDeviceFunction);
        };
        let mut functions = symbol.functions.lock();
        if let Some(function) = functions.iter().find(|function| function.device.ordinal == device.ordinal) {
            return Ok(function.clone());
        }
        let function = self.function(&*self.module_of(&symbol.image, device)?, &symbol.name);
        Ok(functions.push_mut(function.map_err(|_| Error::InvalidDeviceFunction)?).clone())
    }

    /// The address and size, on the current device, of the variable that a host address stands for.
    /// AMD's runtime knows no `__managed__` variable by its symbol.
    pub fn variable_for(&self, shadow: Address) -> Result<(Address, u64)> {
        let symbol = self.registry.symbol(shadow).ok_or(Error::InvalidSymbol)?;
        let module = self.module_of(&symbol.image, self.current_device());
        let module =
            module.map_err(|error| if error == Error::InvalidDeviceFunction { Error::InvalidSymbol } else { error })?;
        module.variable(&symbol.name).map_err(|_| Error::InvalidSymbol)
    }

    /// Where `bytes` at `offset` in a variable lie.
    pub fn variable_part(&self, shadow: Address, offset: u64, bytes: u64) -> Result<Address> {
        let (address, size) = self.variable_for(shadow)?;
        Error::InvalidValue.unless(offset.checked_add(bytes).is_some_and(|end| end <= size))?;
        Ok(address + offset)
    }

    /// Enters the `__managed__` variables registered so far in the book.
    pub fn adopt_managed_variables(&self) {
        for image in self.registry.images.read().values() {
            for &ManagedVariable { address, bytes, .. } in image.managed.lock().iter() {
                // An error says that it was adopted before, or has been told to the user.
                let _ = self.pin(Allocation::new(Kind::ManagedVariable, address, bytes.max(1), 0));
            }
        }
    }

    fn module_of(&self, image: &Image, device: &Arc<Device>) -> Result<Arc<Module>> {
        let mut modules = image.modules.lock();
        if let Some(module) = modules.get(&device.ordinal) {
            return module.clone();
        }
        let twin = modules.values().flatten().find(|module| module.device.target == device.target);
        let module = self.load_image(image, device, twin.map(Arc::as_ref));
        modules.entry(device.ordinal).or_insert(module).clone()
    }

    fn load_image(&self, image: &Image, device: &Arc<Device>, twin: Option<&Module>) -> Result<Arc<Module>> {
        let owner = (image.owner)();
        let bundle = (image.read)().map_err(|error| self.unreadable(&owner, error))?;
        // Since 6.4, AMD's runtime walks the devices in order and gives up at the first that has no code.
        let gives_up = image.soname == Soname::V7 || image.soname == Soname::V6 && !bundle.bytes().starts_with(b"CCOB");
        let earlier = if gives_up && !bundle.is_packed() { &self.devices[..device.ordinal] } else { &[] };
        if let Some(uncovered) = [device].into_iter().chain(earlier).find(|one| bundle.select(&one.target).is_none()) {
            no_code(&owner, &bundle, uncovered, device);
            return Err(match image.soname {
                _ if bundle.is_packed() => Error::InvalidKernelFile,
                Soname::V7 => Error::InvalidImage,
                _ => Error::InvalidDeviceFunction,
            });
        }
        let module = self.load(&owner, &bundle, device, twin).map_err(|error| match error {
            Error::InvalidImage | Error::NoBinaryForGpu if image.soname == Soname::V5 => Error::SharedObjectInitFailed,
            Error::InvalidImage => Error::NoBinaryForGpu,
            other => other,
        })?;
        if !image.managed.lock().is_empty() {
            self.adopt_managed_variables();
        }
        for variable in image.managed.lock().iter() {
            module.point_at(&variable.name, variable.address)?;
        }
        self.construct(&module)?;
        Ok(module)
    }
}

//! A code object loaded on one device, with its functions and variables.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use anygpu_backend as backend;
use anygpu_binary::{CodeObject, Kernel, Symbol, SymbolKind};
use anygpu_device::printable;
use parking_lot::Mutex;

use crate::{Address, Device, Error, Extent, Handle, Pitched, Result, diagnostics};

pub struct Module {
    pub handle: Handle<Module>,
    pub(crate) device: Arc<Device>,
    pub(crate) code: Arc<CodeObject>,
    loaded: Arc<dyn backend::Module>,
    /// By the kernel's index, made on first use.
    pub(crate) functions: Mutex<HashMap<usize, Arc<Function>>>,
    /// The homes of managed variables that the runtime allocated, with their sizes.
    pub(crate) managed: Mutex<HashMap<String, (Address, u64)>>,
    pub(crate) is_constructed: AtomicBool,
}

pub struct Function {
    pub handle: Handle<Function>,
    pub module: Handle<Module>,
    pub device: Arc<Device>,
    pub(super) loaded: Arc<dyn backend::Module>,
    pub(super) index: usize,
    pub(super) code: Arc<CodeObject>,
    name: CString,
    display_name: String,
    pub(crate) is_empty: bool,
    /// Where its arguments name a buffer for `printf`, if it has one.
    pub(super) printf_slot: Option<usize>,
    max_dynamic_shared_bytes: AtomicU32,
}

impl Module {
    pub(crate) fn new(device: &Arc<Device>, code: Arc<CodeObject>, loaded: Arc<dyn backend::Module>) -> Self {
        let (functions, managed, is_constructed) = Default::default();
        Self { handle: Handle::fresh(), device: device.clone(), code, loaded, functions, managed, is_constructed }
    }

    pub fn kernel_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.code.kernels().iter().map(|kernel| kernel.name.as_str())
    }

    /// A variable's address and size.
    pub fn variable(&self, name: &str) -> Result<(Address, u64)> {
        let managed = self.managed.lock().get(name).copied();
        managed.or_else(|| self.locate(self.code.symbol(name)?)).ok_or(Error::NotFound)
    }

    fn locate(&self, symbol: &Symbol) -> Option<(Address, u64)> {
        let inside = symbol.address.checked_add(symbol.size).is_some_and(|end| end <= self.code.image_size());
        (symbol.kind == SymbolKind::Object && inside).then(|| (self.loaded.base() + symbol.address, symbol.size))
    }

    /// Those that are not empty, and not kernel descriptors.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (Address, u64)> {
        let symbols = self.code.symbols().iter().filter(|symbol| symbol.size > 0 && !symbol.name.ends_with(".kd"));
        symbols.filter_map(|symbol| self.locate(symbol))
    }

    /// Tells the device code where a managed variable lives. The linker may have dropped one that no kernel uses.
    pub(crate) fn point_at(&self, name: &str, storage: Address) -> Result<()> {
        let Some((pointer, 8)) = self.code.symbol(name).and_then(|symbol| self.locate(symbol)) else { return Ok(()) };
        let to = Pitched::linear(pointer);
        let from = Pitched::linear(&raw const storage as Address);
        // SAFETY: the pointer lies in the module, and the queue is finished while `storage` lives.
        self.device.with_queue(|queue| unsafe { queue.copy(to, from, Extent::linear(8)) })
    }
}

impl Function {
    /// `index` is among the kernels of the module.
    pub(crate) fn new(module: &Module, index: usize) -> Self {
        let kernel = &module.code.kernels()[index];
        Self {
            handle: Handle::fresh(),
            module: module.handle,
            device: module.device.clone(),
            loaded: module.loaded.clone(),
            index,
            code: module.code.clone(),
            name: CString::new(kernel.name.as_str()).unwrap_or_default(),
            display_name: anygpu_binary::demangle(&kernel.name),
            printf_slot: super::hidden::printf_slot(kernel),
            is_empty: module.code.is_empty(kernel),
            max_dynamic_shared_bytes: u32::MAX.into(),
        }
    }

    pub fn kernel(&self) -> &Kernel {
        &self.code.kernels()[self.index]
    }

    /// Mangled.
    pub fn name(&self) -> &CStr {
        &self.name
    }

    pub(crate) fn display_name(&self) -> &str {
        &self.display_name
    }

    /// A kernel asks the host for `printf`, `assert` and `malloc` by atomics, which not every machine carries.
    pub(crate) fn require_host_services(&self) -> Result<()> {
        let asks_host = || self.kernel().arguments.iter().any(|argument| argument.kind == "hidden_hostcall_buffer");
        if self.device.profile.atomics || !asks_host() {
            return Ok(());
        }
        diagnostics::say(format_args!(
            "the kernel {} may call printf, assert or malloc, which needs the PCIe atomics that device {} lacks\n\
             hint: build it optimised, with -DNDEBUG and -mprintf-kind=buffered",
            printable(&self.display_name),
            self.device.ordinal
        ));
        Err(Error::IllegalState)
    }

    /// What a block has left for dynamic shared memory.
    pub(super) fn spare_shared_bytes(&self) -> u32 {
        self.device.profile.shared_memory_bytes.saturating_sub(self.kernel().shared_bytes)
    }

    /// As on AMD's runtime, launches do not heed it.
    pub fn max_dynamic_shared_bytes(&self) -> u32 {
        self.max_dynamic_shared_bytes.load(Relaxed).min(self.spare_shared_bytes())
    }

    pub fn set_max_dynamic_shared_bytes(&self, bytes: u32) -> Result<()> {
        Error::InvalidValue.unless(bytes <= self.spare_shared_bytes())?;
        self.max_dynamic_shared_bytes.store(bytes, Relaxed);
        Ok(())
    }
}

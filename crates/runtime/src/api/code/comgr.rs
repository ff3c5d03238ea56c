//! AMD's compiler library, which turns SPIR-V into machine code. It is the user's own, and needs no GPU.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::OnceLock;

use anygpu_device::{AmdTarget, env, printable};
use libloading::Library;

/// The kinds of data, and the actions, of `amd_comgr.h`.
const LOG: u32 = 0x5;
const EXECUTABLE: u32 = 0x8;
const SPIRV: u32 = 0x15;
const LINK_BC_TO_BC: u32 = 0x3;
const CODEGEN_BC_TO_RELOCATABLE: u32 = 0x4;
const LINK_RELOCATABLE_TO_EXECUTABLE: u32 = 0x7;
const COMPILE_SPIRV_TO_RELOCATABLE: u32 = 0x10;
const TRANSLATE_SPIRV_TO_BC: u32 = 0x13;

/// The text is for the user.
type Result<T> = std::result::Result<T, String>;

/// Calls `amd_comgr_NAME`, whose parameters have the types given.
macro_rules! call {
    ($comgr:expr, $name:literal $(, $argument:expr => $type:ty)*) => {{
        let name = concat!("amd_comgr_", $name);
        // SAFETY: the types are those of the header, every handle is live, and every pointer is to a local.
        let status = unsafe {
            $comgr.0.get::<unsafe extern "C" fn($($type),*) -> u32>(name.as_bytes()).map(|function| function($($argument),*))
        };
        match status {
            Ok(0) => Ok(()),
            Ok(status) => Err(format!("{name} failed with status {status}")),
            Err(_) => Err(format!("this comgr has no {name}")),
        }
    }};
}

pub(super) struct Comgr(Library);

/// One of comgr's objects, which is released on drop.
struct Object<'a> {
    comgr: &'a Comgr,
    handle: u64,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Data,
    Set,
    Settings,
}

impl Drop for Object<'_> {
    fn drop(&mut self) {
        let _ = match self.kind {
            Kind::Data => call!(self.comgr, "release_data", self.handle => u64),
            Kind::Set => call!(self.comgr, "destroy_data_set", self.handle => u64),
            Kind::Settings => call!(self.comgr, "destroy_action_info", self.handle => u64),
        };
    }
}

struct Step<'a> {
    action: u32,
    links_device_libraries: bool,
    options: &'a [CString],
}

impl Step<'_> {
    const fn plain(action: u32) -> Self {
        Self { action, links_device_libraries: false, options: &[] }
    }
}

impl Comgr {
    /// Version 3, of ROCm 6.4, is the first that knows SPIR-V.
    pub fn get() -> Option<&'static Self> {
        static COMGR: OnceLock<Option<Comgr>> = OnceLock::new();
        let load = || {
            let rocm = Path::new(&env::lookup("ROCM_PATH").unwrap_or_else(|| "/opt/rocm".into())).join("lib");
            let names = ["libamd_comgr.so.3", "libamd_comgr.so"];
            let mut paths = [PathBuf::new(), rocm].into_iter().flat_map(|folder| names.map(|name| folder.join(name)));
            // SAFETY: the library is AMD's compiler, which its own runtime would have loaded.
            paths.find_map(|path| unsafe { Library::new(path) }.ok()).map(Self)
        };
        COMGR.get_or_init(load).as_ref()
    }

    /// A code object, by the steps that AMD's runtime takes for a bundle's SPIR-V.
    pub fn compile(&self, spirv: &[u8], target: &AmdTarget) -> Result<Vec<u8>> {
        let compile = Step { links_device_libraries: true, ..Step::plain(COMPILE_SPIRV_TO_RELOCATABLE) };
        let build = || self.build(&[spirv], &[compile], target);
        match self.identity() {
            Some(identity) => anygpu_backend::remember(spirv, &format!("SPIR-V for {target} by {identity}"), build),
            None => build(),
        }
    }

    /// Tells its builds apart, which its version number does not.
    fn identity(&self) -> Option<String> {
        // SAFETY: the symbol is not called, and `dladdr` fills the zeroed struct with a C string or null.
        let path = unsafe {
            let function = self.0.get::<*mut c_void>(b"amd_comgr_do_action").ok()?;
            let mut library: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(*function, &mut library);
            (!library.dli_fname.is_null()).then(|| CStr::from_ptr(library.dli_fname))?
        };
        let file = std::fs::metadata(OsStr::from_bytes(path.to_bytes())).ok()?;
        Some(format!("{path:?} {} {:?}", file.len(), file.modified().ok()?))
    }

    /// A code object of several modules, with options for the code generator.
    pub fn link(&self, modules: &[&[u8]], options: &[CString], target: &AmdTarget) -> Result<Vec<u8>> {
        let generate = Step { action: CODEGEN_BC_TO_RELOCATABLE, links_device_libraries: true, options };
        self.build(modules, &[Step::plain(TRANSLATE_SPIRV_TO_BC), Step::plain(LINK_BC_TO_BC), generate], target)
    }

    fn build(&self, modules: &[&[u8]], steps: &[Step], target: &AmdTarget) -> Result<Vec<u8>> {
        let mut set = self.new_set()?;
        for (index, module) in modules.iter().enumerate() {
            let mut handle = 0;
            call!(self, "create_data", SPIRV => u32, &raw mut handle => *mut u64)?;
            let _data = Object { comgr: self, handle, kind: Kind::Data };
            let name = c_text(format!("module{index}.spv"));
            call!(self, "set_data", handle => u64, module.len() => usize, module.as_ptr() => *const u8)?;
            call!(self, "set_data_name", handle => u64, name.as_ptr() => *const c_char)?;
            call!(self, "data_set_add", set.handle => u64, handle => u64)?;
        }
        for step in steps.iter().chain([&Step::plain(LINK_RELOCATABLE_TO_EXECUTABLE)]) {
            set = self.take(step, &set, target)?;
        }
        self.first_of(&set, EXECUTABLE)
    }

    fn take(&self, step: &Step, input: &Object, target: &AmdTarget) -> Result<Object<'_>> {
        let mut handle = 0;
        call!(self, "create_action_info", &raw mut handle => *mut u64)?;
        let _settings = Object { comgr: self, handle, kind: Kind::Settings };
        let isa = c_text(format!("amdgcn-amd-amdhsa--{target}"));
        let options: Vec<_> = step.options.iter().map(|option| option.as_ptr()).collect();
        call!(self, "action_info_set_isa_name", handle => u64, isa.as_ptr() => *const c_char)?;
        call!(self, "action_info_set_logging", handle => u64, true => bool)?;
        call!(self, "action_info_set_device_lib_linking", handle => u64, step.links_device_libraries => bool)?;
        call!(self, "action_info_set_option_list", handle => u64, options.as_ptr() => *const *const c_char, options.len() => usize)?;
        let output = self.new_set()?;
        match call!(self, "do_action", step.action => u32, handle => u64, input.handle => u64, output.handle => u64) {
            Ok(()) => Ok(output),
            Err(failure) => {
                let log = self.first_of(&output, LOG).unwrap_or_default();
                let log = String::from_utf8_lossy(&log);
                Err(log.lines().fold(failure, |text, line| format!("{text}\n{}", printable(line))))
            }
        }
    }

    fn new_set(&self) -> Result<Object<'_>> {
        let mut handle = 0;
        call!(self, "create_data_set", &raw mut handle => *mut u64)?;
        Ok(Object { comgr: self, handle, kind: Kind::Set })
    }

    fn first_of(&self, set: &Object, kind: u32) -> Result<Vec<u8>> {
        let (mut handle, mut size) = (0, 0);
        call!(self, "action_data_get_data", set.handle => u64, kind => u32, 0 => usize, &raw mut handle => *mut u64)?;
        let _data = Object { comgr: self, handle, kind: Kind::Data };
        call!(self, "get_data", handle => u64, &raw mut size => *mut usize, null_mut() => *mut u8)?;
        let mut bytes = vec![0; size];
        call!(self, "get_data", handle => u64, &raw mut size => *mut usize, bytes.as_mut_ptr() => *mut u8)?;
        Ok(bytes)
    }
}

fn c_text(text: String) -> CString {
    CString::new(text).expect("the text has no NUL")
}

//! LLVM's C functions, bound once.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::sync::OnceLock;

use libloading::Library;

use crate::{Error, MAJOR, isolate, locate};

pub type Ref = *mut c_void;
type Text = *const c_char;

macro_rules! api {
    ($($field:ident = $symbol:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Api {
            $(pub $field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _library: Library,
        }

        impl Api {
            fn bind(library: Library) -> Result<Self, libloading::Error> {
                // SAFETY: the signatures are those of the C headers, and `_library` keeps the code loaded.
                unsafe { Ok(Self { $($field: *library.get(stringify!($symbol).as_bytes())?,)* _library: library }) }
            }
        }
    };
}

api! {
    use_locale = uselocale(Ref) -> Ref;
    version = LLVMGetVersion(*mut c_uint, *mut c_uint, *mut c_uint);
    dispose_message = LLVMDisposeMessage(*mut c_char);
    create_disassembler = LLVMCreateDisasmCPUFeatures(Text, Text, Text, Ref, c_int, Ref, Ref) -> Ref;
    disassemble = LLVMDisasmInstruction(Ref, *const u8, u64, u64, *mut c_char, usize) -> usize;
    dispose_disassembler = LLVMDisasmDispose(Ref);
    create_context = LLVMContextCreate() -> Ref;
    dispose_context = LLVMContextDispose(Ref);
    copy_buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, Text) -> Ref;
    buffer_start = LLVMGetBufferStart(Ref) -> *const u8;
    buffer_size = LLVMGetBufferSize(Ref) -> usize;
    dispose_buffer = LLVMDisposeMemoryBuffer(Ref);
    parse = LLVMParseIRInContext2(Ref, Ref, *mut Ref, *mut *mut c_char) -> c_int;
    verify = LLVMVerifyModule(Ref, c_int, *mut *mut c_char) -> c_int;
    set_triple = LLVMSetTarget(Ref, Text);
    set_layout = LLVMSetModuleDataLayout(Ref, Ref);
    find_target = LLVMGetTargetFromTriple(Text, *mut Ref, *mut *mut c_char) -> c_int;
    create_machine = LLVMCreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    dispose_machine = LLVMDisposeTargetMachine(Ref);
    create_layout = LLVMCreateTargetDataLayout(Ref) -> Ref;
    dispose_layout = LLVMDisposeTargetData(Ref);
    create_pass_options = LLVMCreatePassBuilderOptions() -> Ref;
    dispose_pass_options = LLVMDisposePassBuilderOptions(Ref);
    run_passes = LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
    error_message = LLVMGetErrorMessage(Ref) -> *mut c_char;
    dispose_error_message = LLVMDisposeErrorMessage(*mut c_char);
    emit = LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut *mut c_char, *mut Ref) -> c_int;
}

pub fn get() -> Result<&'static Api, Error> {
    static API: OnceLock<Result<Api, Error>> = OnceLock::new();
    let load = || {
        let mut tried = String::new();
        for path in locate::candidates() {
            match open(&path) {
                Ok(api) => return Ok(api),
                Err(why) => tried += &format!("\n  {why}"),
            }
        }
        Err(Error::Missing(tried))
    };
    let api = API.get_or_init(load).as_ref().map_err(Error::clone)?;
    // LLVM's own copy of the C library did not start this thread, and sets up its character tables only so.
    // SAFETY: all ones is `LC_GLOBAL_LOCALE`.
    unsafe { (api.use_locale)(usize::MAX as Ref) };
    Ok(api)
}

fn open(path: &Path) -> Result<Api, String> {
    // SAFETY: LLVM's constructors touch only LLVM.
    let library = unsafe { isolate::open(path) }.map_err(|error| error.to_string())?;
    for target in ["AMDGPU", "X86", "AArch64", "NVPTX"] {
        for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "Disassembler"] {
            let name = format!("LLVMInitialize{target}{part}");
            // SAFETY: these take nothing and return nothing. One that is absent shows as an unknown target later.
            unsafe { library.get::<unsafe extern "C" fn()>(name.as_bytes()).map(|initialise| initialise()).ok() };
        }
    }
    let api = Api::bind(library).map_err(|error| error.to_string())?;
    let [mut major, mut minor, mut patch] = [0; 3];
    // SAFETY: three valid places to write to.
    unsafe { (api.version)(&mut major, &mut minor, &mut patch) };
    if major == MAJOR { Ok(api) } else { Err(format!("{} is LLVM {major}", path.display())) }
}

/// An LLVM object and the function that frees it.
pub struct Owned(pub Ref, pub unsafe extern "C" fn(Ref));

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: made only from a live object and its own dispose function.
        unsafe { (self.1)(self.0) }
    }
}

/// # Safety
/// `message` is null or a string that LLVM handed over, and `dispose` is what frees it.
pub unsafe fn take(message: *mut c_char, dispose: unsafe extern "C" fn(*mut c_char)) -> String {
    if message.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        dispose(message);
        text
    }
}

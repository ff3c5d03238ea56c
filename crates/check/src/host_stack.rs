//! The program's own call stack. Taking one is cheap, and names are looked up only for a report.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anygpu_session::finding::{Frame, Stack};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::symbols::Symbols;
use crate::{Address, python_stack};

/// Ours included, which are left out of reports.
const MOST_FRAMES: usize = 64;
/// Of those between Python and HIP.
const MOST_UNDER_PYTHON: usize = 6;

/// The innermost come first.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct HostStack {
    returns: Arc<[Address]>,
    python: Arc<[Frame]>,
}

impl HostStack {
    pub fn capture() -> Self {
        let mut frames = [0; MOST_FRAMES];
        // SAFETY: the buffer has room for that many pointers.
        let count = unsafe { libc::backtrace(frames.as_mut_ptr().cast(), MOST_FRAMES as i32) };
        Self { returns: frames[..count as usize].into(), python: python_stack::capture().into() }
    }

    /// In a signal handler: the stack of the instruction at `address`, which it interrupted.
    pub fn interrupted_at(address: Address) -> Self {
        let Self { returns, python } = Self::capture();
        let callers = returns.iter().copied().skip_while(|&frame| frame != address).skip(1);
        Self { returns: [address + 1].into_iter().chain(callers).collect(), python }
    }

    /// Those outside anygpu, each with its library.
    fn calls(&self) -> impl Iterator<Item = (Library, Address)> {
        let ours = Library::holding(Self::capture as *const () as Address).map(|library| library.base);
        let calls = self.returns.iter().filter_map(|&after| Some((Library::holding(after - 1)?, after - 1)));
        calls.skip_while(move |(library, _)| Some(library.base) == ours || library.is_audit())
    }

    /// The file whose code made the call.
    pub(crate) fn caller(&self) -> Option<PathBuf> {
        self.calls().next().map(|(library, _)| library.path)
    }

    pub(crate) fn resolve(&self, role: &str) -> Stack {
        let interpreter = python_stack::interpreter().filter(|_| !self.python.is_empty()).and_then(Library::holding);
        let interpreter = interpreter.map(|library| library.base);
        let calls = self.calls().take_while(|(library, _)| Some(library.base) != interpreter);
        // Headlines skip every header, but a frame that is dropped here is lost, and a program's own header may allocate.
        let is_wrapper = |frame: &Frame| frame.file.as_ref().is_some_and(|file| file.ends_with("/hip_runtime_api.h"));
        let frames =
            calls.filter(|(library, _)| !library.is_glue()).flat_map(|(library, address)| library.frames(address));
        let most = if interpreter.is_some() { MOST_UNDER_PYTHON } else { usize::MAX };
        let mut frames: Vec<_> = frames.skip_while(is_wrapper).take(most).collect();
        if let Some(main) = frames.iter().position(|frame| frame.function.as_deref() == Some("main")) {
            frames.truncate(main + 1);
        }
        frames.extend(self.python.iter().cloned());
        Stack { role: role.to_owned(), frames }
    }
}

pub(crate) struct Library {
    path: PathBuf,
    base: Address,
    /// What was added to the file's addresses to load it.
    bias: Address,
}

impl Library {
    pub fn holding(address: Address) -> Option<Self> {
        /// The start of the loader's `link_map`.
        #[repr(C)]
        struct LinkMap(Address, *const libc::c_char);
        const RTLD_DL_LINKMAP: i32 = 2;
        let mut map: *const LinkMap = std::ptr::null();
        // SAFETY: the loader fills both results if it knows the address, and keeps the name while the library is loaded.
        unsafe {
            let mut info = std::mem::zeroed();
            (libc::dladdr1(address as _, &mut info, (&raw mut map).cast(), RTLD_DL_LINKMAP) != 0).then_some(())?;
            let name = Path::new(OsStr::from_bytes(CStr::from_ptr((*map).1).to_bytes()));
            let path = if name == Path::new("") { std::env::current_exe().ok()? } else { name.to_owned() };
            Some(Self { path, base: info.dli_fbase as Address, bias: (*map).0 })
        }
    }

    pub fn is_audit(&self) -> bool {
        self.path.ends_with("libanygpu_audit.so")
    }

    /// Whether it only passes calls on from Python.
    fn is_glue(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().as_bytes();
        name.starts_with(b"libffi") || name.starts_with(b"_ctypes.")
    }

    fn frames(&self, address: Address) -> Vec<Frame> {
        static READ: LazyLock<Mutex<FxHashMap<PathBuf, Option<Symbols>>>> = LazyLock::new(Mutex::default);
        // SAFETY: the loader has the same file mapped, so a change to it would have broken the program already.
        let read = || Symbols::read(&unsafe { memmap2::Mmap::map(&File::open(&self.path).ok()?) }.ok()?);
        let (mut known, offset) = (READ.lock(), address - self.bias);
        let place = || format!("{}+{offset:#x}", self.path.file_name().unwrap_or_default().display());
        Symbols::frames(known.entry(self.path.clone()).or_insert_with(read).as_ref(), offset, place)
    }
}

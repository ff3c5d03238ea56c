//! The program's own call stack. Taking one is cheap, and names are looked up only for a report.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anygpu_device::finding::{Frame, Stack};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::Address;
use crate::symbols::Symbols;

/// Ours included, which are left out of reports.
const MOST_FRAMES: usize = 40;

/// Return addresses, the innermost first.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct HostStack(Arc<[Address]>);

impl HostStack {
    pub fn capture() -> Self {
        let mut frames = [0; MOST_FRAMES];
        // SAFETY: the buffer has room for that many pointers.
        let count = unsafe { libc::backtrace(frames.as_mut_ptr().cast(), MOST_FRAMES as i32) };
        Self(frames[..count as usize].into())
    }

    /// In a signal handler: the stack of the instruction at `address`, which it interrupted.
    pub fn interrupted_at(address: Address) -> Self {
        let callers = Self::capture().0;
        let callers = callers.iter().copied().skip_while(|&frame| frame != address).skip(1);
        Self([address + 1].into_iter().chain(callers).collect())
    }

    pub(crate) fn resolve(&self, role: &str) -> Stack {
        let ours = Library::holding(Self::capture as *const () as Address).map(|library| library.base);
        let calls = self.0.iter().filter_map(|&after| Some((Library::holding(after - 1)?, after - 1)));
        let theirs = calls.skip_while(|(library, _)| Some(library.base) == ours);
        // Headlines skip every header, but a frame that is dropped here is lost, and a program's own header may allocate.
        let is_wrapper = |frame: &Frame| frame.file.as_ref().is_some_and(|file| file.ends_with("/hip_runtime_api.h"));
        let frames = theirs.flat_map(|(library, address)| library.frames(address));
        let mut frames: Vec<_> = frames.skip_while(is_wrapper).collect();
        if let Some(main) = frames.iter().position(|frame| frame.function.as_deref() == Some("main")) {
            frames.truncate(main + 1);
        }
        Stack { role: role.to_owned(), frames }
    }
}

struct Library {
    path: PathBuf,
    base: Address,
    /// What was added to the file's addresses to load it.
    bias: Address,
}

impl Library {
    fn holding(address: Address) -> Option<Self> {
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

    fn frames(&self, address: Address) -> Vec<Frame> {
        static READ: LazyLock<Mutex<FxHashMap<PathBuf, Option<Symbols>>>> = LazyLock::new(Mutex::default);
        // SAFETY: the loader has the same file mapped, so a change to it would have broken the program already.
        let read = || Symbols::read(&unsafe { memmap2::Mmap::map(&File::open(&self.path).ok()?) }.ok()?);
        let (mut known, offset) = (READ.lock(), address - self.bias);
        let place = || format!("{}+{offset:#x}", self.path.file_name().unwrap_or_default().display());
        Symbols::frames(known.entry(self.path.clone()).or_insert_with(read).as_ref(), offset, place)
    }
}

//! Undoes a side effect of auditing.
//!
//! With an auditor, glibc fixes the size of static thread-local storage before it loads the program's libraries, and
//! then fails on those that need much of it, such as jemalloc and ThreadSanitizer. A tunable makes room, but takes it
//! from every thread's stack. So `anygpu run` sets the tunable to its default, and a process that turns out to need
//! more raises it and starts again, before any of the program's code has run.

use core::ffi::c_char;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::names;
use crate::sys::{self, Path, Strings};

/// The public part of glibc's `link_map`.
#[repr(C)]
pub struct LinkMap {
    base: *const u8,
    pub name: *const c_char,
    dynamic: *const [u64; 2],
}

#[repr(C)]
struct ProgramHeader {
    kind: u32,
    _flags_to_file_size: [u32; 9],
    memory_size: u64,
    align: u64,
}

impl LinkMap {
    /// # Safety
    /// The library is mapped, with its ELF header at its base as linkers put it.
    unsafe fn static_tls_bytes(&self) -> usize {
        const DT_FLAGS: u64 = 30;
        const DF_STATIC_TLS: u64 = 0x10;
        const PT_TLS: u32 = 7;
        // SAFETY: the loader has read the same headers.
        unsafe {
            // The program's own storage is already counted.
            if sys::bytes(self.name).is_empty() || self.base.is_null() || self.dynamic.is_null() {
                return 0;
            }
            let mut entries = (0..).map(|index| &*self.dynamic.add(index)).take_while(|[tag, _]| *tag != 0);
            if !entries.any(|&[tag, value]| tag == DT_FLAGS && value & DF_STATIC_TLS != 0) {
                return 0;
            }
            let (offset, count) = (*self.base.add(32).cast::<usize>(), *self.base.add(56).cast::<u16>());
            let headers = core::slice::from_raw_parts(self.base.add(offset).cast::<ProgramHeader>(), count.into());
            headers.iter().find(|header| header.kind == PT_TLS).map_or(0, |tls| (tls.memory_size + tls.align) as usize)
        }
    }
}

/// Counts a library that is loaded at start-up, and restarts the process if there is no room for it.
///
/// # Safety
/// The arguments are the loader's and the process's own, and none of the program's code has run.
pub unsafe fn make_room(library: &LinkMap, arguments: Strings, environment: Strings) {
    static NEEDED: AtomicUsize = AtomicUsize::new(0);
    static EXECUTABLE: Path = Path::empty();
    // SAFETY: the environment's strings are writable, and only digits within one are changed.
    unsafe {
        let needed = NEEDED.load(Relaxed) + library.static_tls_bytes();
        NEEDED.store(needed, Relaxed);
        let found = sys::strings(environment).find_map(|text| Some((text, names::tls_room(sys::bytes(text))?)));
        let Some((variable, (digits, _))) = found.filter(|(_, (_, room))| needed > *room) else { return };

        EXECUTABLE.set_to_executable();
        // A loader that was started by hand has consumed its own arguments, so it cannot be started again.
        let Some(executable) = EXECUTABLE.get().filter(|&path| !names::is_loader(sys::bytes(path))) else { return };
        let mut room = needed + names::DEFAULT_TLS_ROOM;
        for position in digits.rev() {
            *variable.cast_mut().add(position) = b"0123456789abcdef"[room % 16] as c_char;
            room /= 16;
        }
        if room == 0 {
            sys::execve(executable, arguments, environment);
        }
    }
}

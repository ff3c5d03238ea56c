//! What [`isolate`](crate::isolate) must do otherwise on an older glibc.

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::io;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use libloading::os::unix::Library;

/// Before 2.34, a second namespace has a second libpthread, which takes over the loader's list of threads.
pub fn allows_namespaces() -> bool {
    version() >= [2, 34]
}

/// Before 2.36, a second C library on AArch64 counts only its own threads, and its `malloc` may take no lock.
pub fn expects_threads() -> bool {
    version() >= [2, 36]
}

fn version() -> [u32; 2] {
    // SAFETY: it gives a static C string.
    let text = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
    let mut numbers = text.split('.').map(|number| number.parse().unwrap_or(0));
    [(); 2].map(|()| numbers.next().unwrap_or(0))
}

/// A copy in memory that registers no destructor, for a library that must share the program's `atexit` list.
/// It imports a harmless function in place of `__cxa_atexit`.
pub fn copy_without_destructors(path: &Path) -> io::Result<PathBuf> {
    const IMPORT: &[u8] = b"__cxa_atexit\0";
    /// It has the same symbol version, and leaves the tail `atexit` alone, which other names may share.
    const HARMLESS: &[u8] = b"clock\0";
    /// Linkers put the names of dynamic symbols first.
    const NAMES_END: usize = 8 << 20;

    let mut original = File::open(path)?;
    let mut start = vec![0; NAMES_END];
    original.read_exact_at(&mut start, 0)?;
    let position = start.windows(IMPORT.len()).position(|name| name == IMPORT).ok_or(io::ErrorKind::InvalidData)?;
    // SAFETY: the name is a C string, and nothing else owns a new descriptor.
    let mut copy = match unsafe { libc::memfd_create(c"libLLVM".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => return Err(io::Error::last_os_error()),
        // SAFETY: as above.
        descriptor => unsafe { File::from_raw_fd(descriptor) },
    };
    io::copy(&mut original, &mut copy)?;
    copy.write_all_at(HARMLESS, position as u64)?;
    // It stays open: the loader would take another library under the same number for this one.
    Ok(format!("/proc/self/fd/{}", copy.into_raw_fd()).into())
}

/// Shows the C library of `library`'s namespace that there are threads.
pub fn start_a_thread(library: &Library) -> Result<(), libloading::Error> {
    /// With its first thread, glibc takes this signal for `setuid`. The program's own copy must keep it.
    const SIGSETXID: usize = 33;
    const MASK_BYTES: usize = 8;
    type Body = extern "C" fn(usize) -> usize;
    extern "C" fn nothing(_: usize) -> usize {
        0
    }
    // SAFETY: the signatures are pthread's, and `action` has room for the kernel's `sigaction`.
    unsafe {
        let create = library.get::<unsafe extern "C" fn(*mut usize, usize, Body, usize) -> c_int>(b"pthread_create")?;
        let join = library.get::<unsafe extern "C" fn(usize, usize) -> c_int>(b"pthread_join")?;
        let (mut action, mut thread) = ([0_u64; 4], 0);
        libc::syscall(libc::SYS_rt_sigaction, SIGSETXID, null::<u64>(), action.as_mut_ptr(), MASK_BYTES);
        if create(&mut thread, 0, nothing, 0) == 0 {
            join(thread, 0);
        }
        libc::syscall(libc::SYS_rt_sigaction, SIGSETXID, action.as_ptr(), null_mut::<u64>(), MASK_BYTES);
    }
    Ok(())
}

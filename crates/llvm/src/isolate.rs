//! Loads LLVM where neither the program's libraries nor its exit can reach it.
//!
//! Clients bring LLVMs of their own, and a program may launch a kernel while it exits, or exit while a stream's
//! thread is translating. In a link-map namespace of its own, LLVM shares no symbol and no `atexit` list with
//! the program, and with its finalisers dropped, its static objects last as long as the process.

use std::ffi::{CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libloading::os::unix::Library;

use crate::old_glibc;

const DT_FINI_ARRAYSZ: usize = 28;

/// The public start of glibc's `struct link_map`.
#[repr(C)]
struct LinkMap {
    _address_and_name: [usize; 2],
    /// Tags and values, up to a tag of 0.
    dynamic: *mut [usize; 2],
}

/// # Safety
/// The library's constructors must be harmless.
pub unsafe fn open(path: &Path) -> Result<libloading::Library, libloading::Error> {
    let name = CString::new(path.as_os_str().as_bytes()).unwrap_or_default();
    // SAFETY: the caller's promise. The link map is the loader's own, and its dynamic section is mapped.
    unsafe {
        if !old_glibc::allows_namespaces() {
            let copy = old_glibc::copy_without_destructors(path);
            return Library::new(copy.as_deref().unwrap_or(path)).map(Into::into);
        }
        let handle = libc::dlmopen(libc::LM_ID_NEWLM, name.as_ptr(), libc::RTLD_NOW);
        if handle.is_null() {
            // There are few namespaces to be had. This also gives the error for a file that is missing.
            return Library::new(path).map(Into::into);
        }
        let mut map = std::ptr::null_mut::<LinkMap>();
        if libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut map).cast()) == 0 {
            let mut entries = (0..).map(|index| (*map).dynamic.add(index)).take_while(|&entry| (*entry)[0] != 0);
            if let Some(entry) = entries.find(|&entry| (*entry)[0] == DT_FINI_ARRAYSZ) {
                let page = entry.map_addr(|at| at & !(libc::sysconf(libc::_SC_PAGESIZE) as usize - 1));
                let length = entry.add(1).addr() - page.addr();
                if libc::mprotect(page.cast::<c_void>(), length, libc::PROT_READ | libc::PROT_WRITE) == 0 {
                    (*entry)[1] = 0;
                }
            }
        }
        let library = Library::from_raw(handle);
        if !old_glibc::expects_threads() {
            old_glibc::start_a_thread(&library)?;
        }
        Ok(library.into())
    }
}

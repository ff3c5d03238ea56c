//! Redirects a program's paths in `/sys` and `/dev` to the virtual machine's tree.
//!
//! When the loader has mapped libc, and before anything is bound to it, [`install`] changes libc's own symbol table, in
//! this process's copy, so that `open` and its kin name our [`hooks`]. Every way of binding then leads here, `dlsym`
//! included. Unlike a preloaded library, this leaves the order of libraries alone, on which AddressSanitizer insists.
//!
//! [`place`] decides where a path leads, and [`listing`] adds our entries to the host's folders.

mod hooks;
pub mod libc;
mod listing;
mod live;
mod place;
pub mod symbols;

use crate::link_map::LinkMap;

pub use place::set_tree;

/// # Safety
/// `library` is the program's libc, which is mapped and to which nothing is bound yet.
pub unsafe fn install(library: &LinkMap) {
    // SAFETY: the caller's promise. Each hook passes on whatever arguments it is given.
    unsafe {
        let Some(table) = symbols::Table::of(library) else { return };
        libc::find(&table);
        table.while_writable(|| hooks::install(&table));
    }
    place::note_working_folder();
}

/// Before glibc 2.34, the calls that load libraries were in `libdl`.
///
/// # Safety
/// `library` is mapped.
pub unsafe fn note_libdl(library: &LinkMap) {
    // SAFETY: the caller's promise.
    if let Some(table) = unsafe { symbols::Table::of(library) } {
        libc::find(&table);
    }
}

/// Before glibc 2.34, `libpthread` had an `open` of its own.
///
/// # Safety
/// As for [`install`], of the program's libpthread.
pub unsafe fn install_in_libpthread(library: &LinkMap) {
    // SAFETY: as for `install`.
    unsafe {
        if let Some(table) = symbols::Table::of(library).filter(|table| table.function("open", 0).is_some()) {
            table.while_writable(|| hooks::install_in_libpthread(&table));
        }
    }
}

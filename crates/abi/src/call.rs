//! Which call this thread is in.

use std::cell::Cell;
use std::fmt::Display;

use anygpu_runtime::diagnostics;
use anygpu_session::report;

/// The address of a C function.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Entry(pub *const ());

// SAFETY: it points at code.
unsafe impl Sync for Entry {}

/// One soname's symbols and their functions.
pub struct Table {
    /// The number in the soname.
    pub version: u32,
    pub names: &'static [&'static str],
    pub entries: &'static [Entry],
}

/// Names a [`Table`] by a type, of which shims are made.
pub trait Exports {
    fn table() -> &'static Table;
}

/// A place in one soname's table.
#[derive(Clone, Copy)]
pub struct Call {
    pub table: &'static Table,
    pub index: usize,
}

impl Call {
    pub fn name(self) -> &'static str {
        self.table.names[self.index]
    }
}

thread_local! {
    pub(crate) static CURRENT: Cell<Option<Call>> = const { Cell::new(None) };
}

/// # Panics
/// Outside a handler.
#[inline]
pub fn current() -> Call {
    CURRENT.get().expect("this thread is in a call")
}

/// Names something that is not implemented, and counts it under `--strict`. It starts no runtime.
pub fn refuse(what: impl Display) {
    diagnostics::say(format_args!("{what} is not implemented"));
    report::unimplemented(&what.to_string());
}

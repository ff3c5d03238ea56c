//! A kernel, apart from any launch of it.

use std::sync::Arc;

use anygpu_binary::{CodeObject, demangle};

#[derive(Clone)]
pub struct Kernel {
    pub code: Arc<CodeObject>,
    pub index: usize,
    /// Alike for all launches of the kernel, and unlike any other's.
    pub identity: u128,
}

impl Kernel {
    pub(crate) fn symbol(&self) -> &str {
        &self.code.kernels()[self.index].name
    }

    pub(crate) fn name(&self) -> String {
        demangle(self.symbol())
    }
}

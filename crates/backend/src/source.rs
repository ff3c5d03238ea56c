//! What every back end translates from.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use anygpu_binary::{CodeObject, Kernel, demangle};
use anygpu_device::printable;
use anygpu_translate::{self as translate, Program};
use xxhash_rust::xxh3::xxh3_128;

use crate::cache::Key;
use crate::{Error, Result};

/// A code object, which is hashed when a kernel of it is first needed.
pub struct HashedCode {
    code: Arc<CodeObject>,
    hash: OnceLock<u128>,
}

impl HashedCode {
    pub fn new(code: Arc<CodeObject>) -> Self {
        Self { code, hash: OnceLock::new() }
    }

    pub fn source(&self, index: usize) -> KernelSource {
        let code_hash = *self.hash.get_or_init(|| xxh3_128(self.code.bytes()));
        KernelSource { code: self.code.clone(), code_hash, index }
    }
}

impl Deref for HashedCode {
    type Target = Arc<CodeObject>;

    fn deref(&self) -> &Arc<CodeObject> {
        &self.code
    }
}

/// One kernel of a code object.
#[derive(Clone)]
pub struct KernelSource {
    pub code: Arc<CodeObject>,
    code_hash: u128,
    index: usize,
}

impl KernelSource {
    pub fn metadata(&self) -> &Kernel {
        &self.code.kernels()[self.index]
    }

    /// As messages give it.
    pub fn name(&self) -> String {
        printable(&demangle(&self.metadata().name)).to_string()
    }

    /// Unlike any other kernel's.
    pub(crate) fn identity(&self) -> u128 {
        self.code_hash ^ self.index as u128
    }

    pub(crate) fn key(&self, variant: &str) -> Key {
        Key::new(self.code_hash, &self.metadata().name, variant)
    }

    pub(crate) fn decode(&self) -> Result<Program<'_>> {
        Program::decode(&self.code, self.metadata()).map_err(|error| self.explain(error))
    }

    pub(crate) fn explain(&self, error: translate::Error) -> Error {
        let kind = if matches!(error, translate::Error::Llvm(_)) { Error::Unavailable } else { Error::Unsupported };
        kind(format!("cannot translate the kernel {}: {error}", self.name()))
    }
}

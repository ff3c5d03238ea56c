//! What every back end translates from.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use anygpu_binary::{CodeObject, Kernel, demangle};
use anygpu_device::printable;
use anygpu_translate::{self as translate, Code, Footprint, Listing, MOST_WHOLE, Program, Scope, Start};
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

use crate::{Error, Result};

/// The bytes of a kernel descriptor that say where the code is.
const DESCRIPTOR_ENTRY_OFFSET: std::ops::Range<usize> = 16..24;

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
        let object_hash = *self.hash.get_or_init(|| xxh3_128(self.code.bytes()));
        KernelSource { object: self.code.clone(), object_hash, index, own_hash: OnceLock::new() }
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
    pub object: Arc<CodeObject>,
    object_hash: u128,
    index: usize,
    own_hash: OnceLock<u128>,
}

impl KernelSource {
    pub fn metadata(&self) -> &Kernel {
        &self.object.kernels()[self.index]
    }

    /// As messages give it.
    pub fn name(&self) -> String {
        printable(&demangle(&self.metadata().name)).to_string()
    }

    /// Unlike any other kernel's.
    pub(crate) fn identity(&self) -> u128 {
        self.object_hash ^ self.index as u128
    }

    /// The same for this kernel in any program.
    pub(crate) fn own_hash(&self) -> u128 {
        *self.own_hash.get_or_init(|| self.hash_own_code())
    }

    /// Of the kernel's function and all that describes it, apart from its name and place.
    fn hash_own_code(&self) -> u128 {
        let mut placeless = Kernel { name: String::new(), descriptor_address: 0, entry: 0, ..self.metadata().clone() };
        placeless.descriptor[DESCRIPTOR_ENTRY_OFFSET].fill(0);
        let description = format!("{} {placeless:?}", self.object.processor());
        let symbol = self.object.symbol(&self.metadata().name).filter(|symbol| symbol.size > 0);
        let function = symbol.and_then(|symbol| self.object.bytes_at(symbol.address)?.get(..symbol.size as usize));
        // A hand-written kernel may not say where it ends.
        let identity = self.identity().to_le_bytes();
        xxh3_128_with_seed(function.unwrap_or(&identity), xxh3_128(description.as_bytes()) as u64)
    }

    pub(crate) fn footprint(&self, listing: &Listing) -> Footprint {
        listing.footprint(&self.object, self.metadata())
    }

    pub(crate) fn code(&self) -> Result<Code<'_>> {
        Code::new(&self.object, self.metadata()).map_err(|error| self.explain(error))
    }

    /// All that the kernel can reach, as a card needs it.
    pub(crate) fn whole(&self, listing: &mut Listing, block: Option<[u32; 3]>) -> Result<Program<'_>> {
        let program = self.code()?.explore(listing, Start::Launch(block), Scope::Whole, MOST_WHOLE);
        program.map_err(|error| self.explain(error))
    }

    pub(crate) fn explain(&self, error: translate::Error) -> Error {
        let kind = if matches!(error, translate::Error::Llvm(_)) { Error::Unavailable } else { Error::Unsupported };
        kind(format!("cannot translate the kernel {}: {error}", self.name()))
    }
}

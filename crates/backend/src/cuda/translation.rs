//! A kernel's PTX, from the cache or made now. None of this needs a card.

use anygpu_translate::PtxKernel;
use anygpu_translate::ptx_abi::Variant;

use crate::cache::{self, Key, Translation};
use crate::progress::while_translating;
use crate::{DEFAULT_STACK_BYTES, KernelSource, Result, dispatch};

/// The name of the one entry in a cached module.
pub const ENTRY: &str = "kernel";

/// The variant for that launch, or failing that one that was made ahead of time and serves it.
pub fn translation(source: &KernelSource, variant: Variant) -> Result<Translation> {
    let ahead = [variant.block, None].map(|block| key(source, "ahead", Variant { block, aligned: false, ..variant }));
    let own = key(source, "own", variant);
    let cached = [own].into_iter().chain(ahead).find_map(cache::get);
    let translate = || while_translating(|| source.name(), || translate(source, variant));
    cached.map_or_else(|| cache::get_or_translate(own, translate), Ok)
}

/// What can be known of a kernel's launches before the program runs.
pub fn ahead_variant(source: &KernelSource, block: Option<[u32; 3]>) -> Variant {
    Variant {
        block,
        aligned: false,
        private_bytes: dispatch::private_bytes_with(DEFAULT_STACK_BYTES, source.metadata()),
    }
}

pub fn translate_ahead(source: &KernelSource, block: Option<[u32; 3]>) -> Result<()> {
    let variant = ahead_variant(source, block);
    cache::get_or_translate(key(source, "ahead", variant), || translate(source, variant)).map(drop)
}

fn key(source: &KernelSource, made: &str, variant: Variant) -> Key {
    source.key(&format!("ptx {made} {variant:?}"))
}

fn translate(source: &KernelSource, variant: Variant) -> Result<Translation> {
    let kernels = [source.decode()?.for_card(variant, ENTRY)];
    let code = PtxKernel::ptx(&kernels).map_err(|error| source.explain(error))?;
    let [kernel] = kernels;
    Ok(Translation { code, frame_bytes: kernel.needs_dispatch_in_memory.into(), stops: kernel.stops })
}

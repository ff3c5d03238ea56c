//! A kernel's PTX, from the cache or made now. None of this needs a card.

use anygpu_translate::ptx_abi::Variant;
use anygpu_translate::{Listing, PtxKernel, Stop, pointer_targets};
use serde::{Deserialize, Serialize};

use crate::cache::{self, Key};
use crate::progress::while_translating;
use crate::{DEFAULT_STACK_BYTES, KernelSource, Result, dispatch};

/// The name of the one entry in a cached module.
pub const ENTRY: &str = "kernel";

#[derive(Serialize, Deserialize)]
pub struct Translation {
    #[serde(with = "serde_bytes")]
    pub ptx: Vec<u8>,
    pub needs_dispatch_in_memory: bool,
    uses_tensor_cores: bool,
    pub stops: Vec<Stop>,
}

/// The variant for that launch, or failing that one that was made ahead of time and serves it.
pub fn translation(source: &KernelSource, variant: Variant) -> Result<Translation> {
    let ahead = |block, has_tensor_cores| {
        let general =
            Variant { block, aligned: false, is_whole_grid: false, shared_bytes: None, has_tensor_cores, ..variant };
        let found = cache::get(&key(source, "ahead", general), source);
        found.filter(|found| variant.has_tensor_cores || !found.uses_tensor_cores)
    };
    let own = key(source, "own", variant);
    let cached = cache::get(&own, source).or_else(|| {
        [variant.block, None].into_iter().find_map(|block| ahead(block, true).or_else(|| ahead(block, false)))
    });
    cached.map_or_else(|| while_translating(|| source.name(), || translate(source, variant, &own)), Ok)
}

/// What can be known of a kernel's launches before the program runs.
pub fn ahead_variant(source: &KernelSource, block: Option<[u32; 3]>) -> Variant {
    Variant {
        block,
        aligned: false,
        is_whole_grid: false,
        private_bytes: dispatch::private_bytes_with(DEFAULT_STACK_BYTES, source.metadata()),
        shared_bytes: None,
        has_tensor_cores: true,
    }
}

/// For cards with tensor cores, and if that makes a difference, for those without.
pub fn translate_ahead(source: &KernelSource, block: Option<[u32; 3]>) -> Result<()> {
    let make = |has_tensor_cores| {
        let variant = Variant { has_tensor_cores, ..ahead_variant(source, block) };
        let key = key(source, "ahead", variant);
        cache::get(&key, source).map_or_else(|| translate(source, variant, &key), Ok)
    };
    if make(true)?.uses_tensor_cores {
        make(false)?;
    }
    Ok(())
}

/// A jump by pointer can go only to the targets that were known at translation.
fn key(source: &KernelSource, made: &str, variant: Variant) -> Key<Translation> {
    Key::of(source, &format!("ptx {made} {variant:?} {:?}", pointer_targets(&source.object, source.metadata())))
}

/// Also puts it in the cache.
fn translate(source: &KernelSource, variant: Variant, key: &Key<Translation>) -> Result<Translation> {
    let mut listing = Listing::default();
    let kernels = [source.whole(&mut listing, variant.block)?.for_card(variant, ENTRY)];
    let ptx = PtxKernel::ptx(&kernels).map_err(|error| source.explain(error))?;
    let [PtxKernel { needs_dispatch_in_memory, uses_tensor_cores, stops, .. }] = kernels;
    let translation = Translation { ptx, needs_dispatch_in_memory, uses_tensor_cores, stops };
    cache::put(key, source.footprint(&listing), &translation);
    Ok(translation)
}

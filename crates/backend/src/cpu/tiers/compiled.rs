//! Compiles the code from one start, and keeps it in the cache.

use std::ops::Range;

use anygpu_session::Checks;
use anygpu_translate::{
    self as translate, Listing, Needs, Program, Scope, Start, Steering, SteeringArguments, Stop, abi,
};
use serde::{Deserialize, Serialize};

use super::link::Linked;
use crate::cache::{self, Key};
use crate::cpu::host_cpu;
use crate::{Error, KernelSource, Result};

#[derive(Serialize, Deserialize)]
struct Translation {
    #[serde(with = "serde_bytes")]
    object: Vec<u8>,
    needs: Needs,
    stops: Vec<Stop>,
    left_out: Vec<u32>,
    instructions: usize,
    steering_arguments: SteeringArguments,
}

/// Machine code for this CPU, ready to call.
pub struct Compiled {
    linked: Linked,
    pub needs: Needs,
    pub stops: Vec<Stop>,
    /// The addresses at which it is left only because that code had not run.
    pub left_out: Vec<u32>,
    /// Whether compiling it again would give the same.
    pub is_complete: bool,
    pub is_tailored: bool,
    /// How many of the guest's it stands for.
    pub instructions: usize,
    pub steering_arguments: SteeringArguments,
}

impl Compiled {
    pub fn turns(&self) -> abi::Turns {
        // SAFETY: the translator defines the entry as that type.
        unsafe { std::mem::transmute::<*const u8, abi::Turns>(self.linked.entry()) }
    }

    pub fn addresses(&self) -> Range<u64> {
        self.linked.addresses()
    }

    pub fn set_executable(&self, executable: bool) {
        self.linked.set_executable(executable);
    }
}

/// The cache keeps these apart, so that none replaces a better one.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Extent {
    Complete,
    /// Complete, and made by `anygpu translate` for every launch that has no complete code of its own.
    Ahead,
    WhatRan,
}

pub struct Compilation<'a> {
    pub source: &'a KernelSource,
    pub start: Start,
    pub checks: Checks,
    pub steering: Option<&'a Steering>,
}

impl Compilation<'_> {
    fn key(&self, extent: Extent) -> Result<Key<Translation>> {
        let start = if extent == Extent::Ahead { Start::Launch(None) } else { self.start };
        let Self { checks, steering, .. } = self;
        Ok(Key::of(self.source, &format!("{} {start:?} {extent:?} {checks} {steering:?}", host_cpu()?.name())))
    }

    /// The best that the cache has.
    pub fn cached(&self) -> Result<Option<Compiled>> {
        let is_launch = matches!(self.start, Start::Launch(_));
        for extent in [Extent::Complete, Extent::Ahead, Extent::WhatRan] {
            if (is_launch || extent != Extent::Ahead)
                && let Some(found) = cache::get(&self.key(extent)?, self.source)
            {
                return self.link(found, extent).map(Some);
            }
        }
        Ok(None)
    }

    /// All the code that can be reached.
    pub fn complete(&self) -> Result<Compiled> {
        self.link(self.complete_as(Extent::Complete)?, Extent::Complete)
    }

    /// Without a block size, it serves every launch.
    pub fn translate_ahead(&self) -> Result<()> {
        self.complete_as(if self.start == Start::Launch(None) { Extent::Ahead } else { Extent::Complete }).map(drop)
    }

    fn complete_as(&self, extent: Extent) -> Result<Translation> {
        if let Some(found) = cache::get(&self.key(extent)?, self.source) {
            return Ok(found);
        }
        let mut listing = Listing::default();
        let program = self.source.code()?.explore_for(&mut listing, self.start, self.checks);
        self.translate(
            &program.map_err(|error| self.source.explain(error))?.tailored_to(self.steering),
            &listing,
            extent,
        )
    }

    /// Whether [`Self::complete`] has at most so many instructions.
    pub fn fits(&self, most: usize) -> Result<bool> {
        let scope = if let Start::Launch(_) = self.start { Scope::Whole } else { Scope::Direct };
        match self.source.code()?.explore(&mut Listing::default(), self.start, scope, most) {
            Ok(_) => Ok(true),
            Err(translate::Error::TooLarge(_)) => Ok(false),
            Err(error) => Err(self.source.explain(error)),
        }
    }

    /// Only the instructions in `ran`, and small regions beside them.
    pub fn what_ran(&self, ran: &Listing) -> Result<Compiled> {
        let mut listing = Listing::default();
        let program = self.source.code()?.explore(&mut listing, self.start, Scope::Ran(ran), usize::MAX);
        let program = program.map_err(|error| self.source.explain(error))?;
        self.link(self.translate(&program, &listing, Extent::WhatRan)?, Extent::WhatRan)
    }

    fn translate(&self, program: &Program, listing: &Listing, extent: Extent) -> Result<Translation> {
        let function = program.for_cpu(host_cpu()?, self.checks);
        let translation = Translation {
            object: function.object().map_err(|error| self.source.explain(error))?,
            needs: function.needs,
            stops: function.stops,
            left_out: program.left_out(),
            instructions: program.instructions().len(),
            steering_arguments: function.steering_arguments,
        };
        cache::put(&self.key(extent)?, self.source.footprint(listing), &translation);
        Ok(translation)
    }

    fn link(&self, translation: Translation, extent: Extent) -> Result<Compiled> {
        let Translation { object, needs, stops, left_out, instructions, steering_arguments } = translation;
        let failed = |why| Error::Unavailable(format!("cannot load the translation of {}: {why}", self.source.name()));
        let (linked, is_complete) = (Linked::new(&object).map_err(failed)?, extent != Extent::WhatRan);
        let is_tailored = self.steering.is_some();
        Ok(Compiled { linked, needs, stops, left_out, is_complete, is_tailored, instructions, steering_arguments })
    }
}

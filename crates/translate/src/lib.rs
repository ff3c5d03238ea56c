//! Translates AMD machine code for another processor.
//!
//! ```text
//! machine code ─ decode ─> instructions   one spelling for every family
//!              ─ flow ───> graph          what a wave can reach from some start, with its float modes
//!              ─ lift ───> wave IR        SSA, with registers only where the function starts and ends
//!              ─ passes ─> wave IR        masks, 64-bit values and address shapes recovered
//!              ─ emit ───> LLVM IR        for one back end
//! ```
//!
//! The interpreter takes the wave IR of straight code, with no graph and next to no passes.
//!
//! Translation fails only for a whole target, for size or for want of LLVM. An instruction without a meaning becomes
//! a [`Stop`], which ends the kernel if it is reached.

#![forbid(unsafe_code)]

pub mod abi;
mod decode;
pub mod dispatch_layout;
mod emit;
mod family;
mod flow;
#[cfg(test)]
mod fuzz;
pub mod ir;
mod lift;
mod matrix_plan;
pub mod passes;
mod program;
mod steering;

use anygpu_binary::{CodeObject, Kernel};
use anygpu_session::Checks;

pub use decode::{Footprint, Listing};
pub use emit::cpu::Cpu;
pub use emit::ptx::{PtxKernel, abi as ptx_abi};
pub use flow::{Mode, Position, Scope, Start, pointer_targets};
pub use ir::{Stop, StopKind};
pub use program::{CpuFunction, Needs, Program};
pub use steering::{Steering, SteeringArguments};

use decode::Reader;
use family::Family;
use ir::Function;
use lift::Guest;
use passes::{Launches, Pass};

/// The most instructions that become one function with [`Scope::Whole`]. LLVM takes minutes for as many.
pub const MOST_WHOLE: usize = 250_000;
/// A checked launch waits for the passes over its whole function, and a pointer may lead to all of a C library.
const MOST_CHECKED_WHOLE: usize = 10_000;
/// RCCL's kernel calls every collective for every type.
const MOST_CHECKED_DIRECT: usize = 50_000;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("anygpu cannot run code for {0}; it runs gfx9 to gfx12")]
    UnsupportedTarget(String),
    #[error("the kernel asks for waves of {0} lanes, where there are only 32 and 64")]
    WaveSize(u32),
    #[error("it can reach more than {0} instructions, which is too many to translate at once")]
    TooLarge(usize),
    #[error(transparent)]
    Llvm(#[from] anygpu_llvm::Error),
}

/// The shared memory that hardware gives a workgroup that asks for `bytes`.
pub fn shared_allocation(object: &CodeObject, bytes: u32) -> u32 {
    let granule = Family::of(object.processor()).map_or(LEAST_SHARED_GRANULE, Family::shared_granule);
    bytes.div_ceil(granule).saturating_mul(granule)
}

/// Every family's granule of shared memory is a multiple of this.
const LEAST_SHARED_GRANULE: u32 = 256;

/// The machine code of a kernel whose target and wave size anygpu knows.
///
/// Its methods take instructions from a [`Listing`], and add those that LLVM had to disassemble.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    object: &'a CodeObject,
    guest: Guest<'a>,
}

impl<'a> Code<'a> {
    pub fn new(object: &'a CodeObject, kernel: &'a Kernel) -> Result<Self, Error> {
        let family = Family::of(object.processor())?;
        if ![32, 64].contains(&kernel.wave_size) || (family.is_gfx9() && kernel.wave_size == 32) {
            return Err(Error::WaveSize(kernel.wave_size));
        }
        Ok(Self { object, guest: Guest { family, kernel } })
    }

    fn reader<'b>(&'b self, listing: &'b mut Listing) -> Reader<'b> {
        Reader { code: self.object, kernel: self.guest.kernel, listing }
    }

    /// The text of the instruction at that distance from the kernel's entry.
    pub fn text_at(&self, address: u32) -> Option<String> {
        Some(self.reader(&mut Listing::default()).instruction(address).ok()??.text)
    }

    /// What a wave can reach within `scope`, unless that is more than `most` instructions.
    pub fn explore(
        &self,
        listing: &mut Listing,
        start: Start,
        scope: Scope,
        most: usize,
    ) -> Result<Program<'a>, Error> {
        let nodes = flow::explore(self.reader(listing), start.position(self.guest.kernel), scope, most)?;
        Ok(Program { guest: self.guest, start, nodes, steering: None })
    }

    /// All that a wave can reach, or if that is too much, all up to the calls by pointer. The listing gets only that.
    pub fn explore_far(&self, listing: &mut Listing, start: Start) -> Result<Program<'a>, Error> {
        self.explore_for(listing, start, Checks::default())
    }

    /// The same, but less is too much where there are checks, and then any call may end the function.
    pub fn explore_for(&self, listing: &mut Listing, start: Start, checks: Checks) -> Result<Program<'a>, Error> {
        let (attempts, last_resort): (&[_], _) = match checks.is_empty() {
            true => (&[(Scope::Whole, MOST_WHOLE)], Scope::Direct),
            false => (&[(Scope::Whole, MOST_CHECKED_WHOLE), (Scope::Direct, MOST_CHECKED_DIRECT)], Scope::Local),
        };
        for &(scope, most) in &attempts[usize::from(matches!(start, Start::Resume(_)))..] {
            let mut longer = listing.clone();
            match self.explore(&mut longer, start, scope, most) {
                Err(Error::TooLarge(_)) => {}
                result => {
                    *listing = longer;
                    return result;
                }
            }
        }
        self.explore(listing, start, last_resort, usize::MAX)
    }

    /// One block of wave IR for the interpreter, and how many instructions it stands for.
    /// At a launch it only sets the registers. Elsewhere it is the code up to the next jump.
    pub fn straight(&self, listing: &mut Listing, start: Start) -> Result<(Function, usize), Error> {
        let (function, count) = match start {
            Start::Launch(block) | Start::Midway(block, _) => (lift::lift_launch(self.guest, block), 0),
            Start::Resume(position) => {
                let code = flow::straight(&mut self.reader(listing), position)?;
                (lift::lift_straight(self.guest, position, &code), code.instructions.len())
            }
        };
        let has_named_steps = function.insts.iter().any(|inst| inst.op.is_expanded());
        let passes = if has_named_steps { &[Pass::Expand { has_ldexp: false }][..] } else { &[] };
        Ok((passes::run(function, passes, Launches { kernel: self.guest.kernel, block: None, steering: None }), count))
    }
}

//! Translates AMD machine code for another processor.
//!
//! ```text
//! machine code ─ decode ─> instructions   one spelling for every family
//!              ─ flow ───> graph          all that the kernel can reach, with its float modes
//!              ─ lift ───> wave IR        SSA, with no registers left
//!              ─ passes ─> wave IR        masks, 64-bit values and address shapes recovered
//!              ─ emit ───> LLVM IR        for one back end
//! ```
//!
//! Translation fails only for a whole target or for want of LLVM. An instruction without a meaning becomes
//! a [`Stop`], which ends the kernel if it is reached.

#![forbid(unsafe_code)]

mod decode;
mod emit;
mod family;
mod flow;
#[cfg(test)]
mod fuzz;
pub mod ir;
mod lift;
mod passes;

use anygpu_binary::{CodeObject, Kernel};
use anygpu_device::Checks;
use anygpu_llvm::{Disassembler, Output};

pub use emit::cpu::{Cpu, Effort, abi};
pub use emit::ptx::{PtxKernel, abi as ptx_abi};
pub use ir::{Stop, StopKind};
pub use passes::expand_matrices;

use family::Family;
use flow::{Mode, Node};
use ir::Function;

/// Differs between any two versions of the translator.
pub const FINGERPRINT: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("SOURCE_HASH"));

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("anygpu cannot run code for {0}; it runs gfx9 to gfx12")]
    UnsupportedTarget(String),
    #[error("the kernel asks for waves of {0} lanes, where there are only 32 and 64")]
    WaveSize(u32),
    #[error(transparent)]
    Llvm(#[from] anygpu_llvm::Error),
}

/// A kernel and all that it can reach, decoded.
pub struct Program<'a> {
    family: Family,
    kernel: &'a Kernel,
    nodes: Vec<Node>,
}

/// A kernel for the CPU, before LLVM has seen it.
pub struct CpuKernel {
    pub llvm_ir: String,
    /// What each wave needs to suspend.
    pub frame_bytes: usize,
    pub stops: Vec<Stop>,
    cpu: Cpu,
    effort: Effort,
}

impl<'a> Program<'a> {
    pub fn decode(code: &CodeObject, kernel: &'a Kernel) -> Result<Self, Error> {
        let family = Family::of(code.processor())?;
        if ![32, 64].contains(&kernel.wave_size) || (family.is_gfx9() && kernel.wave_size == 32) {
            return Err(Error::WaveSize(kernel.wave_size));
        }
        let disassembler = Disassembler::new(code.processor(), kernel.wave_size)?;
        Ok(Self { family, kernel, nodes: flow::discover(code, &disassembler, kernel.entry, Mode::at_entry(kernel)) })
    }

    /// Each instruction's address and text, in the order of the code.
    pub fn instructions(&self) -> Vec<(u64, &str)> {
        let all = self.nodes.iter().flat_map(|node| &node.instructions);
        let mut listing: Vec<_> = all.map(|inst| (inst.address, inst.text.as_str())).collect();
        listing.sort_unstable();
        listing.dedup();
        listing
    }

    /// The simplified wave IR. With a `block`, it serves only launches whose workgroups all have that size.
    pub fn wave_ir(&self, block: Option<[u32; 3]>) -> Function {
        passes::simplify(&lift::lift(&self.nodes, self.family, self.kernel, block), self.kernel, block)
    }

    /// The wave IR as the CPU's lowering takes it.
    pub fn cpu_ir(&self, block: Option<[u32; 3]>, cpu: Cpu, checks: Checks) -> Function {
        let threads: u32 = block.map_or(1024, |block| block.iter().product());
        let (waves, mut function) = (threads.div_ceil(self.kernel.wave_size) as usize, self.wave_ir(block));
        if !checks.is_empty() {
            function = passes::instrument(function, self.kernel, waves, checks);
        }
        let function = passes::spread_addresses(&passes::expand(&function, cpu == Cpu::Avx512), waves);
        let mut function = passes::finish(&passes::prefetch(&function));
        passes::mark_polling_loops(&mut function);
        function
    }

    pub fn for_cpu(&self, block: Option<[u32; 3]>, cpu: Cpu, effort: Effort, checks: Checks) -> CpuKernel {
        let mut function = self.cpu_ir(block, cpu, checks);
        let lowered = emit::cpu::lower(&mut function, &self.tests_exec(), cpu, effort, self.kernel.private_bytes);
        CpuKernel { llvm_ir: lowered.llvm_ir, frame_bytes: lowered.frame_bytes, stops: function.stops, cpu, effort }
    }

    /// `entry` is a name that PTX allows.
    pub fn for_card(&self, variant: ptx_abi::Variant, entry: &str) -> PtxKernel {
        let function = passes::expand(&passes::expand_matrices(&self.wave_ir(variant.block)), false);
        let guest = emit::ptx::Guest { kernel: self.kernel, family: self.family, tests_exec: &self.tests_exec() };
        emit::ptx::lower(&passes::finish(&function), &guest, variant, entry)
    }

    /// Says whether the instruction at an address is a branch on EXEC.
    fn tests_exec(&self) -> impl Fn(u32) -> bool {
        let all = self.nodes.iter().flat_map(|node| &node.instructions);
        let branches: rustc_hash::FxHashSet<_> =
            all.filter(|inst| inst.name.starts_with("s_cbranch_exec")).map(|inst| inst.address as u32).collect();
        move |at| branches.contains(&at)
    }
}

impl CpuKernel {
    /// An ELF object that defines [`abi::ENTRY`] and holds no run-time address.
    pub fn object(&self) -> Result<Vec<u8>, Error> {
        Ok(anygpu_llvm::compile(&self.llvm_ir, &self.cpu.target(self.effort), Output::Object)?)
    }
}

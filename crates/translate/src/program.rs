//! Takes a graph of instructions through the passes, and on to a back end.

use anygpu_llvm::Output;
use anygpu_session::Checks;
use serde::{Deserialize, Serialize};

use crate::abi::register_file;
use crate::decode::Instruction;
use crate::emit::cpu::Outline;
use crate::flow::{Flow, Node, Start};
use crate::ir::{Function, Op, address_in_object};
use crate::lift::{Guest, Outside, lift_graph};
use crate::passes::{self, Handover, Launches, Pass};
use crate::{Cpu, Error, PtxKernel, Steering, SteeringArguments, Stop, emit, ptx_abi};

/// Code that a wave can reach from one start, decoded.
pub struct Program<'a> {
    pub(crate) guest: Guest<'a>,
    pub(crate) start: Start,
    pub(crate) nodes: Vec<Node>,
    pub(crate) steering: Option<&'a Steering>,
}

/// What the scheduler must know of a function for the CPU.
#[derive(Serialize, Deserialize)]
pub struct Needs {
    /// For each wave, to suspend.
    pub frame_bytes: usize,
    /// How much of each wave's [`register_file`] it uses.
    pub register_chunks: usize,
    /// Whether it has a loop that may be waiting for another wave.
    pub may_poll: bool,
    /// Whether waves start in it and never leave it.
    pub is_whole_kernel: bool,
    /// What a wave must bring, if it starts midway.
    pub handovers: Vec<Handover>,
}

/// A function for the CPU, before LLVM has seen it.
pub struct CpuFunction {
    pub llvm_ir: String,
    pub needs: Needs,
    pub stops: Vec<Stop>,
    /// None, unless it could be tailored.
    pub steering_arguments: SteeringArguments,
    cpu: Cpu,
}

impl<'a> Program<'a> {
    /// With a steering, the CPU's code serves only the launches that have it.
    pub fn tailored_to(self, steering: Option<&'a Steering>) -> Self {
        Self { steering, ..self }
    }

    fn decoded(&self) -> impl Iterator<Item = &Instruction> {
        self.nodes.iter().flat_map(|node| &node.instructions).map(|inst| &**inst)
    }

    /// Each instruction's address in the code object and its text, in the order of the code.
    pub fn instructions(&self) -> Vec<(u64, &str)> {
        let entry = self.guest.kernel.entry;
        let mut listing: Vec<_> =
            self.decoded().map(|inst| (address_in_object(entry, inst.address), inst.text.as_str())).collect();
        listing.sort_unstable();
        listing.dedup();
        listing
    }

    /// The addresses at which it ends because the code there is out of its scope.
    pub fn left_out(&self) -> Vec<u32> {
        self.nodes
            .iter()
            .filter_map(|node| if let Flow::Leave(address) = node.flow { Some(address) } else { None })
            .collect()
    }

    pub fn launches(&self) -> Launches<'_> {
        Launches { kernel: self.guest.kernel, block: self.start.block(), steering: self.steering }
    }

    /// The wave IR before any pass.
    pub fn lifted(&self) -> Function {
        self.lifted_for(Checks::default())
    }

    fn lifted_for(&self, checks: Checks) -> Function {
        lift_graph(self.guest, &self.nodes, self.start, Outside::Leave, checks)
    }

    fn simplified_and(&self, function: Function, further: &[Pass]) -> Function {
        let passes = [&passes::simplification(function.wave_size), further].concat();
        passes::run(function, &passes, self.launches())
    }

    /// The simplified wave IR.
    pub fn wave_ir(&self) -> Function {
        self.simplified_and(self.lifted(), &[])
    }

    fn instrument(&self, checks: Checks) -> Pass {
        Pass::Instrument(checks, self.guest.family.shows_atomic_stores())
    }

    /// The wave IR as the interpreter takes it under `--check`. Compiled code has the same checks.
    pub fn checked_ir(&self, checks: Checks) -> Function {
        let further = [self.instrument(checks), Pass::Expand { has_ldexp: false }, Pass::Finish];
        self.simplified_and(self.lifted_for(checks), &further)
    }

    /// The wave IR as the CPU's lowering takes it, and the values that it starts from if that is midway.
    pub fn cpu_ir(&self, cpu: Cpu, checks: Checks) -> (Function, Vec<Handover>) {
        let (function, handovers) = match self.start {
            Start::Midway(_, head) => {
                let (function, handovers) = passes::start_at(&self.checked_ir(checks), head as usize);
                (passes::run(function, &[Pass::Refold, Pass::Refold], self.launches()), handovers)
            }
            _ => (self.simplified_and(self.lifted_for(checks), &[self.instrument(checks)]), Vec::new()),
        };
        let passes = passes::for_cpu(cpu == Cpu::Avx512, self.launches());
        (passes::run(function, &passes, self.launches()), handovers)
    }

    fn is_whole_kernel(&self, function: &Function) -> bool {
        matches!(self.start, Start::Launch(_)) && function.registers().next().is_none()
    }

    fn outline<'f>(&self, function: &'f mut Function, cpu: Cpu) -> Outline<'f> {
        let is_whole_kernel = self.is_whole_kernel(function);
        Outline::new(function, cpu, self.guest, is_whole_kernel)
    }

    /// How the CPU makes each memory access, as text.
    pub fn plans(&self, cpu: Cpu) -> String {
        let (mut function, _) = self.cpu_ir(cpu, Checks::default());
        self.outline(&mut function, cpu).describe_plans(self.guest.kernel.entry)
    }

    pub fn for_cpu(&self, cpu: Cpu, checks: Checks) -> CpuFunction {
        let (mut function, handovers) = self.cpu_ir(cpu, checks);
        let is_whole_kernel = self.is_whole_kernel(&function);
        let lowered = emit::cpu::lower(&self.outline(&mut function, cpu));
        let brought = handovers.iter().flat_map(|handover| handover.words.clone());
        let needs = Needs {
            frame_bytes: lowered.frame_bytes,
            register_chunks: register_file::length(function.registers().chain(brought), function.wave_size),
            may_poll: function.insts.iter().any(|inst| matches!(inst.op, Op::Poll { .. } | Op::Sleep)),
            is_whole_kernel,
            handovers,
        };
        let steering_arguments = match is_whole_kernel && self.steering.is_none() {
            true => SteeringArguments::find(&function, self.guest.kernel),
            false => SteeringArguments::default(),
        };
        CpuFunction { llvm_ir: lowered.llvm_ir, needs, stops: function.stops, steering_arguments, cpu }
    }

    /// The program is a whole kernel for the variant's block size. `entry` is a name that PTX allows.
    pub fn for_card(&self, variant: ptx_abi::Variant, entry: &str) -> PtxKernel {
        let lifted = lift_graph(self.guest, &self.nodes, self.start, Outside::Stop, Checks::default());
        let passes = passes::for_card(variant.has_tensor_cores, variant.least_shared_bytes(self.guest.kernel));
        emit::ptx::lower(&self.simplified_and(lifted, &passes), self.guest, variant, entry)
    }
}

impl CpuFunction {
    /// An ELF object that defines [`crate::abi::ENTRY`] and holds no run-time address.
    pub fn object(&self) -> Result<Vec<u8>, Error> {
        Ok(anygpu_llvm::compile(&self.llvm_ir, &self.cpu.target(), Output::Object)?)
    }
}

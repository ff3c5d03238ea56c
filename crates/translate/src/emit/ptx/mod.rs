//! A kernel for an NVIDIA card. A warp follows one wave's control flow in lockstep.
//!
//! Thread `t` holds lane `t`, and of a wave64 also lane `t + 32`; each set of 32 lanes is a *half*. A mask is a
//! predicate for each half, and every thread has its own copy of a uniform value.

pub mod abi;
mod alignment;
mod anchors;
mod arithmetic;
mod atomics;
mod buffers;
mod control;
mod departures;
mod divergence;
mod inputs;
mod lanes;
mod memory;
mod order;
mod pieces;
mod place;
mod tables;
mod unpacking;

use std::collections::BTreeSet;
use std::rc::Rc;

use anygpu_binary::Kernel;
use anygpu_llvm::{Output, Target};
use rustc_hash::{FxHashMap, FxHashSet};

use super::arithmetic::lanewise;
use super::writer::{Element, Type, Val, Writer};
use crate::dispatch_layout::PACKET_BYTES;
use crate::ir::{Dominators, Function, Native, Op, Stop, Value, Width};
use crate::lift::Guest;
use crate::passes::KnownLanes;
use crate::{Error, passes};
use abi::{Parameters, Variant};
use departures::LoopPlan;

const WORD: Type = Type::int(32);
const ADDRESS: Type = Type::int(64);
const PREDICATE: Type = Type::int(1);

/// The driver's compiler does the optimising.
const USUAL_PASSES: &str = "function(early-cse,adce)";
/// These also turn the masks of free loops back into branches.
const UNMASKING_PASSES: &str = "default<O2>";

/// A kernel for the card, before LLVM has seen it.
pub struct PtxKernel {
    definition: String,
    declarations: BTreeSet<String>,
    has_free_loops: bool,
    pub uses_tensor_cores: bool,
    pub stops: Vec<Stop>,
    /// Whether it needs its arguments and dispatch packet in the card's memory too, not only as parameters.
    pub needs_dispatch_in_memory: bool,
}

impl PtxKernel {
    /// One module, with an entry for each of these.
    pub fn llvm_ir(kernels: &[Self]) -> String {
        let declarations: BTreeSet<_> = kernels.iter().flat_map(|kernel| &kernel.declarations).collect();
        let parts = kernels.iter().map(|kernel| &kernel.definition).chain(declarations);
        parts.flat_map(|part| [part.as_str(), "\n"]).collect()
    }

    /// Likewise, as PTX.
    pub fn ptx(kernels: &[Self]) -> Result<Vec<u8>, Error> {
        let uses_tensor_cores = kernels.iter().any(|kernel| kernel.uses_tensor_cores);
        let (major, minor) = if uses_tensor_cores { abi::TENSOR_CAPABILITY } else { abi::COMPUTE_CAPABILITY };
        let cpu = format!("sm_{major}{minor}");
        let passes = if kernels.iter().any(|kernel| kernel.has_free_loops) { UNMASKING_PASSES } else { USUAL_PASSES };
        let target = Target { triple: "nvptx64-nvidia-cuda", cpu: &cpu, features: "+ptx74", passes, effort: 1 };
        let ptx = anygpu_llvm::compile(&Self::llvm_ir(kernels), &target, Output::Assembly)?;
        Ok(unpacking::unpack_by_shifts(&String::from_utf8_lossy(&ptx)).into_bytes())
    }
}

/// What one block has made that it may need again.
#[derive(Default)]
struct Made {
    floating: FxHashMap<Value, Val>,
    tables: FxHashMap<([u64; 32], Width), Val>,
    /// By their mode, and the names of the word and of the source.
    shuffles: FxHashMap<(&'static str, [Rc<str>; 2]), Val>,
}

struct Emitter<'a> {
    function: &'a Function,
    kernel: &'a Kernel,
    variant: Variant,
    w: Writer,
    varying: Vec<bool>,
    /// For each value, how many of its low bits are known to be 0.
    low_zeros: Vec<u32>,
    /// For each value, a number that it does not exceed.
    highest: Vec<u64>,
    known_lanes: Vec<Option<KnownLanes>>,
    /// The values that the driver's compiler must not compute again.
    anchored: FxHashSet<Value>,
    /// The loads that pass the first cache by.
    streamed: FxHashSet<Value>,
    /// For each block, whether it lies in a loop that may be waiting for another wave.
    polls: Vec<bool>,
    /// For each block, the free loop that it is in.
    free_loops: Vec<Option<Rc<LoopPlan>>>,
    /// In a free loop, the half whose lanes are running it.
    alone: Option<usize>,
    /// What must come before an instruction, to keep memory in order.
    syncs: FxHashMap<Value, order::Sync>,
    /// By the first of each, the runs of loads that are made together.
    runs: FxHashMap<Value, Vec<Value>>,
    /// As integers: one for a uniform value, else one for each half.
    defined: Vec<Vec<Val>>,
    made: Made,
    /// By the name of an integer whose sign bit was changed, the same change as a float's.
    as_float: FxHashMap<Rc<str>, Val>,
    /// By the name of a loaded word, the predicate without which it is 0.
    zero_unless: FxHashMap<Rc<str>, Rc<str>>,
    /// For each value that has parts, its words in each half.
    wholes: FxHashMap<Value, Vec<Vec<Val>>>,
    /// For each phi and half, its operands so far.
    incoming: FxHashMap<(Value, usize), Vec<String>>,
    /// Likewise, for each result of the free loop that is being written.
    leaving: FxHashMap<Value, Vec<String>>,
    stops: Vec<Stop>,
    /// The operands of the phi that says why the kernel stops.
    stopping: Vec<String>,
}

/// `function` has no dead values. `entry` is a name that PTX allows.
pub(crate) fn lower(function: &Function, guest: Guest, variant: Variant, entry: &str) -> PtxKernel {
    let Guest { kernel, family } = guest;
    let varying = function.varying();
    let mut e = Emitter {
        function,
        kernel,
        variant,
        w: Writer::default(),
        free_loops: plan_free_loops(function, &varying),
        anchored: anchors::anchored(function, &varying),
        streamed: passes::streamed_loads(function),
        alone: None,
        varying,
        low_zeros: alignment::low_zeros(function, kernel, variant.aligned),
        highest: passes::highest(function),
        known_lanes: passes::known_lanes(function),
        polls: passes::polling_blocks(function),
        syncs: order::syncs(function, family),
        runs: FxHashMap::default(),
        defined: vec![Vec::new(); function.insts.len()],
        made: Made::default(),
        as_float: FxHashMap::default(),
        zero_unless: FxHashMap::default(),
        wholes: FxHashMap::default(),
        leaving: FxHashMap::default(),
        incoming: FxHashMap::default(),
        stops: function.stops.clone(),
        stopping: Vec::new(),
    };
    e.find_runs();
    e.blocks();
    e.stop_block();

    let threads = variant.block.map_or(kernel.max_block_threads.clamp(1, 1024), |block| block.iter().product());
    let parameters = [
        ("parameters", size_of::<Parameters>()),
        ("packet", PACKET_BYTES),
        ("arguments", abi::argument_bytes(kernel) as usize),
    ];
    let parameters = parameters.map(|(name, bytes)| format!("ptr byval([{bytes} x i8]) align 8 %{name}")).join(", ");
    let bound = if variant.block.is_some() { "reqntid" } else { "maxntid" };
    let definition = format!(
        "define ptx_kernel void @\"{entry}\"({parameters}) convergent nounwind \"nvvm.{bound}\"=\"{},{}\" {{\n{}}}",
        abi::WARP,
        threads.div_ceil(kernel.wave_size),
        e.w.text
    );
    let needs_dispatch_in_memory = inputs::needs_dispatch_in_memory(function, kernel);
    let has_free_loops = e.free_loops.iter().any(Option::is_some);
    let mut values = function.blocks.iter().flat_map(|block| &block.insts);
    let uses_tensor_cores = values.any(|&value| matches!(function[value].op, Op::Native(Native::Product(_))));
    PtxKernel {
        definition,
        has_free_loops,
        uses_tensor_cores,
        declarations: e.w.declarations,
        stops: e.stops,
        needs_dispatch_in_memory,
    }
}

impl Emitter<'_> {
    fn instruction(&mut self, value: Value) -> Vec<Val> {
        let inst = &self.function[value];
        match &inst.op {
            Op::Phi if self.free_loops[inst.block].as_ref().is_some_and(|plan| plan.active == Some(value)) => {
                return vec![PREDICATE.constant(1)];
            }
            Op::Phi => return self.halves_of(value).map(|half| self.phi(value, half)).collect(),
            Op::Part(word) => return self.part(inst.args[0], usize::from(*word), inst.width),
            Op::Atomic(access, atomic) => return self.atomic(value, *access, *atomic),
            Op::LoadConstant => return vec![self.load_constant(value)],
            Op::Clock => return vec![self.clock()],
            Op::Load(_) => self.loads_from(value),
            Op::Native(Native::Product(factors)) => self.tensor_product(value, *factors),
            Op::Native(Native::LoadTiles) => self.load_tiles(value),
            // An event for a profiler.
            Op::Native(Native::Boundary) => self.run("pmevent 0;", &[]),
            Op::Store(access) => self.store(value, *access),
            // Waves may meet at different instructions, which `bar.sync` leaves undefined.
            Op::Barrier => self.run("barrier.sync 0;", &[]),
            Op::Sleep => self.run("nanosleep.u32 64;", &[]),
            Op::SleepWhile => self.sleep_while(inst.args[0], inst.args[1]),
            // `syncs` has what these need.
            Op::Fence(_) => {}
            Op::StopIf(stop) => {
                let condition = self.in_either_half(inst.args[0]);
                self.stop_if(&condition, *stop);
            }
            op if op.is_lanewise() => return self.arithmetic(value),
            _ => return self.cross_lane(value),
        }
        Vec::new()
    }

    /// Takes a result for each of [`Self::halves_of`] the value.
    fn define(&mut self, value: Value, halves: Vec<Val>) {
        let earlier_halves = if self.varying[value.index()] { self.alone.unwrap_or(0) } else { 0 };
        let defined = &mut self.defined[value.index()];
        defined.resize(earlier_halves, Type::of(self.function[value].width).named("poison"));
        defined.extend(halves);
    }

    fn halves(&self) -> std::ops::Range<usize> {
        0..(self.function.wave_size / abi::WARP) as usize
    }

    /// Those in which the value is computed here.
    fn halves_of(&self, value: Value) -> std::ops::Range<usize> {
        match self.alone {
            Some(half) => half..half + 1,
            None if self.varying[value.index()] => self.halves(),
            None => 0..1,
        }
    }

    fn get(&mut self, value: Value, half: usize) -> Val {
        let inst = &self.function[value];
        if let Op::LaneConstant(lanes) = &inst.op {
            return self.by_thread(std::array::from_fn(|lane| lanes[32 * half + lane]), inst.width);
        }
        if !inst.op.is_floating() {
            let halves = &self.defined[value.index()];
            return halves[half.min(halves.len() - 1)].clone();
        }
        if !self.made.floating.contains_key(&value) {
            let made = self.make_floating(value);
            self.made.floating.insert(value, made);
        }
        self.made.floating[&value].clone()
    }

    /// Runs PTX that LLVM must neither move nor drop. The words that it gives are its first operands.
    fn assembly(&mut self, ptx: &str, words: usize, inputs: &[&Val]) -> Vec<Val> {
        let register = |input: &&Val| match input.ty.bits() {
            1 => "b",
            32 => "r",
            _ => "l",
        };
        let constraints: Vec<_> =
            std::iter::repeat_n("=&r", words).chain(inputs.iter().map(register)).chain(["~{memory}"]).collect();
        let inputs: Vec<_> = inputs.iter().map(|input| input.to_string()).collect();
        let asm = format!("asm sideeffect \"{ptx}\", \"{}\"({}) convergent", constraints.join(","), inputs.join(", "));
        match words {
            0 => {
                self.w.line(format_args!("call void {asm}"));
                Vec::new()
            }
            1 => vec![self.w.define(WORD, format_args!("call i32 {asm}"))],
            _ => self.call_for_words(words, &asm),
        }
    }

    fn run(&mut self, ptx: &str, inputs: &[&Val]) {
        self.assembly(ptx, 0, inputs);
    }

    /// Calls something that returns a structure of words.
    fn call_for_words(&mut self, words: usize, callee: &str) -> Vec<Val> {
        let (ty, all) = (format!("{{{}}}", vec!["i32"; words].join(", ")), self.w.fresh("%words"));
        self.w.line(format_args!("{all} = call {ty} {callee}"));
        (0..words).map(|word| self.w.define(WORD, format_args!("extractvalue {ty} {all}, {word}"))).collect()
    }

    /// Runs `body` in the threads where `condition` holds. The others get `otherwise` in place of its results.
    fn only_if(&mut self, condition: &Val, otherwise: &[Val], body: impl FnOnce(&mut Self) -> Vec<Val>) -> Vec<Val> {
        self.either(condition, body, |_| otherwise.to_vec())
    }

    /// Gives each thread the results of one of the two, of which `no` is laid out as the likely one.
    /// Neither may use [`Self::get`], whose values serve a whole block.
    fn either(
        &mut self,
        condition: &Val,
        yes: impl FnOnce(&mut Self) -> Vec<Val>,
        no: impl FnOnce(&mut Self) -> Vec<Val>,
    ) -> Vec<Val> {
        match truth_of(condition) {
            Some(true) => return yes(self),
            Some(false) => return no(self),
            None => {}
        }
        let [then, otherwise, after] = ["then", "else", "fi"].map(|name| self.w.fresh(name));
        let is_usual = self.w.with_constant("xor", condition, 1);
        self.w.branch_likely(&is_usual, &otherwise, &then);
        self.w.start_block(&otherwise);
        let (others, other_end) = (no(self), self.w.label.clone());
        self.w.line(format_args!("br label %{after}"));
        self.w.start_block(&then);
        let (results, end) = (yes(self), self.w.label.clone());
        self.w.line(format_args!("br label %{after}"));
        self.w.start_block(&after);
        let phi = |(a, b): (&Val, &Val)| {
            self.w.define(a.ty, format_args!("phi {} [{}, %{end}], [{}, %{other_end}]", a.ty, a.name, b.name))
        };
        results.iter().zip(&others).map(phi).collect()
    }

    fn both(&mut self, a: &Val, b: &Val) -> Val {
        match (truth_of(a), truth_of(b)) {
            (Some(true), _) | (_, Some(false)) => b.clone(),
            (Some(false), _) | (_, Some(true)) => a.clone(),
            (None, None) => self.w.binary("and", a, b),
        }
    }

    fn pointer(&mut self, address: &Val, space: u32) -> String {
        let pointer = self.w.fresh("%at");
        self.w.line(format_args!("{pointer} = inttoptr {address} to ptr addrspace({space})"));
        format!("ptr addrspace({space}) {pointer}")
    }

    fn words(&mut self, value: &Val) -> Vec<Val> {
        if value.ty.bits() <= 32 {
            return vec![self.w.resize(value, 32)];
        }
        [Op::Low, Op::High]
            .iter()
            .map(|op| lanewise(&mut self.w, op, Width::B32, std::slice::from_ref(value)))
            .collect()
    }

    /// The value of that width that `words` start with.
    fn join(&mut self, words: &[Val], width: Width) -> Val {
        match width {
            Width::B64 => lanewise(&mut self.w, &Op::Pair, width, &words[..2]),
            _ => self.w.cast("trunc", &words[0], Element::Int(width.bits())),
        }
    }
}

fn truth_of(predicate: &Val) -> Option<bool> {
    [false, true].into_iter().find(|&truth| predicate.name == PREDICATE.constant(truth.into()).name)
}

fn is_true(predicate: &Val) -> bool {
    truth_of(predicate) == Some(true)
}

/// For each block, the one that it is in.
fn plan_free_loops(function: &Function, varying: &[bool]) -> Vec<Option<Rc<LoopPlan>>> {
    let (mut plans, dominators) = (vec![None; function.blocks.len()], Dominators::new(&function.blocks));
    for free in passes::free_loops(function, varying, |values| passes::diverges(function, values)) {
        let plan = Rc::new(LoopPlan::new(function, &dominators, free));
        for &block in &plan.free.blocks {
            plans[block] = Some(plan.clone());
        }
    }
    plans
}

//! A kernel for an NVIDIA card. A warp follows one wave's control flow in lockstep.
//!
//! Thread `t` holds lane `t`, and of a wave64 also lane `t + 32`; each set of 32 lanes is a *half*. A mask is a
//! predicate for each half, and every thread has its own copy of a uniform value.

pub mod abi;
mod alignment;
mod atomics;
mod control;
mod inputs;
mod lanes;
mod memory;
mod order;
mod place;

use std::collections::BTreeSet;

use anygpu_binary::Kernel;
use anygpu_llvm::{Output, Target};
use rustc_hash::FxHashMap;

use super::arithmetic::lanewise;
use super::writer::{Element, Type, Val, Writer};
use crate::dispatch_layout::PACKET_BYTES;
use crate::family::Family;
use crate::ir::{BlockId, Function, Op, Stop, Value, Width};
use crate::{Error, passes};
use abi::{Parameters, Variant};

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
        let (major, minor) = abi::COMPUTE_CAPABILITY;
        let cpu = format!("sm_{major}{minor}");
        let passes = if kernels.iter().any(|kernel| kernel.has_free_loops) { UNMASKING_PASSES } else { USUAL_PASSES };
        let target = Target { triple: "nvptx64-nvidia-cuda", cpu: &cpu, features: "+ptx70", passes, effort: 1 };
        Ok(anygpu_llvm::compile(&Self::llvm_ir(kernels), &target, Output::Assembly)?)
    }
}

/// What the lowering must know of the machine code.
pub(crate) struct Guest<'a> {
    pub kernel: &'a Kernel,
    pub family: Family,
    /// Whether the instruction at an address branches on EXEC.
    pub tests_exec: &'a dyn Fn(u32) -> bool,
}

struct Emitter<'a> {
    function: &'a Function,
    kernel: &'a Kernel,
    variant: Variant,
    w: Writer,
    varying: Vec<bool>,
    /// For each value, how many of its low bits are known to be 0.
    low_zeros: Vec<u32>,
    /// For each block, whether it lies in a loop that may be waiting for another wave.
    polls: Vec<bool>,
    /// For each block, the head of the free loop that it is in.
    free_loops: Vec<Option<BlockId>>,
    /// In a free loop, the half whose lanes are running it.
    alone: Option<usize>,
    /// What must come before an instruction, to keep memory in order.
    syncs: FxHashMap<Value, order::Sync>,
    /// As integers: one for a uniform value, else one for each half.
    defined: Vec<Vec<Val>>,
    /// The floating values that this block has made.
    floating: FxHashMap<(Value, usize), Val>,
    /// For each load, the words that it got in each half.
    loaded: FxHashMap<Value, Vec<Vec<Val>>>,
    /// For each phi and half, its operands so far.
    incoming: FxHashMap<(Value, usize), Vec<String>>,
    stops: Vec<Stop>,
    /// The operands of the phi that says why the kernel stops.
    stopping: Vec<String>,
}

/// `function` has no dead values. `entry` is a name that PTX allows.
pub(crate) fn lower(function: &Function, guest: &Guest, variant: Variant, entry: &str) -> PtxKernel {
    let (&Guest { kernel, family, tests_exec }, varying) = (guest, function.varying());
    let mut e = Emitter {
        function,
        kernel,
        variant,
        w: Writer::default(),
        free_loops: heads_of_free_loops(function, &varying, tests_exec),
        alone: None,
        varying,
        low_zeros: alignment::low_zeros(function, kernel, variant.aligned),
        polls: passes::polling_blocks(function),
        syncs: order::syncs(function, family),
        defined: vec![Vec::new(); function.insts.len()],
        floating: FxHashMap::default(),
        loaded: FxHashMap::default(),
        incoming: FxHashMap::default(),
        stops: function.stops.clone(),
        stopping: Vec::new(),
    };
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
    PtxKernel { definition, has_free_loops, declarations: e.w.declarations, stops: e.stops, needs_dispatch_in_memory }
}

impl Emitter<'_> {
    fn instruction(&mut self, value: Value) -> Vec<Val> {
        let inst = &self.function[value];
        match &inst.op {
            Op::Phi => return self.halves_of(value).map(|half| self.phi(value, half)).collect(),
            Op::Part(word) => return self.part(inst.args[0], usize::from(*word), inst.width),
            Op::Atomic(access, atomic) => return self.atomic(value, *access, *atomic),
            Op::LoadConstant => return vec![self.load_constant(value)],
            Op::Clock => return vec![self.clock()],
            Op::Load(access) => self.load(value, *access),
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
            op if op.is_lanewise() => return self.halves_of(value).map(|half| self.arithmetic(value, half)).collect(),
            _ => return self.cross_lane(value),
        }
        Vec::new()
    }

    fn arithmetic(&mut self, value: Value, half: usize) -> Val {
        let inst = &self.function[value];
        let args: Vec<_> = inst.args.iter().map(|&arg| self.get(arg, half)).collect();
        match inst.op {
            // The card's own negation and absolute value do not keep a NaN's bits.
            Op::FNeg => self.w.with_constant("xor", &args[0], inst.width.sign_bit() as i64),
            Op::FAbs => self.w.with_constant("and", &args[0], !inst.width.sign_bit() as i64),
            Op::FloatToInt { signed } if args[0].ty == WORD => {
                let convert = format!("cvt.rzi.{}32.f32 $0, $1;", if signed { 's' } else { 'u' });
                self.w.define(WORD, format_args!("call i32 asm \"{convert}\", \"=r,r\"({}) memory(none)", args[0]))
            }
            Op::DotBytes { signed } => {
                let [a, b] = signed.map(|signed| if signed { 's' } else { 'u' });
                let (x, y) = (self.w.int(&args[0]), self.w.int(&args[1]));
                self.w.call_for(&format!("llvm.nvvm.idp4a.{a}.{b}"), WORD, &[&x, &y, &WORD.constant(0)])
            }
            _ => lanewise(&mut self.w, &inst.op, inst.width, &args),
        }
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
        if !self.function[value].op.is_floating() {
            let halves = &self.defined[value.index()];
            return halves[half.min(halves.len() - 1)].clone();
        }
        let key = (value, if self.varying[value.index()] { half } else { 0 });
        if !self.floating.contains_key(&key) {
            let made = self.make_floating(value, half);
            self.floating.insert(key, made);
        }
        self.floating[&key].clone()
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
        if is_true(condition) {
            return body(self);
        }
        let (before, inside, after) = (self.w.label.clone(), self.w.fresh("if"), self.w.fresh("fi"));
        self.w.line(format_args!("br {condition}, label %{inside}, label %{after}"));
        self.w.start_block(&inside);
        let (results, last) = (body(self), self.w.label.clone());
        self.w.line(format_args!("br label %{after}"));
        self.w.start_block(&after);
        let phi = |(a, b): (&Val, &Val)| {
            self.w.define(a.ty, format_args!("phi {} [{}, %{last}], [{}, %{before}]", a.ty, a.name, b.name))
        };
        results.iter().zip(otherwise).map(phi).collect()
    }

    fn both(&mut self, a: &Val, b: &Val) -> Val {
        if is_true(a) { b.clone() } else { self.w.binary("and", a, b) }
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

fn is_true(predicate: &Val) -> bool {
    *predicate.name == *PREDICATE.constant(1).name
}

fn heads_of_free_loops(
    function: &Function,
    varying: &[bool],
    tests_exec: &dyn Fn(u32) -> bool,
) -> Vec<Option<BlockId>> {
    let mut heads = vec![None; function.blocks.len()];
    let only_computes =
        |values: &[Value]| !values.iter().any(|&v| matches!(function[v].op, Op::Load(_) | Op::LoadConstant));
    for free in passes::free_loops(function, varying, tests_exec, only_computes) {
        free.blocks.iter().for_each(|&block| heads[block] = Some(free.blocks[0]));
    }
    heads
}

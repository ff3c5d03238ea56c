//! Wave IR as a CPU function that gives some waves one turn each.
//! A per-lane value is a vector as wide as the wave, and a mask an integer.
//!
//! ```text
//! outline   decides: which `regions` run a few lanes at a time, and which values have `homes` in memory
//! blocks    emits each block: `arithmetic`, `lanes`, `access`, `matrix`, `accumulator` and `guards`, whole or in `slices`
//! turns     emits the loop around them, which runs each wave up to its next suspension
//! ```

mod access;
mod accumulator;
mod arithmetic;
mod blocks;
mod dots;
mod gathers;
mod guards;
mod halves;
mod homes;
mod host;
mod idle_waves;
mod invariants;
mod lanes;
mod lone_lanes;
mod matrix;
mod outline;
mod regions;
mod register_file;
mod slices;
mod spreads;
mod tiles;
mod turns;
mod values;
mod waits;

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use host::Cpu;
pub use outline::Outline;

use super::writer::{Type, Val, Writer};
use crate::abi::{self, Helper};
use crate::ir::{Fence, Function, Op, Spread, Value, Width};
use slices::Slicing;
use values::Form;

/// Probing keeps a frame that is too large from reaching past the stack's guard page, into other memory.
const ATTRIBUTES: &str =
    r#"nounwind "probe-stack"="inline-asm" "min-legal-vector-width"="512" "prefer-vector-width"="512""#;

pub struct Lowered {
    pub llvm_ir: String,
    /// For each wave; a multiple of 64.
    pub frame_bytes: usize,
}

/// What changes while a function is emitted.
struct Emitter<'a> {
    outline: &'a Outline<'a>,
    /// The outline's own.
    function: &'a Function,
    w: Writer,
    /// The wave size, or that of a slice.
    lanes: usize,
    /// The region that is being emitted.
    slicing: Option<Slicing<'a>>,
    defined: Vec<Option<Val>>,
    /// What the current stretch of straight code has already made.
    made: FxHashMap<(Value, Form), Val>,
    /// For each word that is read late, and each load that a matrix product fetches, where from.
    sources: FxHashMap<Value, Vec<Val>>,
    phis: blocks::Phis,
    layouts: matrix::Layouts<'a>,
    /// The number of the function that stages each shape of address, at each width.
    stagers: FxHashMap<(Rc<Spread>, u32), usize>,
    /// The number of each table of offsets.
    tables: FxHashMap<Rc<[u32]>, usize>,
    /// For the homes on the stack, and what regions put after them.
    stack_bytes: usize,
    resume_points: u32,
    guards: usize,
}

pub fn lower(outline: &Outline) -> Lowered {
    let function = outline.function;
    let mut emitter = Emitter {
        outline,
        function,
        w: Writer::default(),
        lanes: function.wave_size as usize,
        slicing: None,
        defined: vec![None; function.insts.len()],
        made: FxHashMap::default(),
        sources: FxHashMap::default(),
        phis: FxHashMap::default(),
        layouts: matrix::Layouts::default(),
        stagers: FxHashMap::default(),
        tables: FxHashMap::default(),
        stack_bytes: outline.homes.stack_bytes,
        resume_points: 0,
        guards: 0,
    };
    outline.invariants.in_order.iter().for_each(|&value| emitter.instruction(value));
    let invariants = std::mem::take(&mut emitter.w.text);
    let blocks = emitter.blocks();
    emitter.turns(&invariants);
    let Writer { text, declarations, .. } = emitter.w;
    let declarations: Vec<_> = declarations.into_iter().collect();
    let llvm_ir = format!(
        "define i32 @{}(ptr %context, ptr %frames, i64 %order) {ATTRIBUTES} {{\n{text}{blocks}}}\n{}\n",
        abi::ENTRY,
        declarations.join("\n")
    );
    Lowered { llvm_ir, frame_bytes: outline.frame_bytes() }
}

impl Emitter<'_> {
    fn instruction(&mut self, value: Value) {
        let inst = &self.function[value];
        if inst.op.may_change_shared() && !inst.op.suspends() {
            self.forget_copies();
        }
        let result = match &inst.op {
            op if op.is_made_where_used() => return,
            Op::Part(_) => return,
            Op::Phi if self.is_lone_lane(value) => self.mask_type().constant(1),
            Op::Phi if self.resident(value).is_some() => return,
            Op::Phi => self.type_of_phi(value).named(format_args!("%p{}", value.0)),
            Op::Load(_) => return self.load(value),
            Op::Store(_) => return self.store(value),
            Op::Atomic(_, atomic) => self.atomic(value, *atomic),
            Op::Matrix(matrix) => return self.matrix(value, matrix),
            Op::Accumulator(step) => return self.accumulate(value, step),
            Op::LoadConstant => {
                let pointer = self.pointer(inst.args[0]);
                self.w.load(Type::int(32), &pointer, 1)
            }
            op if op.suspends() => return self.suspend(value),
            // A workgroup's waves share one thread.
            Op::Fence(Fence::Workgroup) => return,
            Op::Fence(Fence::Wait | Fence::WaitForLoads) if !self.outline.stores_globally => return,
            Op::Fence(Fence::Wait) => return self.w.line("fence acq_rel"),
            Op::Fence(Fence::WaitForLoads) => return self.w.line("fence acquire"),
            Op::Fence(Fence::System) => return self.w.line("fence seq_cst"),
            Op::Prefetch => {
                let (pointer, [read, keep, data]) =
                    (self.pointer(inst.args[0]), [0, 3, 1].map(|flag| Type::int(32).constant(flag)));
                self.w.call("llvm.prefetch.p0", None, &[&pointer, &read, &keep, &data]);
                return;
            }
            Op::Clock => self.call_helper(Helper::Clock, None, 0),
            Op::ReadRegister(register) => self.read_register(*register),
            Op::WriteRegister(register) => return self.write_register(*register, inst.args[0]),
            Op::StopIf(stop) => return self.stop_if(inst.args[0], *stop),
            Op::Guard(site) => return self.guard(value, *site),
            Op::Touch(site) => return self.touch(value, *site),
            Op::Suspect(suspicion) => return self.suspect(value, *suspicion),
            op if !op.is_lanewise() => self.cross_lane(value),
            Op::And | Op::Or | Op::Xor | Op::Select | Op::Merge if self.is_mask(value) => self.mask_logic(value),
            _ => self.arithmetic(value),
        };
        self.define(value, result);
    }

    fn stop_if(&mut self, condition: Value, stop: u32) {
        let (stops, onwards) = (self.w.fresh("stop"), self.w.fresh("on"));
        let bits = self.mask_bits(condition);
        let fine = self.w.compare_to("icmp eq", &bits, 0);
        self.w.branch_likely(&fine, &onwards, &stops);
        self.w.start_block(&stops);
        self.w.line(format_args!("ret i32 {}", abi::STOPPED + stop));
        self.w.start_block(&onwards);
        self.forget_vectors_of_bits();
    }

    fn is_lone_lane(&self, mask: Value) -> bool {
        let sliced = self.outline.regions.loop_around(self.function[mask].block);
        sliced.and_then(|sliced| sliced.lone_lane.as_ref()).is_some_and(|lane| lane.mask == mask)
    }

    fn is_mask(&self, value: Value) -> bool {
        self.function[value].width == Width::Bool && self.outline.varying[value.index()]
    }

    /// The address of a field of the context.
    fn field(&mut self, offset: usize) -> Val {
        self.w.offset_by(&Type::POINTER.named("%context"), offset as i64)
    }

    /// Points to a constant.
    fn constant_table(&mut self, table: &Val) -> Val {
        let name = self.w.fresh("@constant");
        self.w.declarations.insert(format!("{name} = private constant {table}, align 16"));
        Type::POINTER.named(name)
    }

    fn look_up(&mut self, ty: Type, entries: &[i64], index: &Val) -> Val {
        let table = self.constant_table(&ty.list(entries.iter().copied()));
        let entry = self.w.define(Type::POINTER, format_args!("getelementptr {ty}, {table}, {index}"));
        self.w.define(ty, format_args!("load {ty}, {entry}, !invariant.load !{{}}"))
    }

    /// Gives a helper the address of a constant.
    fn call_with_table(&mut self, helper: Helper, table: &Val, detail: usize) {
        let table = self.constant_table(table);
        let address = self.w.cast("ptrtoint", &table, Type::int(64).element);
        let args = [&Type::POINTER.named("%context"), &address, &Type::int(32).constant(detail as i64)];
        self.w.call_for(&helper.symbol(), Type::int(64), &args);
    }

    fn call_helper(&mut self, helper: Helper, mask: Option<Value>, detail: usize) -> Val {
        let zero = Type::int(64).constant(0);
        let mask = mask.map_or(zero, |mask| self.mask_bits(mask));
        let (mask, detail) = (self.w.resize(&mask, 64), Type::int(32).constant(detail as i64));
        let args = [&Type::POINTER.named("%context"), &mask, &detail];
        self.w.call_for(&helper.symbol(), Type::int(64), &args)
    }
}

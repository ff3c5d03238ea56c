//! Keeps the addresses of a tile in registers through a loop of tensor products.
//!
//! Where any part of a kernel is short of registers, the driver's compiler computes what it can again at each use,
//! even in loops that have room. It cannot do so with an *anchored* value, which is the result of a shuffle.

use rustc_hash::FxHashSet;

use super::{Emitter, WORD};
use crate::emit::writer::Val;
use crate::ir::{Access, Function, Native, Op, Space, Value};
use crate::passes::loop_body;

/// More would cost spills, in a kernel that is short of registers everywhere.
const MOST_REGISTERS: usize = 24;
/// A loop with more arithmetic for each product, as attention has, needs its registers for that.
const MOST_ARITHMETIC: usize = 12;

/// What the addresses of such a loop's stores to shared memory start from, where that is computed ahead of it.
pub fn anchored(function: &Function, varying: &[bool]) -> FxHashSet<Value> {
    let mut anchored = FxHashSet::default();
    for head in 0..function.blocks.len() {
        let body = loop_body(function, head);
        let insts = || body.iter().flat_map(|&block| &function.blocks[block].insts).map(|&value| &function[value]);
        let products = insts().filter(|inst| matches!(inst.op, Op::Native(Native::Product(_)))).count();
        let arithmetic = insts().filter(|inst| inst.op.is_lanewise() && !matches!(inst.op, Op::Part(_))).count();
        if products == 0 || arithmetic > MOST_ARITHMETIC * products {
            continue;
        }
        let stores = insts().filter(|inst| matches!(inst.op, Op::Store(Access { space: Space::Shared, .. })));
        let is_invariant = |&base: &Value| {
            varying[base.index()] && !function[base].op.is_floating() && !body.contains(&function[base].block)
        };
        anchored.extend(stores.map(|store| function.split_constant(store.args[1]).0).filter(is_invariant));
    }
    let registers = anchored.len() * function.wave_size as usize / 32;
    if registers <= MOST_REGISTERS { anchored } else { FxHashSet::default() }
}

impl Emitter<'_> {
    /// Defines `%lane`, and `%shared` as the start of shared memory. They are anchored if anything is.
    pub fn define_lane_and_shared(&mut self) {
        let mut lane = self.w.define(WORD, "call range(i32 0, 32) i32 @llvm.nvvm.read.ptx.sreg.tid.x()");
        let mut shared = WORD.named("ptrtoint (ptr addrspace(3) @anygpu_shared to i32)");
        if !self.anchored.is_empty() {
            // A shuffle of a uniform value would be left out.
            let onward = self.w.binary("add", &shared, &lane);
            shared = self.shuffle(&onward, &WORD.constant(0));
            let own = self.shuffle(&lane, &lane);
            lane = self.w.with_constant("and", &own, 31);
        }
        self.w.line(format_args!("%lane = bitcast {lane} to i32"));
        self.w.line(format_args!("%shared = bitcast {shared} to i32"));
    }

    /// Defines `%zero`, if anything needs a 0 that the driver's compiler does not know.
    pub fn define_zero(&mut self) {
        if self.function.insts.iter().any(|inst| inst.op == Op::Native(Native::Copy)) {
            let zero = self.shuffle(&WORD.named("%lane"), &WORD.constant(0));
            self.w.line(format_args!("%zero = bitcast {zero} to i32"));
        }
    }

    /// A value's halves, as its uses should take them.
    pub fn anchor_if_wanted(&mut self, value: Value, halves: Vec<Val>) -> Vec<Val> {
        if !self.anchored.contains(&value) || self.alone.is_some() {
            return halves;
        }
        halves.iter().map(|half| self.shuffle(half, &WORD.named("%lane"))).collect()
    }
}

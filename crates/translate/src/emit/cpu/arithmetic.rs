//! The operations that work on each lane alone, where the CPU has a better way than the one that all back ends share.

use super::Emitter;
use super::dots::dot_bytes;
use super::halves::on_halves;
use super::values::Form;
use crate::emit::arithmetic::lanewise;
use crate::emit::writer::{Element, Val};
use crate::ir::{Op, Value};

impl Emitter<'_> {
    pub fn arithmetic(&mut self, value: Value) -> Val {
        let inst = &self.function[value];
        if inst.op == Op::HalfToFloat
            && let Some(short) = self.made.get(&(inst.args[0], Form::Short))
        {
            let half = self.w.float(short);
            return self.w.cast("fpext", &half, Element::Float(32));
        }
        let varies = self.outline.varying[value.index()];
        let operand = |(index, &arg): (usize, &Value)| match (&inst.op, index) {
            (Op::Select | Op::Merge, 0) if !self.outline.varying[arg.index()] => self.get(arg),
            _ if varies => self.vector(arg),
            _ => self.get(arg),
        };
        let args: Vec<_> = inst.args.iter().enumerate().map(operand).collect();
        // A whole wave's intermediate results would not fit the registers.
        let lanes = self.outline.cpu.register_lanes();
        match inst.op {
            Op::DotBytes { signed } => dot_bytes(&mut self.w, self.outline.cpu, &args, signed),
            Op::OnHalves(operation) => self.w.in_parts(&args, lanes, |w, words| on_halves(w, operation, words)),
            Op::FmaToOdd => self.w.in_parts(&args, 2 * lanes, |w, singles| lanewise(w, &inst.op, inst.width, singles)),
            _ => lanewise(&mut self.w, &inst.op, inst.width, &args),
        }
    }
}

//! The operations that work on each lane alone, where the CPU has a better way than the one that all back ends share.

use super::Emitter;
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
        match inst.op {
            Op::DotBytes { signed } => self.dot_bytes([&args[0], &args[1]], signed),
            Op::OnHalves(operation) => on_halves(&mut self.w, operation, &args),
            _ => lanewise(&mut self.w, &inst.op, inst.width, &args),
        }
    }
}

//! The wave IR as text, for people.

use std::fmt::{self, Display, Formatter};

use super::{Exit, Function, Op, Value, Width};

impl Function {
    fn operand(&self, value: Value) -> String {
        match &self[value].op {
            Op::Const(bits) => format!("{bits:#x}"),
            op if op.is_floating() => format!("{op:?}"),
            _ => format!("%{}", value.0),
        }
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let varying = self.varying();
        for (id, block) in self.blocks.iter().enumerate() {
            writeln!(out, "b{id}: ; from {:?}", block.preds)?;
            for &value in &block.insts {
                let inst = &self[value];
                write!(out, "  {:6x}  ", inst.origin)?;
                if !inst.op.has_effect() || inst.width != Width::Void {
                    let lanes = if varying[value.index()] { "per-lane" } else { "uniform" };
                    write!(out, "%{}: {lanes} {:?} = ", value.0, inst.width)?;
                }
                let args: Vec<_> = inst.args.iter().map(|&arg| self.operand(arg)).collect();
                writeln!(out, "{:?} {}", inst.op, args.join(", "))?;
            }
            match &block.exit {
                Exit::Jump(to) => writeln!(out, "  jump b{to}"),
                Exit::Branch { condition, yes, no } => {
                    writeln!(out, "  if {} then b{yes} else b{no}", self.operand(*condition))
                }
                Exit::Switch { value, cases, otherwise } => {
                    writeln!(out, "  switch {} {cases:?} else b{otherwise}", self.operand(*value))
                }
                Exit::End => writeln!(out, "  end"),
                Exit::Stop(stop) => writeln!(out, "  stop {:?}", self.stops[*stop as usize].message),
            }?;
        }
        Ok(())
    }
}

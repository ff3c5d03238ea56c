//! Computes in 32 bits the 64-bit values whose high half nothing reads, as compilers use `v_mad_u64_u32`.

use super::rebuild::rebuild;
use crate::ir::{Function, Inst, Op, Width};

pub fn narrow(function: &Function) -> Function {
    // The low half of these depends on only the low halves of their operands.
    let narrows = |inst: &Inst| {
        use Op::*;
        inst.width == Width::B64 && matches!(inst.op, Add | Sub | Mul | And | Or | Xor | Select | Merge | Phi)
    };
    let live = function.live();
    let users = function.ordered().into_iter().filter(|value| live[value.index()]).map(|value| &function[value]);
    let read_whole = users.filter(|inst| inst.op != Op::Low && !narrows(inst)).flat_map(|inst| inst.args.clone());
    let whole = function.reach(read_whole.collect(), narrows);
    rebuild(function, |r, value| {
        let inst = &function[value];
        if !narrows(inst) || whole[value.index()] {
            return None;
        }
        Some(r.zero_extend(if inst.op == Op::Phi {
            r.new_phi(Width::B32, inst.scalar, move |r, edge| r.low(r.get(inst.args[edge])))
        } else {
            let low = |arg| if r.width(arg) == Width::B64 { r.low(arg) } else { arg };
            r.make(inst.op.clone(), Width::B32, &r.args(value).into_iter().map(low).collect::<Vec<_>>())
        }))
    })
}

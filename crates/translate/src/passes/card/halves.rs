//! Gives arithmetic on lone halves to the card's own instructions, which take two and may work on anything for the second.
//!
//! The lifter computes in singles and rounds. For a sum, a product and a multiply-add, that is the correctly rounded half.

use crate::ir::{Builder, Function, HalfOperation, Op, Value, Width};
use crate::passes::halves::exact_half;
use crate::passes::rebuild::rebuild;

const SIGN: i64 = 0x8000;

pub fn use_half_arithmetic(function: Function) -> Function {
    if !function.insts.iter().any(|inst| inst.op == Op::FloatToHalf) {
        return function;
    }
    rebuild(&function, |r, value| {
        let [single] = function.operands(value, Op::FloatToHalf)?;
        let (operation, singles) = operation_of(r, r.get(single))?;
        let halves: Vec<_> = singles.into_iter().map(|single| as_half(r, single)).collect::<Option<_>>()?;
        Some(r.and(r.make(Op::OnHalves(operation), Width::B32, &halves), 0xffff))
    })
}

fn operation_of(b: &Builder, single: Value) -> Option<(HalfOperation, Vec<Value>)> {
    let inst = b.function()[single].clone();
    if inst.op == Op::FSub {
        return Some((HalfOperation::Add, vec![inst.args[0], b.fneg(inst.args[1])]));
    }
    let operation = HalfOperation::ALL.into_iter().find(|operation| operation.on_singles() == inst.op)?;
    Some((operation, inst.args.to_vec()))
}

/// A word whose low bits are that single, if it is evidently a half.
fn as_half(b: &Builder, single: Value) -> Option<Value> {
    let inst = b.function()[single].clone();
    match inst.op {
        Op::HalfToFloat => Some(inst.args[0]),
        Op::FNeg => Some(b.xor(as_half(b, inst.args[0])?, SIGN)),
        Op::FAbs => Some(b.and(as_half(b, inst.args[0])?, SIGN - 1)),
        Op::Const(bits) => Some(b.word(exact_half(bits as u32)?.into())),
        _ => None,
    }
}

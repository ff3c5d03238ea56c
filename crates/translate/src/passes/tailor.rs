//! Makes code that serves only the launches with one [`Steering`], in which sizes and strides are constants.

use smallvec::SmallVec;

use super::division::Division;
use super::rebuild::{Rebuilder, rebuild};
use crate::Steering;
use crate::ir::{Function, Input, Op, Value, evaluate_float};

pub fn tailor(function: &Function, steering: &Steering) -> Function {
    rebuild(function, |r, value| match function[value].op {
        Op::LoadConstant => Some(r.word(steering.word_at(function.argument_offset(value)?)?)),
        Op::Input(Input::GroupId(axis)) => Some(r.and(r.copy(value), i64::from(steering.group_id_bits(axis)))),
        Op::Select | Op::UMin => by_constant(r, value),
        _ => float_constant(r, value),
    })
}

/// The quotient or remainder that `value` is, if the divisor is now known.
fn by_constant(r: &Rebuilder, value: Value) -> Option<Value> {
    let quotient = |division: Division| division.map(|old| r.get(old)).by_constant(r);
    if let Some(division) = Division::with_quotient(r.old, value) {
        return quotient(division);
    }
    let division = Division::with_remainder(r.old, value)?;
    Some(r.sub(r.get(division.dividend), r.mul(quotient(division)?, r.get(division.divisor))))
}

/// A divisor's reciprocal comes by way of floats.
fn float_constant(r: &Rebuilder, value: Value) -> Option<Value> {
    let inst = &r.old[value];
    if !inst.op.is_lanewise() {
        return None;
    }
    let args: SmallVec<[u64; 3]> = inst.args.iter().map(|&arg| r.known(r.get(arg))).collect::<Option<_>>()?;
    let bits = evaluate_float(&inst.op, inst.width, r.old[*inst.args.first()?].width, &args)?;
    Some(r.constant(inst.width, bits))
}

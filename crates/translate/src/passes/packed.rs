//! Finds the packed words that a matrix product's elements were widened from.

use crate::ir::{Factor, Function, Op, Value};

/// The word in which an element lies as it is, and its first bit there.
pub fn field(function: &Function, element: Value, factor: Factor) -> Option<(Value, u64)> {
    let operand = |value: Value, op: Op| {
        let inst = &function[value];
        (inst.op == op).then(|| Some((inst.args[0], function.constant(inst.args[1])?))).flatten()
    };
    let lowest = |bits: Value| operand(bits, Op::LShr).unwrap_or((bits, 0));
    match factor {
        Factor::Half => (function[element].op == Op::HalfToFloat).then(|| lowest(function[element].args[0])),
        Factor::Bfloat => operand(element, Op::Shl).filter(|shift| shift.1 == 16).map(|shift| lowest(shift.0)),
        Factor::UnsignedByte if function[element].possible_bits > 0xff => None,
        Factor::UnsignedByte => {
            Some(lowest(operand(element, Op::And).filter(|mask| mask.1 == 0xff).map_or(element, |mask| mask.0)))
        }
        Factor::SignedByte => {
            let (raised, _) = operand(element, Op::AShr).filter(|shift| shift.1 == 24)?;
            let (word, count) = operand(raised, Op::Shl).unwrap_or((raised, 0));
            Some((word, 24u64.checked_sub(count)?))
        }
    }
}

/// The word that these elements were unpacked from, if nothing has changed them.
pub fn whole_word(function: &Function, elements: &[Value], factor: Factor) -> Option<Value> {
    let (word, _) = field(function, elements[0], factor)?;
    let starts = (0..32).step_by(factor.bits() as usize);
    elements
        .iter()
        .zip(starts)
        .all(|(&element, start)| field(function, element, factor) == Some((word, start)))
        .then_some(word)
}

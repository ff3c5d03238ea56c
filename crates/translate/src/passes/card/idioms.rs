//! Finds runs of arithmetic that the card does in one instruction, or in a few.
//!
//! The builder shares equal values. So a run is recognised by building it again, and getting the same value.

use crate::ir::{Builder, Function, Native, Op, Value, Width};
use crate::lift::math;
use crate::passes::rebuild::rebuild;
use crate::passes::roots::unflushed;

/// How many operations are searched for where a word's bytes come from.
const BYTE_DEPTH: u32 = 8;

pub fn use_native_arithmetic(function: &Function) -> Function {
    rebuild(function, |r, value| {
        if function[value].width != Width::B32 || !matches!(function[value].op, Op::Select | Op::Or) {
            return None;
        }
        let plain = r.copy(value);
        let finders = [approximation, picked_bytes, chosen_bytes];
        Some(finders.iter().find_map(|find| find(r, plain)).unwrap_or(plain))
    })
}

fn native(b: &Builder, native: Native, args: &[Value]) -> Value {
    b.make(Op::Native(native), Width::B32, args)
}

/// What `value` is the reciprocal of.
fn inverted(b: &Builder, value: Value) -> Option<Value> {
    let [one, x] = b.operands(value, Op::FDiv)?;
    (one == b.like(x, 1.0)).then_some(x)
}

/// `v_rcp_f32`, `v_sqrt_f32` and `v_rsq_f32`.
fn approximation(b: &Builder, value: Value) -> Option<Value> {
    let result = unflushed(b, value)?;
    let (kind, input) = if let Some(x) = inverted(b, result) {
        (Native::Reciprocal, x)
    } else if let Some([x]) = b.operands(result, Op::Sqrt) {
        (Native::Root, x)
    } else {
        let [_, _, rough] = b.operands(result, Op::Select)?;
        let [x] = b.operands(inverted(b, rough)?, Op::Sqrt)?;
        (math::reciprocal_root(b, x) == result).then_some((Native::ReciprocalRoot, x))?
    };
    Some(native(b, kind, &[unflushed(b, input)?]))
}

/// A word and which of its bytes, or `None` for a zero.
type Byte = Option<(Value, u16)>;

fn bytes(b: &Builder, value: Value, depth: u32) -> [Byte; 4] {
    let inst = b.function()[value].clone();
    let own = std::array::from_fn(|at| (inst.possible_bits >> (8 * at) & 0xff != 0).then_some((value, at as u16)));
    let (&[x, y], true) = (inst.args.as_slice(), depth > 0) else { return own };
    let from = |arg| bytes(b, arg, depth - 1);
    match (inst.op, b.known(y).map(|bits| bits as u32)) {
        (Op::Shl | Op::LShr, Some(count)) if count % 8 != 0 => own,
        (Op::Shl, Some(count)) => {
            let (inner, by) = (from(x), count as usize % 32 / 8);
            std::array::from_fn(|at| inner[at.checked_sub(by)?])
        }
        (Op::LShr, Some(count)) => {
            let (inner, by) = (from(x), count as usize % 32 / 8);
            std::array::from_fn(|at| *inner.get(at + by)?)
        }
        (Op::And, Some(mask)) if mask.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 0xff)) => {
            let inner = from(x);
            std::array::from_fn(|at| inner[at].filter(|_| mask.to_le_bytes()[at] != 0))
        }
        (Op::Or, None) => match [x, y].map(from) {
            [x, y] if (0..4).all(|at| x[at].is_none() || y[at].is_none()) => std::array::from_fn(|at| x[at].or(y[at])),
            _ => own,
        },
        _ => own,
    }
}

/// A word that is put together from the bytes of two others, as by `v_perm_b32` or a write to half a register.
fn picked_bytes(b: &Builder, value: Value) -> Option<Value> {
    b.operands::<2>(value, Op::Or)?;
    let [Some(first), Some(second), Some(third), Some(fourth)] = bytes(b, value, BYTE_DEPTH) else { return None };
    let all = [first, second, third, fourth];
    let (low, high) = (first.0, all.iter().map(|byte| byte.0).find(|&word| word != first.0).unwrap_or(first.0));
    if low == value || all.iter().any(|byte| byte.0 != low && byte.0 != high) {
        return None;
    }
    let digits = all.iter().rev().fold(0, |digits, &(word, at)| digits << 4 | at | if word == low { 0 } else { 4 });
    Some(if digits == 0x3210 { low } else { native(b, Native::PickBytes, &[low, high, b.word(digits.into())]) })
}

/// A choice, by the lane's number, between two such words that come from the same two.
fn chosen_bytes(b: &Builder, value: Value) -> Option<Value> {
    let [condition, yes, no] = b.operands(value, Op::Select)?;
    let picking = |word: Value| b.operands::<3>(word, Op::Native(Native::PickBytes));
    let ([low, high, if_yes], [other_low, other_high, if_no]) = (picking(yes)?, picking(no)?);
    let [if_yes, if_no] = [b.known(if_yes)?, b.known(if_no)?].map(|digits| digits as u32);
    let [lanes] = b.operands(condition, Op::Lanes)?;
    let lanes = b.known(lanes).filter(|_| [low, high] == [other_low, other_high])?;
    let digits = b.per_lane(|lane| if lanes >> lane & 1 == 1 { if_yes } else { if_no });
    Some(native(b, Native::PickBytes, &[low, high, digits]))
}

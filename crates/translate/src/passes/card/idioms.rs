//! Finds runs of arithmetic that the card does in one instruction, or in a few.
//!
//! The builder shares equal values. So a run is recognised by building it again, and getting the same value.

use crate::ir::{Builder, FloatCompare, Function, Native, Op, Value, Width};
use crate::lift::math;
use crate::lift::types::Ty;
use crate::passes::rebuild::rebuild;

/// How many operations are searched for where a word's bytes come from.
const BYTE_DEPTH: u32 = 8;

pub fn use_native_arithmetic(function: &Function) -> Function {
    rebuild(function, |r, value| {
        if function[value].width != Width::B32 || !matches!(function[value].op, Op::Select | Op::Or) {
            return None;
        }
        let plain = r.copy(value);
        let finders = [approximation, root_after_scaling, root_of_special_values, picked_bytes];
        Some(finders.iter().find_map(|find| find(r, plain)).unwrap_or(plain))
    })
}

fn native(b: &Builder, native: Native, args: &[Value]) -> Value {
    b.make(Op::Native(native), Width::B32, args)
}

/// What `value` is the flushed form of.
fn unflushed(b: &Builder, value: Value) -> Option<Value> {
    let [_, _, x] = b.operands(value, Op::Select)?;
    (math::flush(b, x, Ty::F32) == value).then_some(x)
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

/// The operand of a product that is not the constant `factor`.
fn unscaled(b: &Builder, product: Value, factor: f64) -> Option<Value> {
    let ([x, y], factor) = (b.operands(product, Op::FMul)?, b.like(product, factor));
    [(x, y), (y, x)].into_iter().find(|pair| pair.1 == factor).map(|pair| pair.0)
}

/// The operands of `x < y`, or of `x <= y`, whichever way round it is written.
fn ordered(b: &Builder, comparison: Value, or_equal: bool) -> Option<[Value; 2]> {
    let op = |outcome: u8| Op::FCompare(FloatCompare(outcome | if or_equal { FloatCompare::EQUAL } else { 0 }));
    let reversed = b.operands(comparison, op(FloatCompare::GREATER)).map(|[y, x]| [x, y]);
    b.operands(comparison, op(FloatCompare::LESS)).or(reversed)
}

/// A number that compilers scale up if it is small, so that neither its root nor the root's error is a denormal.
fn before_scaling(b: &Builder, scaled: Value) -> Option<Value> {
    let [is_small, up, x] = b.operands(scaled, Op::Select)?;
    let is_scaled =
        ordered(b, is_small, false)? == [x, b.like(x, 2f64.powi(-96))] && unscaled(b, up, 2f64.powi(32))? == x;
    is_scaled.then_some(x)
}

/// A correctly rounded root: compilers try the two neighbours of `v_sqrt_f32`'s result, which ours never needs.
fn root_after_scaling(b: &Builder, value: Value) -> Option<Value> {
    let [is_small, down, corrected] = b.operands(value, Op::Select)?;
    let [takes_next, next, lower] = b.operands(corrected, Op::Select)?;
    let [takes_previous, previous, root] = b.operands(lower, Op::Select)?;
    let [scaled] = b.operands(root, Op::Native(Native::Root))?;
    let (x, zero) = (before_scaling(b, scaled)?, b.word(0));
    let error = |neighbour| b.fma(b.fneg(neighbour), root, scaled);
    let is_whole = [previous, next] == [b.add(root, -1), b.add(root, 1)]
        && ordered(b, takes_previous, true)? == [error(previous), zero]
        && ordered(b, takes_next, false)? == [zero, error(next)]
        && b.operands::<3>(scaled, Op::Select)?[0] == is_small
        && unscaled(b, down, 2f64.powi(-16))? == corrected;
    is_whole.then(|| b.sqrt(x))
}

/// The last step of such a root lets the zeros and infinity through, which are their own roots.
fn root_of_special_values(b: &Builder, value: Value) -> Option<Value> {
    let [is_special, scaled, root] = b.operands(value, Op::Select)?;
    if b.operands(root, Op::Sqrt)? != [before_scaling(b, scaled)?] {
        return None;
    }
    let magnitude = b.and(scaled, i64::from(i32::MAX));
    let is_positive = b.select(b.ne(magnitude, scaled), b.boolean(false), 1);
    let is_infinite = b.ule(b.sub(magnitude, f64::INFINITY), 0);
    (is_special == b.or(b.ule(magnitude, 0), b.and(is_positive, is_infinite))).then_some(root)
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
    Some(if digits == 0x3210 { low } else { native(b, Native::PickBytes(digits), &[low, high]) })
}

//! Finds the correctly rounded square root in the steps that compilers spell it in.

use super::rebuild::rebuild;
use crate::ir::{Builder, FloatCompare, Function, Op, Value, Width};
use crate::lift::math;
use crate::lift::types::Ty;

pub fn recover_roots(function: &Function) -> Function {
    rebuild(function, |r, value| {
        let plain = (function[value].width == Width::B32 && function[value].op == Op::Select).then(|| r.copy(value))?;
        Some(root_after_scaling(r, plain).or_else(|| root_of_special_values(r, plain)).unwrap_or(plain))
    })
}

/// What `value` is the flushed form of. The builder shares equal values, so building it again gives the same.
pub fn unflushed(b: &Builder, value: Value) -> Option<Value> {
    let [_, _, x] = b.operands(value, Op::Select)?;
    (math::flush(b, x, Ty::F32) == value).then_some(x)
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
    let [flushed] = b.operands(unflushed(b, root)?, Op::Sqrt)?;
    let scaled = unflushed(b, flushed)?;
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

//! Finds the correctly rounded square root in the steps that compilers spell it in.

use super::rebuild::rebuild;
use crate::ir::{Builder, FloatCompare, Function, Op, Value, Width};
use crate::lift::math;
use crate::lift::types::Ty;

pub fn recover_roots(function: &Function) -> Function {
    rebuild(function, |r, value| {
        let plain = (function[value].op == Op::Select).then(|| r.copy(value))?;
        let root = match function[value].width {
            Width::B32 => root_after_scaling(r, plain).or_else(|| root_of_special_values(r, plain)),
            Width::B64 => root_of_double(r, plain),
            _ => None,
        };
        Some(root.unwrap_or(plain))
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
    let is_root = b.operands(root, Op::Sqrt)? == [before_scaling(b, scaled)?];
    (is_root && is_special == is_own_root(b, scaled)).then_some(root)
}

/// The test of a float's class that compilers use for that.
fn is_own_root(b: &Builder, x: Value) -> Value {
    let magnitude = b.and(x, !b.width(x).sign_bit() as i64);
    let is_positive = b.select(b.ne(magnitude, x), b.boolean(false), 1);
    let is_infinite = b.ule(b.sub(magnitude, f64::INFINITY), 0);
    b.or(b.ule(magnitude, 0), b.and(is_positive, is_infinite))
}

/// A small double is scaled up too, and then `v_rsq_f64`'s result is refined.
fn root_of_double(b: &Builder, value: Value) -> Option<Value> {
    let [is_special, scaled, scaled_back] = b.operands(value, Op::Select)?;
    let [x, up] = b.operands(scaled, Op::Ldexp)?;
    let [root, down] = b.operands(scaled_back, Op::Ldexp)?;
    let [is_small, _, _] = b.operands(up, Op::Select)?;
    let is_whole = ordered(b, is_small, false)? == [x, b.like(x, 2f64.powi(-767))]
        && [up, down] == [256, -128i32].map(|power| b.select(is_small, b.word(power as u32), 0))
        && is_special == is_own_root(b, scaled);
    let refined = is_whole.then(|| refined_root(b, scaled))?;
    let is_refined = is_alike(&b.function(), refined, root);
    is_refined.then(|| b.sqrt(x))
}

/// One step of Goldschmidt's and two of Newton's. From our estimate that rounds correctly: the last sum is within 2⁻⁵⁰ ulp
/// of the root, and a test tries every root that is so near to a tie.
fn refined_root(b: &Builder, x: Value) -> Value {
    let estimate = math::reciprocal_root(b, x);
    let (root, half_inverse) = (b.fmul(x, estimate), b.fmul(estimate, 0.5));
    let shortfall = b.fma(b.fneg(half_inverse), root, 0.5);
    let [root, half_inverse] = [root, half_inverse].map(|rough| b.fma(rough, shortfall, rough));
    let step = |root| b.fma(b.fma(b.fneg(root), root, x), half_inverse, root);
    step(step(root))
}

/// Whether two values are the same but for the order of factors, which follows the guest's registers.
fn is_alike(function: &Function, a: Value, b: Value) -> bool {
    let (first, second) = (&function[a], &function[b]);
    if a == b || first.op != second.op || !matches!(first.op, Op::FMul | Op::Fma | Op::FNeg) {
        return a == b;
    }
    let matches = |order: [usize; 3]| {
        first.args.iter().zip(order).all(|(&arg, other)| is_alike(function, arg, second.args[other]))
    };
    matches([0, 1, 2]) || (first.op != Op::FNeg && matches([1, 0, 2]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Block, Input, evaluate, evaluate_float};

    /// The doubles from 1 to 4 whose roots are within about 2⁻⁴⁶ ulp of a tie. A tie is an odd `m` of 54 bits, and the
    /// double is `m² - k` for a small `k`.
    fn hardest_to_round() -> impl Iterator<Item = f64> {
        let near_square = |k: i128, spare_bits: u32| {
            let lift = |m: i128, bit: u32| m + (((m * m - k) >> bit & 1) << (bit - 1));
            let m = (3..spare_bits).fold(1, lift);
            let ties = [m, -m].map(|m| m.rem_euclid(1 << 53) + (1 << 53));
            ties.map(|m| m * m - k).into_iter().filter(|&square| square as f64 as i128 == square)
        };
        let squares = (-1023..1024).step_by(8).flat_map(move |k| [54, 55].map(|bits| near_square(k, bits))).flatten();
        squares.map(|square| square as f64 / 2f64.powi(106))
    }

    #[test]
    fn a_refined_root_rounds_correctly() {
        let b = Builder::new(Function { wave_size: 32, blocks: vec![Block::default()], ..Default::default() });
        let root = refined_root(&b, b.input(Input::ArgumentPair(0)));
        let function = b.finish();
        let hardest: Vec<_> = hardest_to_round().collect();
        assert!(hardest.contains(&4f64.next_down()) && hardest.contains(&1f64.next_up()));
        for x in hardest.iter().flat_map(|x| [-818, 0, 1022].map(|power| x * 2f64.powi(power))) {
            let mut values: Vec<u64> = Vec::new();
            for inst in &function.insts {
                let args: Vec<_> = inst.args.iter().map(|arg| values[arg.index()]).collect();
                let computed = || {
                    let of_integers = evaluate(&inst.op, inst.width, Width::B64, &args);
                    of_integers.or_else(|| evaluate_float(&inst.op, inst.width, Width::B64, &args)).unwrap()
                };
                values.push(match inst.op {
                    Op::Const(bits) => bits,
                    Op::Input(_) => x.to_bits(),
                    _ => computed(),
                });
            }
            assert_eq!(f64::from_bits(values[root.index()]), x.sqrt(), "the root of {x:e}");
        }
    }
}

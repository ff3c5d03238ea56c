//! Writes out the named operations that a back end has no instruction for.

use rustc_hash::FxHashMap;

use super::halves::one_by_one;
use super::rebuild::rebuild;
use crate::ir::{Builder, DivisionStep, Function, Matrix, Number, Op, Value, Width};
use crate::lift::math::{Format, exponent, power_of_two, sign_of};

/// Always expands the steps of a division that were not recognised as a whole one.
pub fn expand(function: &Function, has_ldexp: bool) -> Function {
    rebuild(function, |r, value| {
        let args = function[value].op.is_expanded().then(|| r.args(value))?;
        match (&function[value].op, args.as_slice()) {
            (Op::Quiet, &[x]) => Some(r.expand_quiet(x)),
            (&Op::IsSignalling { half }, &[x]) => Some(r.expand_is_signalling(x, half)),
            (&Op::OnHalves(operation), words) => Some(one_by_one(r, operation, words)),
            (Op::Ldexp, &[x, power]) if !has_ldexp => Some(ldexp(r, x, power)),
            (Op::Division(DivisionStep::Scale), &[x, denominator, numerator]) => {
                Some(scale(r, x, denominator, numerator).0)
            }
            (Op::Division(DivisionStep::Rescales), &[denominator, numerator]) => {
                Some(scale(r, numerator, denominator, numerator).1)
            }
            (Op::Division(DivisionStep::Fmas), &[a, b, c, rescale]) => Some(fma_and_rescale(r, [a, b, c], rescale)),
            (Op::Division(DivisionStep::Fixup), &[quotient, denominator, numerator]) => {
                Some(fix_up(r, quotient, denominator, numerator))
            }
            _ => None,
        }
    })
}

/// Replaces matrix products by permutes and multiply-adds.
pub fn expand_matrices(function: &Function) -> Function {
    let mut sums = FxHashMap::default();
    rebuild(function, |r, value| match &function[value].op {
        Op::Matrix(matrix) => {
            sums.insert(value, multiply(r, matrix, &r.args(value)));
            Some(r.word(0))
        }
        Op::Part(index) => sums.get(&function[value].args[0]).map(|sums| sums[usize::from(*index)]),
        _ => None,
    })
}

fn multiply(b: &Builder, matrix: &Matrix, operands: &[Value]) -> Vec<Value> {
    let [left, right, addends] = matrix.split(operands);
    let fetch = |value, lanes| match matrix.number {
        Number::Double => b.pair(b.permute(b.low(value), lanes), b.permute(b.high(value), lanes)),
        _ => b.permute(value, lanes),
    };
    let one = |(index, &addend): (usize, &Value)| {
        (0..matrix.groups).fold(addend, |sum, group| {
            let first = group * matrix.stride();
            let sources = |lane: u32| matrix.sources(index, lane as usize);
            let rows = b.per_lane(|lane| (first + sources(lane).0) as u32);
            let columns = b.per_lane(|lane| (first + sources(lane).1) as u32);
            left.iter().zip(right).fold(sum, |sum, (&x, &y)| {
                let (x, y) = (fetch(x, rows), fetch(y, columns));
                if matrix.number == Number::Integer { b.add(b.mul(x, y), sum) } else { b.fma(x, y, sum) }
            })
        })
    };
    addends.iter().enumerate().map(one).collect()
}

/// Three multiplications, of which only the last can round a result that is not zero.
fn ldexp(b: &Builder, x: Value, power: Value) -> Value {
    let bias = Format::of(b.width(x)).bias;
    // Compilers scale a number that is too small by a constant, and back again.
    let is_normal = |power| b.known(power).is_some_and(|bits| (1 - bias..=bias).contains(&Width::B32.signed(bits)));
    if let Some([is_small, yes, no]) =
        b.operands(power, Op::Select).filter(|&[_, yes, no]| is_normal(yes) && is_normal(no))
    {
        return b.fmul(x, b.select(is_small, power_of_two(b, b.width(x), yes), power_of_two(b, b.width(x), no)));
    }
    let normal = |power| b.smin(b.smax(power, 1 - bias), bias);
    let last = normal(power);
    let middle = normal(b.sub(power, last));
    let first = normal(b.sub(b.sub(power, last), middle));
    [first, middle, last].into_iter().fold(x, |x, power| b.fmul(x, power_of_two(b, b.width(x), power)))
}

/// What a division scales by to keep its intermediate results normal.
fn scaling(width: Width) -> f64 {
    2f64.powi(if width == Width::B64 { 128 } else { 64 })
}

/// `x`, which is one of the other two, scaled; and whether their quotient is then off by that factor.
fn scale(b: &Builder, x: Value, denominator: Value, numerator: Value) -> (Value, Value) {
    let width = b.width(x);
    let format = Format::of(b.width(x));
    let up = b.fmul(x, scaling(width));
    let down = b.fmul(x, 1.0 / scaling(width));
    let only = |which: Value, scaled: Value| b.select(b.feq(x, which), scaled, x);
    let is_denormal = |value| b.flt(b.fabs(value), format.least_normal());
    let gap = b.sub(exponent(b, numerator), exponent(b, denominator));
    let huge_denominator = b.fgt(b.fabs(denominator), 1.0 / format.least_normal());
    let tiny_quotient = is_denormal(b.fdiv(numerator, denominator));
    // The first case that holds decides.
    let cases = [
        (b.or(b.feq(numerator, 0.0), b.feq(denominator, 0.0)), b.like(x, f64::NAN), false),
        (b.sge(gap, (format.bias + 1) / 4 * 3), only(denominator, up), true),
        (is_denormal(denominator), up, false),
        (b.and(huge_denominator, tiny_quotient), only(denominator, down), true),
        (huge_denominator, down, false),
        (tiny_quotient, only(numerator, up), true),
        (b.ule(exponent(b, numerator), i64::from(format.fraction_bits) + 1), up, false),
    ];
    cases.into_iter().rev().fold((x, b.boolean(false)), |(value, flag), (holds, scaled, rescales)| {
        (b.select(holds, scaled, value), b.select(holds, b.boolean(rescales), flag))
    })
}

/// The last step of the division: `c` is the scaled quotient and `a * b` its correction.
fn fma_and_rescale(builder: &Builder, [a, b, c]: [Value; 3], rescale: Value) -> Value {
    let factor = scaling(builder.width(a));
    let sum = builder.fma(a, b, c);
    // A denormal must be rounded once. `c` scaled down is one, and the rest of the sum decides the tie.
    let rest = builder.fma(a, b, builder.fsub(c, sum));
    let nearest = builder.fmul(sum, 1.0 / factor);
    let excess = builder.fma(nearest, -factor, sum);
    let half_step = Format::of(builder.width(a)).least_normal() * factor
        / 2f64.powi(Format::of(builder.width(a)).fraction_bits as i32 + 1);
    let past_tie = builder.and(builder.fgt(builder.fabs(rest), 0.0), builder.sge(builder.xor(rest, excess), 0));
    let wrong_way = builder.and(builder.feq(builder.fabs(excess), half_step), past_tie);
    let down = builder.select(wrong_way, builder.fmul(builder.fadd(sum, excess), 1.0 / factor), nearest);
    builder.select(rescale, builder.select(builder.fgt(builder.fabs(c), 1.0), builder.fmul(sum, factor), down), sum)
}

/// Gives the quotient its sign, and the special cases their results.
fn fix_up(b: &Builder, quotient: Value, denominator: Value, numerator: Value) -> Value {
    let format = Format::of(b.width(quotient));
    let ordinary = |x| b.and(b.fgt(b.fabs(x), 0.0), b.flt(b.fabs(x), f64::INFINITY));
    let gap = b.sub(exponent(b, numerator), exponent(b, denominator));
    let in_range =
        b.and(b.sge(gap, -format.bias - i64::from(format.fraction_bits)), b.flt(b.fabs(quotient), f64::INFINITY));
    let signed = b.or(b.fabs(quotient), sign_of(b, b.xor(numerator, denominator)));
    b.select(b.and(b.and(ordinary(denominator), ordinary(numerator)), in_range), signed, b.fdiv(numerator, denominator))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Block;

    /// Every lane of a value that is made of constants, permutes and multiply-adds.
    fn lanes(b: &Builder, value: Value) -> Vec<u32> {
        let inst = b.function()[value].clone();
        let args: Vec<_> = inst.args.iter().map(|&arg| lanes(b, arg)).collect();
        let single = |arg: usize, lane: usize| f32::from_bits(args[arg][lane]);
        let one = |lane: usize| match &inst.op {
            Op::LaneConstant(constants) => constants[lane] as u32,
            Op::Permute => args[0][args[1][lane] as usize],
            Op::Fma => single(0, lane).mul_add(single(1, lane), single(2, lane)).to_bits(),
            other => panic!("{other:?} in a product"),
        };
        (0..64).map(one).collect()
    }

    #[test]
    fn a_product_expands_to_its_definition() {
        let element = |value: usize, lane: usize| ((64 * value + lane) as f32).sin();
        for (side, blocks, groups, depth) in
            [(32, 1, 2, 4), (16, 4, 1, 2), (16, 1, 4, 1), (16, 1, 1, 16), (4, 16, 1, 4)]
        {
            let b = Builder::new(Function { wave_size: 64, blocks: vec![Block::default()], ..Function::default() });
            let values = side * side * blocks / 64;
            let rows = (0..side * blocks).map(|row| (row % values, row / values * side)).collect();
            let matrix = Matrix { number: Number::Single, side, groups, depth, rows, batch: Default::default() };
            let operand = |value| b.per_lane(|lane| element(value, lane as usize).to_bits());
            let sums = multiply(&b, &matrix, &(0..2 * depth + values).map(operand).collect::<Vec<_>>());
            let sums: Vec<_> = sums.into_iter().map(|sum| lanes(&b, sum)).collect();
            for (row, j) in (0..side * side * blocks).map(|at| (at / side, at % side)) {
                let ((value, lane), block, i) = (matrix.rows[row], row / side, row % side);
                let expected = (0..groups * depth).fold(element(2 * depth + value, lane + j), |sum, k| {
                    let first = side * (block + blocks * (k / depth));
                    let t = k % depth;
                    element(t, first + i).mul_add(element(depth + t, first + j), sum)
                });
                assert_eq!(sums[value][lane + j], expected.to_bits());
            }
        }
    }
}

//! Operations on constants.

use std::cmp::Ordering;

use super::{Compare, FloatCompare, Op, Width};

/// The integer operations. `operand_width` is that of the first operand.
pub fn evaluate(op: &Op, width: Width, operand_width: Width, args: &[u64]) -> Option<u64> {
    let arg = |index: usize| args.get(index).copied().unwrap_or(0);
    let (a, b, c) = (arg(0), arg(1), arg(2));
    let signed = |bits| operand_width.signed(bits);
    let count = b as u32 & width.bits().saturating_sub(1);
    let spare = 64 - width.bits();
    let result = match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << count,
        Op::LShr => a >> count,
        Op::AShr => (signed(a) >> count) as u64,
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::SMin => signed(a).min(signed(b)) as u64,
        Op::SMax => signed(a).max(signed(b)) as u64,
        Op::PopCount => a.count_ones().into(),
        Op::LeadingZeros => (a.leading_zeros() - spare).into(),
        Op::TrailingZeros => a.trailing_zeros().min(width.bits()).into(),
        Op::BitReverse => a.reverse_bits() >> spare,
        Op::Compare(compare) => u64::from(match compare {
            Compare::Eq => a == b,
            Compare::Ne => a != b,
            Compare::ULt => a < b,
            Compare::ULe => a <= b,
            Compare::SLt => signed(a) < signed(b),
            Compare::SLe => signed(a) <= signed(b),
        }),
        Op::Select | Op::Merge => [c, b][a as usize],
        Op::Carry => u64::from(a.wrapping_add(b) & operand_width.ones() < a),
        Op::AddCarry => a.wrapping_add(b).wrapping_add(c),
        Op::ZeroExtend | Op::Low => a,
        Op::SignExtend => signed(a) as u64,
        Op::High => a >> 32,
        Op::Pair => a | b << 32,
        Op::FNeg => a ^ width.sign_bit(),
        Op::FAbs => a & !width.sign_bit(),
        _ => return None,
    };
    Some(result & width.ones())
}

/// The float operations, unless the result is a NaN, whose bits differ between hosts.
/// The thread must be in the default float modes, as the CPU back end's are.
pub fn evaluate_float(op: &Op, width: Width, operand_width: Width, args: &[u64]) -> Option<u64> {
    let number =
        |bits: u64| if operand_width == Width::B64 { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() };
    let [a, b, c] = [0, 1, 2].map(|index| number(args.get(index).copied().unwrap_or(0)));
    // A double is long enough that rounding it again gives the right single, but for a fused multiply-add.
    let result = match op {
        Op::FAdd => a + b,
        Op::FSub => a - b,
        Op::FMul => a * b,
        Op::FDiv => a / b,
        Op::Fma if width == Width::B32 => (a as f32).mul_add(b as f32, c as f32).into(),
        Op::Fma => a.mul_add(b, c),
        Op::Sqrt => a.sqrt(),
        Op::Floor => a.floor(),
        Op::Ceil => a.ceil(),
        Op::Truncate => a.trunc(),
        Op::RoundEven => a.round_ties_even(),
        Op::FloatToFloat => a,
        Op::IntToFloat { signed: true } => (args[0] as i32).into(),
        Op::IntToFloat { signed: false } => (args[0] as u32).into(),
        Op::FloatToInt { signed: true } => return Some((a as i32 as u32).into()),
        Op::FloatToInt { signed: false } => return Some((a as u32).into()),
        Op::FCompare(FloatCompare(outcomes)) => {
            let outcome = match a.partial_cmp(&b) {
                Some(Ordering::Less) => FloatCompare::LESS,
                Some(Ordering::Equal) => FloatCompare::EQUAL,
                Some(Ordering::Greater) => FloatCompare::GREATER,
                None => FloatCompare::UNORDERED,
            };
            return Some((outcomes & outcome != 0).into());
        }
        _ => return None,
    };
    (!result.is_nan()).then(|| if width == Width::B64 { result.to_bits() } else { (result as f32).to_bits().into() })
}

//! The integer operations, on constants.

use super::{Compare, Op, Width};

/// `operand_width` is that of the first operand.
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

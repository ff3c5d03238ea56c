//! Finds the 32-bit index behind an irregular address, so that no 64-bit vector need be made.

use crate::ir::{Op, Value, Width};
use crate::passes::rebuild::Rebuilder;

const SEARCH_DEPTH: u32 = 8;
const LARGEST_SCALE: u64 = 1 << 20;

/// New values: `base + index × scale`, with the index unsigned.
struct Indexed {
    base: Value,
    index: Value,
    scale: u64,
}

/// An old 64-bit address as an [`Op::Indexed`].
pub fn indexed(r: &Rebuilder, varying: &[bool], address: Value) -> Option<Value> {
    let Indexed { base, index, scale } = split(r, varying, address, SEARCH_DEPTH)?;
    Some(r.make(Op::Indexed { scale: scale as u32 }, Width::B64, &[base, index]))
}

fn split(r: &Rebuilder, varying: &[bool], value: Value, depth: u32) -> Option<Indexed> {
    let inst = &r.old[value];
    let &[operand] = &inst.args.iter().copied().filter(|arg| varying[arg.index()]).collect::<Vec<_>>()[..] else {
        return None;
    };
    let other = inst.args.iter().copied().find(|&arg| arg != operand);
    let inner = || split(r, varying, operand, depth.checked_sub(1)?);
    let times = |factor: u64| {
        let Indexed { base, index, scale } = inner()?;
        let scale = scale.checked_mul(factor).filter(|scale| (1..=LARGEST_SCALE).contains(scale))?;
        Some(Indexed { base: r.mul(base, factor as i64), index, scale })
    };
    let biased = |bias: i64| {
        let (base, index) = (r.constant(Width::B64, -bias as u64), r.xor(r.get(operand), bias));
        (r.old[operand].width == Width::B32).then_some(Indexed { base, index, scale: 1 })
    };
    match inst.op {
        Op::ZeroExtend if let Some((index, scale)) = unshifted(r, operand) => {
            Some(Indexed { base: r.constant(Width::B64, 0), index, scale })
        }
        Op::ZeroExtend => biased(0),
        // Flipping the sign bit adds 2³¹ to a signed number, and makes it an unsigned one.
        Op::SignExtend => biased(1 << 31),
        Op::Add => inner().zip(other).map(|(sum, term)| Indexed { base: r.add(sum.base, r.get(term)), ..sum }),
        Op::Mul => times(r.old.constant(other?)?),
        Op::Shl => times(1 << (r.old.constant(inst.args[1])? % 64)),
        _ => None,
    }
}

/// The new index and the scale of an old offset in bytes, if the shift that made it lost no bit.
fn unshifted(r: &Rebuilder, offset: Value) -> Option<(Value, u64)> {
    let [index, count] = r.old.operands(offset, Op::Shl)?;
    let scale = 1 << r.old.constant(count).filter(|&count| count <= 4)?;
    (r.old[index].possible_bits * scale <= u32::MAX.into()).then(|| (r.get(index), scale))
}

//! Leaves out the work on bits that nothing reads.
//!
//! Compilers use `v_mad_u64_u32` for 32-bit sums, and keep whatever a register's other half held when they write 16
//! bits. Either way an unrelated value would stay alive, and hide the shape of an index.

use super::rebuild::{Rebuilder, rebuild};
use crate::ir::{Function, Op, Value, Width};

const LOW_WORD: u64 = u32::MAX as u64;

pub fn narrow(function: &Function) -> Function {
    let read = bits_read(function);
    rebuild(function, |r, value| {
        let (inst, read) = (&function[value], read[value.index()]);
        if !matches!(inst.width, Width::B32 | Width::B64) || !(inst.op.is_lanewise() || inst.op == Op::Phi) {
            return None;
        }
        if inst.possible_bits & read == 0 {
            return Some(r.constant(inst.width, 0));
        }
        if let Op::Or | Op::Xor = inst.op
            && let Some(other) = inst.args.iter().position(|&arg| function[arg].possible_bits & read == 0)
        {
            return Some(r.get(inst.args[1 - other]));
        }
        (inst.width == Width::B64 && read <= LOW_WORD).then(|| in_32_bits(r, value))?
    })
}

/// For the operations whose low half depends on only the low halves of their operands.
fn in_32_bits<'a>(r: &Rebuilder<'a>, value: Value) -> Option<Value> {
    use Op::*;
    let inst = &r.old[value];
    let low = |arg| if r.width(arg) == Width::B64 { r.low(arg) } else { arg };
    Some(r.zero_extend(match inst.op {
        Phi => r.new_phi(Width::B32, inst.scalar, move |r, edge| r.low(r.get(inst.args[edge]))),
        Add | Sub | Mul | And | Or | Xor | Select | Merge => {
            r.make(inst.op.clone(), Width::B32, &r.args(value).into_iter().map(low).collect::<Vec<_>>())
        }
        _ => return None,
    }))
}

/// For each value, the bits that an effect or a branch may depend on.
fn bits_read(function: &Function) -> Vec<u64> {
    let (live, mut read) = (function.live(), vec![0; function.insts.len()]);
    for condition in function.blocks.iter().filter_map(|block| block.exit.operand()) {
        read[condition.index()] = u64::MAX;
    }
    let mut to_visit: Vec<_> = function.ordered().into_iter().filter(|value| live[value.index()]).collect();
    while let Some(user) = to_visit.pop() {
        for (index, &arg) in function[user].args.iter().enumerate() {
            let more = bits_of_operand(function, user, index, read[user.index()]) & function[arg].width.ones();
            if more & !read[arg.index()] != 0 {
                read[arg.index()] |= more;
                to_visit.push(arg);
            }
        }
    }
    read
}

/// The bits of an operand that those of the result depend on.
fn bits_of_operand(function: &Function, user: Value, index: usize, result: u64) -> u64 {
    let inst = &function[user];
    let constant = || function.constant(inst.args[1]);
    let count = || constant().map(|count| count as u32 % inst.width.bits());
    match (&inst.op, index) {
        (Op::Store(access), 2) if access.bytes < 4 => (1 << (8 * access.bytes)) - 1,
        (Op::Phi | Op::Or | Op::Xor | Op::Low | Op::ZeroExtend, _) | (Op::Select | Op::Merge, 1..) | (Op::Pair, 0) => {
            result
        }
        (Op::And, 0) => result & constant().unwrap_or(u64::MAX),
        (Op::And, _) => result,
        (Op::Add | Op::Sub | Op::Mul, _) => u64::MAX.unbounded_shr(result.leading_zeros()),
        (Op::Shl, 0) => count().map_or(u64::MAX, |count| result >> count),
        (Op::LShr, 0) => count().map_or(u64::MAX, |count| result << count),
        (Op::High, _) => result << 32,
        (Op::Pair, _) => result >> 32,
        (Op::HalfToFloat, _) => 0xffff,
        _ => u64::MAX,
    }
}

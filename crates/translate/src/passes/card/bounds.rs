//! Finds how high addresses can go, so that few accesses to shared memory need a test of their range.

use crate::ir::{Compare, Exit, Function, Op, Value, Width};

/// For each value, a number that it exceeds in no lane, unsigned.
pub fn highest(function: &Function) -> Vec<u64> {
    let mut highest: Vec<_> = function.insts.iter().map(|inst| inst.possible_bits).collect();
    for value in function.ordered() {
        let inst = &function[value];
        let of = |index: usize| highest[inst.args[index].index()];
        let count = || function.constant(inst.args[1]).map(|count| count as u32 % inst.width.bits());
        let found = match inst.op {
            Op::Add | Op::Or | Op::Xor => of(0).checked_add(of(1)),
            Op::Mul => of(0).checked_mul(of(1)),
            Op::Shl => count().and_then(|count| of(0).checked_mul(1 << count)),
            Op::LShr => Some(of(0) >> count().unwrap_or(0)),
            Op::And | Op::UMin => Some(of(0).min(of(1))),
            Op::Select | Op::Merge => Some(of(1).max(of(2))),
            Op::ZeroExtend | Op::Low | Op::Permute | Op::ReadLane | Op::FirstLane => Some(of(0)),
            // A later operand still has its first bound, which holds too.
            Op::Phi => last_count(function, value).or((0..inst.args.len()).map(of).max()),
            _ => None,
        };
        // A result that may wrap has a bound above the width's, which is dropped here.
        highest[value.index()] = found.map_or(inst.possible_bits, |found| found.min(inst.possible_bits));
    }
    highest
}

/// The last value of a phi that counts up by constant steps, in a loop that ends when it reaches a constant.
fn last_count(function: &Function, phi: Value) -> Option<u64> {
    let (inst, head) = (&function[phi], function[phi].block);
    let back = function.blocks[head].preds.iter().position(|&pred| pred >= head)?;
    if inst.args.len() != 2 || inst.width != Width::B32 {
        return None;
    }
    let (first, next) = (function.constant(inst.args[1 - back])?, inst.args[back]);
    let (counter, step) = function.split_constant(next);
    let Exit::Branch { condition, yes, no } = function.blocks[function.blocks[head].preds[back]].exit else {
        return None;
    };
    let (test, stays_if) = match function[condition].op {
        Op::Xor if function.constant(function[condition].args[1]) == Some(1) => {
            (function[condition].args[0], no == head)
        }
        _ => (condition, yes == head),
    };
    let goes_on_while_unequal = function[test].op == Op::Compare(if stays_if { Compare::Ne } else { Compare::Eq });
    if counter != phi || yes == no || !goes_on_while_unequal || function[test].args[0] != next {
        return None;
    }
    let last = function.constant(function[test].args[1])?.checked_sub(step)?;
    (step > 0 && last.checked_sub(first)?.is_multiple_of(step)).then_some(last)
}

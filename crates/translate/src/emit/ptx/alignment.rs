//! Finds how far addresses are aligned. AMD's memory takes any address, where the card's faults.

use anygpu_binary::Kernel;

use super::abi::ALIGNMENT;
use crate::ir::{Function, Input, Op, Value};

const MOST: u32 = ALIGNMENT.ilog2();

/// For each value, how many of its low bits are 0 in every lane. Loops are assumed aligned until shown not to be.
pub fn low_zeros(function: &Function, kernel: &Kernel, pointers_are_aligned: bool) -> Vec<u32> {
    let holds_pointer = |address: Value| {
        let (base, offset) = function.split_constant(address);
        let mut pointers = kernel.arguments.iter().filter(|argument| argument.kind == "global_buffer");
        function[base].op == Op::Input(Input::Kernarg) && pointers.any(|pointer| u64::from(pointer.offset) == offset)
    };
    let (mut zeros, order) = (vec![MOST; function.insts.len()], function.ordered());
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &value in &order {
            let inst = &function[value];
            let of = |index: usize| zeros[inst.args[index].index()];
            let found = match inst.op {
                Op::Input(Input::CodeBase | Input::Kernarg | Input::DispatchPacket | Input::Queue) => MOST,
                Op::LoadConstant if pointers_are_aligned && holds_pointer(inst.args[0]) => MOST,
                Op::Add | Op::Sub | Op::Or | Op::Xor | Op::UMin | Op::UMax | Op::SMin | Op::SMax | Op::Phi => {
                    (0..inst.args.len()).map(of).min().unwrap_or(0)
                }
                Op::Select | Op::Merge => of(1).min(of(2)),
                Op::And => of(0).max(of(1)),
                Op::Mul => of(0) + of(1),
                Op::Shl => of(0) + function.constant(inst.args[1]).map_or(0, |count| count as u32 % inst.width.bits()),
                Op::ZeroExtend | Op::SignExtend | Op::Low | Op::Pair | Op::ReadLane | Op::FirstLane | Op::Permute => {
                    of(0)
                }
                _ => 0,
            };
            let found = found.max(inst.possible_bits.trailing_zeros()).min(MOST);
            changed |= std::mem::replace(&mut zeros[value.index()], found) != found;
        }
    }
    zeros
}

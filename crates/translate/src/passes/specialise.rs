//! Makes the hidden arguments that give the workgroup's size into constants.

use anygpu_binary::Kernel;

use super::rebuild::rebuild;
use crate::ir::{Function, Input, Op};

pub fn fix_block_size(function: &Function, kernel: &Kernel, block: Option<[u32; 3]>) -> Function {
    let Some([x, y, z]) = block else { return function.clone() };
    // Each is 16 bits wide. With whole workgroups only, there is no remainder.
    let known = [
        ("hidden_group_size_x", x),
        ("hidden_group_size_y", y),
        ("hidden_group_size_z", z),
        ("hidden_remainder_x", 0),
        ("hidden_remainder_y", 0),
        ("hidden_remainder_z", 0),
    ];
    let half_at = |offset: u64| {
        let argument =
            kernel.arguments.iter().find(|argument| u64::from(argument.offset) == offset && argument.size == 2)?;
        known.iter().find(|entry| entry.0 == argument.kind).map(|entry| entry.1)
    };
    rebuild(function, |r, value| {
        let (bytes, address) = match (&function[value].op, function[value].args.as_slice()) {
            (Op::LoadConstant, &[address]) => (4, address),
            (Op::Part(0), &[load]) => match function[load].op {
                Op::Load(access) if matches!(access.bytes, 2 | 4) => (access.bytes, function[load].args[1]),
                _ => return None,
            },
            _ => return None,
        };
        let (base, offset) = r.split_constant(r.get(address));
        r.operands::<0>(base, Op::Input(Input::Kernarg))?;
        Some(r.word(half_at(offset)? | if bytes == 4 { half_at(offset.wrapping_add(2))? << 16 } else { 0 }))
    })
}

//! Sums of the products of words' bytes.

use super::Cpu;
use crate::emit::writer::{Element, Type, Val, Writer};

pub fn dot_bytes(w: &mut Writer, cpu: Cpu, words: &[Val], signed: [bool; 2]) -> Val {
    let instructions = match cpu {
        Cpu::Avx512 => Some(["llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512"]),
        Cpu::Avx2 => Some(["llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"]),
        Cpu::Neon => None,
    };
    match instructions {
        Some(instructions) if signed == [true; 2] && words[0].ty.lanes >= cpu.register_lanes() => {
            w.in_parts(words, cpu.register_lanes(), |w, words| signed_in_register(w, instructions, words))
        }
        _ => in_pairs(w, words, signed),
    }
}

/// By x86's own instruction, which takes one side as unsigned, and saturates.
fn signed_in_register(w: &mut Writer, [of_bytes, of_pairs]: [&str; 2], words: &[Val]) -> Val {
    let [bytes, pairs, sums] = [8, 16, 32].map(|bits| Type::int(bits).times(words[0].ty.lanes * 32 / bits as usize));
    let [a, b] = [0, 1].map(|index| w.bitcast(&words[index], bytes));
    // A sign bit counts as -128. Neither part saturates, and 16 bits just hold the sums when they are negated.
    let [of_signs, of_rest] = [0x80, 0x7f].map(|bits| {
        let part = w.with_constant("and", &a, bits);
        w.call_for(of_bytes, pairs, &[&part, &b])
    });
    let negated = w.binary("sub", &of_signs, &of_rest);
    w.call_for(of_pairs, sums, &[&negated, &pairs.constant(-1)])
}

/// The even bytes and then the odd ones, each as products of pairs of 16-bit numbers, which x86 has an instruction for.
fn in_pairs(w: &mut Writer, words: &[Val], signed: [bool; 2]) -> Val {
    let halves = Type::int(16).times(2 * words[0].ty.lanes.max(1));
    let [even, odd] = [8, 0].map(|unused_bits| {
        let [a, b] = [0, 1].map(|index| {
            let pairs = w.bitcast(&words[index], halves);
            let raised = w.with_constant("shl", &pairs, unused_bits);
            let bytes = w.with_constant(if signed[index] { "ashr" } else { "lshr" }, &raised, 8);
            w.cast("sext", &bytes, Element::Int(32))
        });
        let products = w.binary("mul", &a, &b);
        let [first, second] = [0, 1].map(|start| w.shuffle(&products, None, (start..halves.lanes).step_by(2)));
        w.binary("add", &first, &second)
    });
    let sum = w.binary("add", &even, &odd);
    w.bitcast(&sum, Type::int(32).times(words[0].ty.lanes))
}

//! Sums of the products of words' bytes.

use super::{Cpu, Emitter};
use crate::emit::writer::{Element, Type, Val, Writer};

impl Emitter<'_> {
    pub fn dot_bytes(&mut self, words: [&Val; 2], signed: [bool; 2]) -> Val {
        let native = (signed == [true; 2]).then(|| self.signed_dot(words)).flatten();
        native.unwrap_or_else(|| in_pairs(&mut self.w, words, signed))
    }

    /// By x86's own instruction, which takes one side as unsigned, and saturates. `None` where the CPU has none for so
    /// many lanes.
    fn signed_dot(&mut self, [a, b]: [&Val; 2]) -> Option<Val> {
        let (of_bytes, of_pairs) = match self.outline.cpu {
            Cpu::Avx512 => ("llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512"),
            Cpu::Avx2 => ("llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"),
            Cpu::Neon => return None,
        };
        let lanes = Some(self.outline.cpu.register_lanes()).filter(|&lanes| a.ty.lanes >= lanes)?;
        let [bytes, pairs, words] = [8, 16, 32].map(|bits| Type::int(bits).times(lanes * 32 / bits as usize));
        let in_register = |first: usize| {
            let [a, b] = [a, b].map(|whole| {
                let slice = self.w.slice(whole, first..first + lanes);
                self.w.bitcast(&slice, bytes)
            });
            // A sign bit counts as -128. Neither part saturates, and 16 bits just hold the sums when they are negated.
            let [of_signs, of_rest] = [0x80, 0x7f].map(|bits| {
                let part = self.w.with_constant("and", &a, bits);
                self.w.call_for(of_bytes, pairs, &[&part, &b])
            });
            let negated = self.w.binary("sub", &of_signs, &of_rest);
            self.w.call_for(of_pairs, words, &[&negated, &pairs.constant(-1)])
        };
        let registers: Vec<_> = (0..a.ty.lanes).step_by(lanes).map(in_register).collect();
        Some(self.w.concat(&registers))
    }
}

/// The even bytes and then the odd ones, each as products of pairs of 16-bit numbers, which x86 has an instruction for.
fn in_pairs(w: &mut Writer, words: [&Val; 2], signed: [bool; 2]) -> Val {
    let halves = Type::int(16).times(2 * words[0].ty.lanes.max(1));
    let [even, odd] = [8, 0].map(|unused_bits| {
        let [a, b] = [0, 1].map(|index| {
            let pairs = w.bitcast(words[index], halves);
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

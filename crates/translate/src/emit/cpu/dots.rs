//! Products of signed bytes on x86, whose own instruction takes one side as unsigned, and saturates.

use super::{Cpu, Emitter};
use crate::emit::writer::{Type, Val};

impl Emitter<'_> {
    /// `None` where the CPU has no such instruction for so many lanes.
    pub fn signed_dot(&mut self, [a, b]: [&Val; 2]) -> Option<Val> {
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

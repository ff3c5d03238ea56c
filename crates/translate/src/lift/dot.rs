//! Dot products of the elements of two registers.

use super::meaning::Role;
use super::types::Ty;
use super::{Lifter, Result, operand, unknown};
use crate::decode::Instruction;

impl Lifter<'_> {
    /// `name` is what follows `v_dot`, such as `4c_i32_i8`.
    pub fn dot(&mut self, inst: &Instruction, name: &str) -> Result {
        let b = self.b;
        // In the mixed form, `neg_lo` says which sources are signed.
        let mixed = name.contains("_iu");
        let name = name.replace("_iu", "_i");
        let Some((_, result, element)) = Ty::split(&name) else { return unknown() };
        let destination = operand(inst, 0)?;
        let sources = [operand(inst, 1)?, operand(inst, 2)?];
        let addend = inst.operands.get(3).unwrap_or(destination);

        let bits = if element.is_float() {
            let mut sum = self.source(inst, 2, addend, result, Role::Source)?;
            if inst.flag("neg_lo", 2) {
                sum = b.fneg(sum);
            }
            for high in [false, true] {
                let [x, y] = [0, 1].map(|index| self.element(inst, index, sources[index], element, high));
                sum = b.fma(x?, y?, sum);
            }
            self.finish_float(inst, sum, result)?
        } else {
            let clamp = inst.has("clamp");
            let widen = |x| match (clamp, result.is_signed()) {
                (false, _) => x,
                (true, true) => b.sign_extend(x),
                (true, false) => b.zero_extend(x),
            };
            let mut sum = widen(self.read(addend, result)?);
            for start in (0..32).step_by(element.bits as usize) {
                let [x, y] = [0, 1].map(|index| {
                    if element.bits == 16 {
                        return self.element(inst, index, sources[index], element, start > 0);
                    }
                    let signed = if mixed { inst.flag("neg_lo", index) } else { element.is_signed() };
                    Ok(b.field(self.source_bits(inst, index, sources[index], Ty::U32)?, start, element.bits, signed))
                });
                sum = b.add(sum, widen(b.mul(x?, y?)));
            }
            if clamp { self.saturate(sum, result) } else { sum }
        };
        self.deliver(inst, destination, bits, result, true)
    }
}

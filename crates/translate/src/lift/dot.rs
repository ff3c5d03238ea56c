//! Dot products of the elements of two registers.

use super::meaning::Sign;
use super::minifloat::Minifloat;
use super::row::Role;
use super::types::Ty;
use super::{Lifter, Result, math, operand, operands, unknown};
use crate::decode::Instruction;
use crate::family::Family;
use crate::ir::{Op, Width};

impl Lifter<'_> {
    /// `name` is what follows `v_dot`, such as `4c_i32_i8`.
    pub fn dot(&mut self, inst: &Instruction, name: &str) -> Result {
        let b = self.b;
        if let Some(formats) = name.strip_prefix("4_f32_") {
            return self.dot_of_small_floats(inst, formats);
        }
        // In the mixed form, `neg_lo` says which sources are signed.
        let mixed = name.contains("_iu");
        let name = name.replace("_iu", "_i");
        let Some((_, result, element)) = Ty::split(&name) else { return unknown() };
        let destination = operand(inst, 0)?;
        let sources = [operand(inst, 1)?, operand(inst, 2)?];
        let addend = inst.operands.get(3).unwrap_or(destination);
        let is_signed = |index| if mixed { inst.flag("neg_lo", index) } else { element.is_signed() };

        let bits = if element.is_float() {
            // gfx90a flushes denormals here in every mode.
            let flushed = |x, ty| if self.family == Family::Gfx90a { math::flush(b, x, ty) } else { x };
            let mut sum = self.source(inst, 2, addend, result, Role::Source)?;
            if inst.flag("neg_lo", 2) {
                sum = b.fneg(sum);
            }
            for high in [false, true] {
                let [x, y] = [0, 1].map(|index| self.element(inst, index, sources[index], element, high));
                sum = b.fma(flushed(x?, element), flushed(y?, element), sum);
            }
            let sum = flushed(sum, result);
            self.finish_float(inst, sum, result)?
        } else if element.bits == 8 {
            let [x, y] = [0, 1].map(|index| self.source_bits(inst, index, sources[index], Ty::U32));
            let dot = b.make(Op::DotBytes { signed: [0, 1].map(is_signed) }, Width::B32, &[x?, y?]);
            let addend = self.read(addend, result)?;
            if inst.has("clamp") { math::saturating_sum(b, dot, addend, result) } else { b.add(dot, addend) }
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
                    Ok(b.field(
                        self.source_bits(inst, index, sources[index], Ty::U32)?,
                        start,
                        element.bits,
                        is_signed(index),
                    ))
                });
                sum = b.add(sum, widen(b.mul(x?, y?)));
            }
            if clamp { self.saturate(sum, result) } else { sum }
        };
        self.deliver(inst, destination, bits, result, true)
    }

    fn dot_of_small_floats(&mut self, inst: &Instruction, formats: &str) -> Result {
        let (b, [destination, sources @ .., addend]) = (self.b, operands::<4>(inst)?);
        let sign = Sign { neg: addend.neg || inst.flag("neg_lo", 2), abs: addend.abs || inst.flag("neg_hi", 2) };
        let mut sum = self.interpret(self.read(addend, Ty::F32)?, Ty::F32, Role::Exact, sign);
        for start in [0, 8, 16, 24] {
            let [x, y] = [0, 1].map(|index| {
                let format = formats.split('_').nth(index).and_then(|name| Minifloat::named(name, self.family));
                let code = b.field(self.source_bits(inst, index, &sources[index], Ty::U32)?, start, 8, false);
                format.map_or_else(unknown, |format| Ok(format.to_single(b, code)))
            });
            sum = b.fma(x?, y?, sum);
        }
        self.deliver(inst, destination, sum, Ty::F32, true)
    }
}

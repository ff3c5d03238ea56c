//! Operations on two halves of a register or pair, and those that mix halves with singles.

use super::meaning::{Meaning, Sign};
use super::row::Role;
use super::types::Ty;
use super::{Lifter, OUTPUT_MODIFIERS, Result, math, operand, operands, refuse_modifiers, unsupported, wrong_size};
use crate::decode::{Instruction, Kind, Operand};
use crate::family::Family;
use crate::ir::Value;

impl Lifter<'_> {
    /// `name` is that of the operation on one element.
    pub fn packed(&mut self, inst: &Instruction, name: &str) -> Result {
        let (b, meaning) = (self.b, Meaning::find("v", name)?);
        let destination = operand(inst, 0)?;
        if name == "mov_b32" {
            refuse_modifiers(inst, OUTPUT_MODIFIERS)?;
            // Each half of the result has a source of its own.
            let [low, high] = [0, 1].map(|index| self.element(inst, index, operand(inst, index + 1)?, Ty::U32, false));
            return self.write_words(destination, &[low?, high?], self.exec);
        }
        let [low, high] = [false, true].map(|high| {
            let element = |(index, &role): (usize, &Role)| {
                let source = if role == Role::Old { destination } else { operand(inst, index + 1)? };
                self.element(inst, index, source, meaning.type_of(role), high)
            };
            self.apply(inst, &meaning, &meaning.row.roles.iter().enumerate().map(element).collect::<Result<Vec<_>>>()?)
        });
        match meaning.result.bits {
            16 => self.deliver(inst, destination, b.insert_field(low?, 16, 16, high?), Ty::U32, true),
            32 => self.write_words(destination, &[low?, high?], self.exec),
            _ => unsupported("a packed operation of this type"),
        }
    }

    /// What the source with that `index` gives to the low or the high half of the result.
    pub fn element(&self, inst: &Instruction, index: usize, source: &Operand, ty: Ty, high: bool) -> Result<Value> {
        let b = self.b;
        let from_high = if high { inst.entry("op_sel_hi", index) != Some(0) } else { inst.flag("op_sel", index) };
        let bits = match (ty.bits, from_high, &source.kind) {
            (_, false, _) => self.source_bits(inst, index, source, ty)?,
            (16, true, Kind::Float(_) | Kind::Integer(_)) if self.repeats_constants(inst) => {
                self.source_bits(inst, index, source, ty)?
            }
            (16, true, _) => b.lshr(self.source_bits(inst, index, source, ty)?, 16),
            (_, true, Kind::Registers { first, count: 2 }) => self.get_active(first.plus(1)),
            (_, true, Kind::Integer(..0)) => b.word(u32::MAX),
            (_, true, Kind::Integer(_) | Kind::Literal(_) | Kind::Float(_)) => b.word(0),
            _ => return wrong_size(),
        };
        let neg = source.neg != inst.flag(if high { "neg_hi" } else { "neg_lo" }, index);
        Ok(self.interpret(bits, ty, Role::Source, Sign { neg, abs: source.abs }))
    }

    /// Whether an inline constant stands in both halves, and not in the low one alone.
    fn repeats_constants(&self, inst: &Instruction) -> bool {
        let has_no_selection =
            inst.name == "v_pk_fmac_f16" || inst.name.starts_with("v_dot2") && inst.name != "v_dot2_f32_f16";
        self.family >= Family::Gfx11 && has_no_selection
    }

    /// A multiply-add in single precision whose sources, and perhaps result, may be halves.
    pub fn mixed(&mut self, inst: &Instruction, name: &str) -> Result {
        let [destination, sources @ ..] = operands::<4>(inst)?;
        let [x, y, z] = [0, 1, 2].map(|index| {
            let source = &sources[index];
            let half = inst.flag("op_sel_hi", index);
            let ty = if half { Ty::F16 } else { Ty::F32 };
            let bits = self.source_bits(inst, index, source, ty)?;
            let bits = if half && inst.flag("op_sel", index) { self.b.lshr(bits, 16) } else { bits };
            Ok(self.interpret(bits, ty, Role::Source, Sign { neg: source.neg, abs: source.abs }))
        });
        let alu = self.alu(Ty::F32, Ty::F32);
        let sum = if name.starts_with("fma") { alu.fma(x?, y?, z?) } else { math::unfused(&alu, x?, y?, z?) };
        let ty = match name.rsplit('_').next() {
            Some("f16") => Ty::F16,
            Some("f32") => Ty::F32,
            _ => return unsupported("a mixed operation of this type"),
        };
        self.deliver(inst, destination, self.finish_float(inst, sum, ty)?, ty, true)
    }
}

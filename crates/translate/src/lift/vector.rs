//! Vector arithmetic: what each encoding does to the operands on their way in and the result on its way out.

use super::conversion::Conversion;
use super::meaning::{Meaning, Sign};
use super::parts::{sub_dword, writes_high_half};
use super::row::Role;
use super::types::Ty;
use super::{Lifter, Result, operand, operands, unknown_form, unsupported};
use crate::decode::{Instruction, Kind, Operand, Register};
use crate::ir::{DivisionStep, Op, StopKind, Value, Width};

impl Lifter<'_> {
    pub fn vector(&mut self, inst: &Instruction, name: &str) -> Result {
        let starts = |prefix| name.starts_with(prefix);
        match name {
            "nop" | "pipeflush" | "clrexcp" => Ok(()),
            "illegal" => {
                self.stop_if(self.b.boolean(true), StopKind::Trap, inst, "reached an illegal instruction");
                Ok(())
            }
            "swap_b32" | "swap_b16" => self.swap(inst, name),
            "bitop3_b32" => self.truth_table(inst, Ty::U32),
            "bitop3_b16" => self.truth_table(inst, Ty::U16),
            "mqsad_u32_u8" => self.four_wide_sums(inst),
            _ if starts("movrel") || starts("swaprel") => self.move_relative(inst, name),
            _ if let Some(form) = Conversion::parse(name, self.family) => self.convert_small(inst, &form),
            _ if starts("cmp_") || starts("cmpx_") => self.vector_compare(inst, name),
            _ if starts("pk_") => self.packed(inst, &name[3..]),
            _ if starts("fma_mix") || starts("mad_mix") => self.mixed(inst, name),
            _ if ["mfma_", "smfmac_", "wmma_", "swmmac_"].into_iter().any(starts) => self.matrix(inst, name),
            _ if starts("dot") => self.dot(inst, &name[3..]),
            _ if name.contains("_co_") => self.with_carry(inst, name),
            // These keep their result in a scalar register.
            _ if starts("s_") => self.scalar_arithmetic(inst, &Meaning::find("v", &name[2..])?).map(drop),
            _ => self.arithmetic(inst, &Meaning::find("v", name)?),
        }
    }

    fn arithmetic(&mut self, inst: &Instruction, meaning: &Meaning) -> Result {
        let b = self.b;
        let wide_multiply = meaning.stem == "mad" && meaning.result.bits == 64;
        let has_mask_result = wide_multiply || meaning.stem == "div_scale";
        let destination = operand(inst, 0)?;
        let mut listed = inst.operands.iter().skip(1 + usize::from(has_mask_result));
        let mut args = Vec::new();
        for (index, &role) in meaning.row.roles.iter().enumerate() {
            let ty = meaning.type_of(role);
            args.push(match (role, if role == Role::Old { None } else { listed.next() }) {
                (Role::Old, _) => {
                    let bits = self.read(destination, ty)?;
                    let high = ty.bits == 16 && writes_high_half(inst, destination);
                    self.interpret(if high { b.lshr(bits, 16) } else { bits }, ty, role, Sign::default())
                }
                (Role::Mask, Some(mask)) => self.read_mask(mask)?,
                (Role::Mask, None) => self.mask_in(Register::VCC),
                (_, Some(source)) => self.source(inst, index, source, ty, role)?,
                (_, None) => return unknown_form(),
            });
        }
        if listed.next().is_some() {
            return unknown_form();
        }
        let result = self.apply(inst, meaning, &args)?;
        if has_mask_result {
            let flag = if !wide_multiply {
                b.make(Op::Division(DivisionStep::Rescales), Width::Bool, &args[1..])
            } else if meaning.result.is_signed() {
                // Bit 64 of the exact sum: its sign, unless the sum overflowed.
                let (product, addend) = (b.sub(result, args[2]), args[2]);
                b.slt(b.or(b.and(product, addend), b.and(b.or(product, addend), result)), 0)
            } else {
                b.ult(result, args[2])
            };
            self.write_mask(operand(inst, 1)?, flag, self.exec)?;
        }
        // gfx9 clears the other half, except in the instructions that it added or gave operand selection.
        let added_by_gfx9 = meaning.row.roles.len() == 3 && !meaning.stem.ends_with("legacy")
            || matches!(inst.name.as_str(), "v_add_i16" | "v_sub_i16");
        self.deliver(inst, destination, result, meaning.result, !self.family.is_gfx9() || added_by_gfx9)
    }

    /// The source operand with that `index`, as the value that operations work on.
    pub fn source(&self, inst: &Instruction, index: usize, source: &Operand, ty: Ty, role: Role) -> Result<Value> {
        let b = self.b;
        let mut bits = self.source_bits(inst, index, source, ty)?;
        if let Some(part) = inst.modifier(if index == 0 { "src0_sel" } else { "src1_sel" }).filter(|_| index < 2) {
            let (start, length) = sub_dword(part)?;
            bits = b.field(bits, start, length, source.sext);
        } else if matches!(source.kind, Kind::Half { high: true, .. }) || inst.flag("op_sel", index) {
            if ty.bits > 16 && role != Role::Count && !matches!(source.kind, Kind::Half { .. }) {
                return unsupported("op_sel on a 32-bit operand");
            }
            bits = b.lshr(bits, 16);
        }
        Ok(self.interpret(bits, ty, role, Sign { neg: source.neg, abs: source.abs }))
    }

    /// The whole register of a source, after any move between lanes or indexing by M0.
    pub fn source_bits(&self, inst: &Instruction, index: usize, source: &Operand, ty: Ty) -> Result<Value> {
        if let Some(moved) = self.dpp(inst)?.filter(|_| index == self.moved_source(inst)) {
            return Ok(self.read_moved(&moved, self.read_all_lanes(source, ty)?));
        }
        if self.mode.indexed >> index & 1 == 1 && source.first().is_some_and(Register::is_vector) {
            let offset = self.b.and(self.get(Register::M0), 0xff);
            return self.read_with(source, ty, |register| self.get_indexed(register, offset));
        }
        self.read(source, ty)
    }

    /// Writes a result, or the part of the destination that the instruction selects.
    pub fn deliver(
        &mut self,
        inst: &Instruction,
        to: &Operand,
        result: Value,
        ty: Ty,
        keeps_other_half: bool,
    ) -> Result {
        let b = self.b;
        let old = || self.read(to, Ty::U32);
        let bits = if let Some(part) = inst.modifier("dst_sel") {
            let (start, length) = sub_dword(part)?;
            let result = if ty.bits == 16 { b.and(result, 0xffff) } else { result };
            match inst.modifier("dst_unused") {
                Some("UNUSED_PAD") => b.shl(b.field(result, 0, length, false), i64::from(start)),
                Some("UNUSED_SEXT") => b.shl(b.field(result, 0, length, true), i64::from(start)),
                _ => b.insert_field(old()?, start, length, result),
            }
        } else if ty.bits != 16 {
            result
        } else if writes_high_half(inst, to) {
            b.insert_field(old()?, 16, 16, result)
        } else {
            b.insert_field(if keeps_other_half { old()? } else { b.word(0) }, 0, 16, result)
        };
        if let Some(first) = to.first().filter(|_| self.mode.indexed & 8 != 0) {
            if ty.bits != 32 {
                return unsupported("an indexed destination that is not 32 bits wide");
            }
            self.set_indexed(first, b.and(self.get(Register::M0), 0xff), bits);
            return Ok(());
        }
        self.write_masked(to, bits, self.write_enable(inst)?)
    }

    /// The lanes that an instruction writes.
    pub fn write_enable(&self, inst: &Instruction) -> Result<Value> {
        Ok(self.dpp(inst)?.map_or(self.exec, |moved| self.b.merge(self.exec, moved.enabled, 0)))
    }

    fn with_carry(&mut self, inst: &Instruction, name: &str) -> Result {
        let b = self.b;
        let source = |index| self.source(inst, index, operand(inst, index + 2)?, Ty::U32, Role::Source);
        let (x, y) = if name.starts_with("subrev") { (source(1)?, source(0)?) } else { (source(0)?, source(1)?) };
        let carry = inst.operands.get(4).map(|mask| self.read_mask(mask)).transpose()?;
        let subtract = name.starts_with("sub");
        let (mut result, carry) = self.add_or_subtract(subtract, x, y, carry);
        if inst.has("clamp") {
            result = b.unless(result, carry, if subtract { 0 } else { -1 });
        }
        self.write_mask(operand(inst, 1)?, carry, self.write_enable(inst)?)?;
        self.deliver(inst, operand(inst, 0)?, result, Ty::U32, true)
    }

    /// The result, and the carry or borrow out.
    pub fn add_or_subtract(&self, subtract: bool, x: Value, y: Value, carry: Option<Value>) -> (Value, Value) {
        let b = self.b;
        match (subtract, carry) {
            (false, None) => (b.add(x, y), b.carry(x, y)),
            (true, None) => (b.sub(x, y), b.ult(x, y)),
            (false, Some(carry)) => {
                let sum = b.make(Op::AddCarry, Width::B32, &[x, y, carry]);
                (sum, b.select(carry, b.ule(sum, x), b.ult(sum, x)))
            }
            (true, Some(borrow)) => (b.sub(b.sub(x, y), b.one_if(borrow)), b.select(borrow, b.ule(x, y), b.ult(x, y))),
        }
    }

    fn swap(&mut self, inst: &Instruction, name: &str) -> Result {
        let [first, second] = operands(inst)?;
        let ty = if name == "swap_b16" { Ty::U16 } else { Ty::U32 };
        let values = [self.source(inst, 0, second, ty, Role::Bits)?, self.source(inst, 1, first, ty, Role::Bits)?];
        // The two may be halves of one register.
        for (to, value) in [first, second].into_iter().zip(values) {
            self.deliver(inst, to, value, ty, true)?;
            self.commit();
        }
        Ok(())
    }

    /// Any function of three bits.
    fn truth_table(&mut self, inst: &Instruction, ty: Ty) -> Result {
        let (b, [to, sources @ ..]) = (self.b, operands::<4>(inst)?);
        let mut outcomes: Vec<_> = (0..8)
            .map(|row| b.word(0u32.wrapping_sub((inst.number("bitop3").unwrap_or(0) >> row & 1) as u32)))
            .collect();
        for index in [2, 1, 0] {
            let bits = self.source(inst, index, &sources[index], ty, Role::Bits)?;
            outcomes = outcomes.chunks(2).map(|pair| b.xor(pair[0], b.and(b.xor(pair[0], pair[1]), bits))).collect();
        }
        self.deliver(inst, to, outcomes[0], ty, true)
    }

    fn four_wide_sums(&mut self, inst: &Instruction) -> Result {
        let [to, window, reference, sums] = operands(inst)?;
        if inst.has("clamp") {
            return unsupported("a clamp of this integer operation");
        }
        let alu = self.alu(Ty::U32, Ty::U32);
        let more = alu.sliding_sums(self.read(window, Ty::U64)?, self.read(reference, Ty::U32)?, true);
        let sums: Vec<_> = self.read_words(sums)?.into_iter().zip(more).map(|(sum, more)| alu.add(sum, more)).collect();
        self.write_words(to, &sums, self.exec)
    }
}

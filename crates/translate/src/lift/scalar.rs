//! Scalar arithmetic, which shares the vector unit's table and adds what it does to SCC and EXEC.

use super::meaning::{Meaning, Sign};
use super::row::Role;
use super::types::Ty;
use super::{Lifter, Result, operand, operands, unknown, unknown_form};
use crate::decode::{Instruction, Operand, Register};
use crate::ir::Value;

/// The operations that set SCC when their result is not zero.
const TESTS_RESULT: &[&str] = &[
    "and", "or", "xor", "nand", "nor", "xnor", "and_not1", "or_not1", "not", "lshl", "lshr", "ashr", "bfe", "abs",
    "absdiff", "bcnt0", "bcnt1", "wqm", "quadmask",
];

impl Lifter<'_> {
    pub fn scalar(&mut self, inst: &Instruction, name: &str) -> Result {
        let b = self.b;
        let Some((stem, _, ty)) = Ty::split(name) else { return unknown() };
        let read = |index| self.scalar_source(operand(inst, index)?, ty, Role::Source);
        let immediate = b.word(if ty.is_signed() { inst.immediate() as i16 as u32 } else { inst.immediate().into() });
        let overflows = |x, y, sum| b.slt(b.and(b.xor(x, sum), b.xor(y, sum)), 0);
        let (result, scc) = match stem {
            "movrels" | "movreld" | "movrelsd_2" => return self.move_relative(inst, name),
            _ if stem.ends_with("_saveexec") || stem.ends_with("_wrexec") => return self.change_exec(inst, stem, ty),
            _ if stem.starts_with("cmp_") => (None, Some(self.compare(&stem[4..], ty, read(0)?, read(1)?)?)),
            _ if stem.starts_with("cmpk_") => (None, Some(self.compare(&stem[5..], ty, read(0)?, immediate)?)),
            "bitcmp0" | "bitcmp1" => {
                let bit = b.and(b.lshr(read(0)?, self.read(operand(inst, 1)?, Ty::U32)?), 1);
                (None, Some(b.eq(bit, i64::from(stem == "bitcmp1"))))
            }
            "cselect" => (Some(b.select(self.scc(), read(1)?, read(2)?)), None),
            "cmov" => (Some(b.select(self.scc(), read(1)?, read(0)?)), None),
            "movk" => (Some(immediate), None),
            "cmovk" => (Some(b.select(self.scc(), immediate, read(0)?)), None),
            "mulk" => (Some(b.mul(read(0)?, immediate)), None),
            "addk" => {
                let sum = b.add(read(0)?, immediate);
                (Some(sum), Some(overflows(read(0)?, immediate, sum)))
            }
            "add" | "sub" | "addc" | "subb" if !ty.is_float() && ty.bits == 32 => {
                let x = read(1)?;
                let y = read(2)?;
                let subtract = stem.starts_with("sub");
                let (result, carry) = self.add_or_subtract(subtract, x, y, (stem.len() == 4).then(|| self.scc()));
                let overflow = overflows(x, if subtract { b.not(y) } else { y }, result);
                (Some(result), Some(if ty.is_signed() { overflow } else { carry }))
            }
            "lshl1_add" | "lshl2_add" | "lshl3_add" | "lshl4_add" => {
                let x = read(1)?;
                let y = read(2)?;
                let count = i64::from(stem.as_bytes()[4] - b'0');
                let exact = b.add(b.shl(b.zero_extend(x), count), b.zero_extend(y));
                (Some(b.add(b.shl(x, count), y)), Some(b.ne(b.high(exact), 0)))
            }
            _ => {
                let picks_first = match stem {
                    "min" if !ty.is_float() => Some(self.compare("lt", ty, read(1)?, read(2)?)?),
                    "max" if !ty.is_float() => Some(self.compare("ge", ty, read(1)?, read(2)?)?),
                    _ => None,
                };
                let result = self.scalar_arithmetic(inst, &Meaning::find("s", name)?)?;
                (None, picks_first.or(TESTS_RESULT.contains(&stem).then(|| b.ne(result, 0))))
            }
        };
        if let Some(scc) = scc {
            self.set(Register::SCC, scc);
        }
        result.map_or(Ok(()), |result| self.write(operand(inst, 0)?, result))
    }

    fn scalar_source(&self, source: &Operand, ty: Ty, role: Role) -> Result<Value> {
        Ok(self.interpret(self.read(source, ty)?, ty, role, Sign { neg: source.neg, abs: source.abs }))
    }

    /// Writes the result, and gives it.
    pub fn scalar_arithmetic(&mut self, inst: &Instruction, meaning: &Meaning) -> Result<Value> {
        let read = |(index, &role): (usize, &Role)| {
            self.scalar_source(
                operand(inst, if role == Role::Old { 0 } else { index + 1 })?,
                meaning.type_of(role),
                role,
            )
        };
        let args = meaning.row.roles.iter().enumerate().map(read).collect::<Result<Vec<_>>>()?;
        let result = self.apply(inst, meaning, &args)?;
        let result = if meaning.result.bits == 16 { self.b.and(result, 0xffff) } else { result };
        self.write(operand(inst, 0)?, result)?;
        Ok(result)
    }

    /// `s_and_saveexec` and its kin.
    fn change_exec(&mut self, inst: &Instruction, stem: &str, ty: Ty) -> Result {
        let [destination, source] = operands(inst)?;
        let Some((logic, kind)) = stem.rsplit_once('_') else { return unknown_form() };
        let exec = Operand::registers(Register::EXEC, ty.bits as usize / 32);
        let old = self.read(&exec, ty)?;
        let name = format!("{logic}_b{}", ty.bits);
        let new = self.apply(inst, &Meaning::find("s", &name)?, &[self.read(source, ty)?, old])?;
        self.set(Register::SCC, self.b.ne(new, 0));
        self.write(destination, if kind == "saveexec" { old } else { new })?;
        self.write(&exec, new)
    }
}

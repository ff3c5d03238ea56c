//! Comparisons, of every predicate and type.

use super::math::Format;
use super::row::Role;
use super::types::Ty;
use super::{Lifter, Result, unknown, unknown_form};
use crate::decode::{Instruction, Register};
use crate::ir::{FloatCompare, Op, Value, Width};

impl Lifter<'_> {
    pub fn vector_compare(&mut self, inst: &Instruction, name: &str) -> Result {
        let Some((stem, ty, _)) = Ty::split(name) else { return unknown() };
        let (unit, predicate) = stem.split_once('_').unwrap_or_default();
        let [destination @ .., x, y] = inst.operands.as_slice() else { return unknown_form() };
        let holds = if predicate == "class" {
            let classes = self.source(inst, 1, y, if ty.bits == 16 { Ty::U16 } else { Ty::U32 }, Role::Word)?;
            self.is_of_class(self.source(inst, 0, x, ty, Role::Bits)?, ty, classes)
        } else {
            self.compare(
                predicate,
                ty,
                self.source(inst, 0, x, ty, Role::Source)?,
                self.source(inst, 1, y, ty, Role::Source)?,
            )?
        };
        let active = self.write_enable(inst)?;
        let exec = self.mask_operand(Register::EXEC);
        destination
            .iter()
            .chain((unit == "cmpx").then_some(&exec))
            .try_for_each(|to| self.write_mask(to, holds, active))
    }

    pub fn compare(&self, predicate: &str, ty: Ty, x: Value, y: Value) -> Result<Value> {
        let b = self.b;
        if ty.is_float() {
            // In the order of their encoding, which is the set of outcomes that they accept.
            const PREDICATES: [&str; 16] =
                ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "t"];
            let predicate = if predicate == "tru" { "t" } else { predicate };
            let Some(outcomes) = PREDICATES.iter().position(|known| *known == predicate) else { return unknown() };
            return Ok(b.make(Op::FCompare(FloatCompare(outcomes as u8)), Width::Bool, &[x, y]));
        }
        let less = |x, y| if ty.is_signed() { b.slt(x, y) } else { b.ult(x, y) };
        let at_most = |x, y| if ty.is_signed() { b.sle(x, y) } else { b.ule(x, y) };
        Ok(match predicate {
            "f" | "t" => b.boolean(predicate == "t"),
            "eq" => b.eq(x, y),
            "ne" | "lg" => b.ne(x, y),
            "lt" => less(x, y),
            "gt" => less(y, x),
            "le" => at_most(x, y),
            "ge" => at_most(y, x),
            _ => return unknown(),
        })
    }

    /// The bits of `classes` are: signalling NaN, quiet NaN, then from negative infinity up to positive.
    fn is_of_class(&self, bits: Value, ty: Ty, classes: Value) -> Value {
        let b = self.b;
        let fraction_bits = if ty.bits == 16 { 10 } else { Format::of(ty.width()).fraction_bits };
        let most = (u64::MAX >> (65 - ty.bits)) as i64;
        let least_normal = 1 << fraction_bits;
        let infinity = most >> fraction_bits << fraction_bits;
        let quiet = infinity + least_normal / 2;
        let magnitude = b.and(bits, most);
        let negative = b.ne(magnitude, bits);
        let wanted = |bit: u32| b.ne(b.and(classes, 1 << bit), 0);
        // Each range of magnitudes, with its class when negative and when positive.
        let ranges = [
            (0, 0, 5, 6),
            (1, least_normal - 1, 4, 7),
            (least_normal, infinity - 1, 3, 8),
            (infinity, infinity, 2, 9),
            (infinity + 1, quiet - 1, 0, 0),
            (quiet, most, 1, 1),
        ];
        // Neighbours that are wanted alike take one comparison.
        let mut runs: Vec<(i64, i64, Value)> = Vec::new();
        for (from, to, if_negative, if_positive) in ranges {
            let accepted = b.select(negative, wanted(if_negative), wanted(if_positive));
            match runs.last_mut().filter(|run| run.2 == accepted) {
                Some(run) => run.1 = to,
                None => runs.push((from, to, accepted)),
            }
        }
        let test =
            |&(from, to, accepted): &(i64, i64, Value)| b.and(accepted, b.ule(b.sub(magnitude, from), to - from));
        runs.iter().map(test).fold(b.boolean(false), |any, holds| b.or(any, holds))
    }
}

//! Conversions to and from the smallest floats, and those that round stochastically.

use super::meaning::Sign;
use super::minifloat::{Minifloat, pack_elements, packed_element};
use super::parts::{sub_dword, writes_high_half};
use super::row::Role;
use super::types::Ty;
use super::{Lifter, OUTPUT_MODIFIERS, Result, math, operand, refuse_modifiers, wrong_size};
use crate::decode::{Instruction, Kind, Operand};
use crate::family::Family;
use crate::ir::Value;

/// What a mnemonic such as `cvt_scalef32_sr_pk_fp4_f16` says.
pub struct Conversion {
    scaled: bool,
    stochastic: bool,
    count: usize,
    /// Whether the elements alternate between two operands.
    interleaved: bool,
    widens: bool,
    narrow: Minifloat,
    wide: Ty,
}

impl Conversion {
    pub fn parse(name: &str, family: Family) -> Option<Self> {
        let parts: Vec<_> = name.strip_prefix("cvt_")?.split('_').collect();
        let &[ref options @ .., to, from] = parts.as_slice() else { return None };
        let has = |option| options.contains(&option);
        let widens = Minifloat::named(from, family).is_some();
        let (narrow, wide) = if widens { (from, to) } else { (to, from) };
        let narrow = Minifloat::named(narrow, family).or(Minifloat::of_16_bits(narrow).filter(|_| has("sr")))?;
        let count = if has("pk32") || has("2xpk16") { 32 } else { 1 + usize::from(has("pk")) };
        let interleaved = has("2xpk16") || has("pk") && from == "f32" && !has("sr");
        Some(Self {
            scaled: has("scalef32"),
            stochastic: has("sr"),
            count,
            interleaved,
            widens,
            narrow,
            wide: Ty::parse(wide)?,
        })
    }
}

impl Lifter<'_> {
    pub fn convert_small(&mut self, inst: &Instruction, form: &Conversion) -> Result {
        refuse_modifiers(inst, OUTPUT_MODIFIERS)?;
        let b = self.b;
        let (from_bits, to_bits) =
            if form.widens { (form.narrow.bits, form.wide.bits) } else { (form.wide.bits, form.narrow.bits) };
        let tuples = 1 + usize::from(form.interleaved);
        let word = |index: usize, ty| self.source_bits(inst, index, operand(inst, index + 1)?, ty);
        let mut seed = form.stochastic.then(|| word(tuples, Ty::U32)).transpose()?;
        let scale = form.scaled.then(|| word(tuples + usize::from(form.stochastic), Ty::F32)).transpose()?;
        let scale = |x| {
            scale.map(|scale| math::exponent(b, scale)).map_or(x, |biased| {
                let power = b.sub(biased, 127);
                b.unless(b.ldexp(x, if form.widens { power } else { b.neg(power) }), b.eq(biased, 255), f64::NAN)
            })
        };
        let mut results = Vec::new();
        for index in 0..form.count {
            let source = operand(inst, 1 + index % tuples)?;
            let words = self.conversion_source(inst, index % tuples, form, from_bits * form.count as u32)?;
            let bits = packed_element(b, &words, index / tuples, from_bits, false);
            results.push(if form.widens {
                math::narrow_float(b, scale(form.narrow.to_single(b, bits)), form.wide)
            } else {
                let value = self.interpret(bits, form.wide, Role::Source, Sign { neg: source.neg, abs: source.abs });
                let code = form.narrow.encode(b, scale(value), seed, self.mode.clamps_half_overflow());
                if self.family == Family::Gfx12 { form.narrow.as_on_gfx12(b, value, code) } else { code }
            });
            seed = seed.map(|seed| math::next_random(b, seed));
        }
        let destination = operand(inst, 0)?;
        let mut words = pack_elements(b, &results, to_bits);
        let length = to_bits * form.count as u32;
        if length < 32 {
            let start =
                if length == 8 { selected_byte(inst, 2) } else { 16 * u32::from(writes_high_half(inst, destination)) };
            words[0] = b.insert_field(self.read(destination, Ty::U32)?, start, length, words[0]);
        }
        self.write_words(destination, &words, self.write_enable(inst)?)
    }

    /// The registers of a source whose elements take `length` bits, with any selected part moved to the low end.
    fn conversion_source(
        &self,
        inst: &Instruction,
        index: usize,
        form: &Conversion,
        length: u32,
    ) -> Result<Vec<Value>> {
        let source: &Operand = operand(inst, index + 1)?;
        if length > 32 * (1 + u32::from(form.interleaved)) {
            let words = self.read_words(source)?;
            let enough = 32 * words.len() * (1 + usize::from(form.interleaved)) >= length as usize;
            return if enough { Ok(words) } else { wrong_size() };
        }
        let start = match (inst.modifier("src0_sel"), length) {
            (Some(part), _) => sub_dword(part)?.0,
            (None, 8) => selected_byte(inst, 0),
            (None, 16) if inst.flag("op_sel", 0) || matches!(source.kind, Kind::Half { high: true, .. }) => 16,
            _ => 0,
        };
        let bits = self.source_bits(inst, index, source, if form.widens { Ty::U32 } else { form.wide })?;
        Ok(vec![self.b.lshr(bits, i64::from(start))])
    }
}

/// The first bit of the byte that `byte_sel` names, or two entries of `op_sel` from `first` on.
fn selected_byte(inst: &Instruction, first: usize) -> u32 {
    let by_flags = u32::from(inst.flag("op_sel", first)) + 2 * u32::from(inst.flag("op_sel", first + 1));
    8 * inst.number("byte_sel").map_or(by_flags, |byte| byte as u32)
}

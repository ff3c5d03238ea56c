//! MFMA and WMMA, dense, sparse and scaled. They work in all lanes, whatever EXEC says.
//!
//! Their elements are unpacked and widened here, so one plain [`Matrix`] product serves them all. Which lane
//! holds which step of the inner dimension matters only where A and B differ in it.

use std::rc::Rc;

use super::minifloat::{Minifloat, packed_element};
use super::types::Ty;
use super::{Lifter, Result, math, operand, unknown, unsupported, wrong_size};
use crate::decode::{Instruction, Kind, Operand};
use crate::family::Family;
use crate::ir::{Batch, Matrix, Number, Op, Value, Width};

#[derive(Clone, Copy, PartialEq)]
enum Element {
    Plain(Ty),
    /// A single, of whose fraction only ten bits count.
    Truncated,
    Small(Minifloat),
}

impl Element {
    fn bits(self) -> u32 {
        match self {
            Self::Plain(ty) => ty.bits,
            Self::Truncated => 32,
            Self::Small(format) => format.bits,
        }
    }
}

/// What a mnemonic such as `mfma_f32_32x32x4_2b_f16` says.
struct Form<'a> {
    sparse: bool,
    scaled: bool,
    result: Ty,
    side: usize,
    inner: usize,
    /// The type of A and B, or that of each.
    sources: [&'a str; 2],
}

impl<'a> Form<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let (kind, rest) = name.split_once('_')?;
        let (scaled, rest) = rest.strip_prefix("scale_").map_or((false, rest), |rest| (true, rest));
        let (result, rest) = rest.split_once('_')?;
        let [side, _, rest] = rest.splitn(3, 'x').collect::<Vec<_>>().try_into().ok()?;
        let (inner, types) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let mut types = types.split('_').filter(|part| part.starts_with(char::is_alphabetic));
        let first = types.next()?;
        let sparse = kind.starts_with('s');
        let result = Ty::parse(result)?;
        let sources = [first, types.next().unwrap_or(first)];
        Some(Self { sparse, scaled, result, side: side.parse().ok()?, inner: inner.parse().ok()?, sources })
    }
}

impl Lifter<'_> {
    pub fn matrix(&mut self, inst: &Instruction, name: &str) -> Result {
        let (b, Some(form)) = (self.b, Form::parse(name)) else { return unknown() };
        let destination = operand(inst, 0)?;
        let elements = [self.matrix_element(inst, &form, 0)?, self.matrix_element(inst, &form, 1)?];
        let rows = self.result_rows(&form, destination.count());
        let mut words = [self.factor_words(inst, &form, 0)?, self.factor_words(inst, &form, 1)?];
        let lanes = b.wave_size as usize;
        // gfx11 wants a copy of A and B in each 16 lanes, and the smallest factors do not fill a wave64.
        let packed_bits = form.inner * elements[0].bits() as usize / (1 + usize::from(form.sparse));
        let groups = match self.family {
            Family::Gfx11 => 1,
            Family::Gfx12 => (lanes / 16).min(packed_bits / 32),
            _ => lanes / rows.len(),
        };
        let depth = form.inner / groups;
        if self.family == Family::Gfx12 && form.sparse && groups < lanes / 16 {
            words[1].push(b.permute(words[1][0], b.per_lane(|lane| lane | 32)));
        }
        let [left, right] = [0, 1].map(|index| {
            let count = if form.sparse && index == 0 { depth / 2 } else { depth };
            self.unpack(inst, &form, index, elements[index], &words[index], count)
        });
        let left = if form.sparse { self.spread_sparse(inst, &left?)? } else { left? };
        let addends = self.addends(inst, &form, rows.len() * form.side / lanes)?;

        let clamps_overflow =
            matches!(self.family, Family::Gfx942 | Family::Gfx950) && self.mode.clamps_half_overflow();
        // Doubles hold any scaled element exactly, and tell a sum that overflows a single from an infinite one.
        let is_widened = form.result == Ty::F32 && (form.scaled || clamps_overflow);
        let number = match form.result {
            Ty { bits: 64, .. } => Number::Double,
            _ if is_widened => Number::Double,
            ty if ty.is_float() => Number::Single,
            _ => Number::Integer,
        };
        let saturates = number == Number::Integer && (inst.has("clamp") || clamps_overflow);
        let start = addends.iter().map(|&addend| if saturates { b.word(0) } else { addend });
        let widen = |x| if b.width(x) == number.width() { x } else { b.make(Op::FloatToFloat, Width::B64, &[x]) };
        let args: Vec<_> = left.into_iter().chain(right?).chain(start).map(widen).collect();
        let matrix = Matrix { number, side: form.side, groups, depth, rows, batch: Batch::default() };
        let product = b.make(Op::Matrix(Rc::new(matrix)), Width::Void, &args);
        let finish = |(index, &addend): (usize, &Value)| match b.make(Op::Part(index as u8), number.width(), &[product])
        {
            sum if saturates => math::saturating_sum(b, sum, addend, form.result),
            sum if is_widened => {
                let limited = if clamps_overflow { math::limit_finite(b, sum, f32::MAX.into()) } else { sum };
                b.make(Op::FloatToFloat, Width::B32, &[limited])
            }
            sum if self.flushes_matrix_elements(elements[0]) => math::flush(b, sum, Ty::F32),
            sum => sum,
        };
        let sums: Vec<_> = addends.iter().enumerate().map(finish).collect();
        self.write_sums(inst, form.result, &sums)
    }

    /// The type of A (0) or B (1).
    fn matrix_element(&self, inst: &Instruction, form: &Form, index: usize) -> Result<Element> {
        let name = match form.sources[index] {
            "xf32" => return Ok(Element::Truncated),
            "f8f6f4" => {
                let code = inst.number(["cbsz", "blgp"][index]).unwrap_or(0) as usize;
                ["fp8", "bf8", "fp6", "bf6", "fp4"].get(code).copied().unwrap_or_default()
            }
            "iu8" => ["u8", "i8"][usize::from(inst.flag("neg_lo", index))],
            "iu4" => ["u4", "i4"][usize::from(inst.flag("neg_lo", index))],
            name => name,
        };
        let element = Minifloat::named(name, self.family).map(Element::Small).or(Ty::parse(name).map(Element::Plain));
        element.map_or_else(|| unsupported("a matrix of this type"), Ok)
    }

    /// For each row of each block, its value and first lane.
    fn result_rows(&self, form: &Form, registers: usize) -> Vec<(usize, usize)> {
        let side = form.side;
        let lanes = self.b.wave_size as usize;
        let runs = lanes / side;
        if !self.family.is_gfx9() {
            let place = |row: usize| match (self.family, lanes) {
                (Family::Gfx11, _) => (row / runs, row % runs),
                (_, 32) => (row % 8, row / 8),
                _ => (row % 4, row / 8 + row / 4 % 2 * 2),
            };
            return (0..16).map(place).map(|(value, run)| (value, 16 * run)).collect();
        }
        let doubles = form.result.bits == 64;
        let place = |row: usize| match (doubles, side) {
            (true, 4) => (0, row % 4 * 4 + row / 4),
            (true, _) => (row / runs, row % runs),
            (false, _) => (row / 4 / runs * 4 + row % 4, row / 4 % runs),
        };
        (0..registers / (1 + usize::from(doubles)) * runs).map(place).map(|(value, run)| (value, side * run)).collect()
    }

    fn tuple(&self, source: &Operand) -> Result<Vec<Value>> {
        let Some(first) = source.first() else { return unsupported("a constant factor of a matrix product") };
        Ok((0..source.count()).map(|index| self.get(first.plus(index))).collect())
    }

    /// The registers of A (0) or B (1), after any broadcast, with consecutive steps in each lane.
    fn factor_words(&self, inst: &Instruction, form: &Form, index: usize) -> Result<Vec<Value>> {
        let b = self.b;
        let words = self.tuple(operand(inst, index + 1)?)?;
        if !self.family.is_gfx9() || form.result.bits == 64 {
            return Ok(words);
        }
        if words.len() == 8 && self.matrix_element(inst, form, index)?.bits() >= 8 {
            // Such a factor is laid out as two of four registers, one after the other.
            let side = form.side as u32;
            let chunk = |lane: u32, word: usize| (lane / side * 2 + word as u32 / 4) * side + lane % side;
            let gather = |word: usize| {
                let source = b.per_lane(|lane| chunk(lane, word) % 64);
                let [first, second] = [0, 4].map(|half| b.permute(words[half + word % 4], source));
                b.select(b.lanes_where(|lane| chunk(lane, word) < 64), first, second)
            };
            return Ok((0..8).map(gather).collect());
        }
        let [size, block, pattern] = ["cbsz", "abid", "blgp"].map(|key| inst.number(key).unwrap_or(0) as u32);
        if form.sparse || form.sources[0] == "f8f6f4" || [size, pattern][index] == 0 {
            return Ok(words);
        }
        // The block with that number serves all of its 2^size neighbours.
        let side = form.side as u32;
        let neighbours = (form.side as u32) << size;
        let source = b.per_lane(|lane| match (index, pattern) {
            (0, _) => lane / neighbours * neighbours + block * side + lane % side,
            (_, 1 | 2) => lane % 32 + 32 * (pattern - 1),
            (_, 3) => lane + 16,
            _ => lane % 16 + 16 * (pattern - 4),
        });
        Ok(words.into_iter().map(|word| b.permute(word, source)).collect())
    }

    /// The first `count` elements in each lane of A (0) or B (1).
    fn unpack(
        &self,
        inst: &Instruction,
        form: &Form,
        index: usize,
        element: Element,
        words: &[Value],
        count: usize,
    ) -> Result<Vec<Value>> {
        let b = self.b;
        if count * element.bits() as usize > 32 * words.len() {
            return wrong_size();
        }
        let scale = form.scaled.then(|| self.block_scale(inst, index)).transpose()?;
        let one = |at: usize| {
            let value = match element {
                Element::Truncated => b.and(words[at], !0x1fff),
                Element::Small(format) => format.to_single(b, packed_element(b, words, at, format.bits, false)),
                Element::Plain(ty) if !ty.is_float() => return packed_element(b, words, at, ty.bits, ty.is_signed()),
                Element::Plain(Ty { bits: 64, .. }) => b.pair(words[2 * at], words[2 * at + 1]),
                Element::Plain(Ty::F32) if self.mode.flushes_inputs(true) => math::flush(b, words[at], Ty::F32),
                Element::Plain(Ty::F32) => words[at],
                Element::Plain(ty) => {
                    let value = math::widen_float(b, b.lshr(words[at / 2], at as i64 % 2 * 16), ty);
                    if self.flushes_matrix_elements(element) { math::flush(b, value, ty) } else { value }
                }
            };
            let negated = inst.flag(["neg_lo", "neg_hi"][at % 2], index) || negates_double(inst, form, index);
            let value = if negated { b.fneg(value) } else { value };
            scale.map_or(value, |scale| b.fmul(b.make(Op::FloatToFloat, Width::B64, &[value]), scale))
        };
        Ok((0..count).map(one).collect())
    }

    /// gfx90a alone flushes the denormals of 16-bit factors, and of their results.
    fn flushes_matrix_elements(&self, element: Element) -> bool {
        self.family == Family::Gfx90a && element.bits() == 16
    }

    /// The power of two, as a double, for each lane's 32 elements of A (0) or B (1).
    fn block_scale(&self, inst: &Instruction, index: usize) -> Result<Value> {
        let (b, source) = (self.b, operand(inst, 4 + index)?);
        let byte = u32::from(inst.flag("op_sel", index)) + 2 * u32::from(inst.flag("op_sel_hi", index));
        let start = if source.first().is_some() { 8 * byte } else { 23 };
        let exponent = b.field(self.read_all_lanes(source, Ty::F32)?, start, 8, false);
        Ok(b.unless(math::power_of_two(b, Width::B64, b.sub(exponent, 127)), b.eq(exponent, 255), f64::NAN))
    }

    /// Each two elements become four: two bits of the index register say where each goes.
    fn spread_sparse(&self, inst: &Instruction, packed: &[Value]) -> Result<Vec<Value>> {
        let b = self.b;
        let indices = self.read_all_lanes(operand(inst, 3)?, Ty::U32)?;
        let by_block = inst.number("abid").filter(|_| inst.number("cbsz").unwrap_or(0) % 4 == 0);
        let first = inst.number("index_key").or(by_block).unwrap_or(0) as u32 * 2 * packed.len() as u32 % 32;
        let element = |step: usize| {
            [0, 1].map(|which| step / 4 * 2 + which).into_iter().fold(b.word(0), |others, at| {
                b.select(b.eq(b.field(indices, first + 2 * at as u32, 2, false), step as i64 % 4), packed[at], others)
            })
        };
        Ok((0..2 * packed.len()).map(element).collect())
    }

    /// The register and first bit of a 16-bit element of C or D.
    fn half_place(&self, inst: &Instruction, index: usize) -> (usize, u32) {
        if self.family == Family::Gfx11 {
            (index, 16 * u32::from(inst.flag("op_sel", 2)))
        } else {
            (index / 2, index as u32 % 2 * 16)
        }
    }

    /// The elements of C in each lane.
    fn addends(&self, inst: &Instruction, form: &Form, count: usize) -> Result<Vec<Value>> {
        let b = self.b;
        let ty = form.result;
        let source = operand(inst, if form.sparse { 0 } else { 3 })?;
        let one = |index: usize| {
            let bits = match source.kind {
                Kind::Registers { first, .. } if ty.bits == 16 => {
                    let (register, start) = self.half_place(inst, index);
                    b.lshr(self.get(first.plus(register)), i64::from(start))
                }
                _ => self.read_with(source, ty, |register| self.get(register.plus(index * ty.bits as usize / 32)))?,
            };
            if !ty.is_float() {
                return Ok(bits);
            }
            let value = math::widen_float(b, bits, ty);
            let value = if inst.flag("neg_hi", 2) { b.fabs(value) } else { value };
            Ok(if inst.flag("neg_lo", 2) || negates_double(inst, form, 2) { b.fneg(value) } else { value })
        };
        (0..count).map(one).collect()
    }

    fn write_sums(&mut self, inst: &Instruction, ty: Ty, sums: &[Value]) -> Result {
        let (b, destination) = (self.b, operand(inst, 0)?);
        let mut words = self.tuple(destination)?;
        for (index, &sum) in sums.iter().enumerate() {
            match ty.bits {
                64 => words[2 * index..][..2].copy_from_slice(&[b.low(sum), b.high(sum)]),
                32 => words[index] = sum,
                _ => {
                    let bits = math::narrow_float(b, sum, ty);
                    let (register, start) = self.half_place(inst, index);
                    let shares = self.family == Family::Gfx11 || start > 0;
                    words[register] = if shares { b.insert_field(words[register], start, 16, bits) } else { bits };
                }
            }
        }
        self.write_words(destination, &words, b.boolean(true))
    }
}

/// Whether A (0), B (1) or C (2) of a product of doubles is negated.
fn negates_double(inst: &Instruction, form: &Form, index: usize) -> bool {
    form.result.bits == 64 && inst.flag("neg", index)
}

//! How a row of the table is found and applied: types, modifiers and float modes go around the operation here.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::alu::Alu;
use super::row::{Kind, Role, Row};
use super::table::ROWS;
use super::types::{Class, Ty};
use super::{Lifter, OUTPUT_MODIFIERS, Result, math, refuse_modifiers, rounding, unknown, unsupported};
use crate::decode::Instruction;
use crate::family::Family;
use crate::flow::Rounding;
use crate::ir::{DivisionStep, Op, Value};

/// Mnemonics whose suffixes do not say what their registers hold, under names that do.
const RETYPED: &[(&str, &str)] = &[
    ("cvt_f32_ubyte0", "cvt_ubyte0_f32_u32"),
    ("cvt_f32_ubyte1", "cvt_ubyte1_f32_u32"),
    ("cvt_f32_ubyte2", "cvt_ubyte2_f32_u32"),
    ("cvt_f32_ubyte3", "cvt_ubyte3_f32_u32"),
    ("cvt_pk_rtz_f16_f32", "cvt_two_halves_rtz_b32_f32"),
    ("cvt_pk_f16_f32", "cvt_two_halves_b32_f32"),
    ("cvt_pk_bf16_f32", "cvt_two_bfloats_b32_f32"),
    ("cvt_pk_u16_u32", "cvt_two_shorts_b32_u32"),
    ("cvt_pk_i16_i32", "cvt_two_shorts_b32_i32"),
    ("cvt_pk_i16_f32", "cvt_two_signed_b32_f32"),
    ("cvt_pk_u16_f32", "cvt_two_unsigned_b32_f32"),
    ("cvt_pk_norm_i16_f32", "cvt_two_signed_norms_b32_f32"),
    ("cvt_pk_norm_i16_f16", "cvt_two_signed_norms_b32_f16"),
    ("cvt_pk_norm_u16_f32", "cvt_two_unsigned_norms_b32_f32"),
    ("cvt_pk_norm_u16_f16", "cvt_two_unsigned_norms_b32_f16"),
    ("cvt_pk_u8_f32", "cvt_into_byte_b32_f32"),
    ("cvt_pkaccum_u8_f32", "cvt_into_own_byte_b32_f32"),
    ("sat_pk_u8_i16", "saturate_two_b16_b32"),
    ("ashr_pk_i8_i32", "ashr_two_signed_b16_i32"),
    ("ashr_pk_u8_i32", "ashr_two_unsigned_b16_i32"),
    ("lerp_u8", "lerp_b32"),
    ("qsad_pk_u16_u8", "qsad_b64"),
    ("mqsad_pk_u16_u8", "mqsad_b64"),
    ("sad_u8", "sad_u8_b32_b32"),
    ("msad_u8", "msad_u8_b32_b32"),
    ("sad_hi_u8", "sad_hi_u8_b32_b32"),
    ("sad_u16", "sad_u16_b32_b32"),
];

#[derive(Clone, Copy)]
pub struct Meaning<'a> {
    pub row: &'static Row,
    pub stem: &'a str,
    pub source: Ty,
    pub result: Ty,
}

impl<'a> Meaning<'a> {
    /// `name` is a mnemonic without its `unit`.
    pub fn find(unit: &str, name: &'a str) -> Result<Self> {
        static INDEX: LazyLock<FxHashMap<(&str, Kind), &Row>> = LazyLock::new(|| {
            ROWS.iter().flat_map(|row| row.names.split(' ').map(move |name| ((name, row.kind), row))).collect()
        });
        let name = RETYPED.iter().find(|pair| pair.0 == name).map_or(name, |pair| pair.1);
        let Some((stem, result, source)) = Ty::split(name) else { return unknown() };
        let kind = if source.is_float() { Kind::Float } else { Kind::Int };
        let keys = [format!("{unit}_{name}"), name.to_owned(), format!("{unit}_{stem}"), stem.to_owned()];
        match keys.iter().find_map(|key| INDEX.get(&(key.as_str(), kind)).copied()) {
            Some(row) => Ok(Self { row, stem, source, result }),
            None => unknown(),
        }
    }

    /// The type of the two floats that the result holds, if it is a conversion to such.
    fn packed_floats(&self) -> Option<Ty> {
        match self.stem {
            "cvt_two_halves" | "cvt_two_halves_rtz" => Some(Ty::F16),
            "cvt_two_bfloats" => Some(Ty::BF16),
            _ => None,
        }
    }

    pub fn type_of(&self, role: Role) -> Ty {
        match role {
            Role::Source | Role::Exact | Role::Bits => self.source,
            Role::Result | Role::Old => self.result,
            Role::Count => Ty { class: Class::Signed, bits: if self.source.bits == 16 { 16 } else { 32 } },
            Role::Word | Role::Mask => Ty::U32,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Sign {
    pub neg: bool,
    pub abs: bool,
}

impl<'a> Lifter<'a> {
    pub fn alu(&self, source: Ty, result: Ty) -> Alu<'a> {
        let heeds_signalling = self.family != Family::Gfx12 && self.mode.is_ieee();
        Alu { builder: self.b, source, result, mode: self.mode, heeds_signalling }
    }

    /// An operand's bits, already moved to the low end, as the value that operations work on.
    pub fn interpret(&self, bits: Value, ty: Ty, role: Role, sign: Sign) -> Value {
        let b = self.b;
        let narrowed = |bits| if ty.bits < 32 { b.field(bits, 0, ty.bits, ty.is_signed()) } else { bits };
        if !ty.is_float() || role == Role::Bits {
            let sign_bit = 1 << (ty.bits - 1);
            let bits = if sign.abs { b.and(bits, !sign_bit) } else { bits };
            return narrowed(if sign.neg { b.xor(bits, sign_bit) } else { bits });
        }
        let value = math::widen_float(b, bits, ty);
        let value = if sign.abs { b.fabs(value) } else { value };
        let value = if sign.neg { b.fneg(value) } else { value };
        let flushes = role != Role::Exact && self.mode.flushes_inputs(ty == Ty::F32);
        if flushes && ty.class == Class::Float { math::flush(b, value, ty) } else { value }
    }

    /// The bits of the result. Above a narrow type's they are unspecified.
    pub fn apply(&self, inst: &Instruction, meaning: &Meaning, args: &[Value]) -> Result<Value> {
        let (b, Meaning { row, source, result, .. }) = (self.b, *meaning);
        let alu = self.alu(source, result);
        if result.is_float() {
            let directed = match self.mode.rounding(result == Ty::F32) {
                Rounding::Nearest => None,
                direction => rounding::directed(&alu, meaning.stem, args, direction)?,
            };
            return Ok(self.finish_rounded(inst, directed.unwrap_or_else(|| (row.compute)(&alu, args)), result));
        }
        if let Some(element) = meaning.packed_floats() {
            refuse_modifiers(inst, &["mul", "div"])?;
            // The limits are values of the narrower type, so they may as well come before the rounding.
            let limited: Vec<_> = args.iter().map(|&arg| self.limit(inst, arg, element)).collect();
            return Ok((row.compute)(&alu, &limited));
        }
        if meaning.stem == "pack" {
            refuse_modifiers(inst, OUTPUT_MODIFIERS)?;
        }
        if !inst.has("clamp") || source.is_float() {
            return Ok((row.compute)(&alu, args));
        }
        if result.bits == 64 || !["add", "sub", "subrev", "mul", "mul_lo", "mad", "mad_legacy"].contains(&meaning.stem)
        {
            return unsupported("a clamp of this integer operation");
        }
        // In 64 bits, where it cannot overflow.
        let widen = |&arg| if source.is_signed() { b.sign_extend(arg) } else { b.zero_extend(arg) };
        let exact = (row.compute)(&alu, &args.iter().map(widen).collect::<Vec<_>>());
        Ok(self.saturate(exact, result))
    }

    /// A signed 64-bit number, limited to the range of `ty`.
    pub fn saturate(&self, exact: Value, ty: Ty) -> Value {
        let (least, most) = ty.range();
        self.b.low(self.b.smin(self.b.smax(exact, least), most))
    }

    /// As [`Self::finish_rounded`], for an operation that can only round to nearest.
    pub fn finish_float(&self, inst: &Instruction, value: Value, ty: Ty) -> Result<Value> {
        let nearest = self.mode.rounding(ty == Ty::F32) == Rounding::Nearest;
        if nearest { Ok(self.finish_rounded(inst, value, ty)) } else { rounding::refuse() }
    }

    /// Applies `clamp`, and the mode that keeps halves finite, to a float that will become a `ty`.
    fn limit(&self, inst: &Instruction, mut value: Value, ty: Ty) -> Value {
        let b = self.b;
        if inst.has("clamp") {
            let clamped = b.fmin(b.select(b.fgt(value, 0.0), value, 0.0), 1.0);
            let keeps_nan = b.boolean(self.family != Family::Gfx12 && !self.mode.clamps_nan_to_zero());
            value = b.select(b.and(b.unordered(value, value), keeps_nan), value, clamped);
        }
        if ty == Ty::F16 && self.mode.clamps_half_overflow() {
            value = math::limit_finite(b, value, 65504.0);
        }
        value
    }

    /// Applies the output modifiers and modes to a float, and gives its bits as `ty`.
    fn finish_rounded(&self, inst: &Instruction, mut value: Value, ty: Ty) -> Value {
        let b = self.b;
        let is_gfx12 = self.family == Family::Gfx12;
        let mut flushes = self.mode.flushes_outputs(ty == Ty::F32);
        let factor = inst.number("mul").map(|by| by as f64).or(inst.number("div").map(|by| 1.0 / by as f64));
        if let Some(factor) = factor.filter(|_| is_gfx12 || flushes && !self.mode.is_ieee()) {
            (value, flushes) = (b.fma(value, factor, 0.0), true);
        }
        let bits = math::narrow_float(b, self.limit(inst, value, ty), ty);
        if ty.class == Class::Bfloat {
            return bits;
        }
        // Flushing the steps of a division would hide that it is one, and its last step flushes anyway.
        let is_step = matches!(b.function()[bits].op, Op::Division(DivisionStep::Fmas));
        match (flushes && !is_step, ty) {
            (false, _) => bits,
            (true, Ty::F16) => b.select(b.eq(b.and(bits, 0x7c00), 0), b.and(bits, 0x8000), bits),
            (true, _) => math::flush(b, bits, ty),
        }
    }
}

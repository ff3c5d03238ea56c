//! The types that mnemonics end with.
//!
//! Arithmetic happens in 32 or 64 bits: a narrower integer is extended, and a half becomes a single.

use crate::ir::Width;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Unsigned,
    Signed,
    Float,
    Bfloat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ty {
    pub class: Class,
    pub bits: u32,
}

impl Ty {
    pub const U16: Self = Self { class: Class::Unsigned, bits: 16 };
    pub const U32: Self = Self { class: Class::Unsigned, bits: 32 };
    pub const U64: Self = Self { class: Class::Unsigned, bits: 64 };
    pub const F16: Self = Self { class: Class::Float, bits: 16 };
    pub const BF16: Self = Self { class: Class::Bfloat, bits: 16 };
    pub const F32: Self = Self { class: Class::Float, bits: 32 };

    pub fn parse(suffix: &str) -> Option<Self> {
        let (letters, digits) = suffix.split_at(suffix.find(|c: char| c.is_ascii_digit())?);
        let bits = digits.parse().ok()?;
        let class = match (letters, bits) {
            ("b" | "u", 4 | 8 | 16 | 24 | 32 | 64) => Class::Unsigned,
            ("i", 4 | 8 | 16 | 24 | 32 | 64) => Class::Signed,
            ("f", 16 | 32 | 64) => Class::Float,
            ("bf", 16) => Class::Bfloat,
            _ => return None,
        };
        Some(Self { class, bits })
    }

    /// Splits `mad_u32_u24` into its stem, result type and source type. One suffix serves as both.
    pub fn split(name: &str) -> Option<(&str, Self, Self)> {
        let last = |name| str::rsplit_once(name, '_').and_then(|(rest, suffix)| Some((rest, Self::parse(suffix)?)));
        let (rest, source) = last(name)?;
        let (stem, result) = last(rest).unwrap_or((rest, source));
        Some((stem, result, source))
    }

    pub fn width(self) -> Width {
        if self.bits == 64 { Width::B64 } else { Width::B32 }
    }

    pub fn is_float(self) -> bool {
        matches!(self.class, Class::Float | Class::Bfloat)
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    /// The least and greatest values of an integer type of up to 32 bits.
    pub fn range(self) -> (i64, i64) {
        if self.is_signed() { (-1 << (self.bits - 1), (1 << (self.bits - 1)) - 1) } else { (0, (1 << self.bits) - 1) }
    }

    pub fn literal(self, bits: u32) -> u64 {
        match self.class {
            Class::Float if self.bits == 64 => u64::from(bits) << 32,
            Class::Signed => bits as i32 as u64,
            _ => bits.into(),
        }
    }

    pub fn inline_float(self, number: f64) -> u64 {
        match (self.class, self.bits) {
            (_, 64) => number.to_bits(),
            (Class::Float, 16) => half::f16::from_f64_const(number).to_bits().into(),
            (Class::Bfloat, _) => ((number as f32).to_bits() >> 16).into(),
            _ => (number as f32).to_bits().into(),
        }
    }
}

//! Floats of eight bits and fewer.

use crate::family::Family;
use crate::ir::{Builder, Op, Value, Width};

/// Which codes are not finite.
#[derive(Clone, Copy, PartialEq)]
enum Specials {
    None,
    /// The highest exponent, as in IEEE 754.
    Ieee,
    /// The highest magnitude is NaN.
    HighestIsNan,
    /// What would be -0 is NaN.
    NegativeZeroIsNan,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Minifloat {
    pub bits: u32,
    fraction_bits: u32,
    bias: i32,
    specials: Specials,
}

const NAN: i64 = 0xffc0_0000;

impl Minifloat {
    /// gfx942 has formats of its own. Later families have those of the Open Compute Project.
    pub fn named(name: &str, family: Family) -> Option<Self> {
        let (bits, fraction_bits, bias, specials) = match (name, family) {
            ("fp8", Family::Gfx942) => (8, 3, 8, Specials::NegativeZeroIsNan),
            ("bf8", Family::Gfx942) => (8, 2, 16, Specials::NegativeZeroIsNan),
            ("fp8", _) => (8, 3, 7, Specials::HighestIsNan),
            ("bf8", _) => (8, 2, 15, Specials::Ieee),
            ("fp6", _) => (6, 3, 1, Specials::None),
            ("bf6", _) => (6, 2, 3, Specials::None),
            ("fp4", _) => (4, 1, 1, Specials::None),
            _ => return None,
        };
        Some(Self { bits, fraction_bits, bias, specials })
    }

    /// What gfx12 makes of the `x` that [`Self::encode`] gave `code` for, as measured: infinity does not saturate, and
    /// every NaN has one code.
    pub fn as_on_gfx12(self, b: &Builder, x: Value, code: Value) -> Value {
        let nan = if self.specials == Specials::Ieee { 0xfe } else { 0xff };
        let beyond = b.or(b.and(code, self.sign_bit()), self.most() + 1);
        b.unless(b.select(b.feq(b.fabs(x), f64::INFINITY), beyond, code), b.unordered(x, x), nan)
    }

    /// The two formats that stochastic rounding also leads to.
    pub fn of_16_bits(name: &str) -> Option<Self> {
        let (fraction_bits, bias) =
            [("f16", (10, 15)), ("bf16", (7, 127))].into_iter().find(|known| known.0 == name)?.1;
        Some(Self { bits: 16, fraction_bits, bias, specials: Specials::Ieee })
    }

    fn sign_bit(self) -> i64 {
        1 << (self.bits - 1)
    }

    /// The code of the greatest finite number.
    fn most(self) -> i64 {
        let reserved = match self.specials {
            Specials::Ieee => 1 << self.fraction_bits,
            Specials::HighestIsNan => 1,
            Specials::None | Specials::NegativeZeroIsNan => 0,
        };
        self.sign_bit() - 1 - reserved
    }

    /// The fraction bits that a single has more.
    fn spare_bits(self) -> i64 {
        i64::from(23 - self.fraction_bits)
    }

    /// What takes this format's exponent to a single's.
    fn rebias(self) -> i64 {
        i64::from(127 - self.bias) << 23
    }

    /// The least denormal.
    fn step(self) -> f64 {
        2f64.powi(1 - self.bias - self.fraction_bits as i32)
    }

    /// Rounds to nearest even, or with a `seed` adds its highest bits below the last place and truncates.
    pub fn encode(self, b: &Builder, x: Value, seed: Option<Value>, saturates: bool) -> Value {
        let (size, spare) = (b.fabs(x), self.spare_bits());
        let to_integer = |x| b.make(Op::FloatToInt { signed: true }, Width::B32, &[x]);
        let random = seed.map(|seed| b.lshr(seed, 32 - spare));
        let nudge = random.unwrap_or_else(|| b.add(b.field(size, spare as u32, 1, false), (1 << (spare - 1)) - 1));
        let normal = b.lshr(b.add(b.sub(size, self.rebias()), nudge), spare);
        let denormal = match random {
            _ if self.rebias() == 0 => normal,
            Some(random) => {
                b.lshr(b.add(to_integer(b.fmul(size, 2f64.powi(spare as i32) / self.step())), random), spare)
            }
            None => to_integer(b.round_even(b.fmul(size, 1.0 / self.step()))),
        };
        let magnitude = b.select(b.flt(size, 2f64.powi(1 - self.bias)), denormal, normal);
        // After the greatest number comes infinity, or NaN where there is none.
        let limit = self.most() + i64::from(!saturates && self.specials != Specials::None);
        let magnitude = b.umin(magnitude, limit);
        let sign = b.and(b.lshr(x, i64::from(32 - self.bits)), self.sign_bit());
        let (code, nan) = match self.specials {
            Specials::NegativeZeroIsNan => (b.unless(b.or(magnitude, sign), b.eq(magnitude, 0), 0), self.sign_bit()),
            _ => (b.or(magnitude, sign), self.sign_bit() - 1),
        };
        b.unless(code, b.unordered(x, x), nan)
    }

    /// `code` has no other bits set.
    pub fn to_single(self, b: &Builder, code: Value) -> Value {
        let magnitude = b.and(code, self.sign_bit() - 1);
        let denormal = b.fmul(b.make(Op::IntToFloat { signed: true }, Width::B32, &[magnitude]), self.step());
        let normal = b.add(b.shl(magnitude, self.spare_bits()), self.rebias());
        let finite = b.select(b.ult(magnitude, 1 << self.fraction_bits), denormal, normal);
        let signed = |size| b.or(size, b.shl(b.and(code, self.sign_bit()), i64::from(32 - self.bits)));
        match self.specials {
            Specials::None => signed(finite),
            Specials::Ieee => b.half_to_float(b.shl(code, 8)),
            Specials::HighestIsNan => b.unless(signed(finite), b.ugt(magnitude, self.most()), NAN),
            Specials::NegativeZeroIsNan => b.unless(signed(finite), b.eq(code, self.sign_bit()), NAN),
        }
    }
}

/// The element with that `index`, of those of `bits` bits that fill `words` from the low end.
pub fn packed_element(b: &Builder, words: &[Value], index: usize, bits: u32, signed: bool) -> Value {
    let word = index * bits as usize / 32;
    let start = index as u32 * bits % 32;
    if start + bits <= 32 {
        return b.field(words[word], start, bits, signed);
    }
    let joined = b.or(b.lshr(words[word], i64::from(start)), b.shl(words[word + 1], i64::from(32 - start)));
    b.field(joined, 0, bits, signed)
}

/// The inverse of [`packed_element`], for elements that have no other bits set.
pub fn pack_elements(b: &Builder, elements: &[Value], bits: u32) -> Vec<Value> {
    let mut words = vec![b.word(0); (elements.len() * bits as usize).div_ceil(32)];
    for (&element, at) in elements.iter().zip((0..).step_by(bits as usize)) {
        let (word, start) = (at / 32, at as i64 % 32);
        words[word] = b.or(words[word], b.shl(element, start));
        if start + i64::from(bits) > 32 {
            words[word + 1] = b.lshr(element, 32 - start);
        }
    }
    words
}

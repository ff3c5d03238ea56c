//! The types of operands: their values, how those round, and which are worth trying.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float { fraction: u32, bias: i32, top: Top },
}

/// What a float does with the codes that IEEE 754 gives to infinity and NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Top {
    Ieee,
    OneNan,
    /// All are numbers, and -0 is the NaN.
    Unsigned,
    Numbers,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ty {
    pub kind: Kind,
    pub bits: usize,
}

/// A power of two, exactly.
pub fn two_to(power: i32) -> f64 {
    2f64.powi(power / 2) * 2f64.powi(power - power / 2)
}

/// The power of two at or below a positive, finite `x`.
pub fn exponent(x: f64) -> i32 {
    if x.is_normal() { (x.to_bits() >> 52) as i32 - 1023 } else { x.to_bits().ilog2() as i32 - 1074 }
}

impl Ty {
    pub fn parse(name: &str) -> Option<Self> {
        let float = |bits, fraction, bias, top| Some(Self { kind: Kind::Float { fraction, bias, top }, bits });
        match name {
            "f64" => float(64, 52, 1023, Top::Ieee),
            "f32" => float(32, 23, 127, Top::Ieee),
            "f16" => float(16, 10, 15, Top::Ieee),
            "bf16" => float(16, 7, 127, Top::Ieee),
            "fp8" => float(8, 3, 7, Top::OneNan),
            "bf8" => float(8, 2, 15, Top::Ieee),
            "fp8fnuz" => float(8, 3, 8, Top::Unsigned),
            "bf8fnuz" => float(8, 2, 16, Top::Unsigned),
            "fp6" => float(6, 3, 1, Top::Numbers),
            "bf6" => float(6, 2, 3, Top::Numbers),
            "fp4" => float(4, 1, 1, Top::Numbers),
            _ => {
                let kind = if name.starts_with('i') { Kind::Signed } else { Kind::Unsigned };
                Some(Self { kind, bits: name.strip_prefix(['b', 'u', 'i'])?.parse().ok()? })
            }
        }
    }

    pub fn of(name: &str) -> Self {
        Self::parse(name).unwrap_or_else(|| panic!("{name} is no type"))
    }

    /// As that GPU means the name.
    pub fn on(gpu: &str, name: &str) -> Option<Self> {
        Self::parse(&format!("{name}fnuz")).filter(|_| gpu == "gfx942").or(Self::parse(name))
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float { .. })
    }

    pub fn words(self) -> usize {
        self.bits.div_ceil(32)
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits - 1)
    }

    pub fn ones(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    pub fn integer(self, bits: u64) -> i128 {
        let negative = self.kind == Kind::Signed && bits & self.sign_bit() != 0;
        i128::from(bits & self.ones()) - (i128::from(negative) << self.bits)
    }

    pub fn saturate(self, number: i128) -> i128 {
        let least = self.integer(self.sign_bit()).min(0);
        number.clamp(least, least + i128::from(self.ones()))
    }

    pub fn value(self, bits: u64) -> f64 {
        let Kind::Float { fraction, bias, top } = self.kind else { return self.integer(bits) as f64 };
        let (size, unit) = (bits & (self.sign_bit() - 1), 1 << fraction);
        let magnitude = match (top, size.checked_sub(self.sign_bit() - unit)) {
            _ if self.bits == 64 => f64::from_bits(size),
            (Top::Ieee, Some(0)) => f64::INFINITY,
            (Top::Ieee, Some(_)) => f64::NAN,
            (Top::OneNan, Some(rest)) if rest == unit - 1 => f64::NAN,
            (Top::Unsigned, _) if bits == self.sign_bit() => f64::NAN,
            _ if size < unit => size as f64 * two_to(1 - bias - fraction as i32),
            _ => (unit + size % unit) as f64 * two_to((size / unit) as i32 - bias - fraction as i32),
        };
        if bits & self.sign_bit() == 0 { magnitude } else { -magnitude }
    }

    /// The code of the greatest finite float.
    pub fn most(self) -> u64 {
        let Kind::Float { fraction, top, .. } = self.kind else { unreachable!("only floats have one") };
        self.sign_bit()
            - 1
            - [(Top::Ieee, 1 << fraction), (Top::OneNan, 1)].iter().find(|rule| rule.0 == top).map_or(0, |rule| rule.1)
    }

    /// The bits of the nearest float, or of the integer that `x` truncates and saturates to.
    pub fn bits_of(self, x: f64) -> u64 {
        self.rounded(x, f64::round_ties_even, false)
    }

    /// `round` takes the magnitude, in units of the last place.
    pub fn rounded(self, x: f64, round: impl Fn(f64) -> f64, saturates: bool) -> u64 {
        let Kind::Float { fraction, bias, top } = self.kind else {
            return self.saturate(x as i128) as u64 & self.ones();
        };
        if self.bits == 64 {
            return x.to_bits();
        }
        if x.is_nan() {
            return self.sign_bit() - u64::from(top != Top::Unsigned);
        }
        let size = x.abs().min(1e300);
        let power = exponent(size.max(two_to(1 - bias)));
        let code = (((power + bias - 1) as u64) << fraction) + round(size / two_to(power - fraction as i32)) as u64;
        match code.min(self.most() + u64::from(!saturates && top != Top::Numbers)) {
            0 if top == Top::Unsigned => 0,
            code => code | if x.is_sign_negative() { self.sign_bit() } else { 0 },
        }
    }

    pub fn flush(self, x: f64) -> f64 {
        let Kind::Float { bias, .. } = self.kind else { return x };
        if x.abs() < two_to(1 - bias) { 0f64.copysign(x) } else { x }
    }

    /// One of 16 edge values.
    pub fn edge(self, index: usize) -> u64 {
        let sign = self.sign_bit();
        let edges = if let Kind::Float { fraction, .. } = self.kind {
            let [one, half, tie, nan] = [1.0, -0.5, 2.5, f64::NAN].map(|x| self.bits_of(x));
            let (most, normal) = (self.most(), 1 << fraction);
            [
                0,
                sign,
                1,
                sign | (normal - 1),
                normal,
                one,
                one | sign,
                one + 1,
                one - 1,
                half,
                tie,
                most,
                most | sign,
                most + 1,
                (most + 1) | sign,
                nan,
            ]
        } else {
            [0, 1, 2, 7, 15, 16, 31, 32, 63, 255, 0x0001_8000, sign - 1, sign, sign + 1, !1, !0]
        };
        edges[index % 16] & self.ones()
    }

    /// Half of the floats are of moderate size, and none is a signalling NaN. Integers have every length.
    pub fn random(self, random: u64) -> u64 {
        let bits = match self.is_float() {
            true if random >> 63 == 0 => self.bits_of((random << 1) as i64 as f64 * two_to((random % 16) as i32 - 69)),
            true => random.rotate_left(17),
            false if random >> 63 == 0 => (random.rotate_left(17) & self.ones()) >> (random as usize % self.bits),
            false => random.rotate_left(17),
        } & self.ones();
        if self.value(bits).is_nan() { self.bits_of(f64::NAN) } else { bits }
    }
}

/// The types that a mnemonic ends with, and what comes before them.
pub fn split(name: &str) -> (&str, Vec<Ty>) {
    match name.rsplit_once('_').and_then(|(rest, last)| Some((split(rest), Ty::parse(last)?))) {
        Some(((stem, types), last)) => (stem, [types, vec![last]].concat()),
        None => (name, Vec::new()),
    }
}

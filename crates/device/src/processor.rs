//! AMD's processors and generic targets, after LLVM's AMDGPU guide.

use std::fmt;
use std::str::FromStr;

use crate::text::{nearest, serde_as_text};
use crate::{Error, Result};

/// An AMD instruction set version, such as gfx90a (9, 0, 10). It may be newer than this release knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Processor {
    pub major: u8,
    pub minor: u8,
    pub stepping: u8,
}

/// A target whose code runs on a whole family of processors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generic {
    Gfx9,
    Gfx9_4,
    Gfx10_1,
    Gfx10_3,
    Gfx11,
    Gfx12,
}

/// What a code object was compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Isa {
    Processor(Processor),
    Generic(Generic),
}

/// Each known processor's version, one hex digit each for minor and stepping, and its `EF_AMDGPU_MACH` number.
/// They are LLVM 22's, and gfx940 and gfx941, which it has dropped but older files carry.
#[rustfmt::skip]
const PROCESSORS: &[(u16, u8)] = &[
    (0x600, 0x20), (0x601, 0x21), (0x602, 0x3a),
    (0x700, 0x22), (0x701, 0x23), (0x702, 0x24), (0x703, 0x25), (0x704, 0x26), (0x705, 0x3b),
    (0x801, 0x28), (0x802, 0x29), (0x803, 0x2a), (0x805, 0x3c), (0x810, 0x2b),
    (0x900, 0x2c), (0x902, 0x2d), (0x904, 0x2e), (0x906, 0x2f), (0x908, 0x30), (0x909, 0x31), (0x90a, 0x3f),
    (0x90c, 0x32), (0x940, 0x40), (0x941, 0x4b), (0x942, 0x4c), (0x950, 0x4f),
    (0xa10, 0x33), (0xa11, 0x34), (0xa12, 0x35), (0xa13, 0x42),
    (0xa30, 0x36), (0xa31, 0x37), (0xa32, 0x38), (0xa33, 0x39), (0xa34, 0x3e), (0xa35, 0x3d), (0xa36, 0x45),
    (0xb00, 0x41), (0xb01, 0x46), (0xb02, 0x47), (0xb03, 0x44),
    (0xb50, 0x43), (0xb51, 0x4a), (0xb52, 0x55), (0xb53, 0x58),
    (0xc00, 0x48), (0xc01, 0x4e), (0xc50, 0x49), (0xc51, 0x5a),
];

const GENERICS: &[(Generic, &str, u8)] = &[
    (Generic::Gfx9, "gfx9-generic", 0x51),
    (Generic::Gfx9_4, "gfx9-4-generic", 0x5f),
    (Generic::Gfx10_1, "gfx10-1-generic", 0x52),
    (Generic::Gfx10_3, "gfx10-3-generic", 0x53),
    (Generic::Gfx11, "gfx11-generic", 0x54),
    (Generic::Gfx12, "gfx12-generic", 0x59),
];

impl Processor {
    pub const fn new(major: u8, minor: u8, stepping: u8) -> Self {
        Self { major, minor, stepping }
    }

    fn from_digits(digits: u16) -> Self {
        Self::new((digits >> 8) as u8, (digits >> 4) as u8 & 0xf, digits as u8 & 0xf)
    }

    pub fn known() -> impl Iterator<Item = Self> {
        PROCESSORS.iter().map(|&(digits, _)| Self::from_digits(digits))
    }

    pub fn is_known(self) -> bool {
        Self::known().any(|known| known == self)
    }

    /// Refuses a processor that does not exist, suggesting one that does.
    pub fn checked(self) -> Result<Self> {
        if self.is_known() {
            return Ok(self);
        }
        let error = Error::new(format!("unknown AMD target `{self}`"));
        Err(match nearest(&self.to_string(), Self::known().map(|known| (known.to_string(), known))) {
            Some(near) => error.hint(format!("did you mean `{near}`?")),
            None => error,
        })
    }

    /// Reads sysfs's `gfx_target_version`, in which 90010 is gfx90a and 0 is a CPU.
    pub fn from_kfd_version(version: u32) -> Option<Self> {
        let major = u8::try_from(version / 10000).ok().filter(|&major| major != 0)?;
        Some(Self::new(major, (version / 100 % 100) as u8, (version % 100) as u8))
    }

    pub fn kfd_version(self) -> u32 {
        u32::from(self.major) * 10000 + u32::from(self.minor) * 100 + u32::from(self.stepping)
    }

    /// The default wave size. From gfx10 on, a kernel may choose the other one.
    pub fn wave_size(self) -> u32 {
        if self.major >= 10 { 32 } else { 64 }
    }

    /// Whether a target ID may name the feature. On gfx1250 both are always on, and so are never named.
    pub fn supports_sramecc(self) -> bool {
        matches!((self.major, self.minor, self.stepping), (9, 0, 6 | 8 | 10) | (9, 4.., _))
    }

    pub fn supports_xnack(self) -> bool {
        matches!((self.major, self.minor, self.stepping), (8, 0, 1) | (8, 1, 0) | (9, _, _) | (10, 1, _))
    }

    /// Whether every chip of this target shares the system's memory. gfx942 comes in both kinds.
    pub fn is_apu(self) -> bool {
        matches!(
            (self.major, self.minor, self.stepping),
            (7, 0, 0 | 3 | 5)
                | (8, 0, 1)
                | (8, 1, 0)
                | (9, 0, 2 | 9 | 12)
                | (10, 1, 3)
                | (10, 3, 3 | 5 | 6)
                | (11, 0, 3)
                | (11, 5, _)
        )
    }

    /// The generic target whose code also runs here.
    pub fn generic(self) -> Option<Generic> {
        match (self.major, self.minor, self.stepping) {
            (9, 0, 0 | 2 | 4 | 6 | 9 | 12) => Some(Generic::Gfx9),
            (9, 4, 2) | (9, 5, 0) => Some(Generic::Gfx9_4),
            (10, 1, 0..=3) => Some(Generic::Gfx10_1),
            (10, 3, 0..=6) => Some(Generic::Gfx10_3),
            (11, 0 | 5, 0..=3) => Some(Generic::Gfx11),
            (12, 0, 0 | 1) => Some(Generic::Gfx12),
            _ => None,
        }
    }
}

impl Generic {
    pub fn members(self) -> impl Iterator<Item = Processor> {
        Processor::known().filter(move |processor| processor.generic() == Some(self))
    }
}

impl Isa {
    /// Reads the low byte of a code object's `e_flags`.
    pub fn from_elf_mach(mach: u8) -> Option<Self> {
        let processor = PROCESSORS.iter().find(|row| row.1 == mach).map(|row| Processor::from_digits(row.0));
        let generic = GENERICS.iter().find(|row| row.2 == mach).map(|row| Self::Generic(row.0));
        processor.map(Self::Processor).or(generic)
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("gfx{}{:x}{:x}", self.major, self.minor, self.stepping))
    }
}

impl fmt::Display for Generic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(GENERICS[*self as usize].1)
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Processor(processor) => processor.fmt(f),
            Self::Generic(generic) => generic.fmt(f),
        }
    }
}

impl FromStr for Processor {
    type Err = Error;

    /// Accepts any well-formed name. [`Processor::checked`] refuses those that do not exist.
    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let name = text.trim().to_ascii_lowercase();
            let digits = name.strip_prefix("gfx").filter(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit()))?;
            let (major, rest) = digits.split_at(digits.len().checked_sub(2).filter(|&length| length <= 2)?);
            let rest = u8::from_str_radix(rest, 16).ok()?;
            Some(Self::new(major.parse().ok()?, rest >> 4, rest & 0xf))
        };
        parse().ok_or_else(|| Error::new(format!("`{text}` is not an AMD target such as gfx942 or gfx1100")))
    }
}

impl FromStr for Isa {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match GENERICS.iter().find(|row| row.1.eq_ignore_ascii_case(text.trim())) {
            Some(row) => Ok(Self::Generic(row.0)),
            None => text.parse().map(Self::Processor),
        }
    }
}

serde_as_text!(Processor, Isa);

//! The names by which compilers and drivers know an instruction set.

use std::fmt;
use std::str::FromStr;

use crate::text::serde_as_text;
use crate::{Error, Isa, Processor, Result};

/// AMD's target features. `None` means unsupported on a device, and "runs either way" in code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Features {
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
}

/// An AMD device's target. It prints as HIP's `gcnArchName`, such as `gfx942:sramecc+:xnack-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AmdTarget {
    pub processor: Processor,
    pub features: Features,
}

/// What AMD code was built for, such as `gfx90a:xnack-` or `gfx11-generic`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AmdCodeTarget {
    pub isa: Isa,
    pub features: Features,
}

/// NVIDIA's version of a GPU. It prints as `sm_86`, and reads that or `8.6`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ComputeCapability {
    pub major: u8,
    pub minor: u8,
}

/// A device's target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    Amd(AmdTarget),
    Nvidia(ComputeCapability),
}

impl AmdTarget {
    /// The processor as it usually comes: with ECC on and XNACK off, where it has them.
    pub fn new(processor: Processor) -> Self {
        Self::with_features(processor, Features::default())
    }

    /// Keeps those of `features` that the processor has, and gives the rest their usual state.
    pub fn with_features(processor: Processor, features: Features) -> Self {
        let sramecc = processor.supports_sramecc().then(|| features.sramecc.unwrap_or(true));
        let xnack = processor.supports_xnack().then(|| features.xnack.unwrap_or(false));
        Self { processor, features: Features { sramecc, xnack } }
    }
}

impl AmdCodeTarget {
    /// Refuses what no compiler accepts: an unknown processor, or a feature that not all of its processors have.
    pub fn checked(self) -> Result<Self> {
        let processors = match self.isa {
            Isa::Processor(processor) => vec![processor.checked()?],
            Isa::Generic(generic) => generic.members().collect(),
        };
        match processors.into_iter().find_map(|processor| self.features.lacking_in(processor)) {
            Some(feature) => Err(Error::new(format!("{} has no {feature} feature", self.isa))),
            None => Ok(self),
        }
    }
}

impl Features {
    /// The name of a feature that is given here, and that the processor does not have.
    fn lacking_in(self, processor: Processor) -> Option<&'static str> {
        let sramecc = self.sramecc.is_some() && !processor.supports_sramecc();
        let xnack = self.xnack.is_some() && !processor.supports_xnack();
        sramecc.then_some("sramecc").or(xnack.then_some("xnack"))
    }
}

impl ComputeCapability {
    const KNOWN: &[u32] = &[
        20, 21, 30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 110, 120,
        121,
    ];

    pub const fn new(major: u8, minor: u8) -> Self {
        Self { major, minor }
    }

    /// From 10 × major + minor, as in `sm_86`.
    pub fn from_number(number: u32) -> Option<Self> {
        Some(Self::new(u8::try_from(number / 10).ok().filter(|&major| major != 0)?, (number % 10) as u8))
    }

    pub fn number(self) -> u32 {
        u32::from(self.major) * 10 + u32::from(self.minor)
    }

    pub fn known() -> impl Iterator<Item = Self> {
        Self::KNOWN.iter().filter_map(|&number| Self::from_number(number))
    }

    /// Whether it is one of the Tegra chips or GB10, which share the system's memory.
    pub fn is_integrated(self) -> bool {
        matches!(self.number(), 32 | 53 | 62 | 72 | 87 | 101 | 110 | 121)
    }
}

impl Target {
    pub fn amd(self) -> Option<AmdTarget> {
        if let Self::Amd(target) = self { Some(target) } else { None }
    }

    pub fn nvidia(self) -> Option<ComputeCapability> {
        if let Self::Nvidia(capability) = self { Some(capability) } else { None }
    }

    pub fn wave_size(self) -> u32 {
        self.amd().map_or(32, |target| target.processor.wave_size())
    }

    /// The name without features, such as `gfx942` or `sm_90`.
    pub fn bare_name(self) -> String {
        self.amd().map_or_else(|| self.to_string(), |target| target.processor.to_string())
    }

    /// Whether every device of this target shares the system's memory.
    pub fn is_integrated(self) -> bool {
        match self {
            Self::Amd(target) => target.processor.is_apu(),
            Self::Nvidia(capability) => capability.is_integrated(),
        }
    }
}

impl fmt::Display for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, state) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = state {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for AmdTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}{}", self.processor, self.features))
    }
}

impl fmt::Display for AmdCodeTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}{}", self.isa, self.features))
    }
}

impl fmt::Display for ComputeCapability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("sm_{}", self.number()))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Amd(target) => target.fmt(f),
            Self::Nvidia(capability) => capability.fmt(f),
        }
    }
}

impl FromStr for AmdCodeTarget {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split(':');
        let isa = parts.next().unwrap_or_default().parse()?;
        let mut features = Features::default();
        for part in parts {
            let feature = part.trim().to_ascii_lowercase();
            let state = match feature.as_str() {
                "sramecc+" | "sramecc-" => &mut features.sramecc,
                "xnack+" | "xnack-" => &mut features.xnack,
                _ => {
                    return Err(Error::new(format!("unknown feature `{part}` in `{text}`"))
                        .hint("the features are sramecc+, sramecc-, xnack+ and xnack-"));
                }
            };
            if state.replace(feature.ends_with('+')).is_some() {
                return Err(Error::new(format!("`{text}` names a feature twice")));
            }
        }
        Ok(Self { isa, features })
    }
}

impl FromStr for AmdTarget {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let AmdCodeTarget { isa, features } = text.parse()?;
        let processor = match isa {
            Isa::Processor(processor) => processor,
            Isa::Generic(generic) => {
                let members: Vec<_> = generic.members().map(|member| member.to_string()).collect();
                return Err(Error::new(format!("`{generic}` is a target for code, not a GPU"))
                    .hint(format!("choose one of {}", members.join(", "))));
            }
        };
        match features.lacking_in(processor) {
            Some(feature) => Err(Error::new(format!("{processor} has no {feature} feature"))),
            None => Ok(Self::with_features(processor, features)),
        }
    }
}

impl FromStr for ComputeCapability {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase();
        let digits = match (name.strip_prefix("sm"), name.split_once('.')) {
            (Some(digits), _) => digits.trim_start_matches(['_', '-', ' ']).to_owned(),
            (None, Some((major, minor))) if minor.len() == 1 => format!("{major}{minor}"),
            _ => String::new(),
        };
        (digits.parse().ok().filter(|_| !digits.starts_with('+')).and_then(Self::from_number))
            .ok_or_else(|| Error::new(format!("`{text}` is not a compute capability such as sm_86 or 8.6")))
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().to_ascii_lowercase().starts_with("gfx") {
            return text.parse().map(Self::Amd);
        }
        (text.parse().map(Self::Nvidia))
            .map_err(|_| Error::new(format!("`{text}` is not a target such as gfx1100 or sm_86")))
    }
}

serde_as_text!(AmdTarget, AmdCodeTarget, ComputeCapability, Target);

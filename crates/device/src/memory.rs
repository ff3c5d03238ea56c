//! Whether a GPU shares the system's memory, and how much of its memory a program should take.

use serde::Serialize;

use crate::{Device, Error, Machine, Os, Processor, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum MemoryClass {
    Discrete,
    /// Filling it starves the operating system.
    Unified,
}

impl std::fmt::Display for MemoryClass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Discrete => "discrete",
            Self::Unified => "unified",
        })
    }
}

/// Classifies a device by what a framework reports. An empty `arch` is unknown; it may carry features.
///
/// Old runtimes leave `integrated` false on an APU, so false decides nothing. The name is the last resort.
pub fn classify(integrated: bool, arch: &str, name: &str) -> MemoryClass {
    let arch = bare_arch(arch);
    let by_arch = || arch.parse().is_ok_and(Processor::is_apu);
    let unified = integrated || if arch.is_empty() { is_apu_name(name) } else { by_arch() };
    if unified { MemoryClass::Unified } else { MemoryClass::Discrete }
}

/// A `gcnArchName` without its features.
pub fn bare_arch(arch: &str) -> &str {
    arch.split(':').next().unwrap_or_default().trim()
}

fn is_apu_name(name: &str) -> bool {
    const ANYWHERE: &[&str] = &["890m", "880m", "860m", "840m", "8065s", "8060s", "8050s"];
    const AS_A_WORD: &[&str] = &["820m", "8040s", "780m", "760m", "740m", "680m", "660m", "610m"];
    let name = name.to_lowercase();
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    let has_word = |word: &&str| {
        name.match_indices(word).any(|(start, _)| {
            !name[..start].ends_with(|c| in_word(c) || c == '-') && !name[start + word.len()..].starts_with(in_word)
        })
    };
    // NVIDIA's laptop cards have the same numbers.
    let nvidia = name.contains("geforce") || name.contains("nvidia");
    !nvidia && (ANYWHERE.iter().any(|model| name.contains(model)) || AS_A_WORD.iter().any(has_word))
}

/// How much of a device's memory to allow.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Budget {
    pub class: MemoryClass,
    /// Of the device's reported memory.
    pub fraction: f64,
    pub bytes: u64,
    /// How to get more, where a setting decides that.
    pub hint: Option<&'static str>,
}

/// The memory that a budget is drawn from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pool {
    pub class: MemoryClass,
    /// 0 if unknown.
    pub bytes: u64,
    pub os: Os,
    /// The machine's RAM, which a unified pool cannot really exceed whatever it claims.
    pub host_bytes: Option<u64>,
}

/// Changes to the usual budget.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Policy {
    /// Replaces the default share. See [`checked_fraction`].
    pub fraction: Option<f64>,
    /// The most that the default share may hold back.
    pub reserve_bytes: Option<u64>,
}

const WINDOWS_HINT: &str = "Windows has already set its own share aside; raise Variable Graphics Memory in AMD Software, or the BIOS's UMA size, for more";
const LINUX_HINT: &str = "the GPU may use only part of the system's RAM; raise the kernel's ttm.pages_limit, or the BIOS's UMA size, for more";

pub fn checked_fraction(fraction: f64) -> Result<f64> {
    if fraction > 0.0 && fraction <= 1.0 {
        return Ok(fraction);
    }
    Err(Error::new(format!("a memory fraction must be above 0 and at most 1, not {fraction}")))
}

impl Pool {
    pub fn of(machine: &Machine, device: &Device) -> Self {
        Self {
            class: device.memory_class(),
            bytes: device.memory_bytes,
            os: machine.host.os,
            host_bytes: machine.host_memory_for(device),
        }
    }

    /// By default 0.90 of discrete memory and 0.80 of unified, but all of what Windows grants a unified GPU.
    pub fn budget(self, policy: Policy) -> Budget {
        let unified = self.class == MemoryClass::Unified;
        let usual = match (unified, self.os) {
            (false, _) => 0.90,
            (true, Os::Linux) => 0.80,
            (true, Os::Windows) => 1.0,
        };
        let real = self.bytes.min(self.host_bytes.filter(|_| unified).unwrap_or(u64::MAX));
        let share = policy.fraction.unwrap_or(usual);
        let shared_out = (real as f64 * share) as u64;
        let reserve = policy.reserve_bytes.filter(|_| policy.fraction.is_none());
        let bytes = shared_out.max(reserve.map_or(0, |reserve| real.saturating_sub(reserve)));
        let fraction = if real == self.bytes && bytes == shared_out { share } else { bytes as f64 / self.bytes as f64 };
        let hint = match self.os {
            _ if !unified => None,
            Os::Windows => Some(WINDOWS_HINT),
            Os::Linux => self.host_bytes.filter(|&host| self.bytes < host / 3 * 2).map(|_| LINUX_HINT),
        };
        Budget { class: self.class, fraction, bytes, hint }
    }
}

impl Device {
    pub fn memory_class(&self) -> MemoryClass {
        if self.integrated || self.target.is_integrated() { MemoryClass::Unified } else { MemoryClass::Discrete }
    }
}

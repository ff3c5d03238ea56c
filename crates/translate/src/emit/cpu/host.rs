//! The kinds of CPU that code is generated for.

use anygpu_llvm::Target;

/// A level of vector instructions, not a model: machines that share one can share translations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cpu {
    Avx512,
    Avx2,
    Neon,
}

impl Cpu {
    /// The best first.
    pub const ALL: [Self; 3] = [Self::Avx512, Self::Avx2, Self::Neon];

    pub fn name(self) -> &'static str {
        match self {
            Self::Avx512 => "avx512",
            Self::Avx2 => "avx2",
            Self::Neon => "neon",
        }
    }

    /// Whether this machine can run such code.
    pub fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! has {
                ($($feature:tt)*) => { true $(&& std::is_x86_feature_detected!($feature))* };
            }
            let avx2 = has!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "movbe");
            match self {
                Self::Avx512 => avx2 && has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl"),
                Self::Avx2 => avx2,
                Self::Neon => false,
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        {
            self == Self::Neon && cfg!(target_arch = "aarch64")
        }
    }

    /// Whether it has mask registers, and moves that honour them.
    pub(super) fn has_masks(self) -> bool {
        self == Self::Avx512
    }

    /// The words in a vector register. NEON's count as pairs.
    pub(super) fn register_lanes(self) -> usize {
        if self == Self::Avx512 { 16 } else { 8 }
    }

    /// How many sums a tile keeps in registers.
    pub(super) fn sums_in_registers(self) -> usize {
        if self == Self::Avx512 { 16 } else { 8 }
    }

    /// How many words of each lane all the vector registers hold.
    pub(super) fn words_in_registers(self, lanes: u32) -> usize {
        let registers = if self == Self::Avx512 { 32 } else { 16 };
        registers * self.register_lanes() / lanes as usize
    }

    pub fn target(self) -> Target<'static> {
        let (triple, cpu, features) = match self {
            Self::Avx512 => ("x86_64-unknown-linux-gnu", "x86-64-v4", "-prefer-256-bit"),
            Self::Avx2 => ("x86_64-unknown-linux-gnu", "x86-64-v3", ""),
            Self::Neon => ("aarch64-unknown-linux-gnu", "generic", "+neon"),
        };
        // The wave IR's own passes have done the rest.
        Target { triple, cpu, features, passes: "function(mem2reg,early-cse,adce)", effort: 2 }
    }
}

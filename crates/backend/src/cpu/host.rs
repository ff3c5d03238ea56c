//! What the host has, and what the user's environment chooses, for the CPU back end.

use std::sync::{LazyLock, OnceLock};

use anygpu_device::env;
use anygpu_translate::Cpu;

use crate::{Error, Result};

/// Which tiers run a kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tiers {
    /// Interpret at first, and compile what proves hot.
    Both,
    Interpreted,
    Compiled,
}

pub fn chosen_tiers() -> Result<Tiers> {
    match env::lookup(env::EFFORT).unwrap_or_default().to_lowercase().as_str() {
        "" => Ok(Tiers::Both),
        "quick" => Ok(Tiers::Interpreted),
        "full" => Ok(Tiers::Compiled),
        other => Err(Error::Unavailable(format!("{} is {other:?}, where it takes quick or full", env::EFFORT))),
    }
}

/// The vector instructions that kernels are translated to.
pub fn host_cpu() -> Result<Cpu> {
    static CHOSEN: OnceLock<Result<Cpu>> = OnceLock::new();
    let choose = || {
        let available: Vec<_> = Cpu::ALL.into_iter().filter(|cpu| cpu.is_available()).collect();
        let Some(&best) = available.first() else {
            return Err(Error::Unavailable("running kernels needs a CPU with AVX2 or NEON".to_owned()));
        };
        let Some(wanted) = env::lookup(env::CPU).filter(|name| !name.is_empty()) else { return Ok(best) };
        available.iter().copied().find(|cpu| cpu.name().eq_ignore_ascii_case(&wanted)).ok_or_else(|| {
            let names: Vec<_> = available.iter().map(|cpu| cpu.name()).collect();
            Error::Unavailable(format!("{} is {wanted:?}, and this CPU has {}", env::CPU, names.join(" and ")))
        })
    };
    CHOSEN.get_or_init(choose).clone()
}

pub static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

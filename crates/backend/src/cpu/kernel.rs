//! One kernel, translated for this CPU and ready to call.
//!
//! Most large kernels in a test suite run for microseconds, so one with little to do starts on a quick
//! translation. It gets the full one when it has run for long enough to deserve it, also within a launch.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use anygpu_device::{Checks, env};
use anygpu_translate::{Cpu, Effort, Stop};

use super::link::Linked;
use crate::cache::{self, Key, Translation};
use crate::progress::while_translating;
use crate::{Error, KernelSource, Result};

/// Up to this many instructions the full translation is quick anyway, and from this many waves it pays at once.
const SMALL_KERNEL: usize = 200;
const LARGE_LAUNCH: u64 = 4096;
/// How long quick code may run for each of its bytes: roughly a tenth of what translating it in full takes.
const NANOS_PER_BYTE: u64 = 200;

/// Which kernel, for which workgroups.
pub struct Source {
    pub kernel: KernelSource,
    pub block: Option<[u32; 3]>,
    pub checks: Checks,
}

pub struct CpuKernel {
    /// As messages give it.
    pub name: String,
    pub frame_bytes: usize,
    pub stops: Vec<Stop>,
    /// What a workgroup took in the last launch, which decides how the next is shared out.
    pub nanos_per_group: AtomicU64,
    source: Source,
    first: Linked,
    /// What is left of the time that `first` may run, if it is the quick translation.
    nanos_left: AtomicU64,
    improvable: AtomicBool,
    improved: OnceLock<Linked>,
}

impl CpuKernel {
    /// `waves` is the size of the launch that needs it.
    pub fn new(source: Source, waves: u64) -> Result<Self> {
        let cached = |effort| Ok(cache::get(source.key(effort)?).map(|found| (found, effort)));
        let (forced, ahead) = (forced_effort()?, source.ahead_key()?);
        let full = || Ok(cached(Effort::Full)?.or_else(|| Some((cache::get(ahead)?, Effort::Full))));
        let (translation, effort) = match forced {
            Some(effort) => (source.translation(effort)?, effort),
            None => match full()? {
                Some(full) => full,
                None if waves >= LARGE_LAUNCH => (source.translation(Effort::Full)?, Effort::Full),
                None => cached(Effort::Quick)?.map_or_else(|| source.first_translation(), Ok)?,
            },
        };
        Ok(Self {
            name: source.kernel.name(),
            first: source.link(&translation)?,
            nanos_left: AtomicU64::new(translation.code.len() as u64 * NANOS_PER_BYTE),
            frame_bytes: translation.frame_bytes as usize,
            stops: translation.stops,
            nanos_per_group: AtomicU64::new(1_000_000),
            source,
            improvable: AtomicBool::new(effort == Effort::Quick && forced.is_none()),
            improved: OnceLock::new(),
        })
    }

    pub fn entry(&self) -> *const u8 {
        self.improved.get().unwrap_or(&self.first).entry()
    }

    pub fn is_improvable(&self) -> bool {
        self.improvable.load(Relaxed)
    }

    /// Counts time that the kernel has run. The thread that uses up the allowance translates it in full.
    pub fn charge(&self, nanos: u64) -> Result<()> {
        let spend = || self.nanos_left.update(Relaxed, Relaxed, |left| left.saturating_sub(nanos));
        if self.is_improvable() && spend() <= nanos && self.improvable.swap(false, Relaxed) {
            self.improved.set(self.source.link(&self.source.translation(Effort::Full)?)?).ok();
        }
        Ok(())
    }

    /// See [`Linked::set_executable`].
    pub fn set_executable(&self, executable: bool) {
        self.improved.get().into_iter().chain([&self.first]).for_each(|code| code.set_executable(executable));
    }
}

impl Source {
    fn key(&self, effort: Effort) -> Result<Key> {
        let variant = format!("{} {:?} {effort:?} {}", host_cpu()?.name(), self.block, self.checks);
        Ok(self.kernel.key(&variant))
    }

    fn first_translation(&self) -> Result<(Translation, Effort)> {
        let effort =
            if self.kernel.decode()?.instructions().len() <= SMALL_KERNEL { Effort::Full } else { Effort::Quick };
        Ok((self.translation(effort)?, effort))
    }

    /// From the cache, or else made and put there.
    pub fn translation(&self, effort: Effort) -> Result<Translation> {
        cache::get_or_translate(self.key(effort)?, || {
            while_translating(|| self.kernel.name(), || self.translate(effort))
        })
    }

    fn translate(&self, effort: Effort) -> Result<Translation> {
        let lowered = self.kernel.decode()?.for_cpu(self.block, host_cpu()?, effort, self.checks);
        let code = lowered.object().map_err(|error| self.kernel.explain(error))?;
        Ok(Translation { code, frame_bytes: lowered.frame_bytes as u64, stops: lowered.stops })
    }

    /// Without a block size, it serves every launch that has no translation of its own.
    pub fn translate_ahead(&self) -> Result<()> {
        let translate = || self.translate(Effort::Full);
        cache::get_or_translate(
            if self.block.is_some() { self.key(Effort::Full)? } else { self.ahead_key()? },
            translate,
        )
        .map(drop)
    }

    fn ahead_key(&self) -> Result<Key> {
        Ok(self.kernel.key(&format!("{} ahead {}", host_cpu()?.name(), self.checks)))
    }

    fn link(&self, translation: &Translation) -> Result<Linked> {
        let failed = |why| Error::Unavailable(format!("cannot load the translation of {}: {why}", self.kernel.name()));
        Linked::new(&translation.code).map_err(failed)
    }
}

fn forced_effort() -> Result<Option<Effort>> {
    match env::lookup(env::EFFORT).unwrap_or_default().to_lowercase().as_str() {
        "" => Ok(None),
        "quick" => Ok(Some(Effort::Quick)),
        "full" => Ok(Some(Effort::Full)),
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

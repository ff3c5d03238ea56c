//! One kernel, translated for this CPU and ready to call.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

use anygpu_binary::{CodeObject, demangle};
use anygpu_device::{env, printable};
use anygpu_translate::{Cpu, Program, Stop};

use super::link::Linked;
use crate::cache::{self, Key, Translation};
use crate::{Error, Result};

pub struct CpuKernel {
    /// As messages give it.
    pub name: String,
    pub code: Linked,
    pub frame_bytes: usize,
    pub stops: Vec<Stop>,
    /// What a workgroup took in the last launch, which decides how the next is shared out.
    pub nanos_per_group: AtomicU64,
}

impl CpuKernel {
    pub fn new(code: &CodeObject, code_hash: u128, index: usize, block: Option<[u32; 3]>) -> Result<Self> {
        let kernel = &code.kernels()[index];
        let name = printable(&demangle(&kernel.name)).to_string();
        let Translation { code, frame_bytes, stops } = translation(code, code_hash, index, block)?;
        let code = Linked::new(&code)
            .map_err(|why| Error::Unavailable(format!("cannot load the translation of {name}: {why}")))?;
        Ok(Self { name, code, frame_bytes: frame_bytes as usize, stops, nanos_per_group: AtomicU64::new(1_000_000) })
    }
}

fn translation(code: &CodeObject, code_hash: u128, index: usize, block: Option<[u32; 3]>) -> Result<Translation> {
    let (kernel, cpu) = (&code.kernels()[index], host_cpu()?);
    let translate = || {
        let lowered = Program::decode(code, kernel)?.for_cpu(block, cpu);
        Ok(Translation { code: lowered.object()?, frame_bytes: lowered.frame_bytes as u64, stops: lowered.stops })
    };
    cache::get_or_translate(Key::new(code_hash, &kernel.name, &format!("{} {block:?}", cpu.name())), translate).map_err(
        |error| {
            let message = format!("cannot translate the kernel {}: {error}", printable(&demangle(&kernel.name)));
            match error {
                anygpu_translate::Error::Llvm(_) => Error::Unavailable(message),
                _ => Error::Unsupported(message),
            }
        },
    )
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

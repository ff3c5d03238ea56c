//! Says whether a wheel or binary runs on a GPU, and how to fix it if not.
//!
//! ```text
//! paths, --code ─> survey ─> packages ─┐
//!                                      ├─> verdict ─> advice ─> report ─> text
//! --gpu, or probe ─> machine ─> masks ─┘
//! ```
//!
//! Nothing that is examined is ever loaded or run.
#![forbid(unsafe_code)]

mod advice;
mod case;
mod code_list;
mod diagnosis;
mod driver;
mod probe;
pub mod report;
mod survey;
mod text;
pub mod torch;
mod verdict;

pub use probe::{NvidiaDriver, Probe, System};
pub use report::{Report, Verdict};
pub use survey::Progress;

use anygpu_binary::CudaVersion;
use anygpu_device::memory::Policy;
use anygpu_device::{Error, Machine, Result, env};
use std::path::PathBuf;

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// What `--gpu` takes. Without it, the virtual machine that this process runs on, or else the real one.
    pub gpu: Option<String>,
    pub paths: Vec<PathBuf>,
    /// Targets, as people paste them.
    pub code: Option<String>,
    /// The CUDA version that the code was built with.
    pub cuda: Option<String>,
    /// The package folders to examine if there is no path and no list. By default, the active Python's.
    pub environment: Option<Vec<PathBuf>>,
    pub policy: Policy,
}

/// An error is bad input. Code that does not run is a [`Report`].
pub fn examine(request: &Request, system: &System, progress: Progress) -> Result<Report> {
    let probe = match request.gpu.clone().or_else(|| (system.env)(env::MACHINE)) {
        Some(gpu) => Probe::of_named(Machine::resolve(&gpu)?),
        None => Probe::of_real(system),
    };
    let survey = survey::run(request, system.env, progress)?;
    Ok(diagnosis::diagnose(&survey, &probe, system.env, request.policy))
}

pub fn parse_cuda_version(text: &str) -> Result<CudaVersion> {
    let version = CudaVersion::parse(text).filter(|version| (1..100).contains(&version.0));
    version.ok_or_else(|| Error::new(format!("`{text}` is not a CUDA version")).hint("write it like 12.8"))
}

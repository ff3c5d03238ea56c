//! Every environment variable that anygpu defines, and the folder that it keeps files in.

use std::path::PathBuf;

/// The virtual machine: anything that `--gpu` takes, or the line that [`crate::Machine::to_line`] gives.
pub const MACHINE: &str = "ANYGPU_MACHINE";
/// What runs the kernels: `cpu` or `cuda`.
pub const BACKEND: &str = "ANYGPU_BACKEND";
/// Whose `libamdhip64` programs get: `anygpu`, or `system` for the one that they would load without anygpu.
pub const HIP: &str = "ANYGPU_HIP";
/// `default` or a fraction: allocations past this share of a device's memory fail.
pub const GUARD: &str = "ANYGPU_GUARD";
/// Makes the machine's processes share each device's memory, unless empty or `0`.
pub const SHARED_CAPACITY: &str = "ANYGPU_SHARED_CAPACITY";
/// Faults to inject, separated by commas, as `--fail` takes them.
pub const FAIL: &str = "ANYGPU_FAIL";
/// What to look for, separated by commas, as `--check` takes it.
pub const CHECK: &str = "ANYGPU_CHECK";
/// The kernels whose findings are not reported, separated by semicolons, as `--suppress` takes them.
pub const SUPPRESS: &str = "ANYGPU_SUPPRESS";
/// The file that calls, copies and kernels are appended to, in Chrome's trace format.
pub const TRACE: &str = "ANYGPU_TRACE";
/// Times kernels for `anygpu run --profile`, and names their code for `perf`, unless empty or `0`.
pub const PROFILE: &str = "ANYGPU_PROFILE";
/// How long a kernel may run, such as `30s`.
pub const KERNEL_TIMEOUT: &str = "ANYGPU_KERNEL_TIMEOUT";
/// Logs each call and its result to stderr, unless empty or `0`.
pub const LOG: &str = "ANYGPU_LOG";
/// The folder in which processes report to `anygpu run`.
pub const REPORT: &str = "ANYGPU_REPORT";
/// Set by `anygpu matrix`: a name for the machine that is fit for a file name.
pub const LABEL: &str = "ANYGPU_LABEL";
/// The path of the LLVM 22 library to translate with.
pub const LLVM: &str = "ANYGPU_LLVM";
/// The vector instructions to translate to (`avx512`, `avx2` or `neon`), in place of the best that the host has.
pub const CPU: &str = "ANYGPU_CPU";
/// `quick` only interprets kernels on the CPU, and `full` compiles each before it runs.
pub const EFFORT: &str = "ANYGPU_EFFORT";
/// `0` keeps matrix products off an NVIDIA card's tensor cores, so that they round as on the CPU.
pub const TENSOR_CORES: &str = "ANYGPU_TENSOR_CORES";
/// The size that the cache of translated kernels is pruned to, such as `2GiB`.
pub const CACHE_LIMIT: &str = "ANYGPU_CACHE_LIMIT";

/// Reads variables. Rules that depend on the environment take one, so that they can be asked about any.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The [`Lookup`] for this process's environment.
pub fn lookup(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

/// `$XDG_CACHE_HOME/anygpu`, by default `~/.cache/anygpu`.
pub fn cache_dir() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("anygpu"))
}

/// Where translated kernels are kept, as plain files.
pub fn kernel_cache_dir() -> Option<PathBuf> {
    Some(cache_dir()?.join("kernels"))
}

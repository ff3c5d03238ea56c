//! Where a copy of LLVM may be, best first.

use std::env;
use std::path::{Path, PathBuf};

use crate::MAJOR;

pub fn candidates() -> Vec<PathBuf> {
    if let Some(chosen) = env::var_os(anygpu_device::env::LLVM).filter(|path| !path.is_empty()) {
        return vec![chosen.into()];
    }
    let rustup = env::var_os("RUSTUP_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".rustup")));
    let toolchains = rustup.iter().flat_map(|home| entries(&home.join("toolchains"), ""));
    let prefix = format!("libLLVM.so.{MAJOR}");
    let mut found: Vec<_> = toolchains.flat_map(|toolchain| entries(&toolchain.join("lib"), &prefix)).collect();
    // A bare name leaves the search to the dynamic loader.
    found.push(format!("{prefix}.1").into());
    found
}

fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> =
        all.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

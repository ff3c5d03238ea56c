//! The copy of LLVM that belongs to this install. The runtime is unpacked elsewhere, and cannot find it alone.

use std::path::{Path, PathBuf};

use anygpu_device::env;

/// The user's or the Python package's choice, else the archive's or one beside the command, else that of the Rust that
/// built it.
pub fn library() -> Option<PathBuf> {
    if let Some(chosen) = std::env::var_os(env::LLVM).filter(|path| !path.is_empty()) {
        // The program may change folder. A bare name is for the dynamic loader to find.
        return Some(std::path::absolute(&chosen).ok().filter(|path| path.is_file()).unwrap_or(chosen.into()));
    }
    let program = std::env::current_exe().unwrap_or_default();
    let in_archive = program.ancestors().nth(2).map(|top| top.join("lib/anygpu"));
    let beside = program.parent().map(PathBuf::from);
    let folders = in_archive.into_iter().chain(beside).chain([Path::new(env!("RUST_SYSROOT")).join("lib")]);
    let mut entries = folders.filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    entries.find(|entry| entry.file_name().to_string_lossy().starts_with("libLLVM.so.22")).map(|entry| entry.path())
}

//! Tests that drive the built `anygpu` as a user does. This library compiles a HIP program and runs it on a virtual
//! machine; `docs/testing.md` lists the `E2E_*` variables that steer it.
//!
//! ```no_run
//! use anygpu_e2e::{Build, Run};
//!
//! let program = Build::new("tests/kernels/system.hip").targets(["gfx1100"]).level(1).compile();
//! Run::on("rx7900xtx").flag("--strict").program(&program, ["spin_lock"]).succeeded().printed("1 passed");
//! ```
#![forbid(unsafe_code)]

mod build;
mod run;

use std::path::{Path, PathBuf};

pub use build::{Build, DIFFERENTIAL_PROGRAMS, TEXTURE_TARGETS, compile_c};
pub use run::{Outcome, Run, Tiers, anygpu, vector_paths};

/// A path that is given from the repository's root.
pub fn repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// Whether NVIDIA's own tool lists a card. Asking anygpu would blame the machine for a fault of its own.
pub fn has_card() -> bool {
    let listing = std::process::Command::new("nvidia-smi").arg("--list-gpus").output();
    listing.is_ok_and(|listing| listing.status.success() && listing.stdout.starts_with(b"GPU "))
}

/// The words of an environment variable; none if it is unset.
pub fn words(variable: &str) -> Vec<String> {
    std::env::var(variable).unwrap_or_default().split_whitespace().map(String::from).collect()
}

/// Waits until no other test, in any process, holds `path`, and holds it until the file is dropped.
fn lock(path: &Path) -> std::fs::File {
    let file = std::fs::File::create(path).unwrap();
    file.lock().unwrap();
    file
}

//! Builds the libraries and tools that `anygpu run` puts in a program's way, for the command to embed.
//!
//! `cargo install` installs executables only, and stable Cargo cannot depend on a cdylib, so Cargo is run again.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rustc-check-cfg=cfg(can_run)");
    if variable("CARGO_CFG_TARGET_OS") != "linux" || env::var_os("CARGO_FEATURE_RUN").is_none() {
        println!("cargo::rerun-if-changed=build.rs");
        return;
    }
    println!("cargo::rustc-cfg=can_run");
    for input in ["..", "../../Cargo.toml", "../../Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }

    let out = PathBuf::from(variable("OUT_DIR"));
    let built = build_runtime(&out);
    for name in ["libanygpu_core.so", "anygpu-tool"] {
        fs::copy(built.join(name), out.join(name)).expect("the nested build made this file");
    }
    build_audit_library(&out);

    let mut hasher = DefaultHasher::new();
    for name in ["libanygpu_core.so", "anygpu-tool", "libanygpu_audit.so"] {
        hasher.write(&fs::read(out.join(name)).expect("it was just written"));
    }
    println!("cargo::rustc-env=EMBEDDED_HASH={:016x}", hasher.finish());

    let sysroot = Command::new(variable("RUSTC")).arg("--print=sysroot").output().expect("rustc has just run");
    println!("cargo::rustc-env=RUST_SYSROOT={}", String::from_utf8_lossy(&sysroot.stdout).trim());
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

/// Returns the folder of the results.
fn build_runtime(out: &Path) -> PathBuf {
    // OUT_DIR is <profile>/build/<package>-<hash>/out. Leaving the hash out lets build, test and clippy share the work.
    let folder = out.ancestors().nth(3).expect("OUT_DIR is inside the target folder").join("embedded");
    let (target, profile) = (variable("TARGET"), variable("PROFILE"));
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "-p", "anygpu-core", "-p", "anygpu-multicall", "--target", &target]);
    cargo.args((profile == "release").then_some("--release"));
    cargo.env("CARGO_TARGET_DIR", &folder).env("CARGO_BUILD_BUILD_DIR", &folder);
    // Under clippy this would lint, and rebuild, everything.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    run(&mut cargo);
    folder.join(target).join(profile)
}

fn build_audit_library(out: &Path) {
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["../audit/src/lib.rs", "--edition=2024", "--crate-type=cdylib", "--crate-name=anygpu_audit"]);
    rustc.args([
        "--cfg=standalone",
        "-Copt-level=3",
        "-Cpanic=abort",
        "-Cstrip=symbols",
        "-Clink-args=-nostdlib -Wl,--no-undefined",
    ]);
    // These would be calls into a library, which asks libc what the processor can do.
    rustc.args((variable("CARGO_CFG_TARGET_ARCH") == "aarch64").then_some("-Ctarget-feature=-outline-atomics"));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    run(rustc.args(["--target", &variable("TARGET"), "--out-dir"]).arg(out));
}

fn run(command: &mut Command) {
    let status = command.status().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    assert!(status.success(), "{command:?} failed");
}

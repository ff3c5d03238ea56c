//! Gathers what a wheel brings besides our own code: LLVM, and the licences of all that is inside.
//!
//! `pyproject.toml` turns the `bundle` feature on, and has maturin pack what is left in `OUT_DIR/bundled`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Names a folder with an LLVM and its licence, to bring in place of the toolchain's.
const OTHER_LLVM: &str = "ANYGPU_BUNDLE_LLVM";

fn main() {
    println!("cargo::rerun-if-changed=../../Cargo.lock");
    println!("cargo::rerun-if-env-changed={OTHER_LLVM}");
    if env::var_os("CARGO_FEATURE_BUNDLE").is_none() {
        return;
    }
    let folder = PathBuf::from(variable("OUT_DIR")).join("bundled");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).expect("OUT_DIR is writable");
    fs::write(folder.join("LICENSE-CRATES.txt"), crate_licences()).expect("OUT_DIR is writable");

    let sysroot = PathBuf::from(output(Command::new(variable("RUSTC")).arg("--print=sysroot")).trim());
    // Only rustup's toolchains have it.
    let _ = fs::copy(sysroot.join("share/doc/rust/COPYRIGHT-library.html"), folder.join("LICENSE-RUST.html"));
    if let Some(other) = env::var_os(OTHER_LLVM).map(PathBuf::from) {
        println!("cargo::rerun-if-changed={}", other.display());
        for name in ["libLLVM.so.22", "LICENSE-LLVM.txt"] {
            fs::copy(other.join(name), folder.join(name)).unwrap_or_else(|why| panic!("{OTHER_LLVM}/{name}: {why}"));
        }
    } else if variable("PROFILE") == "release" && variable("CARGO_CFG_TARGET_OS") == "linux" {
        // Packing LLVM takes long, so other profiles go without: a developer has the toolchain's copy at hand.
        bundle_llvm(&sysroot, &folder);
    }
}

/// It is copied as it is: stripping breaks it.
fn bundle_llvm(sysroot: &Path, folder: &Path) {
    assert_eq!(
        variable("HOST"),
        variable("TARGET"),
        "the toolchain's LLVM is for the host, so cross-build a wheel with scripts/release"
    );
    let Some(library) = files(&sysroot.join("lib"), &["libllvm.so.22"]).pop() else {
        println!("cargo::warning=this Rust toolchain has no LLVM 22, so the package will need the system's");
        return;
    };
    fs::copy(library, folder.join("libLLVM.so.22")).expect("LLVM can be copied");
    let texts = ["Apache-2.0", "LLVM-exception", "NCSA"]
        .map(|name| read(&sysroot.join(format!("share/doc/rust/licenses/{name}.txt"))));
    let heading = "libLLVM.so.22 is the Rust project's unmodified build of LLVM (https://llvm.org).\n\
                   It is under the Apache License 2.0 with LLVM Exceptions, and in part under the earlier NCSA licence.\n\n";
    fs::write(folder.join("LICENSE-LLVM.txt"), heading.to_owned() + &texts.join("\n\n")).expect("OUT_DIR is writable");
}

/// Each distinct licence text, under the crates that carry it.
fn crate_licences() -> String {
    let cargo = |arguments: &str| output(Command::new(variable("CARGO")).args(arguments.split(' ')));
    let target = variable("TARGET");
    let packages = "-p anygpu-python -p anygpu-core -p anygpu-multicall";
    let linked = cargo(&format!("tree {packages} --target {target} --edges normal,no-proc-macro --prefix none"));
    let metadata = cargo(&format!("metadata --format-version 1 --filter-platform {target}"));
    let metadata: serde_json::Value = serde_json::from_str(&metadata).expect("cargo prints JSON");

    let mut list = String::from("anygpu is built from these crates. Their licence texts follow.\n\n");
    let mut texts = BTreeMap::<String, Vec<String>>::new();
    for package in metadata["packages"].as_array().expect("cargo lists packages") {
        let field = |key: &str| package[key].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        if linked.lines().any(|line| line.starts_with(&name)) {
            list += &format!("{name}: {}\n", field("license"));
            let folder = Path::new(field("manifest_path")).with_file_name("");
            for file in files(&folder, &["licen", "copying", "copyright", "notice"]) {
                texts.entry(read(&file)).or_default().push(name.clone());
            }
        }
    }
    texts.iter().fold(list, |all, (text, names)| all + &format!("\n{}\n{}\n\n{text}", "=".repeat(80), names.join("\n")))
}

/// The files whose lower-cased names start with one of `prefixes`.
fn files(folder: &Path, prefixes: &[&str]) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let wanted = |name: String| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let matching = entries.filter(|entry| wanted(entry.file_name().to_string_lossy().to_lowercase()));
    matching.map(|entry| entry.path()).filter(|path| path.is_file()).collect()
}

fn read(path: &Path) -> String {
    let bytes = fs::read(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
    String::from_utf8_lossy(&bytes).into_owned()
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

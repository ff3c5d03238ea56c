//! Assembles the thin libraries from the API list, with the same C driver that links Rust programs.

#[path = "../hip/api.rs"]
mod api;

use std::collections::BTreeMap;
use std::process::Command;
use std::{env, fs};

const CORE: &str = "libanygpu_hip.so";

fn main() {
    println!("cargo::rerun-if-changed=../hip/api.tsv");
    println!("cargo::rustc-env=CORE={CORE}");
    env::set_current_dir(env::var("OUT_DIR").expect("cargo sets OUT_DIR")).expect("OUT_DIR exists");

    // The linker needs only the core's name and symbols, so a stand-in spares us a dependency on a cdylib.
    let tables = api::SONAMES.map(|soname| symbol(&api::table(soname), "object", ".quad 0"));
    link(CORE, &format!(".data\n{}", tables.concat()), &[]);

    for soname in api::SONAMES {
        let mut code = String::from(".text\n");
        let mut versions = BTreeMap::<_, String>::new();
        for (index, [name, version, ..]) in api::entries(soname).enumerate() {
            code += &symbol(name, "function", &jump(&api::table(soname), index * 8));
            *versions.entry(version).or_default() += &format!("{name}; ");
        }
        let script: String = versions.iter().map(|(version, names)| format!("{version} {{ {names}}};\n")).collect();
        fs::write("versions", script).expect("OUT_DIR is writable");
        link(
            &format!("libamdhip64.so.{soname}"),
            &code,
            &[CORE, "-Wl,--version-script=versions", "-Wl,-rpath,$ORIGIN"],
        );
    }
}

fn symbol(name: &str, kind: &str, body: &str) -> String {
    format!(".globl {name}\n.type {name}, %{kind}\n{name}:\n{body}\n.size {name}, . - {name}\n")
}

/// A tail call through a table, which touches no argument register.
fn jump(table: &str, offset: usize) -> String {
    match env::var("CARGO_CFG_TARGET_ARCH").expect("cargo names the target").as_str() {
        "x86_64" => format!("movq {table}@GOTPCREL(%rip), %r11\njmp *{offset}(%r11)"),
        "aarch64" => {
            format!("adrp x16, :got:{table}\nldr x16, [x16, :got_lo12:{table}]\nldr x16, [x16, {offset}]\nbr x16")
        }
        other => panic!("anygpu runs on x86_64 and aarch64, not on {other}"),
    }
}

fn link(name: &str, assembly: &str, arguments: &[&str]) {
    fs::write("library.s", assembly).expect("OUT_DIR is writable");
    let driver = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    let status = Command::new(&driver)
        .args(["-shared", "-nostdlib", "-Wl,-z,noexecstack", &format!("-Wl,-soname,{name}"), "-o", name, "library.s"])
        .args(arguments)
        .status()
        .unwrap_or_else(|error| panic!("cannot run {driver}: {error}"));
    assert!(status.success(), "{driver} could not link {name}");
}

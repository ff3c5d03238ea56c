//! Turns `api.tsv` into the tables that the thin libraries jump through.

mod api;

use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=api.tsv");
    // Streams' threads and the fork handler outlive any `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    let mut code = String::new();
    for soname in api::SONAMES {
        let (mut names, mut entries) = (Vec::new(), String::new());
        for (index, [name, _, _, handler]) in api::entries(soname).enumerate() {
            let handler = match handler {
                refusal if refusal.starts_with("refused: ") => "call::refuse".into(),
                module if !module.contains("::") => format!("{module}::{}", name.trim_end_matches("_spt")),
                path => path.into(),
            };
            entries += &format!("    entry::<{soname}, {index}, _, _>({handler}),\n");
            names.push(name);
        }
        let (table, count) = (api::table(soname), names.len());
        code += &format!("pub static NAMES_{soname}: [&str; {count}] = {names:?};\n");
        code += &format!("#[unsafe(no_mangle)]\npub static {table}: [Entry; {count}] = [\n{entries}];\n");
    }
    let out = env::var("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("tables.rs"), code).expect("OUT_DIR is writable");
}

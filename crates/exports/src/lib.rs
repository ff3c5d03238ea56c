//! Which of AMD's libraries anygpu replaces, and the lists of their calls, for build scripts to read.
//!
//! A list has a line for each symbol, in four columns that tabs separate. A line that starts with `#` is a comment.
//!
//! | column | holds |
//! |---|---|
//! | symbol | Its name |
//! | symbol version | Such as `hip_4.2`, or `-` for none |
//! | sonames | Those of the library's [`Library::versions`] that have it, separated by commas |
//! | handler | The path of a function; or a module, whose function of the symbol's name (less `_spt`) serves; or `refused: FEATURE`, for `call::refuse` |
#![forbid(unsafe_code)]

mod libraries;

use std::path::Path;
use std::{env, fs};

pub use libraries::{CORE, LIBRARIES, Library};

/// One line of a list.
pub struct Symbol {
    pub name: String,
    pub version: Option<String>,
    /// The path of the function that serves it.
    handler: String,
}

impl Library {
    /// What one soname exports, in the order of its table. Cargo is told to watch the list.
    pub fn symbols(&self, version: &str) -> Vec<Symbol> {
        // The build script's own crate is a neighbour of the list's.
        let path = Path::new(&variable("CARGO_MANIFEST_DIR")).join("..").join(self.list);
        println!("cargo::rerun-if-changed={}", path.display());
        let list = fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", self.list));
        let mut symbols = Vec::new();
        for line in list.lines().filter(|line| !line.starts_with('#')) {
            let [name, symbol_version, sonames, handler] = line.split('\t').collect::<Vec<_>>()[..] else {
                panic!("a line of {} must have four columns: {line}", self.list);
            };
            if sonames.split(',').any(|soname| soname == version) {
                let version = (symbol_version != "-").then(|| symbol_version.to_owned());
                symbols.push(Symbol { name: name.to_owned(), version, handler: handler_path(name, handler) });
            }
        }
        symbols
    }

    /// The core's exported array of function addresses for one soname.
    pub fn table(&self, version: &str) -> String {
        format!("ANYGPU_{}_{version}", self.name.replace('-', "_").to_uppercase())
    }

    /// The Rust code of one soname's table.
    fn table_code(&self, version: &str) -> String {
        let symbols = self.symbols(version);
        let names: Vec<_> = symbols.iter().map(|symbol| &symbol.name).collect();
        let entry = |(index, symbol): (usize, &Symbol)| {
            format!("    anygpu_abi::shim::entry::<Soname{version}, {index}, _, _>({}),\n", symbol.handler)
        };
        let entries: String = symbols.iter().enumerate().map(entry).collect();
        let table = self.table(version);
        let count = symbols.len();
        format!(
            "pub struct Soname{version};
impl anygpu_abi::call::Exports for Soname{version} {{
    fn table() -> &'static anygpu_abi::call::Table {{
        static TABLE: anygpu_abi::call::Table =
            anygpu_abi::call::Table {{ version: {version}, names: &{names:?}, entries: &{table} }};
        &TABLE
    }}
}}
#[unsafe(no_mangle)]
pub static {table}: [anygpu_abi::shim::Entry; {count}] = [\n{entries}];\n"
        )
    }
}

fn handler_path(symbol: &str, handler: &str) -> String {
    match handler {
        refusal if refusal.starts_with("refused: ") => "call::refuse".into(),
        module if !module.contains("::") => format!("{module}::{}", symbol.trim_end_matches("_spt")),
        path => path.into(),
    }
}

/// Writes the tables of the library with that name to `$OUT_DIR/NAME.rs`.
///
/// The crate includes that file in a module of its own, from which the handlers' paths resolve.
pub fn write_tables(name: &str) {
    let library = LIBRARIES.iter().find(|library| library.name == name).expect("the library is in LIBRARIES");
    let code: String = library.versions.iter().map(|version| library.table_code(version)).collect();
    fs::write(Path::new(&variable("OUT_DIR")).join(format!("{name}.rs")), code).expect("OUT_DIR is writable");
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

//! Reads `api.tsv`, for the build scripts of the core and of the thin libraries.

pub const SONAMES: [u32; 3] = [5, 6, 7];

/// The columns of one line: symbol, symbol version, sonames, handler.
pub type Entry = [&'static str; 4];

/// What one soname exports, in the order of its table in the core.
pub fn entries(soname: u32) -> impl Iterator<Item = Entry> {
    include_str!("api.tsv")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| Entry::try_from(line.split('\t').collect::<Vec<_>>()).expect("a line of api.tsv has four columns"))
        .filter(move |[_, _, sonames, _]| sonames.contains(&soname.to_string()))
}

/// The core's exported array of function addresses for one soname.
pub fn table(soname: u32) -> String {
    format!("ANYGPU_HIP_{soname}")
}

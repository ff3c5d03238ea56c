//! The form in which cards' names are compared.

pub const AMD_BRANDS: [&str; 3] = ["amd", "radeon", "instinct"];
pub const NVIDIA_BRANDS: [&str; 3] = ["nvidia", "geforce", "tesla"];
const FILLERS: [&str; 7] = ["(tm)", "(r)", "graphics", "series", "generation", "blackwell", "gpu"];

/// What is left of a name without its case, spacing and brands: `NVIDIA GeForce RTX 4090` gives `rtx4090`.
pub fn key(name: &str) -> String {
    let mut key = name.to_lowercase();
    key.retain(|c| c.is_alphanumeric() || matches!(c, '(' | ')'));
    for word in AMD_BRANDS.iter().chain(&NVIDIA_BRANDS).chain(&FILLERS).chain(&["(", ")"]) {
        key = key.replace(word, "");
    }
    // AMD's workstation cards go with and without their PRO.
    key.replace("prow", "w")
}

//! Names for machines that are fit for file names.

use std::path::{Path, PathBuf};

const LONGEST: usize = 64;

/// A different label for each `--gpu`.
pub fn for_each_of(gpus: &[String]) -> Vec<String> {
    let mut labels = Vec::new();
    for gpu in gpus {
        let plain = plain(gpu);
        let mut label = plain.clone();
        let mut number = 1;
        while labels.contains(&label) {
            number += 1;
            label = format!("{plain}_{number}");
        }
        labels.push(label);
    }
    labels
}

fn plain(gpu: &str) -> String {
    let path = Path::new(gpu);
    let name = path.file_stem().filter(|_| path.is_file()).map_or(gpu.into(), |stem| stem.to_string_lossy());
    let kept = |c: char| if c.is_ascii_alphanumeric() || matches!(c, '+' | '_') { c } else { '-' };
    let label: String = name.chars().map(kept).skip_while(|&c| c == '-').take(LONGEST).collect();
    if label.is_empty() { "machine".to_owned() } else { label }
}

/// `trace.json` becomes `trace.LABEL.json`.
pub fn added_to(path: &Path, label: &str) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".{label}"));
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}

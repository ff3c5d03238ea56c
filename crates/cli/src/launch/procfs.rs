//! What the kernel's files say of a process.

use std::fs;
use std::path::Path;

/// The number after `key`, in a file of `key number` lines.
pub fn field(path: impl AsRef<Path>, key: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    text.lines()
        .map(str::split_whitespace)
        .find_map(|mut words| (words.next()? == key).then(|| words.next()?.parse().ok())?)
}

fn status(process: u32, key: &str) -> Option<u64> {
    field(format!("/proc/{process}/status"), key)
}

/// The memory that a process has written and that no file backs.
pub fn touched_bytes(process: u32) -> Option<u64> {
    Some((status(process, "RssAnon:")? + status(process, "RssShmem:")?) << 10)
}

/// Whether this process is among its ancestors.
pub fn is_descendant(process: u32) -> bool {
    let parent = |process: &u32| status(*process, "PPid:").map(|id| id as u32);
    std::iter::successors(parent(&process), parent).any(|ancestor| ancestor == std::process::id())
}

//! What the kernel's files say of a process.

use std::collections::BTreeMap;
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

/// The parent of each process that has not ended.
pub fn parents_of_the_living() -> BTreeMap<u32, u32> {
    let with_parent = |entry: fs::DirEntry| {
        let process = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The state and the parent follow the name, which is in brackets and may hold any bytes.
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let is_zombie = fields.next()? == "Z";
        let parent = fields.next()?.parse().ok()?;
        (!is_zombie).then_some((process, parent))
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(with_parent).collect()
}

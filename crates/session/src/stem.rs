//! The names of a process's files in the folder of reports.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A path for this process's files. Process ids come round again, and survive an exec.
pub(crate) fn new_stem(folder: &Path) -> PathBuf {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    folder.join(format!("{}-{now}", std::process::id()))
}

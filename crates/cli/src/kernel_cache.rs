//! Keeps the folder of translated kernels within its size limit.
//!
//! Entries are plain files, and any of them may be removed at any time: a process that misses one translates again.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anygpu_device::{Size, env};
use anyhow::{Context, Result};

const DEFAULT_LIMIT: Size = Size(2 << 30);

pub struct KernelCache {
    pub folder: PathBuf,
    /// The most recently used first.
    entries: Vec<Entry>,
}

struct Entry {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
}

pub fn limit() -> anygpu_device::Result<Size> {
    let chosen = env::lookup(env::CACHE_LIMIT).filter(|limit| !limit.is_empty());
    chosen.map_or(Ok(DEFAULT_LIMIT), |limit| limit.parse()).map_err(|error| error.within(env::CACHE_LIMIT))
}

impl KernelCache {
    pub fn open() -> Result<Self> {
        let folder =
            env::kernel_cache_dir().context("there is no home folder for the cache\nhint: set XDG_CACHE_HOME")?;
        let mut entries = Vec::new();
        unless_gone(list(&folder, &mut entries)).with_context(|| format!("cannot read {}", folder.display()))?;
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
        Ok(Self { folder, entries })
    }

    pub fn files(&self) -> u64 {
        self.entries.len() as u64
    }

    pub fn bytes(&self) -> u64 {
        self.entries.iter().map(|entry| entry.bytes).sum()
    }

    /// Removes the least recently used entries until the rest fit. A limit of 0 removes even empty ones.
    pub fn prune(&mut self, limit: Size) -> Result<()> {
        let mut bytes = self.bytes();
        while let Some(oldest) = self.entries.pop_if(|_| bytes > limit.0 || limit.0 == 0) {
            unless_gone(fs::remove_file(&oldest.path))
                .with_context(|| format!("cannot remove {}", oldest.path.display()))?;
            bytes -= oldest.bytes;
        }
        Ok(())
    }
}

/// Links are listed, never followed.
fn list(folder: &Path, entries: &mut Vec<Entry>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        unless_gone(entry.metadata().and_then(|metadata| {
            if metadata.is_dir() {
                return list(&entry.path(), entries);
            }
            let used = metadata.modified()?.max(metadata.accessed()?);
            entries.push(Entry { path: entry.path(), bytes: metadata.len(), used });
            Ok(())
        }))?;
    }
    Ok(())
}

/// Another process may be pruning too.
fn unless_gone(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

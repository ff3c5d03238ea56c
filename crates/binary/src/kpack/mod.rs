//! AMD's kpack: a library's code is moved out into archives, one or more for each target, which are installed apart.
//!
//! The library keeps a [`Reference`] in its `.rocm_kpack_ref` section, and the wrapper of each of its bundles keeps that
//! bundle's number. The rules of the search are those of AMD's `rocm_kpack` library.

pub(crate) mod archive;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anygpu_device::env::Lookup;
use anygpu_device::printable;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use parking_lot::Mutex;
use serde::Deserialize;

use crate::{Code, Error, Span};
use archive::{Archive, Member};

/// In a search path it stands for a target.
const PLACEHOLDER: &str = "@GFXARCH@";
/// An index nests four deep, and the parser recurses.
const MAX_DEPTH: usize = 16;

/// The code of each bundle, by `FILE#BUNDLE`.
pub type PackedCodes = BTreeMap<String, BTreeSet<Code>>;

#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Reference {
    /// What the archives call the file.
    #[serde(rename = "kernel_name")]
    name: String,
    /// From the file's folder.
    #[serde(rename = "kpack_search_paths")]
    search_paths: Vec<String>,
}

/// One code object in an archive.
#[derive(Clone)]
pub(crate) struct Packed {
    path: PathBuf,
    archive: Arc<Archive>,
    pub member: Member,
}

fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, rmp_serde::decode::Error> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    reader.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut reader)
}

fn with_file<T>(path: &Path, read: impl FnOnce(Span) -> Result<T, Error>) -> Result<T, Error> {
    let read = || {
        let file = File::open(path)?;
        read(Span::new(&file, file.metadata()?.len()))
    };
    read().map_err(|cause| std::io::Error::other(format!("{}: {cause}", printable(&path.to_string_lossy()))).into())
}

/// A library has hundreds of bundles in one archive, so its index is read once.
fn open(path: &Path) -> Result<Arc<Archive>, Error> {
    static OPEN: Mutex<BTreeMap<PathBuf, Arc<Archive>>> = Mutex::new(BTreeMap::new());
    let mut open = OPEN.lock();
    if !open.contains_key(path) {
        open.insert(path.to_owned(), Arc::new(with_file(path, Archive::read)?));
    }
    Ok(open[path].clone())
}

/// The paths that a pattern stands for, from a folder.
fn expand(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let Some((before, after)) = pattern.split_once(PLACEHOLDER) else { return vec![folder.join(pattern)] };
    let (parent, prefix) = before.split_at(before.rfind('/').map_or(0, |slash| slash + 1));
    let (suffix, rest) = after.split_at(after.find('/').unwrap_or(after.len()));
    let parent = folder.join(parent);
    let names =
        parent.read_dir().into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let is_match = |name: &String| {
        let target = name.strip_prefix(prefix).and_then(|name| name.strip_suffix(suffix));
        target.is_some_and(|target| target.starts_with("gfx"))
    };
    let matches: BTreeSet<_> = names.filter(is_match).collect();
    matches.into_iter().map(|name| parent.join(name + rest)).collect()
}

impl Reference {
    /// The most that one takes.
    pub const MOST_BYTES: usize = 64 << 10;

    /// Reads the one at the start of `bytes`.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        parse(bytes).map_err(|why| Error::damaged("reference to kpack archives", why))
    }

    /// That of a Linux program or library, if it has one.
    pub fn of_file(file: &[u8]) -> Result<Option<Self>, Error> {
        let Ok(elf) = ElfFile64::<Endianness>::parse(file) else { return Ok(None) };
        let section = elf.section_by_name(".rocm_kpack_ref");
        section.map(|section| Self::parse(section.data().map_err(|why| Error::damaged("ELF file", why))?)).transpose()
    }

    /// The archives that exist, in the order of the search. `file` holds the reference, and is no symbolic link.
    fn archives(&self, file: &Path, env: Lookup) -> Vec<PathBuf> {
        let list = |name| -> Vec<PathBuf> {
            env(name).unwrap_or_default().split(':').filter(|path| !path.is_empty()).map(PathBuf::from).collect()
        };
        if env("ROCM_KPACK_DISABLE").is_some_and(|value| !value.is_empty() && !value.starts_with('0')) {
            return Vec::new();
        }
        let mut paths = list("ROCM_KPACK_PATH");
        if paths.is_empty() {
            paths = list("ROCM_KPACK_PATH_PREFIX");
            paths.extend(self.search_paths.iter().flat_map(|pattern| expand(&file.with_file_name(""), pattern)));
        }
        paths.retain(|path| path.is_file());
        paths
    }

    /// What the archives hold of one of the file's bundles.
    pub(crate) fn members(&self, file: &Path, number: u32, env: Lookup) -> Result<Vec<(Code, Packed)>, Error> {
        let (mut found, mut damage) = (Vec::new(), None);
        let paths = self.archives(file, env);
        for path in &paths {
            match open(path) {
                Ok(archive) => {
                    let packed =
                        |(code, member)| (code, Packed { path: path.clone(), archive: archive.clone(), member });
                    found.extend(archive.members(&format!("{}#{number}", self.name)).map(packed));
                }
                // As on AMD's runtime, another archive may serve.
                Err(error) => damage = damage.or(Some(error)),
            }
        }
        if paths.is_empty() {
            return Err(Error::NoArchive(printable(&self.search_paths.join(", ")).into_owned()));
        }
        if let Some(error) = damage.filter(|_| found.is_empty()) {
            return Err(error);
        }
        // The first that fits is chosen, and that must be the one that names the most features.
        found.sort_by_key(|(code, _)| std::cmp::Reverse(code.to_string().matches(':').count()));
        Ok(found)
    }

    /// What the archives hold, of this file and of others.
    pub fn installed(&self, file: &Path, env: Lookup) -> Result<PackedCodes, Error> {
        let mut all = PackedCodes::new();
        for path in self.archives(file, env) {
            merge(&mut all, &open(&path)?.codes());
        }
        Ok(all)
    }

    /// The number and the code of each of the file's bundles among `packed`.
    pub fn bundles_in<'a>(&self, packed: &'a PackedCodes) -> impl Iterator<Item = (u32, &'a BTreeSet<Code>)> {
        let number = |bundle: &str| bundle.strip_prefix(&self.name)?.strip_prefix('#')?.parse().ok();
        packed.iter().filter_map(move |(bundle, codes)| Some((number(bundle)?, codes)))
    }
}

pub fn merge(all: &mut PackedCodes, more: &PackedCodes) {
    for (bundle, codes) in more {
        all.entry(bundle.clone()).or_default().extend(codes.iter().cloned());
    }
}

impl Packed {
    pub fn extract(&self) -> Result<Vec<u8>, Error> {
        with_file(&self.path, |file| self.archive.extract(file, self.member))
    }
}

//! Keeps translations on disk. The cache never changes a result: whatever is wrong with an entry, it is a miss.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::marker::PhantomData;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use anygpu_translate::Footprint;
use parking_lot::RwLock;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::KernelSource;

/// Differs between any two versions of the code that makes or reads entries.
const FINGERPRINT: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("SOURCE_HASH"));

/// Whether the process is about to end. It is held for reading during each write.
static IS_CLOSED: RwLock<bool> = RwLock::new(false);

/// Names an entry of one type by all that it depends on, apart from the code that its [`Footprint`] vouches for.
pub struct Key<Entry>(u128, PhantomData<fn() -> Entry>);

impl<Entry> Key<Entry> {
    /// `variant` says what is made of the kernel.
    pub fn of(source: &KernelSource, variant: &str) -> Self {
        Self::new(source.own_hash(), variant)
    }

    /// `kernel` is the hash of its own code and description, and `variant` says what is made of it.
    pub fn new(kernel: u128, variant: &str) -> Self {
        let name = format!("{FINGERPRINT} {} {kernel} {variant}", std::any::type_name::<Entry>());
        Self(xxh3_128(name.as_bytes()), PhantomData)
    }

    fn path(&self) -> Option<PathBuf> {
        Some(folder()?.join(format!("{:032x}", self.0)))
    }

    /// Covers the key too, so that an entry under another's name is refused.
    fn checksum(&self, contents: &[u8]) -> [u8; 16] {
        let mut hasher = Xxh3::new();
        hasher.update(&self.0.to_le_bytes());
        hasher.update(contents);
        hasher.digest128().to_le_bytes()
    }
}

/// The entry, if it was made from code that this kernel has too.
pub fn get<Entry: DeserializeOwned>(key: &Key<Entry>, source: &KernelSource) -> Option<Entry> {
    let (footprint, entry) = decode(key, &read(&key.path()?).ok()?)?;
    footprint.matches(&source.object, source.metadata()).then_some(entry)
}

/// A full or read-only disk costs only the time of making the entry again.
pub fn put<Entry: Serialize>(key: &Key<Entry>, footprint: Footprint, entry: &Entry) {
    let is_closed = IS_CLOSED.read();
    if let Some(path) = key.path().filter(|_| !*is_closed) {
        write(path, &encode(key, &footprint, entry)).ok();
    }
}

/// Keeps bytes that depend on nothing but `input` and `recipe`, such as what a compiler made.
pub fn remember<E>(input: &[u8], recipe: &str, make: impl FnOnce() -> Result<Vec<u8>, E>) -> Result<Vec<u8>, E> {
    let key = Key::<Vec<u8>>::new(xxh3_128(input), recipe);
    if let Some((_, kept)) = key.path().and_then(|path| decode(&key, &read(&path).ok()?)) {
        return Ok(kept);
    }
    let made = make()?;
    put(&key, Footprint::default(), &made);
    Ok(made)
}

/// Waits for the writes under way and allows no more, so that the process's end leaves no draft behind.
pub fn close() {
    *IS_CLOSED.write() = true;
}

/// Entries are executed, so nobody else may have been able to write them.
fn is_private(metadata: &Metadata) -> bool {
    // SAFETY: this call has no preconditions.
    metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0
}

fn folder() -> Option<&'static PathBuf> {
    static FOLDER: OnceLock<Option<PathBuf>> = OnceLock::new();
    let open = || {
        let folder = anygpu_device::env::kernel_cache_dir()?;
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
        if !is_private(&folder.metadata().ok()?) {
            eprintln!(
                "anygpu: not using the cache in {}, since other users can write to it\n\
                 hint: make it yours with mode 700, or set XDG_CACHE_HOME",
                folder.display()
            );
            return None;
        }
        Some(folder)
    };
    FOLDER.get_or_init(open).as_ref()
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    if is_private(&file.metadata()?) {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

fn write(path: PathBuf, bytes: &[u8]) -> io::Result<()> {
    static WRITES: AtomicU64 = AtomicU64::new(0);
    let draft = path.with_extension(format!("{}-{}", std::process::id(), WRITES.fetch_add(1, Ordering::Relaxed)));
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    file.write_all(bytes).and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
}

/// The checksum, then MessagePack.
fn encode<Entry: Serialize>(key: &Key<Entry>, footprint: &Footprint, entry: &Entry) -> Vec<u8> {
    let contents = rmp_serde::to_vec(&(footprint, entry)).expect("entries hold only plain data");
    [&key.checksum(&contents), contents.as_slice()].concat()
}

fn decode<Entry: DeserializeOwned>(key: &Key<Entry>, bytes: &[u8]) -> Option<(Footprint, Entry)> {
    let (checksum, contents) = bytes.split_first_chunk()?;
    (*checksum == key.checksum(contents)).then(|| rmp_serde::from_slice(contents).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_reads_back_and_any_damage_is_a_miss() {
        let key = Key::new(1, "avx2");
        let entry = (640_u32, "text".to_owned());
        let bytes = encode(&key, &Footprint::default(), &entry);
        assert_eq!(decode(&key, &bytes), Some((Footprint::default(), entry)));
        assert_eq!(decode(&Key::<(u32, String)>::new(1, "avx512"), &bytes), None);
        assert_eq!(decode(&Key::<(u64, String)>::new(1, "avx2"), &bytes), None);
        for at in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[at] ^= 1;
            assert_eq!((decode(&key, &changed), decode(&key, &bytes[..at])), (None, None), "at byte {at}");
        }
    }
}

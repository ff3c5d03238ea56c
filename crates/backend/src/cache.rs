//! Keeps translations on disk. The cache never changes a result: whatever is wrong with an entry, it is a miss.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use anygpu_translate::{Stop, StopKind};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// A kernel as some back end runs it.
#[derive(Debug, PartialEq)]
pub struct Translation {
    pub code: Vec<u8>,
    /// The working memory that the code needs. For a card it is 1 if the dispatch must be in memory, else 0.
    pub frame_bytes: u64,
    pub stops: Vec<Stop>,
}

/// Names a translation by all that it depends on.
#[derive(Clone, Copy)]
pub struct Key(u128);

impl Key {
    /// `code` is the hash of the code object, and `variant` says what it is translated for.
    pub fn new(code: u128, kernel: &str, variant: &str) -> Self {
        Self(xxh3_128(format!("{} {code} {variant} {kernel}", anygpu_translate::FINGERPRINT).as_bytes()))
    }

    fn path(self) -> Option<PathBuf> {
        Some(folder()?.join(format!("{:032x}", self.0)))
    }

    /// Covers the key too, so that an entry under another's name is refused.
    fn checksum(self, contents: &[u8]) -> [u8; 16] {
        let mut hasher = Xxh3::new();
        hasher.update(&self.0.to_le_bytes());
        hasher.update(contents);
        hasher.digest128().to_le_bytes()
    }
}

pub fn get(key: Key) -> Option<Translation> {
    decode(key, &read(&key.path()?).ok()?)
}

pub fn get_or_translate<E>(key: Key, translate: impl FnOnce() -> Result<Translation, E>) -> Result<Translation, E> {
    if let Some(found) = get(key) {
        return Ok(found);
    }
    let made = translate()?;
    // A full or read-only disk costs only the time of translating again.
    key.path().map(|path| write(path, &encode(key, &made)));
    Ok(made)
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

/// The checksum, the frame's size, a line for each stop, a NUL, then the code.
fn encode(key: Key, translation: &Translation) -> Vec<u8> {
    let line = |stop: &Stop| format!("{}{}\n", if stop.kind == StopKind::Trap { 'T' } else { 'U' }, stop.message);
    let stops: String = translation.stops.iter().map(line).collect();
    let contents = [&translation.frame_bytes.to_le_bytes(), stops.as_bytes(), &[0], &translation.code].concat();
    [&key.checksum(&contents), contents.as_slice()].concat()
}

fn decode(key: Key, bytes: &[u8]) -> Option<Translation> {
    let (_, contents) =
        bytes.split_first_chunk().filter(|(checksum, contents)| **checksum == key.checksum(contents))?;
    let (frame_bytes, rest) = contents.split_first_chunk()?;
    let (stops, code) = rest.split_at(rest.iter().position(|&byte| byte == 0)?);
    let stop = |line: &str| {
        let (kind, message) = line.split_at_checked(1)?;
        Some(Stop {
            kind: if kind == "T" { StopKind::Trap } else { StopKind::Unsupported },
            message: message.to_owned(),
        })
    };
    let stops = str::from_utf8(stops).ok()?.lines().map(stop).collect::<Option<_>>()?;
    Some(Translation { code: code[1..].to_vec(), frame_bytes: u64::from_le_bytes(*frame_bytes), stops })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> (Key, Translation) {
        let stops =
            [StopKind::Trap, StopKind::Unsupported].map(|kind| Stop { kind, message: format!("{kind:?} here") });
        (
            Key::new(1, "kernel", "avx2"),
            Translation { code: vec![0, 1, 2, 0, 10], frame_bytes: 640, stops: stops.into() },
        )
    }

    #[test]
    fn an_entry_reads_back() {
        let (key, translation) = sample();
        assert_eq!(decode(key, &encode(key, &translation)), Some(translation));
    }

    #[test]
    fn any_damage_is_a_miss() {
        let (key, translation) = sample();
        let bytes = encode(key, &translation);
        assert_eq!(decode(Key::new(1, "kernel", "avx512"), &bytes), None);
        for at in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[at] ^= 1;
            assert_eq!((decode(key, &changed), decode(key, &bytes[..at])), (None, None), "at byte {at}");
        }
    }
}

//! Reservations that other processes map. Heaps stay anonymous until then: shared memory has no huge pages on most hosts.
//!
//! A reservation's whole pages go into a file of its own. A page that it has only part of gets a file too, which serves
//! any neighbour that is shared meanwhile.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::heaps::HUGE_PAGE;
use super::hidden::Hidden;
use super::mapping::{Mapping, NO_RESERVE, advise};
use super::moving::{Move, READ_WRITE, explain, map_file, protect, write_sparsely};
use crate::cpu::faults::Watch;
use crate::{Address, Attached, Result, Shared, new_shared_file};

/// How much is moved at a time, which bounds the memory that is held twice and the time that a writer waits.
const STRIDE: u64 = 32 << 20;

/// The pieces by their addresses. Its lock is held while one is made or dropped.
#[derive(Clone, Default)]
pub struct Shares(Arc<Mutex<HashMap<Address, Weak<Piece>>>>);

/// Whole pages that are in a file.
struct Piece {
    range: Range<Address>,
    file: File,
    /// Whether a neighbour's bytes are among them.
    is_edge: bool,
    hidden: Option<&'static Hidden>,
    _watch: Watch,
}

struct SharedReservation {
    shares: Shares,
    pieces: Vec<Arc<Piece>>,
    offset: u64,
}

impl Shares {
    /// Does `action` if no part of the range is in a file, and says whether it did. None moves to one meanwhile.
    pub fn unless_shared(&self, range: &Range<Address>, action: impl FnOnce()) -> bool {
        let pieces = self.0.lock();
        let overlaps = |piece: Arc<Piece>| piece.range.start < range.end && range.start < piece.range.end;
        let is_private = !pieces.values().filter_map(Weak::upgrade).any(overlaps);
        is_private.then(action).is_some()
    }

    /// `range` is a whole reservation, and `hidden` what holds it, if not a heap.
    pub fn share(&self, range: Range<Address>, hidden: Option<&'static Hidden>) -> Result<Box<dyn Shared>> {
        let page = rustix::param::page_size() as u64;
        let outer = range.start / page * page..range.end.next_multiple_of(page);
        let first_whole = range.start.next_multiple_of(page);
        let inner = first_whole..(range.end / page * page).max(first_whole);
        let parts = [(outer.start..inner.start, true), (inner.clone(), false), (inner.end..outer.end, true)];
        let mut shared = SharedReservation { shares: self.clone(), pieces: Vec::new(), offset: range.start % page };
        let mut known = self.0.lock();
        for (part, is_edge) in parts.into_iter().filter(|(part, _)| !part.is_empty()) {
            let piece = match known.get(&part.start).and_then(Weak::upgrade) {
                Some(piece) => piece,
                None => Arc::new(Piece::new(part, is_edge, hidden).map_err(explain)?),
            };
            known.insert(piece.range.start, Arc::downgrade(&piece));
            shared.pieces.push(piece);
        }
        drop(known);
        Ok(Box::new(shared))
    }
}

impl Piece {
    fn new(range: Range<Address>, is_edge: bool, hidden: Option<&'static Hidden>) -> io::Result<Self> {
        let file = new_shared_file(range.end - range.start)?;
        let watch = Watch::new();
        let start = if hidden.is_some() { Hidden::alias(range.start) } else { range.start };
        let end = start + (range.end - range.start);
        for first in (start..end).step_by(STRIDE as usize) {
            let stride = first..end.min(first + STRIDE);
            let _moving = Move::start();
            // SAFETY: the pages are device memory, and nobody can write them while they are read.
            unsafe {
                protect(&stride, libc::PROT_READ)?;
                let contents = std::slice::from_raw_parts(first as *const u8, (stride.end - first) as usize);
                let moved = write_sparsely(&file, first - start, contents)
                    .and_then(|()| map_file(&stride, READ_WRITE, &file, first - start));
                if let Err(error) = moved {
                    protect(&stride, READ_WRITE)?;
                    return Err(error);
                }
            }
        }
        if hidden.is_some() {
            // SAFETY: this is the program's view of the same memory.
            unsafe { map_file(&range, libc::PROT_NONE, &file, 0) }?;
        }
        Ok(Self { range, file, is_edge, hidden, _watch: watch })
    }

    /// Gives the page private memory with the same contents.
    fn take_back_edge(&self) -> io::Result<()> {
        let bytes = (self.range.end - self.range.start) as usize;
        let _moving = Move::start();
        // SAFETY: the page is device memory that nobody can write meanwhile, and the new one is ours until it moves.
        unsafe {
            let private = libc::mmap(std::ptr::null_mut(), bytes, READ_WRITE, NO_RESERVE, -1, 0);
            if private == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            protect(&self.range, libc::PROT_READ)?;
            private.cast::<u8>().copy_from_nonoverlapping(self.range.start as *const u8, bytes);
            libc::mremap(private, bytes, bytes, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, self.range.start);
            protect(&self.range, READ_WRITE)
        }
    }
}

/// If the host refuses, the file stays mapped, and serves as well.
impl Drop for Piece {
    fn drop(&mut self) {
        let bytes = self.range.end - self.range.start;
        if let Some(hidden) = self.hidden {
            hidden.map_again(&self.range);
        } else if self.is_edge {
            self.take_back_edge().ok();
        } else {
            // SAFETY: the pages are a reservation's, whose owner gives up its contents.
            unsafe {
                libc::mmap(self.range.start as _, bytes as usize, READ_WRITE, NO_RESERVE | libc::MAP_FIXED, -1, 0);
                if bytes >= HUGE_PAGE && bytes.is_multiple_of(HUGE_PAGE) {
                    advise(&self.range, libc::MADV_HUGEPAGE);
                }
            }
        }
    }
}

impl Shared for SharedReservation {
    fn files(&self) -> Vec<&File> {
        self.pieces.iter().map(|piece| &piece.file).collect()
    }

    fn offset(&self) -> u64 {
        self.offset
    }
}

impl Drop for SharedReservation {
    fn drop(&mut self) {
        let mut known = self.shares.0.lock();
        for piece in self.pieces.drain(..).filter_map(Arc::into_inner) {
            known.remove(&piece.range.start);
        }
    }
}

pub struct Attachment {
    mapping: Mapping,
    offset: u64,
}

impl Attachment {
    pub fn new(files: &[File], offset: u64) -> Result<Self> {
        let sizes: Vec<u64> =
            files.iter().map(|file| Ok(file.metadata()?.len())).collect::<io::Result<_>>().map_err(explain)?;
        let mapping = Mapping::new(sizes.iter().sum(), HUGE_PAGE, READ_WRITE)?;
        let mut start = mapping.usable.start;
        for (file, bytes) in files.iter().zip(sizes) {
            // SAFETY: the range lies in the new mapping.
            unsafe { map_file(&(start..start + bytes), READ_WRITE, file, 0) }.map_err(explain)?;
            start += bytes;
        }
        Ok(Self { mapping, offset })
    }
}

impl Attached for Attachment {
    fn address(&self) -> Address {
        self.mapping.usable.start + self.offset
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;
    use std::sync::atomic::{AtomicBool, AtomicU64};

    use super::*;
    use crate::Placement;
    use crate::cpu::memory::Heaps;

    fn word<'a>(address: Address) -> &'a AtomicU64 {
        // SAFETY: the tests pass aligned addresses of live mappings.
        unsafe { AtomicU64::from_ptr(address as _) }
    }

    #[test]
    fn a_neighbour_loses_no_write_and_an_importer_outlives_the_owner() {
        let (heaps, shares) = (Heaps::default(), Shares::default());
        let [neighbour, address] = [256, 20_000].map(|bytes| heaps.reserve(Placement::Device(0), bytes).unwrap());
        let is_over = AtomicBool::new(false);
        let _watch = Watch::new();
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| {
                let writes = std::iter::repeat_with(|| word(neighbour).fetch_add(1, Relaxed));
                writes.take_while(|_| !is_over.load(Relaxed)).count() as u64 + 1
            });
            for round in 1..200 {
                let places = [0, 10_000, 19_992];
                for place in places.iter() {
                    word(address + place).store(round, Relaxed);
                }
                let shared = shares.share(heaps.reservation(address), None).unwrap();
                let files: Vec<_> = shared.files().iter().map(|file| file.try_clone().unwrap()).collect();
                let view = Attachment::new(&files, shared.offset()).unwrap();
                for place in places.iter() {
                    word(address + place).fetch_add(round, Relaxed);
                }
                drop(shared);
                for place in places.iter() {
                    word(address + place).store(0, Relaxed);
                }
                assert_eq!(places.map(|place| word(view.address() + place).load(Relaxed)), [2 * round; 3]);
            }
            is_over.store(true, Relaxed);
            assert_eq!(writer.join().unwrap(), word(neighbour).load(Relaxed));
        });
    }
}

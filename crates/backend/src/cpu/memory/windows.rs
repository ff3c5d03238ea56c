//! Virtual memory management. Blocks are ranges of one sparse memory file, so a block can be mapped many times.
//! One that is exported moves to a file of its own.

use std::any::Any;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::mapping::{Mapping, NO_RESERVE, PAGE, os_error};
use super::moving::{Move, READ_WRITE, explain, map_file, protect, write_sparsely};
use crate::cpu::faults::Watch;
use crate::free_ranges::FreeRanges;
use crate::sharing::SEALS;
use crate::{Address, Block, Error, Protection, Result, Window, new_shared_file};

const FILE_BYTES: u64 = 1 << 46;

/// Where blocks are mapped, by address. Its lock is held while any of that changes.
static VIEWS: Mutex<BTreeMap<Address, View>> = Mutex::new(BTreeMap::new());

struct View {
    end: Address,
    protection: i32,
    backing: Arc<Mutex<Backing>>,
}

/// The file is opened for the first block.
#[derive(Default)]
pub struct Blocks(Mutex<Option<Arc<MemoryFile>>>);

struct MemoryFile {
    file: File,
    free: Mutex<FreeRanges>,
}

impl MemoryFile {
    fn new() -> Option<Self> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"anygpu".as_ptr(), libc::MFD_CLOEXEC) };
        // SAFETY: the descriptor is new, so nothing else owns it.
        let file = (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) })?;
        file.set_len(FILE_BYTES).ok()?;
        let mut free = FreeRanges::default();
        free.give(0..FILE_BYTES);
        Some(Self { file, free: Mutex::new(free) })
    }
}

impl Blocks {
    pub fn create(&self, bytes: u64) -> Result<CpuBlock> {
        let mut slot = self.0.lock();
        let file = match &*slot {
            Some(file) => file,
            None => slot.insert(Arc::new(MemoryFile::new().ok_or_else(|| os_error("open a file for", bytes))?)),
        };
        let start = file.free.lock().take(bytes);
        let start = start.ok_or_else(|| Error::OutOfMemory(format!("the host has no room for {bytes} more bytes")))?;
        Ok(CpuBlock::new(bytes, Backing::Range { file: file.clone(), start }))
    }
}

pub struct CpuBlock {
    bytes: u64,
    backing: Arc<Mutex<Backing>>,
}

enum Backing {
    Range {
        file: Arc<MemoryFile>,
        start: u64,
    },
    /// The watch is for the move that brought it here.
    Own {
        file: File,
        _watch: Option<Watch>,
    },
}

impl Block for CpuBlock {}

impl CpuBlock {
    fn new(bytes: u64, backing: Backing) -> Self {
        Self { bytes, backing: Arc::new(Mutex::new(backing)) }
    }

    pub fn of(block: &dyn Block) -> &Self {
        (block as &dyn Any).downcast_ref().expect("a process has one back end")
    }

    pub fn import(file: File) -> Option<(Box<dyn Block>, u64)> {
        let bytes = file.metadata().ok()?.len();
        let is_block = rustix::fs::fcntl_get_seals(&file).ok()?.contains(SEALS) && bytes > 0;
        is_block.then(|| (Box::new(Self::new(bytes, Backing::Own { file, _watch: None })) as _, bytes))
    }

    /// Maps the block from `offset` on.
    ///
    /// # Safety
    /// The addresses are device memory, where no Rust value lives.
    pub unsafe fn show(&self, addresses: &Range<Address>, protection: i32, offset: u64) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match &*self.backing.lock() {
                Backing::Range { file, start } => map_file(addresses, protection, &file.file, start + offset),
                Backing::Own { file, .. } => map_file(addresses, protection, file, offset),
            }
        }
    }

    pub fn export(&self) -> Result<File> {
        let views = VIEWS.lock();
        let mut backing = self.backing.lock();
        let (old, start) = match &*backing {
            Backing::Own { file, .. } => return file.try_clone().map_err(explain),
            Backing::Range { file, start } => (file.clone(), *start),
        };
        let file = new_shared_file(self.bytes).map_err(explain)?;
        let exported = file.try_clone().map_err(explain)?;
        let views: Vec<_> = views.iter().filter(|(_, view)| Arc::ptr_eq(&view.backing, &self.backing)).collect();
        let each_view = |action: &dyn Fn(&Range<Address>, i32) -> io::Result<()>| {
            views.iter().try_for_each(|&(&address, view)| action(&(address..view.end), view.protection))
        };
        let (watch, _moving) = (Watch::new(), Move::start());
        // SAFETY: the views lie in windows, and get the same contents and protection back.
        unsafe {
            let moved = each_view(&|addresses, protection| protect(addresses, protection & libc::PROT_READ))
                .and_then(|()| old.copy_to(start..start + self.bytes, &file))
                .and_then(|()| each_view(&|addresses, protection| map_file(addresses, protection, &file, 0)));
            if let Err(error) = moved {
                each_view(&|addresses, protection| map_file(addresses, protection, &old.file, start)).ok();
                return Err(explain(error));
            }
        }
        *backing = Backing::Own { file, _watch: Some(watch) };
        old.give_back(start..start + self.bytes);
        Ok(exported)
    }
}

impl MemoryFile {
    fn copy_to(&self, range: Range<u64>, to: &File) -> io::Result<()> {
        let mut buffer = vec![0; PAGE as usize];
        for position in range.clone().step_by(buffer.len()) {
            let chunk = &mut buffer[..(range.end - position).min(PAGE) as usize];
            self.file.read_exact_at(chunk, position)?;
            write_sparsely(to, position - range.start, chunk)?;
        }
        Ok(())
    }

    fn give_back(&self, Range { start, end }: Range<u64>) {
        let punch = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: the range of the file is a block's own.
        unsafe { libc::fallocate(self.file.as_raw_fd(), punch, start as i64, (end - start) as i64) };
        self.free.lock().give(start..end);
    }
}

impl Drop for CpuBlock {
    fn drop(&mut self) {
        if let Backing::Range { file, start } = &*self.backing.lock() {
            file.give_back(*start..start + self.bytes);
        }
    }
}

pub struct CpuWindow(Mapping);

impl CpuWindow {
    pub fn new(bytes: u64, alignment: u64) -> Result<Self> {
        Mapping::new(bytes, alignment.max(PAGE), libc::PROT_NONE).map(Self)
    }

    fn locate(&self, offsets: Range<u64>) -> Range<Address> {
        assert!(offsets.start <= offsets.end && offsets.end <= self.0.usable.end - self.base());
        self.base() + offsets.start..self.base() + offsets.end
    }
}

impl Drop for CpuWindow {
    fn drop(&mut self) {
        VIEWS.lock().extract_if(self.0.usable.clone(), |_, _| true).for_each(drop);
    }
}

impl Window for CpuWindow {
    fn base(&self) -> Address {
        self.0.usable.start
    }

    fn map(&self, offsets: Range<u64>, block: &dyn Block) -> Result<()> {
        let addresses = self.locate(offsets);
        let block = CpuBlock::of(block);
        let mut views = VIEWS.lock();
        // SAFETY: the range lies in this window, where no Rust value lives.
        unsafe { block.show(&addresses, libc::PROT_NONE, 0) }.map_err(|_| os_error("map", block.bytes))?;
        views.insert(
            addresses.start,
            View { end: addresses.end, protection: libc::PROT_NONE, backing: block.backing.clone() },
        );
        Ok(())
    }

    fn protect(&self, offsets: Range<u64>, access: &[(usize, Protection)]) -> Result<()> {
        // All devices share the process's page tables, so the widest access stands for each.
        let protection = match access.iter().map(|&(_, access)| access).max() {
            None | Some(Protection::None) => libc::PROT_NONE,
            Some(Protection::Read) => libc::PROT_READ,
            Some(Protection::ReadWrite) => READ_WRITE,
        };
        let addresses = self.locate(offsets);
        let mut views = VIEWS.lock();
        // SAFETY: the range lies in this window, where no Rust value lives.
        unsafe { protect(&addresses, protection) }.map_err(|_| os_error("protect", addresses.end - addresses.start))?;
        for (_, view) in views.range_mut(addresses) {
            view.protection = protection;
        }
        Ok(())
    }

    fn unmap(&self, offsets: Range<u64>) -> Result<()> {
        let Range { start, end } = self.locate(offsets);
        let mut views = VIEWS.lock();
        views.extract_if(start..end, |_, _| true).for_each(drop);
        let flags = NO_RESERVE | libc::MAP_FIXED;
        // SAFETY: the range lies in this window, where no Rust value lives.
        let mapped = unsafe { libc::mmap(start as _, (end - start) as usize, libc::PROT_NONE, flags, -1, 0) };
        if mapped as Address == start { Ok(()) } else { Err(os_error("unmap", end - start)) }
    }
}

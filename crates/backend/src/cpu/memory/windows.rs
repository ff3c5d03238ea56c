//! Virtual memory management. Blocks are ranges of one sparse memory file, so a block can be mapped many times.

use std::any::Any;
use std::fs::File;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::{Arc, Mutex};

use super::mapping::{Mapping, NO_RESERVE, PAGE, os_error};
use crate::free_ranges::FreeRanges;
use crate::{Access, Address, Block, Error, Result, Window, locked};

const FILE_BYTES: u64 = 1 << 46;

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
        let mut slot = locked(&self.0);
        let file = match &*slot {
            Some(file) => file,
            None => slot.insert(Arc::new(MemoryFile::new().ok_or_else(|| os_error("open a file for", bytes))?)),
        };
        let start = locked(&file.free).take(bytes);
        let start = start.ok_or_else(|| Error::OutOfMemory(format!("the host has no room for {bytes} more bytes")))?;
        Ok(CpuBlock { file: file.clone(), range: start..start + bytes })
    }
}

pub struct CpuBlock {
    file: Arc<MemoryFile>,
    range: Range<u64>,
}

impl Block for CpuBlock {}

impl Drop for CpuBlock {
    fn drop(&mut self) {
        let Range { start, end } = self.range;
        let punch = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: the range of the file is this block's own.
        unsafe { libc::fallocate(self.file.file.as_raw_fd(), punch, start as i64, (end - start) as i64) };
        locked(&self.file.free).give(start..end);
    }
}

pub struct CpuWindow(Mapping);

impl CpuWindow {
    pub fn new(bytes: u64, alignment: u64) -> Result<Self> {
        Mapping::new(bytes, alignment.max(PAGE), libc::PROT_NONE).map(Self)
    }

    fn locate(&self, offsets: Range<u64>) -> (*mut libc::c_void, usize) {
        assert!(offsets.start <= offsets.end && offsets.end <= self.0.usable.end - self.base());
        ((self.base() + offsets.start) as _, (offsets.end - offsets.start) as usize)
    }

    fn replace(&self, offsets: Range<u64>, flags: i32, descriptor: i32, position: u64) -> Result<()> {
        let (start, bytes) = self.locate(offsets);
        let flags = flags | libc::MAP_FIXED;
        // SAFETY: the range lies in this window, where no Rust value lives.
        let mapped = unsafe { libc::mmap(start, bytes, libc::PROT_NONE, flags, descriptor, position as i64) };
        if mapped == start { Ok(()) } else { Err(os_error("map", bytes as u64)) }
    }
}

impl Window for CpuWindow {
    fn base(&self) -> Address {
        self.0.usable.start
    }

    fn map(&self, offsets: Range<u64>, block: &dyn Block) -> Result<()> {
        let block: &CpuBlock = (block as &dyn Any).downcast_ref().expect("a process has one back end");
        self.replace(offsets, libc::MAP_SHARED, block.file.file.as_raw_fd(), block.range.start)
    }

    fn protect(&self, offsets: Range<u64>, access: &[(usize, Access)]) -> Result<()> {
        // All devices share the process's page tables, so the widest access stands for each.
        let protection = match access.iter().map(|&(_, access)| access).max() {
            None | Some(Access::None) => libc::PROT_NONE,
            Some(Access::Read) => libc::PROT_READ,
            Some(Access::ReadWrite) => libc::PROT_READ | libc::PROT_WRITE,
        };
        let (start, bytes) = self.locate(offsets);
        // SAFETY: the range lies in this window, where no Rust value lives.
        let status = unsafe { libc::mprotect(start, bytes, protection) };
        if status == 0 { Ok(()) } else { Err(os_error("protect", bytes as u64)) }
    }

    fn unmap(&self, offsets: Range<u64>) -> Result<()> {
        self.replace(offsets, NO_RESERVE, -1, 0)
    }
}

//! Address space from the operating system, with no memory promised for it.

use std::ops::Range;
use std::{io, ptr};

use crate::{Address, Error, Result};

/// The largest page size of any host. Ranges that the kernel must act on are multiples of it.
pub const PAGE: u64 = 64 << 10;

pub const NO_RESERVE: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// An aligned range with a page or more of mapped slack on both sides, so that a wide load may overrun it.
pub struct Mapping {
    whole: Range<Address>,
    pub usable: Range<Address>,
}

impl Mapping {
    pub fn new(bytes: u64, alignment: u64, protection: i32) -> Result<Self> {
        let length = bytes.saturating_add(alignment).saturating_add(2 * PAGE);
        // SAFETY: a new mapping at an address of the kernel's choosing disturbs nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), length as usize, protection, NO_RESERVE, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(os_error("reserve addresses for", bytes));
        }
        let start = start as Address;
        let base = (start + PAGE).next_multiple_of(alignment);
        Ok(Self { whole: start..start + length, usable: base..base + bytes })
    }

    pub fn prefer_huge_pages(&self) {
        // SAFETY: the advice changes no contents. A kernel without huge pages refuses it, which is fine.
        unsafe { advise(&self.usable, libc::MADV_HUGEPAGE) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping's own.
        unsafe { libc::munmap(self.whole.start as _, (self.whole.end - self.whole.start) as usize) };
    }
}

/// Gives the whole pages of a range back to the operating system. They stay mapped, and read as zero.
///
/// # Safety
/// The range lies in a [`Mapping`], and nobody needs its contents.
pub unsafe fn discard(range: &Range<Address>) {
    let pages = range.start.next_multiple_of(PAGE)..range.end / PAGE * PAGE;
    if !pages.is_empty() {
        // SAFETY: the caller gives up the contents.
        unsafe { advise(&pages, libc::MADV_DONTNEED) };
    }
}

/// # Safety
/// As for [`discard`].
pub unsafe fn zero(range: &Range<Address>) {
    let first = range.start.next_multiple_of(PAGE).min(range.end);
    // SAFETY: the caller gives up the contents.
    unsafe {
        discard(range);
        for edge in [range.start..first, (range.end / PAGE * PAGE).max(first)..range.end] {
            (edge.start as *mut u8).write_bytes(0, (edge.end - edge.start) as usize);
        }
    }
}

/// Whether the process can read there.
pub fn is_mapped(address: Address) -> bool {
    let mut byte = 0_u8;
    let [to, from] = [&raw mut byte, address as _].map(|at| libc::iovec { iov_base: at.cast(), iov_len: 1 });
    // SAFETY: the kernel checks the address, and writes only the one byte.
    let read = unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) };
    read == 1 || io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}

/// # Safety
/// The caller answers for the advice's effect.
pub unsafe fn advise(range: &Range<Address>, advice: i32) {
    // SAFETY: the caller answers for the advice's effect.
    unsafe { libc::madvise(range.start as _, (range.end - range.start) as usize, advice) };
}

/// Describes the failure of the system call just made.
pub fn os_error(action: &str, bytes: u64) -> Error {
    let cause = io::Error::last_os_error();
    Error::OutOfMemory(format!("the host could not {action} {bytes} bytes of device memory: {cause}"))
}

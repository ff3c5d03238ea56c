//! Address space from the operating system, with no memory promised for it.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Address, Error, Result};

/// The largest page size of any host. Ranges that the kernel must act on are multiples of it.
pub const PAGE: u64 = 64 << 10;

pub const NO_RESERVE: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// Where mappings must end. AArch64 offers addresses up to 2^48, and the highest first. But gfx12 code extends its
/// program counter's sign from bit 47, and flat accesses take the slow way near the apertures, which begin at 2^48.
const ADDRESS_LIMIT: Address = 1 << 47;

/// An aligned range with a page or more of mapped slack on both sides, so that a wide load may overrun it.
pub struct Mapping {
    whole: Range<Address>,
    pub usable: Range<Address>,
}

impl Mapping {
    pub fn new(bytes: u64, alignment: u64, protection: i32) -> Result<Self> {
        let length = bytes.saturating_add(alignment).saturating_add(2 * PAGE);
        let start = map_below(ADDRESS_LIMIT, length, protection)
            .map_err(|cause| out_of_memory("reserve addresses for", bytes, cause))?;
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

/// Takes the kernel's choice if that is low enough. Otherwise it suggests places: below the last one that served, in
/// growing steps, and from the top again when the bottom is reached.
fn map_below(limit: Address, length: u64, protection: i32) -> io::Result<Address> {
    const MOST_TRIES: usize = 1000;
    static LAST: AtomicU64 = AtomicU64::new(0);
    let span = length.checked_next_multiple_of(PAGE).unwrap_or(length);
    let (mut hint, mut step) = (0, span);
    for _ in 0..MOST_TRIES {
        // SAFETY: without `MAP_FIXED`, a new mapping disturbs nothing.
        let start = unsafe { libc::mmap(hint as _, length as usize, protection, NO_RESERVE, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        if start as Address + length <= limit {
            LAST.store(start as Address, Relaxed);
            return Ok(start as Address);
        }
        // SAFETY: it is the mapping just made.
        unsafe { libc::munmap(start, length as usize) };
        let above = if hint == 0 { LAST.load(Relaxed).min(limit) } else { hint };
        // The lowest addresses are left alone, so that a null pointer with an index still faults.
        hint = above.checked_sub(step).filter(|&lower| lower >= limit / 64).unwrap_or(limit.saturating_sub(span));
        step = step.saturating_mul(2).min(limit / 256);
    }
    Err(io::Error::from_raw_os_error(libc::ENOMEM))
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

pub fn host_page() -> u64 {
    // SAFETY: it only asks.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// Gives back every page that it can, and touches no other.
///
/// # Safety
/// As for [`discard`].
pub unsafe fn zero(range: &Range<Address>) {
    let page = host_page();
    let first = range.start.next_multiple_of(page).min(range.end);
    let last = (range.end / page * page).max(first);
    // SAFETY: the caller gives up the contents.
    unsafe {
        advise(&(first..last), libc::MADV_DONTNEED);
        for edge in [range.start..first, last..range.end] {
            (edge.start as *mut u8).write_bytes(0, (edge.end - edge.start) as usize);
        }
    }
}

/// The parts of a range that lie in pages that have memory.
pub fn resident(range: &Range<Address>) -> Vec<Range<Address>> {
    const PAGES_AT_ONCE: u64 = 1 << 16;
    let (page, mut parts) = (host_page(), Vec::<Range<Address>>::new());
    for start in (range.start / page * page..range.end).step_by((PAGES_AT_ONCE * page) as usize) {
        let mut flags = vec![0_u8; (range.end - start).div_ceil(page).min(PAGES_AT_ONCE) as usize];
        // SAFETY: there is a flag for each page.
        unsafe { libc::mincore(start as _, flags.len() * page as usize, flags.as_mut_ptr()) };
        for (index, _) in flags.iter().enumerate().filter(|(_, flag)| *flag & 1 == 1) {
            let first = start + index as u64 * page;
            let part = first.max(range.start)..(first + page).min(range.end);
            match parts.last_mut().filter(|last| last.end == part.start) {
                Some(last) => last.end = part.end,
                None => parts.push(part),
            }
        }
    }
    parts
}

/// Whether the process can read there.
pub fn is_mapped(address: Address) -> bool {
    read(address, &mut [0]) || io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}

/// Says whether it could fill the buffer. It never faults.
pub fn read(address: Address, buffer: &mut [u8]) -> bool {
    let iov_len = buffer.len();
    let [to, from] = [buffer.as_mut_ptr(), address as _].map(|at| libc::iovec { iov_base: at.cast(), iov_len });
    // SAFETY: the kernel checks the address, and writes only the buffer.
    unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) == iov_len as isize }
}

/// # Safety
/// The caller answers for the advice's effect.
pub unsafe fn advise(range: &Range<Address>, advice: i32) {
    // SAFETY: the caller answers for the advice's effect.
    unsafe { libc::madvise(range.start as _, (range.end - range.start) as usize, advice) };
}

/// Describes the failure of the system call just made.
pub fn os_error(action: &str, bytes: u64) -> Error {
    out_of_memory(action, bytes, io::Error::last_os_error())
}

fn out_of_memory(action: &str, bytes: u64, cause: io::Error) -> Error {
    Error::OutOfMemory(format!("the host could not {action} {bytes} bytes of device memory: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With a limit that x86-64's own choices pass too.
    #[test]
    fn mappings_stay_below_a_limit_while_addresses_are_reused() {
        const LIMIT: Address = 1 << 38;
        let map = |length| {
            let start = map_below(LIMIT, length, libc::PROT_NONE).unwrap();
            assert!(start + length <= LIMIT);
            Mapping { whole: start..start + length, usable: start..start }
        };
        let _kept = [map(LIMIT / 4), map(PAGE + 1)];
        for _ in 0..50 {
            let _passing = [map(LIMIT / 8), map(PAGE)];
        }
        assert!(map_below(LIMIT, LIMIT, libc::PROT_NONE).is_err());
    }
}

//! Replaces the pages behind addresses that other threads may be writing.
//!
//! The range is made read-only, copied, and mapped anew. A thread that writes it meanwhile faults, waits in the handler
//! and tries again, so no write is lost and no kernel need be paused.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::{Mutex, MutexGuard};

use super::mapping::advise;
use crate::cpu::faults::Cause;
use crate::{Address, Error};

pub const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

/// Counts the starts and ends of moves, so it is odd during one.
static PHASE: AtomicU64 = AtomicU64::new(0);

/// Makes faults wait. Whoever starts one keeps a [`crate::cpu::faults::Watch`] for as long as the memory is in use,
/// since a thread may get its signal much later.
pub struct Move {
    _only_one: MutexGuard<'static, ()>,
}

impl Move {
    pub fn start() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        Cause::Move.remedy_with(|_| Self::may_explain_fault());
        let turn = TURN.lock();
        PHASE.fetch_add(1, SeqCst);
        Self { _only_one: turn }
    }

    /// For the fault handler: waits for any move, and says whether one may be the cause. A fault that has another cause
    /// happens again at once, and then gets `false`.
    fn may_explain_fault() -> bool {
        thread_local!(static PHASE_AT_LAST_FAULT: Cell<u64> = const { Cell::new(0) });
        let mut phase = PHASE.load(SeqCst);
        while phase % 2 == 1 {
            std::thread::sleep(std::time::Duration::from_micros(50));
            phase = PHASE.load(SeqCst);
        }
        phase != 0 && PHASE_AT_LAST_FAULT.replace(phase) != phase
    }
}

impl Drop for Move {
    fn drop(&mut self) {
        PHASE.fetch_add(1, SeqCst);
    }
}

/// Writes `contents` to a file of zeros, where a page that stays untouched costs nothing.
pub fn write_sparsely(file: &File, position: u64, contents: &[u8]) -> io::Result<()> {
    static ZEROS: [u8; 64 << 10] = [0; _];
    for (index, chunk) in contents.chunks(ZEROS.len()).enumerate().filter(|(_, chunk)| *chunk != &ZEROS[..chunk.len()])
    {
        std::os::unix::fs::FileExt::write_all_at(file, chunk, position + (index * ZEROS.len()) as u64)?;
    }
    Ok(())
}

/// # Safety
/// The range is device memory, where no Rust value lives.
pub unsafe fn protect(range: &Range<Address>, protection: i32) -> io::Result<()> {
    // SAFETY: the caller's promise.
    let status = unsafe { libc::mprotect(range.start as _, (range.end - range.start) as usize, protection) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Shows a file at a range, in place of what was there. As on a card, a forked child does not get it.
///
/// # Safety
/// As for [`protect`].
pub unsafe fn map_file(range: &Range<Address>, protection: i32, file: &File, position: u64) -> io::Result<()> {
    let bytes = (range.end - range.start) as usize;
    let flags = libc::MAP_SHARED | libc::MAP_FIXED;
    // SAFETY: the caller's promise, and the advice changes no contents.
    unsafe {
        if libc::mmap(range.start as _, bytes, protection, flags, file.as_raw_fd(), position as i64) == libc::MAP_FAILED
        {
            return Err(io::Error::last_os_error());
        }
        advise(range, libc::MADV_DONTFORK);
    }
    Ok(())
}

pub fn explain(cause: io::Error) -> Error {
    let is_out_of_files = cause.raw_os_error() == Some(libc::EMFILE);
    let hint =
        if is_out_of_files { "\nhint: each shared allocation takes an open file; raise `ulimit -n`" } else { "" };
    Error::OutOfMemory(format!("the host could not share device memory between processes: {cause}{hint}"))
}

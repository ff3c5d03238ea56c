//! The hidden arguments that HIP supplies, and not the back end: a buffer for `printf`, and the record of a launch on
//! several devices.

use anygpu_backend::{self as backend, Launch, Queue};
use anygpu_binary::Kernel;

use crate::{Address, Extent, Pitched};

const PRINTF_BUFFER: &str = "hidden_printf_buffer";
pub(super) const GRID_RECORD: &str = "hidden_multigrid_sync_arg";

pub(super) fn slot(kernel: &Kernel, kind: &str) -> Option<usize> {
    let found = kernel.arguments.iter().find(|argument| argument.kind == kind && argument.size == 8);
    found.map(|argument| argument.offset as usize)
}

pub(super) fn printf_slot(kernel: &Kernel) -> Option<usize> {
    slot(kernel, PRINTF_BUFFER)
}

/// A program's buffer of arguments may run on into them.
pub(super) fn clear(kernel: &Kernel, arguments: &mut [u8]) {
    for slot in [PRINTF_BUFFER, GRID_RECORD].into_iter().filter_map(|kind| slot(kernel, kind)) {
        for byte in arguments.iter_mut().skip(slot).take(8) {
            *byte = 0;
        }
    }
}

pub(super) fn with_argument(launch: &Launch, slot: usize, value: Address) -> Launch {
    let mut launch = launch.clone();
    launch.arguments.resize(launch.arguments.len().max(slot + 8), 0);
    launch.arguments[slot..slot + 8].copy_from_slice(&value.to_le_bytes());
    launch
}

/// # Safety
/// Each side is that many bytes of a reservation, or of the caller's own memory.
pub(super) unsafe fn copy(queue: &mut dyn Queue, to: Address, from: Address, bytes: usize) -> backend::Result<()> {
    // SAFETY: the caller's promise, and the queue is finished here.
    unsafe { queue.copy(Pitched::linear(to), Pitched::linear(from), Extent::linear(bytes as u64)) }.and(queue.finish())
}

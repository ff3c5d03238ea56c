//! The buffer of a kernel that was built with `-mprintf-kind=buffered`.

use anygpu_backend::{self as backend, Placement, Queue};

use super::KernelLaunch;
use super::hidden::{copy, with_argument};
use crate::memory::Reservation;
use crate::{Address, diagnostics};

/// As on AMD's runtime. It starts with the bytes used and the bytes there are, in 32 bits each.
const PRINTF_BYTES: u32 = 4 << 20;
const PRINTF_HEADER_BYTES: u32 = 8;
/// With less room than this left, a call has most likely found none.
const NEARLY_FULL: u32 = 1024;

impl KernelLaunch {
    /// Starts the kernel. One that prints into a buffer is waited for, and its text is printed.
    pub(crate) fn run(&self, queue: &mut dyn Queue) -> backend::Result<()> {
        let Some(slot) = self.function.printf_slot else { return queue.launch(&self.launch) };
        let device = &self.function.device;
        let room = PRINTF_BYTES - PRINTF_HEADER_BYTES;
        let address = device.platform.backend.reserve(Placement::Device(device.index), PRINTF_BYTES.into())?;
        let buffer = Reservation::adopt(&device.platform, address);
        buffer.commit()?;
        let mut header = [0, room];
        // SAFETY: every range lies in the buffer, or is the whole of a local.
        unsafe {
            copy(queue, address, header.as_ptr() as Address, size_of_val(&header))?;
            let outcome = queue.launch(&with_argument(&self.launch, slot, address)).and(queue.finish());
            // A failed `assert` has printed why.
            let printed = copy(queue, header.as_mut_ptr() as Address, address, size_of_val(&header)).and_then(|()| {
                let mut records = vec![0; header[0].min(room) as usize];
                copy(queue, records.as_mut_ptr() as Address, address + u64::from(PRINTF_HEADER_BYTES), records.len())?;
                backend::print_buffered(&records, &self.function.code);
                Ok(())
            });
            if header[0] > room - NEARLY_FULL {
                diagnostics::say(
                    "a kernel filled its 4 MiB for buffered printf; as on a card, later calls print nothing",
                );
            }
            outcome.and(printed)
        }
    }
}

//! The hidden arguments that HIP supplies, and not the back end: a buffer for `printf`, and the record of a launch on
//! several devices. Their layouts are those of AMD's device library.

use std::sync::Arc;

use anygpu_backend::{self as backend, Launch, Placement, Queue};
use anygpu_binary::Kernel;

use super::KernelLaunch;
use crate::memory::Reservation;
use crate::{Address, Extent, Pitched, Result, Runtime, diagnostics};

const PRINTF_BUFFER: &str = "hidden_printf_buffer";
const GRID_RECORD: &str = "hidden_multigrid_sync_arg";
/// As on AMD's runtime. It starts with the bytes used and the bytes there are, in 32 bits each.
const PRINTF_BYTES: u32 = 4 << 20;
const PRINTF_HEADER_BYTES: u32 = 8;
/// With less room than this left, a call has most likely found none.
const NEARLY_FULL: u32 = 1024;

/// What each grid of a launch on several devices knows of the whole.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct GridRecord {
    barrier_of_all: Address,
    grid: u32,
    grids: u32,
    threads_before: u64,
    threads_in_all: u64,
    own_barrier: u64,
    workgroups: u64,
    padding: [u64; 2],
}

fn slot(kernel: &Kernel, kind: &str) -> Option<usize> {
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

fn with_argument(launch: &Launch, slot: usize, value: Address) -> Launch {
    let mut launch = launch.clone();
    launch.arguments.resize(launch.arguments.len().max(slot + 8), 0);
    launch.arguments[slot..slot + 8].copy_from_slice(&value.to_le_bytes());
    launch
}

/// # Safety
/// Each side is that many bytes of a reservation, or of the caller's own memory.
unsafe fn copy(queue: &mut dyn Queue, to: Address, from: Address, bytes: usize) -> backend::Result<()> {
    // SAFETY: the caller's promise, and the queue is finished here.
    unsafe { queue.copy(Pitched::linear(to), Pitched::linear(from), Extent::linear(bytes as u64)) }.and(queue.finish())
}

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

impl Runtime {
    /// Makes cooperative launches, each for another device, the grids of one group.
    pub fn join_grids(&self, launches: &[Arc<KernelLaunch>]) -> Result<Vec<Arc<KernelLaunch>>> {
        let device = self.current_device();
        if !device.joins_grids() {
            return Err(self.diagnostics().refuse("a cooperative launch on several devices with --backend cuda"));
        }
        // The first record's place holds the barrier of all.
        let mut records = vec![GridRecord::default(); launches.len() + 1];
        let memory = Arc::new(Reservation::committed(device, Placement::Host, size_of_val(&*records) as u64)?);
        let threads = |one: &Arc<KernelLaunch>| one.launch.grid.iter().product::<u64>();
        let mut joined = Vec::new();
        for (grid, one) in launches.iter().enumerate() {
            records[grid + 1] = GridRecord {
                barrier_of_all: memory.address,
                grid: grid as u32,
                grids: launches.len() as u32,
                threads_before: launches[..grid].iter().map(threads).sum(),
                threads_in_all: launches.iter().map(threads).sum(),
                workgroups: one.grid_blocks().map(u64::from).iter().product(),
                ..GridRecord::default()
            };
            let record = memory.address + ((grid + 1) * size_of::<GridRecord>()) as u64;
            let slot = slot(one.function.kernel(), GRID_RECORD);
            let launch = slot.map_or_else(|| one.launch.clone(), |slot| with_argument(&one.launch, slot, record));
            joined.push(Arc::new(KernelLaunch { launch, group: Some(memory.clone()), ..KernelLaunch::clone(one) }));
        }
        // SAFETY: the memory is as large as the records.
        device.with_queue(|queue| unsafe {
            copy(queue, memory.address, records.as_ptr() as Address, size_of_val(&*records))
        })?;
        Ok(joined)
    }
}

impl crate::Device {
    /// Whether it takes part in cooperative launches on several devices. Those that share a real card could not be sure
    /// to run at once.
    pub fn joins_grids(&self) -> bool {
        !self.platform.has_markers
    }
}

//! A cooperative launch on several devices. Its records are laid out as AMD's device library has them.

use std::sync::Arc;

use super::KernelLaunch;
use super::hidden::{GRID_RECORD, copy, slot, with_argument};
use crate::memory::Reservation;
use crate::{Address, Device, Result};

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

/// The first record's place holds the barrier of all.
pub(crate) fn records_bytes(grids: usize) -> u64 {
    ((grids + 1) * size_of::<GridRecord>()) as u64
}

/// Has `device` write the records to `memory`, and gives launches that point at them.
///
/// # Safety
/// `memory` has [`records_bytes`] for that many launches.
pub(crate) unsafe fn join_grids(
    launches: &[Arc<KernelLaunch>],
    device: &Device,
    memory: Arc<Reservation>,
) -> Result<Vec<Arc<KernelLaunch>>> {
    let mut records = vec![GridRecord::default(); launches.len() + 1];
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
    // SAFETY: the caller's promise.
    device.with_queue(|queue| unsafe {
        copy(queue, memory.address, records.as_ptr() as Address, size_of_val(&*records))
    })?;
    Ok(joined)
}

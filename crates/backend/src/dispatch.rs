//! Fills the memory that tells a kernel about its launch, as [`layout`] arranges it.
//!
//! The hidden arguments are those of LLVM's AMDGPU user guide.

use anygpu_binary::{CodeObject, Kernel, demangle};
use anygpu_device::printable;
use anygpu_translate::dispatch_layout as layout;
use anygpu_translate::ir::{PRIVATE_APERTURE, SHARED_APERTURE};

use crate::services::Endpoints;
use crate::{Error, LOAD_SLACK, Launch, Result};

/// HIP dispatches every grid in three dimensions, however flat it is.
const DIMENSIONS: u64 = 3;
const WALL_CLOCK_MHZ: u64 = 100;

/// The upper halves of the flat addresses of shared and private memory, which a queue tells its kernels.
pub const QUEUE_APERTURES: [u32; 2] = [SHARED_APERTURE as u32, PRIVATE_APERTURE as u32];

/// A dispatch as a program wrote it into an HSA queue.
#[derive(Clone)]
pub struct Packet {
    pub bytes: [u8; layout::PACKET_BYTES],
    /// The `hsa_queue_t` that it was written to.
    pub queue: [u8; 40],
    /// How many packets were written to that queue before it.
    pub index: u64,
}

/// Each workgroup's shared memory, in bytes.
pub fn shared_bytes(launch: &Launch, kernel: &Kernel) -> u32 {
    kernel.shared_bytes.saturating_add(launch.dynamic_shared_bytes)
}

/// That, as hardware rounds it up. Accesses are out of range only past this.
pub fn allocated_shared_bytes(launch: &Launch, code: &CodeObject) -> u32 {
    anygpu_translate::shared_allocation(code, shared_bytes(launch, &code.kernels()[launch.kernel]))
}

/// The private memory that each thread is given, in bytes.
pub fn private_bytes(launch: &Launch, kernel: &Kernel) -> u32 {
    private_bytes_with(launch.stack_bytes, kernel)
}

pub fn private_bytes_with(stack_bytes: u32, kernel: &Kernel) -> u32 {
    exact_private_bytes(stack_bytes, kernel).min(u32::MAX - 15).next_multiple_of(16)
}

/// The part of that which a correct kernel may use.
pub fn exact_private_bytes(stack_bytes: u32, kernel: &Kernel) -> u32 {
    kernel.private_bytes.max(if kernel.uses_dynamic_stack { stack_bytes } else { 0 })
}

/// The workgroups along each axis, partial ones included.
pub fn groups(launch: &Launch) -> [u64; 3] {
    [0, 1, 2].map(|axis| launch.grid[axis].div_ceil(launch.block[axis].into()))
}

/// The workgroups' size, unless some are partial.
pub fn uniform_block(launch: &Launch) -> Option<[u32; 3]> {
    (0..3).all(|axis| launch.grid[axis].is_multiple_of(launch.block[axis].into())).then_some(launch.block)
}

pub fn size(launch: &Launch, kernel: &Kernel) -> usize {
    layout::KERNARG as usize + launch.arguments.len().max(kernel.kernarg_bytes as usize) + LOAD_SLACK
}

/// Fills `out`, which is [`size`] zeros that the kernel will see at `address`. `number` counts the queue's launches.
pub fn write(
    out: &mut [u8],
    address: u64,
    launch: &Launch,
    number: u64,
    kernel: &Kernel,
    services: Endpoints,
) -> Result<()> {
    out[layout::KERNARG as usize..][..launch.arguments.len()].copy_from_slice(&launch.arguments);
    let mut put = |at: u64, size: u32, value: u64| {
        let size = size.min(8) as usize;
        if let Some(field) = out.get_mut(at as usize..at as usize + size) {
            field.copy_from_slice(&value.to_le_bytes()[..size]);
        }
    };
    const KERNEL_DISPATCH: u64 = 2;
    put(layout::PACKET, 4, KERNEL_DISPATCH | DIMENSIONS << 16);
    for axis in 0..3 {
        put(layout::PACKET_BLOCK + 2 * axis, 2, launch.block[axis as usize].into());
        put(layout::PACKET_GRID + 4 * axis, 4, launch.grid[axis as usize]);
    }
    put(layout::PACKET_PRIVATE_BYTES, 4, private_bytes(launch, kernel).into());
    put(layout::PACKET_SHARED_BYTES, 4, shared_bytes(launch, kernel).into());
    put(layout::PACKET_KERNEL, 8, launch.module.base() + kernel.descriptor_address);
    put(layout::PACKET_KERNARG, 8, address + layout::KERNARG);
    put(layout::DISPATCH_ID, 8, launch.packet.as_ref().map_or(number, |packet| packet.index));
    put(layout::CYCLE_RATE, 4, (u64::from(launch.clock_mhz) << 16).div_ceil(WALL_CLOCK_MHZ));
    put(layout::QUEUE_SHARED_APERTURE, 4, SHARED_APERTURE);
    put(layout::QUEUE_PRIVATE_APERTURE, 4, PRIVATE_APERTURE);
    let product = |sizes: [u64; 3]| sizes.into_iter().fold(1, u64::wrapping_mul);
    put(layout::GRID_SYNC_GRIDS, 4, 1);
    put(layout::GRID_SYNC_THREADS, 8, product(launch.grid));
    put(layout::GRID_SYNC_GROUPS, 4, product(groups(launch)));

    for argument in &kernel.arguments {
        let Some(kind) = argument.kind.strip_prefix("hidden_") else { continue };
        let given = launch.arguments.get(argument.offset as usize..).and_then(<[u8]>::first_chunk::<8>);
        if matches!(kind, "printf_buffer" | "multigrid_sync_arg") && given.is_some_and(|address| *address != [0; 8]) {
            continue;
        }
        let axis = kind
            .rsplit_once('_')
            .and_then(|(stem, axis)| Some((stem, ["x", "y", "z"].iter().position(|name| *name == axis)?)));
        let value = match axis.unwrap_or((kind, 0)) {
            ("block_count", axis) => launch.grid[axis] / u64::from(launch.block[axis]),
            ("group_size", axis) => launch.block[axis].into(),
            ("remainder", axis) => launch.grid[axis] % u64::from(launch.block[axis]),
            ("grid_dims", _) => DIMENSIONS,
            ("dynamic_lds_size", _) => launch.dynamic_shared_bytes.into(),
            ("shared_base", _) => SHARED_APERTURE,
            ("private_base", _) => PRIVATE_APERTURE,
            ("queue_ptr", _) => address + layout::QUEUE,
            ("hostcall_buffer", _) => services.hostcall_buffer,
            ("heap_v1", _) => services.heap,
            ("multigrid_sync_arg", _) if launch.cooperative => address + layout::GRID_SYNC,
            ("none" | "global_offset" | "printf_buffer" | "multigrid_sync_arg", _) => 0,
            // These serve OpenCL's launches from a kernel, and HIP leaves them empty too.
            ("default_queue" | "completion_action", _) => 0,
            // The program that wrote the packet has filled all the arguments itself.
            _ if launch.packet.is_some() => 0,
            _ => {
                let name = demangle(&kernel.name);
                let name = printable(&name);
                let kind = printable(&argument.kind);
                let message = format!("the kernel {name} takes the argument `{kind}`, which anygpu does not know");
                return Err(Error::Unsupported(message));
            }
        };
        put(layout::KERNARG + u64::from(argument.offset), argument.size, value);
    }

    if let Some(packet) = &launch.packet {
        out[layout::PACKET as usize..][..packet.bytes.len()].copy_from_slice(&packet.bytes);
        out[layout::QUEUE as usize..][..packet.queue.len()].copy_from_slice(&packet.queue);
    }
    Ok(())
}

/// Where the kernel finds its arguments, if it sees what [`write`] filled at `address`.
pub fn kernarg(launch: &Launch, address: u64) -> u64 {
    let Some(packet) = &launch.packet else { return address + layout::KERNARG };
    let field = packet.bytes[layout::PACKET_KERNARG as usize..].first_chunk().expect("the field lies in the packet");
    u64::from_le_bytes(*field)
}

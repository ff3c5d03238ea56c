//! Kernels' names, attributes and occupancy.

use std::sync::Arc;

use anygpu_runtime::{Error, Function, Handle, Module, Result, Runtime};

use crate::pointer::{Out, Pointer};
use crate::shim::Plain;
use crate::stream::StreamName;
use crate::types::*;

/// A kernel is named by its host stub or by a handle, and the calls for the two are otherwise alike.
fn find(runtime: &Runtime, kernel: Pointer) -> Result<Arc<Function>> {
    runtime.function_for(kernel.0, runtime.current_device())
}

pub fn hipGetFuncBySymbol(runtime: &Runtime, out: Out<Handle<Function>>, kernel: Pointer) -> Result<()> {
    out.set_with(|| Ok(find(runtime, kernel)?.handle))
}

pub fn hipKernelGetLibrary(runtime: &Runtime, out: Out<Handle<Module>>, kernel: Handle<Function>) -> Result<()> {
    out.set_with(|| Ok(runtime.functions.get(kernel)?.module))
}

pub fn hipKernelGetName(runtime: &Runtime, out: Out<Pointer>, kernel: Handle<Function>) -> Result<()> {
    out.set_with(|| Ok(runtime.functions.get(kernel)?.name().into()))
}

pub fn hipKernelNameRef(runtime: &Runtime, kernel: Pointer) -> Plain<Pointer> {
    hipKernelNameRefByPtr(runtime, kernel, StreamName::DEFAULT)
}

pub fn hipKernelNameRefByPtr(runtime: &Runtime, kernel: Pointer, stream: StreamName) -> Plain<Pointer> {
    let function = stream.find(runtime).and_then(|stream| runtime.function_for(kernel.0, &stream.device));
    Plain(function.map_or(Pointer(0), |function| function.name().into()))
}

fn attributes(function: &Function) -> hipFuncAttributes {
    let kernel = function.kernel();
    let processor = function.device.target.processor;
    let version = i32::from(processor.major) * 10 + i32::from(processor.minor);
    hipFuncAttributes {
        binaryVersion: version,
        ptxVersion: version,
        // AMD's runtime gives one less than the size, which is always 0.
        constSizeBytes: usize::MAX,
        localSizeBytes: kernel.private_bytes as usize,
        sharedSizeBytes: kernel.shared_bytes as usize,
        maxDynamicSharedSizeBytes: function.max_dynamic_shared_bytes() as i32,
        maxThreadsPerBlock: kernel.max_block_threads as i32,
        numRegs: kernel.vgpr_count as i32,
        ..Default::default()
    }
}

pub fn hipFuncGetAttributes(runtime: &Runtime, out: Out<hipFuncAttributes>, kernel: Pointer) -> Result<()> {
    out.set_with(|| Ok(attributes(&*find(runtime, kernel)?)))
}

pub fn hipFuncGetAttribute(runtime: &Runtime, out: Out<i32>, attribute: u32, kernel: Handle<Function>) -> Result<()> {
    out.set_with(|| {
        let all = attributes(&*runtime.functions.get(kernel)?);
        Ok(match attribute {
            HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => all.maxThreadsPerBlock,
            HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => all.sharedSizeBytes as i32,
            HIP_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => all.constSizeBytes as i32,
            HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => all.localSizeBytes as i32,
            HIP_FUNC_ATTRIBUTE_NUM_REGS => all.numRegs,
            HIP_FUNC_ATTRIBUTE_PTX_VERSION => all.ptxVersion,
            HIP_FUNC_ATTRIBUTE_BINARY_VERSION => all.binaryVersion,
            HIP_FUNC_ATTRIBUTE_CACHE_MODE_CA => all.cacheModeCA,
            HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => all.maxDynamicSharedSizeBytes,
            HIP_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => all.preferredShmemCarveout,
            _ => return Err(Error::InvalidValue),
        })
    })
}

pub fn hipFuncSetAttribute(runtime: &Runtime, kernel: Pointer, attribute: u32, value: i32) -> Result<()> {
    let function = find(runtime, kernel)?;
    match attribute {
        hipFuncAttributeMaxDynamicSharedMemorySize => function.set_max_dynamic_shared_bytes(value as u32),
        hipFuncAttributePreferredSharedMemoryCarveout => Error::InvalidValue.unless((-1..=100).contains(&value)),
        ..=hipFuncAttributeMax => Ok(()),
        _ => Err(Error::InvalidValue),
    }
}

/// The cache and bank configurations, which are hints that AMD's chips have no use for. `LAST` is the last choice.
pub fn set_hint<const LAST: u32>(runtime: &Runtime, kernel: Pointer, choice: u32) -> Result<()> {
    find(runtime, kernel)?;
    Error::InvalidValue.unless(choice <= LAST)
}

fn unsigned(count: i32) -> Result<u32> {
    u32::try_from(count).map_err(|_| Error::InvalidValue)
}

pub fn active_blocks(
    runtime: &Runtime,
    blocks: Out<u32>,
    kernel: Pointer,
    threads: i32,
    shared_bytes: u64,
) -> Result<()> {
    blocks
        .set_with(|| Ok(find(runtime, kernel)?.occupancy(unsigned(threads)?, shared_bytes)?.blocks_per_multiprocessor))
}

pub fn active_blocks_with_flags(
    runtime: &Runtime,
    blocks: Out<u32>,
    kernel: Pointer,
    threads: i32,
    shared_bytes: u64,
    flags: u32,
) -> Result<()> {
    Error::InvalidValue.unless(flags <= hipOccupancyDisableCachingOverride)?;
    active_blocks(runtime, blocks, kernel, threads, shared_bytes)
}

pub fn best_block(
    runtime: &Runtime,
    grid: Out<u32>,
    block: Out<u32>,
    kernel: Pointer,
    shared_bytes: u64,
    limit: i32,
) -> Result<()> {
    grid.require().and(block.require())?;
    let best = find(runtime, kernel)?.best_occupancy(limit.max(0) as u32, shared_bytes)?;
    grid.set(best.blocks_per_device).and(block.set(best.block_threads))
}

pub fn best_block_with_flags(
    runtime: &Runtime,
    grid: Out<u32>,
    block: Out<u32>,
    kernel: Pointer,
    shared_bytes: u64,
    limit: i32,
    flags: u32,
) -> Result<()> {
    Error::InvalidValue.unless(flags <= hipOccupancyDisableCachingOverride)?;
    best_block(runtime, grid, block, kernel, shared_bytes, limit)
}

pub fn hipOccupancyAvailableDynamicSMemPerBlock(
    runtime: &Runtime,
    bytes: Out<u64>,
    kernel: Pointer,
    blocks: i32,
    threads: i32,
) -> Result<()> {
    bytes.set_with(|| Ok(find(runtime, kernel)?.available_shared_bytes(unsigned(blocks)?, unsigned(threads)?)?.into()))
}

//! A device's properties in both layouts, and its attributes.

use std::ffi::c_char;

use anygpu_runtime::{Device, Error, Result, Runtime, Soname};

use crate::call;
use crate::pointer::{In, Out};
use crate::texture::limits;
use crate::types::*;

// The sizes of the two layouts in HIP 5.7 and 6.0.
const _: () = assert!(size_of::<hipDeviceProp_tR0000>() == 792 && size_of::<hipDeviceProp_tR0600>() == 1472);

/// The rate of the constant clock that `wall_clock64` reads.
const WALL_CLOCK_KHZ: i32 = 100_000;

/// Pads with NULs.
fn chars<const N: usize>(text: &str, most: usize) -> [c_char; N] {
    std::array::from_fn(|index| text.as_bytes().get(index).filter(|_| index < most).map_or(0, |&byte| byte as c_char))
}

fn saturate(value: impl TryInto<i32>) -> i32 {
    value.try_into().unwrap_or(i32::MAX)
}

fn architecture() -> hipDeviceArch_t {
    let mut has = hipDeviceArch_t::default();
    has.set_hasGlobalInt32Atomics(1);
    has.set_hasGlobalFloatAtomicExch(1);
    has.set_hasSharedInt32Atomics(1);
    has.set_hasSharedFloatAtomicExch(1);
    has.set_hasFloatAtomicAdd(1);
    has.set_hasGlobalInt64Atomics(1);
    has.set_hasSharedInt64Atomics(1);
    has.set_hasDoubles(1);
    has.set_hasWarpVote(1);
    has.set_hasWarpBallot(1);
    has.set_hasWarpShuffle(1);
    has.set_hasThreadFenceSystem(1);
    has.set_has3dGrid(1);
    has
}

/// What anygpu refuses is left 0.
pub fn of(device: &Device) -> hipDeviceProp_tR0600 {
    let profile = &device.profile;
    let shared_bytes = profile.shared_memory_bytes as usize;
    let is_recent = call::soname() >= Soname::V7;
    let is_rdna = device.target.processor.major >= 10;
    let registers = if is_rdna && !is_recent { 1 << 16 } else { saturate(device.registers_per_multiprocessor()) };
    let threads = saturate(device.threads_per_multiprocessor());
    let block_threads = saturate(Device::MAX_BLOCK_THREADS);
    let joins_grids = device.joins_grids().into();
    let kilohertz = |megahertz: u32| saturate(u64::from(megahertz) * 1000);
    hipDeviceProp_tR0600 {
        name: chars(&profile.name, 255),
        uuid: hipUUID { bytes: chars(profile.uuid.as_deref().unwrap_or("XX"), 16) },
        gcnArchName: chars(&device.target.to_string(), 255),
        major: device.target.processor.major.into(),
        minor: device.target.processor.minor.into(),
        arch: architecture(),
        pciDomainID: saturate(profile.pci.domain),
        pciBusID: profile.pci.bus.into(),
        pciDeviceID: profile.pci.device.into(),
        integrated: profile.integrated.into(),

        multiProcessorCount: saturate(device.multiprocessors()),
        warpSize: saturate(profile.wave_size()),
        maxThreadsPerBlock: block_threads,
        maxThreadsDim: [block_threads; 3],
        maxGridSize: Device::MAX_GRID_BLOCKS.map(saturate),
        maxThreadsPerMultiProcessor: threads,
        maxBlocksPerMultiProcessor: threads / if is_recent { saturate(profile.wave_size()) } else { block_threads },
        regsPerBlock: registers,
        regsPerMultiprocessor: registers,
        clockRate: kilohertz(profile.clock_mhz),
        clockInstructionRate: kilohertz(1000),

        totalGlobalMem: profile.memory_bytes as usize,
        totalConstMem: saturate(profile.memory_bytes) as usize,
        memPitch: saturate(profile.memory_bytes) as usize,
        sharedMemPerBlock: shared_bytes,
        sharedMemPerBlockOptin: shared_bytes,
        sharedMemPerMultiprocessor: shared_bytes * if is_recent { 1 } else { device.multiprocessors() as usize },
        maxSharedMemoryPerMultiProcessor: shared_bytes,
        l2CacheSize: saturate(profile.l2_cache_bytes),
        persistingL2CacheMaxSize: saturate(profile.l2_cache_bytes),
        memoryClockRate: kilohertz(profile.memory_clock_mhz),
        memoryBusWidth: saturate(profile.memory_bus_bits),
        textureAlignment: 256,
        texturePitchAlignment: 256,
        surfaceAlignment: 256,

        pageableMemoryAccess: device.reaches_pageable_memory().into(),
        directManagedMemAccessFromHost: profile.integrated.into(),
        ipcEventSupported: device.can_share().into(),
        memoryPoolSupportedHandleTypes: if device.can_share() { hipMemHandleTypePosixFileDescriptor } else { 0 },
        cooperativeMultiDeviceLaunch: joins_grids,
        cooperativeMultiDeviceUnmatchedFunc: joins_grids,
        cooperativeMultiDeviceUnmatchedGridDim: joins_grids,
        cooperativeMultiDeviceUnmatchedBlockDim: joins_grids,
        cooperativeMultiDeviceUnmatchedSharedMem: joins_grids,
        canUseHostPointerForRegisteredMem: profile.integrated.into(),
        asyncEngineCount: 8,
        canMapHostMemory: 1,
        concurrentKernels: 1,
        concurrentManagedAccess: 1,
        cooperativeLaunch: 1,
        deviceOverlap: 1,
        globalL1CacheSupported: 1,
        hostNativeAtomicSupported: profile.atomics.into(),
        hostRegisterSupported: 1,
        isLargeBar: profile.large_bar.into(),
        localL1CacheSupported: 1,
        managedMemory: 1,
        memoryPoolsSupported: 1,
        streamPrioritiesSupported: 1,
        unifiedAddressing: profile.integrated.into(),
        ..limits::of(device)
    }
}

fn in_old_layout(device: &Device) -> hipDeviceProp_tR0000 {
    let new = of(device);
    let processor = device.target.processor;
    let gcnArch = i32::from(processor.major) * 100 + i32::from(processor.minor) * 10 + i32::from(processor.stepping);
    macro_rules! carry_over {
        ($($field:ident)*) => { hipDeviceProp_tR0000 { $($field: new.$field,)* gcnArch, ..Default::default() } };
    }
    carry_over! {
        name gcnArchName major minor arch pciDomainID pciBusID pciDeviceID integrated ECCEnabled multiProcessorCount
        warpSize maxThreadsPerBlock maxThreadsDim maxGridSize maxThreadsPerMultiProcessor regsPerBlock clockRate
        clockInstructionRate totalGlobalMem totalConstMem memPitch sharedMemPerBlock maxSharedMemoryPerMultiProcessor
        l2CacheSize memoryClockRate memoryBusWidth textureAlignment texturePitchAlignment pageableMemoryAccess
        directManagedMemAccessFromHost canMapHostMemory concurrentKernels concurrentManagedAccess cooperativeLaunch
        isLargeBar managedMemory cooperativeMultiDeviceLaunch cooperativeMultiDeviceUnmatchedFunc
        cooperativeMultiDeviceUnmatchedGridDim cooperativeMultiDeviceUnmatchedBlockDim
        cooperativeMultiDeviceUnmatchedSharedMem
        maxTexture1D maxTexture1DLinear maxTexture2D maxTexture3D
    }
}

/// The attributes that AMD's runtime has no answer for.
const UNANSWERED: [hipDeviceAttribute_t; 23] = [
    hipDeviceAttributeUnused1,
    hipDeviceAttributeUnused2,
    hipDeviceAttributeUnused3,
    hipDeviceAttributeUnused4,
    hipDeviceAttributeUnused5,
    hipDeviceAttributeClockInstructionRate,
    hipDeviceAttributeLuid,
    hipDeviceAttributeMaxThreadsDim,
    hipDeviceAttributeSingleToDoublePrecisionPerfRatio,
    hipDeviceAttributeTccDriver,
    hipDeviceAttributeMaxSurface1DLayered,
    hipDeviceAttributeMaxSurface2D,
    hipDeviceAttributeMaxSurface2DLayered,
    hipDeviceAttributeMaxSurface3D,
    hipDeviceAttributeMaxSurfaceCubemap,
    hipDeviceAttributeMaxSurfaceCubemapLayered,
    hipDeviceAttributeMaxTexture1DLayered,
    hipDeviceAttributeMaxTexture2DGather,
    hipDeviceAttributeMaxTexture2DLayered,
    hipDeviceAttributeMaxTexture2DLinear,
    hipDeviceAttributeMaxTexture2DMipmap,
    hipDeviceAttributeMaxTexture3DAlt,
    hipDeviceAttributeMaxTextureCubemapLayered,
];

pub fn attribute(device: &Device, attribute: hipDeviceAttribute_t) -> Result<i32> {
    let p = of(device);
    let came_with_7 = [
        hipDeviceAttributeHostNumaId,
        hipDeviceAttributeNumberOfXccs,
        hipDeviceAttributeMaxAvailableVgprsPerThread,
        hipDeviceAttributePciChipId,
    ];
    Error::InvalidValue.unless(!UNANSWERED.contains(&attribute))?;
    Error::InvalidValue.unless(call::soname() >= Soname::V7 || !came_with_7.contains(&attribute))?;
    Ok(match attribute {
        hipDeviceAttributeAsyncEngineCount => p.asyncEngineCount,
        hipDeviceAttributeCanMapHostMemory => p.canMapHostMemory,
        hipDeviceAttributeCanUseHostPointerForRegisteredMem => p.canUseHostPointerForRegisteredMem,
        hipDeviceAttributeClockRate => p.clockRate,
        hipDeviceAttributeComputeCapabilityMajor => p.major,
        hipDeviceAttributeComputeCapabilityMinor => p.minor,
        hipDeviceAttributeConcurrentKernels => p.concurrentKernels,
        hipDeviceAttributeConcurrentManagedAccess => p.concurrentManagedAccess,
        hipDeviceAttributeCooperativeLaunch => p.cooperativeLaunch,
        hipDeviceAttributeCooperativeMultiDeviceLaunch
        | hipDeviceAttributeCooperativeMultiDeviceUnmatchedFunc
        | hipDeviceAttributeCooperativeMultiDeviceUnmatchedGridDim
        | hipDeviceAttributeCooperativeMultiDeviceUnmatchedBlockDim
        | hipDeviceAttributeCooperativeMultiDeviceUnmatchedSharedMem => p.cooperativeMultiDeviceLaunch,
        hipDeviceAttributeDeviceOverlap => p.deviceOverlap,
        hipDeviceAttributeDirectManagedMemAccessFromHost => p.directManagedMemAccessFromHost,
        hipDeviceAttributeEccEnabled => p.ECCEnabled,
        hipDeviceAttributeGlobalL1CacheSupported => p.globalL1CacheSupported,
        hipDeviceAttributeHostNativeAtomicSupported => p.hostNativeAtomicSupported,
        hipDeviceAttributeHostRegisterSupported => p.hostRegisterSupported,
        hipDeviceAttributeIntegrated => p.integrated,
        hipDeviceAttributeIsLargeBar => p.isLargeBar,
        hipDeviceAttributeL2CacheSize => p.l2CacheSize,
        hipDeviceAttributeLocalL1CacheSupported => p.localL1CacheSupported,
        hipDeviceAttributeManagedMemory => p.managedMemory,
        hipDeviceAttributeMaxAvailableVgprsPerThread => saturate(device.registers_per_thread()),
        hipDeviceAttributeMaxBlockDimX => p.maxThreadsDim[0],
        hipDeviceAttributeMaxBlockDimY => p.maxThreadsDim[1],
        hipDeviceAttributeMaxBlockDimZ => p.maxThreadsDim[2],
        hipDeviceAttributeMaxBlocksPerMultiProcessor => p.maxBlocksPerMultiProcessor,
        hipDeviceAttributeMaxGridDimX => p.maxGridSize[0],
        hipDeviceAttributeMaxGridDimY => p.maxGridSize[1],
        hipDeviceAttributeMaxGridDimZ => p.maxGridSize[2],
        hipDeviceAttributeMaxPitch => saturate(p.memPitch),
        hipDeviceAttributeMaxRegistersPerBlock => p.regsPerBlock,
        hipDeviceAttributeMaxRegistersPerMultiprocessor => p.regsPerMultiprocessor,
        hipDeviceAttributeMaxSharedMemoryPerBlock => saturate(p.sharedMemPerBlock),
        hipDeviceAttributeMaxSharedMemoryPerMultiprocessor => saturate(p.maxSharedMemoryPerMultiProcessor),
        hipDeviceAttributeMaxThreadsPerBlock => p.maxThreadsPerBlock,
        hipDeviceAttributeMaxThreadsPerMultiProcessor => p.maxThreadsPerMultiProcessor,
        hipDeviceAttributeMemoryBusWidth => p.memoryBusWidth,
        hipDeviceAttributeMemoryClockRate => p.memoryClockRate,
        hipDeviceAttributeMemoryPoolSupportedHandleTypes => saturate(p.memoryPoolSupportedHandleTypes),
        hipDeviceAttributeMemoryPoolsSupported => p.memoryPoolsSupported,
        hipDeviceAttributeMultiprocessorCount | hipDeviceAttributePhysicalMultiProcessorCount => p.multiProcessorCount,
        hipDeviceAttributeNumberOfXccs => saturate(device.profile.chiplets()),
        hipDeviceAttributePageableMemoryAccess => p.pageableMemoryAccess,
        hipDeviceAttributePciBusId => p.pciBusID,
        hipDeviceAttributePciChipId => device.profile.pci_device_id.into(),
        hipDeviceAttributePciDeviceId => p.pciDeviceID,
        hipDeviceAttributePciDomainId => p.pciDomainID,
        hipDeviceAttributePersistingL2CacheMaxSize => p.persistingL2CacheMaxSize,
        hipDeviceAttributeSharedMemPerBlockOptin => saturate(p.sharedMemPerBlockOptin),
        hipDeviceAttributeSharedMemPerMultiprocessor => saturate(p.sharedMemPerMultiprocessor),
        hipDeviceAttributeStreamPrioritiesSupported => p.streamPrioritiesSupported,
        hipDeviceAttributeSurfaceAlignment => saturate(p.surfaceAlignment),
        hipDeviceAttributeTextureAlignment => saturate(p.textureAlignment),
        hipDeviceAttributeTexturePitchAlignment => saturate(p.texturePitchAlignment),
        hipDeviceAttributeTotalConstantMemory => saturate(p.totalConstMem),
        hipDeviceAttributeTotalGlobalMem => saturate(p.totalGlobalMem),
        hipDeviceAttributeWallClockRate => WALL_CLOCK_KHZ,
        hipDeviceAttributeWarpSize => p.warpSize,
        hipDeviceAttributeCanUseStreamWaitValue
        | hipDeviceAttributeUnifiedAddressing
        | hipDeviceAttributeFineGrainSupport
        | hipDeviceAttributeVirtualMemoryManagementSupported => 1,
        _ if let Some(limit) = limits::attribute(device, attribute) => limit,
        // The rest are of the properties that are left 0.
        ..=hipDeviceAttributeHostNumaId | hipDeviceAttributeAmdSpecificBegin..=hipDeviceAttributePciChipId => 0,
        _ => return Err(Error::InvalidValue),
    })
}

pub fn hipGetDevicePropertiesR0600(runtime: &Runtime, out: Out<hipDeviceProp_tR0600>, ordinal: i32) -> Result<()> {
    out.set_with(|| Ok(of(runtime.device(ordinal)?)))
}

pub fn hipGetDevicePropertiesR0000(runtime: &Runtime, out: Out<hipDeviceProp_tR0000>, ordinal: i32) -> Result<()> {
    out.set_with(|| Ok(in_old_layout(runtime.device(ordinal)?)))
}

/// The properties that a program can ask for at least so much of.
macro_rules! wishes {
    ($properties:expr) => {{
        let p = $properties;
        let counts = [p.major, p.minor, p.regsPerBlock, p.warpSize, p.maxThreadsPerBlock, p.multiProcessorCount];
        let rates = [p.clockRate, p.memoryClockRate, p.memoryBusWidth, p.l2CacheSize, p.maxThreadsPerMultiProcessor];
        let sizes = [p.totalGlobalMem, p.sharedMemPerBlock, p.totalConstMem, p.maxSharedMemoryPerMultiProcessor];
        counts.into_iter().chain(rates).map(|count| count.max(0) as usize).chain(sizes).collect::<Vec<_>>()
    }};
}

/// The first of the devices that meet the most wishes.
fn choose(runtime: &Runtime, wanted: &[usize]) -> i32 {
    let unmet = |device: &Device| wishes!(of(device)).iter().zip(wanted).filter(|(has, wants)| has < wants).count();
    runtime.devices().iter().min_by_key(|device| unmet(device)).map_or(0, |device| device.ordinal as i32)
}

pub fn hipChooseDeviceR0600(runtime: &Runtime, ordinal: Out<i32>, wanted: In<hipDeviceProp_tR0600>) -> Result<()> {
    ordinal.set(choose(runtime, &wishes!(wanted.get()?)))
}

pub fn hipChooseDeviceR0000(runtime: &Runtime, ordinal: Out<i32>, wanted: In<hipDeviceProp_tR0000>) -> Result<()> {
    ordinal.set(choose(runtime, &wishes!(wanted.get()?)))
}

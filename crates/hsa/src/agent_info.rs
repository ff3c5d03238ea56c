//! Agents' attributes and caches. The figures are those of the driver's topology.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use anygpu_abi::pointer::{Out, Pointer};
use anygpu_device::MAX_DEVICES;
use anygpu_runtime::Device;

use crate::agent::{Agent, topology};
use crate::call::{Answer, Handle, Visitor};
use crate::status::{Result, Status};
use crate::types::*;
use crate::{clock, image, isa, queue, system};

/// From an agent's handle to its cache's.
const CACHE_OFFSET: u64 = 0x80;

const NAME_BYTES: usize = 64;
const MOST_QUEUES: u32 = 128;
const CACHE_LINE_BYTES: u32 = 64;
/// Of scratch memory, on each die.
const SCRATCH_LIMIT_BYTES: u64 = 4 << 30;

/// What the program last chose for each GPU. It changes no result.
static COHERENCY: [AtomicU32; MAX_DEVICES] = [const { AtomicU32::new(HSA_AMD_COHERENCY_TYPE_COHERENT) }; _];

pub fn hsa_agent_get_info(agent: Handle, attribute: u32, out: Answer) -> Result {
    let agent = Agent::get(agent)?;
    match (attribute, agent) {
        (HSA_AGENT_INFO_MACHINE_MODEL, _) => out.u32(HSA_MACHINE_MODEL_LARGE),
        (HSA_AGENT_INFO_DEFAULT_FLOAT_ROUNDING_MODE | HSA_AGENT_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES, _) => {
            out.u32(HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR)
        }
        (HSA_AGENT_INFO_QUEUE_TYPE, _) => out.u32(HSA_QUEUE_TYPE_MULTI),
        (HSA_AGENT_INFO_NODE | HSA_AMD_AGENT_INFO_DRIVER_NODE_ID, _) => out.u32(agent.node()),
        (HSA_AGENT_INFO_VERSION_MAJOR | HSA_AGENT_INFO_VERSION_MINOR, _) => out.value(system::VERSION),
        (HSA_AMD_AGENT_INFO_CACHELINE_SIZE, _) => out.u32(CACHE_LINE_BYTES),
        (HSA_AMD_AGENT_INFO_MAX_ADDRESS_WATCH_POINTS, _) => out.u32(1),
        (HSA_AMD_AGENT_INFO_HDP_FLUSH, _) => out.value([Pointer(0); 2]),
        (HSA_AMD_AGENT_INFO_AQL_EXTENSIONS, _) => out.u64(0),
        (
            HSA_AMD_AGENT_INFO_ASIC_REVISION | HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID | HSA_AMD_AGENT_INFO_IOMMU_SUPPORT,
            _,
        ) => out.u32(0),
        (HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS..=HSA_EXT_AGENT_INFO_MAX_SAMPLER_HANDLERS, _) => {
            image::limit(agent, attribute, out)
        }
        (_, Agent::Cpu) => cpu_info(attribute, out),
        (_, Agent::Gpu(device)) => gpu_info(device, attribute, out),
    }
}

/// Leaves room for the NUL.
fn name(name: &str, out: Answer) -> Result {
    out.text(&name[..name.floor_char_boundary(NAME_BYTES - 1)], NAME_BYTES)
}

fn uuid(uuid: &str, out: Answer) -> Result {
    out.text(uuid, uuid.len() + 1)
}

fn cpu_info(attribute: u32, out: Answer) -> Result {
    match attribute {
        HSA_AGENT_INFO_NAME | HSA_AMD_AGENT_INFO_PRODUCT_NAME => {
            name(system::runtime()?.machine().host.cpu.as_deref().unwrap_or("Host CPU"), out)
        }
        HSA_AGENT_INFO_VENDOR_NAME => name("CPU", out),
        HSA_AMD_AGENT_INFO_UUID => uuid("CPU-XX", out),
        HSA_AGENT_INFO_DEVICE => out.u32(HSA_DEVICE_TYPE_CPU),
        HSA_AGENT_INFO_PROFILE => out.u32(HSA_PROFILE_FULL),
        HSA_AGENT_INFO_FAST_F16_OPERATION => out.bool(false),
        HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS => out.bool(true),
        HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT => {
            out.u32(std::thread::available_parallelism().map_or(1, usize::from) as u32)
        }
        HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY => out.u64(clock::TIMESTAMP_HERTZ),
        HSA_AGENT_INFO_WORKGROUP_MAX_DIM => out.value([0_u16; 3]),
        HSA_AGENT_INFO_GRID_MAX_DIM => out.value([0_u32; 3]),
        HSA_AGENT_INFO_CACHE_SIZE => out.value([0_u32; 4]),
        HSA_AGENT_INFO_EXTENSIONS => out.value([0_u8; 128]),
        HSA_AGENT_INFO_ISA | HSA_AMD_AGENT_INFO_NEAREST_CPU | HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES => out.u64(0),
        HSA_AGENT_INFO_FEATURE
        | HSA_AGENT_INFO_WAVEFRONT_SIZE
        | HSA_AGENT_INFO_WORKGROUP_MAX_SIZE
        | HSA_AGENT_INFO_GRID_MAX_SIZE..=HSA_AGENT_INFO_QUEUE_MAX_SIZE
        | HSA_AMD_AGENT_INFO_CHIP_ID
        | HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY
        | HSA_AMD_AGENT_INFO_BDFID
        | HSA_AMD_AGENT_INFO_DOMAIN
        | HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU..=HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE
        | HSA_AMD_AGENT_INFO_UCODE_VERSION..=HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG
        | HSA_AMD_AGENT_INFO_NUM_XCC
        | HSA_AMD_AGENT_INFO_DRIVER_UID => out.u32(0),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

fn gpu_info(device: &'static Device, attribute: u32, out: Answer) -> Result {
    let profile = &device.profile;
    let property = |key| topology(device).property(key) as u32;
    match attribute {
        HSA_AGENT_INFO_NAME => name(&device.target.processor.to_string(), out),
        HSA_AMD_AGENT_INFO_PRODUCT_NAME => name(&profile.name, out),
        HSA_AGENT_INFO_VENDOR_NAME => name("AMD", out),
        HSA_AMD_AGENT_INFO_UUID => uuid(&profile.uuid_text(), out),
        HSA_AGENT_INFO_DEVICE => out.u32(HSA_DEVICE_TYPE_GPU),
        HSA_AGENT_INFO_PROFILE => out.u32(HSA_PROFILE_BASE),
        HSA_AGENT_INFO_FEATURE => out.u32(HSA_AGENT_FEATURE_KERNEL_DISPATCH),
        HSA_AGENT_INFO_ISA => out.value(isa::of(device)[0]),
        // Every GPU of ROCr's lists images, if with room for none. AMD's HIP takes its pitches' alignment from that.
        HSA_AGENT_INFO_EXTENSIONS => out.value(system::extension_bits()),
        HSA_AGENT_INFO_FAST_F16_OPERATION | HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES => out.bool(true),
        HSA_AMD_AGENT_INFO_NEAREST_CPU => out.value(Agent::Cpu.handle()),

        HSA_AGENT_INFO_WAVEFRONT_SIZE => out.u32(profile.wave_size()),
        HSA_AGENT_INFO_WORKGROUP_MAX_DIM => out.value([Device::MAX_BLOCK_THREADS as u16; 3]),
        HSA_AGENT_INFO_WORKGROUP_MAX_SIZE => out.u32(Device::MAX_BLOCK_THREADS),
        HSA_AGENT_INFO_GRID_MAX_DIM => out.value([u32::MAX; 3]),
        HSA_AGENT_INFO_GRID_MAX_SIZE => out.u32(u32::MAX),
        HSA_AGENT_INFO_FBARRIER_MAX_SIZE => out.u32(isa::FBARRIERS),
        HSA_AGENT_INFO_QUEUES_MAX => out.u32(MOST_QUEUES),
        HSA_AGENT_INFO_QUEUE_MIN_SIZE => out.u32(*queue::SIZES.start()),
        HSA_AGENT_INFO_QUEUE_MAX_SIZE => out.u32(*queue::SIZES.end()),

        HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT | HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT => {
            out.u32(profile.compute_units)
        }
        HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU => out.u32(property("simd_per_cu")),
        HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU => out.u32(property("simd_per_cu") * property("max_waves_per_simd")),
        HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES => out.u32(property("array_count") / property("simd_arrays_per_engine")),
        HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE => out.u32(property("simd_arrays_per_engine")),
        HSA_AMD_AGENT_INFO_NUM_XCC => out.u32(property("num_xcc")),
        HSA_AMD_AGENT_INFO_NUM_SDMA_ENG => out.u32(property("num_sdma_engines")),
        HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG => out.u32(property("num_sdma_xgmi_engines")),
        HSA_AMD_AGENT_INFO_UCODE_VERSION => out.u32(property("fw_version")),
        HSA_AMD_AGENT_INFO_SDMA_UCODE_VERSION => out.u32(property("sdma_fw_version")),
        HSA_AMD_AGENT_INFO_CHIP_ID => out.u32(property("device_id")),
        HSA_AMD_AGENT_INFO_BDFID => out.u32(property("location_id")),
        HSA_AMD_AGENT_INFO_DOMAIN => out.u32(property("domain")),
        HSA_AMD_AGENT_INFO_DRIVER_UID => out.u32(topology(device).gpu_id()),

        HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY => out.u32(profile.clock_mhz),
        HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY => out.u64(clock::TICK_HERTZ),
        HSA_AMD_AGENT_INFO_CLOCK_COUNTERS => {
            let now = clock::timestamp();
            out.value([clock::ticks(), now, now, clock::TIMESTAMP_HERTZ])
        }

        HSA_AGENT_INFO_CACHE_SIZE => out.value([0, profile.l2_cache_bytes, 0, 0]),
        HSA_AMD_AGENT_INFO_MEMORY_WIDTH => out.u32(profile.memory_bus_bits),
        HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY => out.u32(profile.memory_clock_mhz),
        HSA_AMD_AGENT_INFO_MEMORY_AVAIL => out.u64(device.free_bytes()),
        HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS => out.bool(profile.integrated),
        // The constant numbers a bit.
        HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES => {
            out.u64(u64::from(profile.integrated) << HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU)
        }
        HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_MAX | HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_CURRENT => {
            out.u64(SCRATCH_LIMIT_BYTES * u64::from(property("num_xcc")))
        }
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

pub fn hsa_agent_get_exception_policies(agent: Handle, profile: u32, out: Out<u16>) -> Result {
    Agent::get(agent)?;
    Status::INVALID_ARGUMENT.unless(profile <= HSA_PROFILE_FULL)?;
    Ok(out.set(0)?)
}

/// ROCr refuses it so wherever scratch memory is not reclaimed while queues run.
pub fn hsa_amd_agent_set_async_scratch_limit(agent: Handle) -> Result {
    Agent::gpu(agent)?;
    Err(Status::INVALID_ARGUMENT)
}

pub fn hsa_amd_coherency_get_type(agent: Handle, out: Out<u32>) -> Result {
    Ok(out.set(COHERENCY[Agent::gpu(agent)?.index()].load(Relaxed))?)
}

pub fn hsa_amd_coherency_set_type(agent: Handle, kind: u32) -> Result {
    let device = Agent::gpu(agent)?;
    Status::INVALID_ARGUMENT.unless(kind <= HSA_AMD_COHERENCY_TYPE_NONCOHERENT)?;
    COHERENCY[device.index()].store(kind, Relaxed);
    Ok(())
}

/// Only a GPU's L2 is modelled.
pub fn hsa_agent_iterate_caches(agent: Handle, visitor: Visitor, data: Pointer) -> Result {
    visitor.visit(Agent::get(agent)?.device().map(|_| Handle(agent.0 + CACHE_OFFSET)), data)
}

pub fn hsa_cache_get_info(cache: Handle, attribute: u32, out: Answer) -> Result {
    let owner = Agent::owning(cache)?.filter(|agent| agent.handle().0 + CACHE_OFFSET == cache.0);
    let device = owner.and_then(Agent::device).ok_or(Status::INVALID_CACHE)?;
    static NAMES: [OnceLock<String>; MAX_DEVICES] = [const { OnceLock::new() }; _];
    let name = NAMES[device.index()].get_or_init(|| format!("{} L2\0", device.target.processor));
    match attribute {
        HSA_CACHE_INFO_NAME_LENGTH => out.u32(name.len() as u32 - 1),
        // Against the specification, ROCr gives a pointer here, and the size in KiB.
        HSA_CACHE_INFO_NAME => out.value(name.as_ptr()),
        HSA_CACHE_INFO_LEVEL => out.value(2_u8),
        HSA_CACHE_INFO_SIZE => out.u32(device.profile.l2_cache_bytes >> 10),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

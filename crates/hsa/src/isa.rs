//! Instruction sets, and their wavefronts. An instruction set's handle is also that of its one wavefront.

use anygpu_abi::pointer::{Out, Pointer, Text};
use anygpu_binary::Code;
use anygpu_binary::fit::select_amd;
use anygpu_device::{AmdCodeTarget, AmdTarget, Isa};
use anygpu_runtime::Device;
use parking_lot::Mutex;

use crate::agent::Agent;
use crate::call::{Answer, Handle, Visitor};
use crate::objects::fresh_handle;
use crate::status::{Result, Status};
use crate::system;
use crate::types::*;

pub const FBARRIERS: u32 = 32;
const TRIPLE: &str = "amdgcn-amd-amdhsa--";

/// Those that have been given a handle, which they keep.
static NAMED: Mutex<Vec<(Handle, AmdCodeTarget)>> = Mutex::new(Vec::new());

fn handle(target: AmdCodeTarget) -> Handle {
    let mut named = NAMED.lock();
    if let Some((handle, _)) = named.iter().find(|(_, known)| *known == target) {
        return *handle;
    }
    named.push_mut((fresh_handle(), target)).0
}

fn target(isa: Handle) -> Result<AmdCodeTarget> {
    system::runtime()?;
    NAMED.lock().iter().find(|(handle, _)| *handle == isa).map(|(_, target)| *target).ok_or(Status::INVALID_ISA)
}

/// A GPU's own, and then that of its generic target.
pub fn of(device: &Device) -> Vec<Handle> {
    let AmdTarget { processor, features } = device.target;
    let isas = [Isa::Processor(processor)].into_iter().chain(processor.generic().map(Isa::Generic));
    isas.map(|isa| handle(AmdCodeTarget { isa, features })).collect()
}

pub fn hsa_agent_iterate_isas(agent: Handle, visitor: Visitor, data: Pointer) -> Result {
    visitor.visit(Agent::get(agent)?.device().map(of).unwrap_or_default(), data)
}

pub fn hsa_isa_from_name(name: Text, out: Out<Handle>) -> Result {
    system::runtime()?;
    let target = name.text()?.strip_prefix(TRIPLE).and_then(|target| target.parse::<AmdCodeTarget>().ok());
    let known = target.and_then(|target| target.checked().ok());
    Ok(out.set(handle(known.ok_or(Status::INVALID_ISA_NAME)?))?)
}

pub fn hsa_isa_compatible(code: Handle, agent: Handle, out: Out<bool>) -> Result {
    let code = target(code)?;
    let agent = target(agent)?;
    let fits = match agent.isa {
        Isa::Processor(processor) => {
            select_amd([&Code::Amd(code)], &AmdTarget { processor, features: agent.features }).is_some()
        }
        Isa::Generic(_) => code == agent,
    };
    Ok(out.set(fits)?)
}

pub fn hsa_isa_get_info(isa: Handle, attribute: u32, index: u32, out: Answer) -> Result {
    Status::INVALID_INDEX.unless(index == 0)?;
    hsa_isa_get_info_alt(isa, attribute, out)
}

pub fn hsa_isa_get_info_alt(isa: Handle, attribute: u32, out: Answer) -> Result {
    let name = format!("{TRIPLE}{}", target(isa)?);
    match attribute {
        // ROCr counts and writes the NUL, against the specification.
        HSA_ISA_INFO_NAME_LENGTH => out.u32(name.len() as u32 + 1),
        HSA_ISA_INFO_NAME => out.text(&name, name.len() + 1),
        // ROCr gives these three for every processor.
        HSA_ISA_INFO_CALL_CONVENTION_COUNT => out.u32(1),
        HSA_ISA_INFO_CALL_CONVENTION_INFO_WAVEFRONT_SIZE => out.u32(64),
        HSA_ISA_INFO_CALL_CONVENTION_INFO_WAVEFRONTS_PER_COMPUTE_UNIT => out.u32(40),
        // Lists of flags, by the numbers of models, profiles and modes: large, base and to nearest.
        HSA_ISA_INFO_MACHINE_MODELS => out.value([false, true]),
        HSA_ISA_INFO_PROFILES => out.value([true, false]),
        HSA_ISA_INFO_DEFAULT_FLOAT_ROUNDING_MODES | HSA_ISA_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES => {
            out.value([false, false, true])
        }
        HSA_ISA_INFO_FAST_F16_OPERATION => out.bool(true),
        HSA_ISA_INFO_WORKGROUP_MAX_DIM => out.value([Device::MAX_BLOCK_THREADS as u16; 3]),
        HSA_ISA_INFO_WORKGROUP_MAX_SIZE => out.u32(Device::MAX_BLOCK_THREADS),
        HSA_ISA_INFO_GRID_MAX_DIM => out.value([u32::MAX; 3]),
        HSA_ISA_INFO_GRID_MAX_SIZE => out.u64(u64::MAX),
        HSA_ISA_INFO_FBARRIER_MAX_SIZE => out.u32(FBARRIERS),
        _ => Err(Status::INVALID_ARGUMENT),
    }
}

pub fn hsa_isa_get_exception_policies(isa: Handle, profile: u32, out: Out<u16>) -> Result {
    target(isa)?;
    Status::INVALID_ARGUMENT.unless(profile <= HSA_PROFILE_FULL)?;
    Ok(out.set(0)?)
}

pub fn hsa_isa_get_round_method(isa: Handle, float_type: u32, flush_mode: u32, out: Out<u32>) -> Result {
    target(isa)?;
    Status::INVALID_ARGUMENT.unless(matches!(float_type, 1 | 2 | 4) && matches!(flush_mode, 1 | 2))?;
    Ok(out.set(HSA_ROUND_METHOD_SINGLE)?)
}

pub fn hsa_isa_iterate_wavefronts(isa: Handle, visitor: Visitor, data: Pointer) -> Result {
    target(isa)?;
    visitor.visit([isa], data)
}

pub fn hsa_wavefront_get_info(wavefront: Handle, attribute: u32, out: Answer) -> Result {
    let processor = match target(wavefront).or(Err(Status::INVALID_WAVEFRONT))?.isa {
        Isa::Processor(processor) => Some(processor),
        Isa::Generic(generic) => generic.members().next(),
    };
    let processor = processor.filter(|_| attribute == HSA_WAVEFRONT_INFO_SIZE).ok_or(Status::INVALID_ARGUMENT)?;
    out.u32(processor.wave_size())
}

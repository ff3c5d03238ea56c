//! Which code a driver accepts for a device. The loader and the doctor both decide here.

use crate::{Code, CudaCode, CudaScope, CudaVersion};
use anygpu_device::{AmdTarget, ComputeCapability, Isa};

/// The index of the code that AMD's runtime picks: the device's own processor, else its generic target, else SPIR-V.
/// Among equals the first wins.
pub fn select_amd<'a>(codes: impl IntoIterator<Item = &'a Code>, device: &AmdTarget) -> Option<usize> {
    let ranked = codes.into_iter().enumerate().filter_map(|(index, code)| Some((amd_rank(code, device)?, index)));
    ranked.min().map(|(_, index)| index)
}

fn amd_rank(code: &Code, device: &AmdTarget) -> Option<u8> {
    let code = match code {
        Code::Amd(code) => code,
        Code::SpirV => return Some(2),
        Code::Cuda(_) | Code::Unknown(_) => return None,
    };
    let agrees = |wanted: Option<bool>, actual| wanted.is_none() || wanted == actual;
    if !agrees(code.features.xnack, device.features.xnack) || !agrees(code.features.sramecc, device.features.sramecc) {
        return None;
    }
    match code.isa {
        Isa::Processor(processor) => (processor == device.processor).then_some(0),
        Isa::Generic(generic) => (Some(generic) == device.processor.generic()).then_some(1),
    }
}

/// Whether NVIDIA's driver can use this code, as it is or by compiling it. `built_with` is the code's toolkit.
pub fn cuda_fits(code: CudaCode, device: ComputeCapability, built_with: Option<CudaVersion>) -> bool {
    let from = current_name(code.capability);
    let device = current_name(device);
    match code.scope {
        CudaScope::Exact => from == device,
        CudaScope::Baseline if code.is_ptx => from <= device,
        CudaScope::Baseline | CudaScope::Family => {
            from == device
                || from.major == device.major
                    && from < device
                    && !stands_apart(from, None)
                    && !stands_apart(device, built_with)
        }
    }
}

/// Thor was 10.1 until CUDA 13 renamed it.
fn current_name(capability: ComputeCapability) -> ComputeCapability {
    if capability.number() == 101 { ComputeCapability::new(11, 0) } else { capability }
}

/// Jetson chips share no machine code with the cards of their generation. From CUDA 13.2 the later two accept it.
fn stands_apart(capability: ComputeCapability, built_with: Option<CudaVersion>) -> bool {
    match capability.number() {
        32 | 53 | 62 => true,
        72 | 87 => built_with < Some(CudaVersion(13, 2)),
        _ => false,
    }
}

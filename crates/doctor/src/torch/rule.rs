//! PyTorch's own rule of compatibility. It is the driver's rule for plain machine code, applied to every entry:
//! PTX earns no credit, and the suffixes `a` and `f` are ignored. The doctor's verdicts do not use it.

use super::builds::{self, INDEX, NEWEST_MINOR, minor_of};
use anygpu_binary::{CudaCode, CudaVersion};
use anygpu_device::{ComputeCapability, Error, Result};
use std::collections::BTreeMap;

/// The capabilities in each CUDA variant of a release, for this host.
pub type Releases = BTreeMap<CudaVersion, Vec<u32>>;

pub struct Installation<'a> {
    pub arch_list: &'a [String],
    /// Absent in a ROCm or CPU build.
    pub cuda: Option<CudaVersion>,
    pub version: &'a str,
    pub cpu: &'a str,
    /// By default, the published builds of this release.
    pub releases: Option<Releases>,
}

const KNOWN: &[u32] = &[50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 110, 120, 121];

/// Capabilities are written as numbers here: 86 is 8.6.
pub fn code_compatible_with_device(device: u32, code: u32, cuda: Option<CudaVersion>) -> bool {
    match (code, ComputeCapability::from_number(device)) {
        (101 | 110, _) => matches!(device, 101 | 110),
        (_, Some(device)) if KNOWN.contains(&code) => builds::covers(&[code], device, cuda),
        _ => device / 10 == code / 10 && device >= code,
    }
}

pub fn unknown_code_warning(code: u32) -> Option<String> {
    let guess = "it is taken to run on later GPUs of its major version";
    (!KNOWN.contains(&code))
        .then(|| format!("This PyTorch has code for the unknown compute capability {}: {guess}.", dotted(code)))
}

fn dotted(number: u32) -> String {
    format!("{}.{}", number / 10, number % 10)
}

/// One message for each device that no entry covers. Each device has a name and a capability.
pub fn capability_warnings(devices: &[(String, u32)], torch: &Installation) -> Result<Vec<String>> {
    if torch.cuda.is_none() || torch.arch_list.is_empty() {
        return Ok(Vec::new());
    }
    let codes: Vec<u32> = torch.arch_list.iter().map(|entry| number_of(entry)).collect::<Result<_>>()?;
    let mut warnings: Vec<_> = codes.iter().filter_map(|&code| unknown_code_warning(code)).collect();
    warnings.dedup();
    for (index, (name, device)) in devices.iter().enumerate() {
        if !codes.iter().any(|&code| code_compatible_with_device(*device, code, torch.cuda)) {
            let mut lines = vec![
                format!("Found GPU{index} {name} which is of compute capability (CC) {}.", dotted(*device)),
                "This PyTorch has no code for it. It was built for:".into(),
            ];
            let line =
                |&code: &u32| format!("- {} which supports hardware CC {}", dotted(code), reach(code, torch.cuda));
            lines.extend(codes.iter().map(line).chain(remedies(*device, torch)));
            warnings.push(lines.join("\n"));
        }
    }
    Ok(warnings)
}

fn number_of(entry: &str) -> Result<u32> {
    let code = entry.split_once('_').and_then(|(_, suffix)| CudaCode::from_suffix(suffix, false));
    code.map(|code| code.capability.number())
        .ok_or_else(|| Error::new(format!("`{entry}` is not a target such as sm_86")))
}

/// The devices that code runs on, such as `>=8.0,<9.0 except {8.7}`.
fn reach(code: u32, cuda: Option<CudaVersion>) -> String {
    let set = |numbers: &[u32]| format!("{{{}}}", numbers.iter().map(|&n| dotted(n)).collect::<Vec<_>>().join(", "));
    let next_major = (code / 10 + 1) * 10;
    let (runs, fails): (Vec<_>, Vec<_>) =
        (code..next_major).partition(|&device| code_compatible_with_device(device, code, cuda));
    let range = format!(">={},<{}", dotted(code), dotted(next_major));
    match code {
        101 | 110 => set(&[101, 110]),
        _ if fails.is_empty() => range,
        _ if runs == [code] => set(&runs),
        _ => format!("{range} except {}", set(&fails)),
    }
}

/// Each variant is judged by its own CUDA version, so that an Orin is told of the builds which accept it.
fn remedies(device: u32, torch: &Installation) -> Vec<String> {
    let version = torch.version.split('+').next().unwrap_or_default();
    let published = || {
        let builds = minor_of(version).into_iter().flat_map(|minor| builds::cuda_builds(minor.min(NEWEST_MINOR)));
        builds.map(|build| (build.cuda, build.code(torch.cpu).to_vec())).collect()
    };
    let channel = if version.contains("dev") { "/nightly" } else { "" };
    let mut lines = Vec::new();
    for (cuda, codes) in torch.releases.clone().unwrap_or_else(published) {
        if codes.iter().any(|&code| code_compatible_with_device(device, code, Some(cuda))) {
            let variant = builds::variant_name(cuda);
            let command = format!("pip install torch=={version}+{variant} --index-url {INDEX}{channel}/{variant}");
            lines.push(format!("For CUDA {cuda} use {command}"));
        }
    }
    if lines.is_empty() {
        lines.push(format!("No published PyTorch CUDA builds for release {version} support this GPU."));
        lines.push("Other releases are listed at https://pytorch.org/get-started/locally/".into());
    }
    lines
}

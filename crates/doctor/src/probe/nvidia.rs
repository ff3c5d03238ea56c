//! NVIDIA's GPUs, from the driver's management library. It starts far sooner than CUDA, and no mask applies to it.

use super::{Probe, System, pci};
use crate::report::{Fix, Problem};
use anygpu_device::{ComputeCapability, Device, Link, LinkKind, PciAddress, Property, Target};
use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::Clock;
use nvml_wrapper::error::NvmlError;

/// What the driver says.
#[derive(Clone, Debug, Default)]
pub struct NvidiaDriver {
    pub version: String,
    /// Each with the addresses at the far ends of its working NVLinks.
    pub devices: Vec<(Device, Vec<PciAddress>)>,
    /// Why any further device did not answer.
    pub failures: Vec<String>,
}

impl NvidiaDriver {
    pub fn query() -> Result<Self, String> {
        // The name without a version comes only with the development files.
        let library = if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" };
        let query = || {
            let nvml = Nvml::builder().lib_path(library.as_ref()).init()?;
            let mut driver = Self { version: nvml.sys_driver_version()?, ..Self::default() };
            for index in 0..nvml.device_count()? {
                match nvml.device_by_index(index).and_then(|card| describe(&card)) {
                    Ok(device) => driver.devices.push(device),
                    Err(cause) => driver.failures.push(format!("NVIDIA GPU {index} does not answer: {cause}")),
                }
            }
            Ok(driver)
        };
        query().map_err(|cause| match cause {
            NvmlError::LibloadingError(_) => format!("{library} cannot be loaded"),
            other => other.to_string(),
        })
    }
}

fn describe(card: &nvml_wrapper::Device) -> Result<(Device, Vec<PciAddress>), NvmlError> {
    const MOST_NVLINKS: u32 = 18;
    let capability = card.cuda_compute_capability()?;
    let target = Target::Nvidia(ComputeCapability::new(capability.major as u8, capability.minor as u8));
    let mut device = Device { name: card.name()?, ..Device::of_target(target) };
    device.defaults.remove(&Property::Name);
    device.uuid = card.uuid().ok().map(|uuid| uuid.trim_start_matches("GPU-").to_owned());
    if let Ok(memory) = card.memory_info() {
        device.set_memory(memory.total);
    }
    if let Ok(info) = card.pci_info() {
        device.pci = info.bus_id.parse().unwrap_or_default();
        device.pci_device_id = (info.pci_device_id >> 16) as u16;
        device.defaults.remove(&Property::PciDeviceId);
    }
    for (property, field, value) in [
        (Property::Clock, &mut device.clock_mhz, card.max_clock_info(Clock::SM)),
        (Property::MemoryClock, &mut device.memory_clock_mhz, card.max_clock_info(Clock::Memory)),
        (Property::MemoryBus, &mut device.memory_bus_bits, card.memory_bus_width()),
    ] {
        if let Ok(value) = value {
            *field = value;
            device.defaults.remove(&property);
        }
    }
    let links =
        (0..MOST_NVLINKS).map(|link| card.link_wrapper_for(link)).filter(|link| link.is_active().unwrap_or(false));
    Ok((device, links.filter_map(|link| link.remote_pci_info().ok()?.bus_id.parse().ok()).collect()))
}

pub fn probe(system: &System, bus: &[pci::Gpu], probe: &mut Probe) {
    let answer = (system.nvidia)();
    let driver = answer.clone().unwrap_or_default();
    probe.machine.host.nvidia_driver = Some(driver.version).filter(|version| !version.is_empty());
    let check = || Fix::run("see what the driver reports", "nvidia-smi");
    probe.problems.extend(driver.failures.iter().map(|failure| Problem::new(failure, check())));
    if driver.devices.is_empty() && driver.failures.is_empty() {
        let failure = answer.err().unwrap_or_else(|| "it shows no device".into());
        let cards = bus.iter().filter(|gpu| gpu.vendor == pci::NVIDIA);
        probe.problems.extend(cards.map(|gpu| why_unserved(system, gpu, &failure)));
    }
    let first = probe.machine.devices.len();
    let devices = if driver.devices.is_empty() { jetson(system).into_iter().collect() } else { driver.devices };
    for (position, (device, ends)) in devices.iter().enumerate() {
        let mut device = device.clone();
        // An integrated GPU has no memory of its own to report.
        if let Some(ram) = system.meminfo("MemTotal").filter(|_| device.integrated) {
            device.set_memory(ram);
        }
        let index = probe.add(device);
        for (earlier, (other, other_ends)) in devices[..position].iter().enumerate() {
            // Either a bridge joins them, or both reach one switch.
            if ends.iter().any(|end| *end == other.pci || other_ends.contains(end)) {
                probe.machine.set_link(first + earlier, index, Some(Link { kind: LinkKind::NvLink, atomics: true }));
            }
        }
    }
}

/// Most Jetson boards have no management library, and their GPU is not on the PCI bus.
fn jetson(system: &System) -> Option<(Device, Vec<PciAddress>)> {
    const CHIPS: [(&str, u32); 5] = [("210", 53), ("186", 62), ("194", 72), ("234", 87), ("264", 110)];
    let compatible = system.read("proc/device-tree/compatible")?;
    let (_, number) = CHIPS.into_iter().find(|(chip, _)| compatible.contains(&format!("nvidia,tegra{chip}")))?;
    let mut device = Device::of_target(Target::Nvidia(ComputeCapability::from_number(number)?));
    if let Some(model) = system.read("proc/device-tree/model") {
        device.name = model.trim_end_matches('\0').to_owned();
        device.defaults.remove(&Property::Name);
    }
    Some((device, Vec::new()))
}

fn why_unserved(system: &System, gpu: &pci::Gpu, failure: &str) -> Problem {
    let card = format!("the NVIDIA GPU at {}", gpu.address);
    let install = || Fix::run("install NVIDIA's driver from your distribution, then load it", "sudo modprobe nvidia");
    match gpu.driver.as_deref() {
        None => Problem::new(format!("{card} has no driver loaded"), install()),
        Some("nvidia") => {
            let fix = match system.is_container() {
                true => Fix::run("pass the GPU to the container", "docker run --gpus all ..."),
                false => Fix::say("install the libraries that match the kernel's driver, and reboot after an update"),
            };
            Problem::new(format!("{card} has its kernel driver, but {failure}"), fix)
        }
        Some(other) => Problem::new(format!("{card} is held by the {other} driver, which has no CUDA"), install()),
    }
}

//! AMD's GPUs, from the kernel driver's topology in sysfs. No override changes what it says.

use super::{Probe, System, pci};
use crate::report::{Fix, Problem};
use anygpu_device::{
    AmdTarget, Device, Features, Link, LinkKind, PciAddress, Processor, Property, Size, Target, catalogue,
};
use std::collections::HashMap;
use std::fs::OpenOptions;
use std::io::ErrorKind;

const NODES: &str = "sys/class/kfd/kfd/topology/nodes";
const MI300A: u16 = 0x74a0;

/// A file of `key value` lines. A missing key reads as 0.
struct Properties(HashMap<String, u64>);

impl Properties {
    fn read(system: &System, folder: &str) -> Option<Self> {
        let text = system.read(&format!("{folder}/properties"))?;
        let pairs = text.lines().filter_map(|line| line.split_once(' '));
        Some(Self(pairs.filter_map(|(key, value)| Some((key.to_owned(), value.trim().parse().ok()?))).collect()))
    }

    fn read_each(system: &System, folder: &str) -> Vec<Self> {
        system.list(folder).iter().filter_map(|name| Self::read(system, &format!("{folder}/{name}"))).collect()
    }

    fn get(&self, key: &str) -> u64 {
        self.0.get(key).copied().unwrap_or(0)
    }
}

pub fn probe(system: &System, bus: &[pci::Gpu], probe: &mut Probe) {
    let (mut has_gpu_node, mut has_closed_node) = (false, false);
    for node in system.list(NODES).iter().filter_map(|name| name.parse::<u32>().ok()) {
        let Some(properties) = Properties::read(system, &format!("{NODES}/{node}")) else {
            has_closed_node = true;
            continue;
        };
        if properties.get("simd_count") > 0 {
            has_gpu_node = true;
            add_node(system, node, &properties, probe);
        }
    }
    read_links(system, probe);
    if has_closed_node && !has_gpu_node {
        let fix = Fix::say("ask the scheduler for a GPU, or pass its /dev/dri/renderD node to the container");
        probe.problems.push(Problem::new("the AMD driver has GPUs, but this process is kept from them", fix));
        return;
    }
    let unserved = |gpu: &&pci::Gpu| !has_gpu_node || gpu.driver.as_deref().is_some_and(|driver| driver != "amdgpu");
    probe.problems.extend(bus.iter().filter(|gpu| gpu.vendor == pci::AMD).filter(unserved).map(why_unserved));
}

fn why_unserved(gpu: &pci::Gpu) -> Problem {
    let card = format!("the AMD GPU at {}", gpu.address);
    match gpu.driver.as_deref() {
        None => Problem::new(format!("{card} has no driver loaded"), Fix::run("load it", "sudo modprobe amdgpu")),
        Some("amdgpu") => Problem::new(
            format!("{card} has its driver, but not the compute part (KFD)"),
            Fix::run("see why it did not start; a newer kernel often helps", "sudo dmesg | grep -i -E 'kfd|amdgpu'"),
        ),
        Some(other) => Problem::new(format!("{card} is held by the {other} driver"), Fix::say("bind it to amdgpu")),
    }
}

fn add_node(system: &System, node: u32, properties: &Properties, probe: &mut Probe) {
    let Some(processor) = Processor::from_kfd_version(properties.get("gfx_target_version") as u32) else {
        let fix = Fix::say("use Linux 5.15 or later, or name the card with --gpu");
        return probe.problems.push(Problem::new(format!("the kernel gives no target for AMD GPU node {node}"), fix));
    };
    let render_node = format!("renderD{}", properties.get("drm_render_minor"));
    let drm = format!("sys/class/drm/{render_node}/device");
    let mut device = describe(system, node, properties, processor);
    if let Some(name) = name_of(system, &drm, device.pci_device_id) {
        device.name = name;
        device.defaults.remove(&Property::Name);
    }
    let paths = ["dev/kfd".to_owned(), format!("dev/dri/{render_node}")];
    if let Some(problem) = paths.iter().find_map(|path| why_closed(system, path, &device)) {
        return probe.problems.extend(Some(problem).filter(|new| !probe.problems.contains(new)));
    }
    let carve_out = system.read(&format!("{drm}/mem_info_vram_total")).and_then(|text| text.parse::<u64>().ok());
    let pool = device.memory_bytes;
    let carve_out = carve_out.filter(|_| device.integrated);
    let index = probe.add(device);
    probe.nodes.push(node);
    // What the BIOS sets aside is no part of MemTotal. The two are not added up: that has given more than there is.
    probe.machine.host.memory_bytes = probe.machine.host.memory_bytes.max(carve_out);
    if let Some(carve_out) = carve_out.filter(|&carve_out| pool < carve_out / 4 * 3) {
        let kernel = system.read("proc/sys/kernel/osrelease").unwrap_or_else(|| "unknown".into());
        let (carve_out, pool) = (Size(carve_out), Size(pool));
        let note = format!(
            "the BIOS sets {carve_out} aside for this GPU, but programs get {pool}; \
             Linux 6.16.9 fixed that, and this kernel is {kernel}"
        );
        probe.notes.push((index, note));
    }
}

fn describe(system: &System, node: u32, properties: &Properties, processor: Processor) -> Device {
    const ECC_CAPABILITY: u64 = 1 << 26;
    const PCIE: u64 = 2;
    let sramecc = properties.0.get("capability").map(|bits| bits & ECC_CAPABILITY != 0);
    let target = Target::Amd(AmdTarget::with_features(processor, Features { sramecc, xnack: None }));
    let location = properties.get("location_id");
    let pci_device_id = properties.get("device_id") as u16;
    let mut device = Device {
        pci_device_id,
        integrated: processor.is_apu() || pci_device_id == MI300A,
        uuid: Some(properties.get("unique_id")).filter(|&id| id != 0).map(|id| format!("{id:016x}")),
        pci: PciAddress::of_location(properties.get("domain") as u32, location as u16),
        ..Device::of_target(target)
    };
    device.defaults.remove(&Property::PciDeviceId);

    // Heap 0 is system memory, which only old APUs list here.
    let banks = Properties::read_each(system, &format!("{NODES}/{node}/mem_banks"));
    let in_heaps = |heaps: &[u64]| {
        let banks = banks.iter().filter(|bank| heaps.contains(&bank.get("heap_type")));
        banks.map(|bank| bank.get("size_in_bytes")).reduce(u64::saturating_add)
    };
    if let Some(bytes) = in_heaps(&[1, 2]).or_else(|| in_heaps(&[0])).filter(|&bytes| bytes > 0) {
        device.set_memory(bytes);
    }
    // Heap 2 is out of the host's reach.
    device.large_bar = device.integrated || in_heaps(&[2]).is_none();
    let links = Properties::read_each(system, &format!("{NODES}/{node}/io_links"));
    let to_host = links.iter().find(|link| link.get("type") == PCIE);
    device.atomics = device.integrated || to_host.is_none_or(has_atomics);
    let of_bank = |key| banks.first().map_or(0, |bank| bank.get(key));
    let compute_units = properties.get("simd_count").checked_div(properties.get("simd_per_cu")).unwrap_or(0);
    for (property, field, value) in [
        (Property::ComputeUnits, &mut device.compute_units, compute_units),
        (Property::SharedMemory, &mut device.shared_memory_bytes, properties.get("lds_size_in_kb") << 10),
        (Property::Clock, &mut device.clock_mhz, properties.get("max_engine_clk_fcompute")),
        (Property::MemoryClock, &mut device.memory_clock_mhz, of_bank("mem_clk_max")),
        (Property::MemoryBus, &mut device.memory_bus_bits, of_bank("width")),
    ] {
        if value > 0 {
            *field = value as u32;
            device.defaults.remove(&property);
        }
    }
    device
}

/// Cards share PCI ids, so libdrm's list, which also goes by revision, comes before the catalogue.
fn name_of(system: &System, drm: &str, id: u16) -> Option<String> {
    let from_list = || {
        let revision = pci::hex(&system.read(&format!("{drm}/revision"))?)?;
        let prefix = format!("{id:04X},\t{revision:02X},\t");
        let lists = ["opt/amdgpu", "usr"]
            .into_iter()
            .filter_map(|base| system.read(&format!("{base}/share/libdrm/amdgpu.ids")));
        lists.into_iter().find_map(|list| list.lines().find_map(|line| line.strip_prefix(&prefix)).map(str::to_owned))
    };
    let from_board = || system.read(&format!("{drm}/product_name")).filter(|name| !name.is_empty());
    let catalogued = || catalogue::cards().iter().find(|card| card.device.pci_device_id == id);
    from_list().or_else(from_board).or_else(|| Some(catalogued()?.device.name.clone()))
}

fn why_closed(system: &System, path: &str, device: &Device) -> Option<Problem> {
    let cause = OpenOptions::new().read(true).write(true).open(system.root.join(path)).err()?;
    let fix = match (cause.kind() == ErrorKind::NotFound, system.is_container()) {
        (true, true) => {
            Fix::run("pass the devices to the container", "docker run --device=/dev/kfd --device=/dev/dri ...")
        }
        (true, false) => Fix::run("have udev make it, or pass it to this sandbox", "sudo udevadm trigger"),
        (false, true) => Fix::run(
            "give the container's user the host's groups",
            "docker run --group-add video --group-add \"$(stat -c %g /dev/kfd)\" ...",
        ),
        (false, false) => Fix::run("join its group, then log in again", "sudo usermod -aG render,video \"$USER\""),
    };
    let state =
        if cause.kind() == ErrorKind::NotFound { "is missing".into() } else { format!("cannot be opened: {cause}") };
    Some(Problem::new(format!("{} ({}) cannot be used, because /{path} {state}", device.name, device.target), fix))
}

fn has_atomics(link: &Properties) -> bool {
    const NO_ATOMICS: u64 = 0b1100;
    link.get("flags") & NO_ATOMICS != NO_ATOMICS
}

fn read_links(system: &System, probe: &mut Probe) {
    const XGMI: u64 = 11;
    for (a, node) in probe.nodes.iter().enumerate() {
        let links =
            ["io_links", "p2p_links"].map(|kind| Properties::read_each(system, &format!("{NODES}/{node}/{kind}")));
        for (b, &peer) in probe.nodes.iter().enumerate().skip(a + 1) {
            let link = links.iter().flatten().find(|link| link.get("node_to") == u64::from(peer)).map(|link| Link {
                kind: if link.get("type") == XGMI { LinkKind::Xgmi } else { LinkKind::Pcie },
                atomics: has_atomics(link),
            });
            probe.machine.set_link(a, b, link);
        }
    }
}

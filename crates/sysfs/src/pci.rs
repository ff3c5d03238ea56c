//! The GPUs as PCI devices. Each sits directly on a root bus, as when it is passed to a virtual machine.

use std::collections::BTreeSet;
use std::io;

use anygpu_device::Machine;

use crate::gpu::{AMD, Gpu, PCIE_LANES};
use crate::live;
use crate::tree::Tree;

const DRIVER: &str = "/sys/bus/pci/drivers/amdgpu";

fn bus(gpu: Gpu) -> String {
    format!("{:04x}:{:02x}", gpu.device.pci.domain, gpu.device.pci.bus)
}

pub fn folder(gpu: Gpu) -> String {
    format!("/sys/devices/pci{}/{}", bus(gpu), gpu.device.pci)
}

pub fn write(tree: &mut Tree, machine: &Machine) -> io::Result<()> {
    tree.mount(DRIVER);
    tree.link(&format!("{DRIVER}/module"), "/sys/module/amdgpu")?;
    let mut buses = BTreeSet::new();
    for gpu in Gpu::all(machine) {
        let (folder, address) = (folder(gpu), gpu.device.pci);
        let listed = format!("/sys/bus/pci/devices/{address}");
        tree.mount(&listed);
        tree.link(&listed, &folder)?;
        tree.link(&format!("{DRIVER}/{address}"), &folder)?;
        tree.link(&format!("{folder}/driver"), DRIVER)?;
        tree.link(&format!("{folder}/subsystem"), "/sys/bus/pci")?;
        write_identity(tree, gpu)?;
        write_driver_files(tree, gpu)?;
        // The host's own devices hang from its first bus, which therefore stays the host's.
        if address.domain == 0 && address.bus == 0 {
            tree.mount(&folder);
        } else {
            buses.insert(bus(gpu));
        }
    }
    for bus in buses {
        let root = format!("/sys/devices/pci{bus}");
        let listed = format!("/sys/class/pci_bus/{bus}");
        tree.mount(&root);
        tree.mount(&listed);
        tree.folder(&format!("{root}/pci_bus/{bus}"))?;
        tree.link(&listed, &format!("{root}/pci_bus/{bus}"))?;
    }
    Ok(())
}

fn class(gpu: Gpu) -> u32 {
    const VGA: u32 = 0x03_0000;
    const OTHER_DISPLAY: u32 = 0x03_8000;
    const ACCELERATOR: u32 = 0x12_0000;
    match gpu {
        _ if gpu.is_mi300_or_later() => ACCELERATOR,
        _ if gpu.is_instinct() => OTHER_DISPLAY,
        _ => VGA,
    }
}

/// What any PCI device has.
fn write_identity(tree: &Tree, gpu: Gpu) -> io::Result<()> {
    let folder = folder(gpu);
    let id = gpu.device.pci_device_id;
    let class = class(gpu);
    let speed = format!("{}.0 GT/s PCIe", gpu.pcie_gigatransfers());
    let uevent = format!(
        "DRIVER=amdgpu\nPCI_CLASS={class:X}\nPCI_ID={AMD:04X}:{id:04X}\nPCI_SUBSYS_ID={AMD:04X}:{id:04X}\nPCI_SLOT_NAME={}",
        gpu.device.pci
    );
    let no_resources = vec![format!("{0:#018x} {0:#018x} {0:#018x}", 0); 7].join("\n");
    tree.files(
        &folder,
        &[
            ("vendor", &format!("{AMD:#06x}")),
            ("device", &format!("{id:#06x}")),
            ("subsystem_vendor", &format!("{AMD:#06x}")),
            ("subsystem_device", &format!("{id:#06x}")),
            ("class", &format!("{class:#08x}")),
            ("revision", &"0x00"),
            ("irq", &0),
            ("numa_node", &0),
            ("resource", &no_resources),
            ("max_link_speed", &speed),
            ("current_link_speed", &speed),
            ("max_link_width", &PCIE_LANES),
            ("current_link_width", &PCIE_LANES),
            ("uevent", &uevent),
        ],
    )?;

    // The standard header, which is all that a user other than root may read.
    let ids = u32::from(id) << 16 | u32::from(AMD);
    let mut header = [0; 16];
    header[0] = ids;
    header[2] = class << 8;
    header[11] = ids;
    tree.bytes(&format!("{folder}/config"), header.map(u32::to_le_bytes).as_flattened())
}

/// What amdgpu adds.
fn write_driver_files(tree: &Tree, gpu: Gpu) -> io::Result<()> {
    let (folder, total) = (folder(gpu), gpu.memory_total());
    tree.files(
        &folder,
        &[
            ("mem_info_vram_total", &total.vram),
            ("mem_info_vis_vram_total", &total.visible_vram),
            ("mem_info_gtt_total", &total.gtt),
            ("product_name", &gpu.device.name),
        ],
    )?;
    if let Some(id) = gpu.unique_id() {
        tree.file(&format!("{folder}/unique_id"), format!("{id:016x}"))?;
    }
    if let Some(id) = gpu.hive_id() {
        tree.file(&format!("{folder}/xgmi_hive_info/xgmi_hive_id"), id)?;
    }
    live::names().try_for_each(|name| tree.bytes(&format!("{folder}/{name}"), &[]))
}

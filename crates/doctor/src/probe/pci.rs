//! The GPUs on the PCI bus, which show whether or not a driver serves them.

use super::System;

pub const DEVICES: &str = "sys/bus/pci/devices";
pub const AMD: u32 = 0x1002;
pub const NVIDIA: u32 = 0x10de;

pub struct Gpu {
    pub address: String,
    pub vendor: u32,
    /// The kernel driver that holds it.
    pub driver: Option<String>,
}

pub fn hex(text: &str) -> Option<u32> {
    u32::from_str_radix(text.trim().trim_start_matches("0x"), 16).ok()
}

pub fn gpus(system: &System) -> Vec<Gpu> {
    const DISPLAY: u32 = 0x03;
    const ACCELERATOR: u32 = 0x12;
    let read = |address: String| {
        let number = |file| hex(&system.read(&format!("{DEVICES}/{address}/{file}"))?);
        let vendor =
            number("vendor").filter(|_| matches!(number("class").map(|c| c >> 16), Some(DISPLAY | ACCELERATOR)))?;
        let link = system.root.join(DEVICES).join(&address).join("driver").read_link().ok();
        let driver = link.and_then(|link| Some(link.file_name()?.to_string_lossy().into_owned()));
        Some(Gpu { address, vendor, driver })
    };
    system.list(DEVICES).into_iter().filter_map(read).collect()
}

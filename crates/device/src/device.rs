//! One GPU and its properties.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::text::serde_as_text;
use crate::{Error, LinkKind, Result, Target};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Device {
    /// A name that [`Device::named`] accepts, such as `mi300x`, `rtx4090` or `gfx1036`.
    pub id: String,
    /// As the driver reports it. It may come from a machine file, so show it through [`crate::printable`].
    pub name: String,
    pub target: Target,
    pub compute_units: u32,
    pub memory_bytes: u64,
    /// The most shared memory (LDS) that a block may have.
    pub shared_memory_bytes: u32,
    pub l2_cache_bytes: u32,
    pub clock_mhz: u32,
    pub memory_clock_mhz: u32,
    pub memory_bus_bits: u32,
    /// Whether it shares the system's memory.
    pub integrated: bool,
    pub pci_device_id: u16,
    /// What joins it to identical cards.
    pub peer_link: Option<LinkKind>,
    /// Whether its way to the host carries atomics. Without them no kernel can use `printf`, `assert` or `malloc`.
    pub atomics: bool,
    /// Whether all of its memory shows on the PCI bus. If not, neither the host nor a peer on PCIe can reach it.
    pub large_bar: bool,
    /// What follows `GPU-`: 16 hex digits on AMD. Consumer APUs have none.
    pub uuid: Option<String>,
    pub pci: PciAddress,
    /// The properties that hold their family's default, for want of a source.
    pub defaults: BTreeSet<Property>,
}

/// A property that may be a family default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Property {
    Name,
    ComputeUnits,
    #[serde(rename = "memory_bytes")]
    Memory,
    #[serde(rename = "shared_memory_bytes")]
    SharedMemory,
    #[serde(rename = "l2_cache_bytes")]
    L2Cache,
    #[serde(rename = "clock_mhz")]
    Clock,
    #[serde(rename = "memory_clock_mhz")]
    MemoryClock,
    #[serde(rename = "memory_bus_bits")]
    MemoryBus,
    PciDeviceId,
}

impl Device {
    pub fn wave_size(&self) -> u32 {
        self.target.wave_size()
    }

    /// HIP's `multiProcessorCount`, which counts pairs of compute units on RDNA.
    pub fn multiprocessors(&self) -> u32 {
        let paired = self.target.amd().is_some_and(|target| target.processor.major >= 10);
        if paired { self.compute_units.div_ceil(2) } else { self.compute_units }
    }

    /// The MI300 family is made of dies of 38 or 32 compute units.
    pub fn chiplets(&self) -> u32 {
        let has_many = self.target.amd().is_some_and(|amd| amd.processor.major == 9 && amd.processor.minor >= 4);
        if has_many { self.compute_units.div_ceil(38).next_multiple_of(2) } else { 1 }
    }

    /// The UUID as tools print it and masks match it.
    pub fn uuid_text(&self) -> String {
        format!("GPU-{}", self.uuid.as_deref().unwrap_or("XX"))
    }

    pub fn is_default(&self, property: Property) -> bool {
        self.defaults.contains(&property)
    }

    pub fn set_memory(&mut self, bytes: u64) {
        self.memory_bytes = bytes;
        self.defaults.remove(&Property::Memory);
    }
}

/// It prints as `0000:03:00.0`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u8,
    pub device: u8,
    pub function: u8,
}

impl PciAddress {
    /// `location` has the bus, device and function in 16 bits, as KFD gives them.
    pub fn of_location(domain: u32, location: u16) -> Self {
        let [bus, slot] = location.to_be_bytes();
        Self { domain, bus, device: slot >> 3, function: slot & 7 }
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}:{:02x}:{:02x}.{:x}", self.domain, self.bus, self.device, self.function)
    }
}

impl FromStr for PciAddress {
    type Err = Error;

    /// The domain and the function may be left out.
    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (slot, function) = text.trim().split_once('.').unwrap_or((text.trim(), "0"));
            let mut fields = slot.rsplitn(3, ':');
            let mut byte = || u8::from_str_radix(fields.next()?, 16).ok();
            let device = byte().filter(|&device| device < 32)?;
            let bus = byte()?;
            let domain = u32::from_str_radix(fields.next().unwrap_or("0"), 16).ok()?;
            Some(Self { domain, bus, device, function: function.parse().ok().filter(|&function| function < 8)? })
        };
        parse().ok_or_else(|| Error::new(format!("`{text}` is not a PCI address such as 0000:03:00.0")))
    }
}

serde_as_text!(PciAddress);

pub(crate) fn parse_uuid(text: &str, device: &Device) -> Result<Option<String>> {
    let lower = text.trim().to_ascii_lowercase();
    let uuid = lower.strip_prefix("gpu-").unwrap_or(&lower);
    let shape = if device.target.amd().is_some() { "xxxxxxxxxxxxxxxx" } else { "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx" };
    if uuid == "xx" {
        Ok(None)
    } else if !uuid.contains('x') && uuid.replace(|c: char| c.is_ascii_hexdigit(), "x") == shape {
        Ok(Some(uuid.to_owned()))
    } else {
        Err(Error::new(format!("`{text}` is not a UUID"))
            .hint(format!("write GPU-{shape} in hex digits, or GPU-XX for none")))
    }
}

//! A set of GPUs, the links between them, and the computer that they sit in.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::Serialize;

use crate::properties::checked_memory;
use crate::text::serde_as_text;
use crate::{Device, Error, Link, LinkKind, PciAddress, Result, Size, Target, catalogue, env};

/// Twice what eight fully partitioned MI300X show.
pub const MAX_DEVICES: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Machine {
    pub devices: Vec<Device>,
    pub host: Host,
    /// Links that differ from the usual rule, by lower and higher device number.
    pub(crate) links: BTreeMap<(usize, usize), Option<Link>>,
}

/// What is known of the computer. Only the doctor and the memory budget depend on it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Host {
    pub os: Os,
    /// As `uname -m` prints it, such as `x86_64` or `aarch64`.
    pub cpu: Option<String>,
    pub memory_bytes: Option<u64>,
    /// The version of NVIDIA's driver, such as `580.65.06`.
    pub nvidia_driver: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Os {
    #[default]
    Linux,
    Windows,
}

impl Machine {
    /// Takes the devices as they are, UUIDs and PCI addresses included.
    pub fn new(devices: Vec<Device>, host: Host) -> Self {
        Self { devices, host, links: BTreeMap::new() }
    }

    /// Reads what `--gpu` takes: a list such as `mi300x:2,780m`, or the path of a machine file or a pasted report.
    pub fn resolve(gpu: &str) -> Result<Self> {
        if gpu.trim_start().starts_with('{') {
            return Self::from_line(gpu);
        }
        let path = Path::new(gpu);
        let named_like_a_file = gpu.contains(['/', '\\']) || gpu.to_ascii_lowercase().ends_with(".toml");
        match Self::from_list(gpu) {
            Err(_) if named_like_a_file || path.is_file() => Self::read(path),
            listed => listed,
        }
    }

    /// The machine that `anygpu run` or `anygpu env` chose for this process.
    pub fn from_env() -> Result<Self> {
        let gpu = env::lookup(env::MACHINE).ok_or_else(|| {
            Error::new(format!("no virtual GPU is chosen: {} is not set", env::MACHINE))
                .hint("start the program with `anygpu run --gpu mi300x -- PROGRAM`")
        })?;
        Self::resolve(&gpu).map_err(|error| error.within(env::MACHINE))
    }

    /// Reads a comma-separated list of `ID` or `ID:COUNT`.
    pub fn from_list(list: &str) -> Result<Self> {
        let mut machine = Self::default();
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let (name, count) = match item.rsplit_once(':') {
                Some((name, count)) if !count.ends_with(['+', '-']) => (name, parse_count(item, count)?),
                _ => (item, 1),
            };
            machine.add(&Device::named(name)?, count)?;
        }
        if machine.devices.is_empty() {
            return Err(Error::new("the list of GPUs is empty").hint("name one, as in `--gpu mi300x:2`"));
        }
        Ok(machine)
    }

    /// Adds `count` of a device, each with a UUID and a PCI address of its own.
    pub(crate) fn add(&mut self, device: &Device, count: usize) -> Result<()> {
        if count == 0 {
            return Err(Error::new(format!("the count of `{}` must be at least 1", device.id)));
        }
        let total = self.devices.len().saturating_add(count);
        if total > MAX_DEVICES {
            return Err(Error::new(format!("{total} GPUs are too many: a machine has at most {MAX_DEVICES}")));
        }
        for _ in 0..count {
            let (uuid, pci) = identity(device, &self.devices);
            self.devices.push(Device { uuid, pci, ..device.clone() });
        }
        Ok(())
    }

    /// Gives every device this much memory.
    pub fn set_memory(&mut self, size: Size) -> Result<()> {
        let bytes = checked_memory(size)?;
        for device in &mut self.devices {
            device.set_memory(bytes);
        }
        Ok(())
    }

    /// The link between two different devices. Identical cards use their `peer_link`, and other pairs PCIe if they can.
    pub fn link(&self, a: usize, b: usize) -> Option<Link> {
        self.links.get(&(a.min(b), a.max(b))).copied().unwrap_or_else(|| self.usual_link(a, b))
    }

    fn usual_link(&self, a: usize, b: usize) -> Option<Link> {
        let first = self.devices.get(a)?;
        let second = self.devices.get(b).filter(|_| a != b)?;
        let shared = first.peer_link.filter(|_| first.id == second.id && first.peer_link == second.peer_link);
        match shared.unwrap_or(LinkKind::Pcie) {
            LinkKind::Pcie if !first.large_bar || !second.large_bar => None,
            LinkKind::Pcie => Some(Link { kind: LinkKind::Pcie, atomics: first.atomics && second.atomics }),
            kind => Some(Link { kind, atomics: true }),
        }
    }

    /// Sets or removes the link between two different devices.
    pub fn set_link(&mut self, a: usize, b: usize, link: Option<Link>) {
        let pair = (a.min(b), a.max(b));
        if link == self.usual_link(a, b) {
            self.links.remove(&pair);
        } else {
            self.links.insert(pair, link);
        }
    }

    /// The RAM that a device's memory is part of: the machine's own figure, else that of the catalogue's machine.
    pub fn host_memory_for(&self, device: &Device) -> Option<u64> {
        let card = catalogue::cards().iter().find(|card| card.device.id == device.id);
        let unchanged = card.filter(|card| card.device.memory_bytes == device.memory_bytes);
        self.host.memory_bytes.or(unchanged.and_then(|card| card.host_memory_bytes))
    }
}

fn parse_count(item: &str, count: &str) -> Result<usize> {
    count.trim().parse().map_err(|_| {
        Error::new(format!("the count in `{item}` is not a number from 1 to {MAX_DEVICES}"))
            .hint("write ID or ID:COUNT, as in mi300x:2")
    })
}

/// The UUID and PCI address of a device that comes after `earlier`.
///
/// Consumer APUs have no UUID. A real machine has only one of them, so any further one gets a UUID, to be told apart.
pub(crate) fn identity(device: &Device, earlier: &[Device]) -> (Option<String>, PciAddress) {
    let index = earlier.len() as u64;
    let seed = device
        .id
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, b| (hash ^ u64::from(b)).wrapping_mul(0x100_0000_01b3));
    // An odd step gives each of 256 places its own first byte, so even short prefixes differ.
    let bits = (index * 0x9d + 0x5b) << 56 | (seed ^ index).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 8;
    let uuid = match device.target {
        Target::Amd(target) if target.processor.is_apu() && earlier.iter().all(|other| other.uuid.is_some()) => None,
        Target::Amd(_) => Some(format!("{bits:016x}")),
        Target::Nvidia(_) => {
            let hex = format!("{bits:016x}{seed:016x}");
            Some([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
        }
    };
    (uuid, PciAddress { bus: (index + 3) as u8, ..PciAddress::default() })
}

impl fmt::Display for Os {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Linux => "linux",
            Self::Windows => "windows",
        })
    }
}

impl FromStr for Os {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "linux" => Ok(Self::Linux),
            "windows" | "win32" => Ok(Self::Windows),
            _ => Err(Error::new(format!("unknown operating system `{text}`: expected linux or windows"))),
        }
    }
}

serde_as_text!(Os);

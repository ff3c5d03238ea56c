//! The real machine: its GPUs, and what keeps any of them from being used.

mod amd;
mod nvidia;
mod pci;

pub use nvidia::NvidiaDriver;

use crate::report::{Fix, Problem};
use anygpu_device::env::{self, Lookup};
use anygpu_device::visibility::{Cause, OVERRIDE};
use anygpu_device::{Device, Host, Machine, Os, Size};
use std::fs;
use std::path::PathBuf;

/// Everything that the doctor asks of the computer that it runs on.
pub struct System<'a> {
    /// What `/sys`, `/proc` and `/dev` lie in.
    pub root: PathBuf,
    pub env: Lookup<'a>,
    pub nvidia: &'a dyn Fn() -> Result<NvidiaDriver, String>,
}

impl System<'_> {
    pub fn real() -> Self {
        Self { root: "/".into(), env: &env::lookup, nvidia: &NvidiaDriver::query }
    }

    fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.root.join(path)).ok().map(|text| text.trim().to_owned())
    }

    fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    /// The names in a folder, with numbers in their order.
    fn list(&self, path: &str) -> Vec<String> {
        let entries = fs::read_dir(self.root.join(path)).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        names
    }

    fn is_container(&self) -> bool {
        self.has(".dockerenv") || self.has("run/.containerenv") || (self.env)("KUBERNETES_SERVICE_HOST").is_some()
    }

    fn meminfo(&self, key: &str) -> Option<u64> {
        let text = self.read("proc/meminfo")?;
        let line = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
        line.parse().ok().map(|size: Size| size.0)
    }
}

#[derive(Default)]
pub struct Probe {
    /// The GPUs that this process could use: AMD's in the driver's order, then NVIDIA's.
    pub machine: Machine,
    pub problems: Vec<Problem>,
    pub(crate) is_real: bool,
    /// Remarks on a device, by its index.
    pub(crate) notes: Vec<(usize, String)>,
    /// `MemAvailable`.
    pub(crate) available_bytes: Option<u64>,
    /// The topology node of each AMD device.
    nodes: Vec<u32>,
}

impl Probe {
    pub(crate) fn of_named(machine: Machine) -> Self {
        Self { machine, ..Self::default() }
    }

    pub fn of_real(system: &System) -> Self {
        let host = Host {
            os: if cfg!(windows) { Os::Windows } else { Os::Linux },
            cpu: Some(std::env::consts::ARCH.into()),
            memory_bytes: system.meminfo("MemTotal"),
            nvidia_driver: None,
        };
        let machine = Machine::new(Vec::new(), host);
        let mut probe =
            Self { machine, is_real: true, available_bytes: system.meminfo("MemAvailable"), ..Self::default() };
        let bus = pci::gpus(system);
        amd::probe(system, &bus, &mut probe);
        nvidia::probe(system, &bus, &mut probe);
        probe.explain_page_cache(system);
        if probe.machine.devices.is_empty() && probe.problems.is_empty() {
            probe.problems.push(why_none(system));
        }
        probe
    }

    /// Partitions of one card share its address, and a machine needs them apart.
    fn add(&mut self, mut device: Device) -> usize {
        while self.machine.devices.iter().any(|other| other.pci == device.pci) {
            device.pci.domain = device.pci.domain.wrapping_add(1);
        }
        self.machine.devices.push(device);
        self.machine.devices.len() - 1
    }

    fn explain_page_cache(&mut self, system: &System) {
        let Some((free, available)) = system.meminfo("MemFree").zip(self.available_bytes) else { return };
        if available > free.saturating_add(available / 4) {
            let note = format!(
                "the driver may report only {} free, since it leaves out page cache that the kernel can reclaim; \
                 MemAvailable is {}, and `sync; echo 3 | sudo tee /proc/sys/vm/drop_caches` makes the two agree",
                Size(free),
                Size(available)
            );
            let unified = self.machine.devices.iter().enumerate().filter(|(_, device)| device.integrated);
            self.notes.extend(unified.map(|(index, _)| (index, note.clone())));
        }
    }

    /// The override for one GPU is named after its topology node. The rules assume that the nth GPU is node n.
    pub(crate) fn real_variable(&self, variable: &str) -> String {
        let position = variable.strip_prefix(OVERRIDE).and_then(|rest| rest.strip_prefix('_')?.parse::<usize>().ok());
        let node = position.and_then(|position| self.nodes.get(position.checked_sub(1)?));
        node.map_or_else(|| variable.to_owned(), |node| format!("{OVERRIDE}_{node}"))
    }

    pub(crate) fn real_cause(&self, cause: &Cause) -> Cause {
        Cause { variable: self.real_variable(&cause.variable), ..cause.clone() }
    }
}

fn why_none(system: &System) -> Problem {
    let name_it = Fix::say("name the card, as in `--gpu rx7900xtx`");
    let kernel = system.read("proc/sys/kernel/osrelease").unwrap_or_default();
    if kernel.to_ascii_lowercase().contains("microsoft") || system.has("dev/dxg") {
        let fix = "install the card's Windows driver, and none inside Linux; \
                   for an AMD card use AMD's ROCm for WSL, and name the card here with --gpu";
        Problem::new("this is WSL2, where GPUs lie behind /dev/dxg, and no NVIDIA driver answers", Fix::say(fix))
    } else if cfg!(windows) {
        Problem::new("no NVIDIA driver answers, and AMD GPUs are not probed on Windows", name_it)
    } else if system.has(pci::DEVICES) {
        Problem::new("no GPU: the PCI bus shows none from AMD or NVIDIA", name_it)
    } else {
        Problem::new("no GPU driver answers, and the PCI bus cannot be read", name_it)
    }
}

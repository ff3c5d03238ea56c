//! What every device shares: the back end, the checker, and what the user has set.

use std::sync::Arc;

use anygpu_backend::cpu::{CheckedCpu, CpuBackend};
use anygpu_backend::cuda::Cuda;
use anygpu_backend::{Backend, Sharing};
use anygpu_check::Checker;
use anygpu_device::Machine;
use anygpu_device::visibility::Visible;
use anygpu_session::{BackendName, Settings};

use crate::diagnostics::Diagnostics;
use crate::variables::Variables;
use crate::{Address, Protection, Result};

pub(crate) struct Platform {
    pub backend: Box<dyn Backend>,
    /// Whether the back end times events by a clock of its own.
    pub has_markers: bool,
    pub checker: Option<Arc<Checker>>,
    pub diagnostics: Diagnostics,
    pub variables: Variables,
    pub usage: Arc<anygpu_usage::Record>,
}

impl Platform {
    pub fn new(machine: &Machine, visible: &[Visible], settings: Settings) -> anygpu_device::Result<Self> {
        settings.refuse_checks_on_card()?;
        let diagnostics = Diagnostics::new(settings)?;
        let checker = start_checker(&diagnostics, visible);
        let name = diagnostics.settings.backend.unwrap_or_default();
        let backend: Box<dyn Backend> = match (name, checker.clone()) {
            (BackendName::Cpu, None) => Box::new(CpuBackend::default()),
            (BackendName::Cpu, Some(checker)) => Box::new(CheckedCpu::new(checker)?),
            (BackendName::Cuda, _) => Box::new(Cuda::new(machine.devices.len())?),
        };
        let has_markers = name == BackendName::Cuda;
        let usage =
            anygpu_usage::Record::open(machine).map_err(|error| anygpu_device::Error::new(error.to_string()))?;
        if let Some(cause) = usage.sharing_failure().filter(|_| diagnostics.settings.shared_capacity) {
            return Err(anygpu_device::Error::new(format!(
                "--shared-capacity cannot reach the other processes: {cause}"
            )));
        }
        let variables = Variables::from_env(&diagnostics);
        Ok(Self { backend, has_markers, checker, diagnostics, variables, usage })
    }

    pub fn sharing(&self) -> Result<&dyn Sharing> {
        self.backend.sharing().ok_or_else(|| self.diagnostics.refuse("sharing between processes with --backend cuda"))
    }

    /// The back end tells the checker the rest, in stream order.
    pub fn tell(&self, news: impl FnOnce(&Checker)) {
        if let Some(checker) = &self.checker {
            news(checker);
        }
    }

    /// Says what access each device, by its ordinal, has been given to an allocation.
    pub fn grant(&self, address: Address, access: impl Fn(usize) -> Option<Protection> + Send + Sync + 'static) {
        let allows =
            move |device, writes| access(device) >= Some(if writes { Protection::ReadWrite } else { Protection::Read });
        self.tell(|checker| checker.ledger.grant(address, Box::new(allows)));
    }
}

fn start_checker(diagnostics: &Diagnostics, visible: &[Visible]) -> Option<Arc<Checker>> {
    let describe = |Visible { index, device, .. }: &Visible| {
        let target = device.target.amd();
        let version = target.map(|target| (target.processor.major, target.processor.minor, target.processor.stepping));
        // From ROCm's table of hardware atomics. An MI200 may have a better link to its host than PCIe.
        let loses_atomics = !device.integrated && matches!(version, Some((9, 0, _) | (10 | 11, ..)));
        anygpu_check::Device {
            index: *index,
            integrated: device.integrated,
            reaches_pageable_memory: target.is_some_and(|target| target.features.xnack == Some(true)),
            loses_float_atomics: loses_atomics,
            loses_atomics_over_pcie: loses_atomics && version != Some((9, 0, 10)),
        }
    };
    let Diagnostics { settings, reporter, .. } = diagnostics;
    let start = || Arc::new(Checker::new(settings, visible.iter().map(describe).collect(), reporter.clone()));
    (!settings.checks.is_empty()).then(start)
}

//! Prepares a launch's workgroups for checked code.

use std::sync::Arc;

use anygpu_check::{self as check, Inspector};
use anygpu_session::Check;
use anygpu_translate::abi::check::SHARED_SHADOW;
use anygpu_translate::abi::shared::ORIGIN;
use anygpu_translate::dispatch_layout;

use super::module::CpuModule;
use super::workgroup::Workgroup;
use crate::{Address, KernelSource, Launch, dispatch};

pub struct Inspection {
    launch: Arc<check::Launch>,
    shared_bytes: u32,
    private_bytes: u32,
}

impl Inspection {
    /// `None` without `--check`. `dispatch` is the launch's memory, filled.
    pub fn new(launch: &Launch, module: &CpuModule, source: &KernelSource, dispatch: &mut [u8]) -> Option<Self> {
        let guarded = module.services.guarded.as_ref()?;
        let (kernel, start) = (source.metadata(), dispatch.as_ptr() as Address);
        if let Some(hidden) = guarded.hidden {
            dispatch[dispatch_layout::HIDDEN_START as usize..][..8].copy_from_slice(&hidden.base().to_le_bytes());
        }
        let checked = check::Kernel { code: source.object.clone(), index: launch.kernel, identity: source.identity() };
        let (checker, device) = (guarded.checker.clone(), guarded.checker.ordinal(module.services.device));
        Some(Self {
            launch: check::Launch::new(checker, checked, device, start..start + dispatch.len() as u64).into(),
            shared_bytes: dispatch::shared_bytes(launch, kernel),
            private_bytes: dispatch::exact_private_bytes(launch.stack_bytes, kernel),
        })
    }

    /// Its memory may have served another launch.
    pub fn attach(&self, workgroup: &mut Workgroup) {
        let inspector = &raw mut **workgroup.inspector.insert(Box::new(Inspector::new(self.launch.clone())));
        shared_shadow(workgroup).fill(0);
        // The shadow is written too. It is the guards that keep the guest within its own part.
        workgroup.context().shared_bytes += SHARED_SHADOW;
        let checking = &mut workgroup.context().checking;
        (checking.inspector, checking.logged) = (inspector as u64, 0);
        (checking.shared_bytes, checking.private_bytes) = (self.shared_bytes, self.private_bytes);
        checking.ranges.fill([0; 2]);
    }

    /// Shared memory starts undefined. Private memory only passes on what is stored in it.
    pub fn start(&self, workgroup: &mut Workgroup, waves: u64) {
        let checks = self.launch.checker.checks;
        if !checks.has(Check::Uninitialised) && !checks.has(Check::Shuffles) {
            return;
        }
        shared_shadow(workgroup).fill(if checks.has(Check::Uninitialised) { 0xff } else { 0 });
        let context = workgroup.context();
        let private = context.private;
        let half = u64::from(context.private_bytes / 2) * u64::from(context.wave_size);
        for wave in 0..waves {
            workgroup.bytes(private + (2 * wave + 1) * half, half as usize).fill(0);
        }
    }

    pub fn finish(&self) {
        self.launch.finish();
    }
}

fn shared_shadow(workgroup: &mut Workgroup) -> &mut [u8] {
    let context = workgroup.context();
    let (start, length) = (context.shared + u64::from(ORIGIN + SHARED_SHADOW), context.checking.shared_bytes);
    workgroup.bytes(start, length as usize)
}

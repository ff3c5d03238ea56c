//! The fix for each way in which code fails to run.

use crate::case::Case;
use crate::driver::Branch;
use crate::probe::Probe;
use crate::report::{Fix, Verdict};
use crate::survey::{Package, Survey};
use crate::text::some_of;
use crate::torch::install::Wanted;
use crate::verdict::{Seat, is_for_other_vendor, judge};
use anygpu_device::env::Lookup;
use anygpu_device::visibility::{self, CUDA_MASK, HIP_MASK, OVERRIDE, ROCR_MASK};
use anygpu_device::{AmdTarget, Os, Processor, Target};
use std::collections::BTreeSet;

pub struct Advisor<'a> {
    pub survey: &'a Survey,
    pub probe: &'a Probe,
    pub env: Lookup<'a>,
    pub driver: Option<Branch>,
    pub cases: &'a [Case<'a>],
}

impl Advisor<'_> {
    pub fn fixes(&self, case: &Case, verdict: Verdict) -> Vec<Fix> {
        let real = self.probe.machine.devices[case.seen.index].target;
        let mut fixes = Vec::new();
        if verdict == Verdict::DoesNotRun && self.of_same_vendor(case).any(|other| other.fails(self.survey)) {
            fixes.extend(self.mask(case));
        }
        if let Some((package, judgement)) = case.worst(self.survey) {
            let on_real_target = judge(package, Seat { target: real, driver: self.driver }).summary;
            let lacks_code = on_real_target.verdict == Verdict::DoesNotRun
                || on_real_target.gaps.iter().any(|gap| gap.required && gap.missing * 2 > gap.total);
            let too_old = judgement.driver_needed.filter(|needed| !needed.is_met_by(self.driver));
            // A build that serves the machine's other GPU is not to be replaced for the sake of this one.
            let serves_another = is_for_other_vendor(package, real) && !fixes.is_empty();
            fixes.extend(too_old.map(|needed| Fix::say(format!("install {needed}"))));
            if lacks_code && !serves_another {
                fixes.extend(self.other_build(package, case, too_old.is_some()));
            }
            match &case.seen.overridden_by {
                Some(cause) if !lacks_code || !fixes.is_empty() && verdict == Verdict::DoesNotRun => {
                    let variable = self.probe.real_cause(cause).variable;
                    fixes.push(Fix::run(format!("let the GPU be known as {real}"), format!("unset {variable}")));
                }
                None if lacks_code => fixes.extend(self.sibling_override(package, case)),
                _ => {}
            }
        }
        if !self.missing_libraries().is_empty() && !case.fails(self.survey) {
            fixes.push(Fix::say("install those libraries, or add their folder to LD_LIBRARY_PATH"));
        }
        if !self.survey.environment.is_empty() && self.survey.packages.is_empty() {
            fixes.extend(self.wanted(case, None).install("no torch is installed; the newest build for this GPU is"));
        }
        fixes
    }

    /// Those without which a deciding package cannot be imported. A named machine has its own runtime.
    pub fn missing_libraries(&self) -> BTreeSet<&str> {
        const RUNTIME: [&str; 2] = ["libamdhip64.", "libhsa-runtime64."];
        let deciding = self.survey.packages.iter().filter(|package| package.decides);
        let missing = deciding.flat_map(|package| &package.missing_libraries).map(String::as_str);
        missing.filter(|name| self.probe.is_real || !RUNTIME.iter().any(|start| name.starts_with(start))).collect()
    }

    pub fn notes(&self, case: &Case) -> Vec<String> {
        let mut notes = Vec::new();
        let needed = case.worst(self.survey).and_then(|(_, judgement)| judgement.driver_needed);
        notes.extend(needed.filter(|_| self.driver.is_none()).map(|needed| format!("this code needs {needed}")));
        if case.fails(self.survey) {
            if case.ordinal == 0 && self.usable(case).next().is_some() {
                notes.push("this is device 0, which programs use unless they are told otherwise".into());
            }
        } else {
            let partial = case.others(self.survey, Verdict::RunsInPart);
            let names = some_of(partial.iter().map(|other| &other.summary.package));
            notes.extend((!partial.is_empty()).then(|| format!("some parts of {names} are for other GPUs only")));
        }
        notes
    }

    /// The devices of this one's vendor on which the code runs.
    fn usable<'b>(&'b self, case: &'b Case) -> impl Iterator<Item = &'b Case<'b>> {
        self.of_same_vendor(case).filter(|other| !other.fails(self.survey))
    }

    fn of_same_vendor<'b>(&'b self, case: &'b Case) -> impl Iterator<Item = &'b Case<'b>> {
        let is_amd = |case: &Case| case.seen.device.target.amd().is_some();
        self.cases.iter().filter(move |other| is_amd(other) == is_amd(case))
    }

    /// Hides the vendor's uncovered devices, if that leaves the machine a GPU.
    fn mask(&self, case: &Case) -> Option<Fix> {
        self.cases.iter().find(|other| !other.fails(self.survey))?;
        let machine = &self.probe.machine;
        let (variable, kept, overruled): (_, Vec<_>, &[&str]) = if case.seen.device.target.amd().is_some() {
            let all = visibility::overridden(machine, self.env).visible;
            let number = |case: &Case| Some(all.iter().position(|seen| seen.index == case.seen.index)?.to_string());
            let kept = self.usable(case).filter_map(number).collect();
            // HIP's own mask acts after enumeration, which is where some programs crash.
            match machine.host.os {
                Os::Linux if self.cases.len() == self.of_same_vendor(case).count() => {
                    (ROCR_MASK, kept, &[HIP_MASK, CUDA_MASK])
                }
                Os::Linux => (ROCR_MASK, kept, &[HIP_MASK]),
                Os::Windows => (HIP_MASK, kept, &[]),
            }
        } else {
            // CUDA numbers devices by speed, so only a UUID surely names the same card.
            let name = |case: &Case| match self.probe.is_real {
                true => case.seen.device.uuid_text(),
                false => {
                    machine.devices[..case.seen.index].iter().filter_map(|d| d.target.nvidia()).count().to_string()
                }
            };
            (CUDA_MASK, self.usable(case).map(name).collect(), &[])
        };
        let value = if kept.is_empty() { "-1".into() } else { kept.join(",") };
        let set = overruled.iter().filter(|variable| (self.env)(variable).is_some());
        let unset: String = set.map(|variable| format!("unset {variable}; ")).collect();
        let command = match machine.host.os {
            Os::Linux => format!("{unset}export {variable}={value}"),
            Os::Windows => format!("set {variable}={value}"),
        };
        let uncovered = self.of_same_vendor(case).filter(|other| other.fails(self.survey));
        let uncovered = some_of(uncovered.map(|other| format!("GPU {}", other.seen.index)));
        Some(Fix::run(format!("hide {uncovered}, and use the rest"), command))
    }

    fn wanted<'b>(&'b self, case: &'b Case, installed: Option<&'b Package>) -> Wanted<'b> {
        let machine = &self.probe.machine;
        let real = |case: &Case| machine.devices[case.seen.index].target;
        Wanted {
            target: real(case),
            neighbours: self.of_same_vendor(case).map(real).collect(),
            host: &machine.host,
            driver: self.driver,
            installed,
            companions: &self.survey.companions,
        }
    }

    fn other_build(&self, package: &Package, case: &Case, driver_is_too_old: bool) -> Vec<Fix> {
        let wanted = self.wanted(case, Some(package));
        if package.torch.is_some() {
            let none = || Fix::say(format!("no published torch covers {}: build it from source", wanted.target));
            let for_all = wanted.install("install").unwrap_or_else(none);
            let alone = Wanted { neighbours: vec![wanted.target], ..wanted }.install("or, for this GPU alone, install");
            let alone = alone.filter(|fix| fix.command != for_all.command && wanted.target.nvidia().is_some());
            return [for_all].into_iter().chain(alone).collect();
        }
        let name = anygpu_device::printable(if package.is_list { "the code" } else { &package.name });
        let rebuild = match wanted.target {
            _ if driver_is_too_old => Fix::say(format!("or get a build of {name} that was made with an older CUDA")),
            target if is_for_other_vendor(package, target) => {
                let platform = if target.amd().is_some() { "ROCm" } else { "CUDA" };
                Fix::say(format!("get a {platform} build of {name} that has {} code", target.bare_name()))
            }
            Target::Amd(target) if package.has_blas_files() => Fix::say(format!(
                "get a build of {name} that has the code and rocBLAS's files for {}",
                target.processor
            )),
            Target::Amd(target) => Fix::say(format!("rebuild {name} with --offload-arch={}", target.processor)),
            Target::Nvidia(capability) => {
                let number = capability.number();
                Fix::say(format!("rebuild {name} with -gencode arch=compute_{number},code=sm_{number}"))
            }
        };
        // A pasted list is most often `torch.cuda.get_arch_list()`.
        let lead = format!("if this is torch's list{}, install", wanted.first_release());
        [rebuild].into_iter().chain(package.is_list.then(|| wanted.install(&lead)).flatten()).collect()
    }

    fn sibling_override(&self, package: &Package, case: &Case) -> Option<Fix> {
        let machine = &self.probe.machine;
        let target = case.seen.device.target.amd().filter(|_| machine.host.os == Os::Linux)?;
        let (sibling, caution) = sibling_of(target.processor)?;
        let posed = Target::Amd(AmdTarget::with_features(sibling, target.features));
        if judge(package, Seat { target: posed, driver: None }).summary.verdict == Verdict::DoesNotRun {
            return None;
        }
        // The plain variable applies to every GPU.
        let amd_devices = || machine.devices.iter().enumerate().filter(|(_, device)| device.target.amd().is_some());
        let position = amd_devices().position(|(index, _)| index == case.seen.index)?;
        let variable = match amd_devices().all(|(_, device)| device.target.amd() == Some(target)) {
            true => OVERRIDE.to_owned(),
            false => self.probe.real_variable(&format!("{OVERRIDE}_{}", position + 1)),
        };
        let command = format!("export {variable}={}.{}.{}", sibling.major, sibling.minor, sibling.stepping);
        Some(Fix { workaround: true, ..Fix::run(format!("run the {sibling} code, {caution}"), command) })
    }
}

/// The processor whose code users have run in this one's place.
fn sibling_of(processor: Processor) -> Option<(Processor, &'static str)> {
    match (processor.major, processor.minor, processor.stepping) {
        (10, 3, 1..=6) => {
            Some((Processor::new(10, 3, 0), "which has the same instructions; AMD does not support this"))
        }
        (11, 0, 1..=3) | (11, 5, 0..=1) => {
            Some((Processor::new(11, 0, 0), "which has worked for some users and crashed for others"))
        }
        _ => None,
    }
}

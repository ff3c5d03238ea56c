//! Puts packages and devices together: what each device is told, once masks, overrides and its neighbours count.

use crate::advice::Advisor;
use crate::case::Case;
use crate::driver::Branch;
use crate::probe::Probe;
use crate::report::{self, Fix, HiddenDevice, Memory, Problem, Report, Verdict};
use crate::survey::{Package, Survey};
use crate::text::some_of;
use crate::verdict::{Judgement, Seat, judge};
use anygpu_device::env::Lookup;
use anygpu_device::memory::{MemoryClass, Policy, Pool};
use anygpu_device::visibility::{self, View};
use anygpu_device::{LinkKind, Machine, Os, Property, printable};

pub fn diagnose(survey: &Survey, probe: &Probe, env: Lookup, policy: Policy) -> Report {
    let machine = &probe.machine;
    let env = &|name: &str| env(&probe.real_variable(name));
    let views = [visibility::hip(machine, env), visibility::cuda(machine, env)];
    let driver = machine.host.nvidia_driver.as_deref().and_then(Branch::of_version);
    let mut cases = Vec::new();
    for (ordinal, seen) in views.iter().flat_map(|view| view.visible.iter().enumerate()) {
        let seat = Seat { target: seen.device.target, driver };
        cases.push(Case { seen, ordinal, judgements: survey.packages.iter().map(|p| judge(p, seat)).collect() });
    }
    let advisor = Advisor { survey, probe, env, driver, cases: &cases };
    let mut devices: Vec<_> = cases.iter().map(|case| describe_device(case, &advisor, policy)).collect();
    devices.sort_by_key(|device| device.index);

    let has_code = survey.packages.iter().any(|package| package.decides && !package.files.is_empty());
    let fails =
        if devices.is_empty() { has_code } else { devices.iter().any(|device| device.verdict == Verdict::DoesNotRun) };
    Report {
        version: report::FORMAT_VERSION,
        ok: !fails,
        environment: survey.environment.iter().map(|site| safe(&site.to_string_lossy())).collect(),
        packages: survey.packages.iter().map(describe_package).collect(),
        nvidia_driver: machine.host.nvidia_driver.as_deref().map(safe),
        devices,
        hidden: views.iter().flat_map(|view| describe_hidden(view, probe)).collect(),
        problems: probe
            .problems
            .iter()
            .cloned()
            .chain(views.iter().filter_map(|view| mask_problem(view, env, machine.host.os)))
            .collect(),
        notes: survey.notes.iter().cloned().chain(peer_note(machine, &views)).collect(),
    }
}

fn safe(text: &str) -> String {
    printable(text).into_owned()
}

impl Case<'_> {
    /// AMD's runtime unpacks a bundle for the visible devices in order, and gives up at the first that has no code.
    fn blocker<'a>(&self, advisor: &'a Advisor) -> Option<&'a Case<'a>> {
        let blocks = |other: &&Case| {
            let mut judged = advisor.survey.packages.iter().zip(&other.judgements);
            judged.any(|(package, its)| package.decides && its.stops_loading)
        };
        self.seen.device.target.amd()?;
        let amd = advisor.cases.iter().filter(|other| other.seen.device.target.amd().is_some());
        amd.take(self.ordinal).find(blocks)
    }

    fn verdict(&self, advisor: &Advisor) -> (Verdict, String) {
        let survey = advisor.survey;
        let Some((_, worst)) = self.worst(survey) else {
            return (Verdict::NoGpuCode, "there is nothing to judge".into());
        };
        let verdict = worst.summary.verdict;
        let reason = worst.reason.clone();
        let failing = self.others(survey, Verdict::DoesNotRun);
        let missing = advisor.missing_libraries();
        match (verdict, self.blocker(advisor), &self.seen.overridden_by) {
            (Verdict::NoGpuCode | Verdict::DoesNotRun, ..) => (verdict, reason),
            (_, Some(blocker), _) => {
                let first = blocker.seen.index;
                (
                    Verdict::DoesNotRun,
                    format!("there is code for it, but HIP stops loading at GPU {first}, which has none"),
                )
            }
            // A named machine may have libraries that this computer lacks.
            _ if !missing.is_empty() => (
                if advisor.probe.is_real { Verdict::DoesNotRun } else { Verdict::Unknown },
                format!(
                    "there is code for it, but it links {}, which neither the environment nor this computer has",
                    some_of(missing.into_iter().map(safe))
                ),
            ),
            (Verdict::RunsInPart, ..) => (verdict, reason),
            _ if !failing.is_empty() => {
                let places = failing.iter().flat_map(|other| other.summary.gaps.first()).map(|gap| &gap.path);
                let target = self.seen.device.target.bare_name();
                (
                    Verdict::RunsInPart,
                    format!("torch {verdict}, but there is no usable code for {target} in {}", some_of(places)),
                )
            }
            (.., Some(cause)) => {
                let posed = self.seen.device.target;
                let cause = advisor.probe.real_cause(cause);
                (
                    Verdict::RunsByOverride,
                    format!("{cause} loads {posed} code, and nothing checks that this chip can run it"),
                )
            }
            _ => (verdict, reason),
        }
    }

    /// The packages beside torch that have this verdict.
    pub fn others(&self, survey: &Survey, verdict: Verdict) -> Vec<&Judgement> {
        let judged = survey.packages.iter().zip(&self.judgements);
        judged.filter(|(package, its)| !package.decides && its.summary.verdict == verdict).map(|pair| pair.1).collect()
    }
}

fn describe_device(case: &Case, advisor: &Advisor, policy: Policy) -> report::Device {
    let (probe, index) = (advisor.probe, case.seen.index);
    let device = &probe.machine.devices[index];
    let (verdict, reason) = case.verdict(advisor);
    let budget = Pool::of(&probe.machine, device).budget(policy);
    let has_size = !device.is_default(Property::Memory);
    let is_overridden = case.seen.overridden_by.is_some();
    let mut notes = advisor.notes(case);
    notes.extend(probe.notes.iter().filter(|note| note.0 == index).map(|note| safe(&note.1)));
    report::Device {
        index,
        ordinal: case.ordinal,
        name: safe(&device.name),
        target: if is_overridden { device.target } else { case.seen.device.target }.to_string(),
        reported_target: is_overridden.then(|| case.seen.device.target.to_string()),
        verdict,
        reason,
        packages: case.judgements.iter().map(|judgement| judgement.summary.clone()).collect(),
        fixes: advisor.fixes(case, verdict),
        notes,
        memory: Memory {
            kind: budget.class,
            fraction: budget.fraction,
            total_bytes: has_size.then_some(device.memory_bytes),
            budget_bytes: has_size.then_some(budget.bytes),
            available_bytes: (probe.available_bytes.filter(|_| budget.class == MemoryClass::Unified))
                .map(|available| available.min(device.memory_bytes)),
            hint: budget.hint.map(str::to_owned),
        },
    }
}

fn describe_package(package: &Package) -> report::Package {
    let describe_file = |file: &crate::survey::CodeFile| report::File {
        path: safe(&file.path),
        required: file.required,
        code: file.contents.codes().iter().map(ToString::to_string).collect(),
        groups: (file.contents.groups.iter())
            .map(|(group, &count)| report::Group { code: group.iter().map(ToString::to_string).collect(), count })
            .collect(),
    };
    report::Package {
        name: safe(&package.name),
        version: package.version.as_deref().map(safe),
        cuda: package.cuda.map(|cuda| cuda.to_string()),
        rocm: package.torch.as_ref().and_then(|torch| torch.rocm.as_deref()).map(safe),
        decides: package.decides,
        files: package.files.iter().map(describe_file).collect(),
    }
}

fn describe_hidden(view: &View, probe: &Probe) -> Vec<HiddenDevice> {
    let describe = |hidden: &visibility::Hidden| {
        let device = &probe.machine.devices[hidden.index];
        let cause = probe.real_cause(&hidden.cause);
        let name = safe(&device.name);
        let target = device.target.to_string();
        HiddenDevice { index: hidden.index, name, target, variable: cause.variable, value: safe(&cause.value) }
    };
    view.hidden.iter().map(describe).collect()
}

/// Says why variables leave none of a vendor's devices.
fn mask_problem(view: &View, env: Lookup, os: Os) -> Option<Problem> {
    if let Some(failure) = view.failure.as_ref().filter(|_| !view.hidden.is_empty()) {
        return Some(Problem::new(&failure.message, failure.hint.as_ref().map(Fix::say)));
    }
    let causes = || view.hidden.iter().map(|hidden| &hidden.cause).filter(|_| view.visible.is_empty());
    let last = causes().find(|cause| cause.variable != visibility::ROCR_MASK).or(causes().next())?;
    let rocr_applies = os == Os::Linux && env(visibility::ROCR_MASK).is_some();
    let is_stacked = rocr_applies && last.variable != visibility::ROCR_MASK;
    let cause = if last.variable.starts_with(visibility::OVERRIDE) {
        format!("{last} names no known processor, so the runtime drops the GPU")
    } else if is_stacked {
        format!("{last} leaves no GPU: it counts from 0 among those that {} lets through", visibility::ROCR_MASK)
    } else {
        format!("{last} leaves no GPU visible")
    };
    let command = match os {
        Os::Linux => format!("unset {}", last.variable),
        Os::Windows => format!("set {}=", last.variable),
    };
    Some(Problem::new(cause, Fix::run("correct the variable, or remove it", command)))
}

fn peer_note(machine: &Machine, views: &[View]) -> Option<String> {
    let over_pcie = |view: &View| {
        let cards = || view.visible.iter().filter(|seen| !seen.device.integrated).map(|seen| seen.index);
        cards().any(|a| cards().any(|b| machine.link(a, b).is_some_and(|link| link.kind == LinkKind::Pcie)))
    };
    views.iter().any(over_pcie).then(|| {
        "peer access over PCIe is claimed, not verified: an IOMMU can drop its writes with no error, \
         and only a copy that is read back and compared proves it"
            .into()
    })
}

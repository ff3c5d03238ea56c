//! A report, as people read it.

use crate::report::{Device, File, Fix, Memory, Package, Problem, Report, Verdict};
use anygpu_device::Size;
use std::fmt::{self, Display, Formatter};

const MOST_LISTED: usize = 8;

/// Joins the first few, and counts the rest.
pub(crate) fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_at_checked(MOST_LISTED).filter(|(_, rest)| rest.len() > 1) {
        Some((first, rest)) => format!("{} and {} more", first.join(", "), rest.len()),
        None => items.join(", "),
    }
}

impl Display for Verdict {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::NoGpuCode => "no GPU code",
            Self::RunsNatively => "runs natively",
            Self::RunsAfterPtxCompile => "runs after the driver compiles PTX",
            Self::Unknown => "unknown",
            Self::RunsByOverride => "may run, by an override",
            Self::RunsInPart => "runs in part",
            Self::DoesNotRun => "does not run",
        })
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if !self.environment.is_empty() {
            writeln!(f, "Python environment: {}", self.environment.join(", "))?;
        }
        if self.packages.is_empty() {
            writeln!(f, "no package has GPU code")?;
        }
        let (deciding, others): (Vec<_>, Vec<_>) = self.packages.iter().partition(|package| package.decides);
        deciding.iter().try_for_each(|package| write_package(f, package))?;
        if !others.is_empty() {
            writeln!(f, "also with GPU code: {}", some_of(others.iter().map(|package| &package.name)))?;
        }
        for device in &self.devices {
            write_device(f, device)?;
        }
        for hidden in &self.hidden {
            writeln!(f, "\nGPU {}: {} ({})", hidden.index, hidden.name, hidden.target)?;
            writeln!(f, "  hidden by {}=\"{}\"", hidden.variable, hidden.value)?;
        }
        self.problems.iter().try_for_each(|problem| writeln!(f, "\n{problem}"))?;
        if !self.notes.is_empty() {
            writeln!(f)?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {note}"))
    }
}

fn write_package(f: &mut Formatter, package: &Package) -> fmt::Result {
    let details = [(" ", &package.version), (", CUDA ", &package.cuda), (", ROCm ", &package.rocm)];
    let details: String =
        details.iter().filter_map(|(label, value)| Some(format!("{label}{}", value.as_ref()?))).collect();
    match &package.files[..] {
        [] => writeln!(f, "{}{details}: no GPU code inside", package.name),
        [file] if file.path == package.name => writeln!(f, "{}{details}: {}", package.name, code_of(file)),
        files => {
            writeln!(f, "{}{details}", package.name)?;
            let (required, others): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.required);
            required.iter().try_for_each(|file| writeln!(f, "  {}: {}", file.path, code_of(file)))?;
            match others.len() {
                0 => Ok(()),
                1 => writeln!(f, "  {}: {}", others[0].path, code_of(others[0])),
                count => writeln!(f, "  and {count} more files with GPU code"),
            }
        }
    }
}

/// Tells the targets of the whole file from those of a few of its parts.
fn code_of(file: &File) -> String {
    let in_all = |code: &&String| file.groups.iter().all(|group| group.code.contains(code));
    let (all, some): (Vec<_>, Vec<_>) = file.code.iter().partition(in_all);
    let join = |codes: &[&String]| codes.iter().map(|code| code.as_str()).collect::<Vec<_>>().join(" ");
    match (all.is_empty(), some.is_empty()) {
        (true, true) => "its code is in kpack device packages, and none is here".into(),
        (false, true) => join(&all),
        (true, false) => format!("{}, each in some parts only", join(&some)),
        (false, false) => format!("{}, and in some parts {}", join(&all), join(&some)),
    }
}

fn write_device(f: &mut Formatter, device: &Device) -> fmt::Result {
    let posing = device.reported_target.as_ref().map_or(String::new(), |target| format!(", reported as {target}"));
    writeln!(f, "\nGPU {}: {} ({}{posing})", device.index, device.name, device.target)?;
    writeln!(f, "  {}: {}", device.verdict, device.reason)?;
    device.fixes.iter().try_for_each(|fix| writeln!(f, "{fix}"))?;
    device.notes.iter().try_for_each(|note| writeln!(f, "  note: {note}"))?;
    write_memory(f, &device.memory)
}

fn write_memory(f: &mut Formatter, memory: &Memory) -> fmt::Result {
    let share = format!("{:.0}%", memory.fraction * 100.0);
    match memory.total_bytes.zip(memory.budget_bytes) {
        Some((total, budget)) => {
            write!(f, "  memory: {} {}; budget {} ({share})", Size(total), memory.kind, Size(budget))
        }
        None => write!(f, "  memory: {}; budget {share}", memory.kind),
    }?;
    memory.available_bytes.iter().try_for_each(|&bytes| write!(f, "; {} available now", Size(bytes)))?;
    writeln!(f)?;
    memory.hint.iter().try_for_each(|hint| writeln!(f, "  hint: {hint}"))
}

impl Display for Fix {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "  {}: {}", if self.workaround { "workaround" } else { "fix" }, self.text)?;
        self.command.iter().try_for_each(|command| write!(f, "\n    {command}"))
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&self.cause)?;
        self.fix.iter().try_for_each(|fix| write!(f, "\n{fix}"))
    }
}

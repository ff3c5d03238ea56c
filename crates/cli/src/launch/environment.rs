//! The environment that gives a program virtual GPUs.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anygpu_device::{Error, Machine, Property, Size, env};
use anygpu_session::{BackendName, Check, Checks, Fault, Guard, Settings, parse_duration};
use anyhow::{Context, Result, ensure};

use super::{embedded, llvm, sysfs_tree};
use crate::output::say;

/// Linux starts no program with a variable of more than 128 KiB, name included.
const LONGEST_MACHINE: Size = Size(127 << 10);

/// What makes frameworks ask HIP for each array. PyTorch's builds for ROCm have read either name.
const UNCACHED: [(&str, &str); 3] = [
    ("PYTORCH_NO_CUDA_MEMORY_CACHING", "1"),
    ("PYTORCH_NO_HIP_MEMORY_CACHING", "1"),
    ("XLA_PYTHON_CLIENT_ALLOCATOR", "platform"),
];

/// The options that `run`, `matrix` and `env` share.
#[derive(Clone, clap::Args)]
pub struct LaunchArgs {
    /// What runs the kernels: cpu, or cuda for this computer's NVIDIA cards [default: cpu]
    #[arg(long, value_name = "NAME")]
    backend: Option<BackendName>,
    /// Whose HIP runtime the program gets [default: anygpu]
    #[arg(long, value_name = "WHOSE")]
    hip: Option<Hip>,
    /// Look for bugs: bounds, reach, uninitialised, races, order, waits, atomics, barriers, shuffles, calls, leaks; and only if
    /// named, host, and allocators to switch off PyTorch's and JAX's
    #[arg(long, value_name = "LIST", num_args = 0..=1, require_equals = true, default_missing_value = "default")]
    check: Option<Checks>,
    /// Report no finding or fault in the kernels of this name, in which * stands for any text
    #[arg(long, value_name = "KERNEL")]
    suppress: Vec<String>,
    /// Fail allocations past this share of a GPU's memory [default: 0.90, or 0.80 of unified memory]
    #[arg(long, value_name = "FRACTION", num_args = 0..=1, require_equals = true, default_missing_value = "default")]
    guard: Option<Guard>,
    /// Make the program's processes share each GPU's memory, as on a card [default: each has all of it]
    #[arg(long)]
    shared_capacity: bool,
    /// Inject faults: alloc=N or launch=N fails the Nth of them, and peer-copy garbles copies between GPUs
    #[arg(long, value_name = "FAULT", value_delimiter = ',')]
    fail: Vec<Fault>,
    /// Stop and name any kernel that runs longer than this, such as 30s
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    kernel_timeout: Option<Duration>,
    /// Write calls, copies and kernels to a file in Chrome's trace format, for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// End with a table of the kernels by their time, and name their code for perf
    #[arg(long)]
    profile: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Hip {
    /// anygpu's own, which needs no ROCm
    Anygpu,
    /// The program's own libamdhip64, on anygpu's HSA
    System,
}

impl Hip {
    fn inherited() -> Result<Option<Self>> {
        match env::lookup(env::HIP).as_deref() {
            None | Some("") => Ok(None),
            Some("anygpu") => Ok(Some(Self::Anygpu)),
            Some("system") => Ok(Some(Self::System)),
            Some(other) => Err(Error::new(format!("{} is `{other}`, and not anygpu or system", env::HIP)).into()),
        }
    }

    fn variable(self) -> (&'static str, OsString) {
        (env::HIP, if self == Self::System { "system" } else { "anygpu" }.into())
    }
}

pub struct Environment {
    pub variables: Vec<Variable>,
    /// What the command line asked for. The program also obeys any variables that it inherits.
    pub settings: Settings,
}

pub struct Variable {
    pub name: &'static str,
    pub value: OsString,
    /// Whether the value goes in front of a colon-separated list that may already exist.
    ///
    /// It is not added if it is in front already: past about a dozen entries in `LD_AUDIT`, glibc starts no program.
    pub is_list: bool,
}

impl Variable {
    /// The value, followed for a list by what this process inherited.
    pub fn full_value(&self) -> OsString {
        match std::env::var_os(self.name).filter(|inherited| self.is_list && !inherited.is_empty()) {
            None => self.value.clone(),
            Some(inherited) if std::env::split_paths(&inherited).next().is_some_and(|first| first == self.value) => {
                inherited
            }
            Some(inherited) => [self.value.clone(), inherited].join(":".as_ref()),
        }
    }
}

impl LaunchArgs {
    /// These options, with another name for each file that the program's processes write.
    pub fn with_files_renamed(&self, rename: impl Fn(&Path) -> PathBuf) -> Self {
        Self { trace: self.trace.as_deref().map(rename), ..self.clone() }
    }

    pub fn environment(&self, machine: &Machine) -> Result<Environment> {
        let line = machine_variable(machine)?;
        name_defaults(machine);
        // A bad inherited setting is better refused now than in the middle of the program.
        let inherited = Settings::from_env()?;
        let settings = Settings {
            backend: self.backend.or(inherited.backend),
            checks: self.check.unwrap_or(inherited.checks),
            suppress: [inherited.suppress, self.suppress.clone()].concat(),
            guard: self.guard,
            shared_capacity: self.shared_capacity,
            faults: self.fail.clone(),
            kernel_timeout: self.kernel_timeout,
            trace: self.trace.as_ref().map(std::path::absolute).transpose().context("cannot place the trace file")?,
            profile: self.profile || inherited.profile,
            ..Settings::default()
        };
        settings.refuse_checks_on_card()?;
        let hip = self.hip.or(Hip::inherited()?);
        let keeps_hip = hip == Some(Hip::System);
        ensure!(
            !keeps_hip || settings.backend != Some(BackendName::Cuda),
            "--hip system does not work with --backend cuda, which has no HSA"
        );

        let folder = embedded::unpack()?;
        sysfs_tree::provide(&folder, machine, &line)
            .with_context(|| format!("cannot write the machine's sysfs in {}", folder.display()))?;
        let lists = [
            ("LD_AUDIT", folder.join(embedded::AUDIT_LIBRARY)),
            // For programs that look for the file themselves before loading it, as Triton does.
            ("LD_LIBRARY_PATH", folder.clone()),
            ("PATH", folder.join(embedded::TOOLS_FOLDER)),
            ("GLIBC_TUNABLES", anygpu_audit::names::TLS_TUNABLE.into()),
        ];
        let lists = lists.map(|(name, path)| Variable { name, value: path.into(), is_list: true });
        let lists = lists.into_iter().filter(|list| !keeps_hip || list.name != "LD_LIBRARY_PATH");
        let llvm = llvm::library().map(|path| (env::LLVM, path.into()));
        let plain = [(env::MACHINE, line.into())].into_iter().chain(llvm).chain(settings.to_env());
        let uncached = UNCACHED.into_iter().filter(|_| settings.checks.has(Check::Allocators));
        let plain = plain.chain(hip.map(Hip::variable)).chain(uncached.map(|(name, value)| (name, value.into())));
        let plain = plain.map(|(name, value)| Variable { name, value, is_list: false });
        // With the lists first, the output of `env` still parses when an unquoted `eval $(...)` joins its lines.
        Ok(Environment { variables: lists.chain(plain).collect(), settings })
    }
}

/// Says, once for each kind of GPU, that figures which programs size their work by are no real card's.
fn name_defaults(machine: &Machine) {
    let mut named = BTreeSet::new();
    for device in machine.devices.iter().filter(|device| named.insert(&device.id)) {
        let units =
            device.is_default(Property::ComputeUnits).then(|| format!("{} compute units", device.compute_units));
        // No figure is the true one for an integrated GPU, whose memory is its machine's.
        let lacks_memory = device.is_default(Property::Memory) && (units.is_some() || !device.integrated);
        let memory = lacks_memory.then(|| Size(device.memory_bytes).to_string());
        let defaults: Vec<_> = units.into_iter().chain(memory).collect();
        if !defaults.is_empty() {
            say(format_args!(
                "{} gets {} by default, which may not be your card's\n\
                 hint: name one of `anygpu gpus --all`, or give `compute_units` and `memory` in a machine file",
                device.id,
                defaults.join(" and ")
            ));
        }
    }
}

/// The value of [`env::MACHINE`], if programs can run on the machine.
pub fn machine_variable(machine: &Machine) -> anygpu_device::Result<String> {
    if let Some(device) = machine.devices.iter().find(|device| device.target.nvidia().is_some()) {
        let error = Error::new(format!("`{}` is an NVIDIA GPU, and programs run only on virtual AMD GPUs", device.id));
        return Err(
            error.hint("NVIDIA names serve `anygpu doctor` and `anygpu info`; `anygpu gpus` lists the AMD ones")
        );
    }
    let line = machine.to_line();
    let size = Size(line.len() as u64);
    if size > LONGEST_MACHINE {
        let error = Error::new(format!("the machine takes {size} to describe, and a variable holds {LONGEST_MACHINE}"));
        return Err(error.hint("give it fewer links that differ from the usual ones"));
    }
    Ok(line)
}

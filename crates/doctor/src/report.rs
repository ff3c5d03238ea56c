//! What the doctor found. Its serialised form is `--json`. All text in it is safe to print.

use anygpu_device::memory::MemoryClass;
use serde::Serialize;

pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub version: u32,
    /// False if required code does not run on a visible device, or if there is code and no usable GPU.
    pub ok: bool,
    /// The folders that were read as a Python environment.
    pub environment: Vec<String>,
    pub packages: Vec<Package>,
    pub nvidia_driver: Option<String>,
    pub devices: Vec<Device>,
    /// GPUs that a variable hides.
    pub hidden: Vec<HiddenDevice>,
    /// What keeps a GPU from being used at all.
    pub problems: Vec<Problem>,
    pub notes: Vec<String>,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    NoGpuCode,
    RunsNatively,
    RunsAfterPtxCompile,
    /// The code is made at run time, or lies in files that were not given.
    Unknown,
    /// Code for another processor is loaded, because `HSA_OVERRIDE_GFX_VERSION` says so.
    RunsByOverride,
    RunsInPart,
    DoesNotRun,
}

/// A wheel, an installed distribution, a folder, a single file or a `--code` list.
#[derive(Clone, Debug, Serialize)]
pub struct Package {
    pub name: String,
    pub version: Option<String>,
    pub cuda: Option<String>,
    pub rocm: Option<String>,
    /// Whether its required files decide the exit status.
    pub decides: bool,
    /// The files that have GPU code.
    pub files: Vec<File>,
}

#[derive(Clone, Debug, Serialize)]
pub struct File {
    pub path: String,
    pub required: bool,
    /// The targets that any of its fatbins or bundles has.
    pub code: Vec<String>,
    pub groups: Vec<Group>,
}

/// `count` fatbins or bundles that each have just this code.
#[derive(Clone, Debug, Serialize)]
pub struct Group {
    pub code: Vec<String>,
    pub count: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Device {
    /// Its place in the machine.
    pub index: usize,
    /// Its number in CUDA or HIP, after the masks.
    pub ordinal: usize,
    pub name: String,
    pub target: String,
    /// The target that programs are told, where an override changes it.
    pub reported_target: Option<String>,
    pub verdict: Verdict,
    pub reason: String,
    /// One for each of [`Report::packages`].
    pub packages: Vec<PackageVerdict>,
    pub fixes: Vec<Fix>,
    pub notes: Vec<String>,
    pub memory: Memory,
}

#[derive(Clone, Debug, Serialize)]
pub struct PackageVerdict {
    pub package: String,
    pub verdict: Verdict,
    pub gaps: Vec<Gap>,
}

/// A file of which `missing` out of `total` fatbins or bundles have no code for the device.
#[derive(Clone, Debug, Serialize)]
pub struct Gap {
    pub path: String,
    pub required: bool,
    pub missing: u64,
    pub total: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fix {
    pub text: String,
    /// For the machine's shell.
    pub command: Option<String>,
    pub workaround: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Memory {
    pub kind: MemoryClass,
    pub fraction: f64,
    /// Absent for a card of which only the name is known.
    pub total_bytes: Option<u64>,
    pub budget_bytes: Option<u64>,
    /// Of a real machine's unified memory, what could be had now.
    pub available_bytes: Option<u64>,
    pub hint: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct HiddenDevice {
    pub index: usize,
    pub name: String,
    pub target: String,
    pub variable: String,
    pub value: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub cause: String,
    pub fix: Option<Fix>,
}

impl Fix {
    pub(crate) fn say(text: impl Into<String>) -> Self {
        Self { text: text.into(), command: None, workaround: false }
    }

    pub(crate) fn run(text: impl Into<String>, command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..Self::say(text) }
    }
}

impl Problem {
    pub(crate) fn new(cause: impl AsRef<str>, fix: impl Into<Option<Fix>>) -> Self {
        Self { cause: anygpu_device::printable(cause.as_ref()).into_owned(), fix: fix.into() }
    }
}

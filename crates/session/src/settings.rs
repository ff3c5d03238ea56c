//! The options of `anygpu run` that the runtime acts on, and their form in the environment.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anygpu_device::memory::{Policy, Pool, checked_fraction};
use anygpu_device::{Device, Error, Machine, Result, env};

use crate::{BackendName, Checks};

/// How the runtime should behave, apart from which machine it shows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub backend: Option<BackendName>,
    pub guard: Option<Guard>,
    /// Whether the machine's processes share each device's memory. Otherwise each has all of it.
    pub shared_capacity: bool,
    pub checks: Checks,
    /// Patterns for the names of kernels whose findings are not reported.
    pub suppress: Vec<String>,
    pub faults: Vec<Fault>,
    pub kernel_timeout: Option<Duration>,
    /// For [`crate::trace::Trace::open`].
    pub trace: Option<PathBuf>,
    /// Whether to report each kernel's [`Cost`](crate::costs::Cost).
    pub profile: bool,
    /// Whether to log each call and its result to stderr.
    pub log: bool,
}

/// The share of each device's memory past which allocations fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guard {
    /// The budget for the device's memory class.
    Default,
    Fraction(f64),
}

/// Something that hardware does on a bad day. Each process counts for itself, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The nth allocation of device or managed memory fails with out-of-memory.
    Allocation(u64),
    /// The nth kernel launch fails with a launch failure, and does not run.
    Launch(u64),
    /// Every copy between two different devices succeeds and delivers wrong bytes.
    PeerCopy,
}

impl Settings {
    pub fn from_env() -> Result<Self> {
        fn read<T>(name: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
            let value = env::lookup(name).filter(|value| !value.is_empty());
            value.map(|value| parse(&value).map_err(|error| error.within(name))).transpose()
        }
        Ok(Self {
            backend: read(env::BACKEND, str::parse)?,
            guard: read(env::GUARD, str::parse)?,
            shared_capacity: read(env::SHARED_CAPACITY, |value| Ok(value != "0"))?.unwrap_or(false),
            checks: read(env::CHECK, str::parse)?.unwrap_or_default(),
            suppress: read(env::SUPPRESS, |list| Ok(list.split(';').map(Into::into).collect()))?.unwrap_or_default(),
            faults: read(env::FAIL, |list| list.split(',').map(str::parse).collect())?.unwrap_or_default(),
            kernel_timeout: read(env::KERNEL_TIMEOUT, parse_duration)?,
            trace: std::env::var_os(env::TRACE).filter(|path| !path.is_empty()).map(PathBuf::from),
            profile: read(env::PROFILE, |value| Ok(value != "0"))?.unwrap_or(false),
            log: read(env::LOG, |value| Ok(value != "0"))?.unwrap_or(false),
        })
    }

    /// The variables from which [`Settings::from_env`] reads these settings.
    pub fn to_env(&self) -> Vec<(&'static str, OsString)> {
        let faults: Vec<_> = self.faults.iter().map(Fault::to_string).collect();
        let variables: [(_, Option<OsString>); _] = [
            (env::BACKEND, self.backend.map(|backend| backend.to_string().into())),
            (env::GUARD, self.guard.map(|guard| guard.to_string().into())),
            (env::SHARED_CAPACITY, self.shared_capacity.then(|| "1".into())),
            (env::CHECK, (!self.checks.is_empty()).then(|| self.checks.to_string().into())),
            (env::SUPPRESS, (!self.suppress.is_empty()).then(|| self.suppress.join(";").into())),
            (env::FAIL, (!faults.is_empty()).then(|| faults.join(",").into())),
            (env::KERNEL_TIMEOUT, self.kernel_timeout.map(|limit| format!("{}s", limit.as_secs_f64()).into())),
            (env::TRACE, self.trace.clone().map(Into::into)),
            (env::PROFILE, self.profile.then(|| "1".into())),
            (env::LOG, self.log.then(|| "1".into())),
        ];
        variables.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// A run that was to be checked must not pass unchecked.
    pub fn refuse_checks_on_card(&self) -> Result<()> {
        if self.checks.is_empty() || self.backend != Some(BackendName::Cuda) {
            return Ok(());
        }
        Err(Error::new("--check does not work with --backend cuda").hint("leave out --backend, to check on the CPU"))
    }

    /// How many bytes a process may allocate on a device.
    pub fn allocation_limit(&self, machine: &Machine, device: &Device) -> u64 {
        let fraction = match self.guard {
            None => return device.memory_bytes,
            Some(Guard::Default) => None,
            Some(Guard::Fraction(fraction)) => Some(fraction),
        };
        Pool::of(machine, device).budget(Policy { fraction, reserve_bytes: None }).bytes
    }
}

/// Reads `30`, `30s`, `500ms`, `2m` or `1h`.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let parse = || {
        let (amount, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let seconds = match unit.trim().to_ascii_lowercase().as_str() {
            "ms" => 0.001,
            "" | "s" | "sec" => 1.0,
            "m" | "min" => 60.0,
            "h" => 3600.0,
            _ => return None,
        };
        // The bound keeps a deadline within what a clock can hold.
        let seconds = Some(amount.trim().parse::<f64>().ok()? * seconds).filter(|&seconds| seconds < 1e9)?;
        Duration::try_from_secs_f64(seconds).ok().filter(|duration| !duration.is_zero())
    };
    parse()
        .ok_or_else(|| Error::new(format!("`{text}` is not a length of time")).hint("write it like 30s, 500ms or 2m"))
}

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::Fraction(fraction) => fraction.fmt(f),
        }
    }
}

impl FromStr for Guard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("default") {
            return Ok(Self::Default);
        }
        let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent.trim(), 100.0));
        let number: f64 =
            number.parse().map_err(|_| Error::new(format!("`{text}` is not a fraction such as 0.8 or 80%")))?;
        checked_fraction(number / whole).map(Self::Fraction)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Allocation(nth) => write!(f, "alloc={nth}"),
            Self::Launch(nth) => write!(f, "launch={nth}"),
            Self::PeerCopy => f.write_str("peer-copy"),
        }
    }
}

impl FromStr for Fault {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_ascii_lowercase();
        let (kind, nth) = lower.split_once(['=', ':']).map_or((lower.as_str(), None), |(kind, nth)| (kind, Some(nth)));
        match (kind.trim(), nth.map(|nth| nth.trim().parse()).transpose()) {
            ("alloc", Ok(nth @ (None | Some(1..)))) => Ok(Self::Allocation(nth.unwrap_or(1))),
            ("launch", Ok(nth @ (None | Some(1..)))) => Ok(Self::Launch(nth.unwrap_or(1))),
            ("peer-copy", Ok(None)) => Ok(Self::PeerCopy),
            _ => Err(Error::new(format!("unknown fault `{text}`"))
                .hint("the faults are alloc=N, launch=N and peer-copy, with N counted from 1")),
        }
    }
}

//! What `--backend` chooses.

use std::fmt;
use std::str::FromStr;

use anygpu_device::{Error, Result};

/// The real processor that runs the kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackendName {
    #[default]
    Cpu,
    Cuda,
}

impl fmt::Display for BackendName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Cpu { "cpu" } else { "cuda" })
    }
}

impl FromStr for BackendName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = [Self::Cpu, Self::Cuda].into_iter().find(|name| name.to_string().eq_ignore_ascii_case(text.trim()));
        known.ok_or_else(|| Error::new(format!("unknown back end `{text}`")).hint("the back ends are cpu and cuda"))
    }
}

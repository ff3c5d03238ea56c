//! How two GPUs are joined.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::text::serde_as_text;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkKind {
    Pcie,
    Xgmi,
    NvLink,
}

/// A link over which each of two devices can reach the other's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Link {
    pub kind: LinkKind,
    pub atomics: bool,
}

impl fmt::Display for LinkKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pcie => "pcie",
            Self::Xgmi => "xgmi",
            Self::NvLink => "nvlink",
        })
    }
}

impl FromStr for LinkKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        [Self::Pcie, Self::Xgmi, Self::NvLink]
            .into_iter()
            .find(|kind| kind.to_string().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| Error::new(format!("unknown link `{text}`: expected pcie, xgmi or nvlink")))
    }
}

serde_as_text!(LinkKind);

//! Amounts of memory as people write them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Error, Result};

const UNITS: [(&str, u32); 4] = [("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)];

/// A number of bytes. It prints rounded, as `23.98 GiB`.
///
/// Memory is sold in powers of two, so `16 GB`, `16G` and `16GiB` all read as 16 × 2³⁰.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, shift) = UNITS.into_iter().find(|(_, shift)| self.0 >> shift != 0).unwrap_or(("B", 0));
        let amount = format!("{:.2}", self.0 as f64 / (1u64 << shift) as f64);
        f.pad(&format!("{} {unit}", amount.trim_end_matches('0').trim_end_matches('.')))
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bad = || Error::new(format!("`{text}` is not a size")).hint("write it like 16GiB, 1.5 GB or 512M");
        let lower = text.trim().to_ascii_lowercase();
        let (amount, unit) =
            lower.split_at(lower.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(lower.len()));
        let shift = match unit.trim() {
            "" | "b" | "bytes" => 0,
            "k" | "kb" | "ki" | "kib" => 10,
            "m" | "mb" | "mi" | "mib" => 20,
            "g" | "gb" | "gi" | "gib" => 30,
            "t" | "tb" | "ti" | "tib" => 40,
            _ => return Err(bad()),
        };
        let bytes = amount.parse::<f64>().map_err(|_| bad())? * (1u64 << shift) as f64;
        if shift == 0 && amount.contains('.') {
            return Err(bad());
        }
        // Up to here every whole number is exact in an f64.
        if bytes > (1u64 << 52) as f64 {
            return Err(Error::new(format!("`{text}` is too large a size")));
        }
        Ok(Self(bytes as u64))
    }
}

/// Writes `"16GiB"` where that is exact, else a number of bytes.
impl Serialize for Size {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        match UNITS.into_iter().find(|&(_, shift)| self.0 != 0 && self.0.trailing_zeros() >= shift) {
            Some((unit, shift)) => serializer.collect_str(&format_args!("{}{unit}", self.0 >> shift)),
            None => serializer.serialize_u64(self.0),
        }
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a size such as \"16GiB\", or a number of bytes")]
        enum Written {
            Bytes(u64),
            Text(String),
        }
        match Written::deserialize(deserializer)? {
            Written::Bytes(bytes) => bytes.to_string().parse(),
            Written::Text(text) => text.parse(),
        }
        .map_err(de::Error::custom)
    }
}

//! What `--check` looks for.

use std::fmt;
use std::str::FromStr;

use anygpu_device::{Error, Result};

/// Something that can be chosen by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Bounds,
    Reach,
    Uninitialised,
    Races,
    Order,
    Waits,
    Atomics,
    Barriers,
    Shuffles,
    Calls,
    Leaks,
    Host,
    /// Finds nothing itself: it switches frameworks' caching allocators off.
    Allocators,
    /// All of the above but the last two, with some findings as warnings unless their checks are named too.
    Default,
}

/// Each check's name comes first, then its other spellings.
const NAMES: [(Check, &[&str]); 14] = [
    (Check::Bounds, &["bounds", "out-of-bounds", "null-pointer", "use-after-free"]),
    (Check::Reach, &["reach", "unreachable"]),
    (Check::Uninitialised, &["uninitialised", "uninitialized", "uninit"]),
    (Check::Races, &["races", "race"]),
    (Check::Order, &["order", "unordered", "host-race", "early-start"]),
    (Check::Waits, &["waits", "missing-wait"]),
    (Check::Atomics, &["atomics", "lost-atomic", "misaligned-atomic"]),
    (Check::Barriers, &["barriers", "divergent-barrier"]),
    (Check::Shuffles, &["shuffles", "inactive-lane"]),
    (Check::Calls, &["calls", "bad-copy", "bad-free"]),
    (Check::Leaks, &["leaks", "leak"]),
    (Check::Host, &["host", "host-dereference"]),
    (Check::Allocators, &["allocators"]),
    (Check::Default, &["default"]),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checks(u16);

impl Checks {
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether the list names it itself.
    pub fn names(self, check: Check) -> bool {
        self.0 >> check as u8 & 1 == 1
    }

    /// Whether it is on, by its name or by default.
    pub fn has(self, check: Check) -> bool {
        self.names(check) || !matches!(check, Check::Host | Check::Allocators) && self.names(Check::Default)
    }
}

impl fmt::Display for Checks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let chosen = NAMES.iter().filter(|(check, _)| self.names(*check));
        f.write_str(&chosen.map(|(_, names)| names[0]).collect::<Vec<_>>().join(","))
    }
}

impl FromStr for Checks {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        list.split(',').map(str::trim).try_fold(Self::default(), |all, word| {
            let known = NAMES.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(word)));
            known.map(|&(check, _)| Self(all.0 | 1 << check as u8)).ok_or_else(|| {
                let names = NAMES.map(|(_, names)| names[0]).join(", ");
                Error::new(format!("unknown check `{word}`")).hint(format!("the checks are {names}"))
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_has_all_but_host_and_allocators_and_names_none() {
        let checks: Checks = "default".parse().unwrap();
        assert!(checks.has(Check::Leaks) && !checks.names(Check::Leaks) && !checks.has(Check::Host));
        assert!(!checks.has(Check::Allocators));
    }

    #[test]
    fn a_list_reads_as_people_type_it() {
        assert_eq!("Race, uninitialized".parse::<Checks>().unwrap().to_string(), "uninitialised,races");
        assert!("bounds,rices".parse::<Checks>().unwrap_err().to_string().contains("unknown check `rices`"));
    }
}

//! Reports each site once, and counts the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::Arc;

use anygpu_session::finding::{Finding, Kind, Origin};
use anygpu_session::report::Reporter;
use anygpu_session::{Checks, Settings};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::{HostStack, suppresses};

/// Tells occurrences apart without looking up any name.
#[derive(PartialEq, Eq, Hash)]
pub enum Key {
    /// A kernel's identity, and the one or two instructions.
    Device(u128, [u32; 2]),
    Host(HostStack),
    /// A hash of all that tells two operations' accesses from others.
    Pair(u64),
}

pub struct Findings {
    checks: Checks,
    suppress: Vec<String>,
    reporter: Arc<Reporter>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    all: Vec<Finding>,
    by_key: FxHashMap<(Kind, Key), usize>,
    /// An unrolled loop has many instructions for one line.
    by_site: BTreeMap<Origin, usize>,
    /// Those whose count has grown since `anygpu run` was told.
    stale: BTreeSet<usize>,
}

impl Findings {
    pub fn new(settings: &Settings, reporter: Arc<Reporter>) -> Self {
        Self { checks: settings.checks, suppress: settings.suppress.clone(), reporter, state: Mutex::default() }
    }

    pub fn suppresses(&self, symbol: &str) -> bool {
        suppresses(&self.suppress, symbol)
    }

    /// `describe` is called only for a new key.
    pub fn add(&self, kind: Kind, key: Key, count: u64, describe: impl FnOnce() -> Finding) {
        if !self.checks.has(kind.check()) {
            return;
        }
        let State { all, by_key, by_site, stale } = &mut *self.state.lock();
        let number = *by_key.entry((kind, key)).or_insert_with(|| {
            let mut finding = describe();
            finding.warning |= matches!(kind, Kind::Leak | Kind::DivergentBarrier) && !self.checks.names(kind.check());
            *by_site.entry(finding.site()).or_insert_with(|| {
                // One write keeps the report whole among threads. A closed stderr must not disturb the program.
                let _ = io::stderr().write_all(format!("anygpu: {finding}\n").as_bytes());
                // The program may not live to the next flush.
                self.reporter.finding(all.len(), &Finding { count, ..finding.clone() });
                all.push(finding);
                all.len() - 1
            })
        });
        all[number].count += count;
        stale.insert(number);
    }

    pub fn flush(&self) {
        let State { all, stale, .. } = &mut *self.state.lock();
        std::mem::take(stale).into_iter().for_each(|number| self.reporter.finding(number, &all[number]));
    }
}

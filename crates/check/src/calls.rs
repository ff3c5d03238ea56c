//! What the host does wrong: copies and frees that the runtime refuses, dereferences, and leaks.

use std::ops::Range;
use std::sync::Arc;

use anygpu_session::Check;
use anygpu_session::finding::{Finding, Kind};
use rustc_hash::FxHashMap;

use crate::findings::Key;
use crate::ledger::Record;
use crate::{Address, Checker, HostStack, Residence, bytes, frameworks, grouped};

impl Checker {
    pub fn bad_copy(&self, range: Range<Address>, writes: bool) {
        let what = format!(
            "a {} of {} by a copy or fill",
            if writes { "write" } else { "read" },
            bytes(range.end - range.start)
        );
        self.on_host(Kind::BadCopy, HostStack::capture(), range.start, |record| match record {
            Some(record) => format!("{what}, {}", record.locate(&range)),
            None => format!("{what} at {:#x}, which is in no allocation", range.start),
        });
    }

    pub fn bad_free(&self, address: Address) {
        let describe = |record: Option<&Record>| match record.filter(|record| record.range.contains(&address)) {
            Some(record) if record.range.start < address => {
                format!("a free of a pointer {}", record.locate(&(address..address)))
            }
            Some(record) if record.state.lock().freed_by.is_some() => format!("a second free of {}", record.describe()),
            Some(record) => format!("a free of {}, which this call cannot free", record.describe()),
            None => format!("a free of {address:#x}, which is not memory that HIP allocated, or was freed long ago"),
        };
        self.on_host(Kind::BadFree, HostStack::capture(), address, describe);
    }

    pub fn left_out_of_capture(&self, what: &str) {
        let stack = HostStack::capture();
        self.findings.add(Kind::LeftOutOfCapture, Key::Host(stack.clone()), 1, || {
            let message =
                format!("{what} in a stream that is being captured: it runs now, and the graph will not repeat it");
            Finding::new(Kind::LeftOutOfCapture, message, vec![stack.resolve("at")])
        });
        self.findings.flush();
    }

    pub fn host_dereference(&self, address: Address, stack: HostStack) {
        self.on_host(Kind::HostDereference, stack, address, |record| {
            let place = record.map(|record| format!(", {}", record.locate(&(address..address + 1))));
            format!("host code uses a discrete GPU's memory at {address:#x}{}", place.unwrap_or_default())
        });
    }

    fn on_host(&self, kind: Kind, stack: HostStack, address: Address, message: impl FnOnce(Option<&Record>) -> String) {
        self.findings.add(kind, Key::Host(stack.clone()), 1, || {
            let record = self.ledger.nearest(address);
            let meant = record.as_deref().filter(|record| kind != Kind::BadFree || record.range.contains(&address));
            let stacks = [stack.resolve("at")].into_iter().chain(meant.into_iter().flat_map(Record::history));
            Finding::new(kind, message(meant), stacks.collect())
        });
        self.findings.flush();
    }

    /// Reports what was never freed, by the place that allocated it.
    pub fn report_leaks(&self) {
        let is_leaked = |record: &&Arc<Record>| {
            let state = record.state.lock();
            matches!(record.residence, Residence::Device(_) | Residence::Pinned | Residence::Managed)
                && state.live
                && state.freed_by.is_none()
        };
        let records = if self.checks.has(Check::Leaks) { self.ledger.all() } else { Vec::new() };
        let leaked: Vec<_> = records.iter().filter(is_leaked).collect();
        let mut totals = FxHashMap::<_, (u64, u64)>::default();
        for record in &leaked {
            let (count, size) = totals.entry(&record.allocated_by).or_default();
            (*count, *size) = (*count + 1, *size + record.size());
        }
        for record in &leaked {
            let Some((count, size)) = totals.remove(&record.allocated_by) else { continue };
            if !self.checks.names(Check::Leaks)
                && record.allocated_by.caller().is_some_and(|file| frameworks::keeps_memory(&file))
            {
                continue;
            }
            let message = match count {
                1 => format!("{} was never freed", record.describe()),
                _ => format!("{} allocations, {} in all, were never freed", grouped(count), bytes(size)),
            };
            let describe = || Finding::new(Kind::Leak, message, record.history());
            self.findings.add(Kind::Leak, Key::Host(record.allocated_by.clone()), count, describe);
        }
        self.findings.flush();
    }
}

//! One launch of a kernel: what its workgroups share, and what is judged when it has ended.

use std::ops::Range;
use std::sync::Arc;

use anygpu_session::Check;
use anygpu_session::finding::{Finding, Kind, Stack};
use anygpu_translate::ir::{Action, Site};
use parking_lot::Mutex;

use crate::findings::Key;
use crate::global_races::{self, Race};
use crate::order::Operation;
use crate::trail::{Budget, Span, Trail};
use crate::{Address, Checker, Kernel};

/// The spans of reads, and again of writes, that one launch may leave.
const MOST_SPANS: i64 = 1 << 16;
/// Later launches of a kernel mostly repeat the first, so once they have left this many, each may leave only a few.
const KERNELS_SPANS: i64 = 1 << 17;
const FEWEST_SPANS: i64 = 1 << 8;

pub struct Launch {
    pub checker: Arc<Checker>,
    pub(crate) kernel: Kernel,
    pub(crate) device: usize,
    /// Its arguments and dispatch packet.
    pub(crate) dispatch: Range<Address>,
    pub(crate) operation: Option<Arc<Operation>>,
    pub(crate) budget: Budget,
    /// Of the workgroups that have ended.
    pub(crate) trail: Mutex<Trail>,
    is_suppressed: bool,
}

impl Launch {
    /// Belongs to the operation that this thread performs.
    pub fn new(checker: Arc<Checker>, kernel: Kernel, device: usize, dispatch: Range<Address>) -> Self {
        let is_suppressed = checker.findings.suppresses(kernel.symbol());
        let needs_trail = !is_suppressed && (checker.checks.has(Check::Races) || checker.checks.has(Check::Order));
        let spent = checker.trail_lengths.lock().get(&kernel.identity).copied().unwrap_or(0);
        let spans = if needs_trail { (KERNELS_SPANS - spent).clamp(FEWEST_SPANS, MOST_SPANS) } else { 0 };
        let (operation, budget) = (Operation::current(), Budget::new(spans));
        Self { checker, kernel, device, dispatch, operation, budget, trail: Mutex::default(), is_suppressed }
    }

    pub fn finish(&self) {
        let trail = std::mem::take(&mut *self.trail.lock());
        *self.checker.trail_lengths.lock().entry(self.kernel.identity).or_default() += self.budget.spent();
        if self.looks_for(Kind::Race) {
            global_races::find(&trail, |race| self.report_race(&trail, race));
        }
        if let Some(operation) = self.operation.as_ref().filter(|_| self.looks_for(Kind::Unordered)) {
            operation.note_kernel(&self.kernel, &trail);
        }
        self.checker.findings.flush();
    }

    pub(crate) fn looks_for(&self, kind: Kind) -> bool {
        !self.is_suppressed && self.checker.checks.has(kind.check())
    }

    pub(crate) fn stack(&self, role: &str, origin: u32) -> Stack {
        self.checker.device_stacks.resolve(&self.kernel, role, origin)
    }

    /// `describe` leaves out the kernel and who launched it.
    pub(crate) fn add(&self, kind: Kind, origins: [u32; 2], count: u32, describe: impl FnOnce() -> Finding) {
        if self.looks_for(kind) {
            self.checker.findings.add(kind, Key::Device(self.kernel.identity, origins), count.into(), || {
                let mut finding = Finding { kernel: Some(self.kernel.name()), ..describe() };
                finding.stacks.extend(self.operation.iter().map(|operation| operation.stack.resolve("launched by")));
                finding
            });
        }
    }

    fn report_race(&self, trail: &Trail, Race { address, access, write }: Race) {
        self.add(Kind::Race, [access.site.origin, write.site.origin], 1, || {
            let side = |span: &Span| {
                let ([x, y, z], [i, j, k]) = trail.who(span, address);
                let role = format!("{} by block ({x}, {y}, {z}), thread ({i}, {j}, {k})", noun(span.site));
                self.stack(&role, span.site.origin)
            };
            let record = self.checker.ledger.holding(address);
            let place = record.iter().map(|record| format!(", {}", record.locate(&(address..address + 1))));
            let (who, hint) = match access.group == write.group {
                true => ("waves", "put a barrier between them, or use atomic operations"),
                false => ("blocks", "use atomic operations, two launches, or a fence and then an atomic flag"),
            };
            let message = format!("two {who} use {address:#x}{}, with nothing to order them", String::from_iter(place));
            let stacks =
                [side(access), side(write)].into_iter().chain(record.iter().flat_map(|record| record.history()));
            let (block, thread) = trail.who(access, address);
            let finding = Finding::new(Kind::Race, message, stacks.collect()).hint(hint);
            Finding { block: Some(block), thread: Some(thread), ..finding }
        });
    }
}

pub(crate) fn noun(site: Site) -> &'static str {
    match site.action {
        Action::Read | Action::ScalarRead => "a read",
        Action::Write => "a write",
        Action::Update | Action::Swap | Action::CompareSwap => "an atomic operation",
    }
}

//! Answers a running workgroup's guards, and turns what it meets into findings.

use std::ops::Range;
use std::sync::Arc;

use anygpu_binary::{CodeObject, demangle};
use anygpu_device::finding::{Finding, Kind, Stack};
use anygpu_translate::abi::Context;
use anygpu_translate::ir::{Action, Sink, Site};

use crate::findings::Key;
use crate::races::{Log, Race, Races, Touch};
use crate::{Address, Checker, grouped};

mod guard;

/// What only the back end can say of an address.
pub trait Memory: Send + Sync {
    /// Whether it lies where allocations come from.
    fn owns(&self, address: Address) -> bool;

    fn is_mapped(&self, address: Address) -> bool;

    /// The range lies in a live allocation.
    fn is_zero(&self, range: Range<Address>) -> bool;
}

/// One launch of a kernel.
pub struct Subject {
    pub checker: Arc<Checker>,
    pub memory: Arc<dyn Memory>,
    pub code: Arc<CodeObject>,
    pub kernel: usize,
    /// Alike for all launches of the kernel, and unlike any other's.
    pub identity: u128,
    pub device: usize,
    /// Its arguments and dispatch packet.
    pub dispatch: Range<Address>,
}

/// Serves one workgroup at a time, for one launch.
pub struct Inspector {
    subject: Arc<Subject>,
    suppressed: bool,
    races: Races,
}

impl Subject {
    /// Passes on the counts, once the launch has ended.
    pub fn finish(&self) {
        self.checker.findings.flush();
    }

    fn symbol(&self) -> &str {
        &self.code.kernels()[self.kernel].name
    }

    fn stack(&self, role: &str, origin: u32) -> Stack {
        self.checker.device_stacks.resolve(self, role, origin)
    }
}

impl Inspector {
    pub fn new(subject: Arc<Subject>) -> Self {
        Self { suppressed: subject.checker.findings.suppresses(subject.symbol()), subject, races: Races::default() }
    }

    fn looks_for(&self, kind: Kind) -> bool {
        !self.suppressed && self.subject.checker.checks.has(kind.check())
    }

    /// `describe` gives the message, and any stacks beyond the instruction's own.
    fn report(
        &self,
        context: &Context,
        kind: Kind,
        origin: u32,
        lanes: u64,
        describe: impl FnOnce() -> (String, Vec<Stack>),
    ) {
        self.add(context, kind, [origin; 2], lanes.count_ones(), || {
            let (message, history) = describe();
            let stacks = [self.subject.stack("at", origin)].into_iter().chain(history).collect();
            (Finding::new(kind, message, stacks), thread(context, context.wave, lanes.trailing_zeros()))
        });
    }

    fn add(
        &self,
        context: &Context,
        kind: Kind,
        origins: [u32; 2],
        count: u32,
        describe: impl FnOnce() -> (Finding, [u32; 3]),
    ) {
        if self.looks_for(kind) {
            self.subject.checker.findings.add(kind, Key::Device(self.subject.identity, origins), count.into(), || {
                let ((finding, thread), kernel) = (describe(), demangle(self.subject.symbol()));
                Finding { kernel: Some(kernel), block: Some(context.group_id), thread: Some(thread), ..finding }
            });
        }
    }

    pub fn suspect(&self, context: &Context, sink: Sink, origin: u32, lanes: u64) {
        let message = match sink {
            Sink::Address => "an address depends on memory that was never written",
            Sink::Branch => "a branch depends on memory that was never written",
            Sink::Store => "a value from memory that was never written is stored to global memory",
            Sink::Update => "an atomic operation updates memory that was never written",
        };
        self.report(context, Kind::Uninitialised, origin, lanes, || (message.to_owned(), Vec::new()));
    }

    /// Empties the log. `synchronised` says that every wave has reached a barrier or its end.
    pub fn read_log(&mut self, context: &mut Context, synchronised: bool) {
        let logged = std::mem::take(&mut context.checking.logged) as usize;
        let (bytes, segment) = (&context.checking.log[..logged], context.checking.shared_bytes);
        let (log, mut found) = (Log { bytes, lanes: context.wave_size as usize, segment }, Vec::new());
        if synchronised {
            self.races.synchronise(log, |race| found.push(race));
        } else {
            self.races.absorb(log, |race| found.push(race));
        }
        found.iter().for_each(|race| self.report_race(context, race));
    }

    fn report_race(&self, context: &Context, &Race { address, earlier, later }: &Race) {
        self.add(context, Kind::Race, [later.site.origin, earlier.site.origin], 1, || {
            let who = |touch: Touch| thread(context, touch.wave.into(), touch.lane.into());
            let side = |touch: Touch| {
                let [x, y, z] = who(touch);
                self.subject.stack(&format!("{} by thread ({x}, {y}, {z})", noun(touch.site)), touch.site.origin)
            };
            let message =
                format!("two waves use byte {} of shared memory with no barrier between", grouped(address.into()));
            (Finding::new(Kind::Race, message, vec![side(later), side(earlier)]), who(later))
        });
    }
}

fn noun(site: Site) -> &'static str {
    match site.action {
        Action::Read | Action::ScalarRead => "a read",
        Action::Write => "a write",
        Action::Update | Action::Swap | Action::CompareSwap => "an atomic operation",
    }
}

fn thread(context: &Context, wave: u32, lane: u32) -> [u32; 3] {
    let (index, [x, y, _]) = (wave * context.wave_size + lane, context.group_size);
    [index % x, index / x % y, index / x / y]
}

//! Puts races between operations, and with the host, into words.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use anygpu_session::finding::{Finding, Kind, Stack};
use rustc_hash::FxBuildHasher;

use super::footprint::{Piece, Side, Sort};
use super::host::Watch;
use super::{Ended, FLAG_BYTES, Purpose, Role, Stream};
use crate::findings::Key;
use crate::{Address, Checker, HostStack, bytes, overlap};

const WAIT_FIRST: &str = "wait for its stream, or for an event after it, first";

impl Ended {
    /// Such as "a fill in the null stream".
    fn describe(&self, checker: &Checker) -> String {
        let what = match (&self.deeds.kernel, &self.operation.purpose) {
            (Some(kernel), _) => format!("the kernel {}", kernel.name()),
            (_, Purpose::Allocation(_)) => "an allocation".to_owned(),
            (_, Purpose::Free(_)) => "a free".to_owned(),
            (_, Purpose::Fill) => "a fill".to_owned(),
            _ => "a copy".to_owned(),
        };
        let stream = self.operation.stream;
        let device = if checker.devices.len() > 1 { format!(" of device {}", stream.device) } else { String::new() };
        format!("{what} in {stream}{device}")
    }

    /// The place of an access, and if that is in a kernel, who launched it.
    fn stacks(&self, checker: &Checker, Side { piece, sort }: Side) -> (Stack, Option<Stack>) {
        let role = match (&self.operation.purpose, sort) {
            (Purpose::Allocation(_) | Purpose::Free(_), _) => self.describe(checker),
            (_, Sort::Read) => format!("a read by {}", self.describe(checker)),
            (_, Sort::Write) => format!("a write by {}", self.describe(checker)),
            (_, Sort::Update) => format!("an atomic operation by {}", self.describe(checker)),
        };
        let Some(kernel) = &self.deeds.kernel else { return (self.operation.stack.resolve(&role), None) };
        let launch = self.operation.stack.resolve(&format!("{} launched by", kernel.name()));
        (checker.device_stacks.resolve(kernel, &role, piece.origin), Some(launch))
    }

    fn key(&self, piece: &Piece) -> impl Hash {
        (self.deeds.kernel.as_ref().map(|kernel| kernel.identity), piece.origin, &self.operation.stack)
    }
}

fn hint(streams: [Stream; 2]) -> &'static str {
    let has = |role| streams.iter().any(|stream| stream.role == role);
    if streams.iter().any(|stream| stream.role.is_hsas()) {
        "give the first a completion signal, and wait for that before the second: on the host, in a barrier packet, or as a copy's dependency; under HIP, use one stream or an event"
    } else if has(Role::Branch) {
        "give the graph an edge between the two; in a capture, join the streams with an event"
    } else if streams[0].device != streams[1].device {
        "devices do not wait for each other; record an event after the first, and give it to hipStreamWaitEvent before the second"
    } else if has(Role::Null) {
        "a non-blocking stream does not take turns with the null stream; use one stream for both, or order them with an event"
    } else {
        "use one stream for both, or record an event after the first, and give it to hipStreamWaitEvent before the second"
    }
}

impl Checker {
    /// Such as "256 bytes at the start of a 4,000-byte allocation", and that allocation's history.
    fn locate(&self, range: &Range<Address>) -> (String, Vec<Stack>) {
        let size = bytes(range.end - range.start);
        match self.ledger.holding(range.start) {
            Some(record) => (format!("{size}, {}", record.locate(range)), record.history()),
            None => (format!("{size} at {:#x}", range.start), Vec::new()),
        }
    }

    /// `describe` is given the side of each, the bytes that both use, and the stacks.
    fn report_conflict(
        &self,
        kind: Kind,
        [first, second]: [&Ended; 2],
        describe: impl FnOnce([Side; 2], String, Vec<Stack>) -> Finding,
    ) {
        let Some([a, b]) = first.deeds.footprint.conflict(&second.deeds.footprint) else { return };
        let key = Key::Pair(FxBuildHasher.hash_one((first.key(a.piece), second.key(b.piece))));
        self.findings.add(kind, key, 1, || {
            let (place, history) = self.locate(&overlap(&a.piece.bytes, &b.piece.bytes));
            let ((earlier, its_launch), (later, own_launch)) = (first.stacks(self, a), second.stacks(self, b));
            let stacks = [later, earlier].into_iter().chain(own_launch).chain(its_launch).chain(history);
            describe([a, b], place, stacks.collect())
        });
        self.findings.flush();
    }

    pub(super) fn report_unordered(&self, one: &Ended, other: &Ended) {
        let both = if one.operation.number < other.operation.number { [one, other] } else { [other, one] };
        let [first, second] = both;
        self.report_conflict(Kind::Unordered, both, |[a, b], place, stacks| {
            let message = format!(
                "nothing orders {} and {}, which both use {place}",
                first.describe(self),
                second.describe(self)
            );
            let may_poll = |reader: &Ended, read: Side, write: Side| {
                let is_word = read.piece.bytes.end - read.piece.bytes.start <= FLAG_BYTES;
                reader.operation.purpose == Purpose::Copy && is_word && write.sort == Sort::Update
            };
            let finding =
                Finding::new(Kind::Unordered, message, stacks).hint(hint(both.map(|ended| ended.operation.stream)));
            Finding { warning: may_poll(first, a, b) || may_poll(second, b, a), ..finding }
        });
    }

    pub(super) fn report_early_start(&self, earlier: &Ended, root: &Ended) {
        self.report_conflict(Kind::EarlyStart, [earlier, root], |_, place, stacks| {
            let message = format!(
                "AMD's HIP 7.2 may start {} before {} has ended, and both use {place}",
                root.describe(self),
                earlier.describe(self)
            );
            let hint = "that is its fault, with small graphs that have several roots; give the graph one root, or wait for the stream first";
            Finding { warning: true, ..Finding::new(Kind::EarlyStart, message, stacks).hint(hint) }
        });
    }

    pub(super) fn report_rewritten(&self, Watch { ended, piece, .. }: &Watch) {
        self.findings.add(Kind::HostRace, Key::Pair(FxBuildHasher.hash_one(ended.key(piece))), 1, || {
            let (place, history) = self.locate(&piece.bytes);
            let message =
                format!("the host changed the input of {} before waiting for it: {place}", ended.describe(self));
            let (read, launch) = ended.stacks(self, Side { piece, sort: Sort::Read });
            let stacks = [read].into_iter().chain(launch).chain(history).collect();
            Finding::new(Kind::HostRace, message, stacks).hint(WAIT_FIRST)
        });
        self.findings.flush();
    }

    pub(super) fn report_early_access(&self, Watch { ended, piece, .. }: &Watch, address: Address, stack: HostStack) {
        self.findings.add(Kind::HostRace, Key::Host(stack.clone()), 1, || {
            let (place, history) = self.locate(&piece.bytes);
            let message = format!(
                "the host uses {address:#x} in the result of {} before waiting for it: {place}",
                ended.describe(self)
            );
            let (write, launch) = ended.stacks(self, Side { piece, sort: Sort::Write });
            let stacks = [stack.resolve("at"), write].into_iter().chain(launch).chain(history).collect();
            Finding::new(Kind::HostRace, message, stacks).hint(WAIT_FIRST)
        });
        self.findings.flush();
    }
}

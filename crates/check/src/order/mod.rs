//! Finds operations that use the same bytes with nothing to order them.
//!
//! Each operation gets a vector clock when it is submitted, and a footprint as it runs. When it ends, it is held against
//! the recent ones that its clock does not cover. So a race is named whichever of the two happened to run first.

mod clock;
mod footprint;
mod host;
mod hsa;
mod operation;
mod report;
mod timeline;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anygpu_session::Check;
use parking_lot::{Condvar, Mutex};

pub use clock::Clock;
use host::Watch;
pub use hsa::{Announcement, SignalOrder};
use operation::Deeds;
pub use operation::{Operation, Purpose, Role, Stream, Submitted};
use timeline::Timeline;
pub use timeline::{Awaited, Use};

use crate::ledger::Place;
use crate::{Address, Checker, HostStack};

/// Bounds on the history.
const MOST_OPERATIONS: usize = 1024;
const MOST_PIECES: usize = 1 << 17;
/// A copy or fill of no more may be that of a flag.
const FLAG_BYTES: u64 = 8;
/// How long a call waits for its operation, so that the host's next steps can be watched.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Order {
    books: Mutex<Books>,
    progress: Condvar,
}

#[derive(Default)]
struct Books {
    timeline: Timeline,
    submitted: u64,
    /// By number, those that are yet to end.
    pending: BTreeMap<u64, Arc<Operation>>,
    /// How many more have been handed to HSA, and not started.
    announced: usize,
    /// The ids of the streams whose next operation AMD's runtime may start before its turn.
    hasty_streams: Vec<u64>,
    /// What the pending ones have done so far.
    uses: Vec<(Arc<Operation>, Place, Use)>,
    /// How many of them are callbacks or flags.
    gates: usize,
    /// Whether a call has waited in vain since all work last ended.
    is_slow: bool,
    history: VecDeque<Arc<Ended>>,
    history_pieces: usize,
    watches: Vec<Watch>,
}

struct Ended {
    operation: Arc<Operation>,
    deeds: Deeds,
}

impl Purpose {
    fn is_gate(&self) -> bool {
        matches!(self, Self::Flag | Self::Host)
    }
}

impl Books {
    /// Lets each running operation learn from the flags that it may have seen by now.
    fn learn_from_flags(&mut self) {
        for (operation, place, how) in self.uses.iter().filter(|(.., how)| matches!(how, Use::Poll | Use::Acquire)) {
            let mut news = self.timeline.sources(place.serial, *how).cloned().unwrap_or_default();
            if place.is_exposed {
                news.join(&self.timeline.host);
            }
            self.timeline.learn(operation, news);
        }
    }

    /// Whether some operation may be waiting for what the host has yet to do.
    fn may_wait_for_host(&self) -> bool {
        self.gates > 0
            || self.uses.iter().any(|(operation, _, how)| *how == Use::Acquire && operation.purpose == Purpose::Kernel)
    }

    /// The last operation whose bytes this one would use too soon, if it started early.
    fn overtaken_by(&self, ended: &Ended) -> Option<Arc<Ended>> {
        let (operation, earliest) = (&ended.operation, ended.operation.earliest.as_ref()?);
        let is_overtaken = |other: &&Arc<Ended>| {
            other.operation.stream.id != operation.stream.id
                && other.operation.is_before(&operation.clock)
                && !other.operation.is_before(earliest)
                && other.deeds.footprint.conflict(&ended.deeds.footprint).is_some()
        };
        self.history.iter().rfind(is_overtaken).cloned()
    }

    fn remember(&mut self, ended: Arc<Ended>) {
        self.history_pieces += ended.deeds.footprint.pieces();
        self.history.push_back(ended);
        while (self.history.len() > MOST_OPERATIONS || self.history_pieces > MOST_PIECES)
            && let Some(oldest) = self.history.pop_front()
        {
            self.history_pieces -= oldest.deeds.footprint.pieces();
        }
    }

    fn forget_past(&mut self) {
        self.history.retain(|ended| !ended.operation.is_before(&self.timeline.host));
        self.history_pieces = self.history.iter().map(|ended| ended.deeds.footprint.pieces()).sum();
        self.timeline.forget_past();
        self.is_slow = false;
    }
}

impl Checker {
    /// It is called on the program's thread, whose stack it keeps.
    pub fn submit(self: &Arc<Self>, stream: Stream, purpose: Purpose) -> Submitted {
        self.submit_after(stream, purpose, None, HostStack::capture())
    }

    /// `known` is what the host knew at the time, if that was not now.
    fn submit_after(
        self: &Arc<Self>,
        stream: Stream,
        purpose: Purpose,
        known: Option<&Clock>,
        stack: HostStack,
    ) -> Submitted {
        let books = &mut *self.order.books.lock();
        books.submitted += 1;
        let (number, mut own) = (books.submitted, known.unwrap_or(&books.timeline.host).clone());
        own.advance(stream.id, number);
        let clock = books.timeline.advance(stream, &own);
        books.gates += usize::from(purpose.is_gate());
        let is_hasty = books.hasty_streams.extract_if(.., |id| *id == stream.id).count() > 0;
        let earliest = is_hasty.then(|| books.timeline.host.clone());
        let operation =
            Arc::new(Operation { stream, number, purpose, clock, stack, earliest, deeds: Mutex::default() });
        books.pending.insert(number, operation.clone());
        Submitted { checker: self.clone(), operation }
    }

    /// Says that AMD's runtime may start the stream's next operation before the work that it waits for.
    pub fn note_early_start(&self, stream: Stream) {
        self.order.books.lock().hasty_streams.push(stream.id);
    }

    /// Puts the stream's later work after `awaited`, and gives the point that the stream is then at.
    pub fn advance(&self, stream: Stream, awaited: &Clock) -> Clock {
        self.order.books.lock().timeline.advance(stream, awaited)
    }

    pub fn note_wait(&self, awaited: Awaited) {
        let clock = self.order.books.lock().timeline.clock_of(awaited);
        self.tell_host(&clock);
    }

    /// Waits for the operation with that number, which uses the host's memory, unless that may take long.
    pub fn let_finish(&self, number: u64) {
        let mut books = self.order.books.lock();
        let goes_on =
            |books: &mut Books| books.pending.contains_key(&number) && !books.is_slow && !books.may_wait_for_host();
        if self.checks.has(Check::Order)
            && self.order.progress.wait_while_for(&mut books, goes_on, LONGEST_WAIT).timed_out()
        {
            books.is_slow = true;
        }
    }

    fn tell_host(&self, clock: &Clock) {
        let mut books = self.order.books.lock();
        books.learn_from_flags();
        books.timeline.host.join(clock);
        books.timeline.host = books.timeline.complete(&books.timeline.host);
        let rewritten = self.end_watches(&mut books);
        if books.pending.is_empty() && books.announced == 0 {
            books.forget_past();
            self.trap_host_writes();
        }
        drop(books);
        for watch in rewritten {
            self.report_rewritten(&watch);
        }
    }

    /// Comes before the first such use of an allocation.
    pub(crate) fn note_use(&self, operation: &Arc<Operation>, place: Place, how: Use) {
        let mut books = self.order.books.lock();
        if books
            .uses
            .iter()
            .any(|(other, known, way)| (other.number, known.serial, *way) == (operation.number, place.serial, how))
        {
            return;
        }
        books.uses.push((operation.clone(), place, how));
        match how {
            Use::Write | Use::Signal => books.timeline.publish(&operation.clock, place.serial, how),
            Use::Poll | Use::Acquire => _ = self.order.progress.notify_all(),
        }
        drop(books);
        if how == Use::Signal && place.is_exposed {
            self.tell_host(&operation.clock);
        }
    }

    /// Comes before a row of a copy or fill.
    pub(crate) fn note_transfer(&self, place: Place, bytes: Range<Address>, writes: bool) {
        if place.residence.is_the_hosts() {
            self.lift_traps(&mut self.order.books.lock(), &bytes);
        }
        let Some(operation) = Operation::current().filter(|operation| operation.purpose != Purpose::Kernel) else {
            return;
        };
        let uses: &[_] = match (operation.purpose == Purpose::Flag, writes) {
            (true, true) => &[Use::Write, Use::Signal],
            (true, false) => &[Use::Poll],
            (false, true) => &[Use::Write],
            (false, false) if bytes.end - bytes.start <= FLAG_BYTES && !place.is_exposed => &[Use::Acquire],
            (false, false) => &[],
        };
        for &how in uses {
            self.note_use(&operation, place, how);
        }
        if operation.purpose != Purpose::Flag {
            operation.deeds.lock().footprint.add_row(place, bytes, writes);
        }
    }

    /// Comes before an allocation's memory goes.
    pub fn note_end(&self, address: Address) {
        if let Some(record) = self.ledger.holding(address) {
            let place = record.place(&record.state.lock());
            self.lift_write_trap(&record, &mut record.state.lock());
            let books = &mut *self.order.books.lock();
            self.lift_traps(books, &record.range);
            books.watches.retain(|watch| watch.piece.place.serial != place.serial);
            books.timeline.forget_allocation(place.serial);
        }
    }

    fn finish(&self, operation: &Arc<Operation>) {
        let mut deeds = std::mem::take(&mut *operation.deeds.lock());
        if let Some((place, bytes)) = operation.whole_allocation(self) {
            deeds.footprint.add_row(place, bytes, true);
        }
        deeds.footprint.tidy();
        let ended = Arc::new(Ended { operation: operation.clone(), deeds });

        let mut books = self.order.books.lock();
        // A copy reads a flag whether or not it is set, so it is judged by what was known before.
        let known = (operation.purpose == Purpose::Copy).then(|| books.timeline.complete(&operation.clock));
        books.learn_from_flags();
        if operation.purpose == Purpose::Host {
            let host = books.timeline.host.clone();
            books.timeline.learn(operation, host);
        }
        let mut rivals = Vec::new();
        let mut overtaken = None;
        if self.checks.has(Check::Order) {
            let clock = known.unwrap_or_else(|| books.timeline.complete(&operation.clock));
            let races = |other: &&Arc<Ended>| {
                !other.operation.is_before(&clock)
                    && other.deeds.footprint.conflict(&ended.deeds.footprint).is_some()
                    && !operation.is_before(&books.timeline.complete(&other.operation.clock))
            };
            rivals.extend(books.history.iter().filter(races).cloned());
            overtaken = books.overtaken_by(&ended);
            self.start_watches(&mut books, &ended);
            books.remember(ended.clone());
        }
        books.uses.retain(|(user, ..)| user.number != operation.number);
        books.gates -= usize::from(operation.purpose.is_gate());
        books.pending.remove(&operation.number);
        self.order.progress.notify_all();
        drop(books);
        for rival in rivals {
            self.report_unordered(&rival, &ended);
        }
        if let Some(earlier) = overtaken {
            self.report_early_start(&earlier, &ended);
        }
    }
}

//! What comes before what: the clocks of the streams and the host, and the order that flags in memory add.
//!
//! All of the host's threads share one clock, since their own synchronisation cannot be seen.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Clock, Operation, Role, Stream};

/// What an operation does with an allocation, besides what its footprint says.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Use {
    Write,
    /// A write that looks like the setting of a flag.
    Signal,
    /// It comes after all that have written there.
    Poll,
    /// It comes after all that have signalled there.
    Acquire,
}

/// What the host has waited for.
pub enum Awaited<'a> {
    Stream(Stream),
    /// The stream, and all that its next operation would come after.
    Turn(Stream),
    Device(usize),
    Point(&'a Clock),
}

/// What a stream's operations have come to follow by way of memory or callbacks.
struct Learnt {
    /// The number of the first that did.
    since: u64,
    clock: Clock,
}

#[derive(Default)]
pub struct Timeline {
    pub host: Clock,
    streams: BTreeMap<u64, (Stream, Clock)>,
    learnt: FxHashMap<u64, Learnt>,
    /// For each allocation's serial number, those that wrote it or signalled in it.
    sources: FxHashMap<(u64, Use), Clock>,
}

impl Timeline {
    /// What comes before the stream's next operation.
    fn turn(&self, stream: Stream) -> Clock {
        let takes_turns = |other: &Stream| {
            let roles = (stream.role, other.role);
            other.device == stream.device
                && matches!(roles, (Role::Null, Role::Blocking) | (Role::Blocking, Role::Null))
        };
        self.of_streams(|other| other.id == stream.id || takes_turns(other))
    }

    fn of_streams(&self, counts: impl Fn(&Stream) -> bool) -> Clock {
        let mut all = Clock::default();
        for (_, clock) in self.streams.values().filter(|(stream, _)| counts(stream)) {
            all.join(clock);
        }
        all
    }

    /// Moves a stream on, to after its turn and `awaited`, and gives its clock.
    pub fn advance(&mut self, stream: Stream, awaited: &Clock) -> Clock {
        let mut clock = self.turn(stream);
        clock.join(awaited);
        self.streams.insert(stream.id, (stream, clock.clone()));
        clock
    }

    pub fn clock_of(&self, awaited: Awaited) -> Clock {
        match awaited {
            Awaited::Stream(stream) => self.of_streams(|other| other.id == stream.id),
            Awaited::Turn(stream) => self.turn(stream),
            Awaited::Device(device) => self.of_streams(|other| other.device == device),
            Awaited::Point(clock) => clock.clone(),
        }
    }

    pub fn publish(&mut self, clock: &Clock, serial: u64, how: Use) {
        self.sources.entry((serial, how)).or_default().join(clock);
    }

    /// Those that a use of an allocation comes after.
    pub fn sources(&self, serial: u64, how: Use) -> Option<&Clock> {
        match how {
            Use::Poll => self.sources.get(&(serial, Use::Write)),
            Use::Acquire => self.sources.get(&(serial, Use::Signal)),
            Use::Write | Use::Signal => None,
        }
    }

    pub fn learn(&mut self, operation: &Operation, mut news: Clock) {
        if news.subtract(&operation.clock) {
            let fresh = || Learnt { since: operation.number, clock: Clock::default() };
            self.learnt.entry(operation.stream.id).or_insert_with(fresh).clock.join(&news);
        }
    }

    /// A clock with all that has been learnt on the way to it.
    pub fn complete(&self, clock: &Clock) -> Clock {
        let mut clock = clock.clone();
        while let Some((_, learnt)) =
            self.learnt.iter().find(|(id, learnt)| clock.covers(**id, learnt.since) && !clock.includes(&learnt.clock))
        {
            clock.join(&learnt.clock);
        }
        clock
    }

    /// Forgets all that the host has waited for. No operation is under way, so all later ones come after that.
    pub fn forget_past(&mut self) {
        let past = std::mem::take(&mut self.host);
        self.streams.retain(|_, (_, clock)| clock.subtract(&past));
        self.learnt.retain(|_, learnt| learnt.clock.subtract(&past));
        self.sources.retain(|_, clock| clock.subtract(&past));
    }

    pub fn forget_allocation(&mut self, serial: u64) {
        self.sources.remove(&(serial, Use::Write));
        self.sources.remove(&(serial, Use::Signal));
    }
}

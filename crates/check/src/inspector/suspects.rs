//! Puts into words what a checked kernel has found out by itself.

use anygpu_session::Check;
use anygpu_session::finding::{Finding, Kind};
use anygpu_translate::abi::Context;
use anygpu_translate::ir::{Shuffle, Sink, Suspicion};

use super::Inspector;
use super::barriers::Absence;

const UNWRITTEN: &str = "memory that was never written";
const INACTIVE: &str = "an inactive lane that a shuffle read";

impl Inspector {
    pub fn suspect(&mut self, context: &Context, origin: u32, lanes: u64) {
        let report = |kind, describe: &dyn Fn() -> Finding| self.report(context, kind, origin, lanes, describe);
        match (Suspicion::from_bits(context.checking.question), self.kept_shuffle) {
            (Suspicion::MissesBarrier, _) => self.barriers.note(context.wave, Absence { lanes, origin }),
            (Suspicion::KeepsInactiveLane(shuffle), _) => self.kept_shuffle = Some(shuffle),
            (Suspicion::InactiveLane(sink, shuffle), _) => {
                report(Kind::InactiveLane, &|| self.inactive_lane(use_of(sink, INACTIVE), shuffle));
            }
            (Suspicion::Unwritten(sink), Some(shuffle)) if sink != Sink::Update => {
                let message = || format!("{}, unless it is from {UNWRITTEN}", use_of(sink, INACTIVE));
                report(Kind::InactiveLane, &|| self.inactive_lane(message(), shuffle));
            }
            (Suspicion::Unwritten(sink), _) => {
                report(Kind::Uninitialised, &|| Finding::new(Kind::Uninitialised, use_of(sink, UNWRITTEN), Vec::new()));
            }
            (Suspicion::Misaligned, _) => report(Kind::MisalignedAtomic, &misaligned),
            (Suspicion::EarlyUse(load), _) => report(Kind::MissingWait, &|| self.early_use(load)),
        }
    }

    fn inactive_lane(&self, message: String, shuffle: Shuffle) -> Finding {
        let stacks = vec![self.launch.stack("shuffled at", shuffle.origin)];
        let hint =
            "let every lane reach the shuffle, with a neutral value; or ignore what comes from those that do not";
        let warning = shuffle.may_be_harmless && !self.launch.checker.checks.names(Check::Shuffles);
        Finding { warning, ..Finding::new(Kind::InactiveLane, message, stacks).hint(hint) }
    }

    fn early_use(&self, load: u32) -> Finding {
        let message = "a register is read before any wait has covered the load that fills it";
        Finding::new(Kind::MissingWait, message.to_owned(), vec![self.launch.stack("loaded at", load)]).hint(
            "wait for the load's counter, with a count no greater than the number of later accesses; scalar loads need 0",
        )
    }
}

fn misaligned() -> Finding {
    let message = "an atomic operation's address is not a multiple of its size, which is a fault on a card";
    Finding::new(Kind::MisalignedAtomic, message.to_owned(), Vec::new())
        .hint("align the variable; packed structs and carved buffers often do not")
}

fn use_of(sink: Sink, source: &str) -> String {
    match sink {
        Sink::Address => format!("an address depends on {source}"),
        Sink::Branch => format!("a branch depends on {source}"),
        Sink::Store => format!("a value from {source} is stored to global memory"),
        Sink::Update => format!("an atomic operation updates {source}"),
    }
}

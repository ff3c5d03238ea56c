//! Answers a running workgroup's guards, and turns what it meets into findings.

use std::sync::Arc;

use anygpu_session::finding::{Finding, Kind};
use anygpu_translate::abi::Context;
use anygpu_translate::ir::Shuffle;
use rustc_hash::FxHashSet;

use crate::launch::noun;
use crate::order::Use;
use crate::shared_races::{Log, Race, Races, Touch};
use crate::trail::Trail;
use crate::trail::thread;
use crate::{Launch, grouped};
use barriers::{Absence, Barriers};

mod barriers;
mod guard;
mod suspects;

/// Serves one workgroup at a time, for one launch.
pub struct Inspector {
    launch: Arc<Launch>,
    races: Races,
    barriers: Barriers,
    trail: Trail,
    /// What the launch's operation has been told of each allocation, by its serial number.
    told: FxHashSet<(u64, Use)>,
    /// The last whose value from an inactive lane the workgroup has stored to shared or private memory.
    kept_shuffle: Option<Shuffle>,
}

impl Inspector {
    pub fn new(launch: Arc<Launch>) -> Self {
        let (races, barriers, trail, told) = Default::default();
        Self { launch, races, barriers, trail, told, kept_shuffle: None }
    }

    /// `describe` leaves out the instruction's own stack, and who ran it.
    fn report(&self, context: &Context, kind: Kind, origin: u32, lanes: u64, describe: impl FnOnce() -> Finding) {
        self.launch.add(kind, [origin; 2], lanes.count_ones(), || {
            let mut finding = describe();
            finding.stacks.insert(0, self.launch.stack("at", origin));
            blame(finding, context, context.wave, lanes.trailing_zeros())
        });
    }

    /// Comes when every wave has reached a barrier or its end.
    pub fn synchronise(&mut self, context: &mut Context) {
        self.read_log(context, true);
        if self.barriers.has_suspects() {
            for (wave, absence) in self.barriers.release(context.arrived) {
                self.report_absence(context, wave, absence);
            }
        }
        self.trail.pass_barrier();
        if context.arrived != 0 {
            return;
        }
        self.kept_shuffle = None;
        if !self.trail.spans.is_empty() {
            self.launch.trail.lock().absorb(&mut self.trail, context);
        }
    }

    /// Empties the log. `synchronised` says that no more comes before a barrier.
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
        self.launch.add(Kind::Race, [later.site.origin, earlier.site.origin], 1, || {
            let side = |touch: Touch| {
                let [x, y, z] = thread_of(context, touch.wave.into(), touch.lane.into());
                self.launch.stack(&format!("{} by thread ({x}, {y}, {z})", noun(touch.site)), touch.site.origin)
            };
            let message =
                format!("two waves use byte {} of shared memory with no barrier between", grouped(address.into()));
            let finding = Finding::new(Kind::Race, message, vec![side(later), side(earlier)]);
            blame(finding, context, later.wave.into(), later.lane.into())
        });
    }

    fn report_absence(&self, context: &Context, wave: u32, Absence { lanes, origin }: Absence) {
        self.launch.add(Kind::DivergentBarrier, [origin; 2], lanes.count_ones(), || {
            let message = "a thread skips a barrier that others of its wave pass, and then reaches a later one";
            let finding =
                Finding::new(Kind::DivergentBarrier, message.to_owned(), vec![self.launch.stack("at", origin)]);
            let hint = "a card counts waves and not threads; move the barrier to where every thread reaches it";
            blame(finding.hint(hint), context, wave, lanes.trailing_zeros())
        });
    }
}

fn thread_of(context: &Context, wave: u32, lane: u32) -> [u32; 3] {
    thread(wave * context.wave_size + lane, context.group_size)
}

fn blame(finding: Finding, context: &Context, wave: u32, lane: u32) -> Finding {
    Finding { block: Some(context.group_id), thread: Some(thread_of(context, wave, lane)), ..finding }
}

//! Judges the accesses that a guard could not vouch for by itself.

use std::ops::Range;
use std::sync::Arc;

use anygpu_session::finding::{Finding, Kind};
use anygpu_translate::abi::Context;
use anygpu_translate::ir::{Action, Mark, PRIVATE_APERTURE, SHARED_APERTURE, Site, Space};

use super::Inspector;
use crate::launch::noun;
use crate::ledger::{Place, Record, State};
use crate::order::Use;
use crate::{Address, Residence, bytes, grouped, lanes};

/// Unmapped addresses this near to zero are taken for a null pointer with an index.
const NULL_REACH: u64 = 1 << 32;
const PAGE: u64 = 4096;

/// Why an access may not be made.
enum Fault {
    /// Of shared or private memory, with the segment's size.
    Segment(&'static str, u64),
    Record(Kind, Arc<Record>),
    Null,
    Pageable,
    Wild,
}

impl Fault {
    fn kind(&self) -> Kind {
        match self {
            Self::Segment(..) | Self::Wild => Kind::OutOfBounds,
            Self::Record(kind, _) => *kind,
            Self::Null => Kind::NullPointer,
            Self::Pageable => Kind::Unreachable,
        }
    }
}

/// The lanes of one guard, and what is answered.
struct Question<'a> {
    site: Site,
    context: &'a mut Context,
    /// The first word that each lane of a write stores.
    values: [u32; 64],
    /// The lanes that are yet to be judged.
    open: u64,
    /// Where the guard need not ask again.
    vouched: Option<Range<Address>>,
}

impl Question<'_> {
    fn access(&self, lane: usize) -> Range<Address> {
        let room = if self.site.has_room { 4 * u64::from(self.context.room[lane]) } else { u64::MAX };
        let start = self.context.addresses[lane];
        start..start.saturating_add(room.min(self.site.bytes.into()))
    }

    /// Closes the open lanes that lie within a range, and gives them.
    fn take(&mut self, range: &Range<Address>) -> u64 {
        let fits = |&lane: &usize| {
            let access = self.access(lane);
            range.contains(&access.start) && (access.end <= range.end || self.site.is_widened())
        };
        let taken = lanes(self.open).filter(fits).fold(0, |all, lane| all | 1 << lane);
        self.open &= !taken;
        taken
    }

    /// Allows a range that needs no books.
    fn allow(&mut self, range: Range<Address>) -> bool {
        let first = self.open & self.open.wrapping_neg();
        let allowed = self.take(&range) & first != 0;
        self.vouched = Some(range);
        allowed
    }
}

impl Inspector {
    /// Gives the lanes that are refused, and leaves the bits that were never written as the context's data.
    pub fn guard(&mut self, context: &mut Context, mask: u64, slot: usize) -> u64 {
        let site = Site::from_bits(context.checking.question);
        let values = context.data[0];
        context.data[..usize::from(site.bytes).div_ceil(4)].fill([0; 64]);
        let (mut question, mut refused) = (Question { site, context, values, open: mask, vouched: None }, 0);
        while let Some(lane) = lanes(question.open).next() {
            let Err(fault) = self.judge(&mut question, lane) else { continue };
            question.open &= !(1 << lane);
            refused |= u64::from(self.launch.looks_for(fault.kind())) << lane;
            let describe = || self.describe(site, &question.access(lane), &fault);
            self.report(question.context, fault.kind(), site.origin, 1 << lane, describe);
        }
        if let Some(range) = question.vouched.filter(|_| site.may_be_global()) {
            context.checking.ranges[slot] = [range.start, range.end - range.start];
        }
        refused
    }

    /// Closes that lane if it is fine, with all others that go to the same place.
    fn judge(&mut self, question: &mut Question, lane: usize) -> Result<(), Fault> {
        let (launch, access, checking) = (&self.launch, question.access(lane), &question.context.checking);
        let segment = match (question.site.space, access.start >> 32) {
            (Space::Shared, _) | (Space::Flat, SHARED_APERTURE) => Some(("shared", checking.shared_bytes)),
            (Space::Private, _) | (Space::Flat, PRIVATE_APERTURE) => Some(("private", checking.private_bytes)),
            _ => None,
        };
        if let Some((name, size)) = segment {
            let start = access.start >> 32 << 32;
            return question
                .allow(start..start + u64::from(size))
                .then_some(())
                .ok_or(Fault::Segment(name, size.into()));
        }
        if launch.dispatch.contains(&access.start) {
            return question.allow(launch.dispatch.clone()).then_some(()).ok_or(Fault::Wild);
        }
        let holder = launch.checker.ledger.holding(access.start);
        match holder.map(|record| self.judge_within(question, lane, record)) {
            Some(Err(Fault::Record(Kind::OutOfBounds, record))) if record.residence == Residence::Registered => {}
            Some(verdict) => return verdict,
            None => {}
        }
        let launch = &self.launch;
        let is_host = !launch.checker.memory().owns(access.start) && launch.checker.memory().is_mapped(access.start);
        let is_beside = |record: &Arc<Record>| {
            record.residence == Residence::Mapped && !is_host || launch.checker.memory().owns(record.range.start)
        };
        if is_host && launch.checker.devices[launch.device].reaches_pageable_memory {
            let page = access.start / PAGE * PAGE;
            question.allow(page..page + PAGE);
            question.open &= !(1 << lane);
            Ok(())
        } else if is_host {
            Err(Fault::Pageable)
        } else if access.start.wrapping_add(NULL_REACH) < 2 * NULL_REACH {
            Err(Fault::Null)
        } else {
            let meant = launch.checker.ledger.nearest(access.start).filter(is_beside);
            Err(meant.map_or(Fault::Wild, |record| Fault::Record(Kind::OutOfBounds, record)))
        }
    }

    fn judge_within(&mut self, question: &mut Question, lane: usize, record: Arc<Record>) -> Result<(), Fault> {
        let mut state = record.state.lock();
        let kind = if !state.live {
            Kind::UseAfterFree
        } else if !self.reaches(&record, &state, question.site) && self.launch.looks_for(Kind::Unreachable) {
            Kind::Unreachable
        } else {
            let taken = question.take(&record.range);
            let place = self.launch.checker.start_use(&record, &mut state);
            self.track(question, taken, &record, &mut state);
            let lost = self.lost_lanes(question, taken, &record, &state);
            drop(state);
            self.report_lost(question, lost, &record);
            self.follow(question, taken, place);
            return if taken >> lane & 1 == 1 { Ok(()) } else { self.judge_overrun(question, lane, record) };
        };
        Err(Fault::Record(kind, record.clone()))
    }

    fn judge_overrun(&self, question: &mut Question, lane: usize, record: Arc<Record>) -> Result<(), Fault> {
        let follows = |next: Arc<Record>| next.residence == Residence::Mapped && next.state.lock().live;
        // Mappings that lie side by side make one buffer.
        if record.residence == Residence::Mapped
            && self.launch.checker.ledger.holding(record.range.end).is_some_and(follows)
        {
            question.open &= !(1 << lane);
            return Ok(());
        }
        Err(Fault::Record(Kind::OutOfBounds, record))
    }

    /// Tells the trail and the launch's operation what the lanes do.
    fn follow(&mut self, question: &mut Question, taken: u64, place: Place) {
        let (site, launch) = (question.site, &self.launch);
        if launch.budget.covers(site) {
            let accesses = lanes(taken).map(|lane| (lane, question.access(lane)));
            let spans = self.trail.record(site, place, question.context.wave, accesses, &question.values);
            launch.budget.spend(site, spans);
            question.vouched = None;
        }
        let Some(operation) = &launch.operation else { return };
        let writes = site.action.writes();
        // Before gfx942 a flag is set with a plain store, and mostly by one thread.
        let signals = site.is(Mark::Signals) || writes && taken.is_power_of_two() && site.bytes <= 8;
        let acquires = site.is(Mark::Acquires);
        let uses =
            [(Use::Write, writes), (Use::Signal, signals), (Use::Poll, acquires && !writes), (Use::Acquire, acquires)];
        for (how, _) in uses.into_iter().filter(|&(how, holds)| holds && self.told.insert((place.serial, how))) {
            launch.checker.note_use(operation, place, how);
        }
    }

    /// The lanes whose atomic operation would do nothing on a card.
    fn lost_lanes(&self, question: &Question, taken: u64, record: &Record, state: &State) -> u64 {
        let (site, device) = (question.site, &self.launch.checker.devices[self.launch.device]);
        // Managed memory stays with the host unless the device can fault it in.
        let is_remote = record.residence == Residence::Pinned
            || record.residence == Residence::Managed && !device.reaches_pageable_memory;
        let may_be_lost = site.is(Mark::Float) && device.loses_float_atomics
            || site.is(Mark::BeyondPcie) && device.loses_atomics_over_pcie && is_remote;
        let is_fine = |&lane: &usize| state.fine_grained.run_at(question.access(lane).start).is_some();
        lanes(if may_be_lost { taken } else { 0 }).filter(is_fine).fold(0, |all, lane| all | 1 << lane)
    }

    fn report_lost(&self, question: &mut Question, lost: u64, record: &Record) {
        let Some(lane) = lanes(lost).next() else { return };
        question.vouched = None;
        self.report(question.context, Kind::LostAtomic, question.site.origin, lost, || {
            let (access, is_float) = (question.access(lane), question.site.is(Mark::Float));
            let what = if is_float { "on floats" } else { "that PCIe lacks" };
            let message = format!(
                "an atomic instruction {what} does nothing in fine-grained memory on this card: at {:#x}, {}",
                access.start,
                record.locate(&access)
            );
            let remedy = match record.residence {
                Residence::Managed => "advise hipMemAdviseSetCoarseGrain",
                Residence::Pinned => "allocate with hipHostMallocNonCoherent",
                _ => "allocate with hipMalloc",
            };
            Finding::new(Kind::LostAtomic, message, record.history())
                .hint(format!("{remedy}, or loop around atomicCAS"))
        });
    }

    fn reaches(&self, record: &Record, state: &State, site: Site) -> bool {
        let device = self.launch.device;
        let by_residence = match record.residence {
            Residence::Device(owner) => owner == device || self.launch.checker.peers.read().contains(&(device, owner)),
            // HIP shows host memory to every device, and HSA only to those that it is asked to.
            Residence::Pinned => state.grant.is_none(),
            residence => residence != Residence::Mapped,
        };
        by_residence || state.grant.as_ref().is_some_and(|grant| grant(device, site.action.writes()))
    }

    /// Says which bytes were never written, and notes those that now are.
    fn track(&self, question: &mut Question, taken: u64, record: &Record, state: &mut State) {
        let (action, written) = (question.site.action, &mut state.written);
        let mut run = 0..0;
        for lane in lanes(taken).filter(|_| action != Action::Write) {
            let access = question.access(lane);
            if !run.contains(&access.start) {
                run = written.run_at(access.start).unwrap_or(0..0);
            }
            let gaps = if access.end <= run.end {
                Vec::new()
            } else {
                written.gaps(access.start..access.end.min(record.range.end))
            };
            // Fresh memory is zero, so anything else was put there by the host, through its own pointer.
            if gaps.iter().all(|gap| self.launch.checker.memory().is_zero(gap.clone())) {
                for byte in gaps.into_iter().flatten().map(|address| (address - access.start) as usize) {
                    question.context.data[byte / 4][lane] |= 0xff << (8 * (byte % 4));
                }
            }
        }
        if action.writes() {
            let mut accesses = lanes(taken).map(|lane| question.access(lane)).peekable();
            while let Some(mut joined) = accesses.next() {
                while let Some(next) = accesses.next_if(|next| next.start == joined.end) {
                    joined.end = next.end;
                }
                written.insert(joined.start..joined.end.min(record.range.end));
            }
        }
        question.vouched = lanes(taken).next().and_then(|lane| written.run_at(question.access(lane).start));
    }

    fn describe(&self, site: Site, access: &Range<Address>, fault: &Fault) -> Finding {
        let (address, device, size) = (access.start, self.launch.device, access.end - access.start);
        let place = match fault {
            Fault::Segment(name, segment) => {
                let (offset, segment_name) =
                    (i64::from(address as i32), format!("the {} of {name} memory", bytes(*segment)));
                match u64::try_from(offset) {
                    Ok(offset) => {
                        format!("at offset {}, {} past {segment_name}", grouped(offset), bytes(offset + size - segment))
                    }
                    Err(_) => format!("{} before {segment_name}", bytes(offset.unsigned_abs())),
                }
            }
            Fault::Record(Kind::Unreachable, record) => {
                let owner = if let Residence::Device(owner) = record.residence {
                    format!(" on device {owner}")
                } else {
                    String::new()
                };
                format!(
                    "at {address:#x}, {}{owner}, to which device {device} has no such access",
                    record.locate(access)
                )
            }
            Fault::Record(_, record) => format!("at {address:#x}, {}", record.locate(access)),
            Fault::Null => format!("at {address:#x}, through a null pointer"),
            Fault::Pageable => format!("at {address:#x}, in plain host memory, which device {device} cannot reach"),
            Fault::Wild => format!("at {address:#x}, which is in no allocation"),
        };
        let history = if let Fault::Record(_, record) = fault { record.history() } else { Vec::new() };
        Finding::new(fault.kind(), format!("{} of {} {place}", noun(site), bytes(size)), history)
    }
}

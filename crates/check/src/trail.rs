//! Which waves used which bytes of global memory.
//!
//! A trail is cut short when its budget is spent. That can hide a race, and never makes one up.

use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use anygpu_translate::abi::{Context, MOST_WAVES};
use anygpu_translate::ir::{Action, Mark, Site};

use crate::Address;
use crate::ledger::Place;

/// How many more spans a launch may leave.
pub struct Budget {
    whole: i64,
    reads: AtomicI64,
    writes: AtomicI64,
}

impl Budget {
    pub fn new(spans: i64) -> Self {
        Self { whole: spans, reads: spans.into(), writes: spans.into() }
    }

    /// A read is judged by the wave's own writes too, so it needs those.
    pub fn covers(&self, site: Site) -> bool {
        let has = |left: &AtomicI64| left.load(Relaxed) > 0;
        has(&self.writes) && (site.action.writes() || has(&self.reads) && !site.is(Mark::Atomic))
    }

    pub fn spend(&self, site: Site, spans: usize) {
        if site.action.writes() { &self.writes } else { &self.reads }.fetch_sub(spans as i64, Relaxed);
    }

    pub fn spent(&self) -> i64 {
        2 * self.whole - self.reads.load(Relaxed) - self.writes.load(Relaxed)
    }
}

/// An access by neighbouring lanes to neighbouring elements, or all to the same one.
pub struct Span {
    pub bytes: Range<Address>,
    pub place: Place,
    pub site: Site,
    /// An index into the trail's workgroups.
    pub group: u32,
    /// How many barriers that had passed.
    pub phase: u32,
    pub wave: u8,
    lanes: Range<u8>,
    element: u8,
    /// For a write, where the trail has the first word of each lane's value.
    values: u32,
}

impl Span {
    fn is_broadcast(&self) -> bool {
        self.bytes.end - self.bytes.start == u64::from(self.element)
    }

    /// Says whether it took the next lane's access.
    fn extend(&mut self, lane: u8, access: &Range<Address>) -> bool {
        let continues = access.start == self.bytes.end && (self.lanes.len() == 1 || !self.is_broadcast());
        let fits = lane == self.lanes.end && access.end - access.start == u64::from(self.element);
        let takes = fits && (continues || *access == self.bytes);
        if takes {
            (self.bytes.end, self.lanes.end) = (access.end, lane + 1);
        }
        takes
    }

    /// Drops the lanes at either end that are not in the mask, and says whether any are left.
    fn trim(&mut self, mask: u64) -> bool {
        let kept = mask & u64::MAX >> (64 - self.lanes.len()) << self.lanes.start;
        if kept == 0 {
            return false;
        }
        let lanes = kept.trailing_zeros() as u8..kept.ilog2() as u8 + 1;
        if !self.is_broadcast() {
            let address = |lane: u8| self.bytes.start + u64::from(lane - self.lanes.start) * u64::from(self.element);
            self.bytes = address(lanes.start)..address(lanes.end);
        }
        self.lanes = lanes;
        true
    }

    /// Counting from its first lane, the last that uses a byte.
    fn lane_at(&self, address: Address) -> usize {
        let element = (address - self.bytes.start) / u64::from(self.element);
        if self.is_broadcast() { self.lanes.len() - 1 } else { element as usize }
    }

    /// Where its elements start.
    pub fn elements(&self) -> impl Iterator<Item = Address> {
        self.bytes.clone().step_by(self.element.into())
    }
}

struct Group {
    id: [u32; 3],
    size: [u32; 3],
    wave_size: u32,
}

/// A wave's spans are in the order in which it made them.
#[derive(Default)]
pub struct Trail {
    pub spans: Vec<Span>,
    values: Vec<u32>,
    groups: Vec<Group>,
    phase: u32,
}

impl Trail {
    /// Takes each lane's access, and gives the number of new spans. `values` is what the lanes of a write store.
    pub fn record(
        &mut self,
        site: Site,
        place: Place,
        wave: u32,
        accesses: impl Iterator<Item = (usize, Range<Address>)>,
        values: &[u32; 64],
    ) -> usize {
        let before = self.spans.len();
        let unused = 4 * u64::from(u8::BITS - site.unused_words.leading_zeros());
        for (lane, access) in accesses {
            let bytes = access.start + unused..access.end;
            if bytes.is_empty() {
                continue;
            }
            if !self.spans[before..].last_mut().is_some_and(|open| open.extend(lane as u8, &bytes)) {
                self.spans.push(Span {
                    element: (bytes.end - bytes.start) as u8,
                    bytes,
                    place,
                    site,
                    group: 0,
                    phase: self.phase,
                    wave: wave as u8,
                    lanes: lane as u8..lane as u8 + 1,
                    values: self.values.len() as u32,
                });
            }
            if site.action == Action::Write {
                self.values.push(values[lane]);
            }
        }
        self.spans.len() - before
    }

    pub fn pass_barrier(&mut self) {
        self.phase = self.phase.wrapping_add(1);
    }

    /// Takes the trail of a workgroup that has ended.
    ///
    /// Spare lanes often read what others own, and drop it. So a read counts only if its lane writes something later.
    pub fn absorb(&mut self, own: &mut Self, context: &Context) {
        let (mut writers, first) = ([0_u64; MOST_WAVES], self.spans.len());
        for mut span in own.spans.drain(..).rev() {
            let writers = &mut writers[usize::from(span.wave)];
            let counts = match span.site.action {
                Action::ScalarRead => *writers != 0,
                Action::Read => span.trim(*writers),
                _ => {
                    *writers |= u64::MAX >> (64 - span.lanes.len()) << span.lanes.start;
                    true
                }
            };
            if counts {
                let (group, values) = (self.groups.len() as u32, span.values + self.values.len() as u32);
                self.spans.push(Span { group, values, ..span });
            }
        }
        self.spans[first..].reverse();
        self.values.append(&mut own.values);
        self.groups.push(Group { id: context.group_id, size: context.group_size, wave_size: context.wave_size });
    }

    /// The first word of the element of a write that starts there, if one does.
    pub fn value_at(&self, write: &Span, address: Address) -> Option<u32> {
        let starts =
            write.bytes.contains(&address) && (address - write.bytes.start).is_multiple_of(write.element.into());
        starts.then(|| self.values[write.values as usize + write.lane_at(address)])
    }

    /// The block and the thread that used a byte.
    pub fn who(&self, span: &Span, address: Address) -> ([u32; 3], [u32; 3]) {
        let Group { id, size, wave_size } = self.groups[span.group as usize];
        let lane = u32::from(span.lanes.start) + if span.is_broadcast() { 0 } else { span.lane_at(address) as u32 };
        (id, thread(u32::from(span.wave) * wave_size + lane, size))
    }
}

/// The indices of the thread with that number in a block of that size.
pub(crate) fn thread(number: u32, [x, y, _]: [u32; 3]) -> [u32; 3] {
    [number % x, number / x % y, number / x / y]
}

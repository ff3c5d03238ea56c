//! Advice about managed memory. It changes no result, but a program can read it back.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    /// By its ordinal.
    Device(usize),
    Host,
}

#[derive(Clone, Copy)]
pub enum Advice {
    ReadMostly(bool),
    Preferred(Option<Location>),
    AccessedBy(Location, bool),
    CoarseGrain(bool),
    Prefetched(Location),
}

/// What holds for every page of a range.
#[derive(Clone, Default)]
pub struct RangeAdvice {
    pub read_mostly: bool,
    pub preferred: Option<Location>,
    pub accessed_by: Vec<Location>,
    /// Unknown where the pages differ.
    pub coarse_grain: Option<bool>,
    pub prefetched: Option<Location>,
}

/// Each entry holds from its page up to the next entry's.
#[derive(Default)]
pub(crate) struct AdviceMap(BTreeMap<u64, RangeAdvice>);

impl AdviceMap {
    fn at(&self, page: u64) -> RangeAdvice {
        let unadvised = || RangeAdvice { coarse_grain: Some(false), ..RangeAdvice::default() };
        self.0.range(..=page).next_back().map_or_else(unadvised, |(_, advice)| advice.clone())
    }

    pub fn apply(&mut self, pages: Range<u64>, advice: Advice) {
        for edge in [pages.start, pages.end] {
            self.0.insert(edge, self.at(edge));
        }
        for (_, held) in self.0.range_mut(pages) {
            match advice {
                Advice::ReadMostly(set) => held.read_mostly = set,
                Advice::Preferred(location) => held.preferred = location,
                Advice::CoarseGrain(set) => held.coarse_grain = Some(set),
                Advice::Prefetched(location) => held.prefetched = Some(location),
                Advice::AccessedBy(location, set) => {
                    held.accessed_by.retain(|&other| other != location);
                    held.accessed_by.extend(set.then_some(location));
                    held.accessed_by.sort();
                }
            }
        }
    }

    pub fn common(&self, pages: Range<u64>) -> RangeAdvice {
        let mut common = self.at(pages.start);
        for (_, other) in self.0.range(pages) {
            common.read_mostly &= other.read_mostly;
            common.preferred.take_if(|location| Some(*location) != other.preferred);
            common.coarse_grain.take_if(|coarse| Some(*coarse) != other.coarse_grain);
            common.prefetched.take_if(|location| Some(*location) != other.prefetched);
            common.accessed_by.retain(|location| other.accessed_by.contains(location));
        }
        common
    }
}

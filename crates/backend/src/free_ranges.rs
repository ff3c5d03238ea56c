//! A best-fit allocator of numbers. It never touches what they stand for.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct FreeRanges {
    length_at: BTreeMap<u64, u64>,
    by_length: BTreeSet<(u64, u64)>,
}

impl FreeRanges {
    /// Takes the start of the smallest range that is long enough.
    pub fn take(&mut self, length: u64) -> Option<u64> {
        let &(found, start) = self.by_length.range((length, 0)..).next()?;
        self.remove(start);
        if found > length {
            self.insert(start + length..start + found);
        }
        Some(start)
    }

    /// Adds a range, joining it to its neighbours.
    pub fn give(&mut self, mut range: Range<u64>) {
        if let Some((&start, &length)) = self.length_at.range(..range.start).next_back()
            && start + length == range.start
        {
            self.remove(start);
            range.start = start;
        }
        range.end += self.remove(range.end);
        self.insert(range);
    }

    pub fn at_least(&self, length: u64) -> impl Iterator<Item = Range<u64>> {
        self.by_length.range((length, 0)..).map(|&(length, start)| start..start + length)
    }

    fn insert(&mut self, range: Range<u64>) {
        self.length_at.insert(range.start, range.end - range.start);
        self.by_length.insert((range.end - range.start, range.start));
    }

    /// Returns the length that was free at `start`.
    fn remove(&mut self, start: u64) -> u64 {
        let length = self.length_at.remove(&start).unwrap_or(0);
        self.by_length.remove(&(length, start));
        length
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_best_fit_and_joins_neighbours() {
        let mut free = FreeRanges::default();
        free.give(0..100);
        assert_eq!([30, 10, 5].map(|length| free.take(length)), [Some(0), Some(30), Some(40)]);
        free.give(0..30);
        assert_eq!(free.take(56), None);
        assert_eq!(free.take(30), Some(0));
        free.give(40..45);
        free.give(0..30);
        free.give(30..40);
        assert_eq!(free.take(100), Some(0));
    }
}

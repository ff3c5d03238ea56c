//! Sets of lanes, as Boolean functions of masks: reduced, ordered binary decision diagrams.

use rustc_hash::FxHashMap;

/// Equal sets have equal numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Set(u32);

pub const NO_LANE: Set = Set(0);
pub const ALL_LANES: Set = Set(1);

/// A mask of which nothing is known. Later ones have higher numbers and are tested first; 0 is none.
pub type Atom = u32;

/// In decisions, counted as a tree. This bounds the cost of every operation.
const LARGEST: u32 = 1024;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Decision {
    atom: Atom,
    on: Set,
    off: Set,
}

pub struct Sets {
    /// Each with its size.
    decisions: Vec<(Decision, u32)>,
    known: FxHashMap<Decision, Set>,
    chosen: FxHashMap<[Set; 3], Set>,
}

impl Sets {
    pub fn new() -> Self {
        let decisions = [NO_LANE, ALL_LANES].map(|set| (Decision { atom: 0, on: set, off: set }, 0)).into();
        Self { decisions, known: FxHashMap::default(), chosen: FxHashMap::default() }
    }

    pub fn atom(&mut self, atom: Atom) -> Set {
        self.decide(Decision { atom, on: ALL_LANES, off: NO_LANE })
    }

    pub fn and(&mut self, a: Set, b: Set) -> Set {
        self.choose(a, b, NO_LANE)
    }

    pub fn or(&mut self, a: Set, b: Set) -> Set {
        self.choose(a, ALL_LANES, b)
    }

    pub fn and_not(&mut self, a: Set, b: Set) -> Set {
        self.choose(b, NO_LANE, a)
    }

    pub fn xor(&mut self, a: Set, b: Set) -> Set {
        let opposite = self.and_not(ALL_LANES, b);
        self.choose(a, opposite, b)
    }

    /// The lanes of `yes` within `condition`, and those of `no` outside it.
    pub fn choose(&mut self, condition: Set, yes: Set, no: Set) -> Set {
        let all =
            [condition, if yes == condition { ALL_LANES } else { yes }, if no == condition { NO_LANE } else { no }];
        match all {
            [ALL_LANES, ..] => return yes,
            [NO_LANE, ..] => return no,
            [_, ALL_LANES, NO_LANE] => return condition,
            [_, yes, no] if yes == no => return yes,
            _ if let Some(&known) = self.chosen.get(&all) => return known,
            _ => {}
        }
        let firsts = all.map(|set| self.first(set));
        let atom = firsts.iter().map(|first| first.atom).fold(0, Atom::max);
        let [on, off] = [true, false].map(|is_on| {
            let given = |index: usize| match firsts[index] {
                first if first.atom != atom => all[index],
                first if is_on => first.on,
                first => first.off,
            };
            self.choose(given(0), given(1), given(2))
        });
        let set = self.decide(Decision { atom, on, off });
        self.chosen.insert(all, set);
        set
    }

    /// A superset of the lanes that `set` may have, whatever the atoms from `first` on are.
    pub fn forget(&mut self, set: Set, first: Atom) -> Set {
        self.rewrite(set, first, &|sets, Decision { on, off, .. }| sets.or(on, off))
    }

    /// A superset of `set` with each atom from `first` on replaced.
    pub fn substitute(&mut self, set: Set, first: Atom, replacement: impl Fn(Atom) -> Set) -> Set {
        self.rewrite(set, first, &|sets, Decision { atom, on, off }| sets.choose(replacement(atom), on, off))
    }

    /// `set`, unless it is too intricate to go on with.
    pub fn manageable(&self, set: Set) -> Option<Set> {
        (self.size(set) <= LARGEST).then_some(set)
    }

    fn rewrite(&mut self, set: Set, first: Atom, join: &impl Fn(&mut Self, Decision) -> Set) -> Set {
        let Some(Decision { atom, on, off }) = self.manageable(set).map(|set| self.first(set)) else {
            return ALL_LANES;
        };
        if atom < first {
            return set;
        }
        let [on, off] = [on, off].map(|branch| self.rewrite(branch, first, join));
        let joined = join(self, Decision { atom, on, off });
        self.manageable(joined).unwrap_or(ALL_LANES)
    }

    fn decide(&mut self, decision: Decision) -> Set {
        if decision.on == decision.off {
            return decision.on;
        }
        let size = self.size(decision.on).saturating_add(self.size(decision.off)).saturating_add(1);
        *self.known.entry(decision).or_insert_with(|| {
            self.decisions.push((decision, size));
            Set(self.decisions.len() as u32 - 1)
        })
    }

    fn first(&self, set: Set) -> Decision {
        self.decisions[set.0 as usize].0
    }

    fn size(&self, set: Set) -> u32 {
        self.decisions[set.0 as usize].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Bit `i` says whether the set holds a lane whose atoms 1 to 6 are the bits of `i`.
    fn truth_table(sets: &Sets, set: Set) -> u64 {
        let holds = |lane: u32| {
            let step = |set: &Set| Some(sets.first(*set)).filter(|first| first.atom > 0);
            let next = |first: Decision| if lane >> (first.atom - 1) & 1 == 1 { first.on } else { first.off };
            std::iter::successors(Some(set), |set| step(set).map(next)).last() == Some(ALL_LANES)
        };
        (0..64).map(|lane| u64::from(holds(lane)) << lane).sum()
    }

    #[test]
    fn operations_agree_with_truth_tables() {
        let mut sets = Sets::new();
        let mut pool: Vec<_> = (1..=6).map(|atom| sets.atom(atom)).chain([NO_LANE, ALL_LANES]).collect();
        for round in 0..2000usize {
            let picks = [7, 13, 31].map(|factor| pool[(round * round * factor + factor) % pool.len()]);
            let ([x, y, z], [a, b, c]) = (picks, picks.map(|set| truth_table(&sets, set)));
            // Atom 6 chooses between the halves of a table.
            let on = (a >> 32) * 0x1_0000_0001;
            let off = (a & 0xffff_ffff) * 0x1_0000_0001;
            let (set, expected) = match round % 7 {
                0 => (sets.and(x, y), a & b),
                1 => (sets.or(x, y), a | b),
                2 => (sets.and_not(x, y), a & !b),
                3 => (sets.xor(x, y), a ^ b),
                4 => (sets.choose(x, y, z), a & b | !a & c),
                5 => (sets.forget(x, 6), on | off),
                _ => (sets.substitute(x, 6, |_| y), b & on | !b & off),
            };
            assert_eq!(truth_table(&sets, set), expected, "round {round}");
            pool.extend((!pool.contains(&set)).then_some(set));
        }
        let distinct: rustc_hash::FxHashSet<_> = pool.iter().map(|&set| truth_table(&sets, set)).collect();
        assert!(pool.len() > 100 && distinct.len() == pool.len());
    }
}

//! Spreads a pair of stores over the banks of shared memory, by letting half of the lanes make the second one first.
//!
//! Code that transposes a tile writes down a column. Many lanes then meet in one bank, which serves them in turn.

use super::samples::Samples;
use super::stores::{Replacement, in_order, replace_stores, stored_words};
use crate::ir::{Access, Function, Op, Space, Value};
use crate::passes::rebuild::Rebuilder;

const THREADS: usize = 32;
/// What the banks take in one turn.
const BYTES_PER_TURN: usize = 128;
/// Counted in selects.
pub const TURN_COST: usize = 4;

/// The two stores of one guest instruction, such as `ds_write2_b32`. They never overlap.
struct Pair {
    stores: [Value; 2],
    access: Access,
    base: Value,
    /// What each store adds to the base. They differ by a bit that it never has.
    offsets: [u64; 2],
}

/// A pair, and the bit of a lane's number that makes it change their order.
struct Swap(Pair, usize);

pub fn spread_over_banks(function: Function) -> Function {
    let mut pairs = Vec::new();
    for block in &function.blocks {
        let values = in_order(&function, block);
        let instructions = values.chunk_by(|&a, &b| function[a].origin == function[b].origin);
        pairs.extend(instructions.filter_map(|values| Pair::of(&function, values.try_into().ok()?)));
    }
    let samples = Samples::new(&function, pairs.iter().map(|pair| pair.base).collect());
    let swap = |pair: Pair| pair.best_lane_bit(samples.of(pair.base)?).map(|bit| Swap(pair, bit));
    let swaps: Vec<_> = pairs.into_iter().filter_map(swap).collect();
    replace_stores(function, &swaps)
}

impl Pair {
    fn of(function: &Function, stores: [Value; 2]) -> Option<Self> {
        let [first, second] = stores.map(|store| &function[store]);
        let Op::Store(access @ Access { space: Space::Shared, bytes: 4 | 8, .. }) = first.op else { return None };
        if second.op != first.op || second.args[0] != first.args[0] {
            return None;
        }
        let [(base, offset), (other_base, other_offset)] =
            [first, second].map(|store| function.split_constant(store.args[1]));
        let (distance, possible_bits) = (offset.abs_diff(other_offset), function[base].possible_bits);
        let are_apart = distance.is_power_of_two() && possible_bits & distance == 0;
        let are_aligned = (possible_bits | distance).is_multiple_of(access.bytes.into());
        let pair = Self { stores, access, base, offsets: [offset, other_offset] };
        (base == other_base && are_apart && are_aligned).then_some(pair)
    }

    /// `None` unless the turns that it saves are worth its selects.
    fn best_lane_bit(&self, bases: &[u64]) -> Option<usize> {
        let cost = |&bit: &usize| {
            let addresses = |store| std::array::from_fn(|lane| bases[lane] + self.offset(store, lane & bit != 0));
            let selects = if bit == 0 { 0 } else { 2 * self.access.words() };
            let turns: usize = [0, 1].iter().map(|&store| turns(&addresses(store), self.access.bytes.into())).sum();
            selects + TURN_COST * turns
        };
        [0, 1, 2, 4, 8, 16].into_iter().min_by_key(cost).filter(|&bit| bit != 0)
    }

    fn offset(&self, store: usize, swaps: bool) -> u64 {
        self.offsets[store ^ usize::from(swaps)]
    }
}

impl Replacement for Swap {
    fn stores(&self) -> &[Value] {
        &self.0.stores
    }

    fn build(&self, r: &Rebuilder) {
        let Self(pair, bit) = self;
        let swaps = |lane: u32| lane as usize & bit != 0;
        let (mask, words) = (r.args(pair.stores[0])[0], pair.stores.map(|store| stored_words(r, store)));
        let lower = pair.offsets[0].min(pair.offsets[1]);
        for store in [0, 1] {
            let further = r.per_lane(|lane| (pair.offset(store, swaps(lane)) - lower) as u32);
            let address = r.add(r.or(r.get(pair.base), further), lower as i64);
            let choose = |(&own, &other)| r.select(r.lanes_where(swaps), other, own);
            let data = words[store].iter().zip(&words[1 - store]).map(choose);
            r.effect(Op::Store(pair.access), &[mask, address].into_iter().chain(data).collect::<Vec<_>>());
        }
    }
}

/// How many turns the banks take for a warp's access. As many threads go together as could fill them.
pub fn turns(addresses: &[u64; THREADS], bytes: usize) -> usize {
    let slots = BYTES_PER_TURN / bytes;
    let deepest = |together: &[u64]| {
        let mut pieces: Vec<_> = together.iter().map(|&address| address as usize / bytes).collect();
        pieces.sort_unstable();
        pieces.dedup();
        (0..slots).map(|slot| pieces.iter().filter(|&piece| piece % slots == slot).count()).max().unwrap_or(0)
    };
    addresses.chunks(slots).map(deepest).sum()
}

//! Joins small stores to global memory into one that writes whole sectors. The card's cache takes as long for a part.
//!
//! Matrix instructions deal a row's elements out to two lanes in turn, so that each store of a result touches many
//! sectors and fills none. The two lanes exchange elements, and each writes half of the sector at once.
//!
//! The pattern is tested when the stores are made. Unless all active lanes follow it, they are made as they were.

use super::samples::Samples;
use super::stores::{Replacement, in_order, replace_stores, stored_words};
use crate::ir::{Access, Builder, Function, Op, Space, Value};
use crate::passes::rebuild::Rebuilder;

const SECTOR_BYTES: u8 = 32;
/// What each of the two lanes writes.
const JOINED: Access = Access { space: Space::Global, bytes: SECTOR_BYTES / 2, coherent: false, has_room: false };

/// Stores that follow each other, and with which each two lanes seem to fill a sector.
struct Group {
    /// In the guest's order, and in that of their addresses.
    stores: Vec<Value>,
    ascending: Vec<Value>,
    access: Access,
    /// The bit in which the two lanes' numbers differ. The lane that has it writes just after the other.
    partner_bit: u32,
}

pub fn fill_sectors(function: Function) -> Function {
    let groups = groups(&function);
    replace_stores(function, &groups)
}

fn groups(function: &Function) -> Vec<Group> {
    let mut runs = Vec::new();
    for block in &function.blocks {
        for run in in_order(function, block).chunk_by(|&a, &b| function[a].op == function[b].op) {
            if let Op::Store(access @ Access { space: Space::Global, bytes: 2 | 4 | 8, coherent: false, .. }) =
                function[run[0]].op
                && run.len() >= stores_per_group(access)
            {
                runs.push((access, run.to_vec()));
            }
        }
    }
    let addresses = runs.iter().flat_map(|run| &run.1).map(|&store| function[store].args[1]);
    let (samples, mut groups) = (Samples::new(function, addresses.collect()), Vec::new());
    for (access, run) in runs {
        let mut rest = run.as_slice();
        while let Some(stores) = rest.get(..stores_per_group(access)) {
            let group = Group::of(function, &samples, stores, access);
            rest = &rest[if group.is_some() { stores.len() } else { 1 }..];
            groups.extend(group);
        }
    }
    groups
}

fn stores_per_group(access: Access) -> usize {
    usize::from(JOINED.bytes / access.bytes)
}

/// Where it can, it compares the bytes that the room was counted from, for which the card has a shorter way.
fn has_room(b: &Builder, room: Value, access: Access) -> Value {
    match b.operands(room, Op::LShr) {
        Some([left, shift]) if b.known(shift) == Some(2) => b.uge(left, i64::from(access.bytes)),
        _ => b.uge(room, access.words() as i64),
    }
}

impl Group {
    fn of(function: &Function, samples: &Samples, stores: &[Value], access: Access) -> Option<Self> {
        let with_addresses = |&store: &Value| Some((store, samples.of(function[store].args[1])?));
        let mut sampled: Vec<_> = stores.iter().map(with_addresses).collect::<Option<_>>()?;
        sampled.sort_by_key(|(_, addresses)| addresses[0]);
        let (lowest, bytes) = (sampled[0].1, u64::from(access.bytes));
        let is_partner_bit = |&bit: &usize| {
            let expected = |index: u64, lane: usize| {
                lowest[lane & !bit].wrapping_add(bytes * (2 * index + u64::from(lane & bit != 0)))
            };
            let conforms = |(index, addresses): (u64, &[u64])| {
                addresses.iter().enumerate().all(|(lane, &address)| address == expected(index, lane))
            };
            (0..).zip(sampled.iter().map(|store| store.1)).all(conforms)
        };
        let partner_bit = (0..function.wave_size.ilog2()).map(|bit| 1 << bit).find(is_partner_bit)? as u32;
        let ascending = sampled.iter().map(|store| store.0).collect();
        Some(Self { stores: stores.to_vec(), ascending, access, partner_bit })
    }

    fn partners(&self, b: &Builder, word: Value) -> Value {
        b.permute(word, b.per_lane(|lane| lane ^ self.partner_bit))
    }

    /// Whether a lane and its partner write all of one sector, in the expected order. Two pairs that do so write the
    /// same bytes only with the same store, so that joining them loses no order.
    fn fills(&self, r: &Rebuilder, sector: Value) -> Value {
        let first_address = r.args(self.ascending[0])[1];
        let mut fills = r.eq(r.and(r.low(sector), i64::from(SECTOR_BYTES) - 1), 0);
        for word in [r.low(sector), r.high(sector)] {
            fills = r.and(fills, r.eq(word, self.partners(r, word)));
        }
        for (&store, offset) in self.ascending.iter().zip((0..).step_by(2 * usize::from(self.access.bytes))) {
            let args = r.args(store);
            fills = r.and(fills, r.and(args[0], r.eq(args[1], r.add(first_address, offset as i64))));
            if self.access.has_room {
                fills = r.and(fills, has_room(r, args[args.len() - 1], self.access));
            }
        }
        r.and(fills, r.ne(self.partners(r, r.one_if(fills)), 0))
    }

    /// The words of its first half in the first lane, and of its second in the second.
    fn half_of_sector(&self, r: &Rebuilder, is_second: Value) -> Vec<Value> {
        let two_halves = |low: Value, high: Value| r.or(r.and(low, 0xffff), r.shl(high, 16));
        let mut own: Vec<_> = self.ascending.iter().flat_map(|&store| stored_words(r, store)).collect();
        if self.access.bytes == 2 {
            own = own.chunks(2).map(|halves| two_halves(halves[0], halves[1])).collect();
        }
        // Of the elements in this lane's half of the sector: those that the first lane had, and the second.
        let exchange = |at: usize| {
            let (early, late) = (own[at], own[at + 2]);
            let received = self.partners(r, r.select(is_second, early, late));
            (r.select(is_second, received, early), r.select(is_second, late, received))
        };
        let pairs = [exchange(0), exchange(1)];
        match self.access.bytes {
            2 => {
                pairs.iter().flat_map(|&(a, b)| [two_halves(a, b), two_halves(r.lshr(a, 16), r.lshr(b, 16))]).collect()
            }
            4 => pairs.iter().flat_map(|&(a, b)| [a, b]).collect(),
            _ => vec![pairs[0].0, pairs[1].0, pairs[0].1, pairs[1].1],
        }
    }
}

impl Replacement for Group {
    fn stores(&self) -> &[Value] {
        &self.stores
    }

    fn build(&self, r: &Rebuilder) {
        let is_second = r.lanes_where(|lane| lane & self.partner_bit != 0);
        let first_address = r.args(self.ascending[0])[1];
        let if_second = |bytes: u8| r.zero_extend(r.select(is_second, r.word(bytes.into()), 0));
        let sector = r.sub(first_address, if_second(self.access.bytes));

        let fills = self.fills(r, sector);
        let is_active = self.stores.iter().fold(r.boolean(false), |any, &store| r.or(any, r.args(store)[0]));
        let goes_apart = r.any(r.and_not(is_active, fills));
        // With nothing between the old stores, one branch can pass them all.
        let masks: Vec<_> = self.stores.iter().map(|&store| r.and(r.args(store)[0], goes_apart)).collect();
        for (&store, mask) in self.stores.iter().zip(masks) {
            r.effect(Op::Store(self.access), &[&[mask], &r.args(store)[1..]].concat());
        }

        let evidently_aligned = r.and(sector, -i64::from(SECTOR_BYTES));
        let (mask, address) = (r.and_not(fills, goes_apart), r.or(evidently_aligned, if_second(JOINED.bytes)));
        r.effect(Op::Store(JOINED), &[vec![mask, address], self.half_of_sector(r, is_second)].concat());
    }
}

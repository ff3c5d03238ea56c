//! Groups the sums of a matrix product, as a kernel spells it out in multiply-adds, into *tiles* that fit the registers.
//!
//! A GPU keeps dozens of sums in registers, and adds one term to each in turn. Done in that order, each term would cost
//! the CPU a load and a store of its sum. So a tile takes a few sums through all their terms, and it chooses sums that
//! share their factors.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Function, Value};

/// In operations.
const SHORTEST_CHAIN: usize = 4;
const LONGEST_CHAIN: usize = 48;
/// With fewer, a value is a step of one chain and not a factor of several.
const USERS_OF_A_FACTOR: usize = 3;

pub struct Tiling {
    /// The values that are in no tile. None depends on one that is.
    pub others: Vec<Value>,
    pub tiles: Vec<Vec<Value>>,
}

/// Operations that depend on each other, but on no other chain's.
struct Chain {
    values: Vec<Value>,
    inputs: FxHashSet<Value>,
}

/// `values` are in order, and cross no lanes. `None` unless most of them form chains that share their inputs.
pub fn tile(function: &Function, values: &[Value], chains_per_tile: usize) -> Option<Tiling> {
    let mut chains = chains(function, values);
    let work: usize = chains.iter().map(|chain| chain.values.len()).sum();
    let inputs: FxHashSet<_> = chains.iter().flat_map(|chain| &chain.inputs).collect();
    if chains.len() < chains_per_tile || 2 * work < values.len() || 4 * inputs.len() > 3 * work {
        return None;
    }
    let (mut tile_of, mut count) = (FxHashMap::default(), 0);
    while !chains.is_empty() {
        tile_of.extend(take_tile(&mut chains, chains_per_tile).into_iter().map(|value| (value, count)));
        count += 1;
    }
    let mut tiling = Tiling { others: Vec::new(), tiles: vec![Vec::new(); count] };
    for value in values {
        tile_of.get(value).map_or(&mut tiling.others, |&tile| &mut tiling.tiles[tile]).push(*value);
    }
    Some(tiling)
}

fn chains(function: &Function, values: &[Value]) -> Vec<Chain> {
    let mut users: FxHashMap<Value, Vec<Value>> = values.iter().map(|&value| (value, Vec::new())).collect();
    for &value in values {
        for arg in &function[value].args {
            users.entry(*arg).and_modify(|users| users.push(value));
        }
    }
    let mut unplaced: FxHashSet<Value> = FxHashSet::default();
    for value in values.iter().rev() {
        let users = &users[value];
        if users.len() < USERS_OF_A_FACTOR && users.iter().all(|user| unplaced.contains(user)) {
            unplaced.insert(*value);
        }
    }
    let mut chains = Vec::new();
    for first in values {
        let mut members: Vec<_> = unplaced.take(first).into_iter().collect();
        let mut visited = 0;
        while let Some(&member) = members.get(visited) {
            members.extend(function[member].args.iter().chain(&users[&member]).filter(|next| unplaced.remove(next)));
            visited += 1;
        }
        if (SHORTEST_CHAIN..=LONGEST_CHAIN).contains(&members.len()) {
            let args = members.iter().flat_map(|&member| &function[member].args).copied();
            let inputs = args.filter(|arg| !members.contains(arg) && function.constant(*arg).is_none()).collect();
            chains.push(Chain { values: members, inputs });
        }
    }
    chains
}

/// Starts from the first chain. An input that the tile uses little counts for more, which keeps the tile square.
fn take_tile(chains: &mut Vec<Chain>, size: usize) -> Vec<Value> {
    let (mut values, mut uses) = (Vec::new(), FxHashMap::<Value, usize>::default());
    for _ in 0..size.min(chains.len()) {
        let worth = |index: &usize| {
            let shared = chains[*index].inputs.iter().filter_map(|input| uses.get(input));
            (shared.map(|count| 2 * size - count).sum::<usize>(), Reverse(*index))
        };
        let chain = chains.remove((0..chains.len()).max_by_key(worth).expect("some are left"));
        chain.inputs.iter().for_each(|&input| *uses.entry(input).or_default() += 1);
        values.extend(chain.values);
    }
    values
}

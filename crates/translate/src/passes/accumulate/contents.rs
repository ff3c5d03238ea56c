//! Follows which sums the accumulator has at each point, and so finds where it must be filled and where read.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::products::{Point, Product, Sums};
use crate::ir::{BlockId, Dominators, Function, Op, Value};
use crate::passes::loops::{body, innermost_loops};
use crate::passes::the_same;

#[derive(Default)]
pub struct Transfers {
    pub fills: Vec<(Point, Sums)>,
    pub reads: BTreeMap<Point, Sums>,
    /// For a sum and a block that needs it as a value, the read that gives it.
    pub read_for: FxHashMap<(Value, BlockId), Point>,
    /// The steps and phis whose work the accumulator takes over.
    pub replaced: FxHashSet<Value>,
}

impl Transfers {
    pub fn points(&self) -> impl Iterator<Item = Point> {
        self.fills.iter().map(|fill| fill.0).chain(self.reads.keys().copied())
    }
}

/// `None` if one accumulator cannot serve. A block that leads to phis has no other successor.
pub fn transfers(function: &Function, products: &[Product]) -> Option<Transfers> {
    let phis = carrying_phis(function, products)?;
    let mut transfers = Transfers::default();
    transfers.replaced.extend(products.iter().flat_map(|product| &product.steps));
    transfers.replaced.extend(phis.values().flat_map(|sums| &sums.values));

    let (mut at_starts, mut at_ends) = (Vec::new(), Vec::<Option<&Sums>>::new());
    for (id, block) in function.blocks.iter().enumerate() {
        let changes =
            |block: &BlockId| phis.contains_key(block) || products.iter().any(|product| product.block == *block);
        let incoming = || {
            let ways_in = block.preds.iter().filter(|&&pred| pred < id).map(|&pred| at_ends[pred]);
            the_same(ways_in).flatten().filter(|_| survives_loop(function, id, changes))
        };
        let mut held = phis.get(&id).or_else(incoming);
        at_starts.push(held);
        for product in products.iter().filter(|product| product.block == id) {
            if held != Some(&product.before) {
                transfers.fills.push((Point { block: id, index: product.index }, product.before.clone()));
            }
            held = Some(&product.after);
        }
        at_ends.push(held);
    }
    for (&id, sums) in &phis {
        for (edge, &pred) in function.blocks[id].preds.iter().enumerate() {
            let incoming = on_edge(function, sums, edge);
            if at_ends[pred] != Some(&incoming) {
                transfers.fills.push((Point { block: pred, index: function.blocks[pred].insts.len() }, incoming));
            }
        }
    }

    let made = products.iter().map(|product| (product.end(), &product.after));
    let carried = phis.iter().map(|(&id, sums)| (start_of(function, id), sums));
    place_reads(function, made.chain(carried).collect(), &at_starts, &mut transfers);
    Some(transfers)
}

/// Whether what comes round to `head` is what came into it. `changes` tells the blocks that give the accumulator other sums.
fn survives_loop(function: &Function, head: BlockId, changes: impl Fn(&BlockId) -> bool) -> bool {
    let body = body(function, head);
    let is_way_in = |&id: &BlockId| id != head && function.blocks[id].preds.iter().any(|pred| !body.contains(pred));
    !body.iter().any(|id| changes(id) || is_way_in(id))
}

/// For each block, the phis that bring a product its sums.
fn carrying_phis(function: &Function, products: &[Product]) -> Option<BTreeMap<BlockId, Sums>> {
    let mut phis = BTreeMap::new();
    let mut to_visit: Vec<_> = products.iter().map(|product| product.before.clone()).collect();
    while let Some(sums) = to_visit.pop() {
        let blocks = sums.values.iter().map(|&value| (function[value].op == Op::Phi).then_some(function[value].block));
        let Some(block) = the_same(blocks).flatten() else { continue };
        match phis.get(&block) {
            Some(known) if *known == sums => {}
            Some(_) => return None,
            None => {
                to_visit.extend((0..function.blocks[block].preds.len()).map(|edge| on_edge(function, &sums, edge)));
                phis.insert(block, sums);
            }
        }
    }
    Some(phis)
}

fn on_edge(function: &Function, phis: &Sums, edge: usize) -> Sums {
    let values = phis.values.iter().map(|&phi| function[phi].args[edge]).collect();
    Sums { values, arrangement: phis.arrangement.clone() }
}

fn start_of(function: &Function, block: BlockId) -> Point {
    Point { block, index: function.phis(block).count() }
}

/// Each operand: its user, its index, and the block in which it is needed.
pub fn uses(function: &Function) -> Vec<(Value, usize, BlockId)> {
    let mut uses = Vec::new();
    for (id, block) in function.blocks.iter().enumerate() {
        for &user in &block.insts {
            let needed_in = |index| if function[user].op == Op::Phi { block.preds[index] } else { id };
            uses.extend((0..function[user].args.len()).map(|index| (user, index, needed_in(index))));
        }
    }
    uses
}

/// Sums are read as soon as they are `made`, or if they are needed only after their loop, on leaving it.
fn place_reads(function: &Function, made: Vec<(Point, &Sums)>, at_starts: &[Option<&Sums>], transfers: &mut Transfers) {
    let (dominators, loops) = (Dominators::new(&function.blocks), innermost_loops(function));
    let others = uses(function).into_iter().filter(|(user, ..)| !transfers.replaced.contains(user));
    let mut needs: Vec<_> = others.map(|(user, index, block)| (function[user].args[index], block)).collect();
    for (point, sums) in &transfers.fills {
        needs.extend(sums.values.iter().map(|&value| (value, point.block)));
    }
    for (made_at, sums) in made {
        let own_loop = loops[made_at.block].map(|head| body(function, head)).unwrap_or_default();
        let members: FxHashSet<_> = sums.values.iter().collect();
        for &(value, needed_in) in needs.iter().filter(|need| members.contains(&need.0)) {
            let way_back = std::iter::successors(Some(needed_in), |&id| (id != 0).then(|| dominators.parent(id)));
            let exit = way_back.take_while(|id| !own_loop.is_empty() && !own_loop.contains(id)).last();
            let exit = exit.filter(|&exit| at_starts[exit] == Some(sums));
            let point = exit.map_or(made_at, |exit| start_of(function, exit));
            transfers.reads.entry(point).or_insert_with(|| sums.clone());
            transfers.read_for.insert((value, needed_in), point);
        }
    }
}

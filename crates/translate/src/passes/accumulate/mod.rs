//! Keeps the sums of a tiled matrix product in the wave's [accumulator](crate::ir::Accumulation).
//!
//! A GPU gives each lane a few sums of a tile, and shuffling the factors into those lanes costs the CPU about as much as
//! multiplying them. In the order of their factors in shared memory, the sums need no shuffle at all. They are put in
//! that order before the loop over the tiles, and back after it.
//!
//! ```text
//! factors    finds the values that shared memory still holds, and where
//! widening   gives packed ones places in a copy
//! grid       sorts sums into rows and columns by those places
//! products   finds the multiply-adds and matrix instructions that form such grids
//! contents   follows which sums the accumulator has, and so where it must be filled and read
//! ```

mod contents;
mod factors;
mod grid;
mod products;
mod widening;

use rustc_hash::FxHashMap;

use super::loops::{body, innermost_loops};
use super::prune::{reorder_blocks, split_edge};
use super::sink::move_values;
use super::the_same;
use crate::ir::{Accumulation, BlockId, Function, Inst, Op, Space, Value, Width};
use contents::Transfers;
use products::{Point, Product, Sums};

/// In multiply-adds. A smaller product is as fast in lanes.
const LEAST_WORK: usize = 2048;

/// `None` if it would not pay. `original` has no dead values, and has all its suspensions.
/// `waves` is the most that a workgroup has.
pub fn accumulate(original: &Function, waves: usize) -> Option<Function> {
    let reads_shared = |inst: &Inst| matches!(inst.op, Op::Load(access) if access.space == Space::Shared);
    let multiplies = |inst: &Inst| matches!(inst.op, Op::Fma | Op::Matrix(_));
    if !original.insts.iter().any(reads_shared) || !original.insts.iter().any(multiplies) {
        return None;
    }
    let mut function = original.clone();
    split_edges_to_phis(&mut function);
    split_doubles_late(&mut function);
    let products = products::find(&function, waves);
    let transfers = contents::transfers(&function, &products)?;
    if !pays(&function, &products, &transfers) {
        return None;
    }
    rewrite(&mut function, &products, &transfers);
    Some(function)
}

/// Makes room on each edge for what only that edge needs.
fn split_edges_to_phis(function: &mut Function) {
    for id in 0..function.blocks.len() {
        for (edge, pred) in function.blocks[id].preds.clone().into_iter().enumerate() {
            if function.phis(id).next().is_some() && function.blocks[pred].exit.successors().len() > 1 {
                split_edge(function, id, edge);
            }
        }
    }
    reorder_blocks(function);
}

/// A double that is needed as two words after its loop is otherwise split on every turn.
fn split_doubles_late(function: &mut Function) {
    let mut needed_in = FxHashMap::<Value, Vec<BlockId>>::default();
    for (user, index, block) in contents::uses(function) {
        let used = function[user].args[index];
        if matches!(function[used].op, Op::Low | Op::High) && function[function[used].args[0]].op == Op::Fma {
            needed_in.entry(used).or_default().push(block);
        }
    }
    let mut arrivals = vec![Vec::new(); function.blocks.len()];
    for value in function.ordered() {
        let home = needed_in.remove(&value).and_then(the_same).filter(|&home| home != function[value].block);
        if let Some(home) = home {
            arrivals[home].push(value);
        }
    }
    move_values(function, arrivals);
}

/// Whether the sums stay in the accumulator all through the innermost loops that have products.
fn pays(function: &Function, products: &[Product], transfers: &Transfers) -> bool {
    let loops = innermost_loops(function);
    let mut heads: Vec<_> = products.iter().filter_map(|product| loops[product.block]).collect();
    heads.sort_unstable();
    heads.dedup();
    let pays_in = |&head: &usize| {
        let body = body(function, head);
        let inside = || products.iter().filter(|product| body.contains(&product.block));
        let is_innermost = heads.iter().all(|other| *other == head || !body.contains(other));
        let is_large = inside().map(Product::work).sum::<usize>() >= LEAST_WORK * inside().count();
        !is_innermost || (is_large && transfers.points().all(|point| !body.contains(&point.block)))
    };
    !heads.is_empty() && heads.iter().all(pays_in)
}

/// The old steps and phis are left without uses.
fn rewrite(function: &mut Function, products: &[Product], transfers: &Transfers) {
    let mut arrivals = Arrivals::default();
    // At one point, a read takes what a product left, and comes before a fill for the next.
    for product in products {
        let bases = product.roots.map(|root| root.unwrap_or_else(|| zero(function)));
        let mut addition = step(Accumulation::Add(product.outer.clone()), &bases);
        addition.origin = function[product.steps[0]].origin;
        arrivals.add(function, product.end(), addition);
    }
    let mut read_as = FxHashMap::default();
    for (point, Sums { values, arrangement }) in &transfers.reads {
        let read = arrivals.add(function, *point, step(Accumulation::Read(arrangement.clone()), &[]));
        for (&value, index) in values.iter().zip(0..) {
            let part = Inst { scalar: false, ..Inst::new(Op::Part(index), function[value].width, &[read]) };
            read_as.insert((*point, value), arrivals.add(function, *point, part));
        }
    }
    let source = |value: Value, block| transfers.read_for.get(&(value, block)).map(|&point| read_as[&(point, value)]);
    for (point, Sums { values, arrangement }) in &transfers.fills {
        let sums: Vec<_> = values.iter().map(|&value| source(value, point.block).unwrap_or(value)).collect();
        arrivals.add(function, *point, step(Accumulation::Fill(arrangement.clone()), &sums));
    }
    for (user, index, block) in contents::uses(function) {
        let arg = &mut function.insts[user.index()].args[index];
        *arg = source(*arg, block).filter(|_| !transfers.replaced.contains(&user)).unwrap_or(*arg);
    }
    arrivals.settle(function);
}

fn step(accumulation: Accumulation, args: &[Value]) -> Inst {
    Inst::new(Op::Accumulator(accumulation.into()), Width::Void, args)
}

fn zero(function: &mut Function) -> Value {
    function.append(0, Inst::new(Op::Const(0), Width::B32, &[]))
}

/// New values, which wait so that points keep their meaning.
#[derive(Default)]
struct Arrivals(Vec<(Point, Value)>);

impl Arrivals {
    fn add(&mut self, function: &mut Function, point: Point, inst: Inst) -> Value {
        let value = Value(function.insts.len() as u32);
        function.insts.push(Inst { block: point.block, ..inst });
        self.0.push((point, value));
        value
    }

    fn settle(mut self, function: &mut Function) {
        self.0.sort_by_key(|&(point, _)| point);
        for (point, value) in self.0.into_iter().rev() {
            function.blocks[point.block].insts.insert(point.index, value);
        }
    }
}

//! Writes out the short loops whose turns follow from a thread's place in its workgroup.
//!
//! The GPU's compiler did not know the workgroup's size, nor a tailored kernel's arguments. In each turn by itself, a
//! stride is a constant, and most masks have all their lanes on.

use rustc_hash::{FxHashMap, FxHashSet};

use super::copies::duplicate;
use super::known_waves::fold_known_waves;
use super::merges::strip_merges;
use super::polling::body;
use super::prune::{prune_branches, reorder_blocks};
use super::rebuild::refold;
use super::tables::Tables;
use crate::ir::{Block, BlockId, Dominators, Exit, Function, Inst, Op, Value, Width};

const MOST_TURNS: usize = 16;
/// In operations: what one loop may become, and what all may add.
const LARGEST_UNROLLED: usize = 1000;
const MOST_GROWTH: usize = 2000;
/// Each try goes over the whole function several times, so tries times operations are bounded too.
const MOST_WORK: usize = 50_000;

/// A loop with one way in, one way round and one way out.
struct Loop {
    /// In order, so the head is first.
    blocks: Vec<BlockId>,
    /// Among the head's predecessors.
    entry_edge: usize,
    back_edge: usize,
    exit: (BlockId, BlockId),
}

/// `waves` is the most that a workgroup has.
pub fn unroll(mut function: Function, waves: usize) -> Function {
    let first_size = size(&function, 0..function.blocks.len());
    // By the guest's address for the way out, which all copies of a loop share.
    let mut stubborn = FxHashSet::default();
    for _ in 0..MOST_WORK / first_size.max(1) {
        if heads(&function).next().is_none() {
            break;
        }
        let room = (first_size + MOST_GROWTH).saturating_sub(size(&function, 0..function.blocks.len()));
        let (tables, dominators) = (Tables::new(&function, waves), Dominators::new(&function.blocks));
        let origin = |found: &Loop| function.blocks[found.exit.0].exit_origin;
        let with_turns = |found: Loop| {
            let most = room.min(LARGEST_UNROLLED) / size(&function, found.blocks.iter().copied()).max(1);
            Some((found.turns(&function, tables.clone(), most.clamp(1, MOST_TURNS))?, found))
        };
        let loops = heads(&function).filter_map(|head| Loop::at(&function, &dominators, head));
        let Some((turns, found)) = loops.filter(|found| !stubborn.contains(&origin(found))).find_map(with_turns) else {
            break;
        };
        let inner_loops = heads(&function).filter(|head| found.blocks[1..].contains(head)).count();
        let loops_after = heads(&function).count() - 1 + (turns - 1) * inner_loops;
        match found.peel(&function, turns).map(|peeled| settle(&peeled, waves)) {
            Some(unrolled) if heads(&unrolled).count() <= loops_after => function = unrolled,
            _ => _ = stubborn.insert(origin(&found)),
        }
    }
    function
}

fn size(function: &Function, blocks: impl Iterator<Item = BlockId>) -> usize {
    blocks.map(|id| function.blocks[id].insts.len()).sum()
}

fn heads(function: &Function) -> impl Iterator<Item = BlockId> {
    (0..function.blocks.len()).filter(|id| function.blocks[*id].preds.iter().any(|pred| pred >= id))
}

/// Drops the loop that follows the peeled turns, if no wave gets there.
fn settle(peeled: &Function, waves: usize) -> Function {
    let mut function = fold_known_waves(&refold(peeled), waves);
    prune_branches(&mut function);
    function = refold(&function);
    strip_merges(&mut function);
    function = fold_known_waves(&function, waves);
    prune_branches(&mut function);
    refold(&function)
}

impl Loop {
    fn at(function: &Function, dominators: &Dominators, head: BlockId) -> Option<Self> {
        let &[first_pred, second_pred] = function.blocks[head].preds.as_slice() else { return None };
        let mut blocks: Vec<_> = body(function, head).into_iter().collect();
        blocks.sort_unstable();
        let edges = |&id: &BlockId| function.blocks[id].exit.successors().into_iter().map(move |to| (id, to));
        let exits: Vec<_> = blocks.iter().flat_map(edges).filter(|(_, to)| !blocks.contains(to)).collect();
        let &[exit] = exits.as_slice() else { return None };
        let has_one_way_in = blocks.iter().all(|&id| dominators.dominates(head, id));
        let entry_edge = usize::from(second_pred < first_pred);
        has_one_way_in.then_some(Self { blocks, entry_edge, back_edge: 1 - entry_edge, exit })
    }

    fn values<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|&id| &function.blocks[id].insts).copied()
    }

    /// After how many turns every wave has left, unless that is more than `most`. A mask that is not known counts as
    /// all lanes, so this is only a forecast.
    fn turns(&self, function: &Function, mut tables: Tables, most: usize) -> Option<usize> {
        let Exit::Branch { condition, yes, .. } = function.blocks[self.exit.0].exit else { return None };
        let is_inside = |inst: &Inst| self.blocks.contains(&inst.block);
        let is_needed = function.reach(vec![condition], is_inside);
        let (carried, computed): (Vec<_>, Vec<_>) = (self.values(function).filter(|value| is_needed[value.index()]))
            .partition(|&value| function[value].op == Op::Phi && function[value].block == self.blocks[0]);
        for &arg in carried.iter().chain(&computed).flat_map(|&value| &function[value].args) {
            if function[arg].width == Width::Bool && !is_inside(&function[arg]) && tables.spelt_out(arg).is_none() {
                tables.set(arg, Some(tables.filled_with(1)));
            }
        }
        (1..=most).find(|&turn| {
            let edge = if turn == 1 { self.entry_edge } else { self.back_edge };
            let incoming: Vec<_> = carried.iter().map(|&phi| tables.spelt_out(function[phi].args[edge])).collect();
            for (&phi, table) in carried.iter().zip(incoming) {
                tables.set(phi, table);
            }
            for &value in &computed {
                tables.set(value, tables.derive(value));
            }
            tables.common(condition) == Some(u64::from(yes == self.exit.1))
        })
    }

    /// Puts so many copies of the loop's body before it.
    fn peel(&self, function: &Function, turns: usize) -> Option<Function> {
        let mut function = function.clone();
        self.close(&mut function)?;
        let head = self.blocks[0];
        let latch = self.blocks.binary_search(&function.blocks[head].preds[self.back_edge]).ok()?;
        for _ in 0..turns {
            let (entry, copy) = (function.blocks[head].preds[self.entry_edge], duplicate(&mut function, &self.blocks));
            redirect(&mut function, entry, head, copy);
            redirect(&mut function, copy + latch, copy, head);
            function.blocks[head].preds[self.entry_edge] = copy + latch;
            function.blocks[copy].preds = vec![entry];
            for (phi, first) in function.phis(head).zip(function.phis(copy)).collect::<Vec<_>>() {
                let args = &mut function.insts[first.index()].args;
                let next = args.remove(self.back_edge);
                function.insts[phi.index()].args[self.entry_edge] = next;
            }
        }
        reorder_blocks(&mut function);
        Some(function)
    }

    /// Puts a block on the way out, through whose phis alone later code sees the loop's values.
    /// `None` if a load's part stands outside.
    fn close(&self, function: &mut Function) -> Option<()> {
        let (from, to) = self.exit;
        let gate = function.blocks.len();
        function.blocks.push(Block { preds: vec![from], exit: Exit::Jump(to), ..Default::default() });
        redirect(function, from, to, gate);
        function.blocks[to].preds.iter_mut().filter(|pred| **pred == from).for_each(|pred| *pred = gate);

        let inside: FxHashSet<_> = self.values(function).collect();
        let outside: Vec<_> = (0..gate).filter(|id| !self.blocks.contains(id)).collect();
        let mut phis = FxHashMap::default();
        for &id in &outside {
            let block = &function.blocks[id];
            let args = block.insts.iter().flat_map(|&user| function[user].args.clone());
            for used in args.chain(block.exit.operand()).filter(|used| inside.contains(used)).collect::<Vec<_>>() {
                (function[used].width != Width::Void).then_some(())?;
                let phi = Inst { op: Op::Phi, args: [used].as_slice().into(), ..function[used] };
                phis.entry(used).or_insert_with(|| function.append(gate, phi));
            }
        }
        let seen = |value: Value| phis.get(&value).copied().unwrap_or(value);
        for id in outside {
            let Function { insts, blocks, .. } = &mut *function;
            for user in &blocks[id].insts {
                insts[user.index()].args.iter_mut().for_each(|arg| *arg = seen(*arg));
            }
            blocks[id].exit = blocks[id].exit.map(seen, |to| to);
        }
        Some(())
    }
}

/// Changes a block's exit, but no block's list of predecessors.
fn redirect(function: &mut Function, block: BlockId, from: BlockId, to: BlockId) {
    let exit = &mut function.blocks[block].exit;
    *exit = exit.map(|value| value, |next| if next == from { to } else { next });
}

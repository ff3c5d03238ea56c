//! Writes out the short loops whose turns follow from a thread's place in its workgroup.
//!
//! The GPU's compiler did not know the workgroup's size, nor a tailored kernel's arguments. In each turn by itself, a
//! stride is a constant, and most masks have all their lanes on.

use rustc_hash::{FxHashMap, FxHashSet};

use super::copies::duplicate;
use super::loops::SimpleLoop;
use super::prune::{redirect, reorder_blocks};
use super::tables::{Tables, the_same};
use crate::ir::{Block, BlockId, Exit, Function, Inst, Op, Value, Width};

const MOST_TURNS: usize = 16;
/// In operations: what one loop may become, and what all may add.
const LARGEST_UNROLLED: usize = 1000;
const MOST_GROWTH: usize = 2000;
/// Each try goes over the whole function several times, so tries times operations are bounded too.
const MOST_WORK: usize = 50_000;

/// `waves` is the most that a workgroup has. `settle` drops the loop that follows the peeled turns, if no wave gets there.
pub fn unroll(mut function: Function, waves: usize, settle: impl Fn(Function) -> Function) -> Function {
    let first_size = size(&function, 0..function.blocks.len());
    // By the guest's address for the way out, which all copies of a loop share.
    let mut stubborn = FxHashSet::default();
    for _ in 0..MOST_WORK / first_size.max(1) {
        let origin = |found: &SimpleLoop| function.blocks[found.exit.0].exit_origin;
        let loops = heads(&function).filter_map(|head| SimpleLoop::at(&function, head));
        let untried: Vec<_> = loops.filter(|found| !stubborn.contains(&origin(found))).collect();
        if untried.is_empty() {
            break;
        }
        let room = (first_size + MOST_GROWTH).saturating_sub(size(&function, 0..function.blocks.len()));
        let tables = Tables::new(&function, waves);
        let with_turns = |found: SimpleLoop| {
            let most = room.min(LARGEST_UNROLLED) / size(&function, found.blocks.iter().copied()).max(1);
            Some((turns(&function, &found, tables.clone(), most.clamp(1, MOST_TURNS))?, found))
        };
        let Some((turns, found)) = untried.into_iter().find_map(with_turns) else { break };
        let inner_loops = heads(&function).filter(|head| found.blocks[1..].contains(head)).count();
        let loops_after = heads(&function).count() - 1 + (turns - 1) * inner_loops;
        match peel(&function, &found, turns).map(&settle) {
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

/// After how many turns every wave has left, unless that is more than `most`. A mask that is not known counts as
/// all lanes, so this is only a forecast.
fn turns(function: &Function, found: &SimpleLoop, mut tables: Tables, most: usize) -> Option<usize> {
    let [entry_edge, back_edge] = found.entry_and_back_edge(function)?;
    let Exit::Branch { condition, yes, .. } = function.blocks[found.exit.0].exit else { return None };
    let is_inside = |inst: &Inst| found.contains(inst.block);
    let is_needed = function.reach(vec![condition], is_inside);
    let (carried, computed): (Vec<_>, Vec<_>) = (found.values(function).filter(|value| is_needed[value.index()]))
        .partition(|&value| function[value].op == Op::Phi && function[value].block == found.head());
    for &arg in carried.iter().chain(&computed).flat_map(|&value| &function[value].args) {
        if function[arg].width == Width::Bool && !is_inside(&function[arg]) && tables.spelt_out(arg).is_none() {
            tables.set(arg, Some(tables.filled_with(1)));
        }
    }
    for turn in 1..=most {
        let edge = if turn == 1 { entry_edge } else { back_edge };
        let incoming: Vec<_> = carried.iter().map(|&phi| tables.spelt_out(function[phi].args[edge])).collect();
        for (&phi, table) in carried.iter().zip(incoming) {
            tables.set(phi, table);
        }
        for &value in &computed {
            tables.set(value, tables.derive(value));
        }
        if the_same(tables.of(condition)?.iter().copied()) == Some(u64::from(yes == found.exit.1)) {
            return Some(turn);
        }
    }
    None
}

/// Puts so many copies of the loop's body before it.
fn peel(function: &Function, found: &SimpleLoop, turns: usize) -> Option<Function> {
    let [entry_edge, back_edge] = found.entry_and_back_edge(function)?;
    let mut function = function.clone();
    close(&mut function, found)?;
    let head = found.head();
    let latch = found.blocks.binary_search(&function.blocks[head].preds[back_edge]).ok()?;
    for _ in 0..turns {
        let (entry, copy) = (function.blocks[head].preds[entry_edge], duplicate(&mut function, &found.blocks));
        redirect(&mut function, entry, head, copy);
        redirect(&mut function, copy + latch, copy, head);
        function.blocks[head].preds[entry_edge] = copy + latch;
        function.blocks[copy].preds = vec![entry];
        for (phi, first) in function.phis(head).zip(function.phis(copy)).collect::<Vec<_>>() {
            let args = &mut function.insts[first.index()].args;
            let next = args.remove(back_edge);
            function.insts[phi.index()].args[entry_edge] = next;
        }
    }
    reorder_blocks(&mut function);
    Some(function)
}

/// Puts a block on the way out, through whose phis alone later code sees the loop's values.
/// `None` if a load's part stands outside.
fn close(function: &mut Function, found: &SimpleLoop) -> Option<()> {
    let (from, to) = found.exit;
    let gate = function.blocks.len();
    function.blocks.push(Block { preds: vec![from], exit: Exit::Jump(to), ..Default::default() });
    redirect(function, from, to, gate);
    function.blocks[to].preds.iter_mut().filter(|pred| **pred == from).for_each(|pred| *pred = gate);

    let inside: FxHashSet<_> = found.values(function).collect();
    let outside: Vec<_> = (0..gate).filter(|&id| !found.contains(id)).collect();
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

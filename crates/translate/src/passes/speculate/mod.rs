//! Gives code a second, faster version for the usual wave: one that is away from an image's edge, and within one row.
//!
//! Clamps, divisions and shifts hide how an index's lanes lie, although in most waves they change nothing or give all
//! lanes the same. The *fast version* takes that for granted, which makes its addresses regular and most of its index
//! arithmetic scalar. It tests each *guess* before the wave has changed anything, so a wave that fails a test can start
//! again in the original code.

mod assumptions;
mod guesses;
mod versions;

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::hoist::is_term;
use super::loops::body;
use super::merges::strip_merges;
use super::prune::prune_branches;
use super::rebuild::{rebuild, refold};
use super::shapes::Shapes;
use crate::ir::{BlockId, Compare, Dominators, Function, Input, Op, Space, Value};
use guesses::{Guess, Guesser};

/// In operations. More would make compiling much slower.
const LARGEST_VERSION: usize = 2000;
/// With the terms of its sums, which mostly become a small loop.
const LARGEST_WITH_TERMS: usize = 2 * LARGEST_VERSION;
/// Along any axis.
const LAST_USUAL_GROUP: i64 = (1 << 20) - 1;
const MOST_ATTEMPTS: usize = 3;
/// Each guess may uncover the next.
const MOST_ROUNDS: usize = 16;

/// `waves` is the most that a workgroup has.
pub fn speculate(function: Function, waves: usize) -> Function {
    let (shapes, dominators) = (LazyCell::new(|| Shapes::new(&function, waves)), Dominators::new(&function.blocks));
    let is_promising = |&head: &BlockId| {
        let inside: Vec<_> = (0..function.blocks.len()).map(|block| dominators.dominates(head, block)).collect();
        let values = || function.blocks.iter().zip(&inside).filter(|block| *block.1).flat_map(|block| &block.0.insts);
        let is_small = values().nth(LARGEST_WITH_TERMS).is_none()
            && values().filter(|&&value| !is_term(&function, value)).nth(LARGEST_VERSION).is_none();
        let has_irregular = || irregular_addresses(&function, &shapes, &inside).next().is_some();
        let may_lose_signs = || head == 1 && takes_signs(&function) && has_irregular();
        is_small && (may_lose_signs() || !choose_guesses(&function, &shapes, head, &inside).is_empty())
    };
    let mut heads = starts(&function).filter(is_promising).take(MOST_ATTEMPTS);
    let faster = heads.find_map(|head| attempt(&function, head, waves));
    drop(heads);
    drop(shapes);
    faster.unwrap_or(function)
}

/// Where a wave can start again: at the kernel's start, or at the head of a loop that changes memory.
fn starts(function: &Function) -> impl Iterator<Item = BlockId> {
    let changes = |block: &BlockId| function.blocks[*block].insts.iter().any(|&value| commits(&function[value].op));
    (1..function.blocks.len()).filter(move |&head| head == 1 || body(function, head).iter().any(changes))
}

/// Whether a wave that has done this cannot start again.
fn commits(op: &Op) -> bool {
    op.has_effect() && !matches!(op, Op::Assume | Op::Attempt | Op::Fence(_) | Op::StopIf(_))
}

/// `None` if no address gains by it.
fn attempt(function: &Function, head: BlockId, waves: usize) -> Option<Function> {
    let mut function = assume_small_grid(&versions::fork(function, head))?;
    for round in 1.. {
        let shapes = Shapes::new(&function, waves);
        let [fast, original] = versions::starts(&function)?;
        let inside = versions::blocks_of(&function, fast);
        let guesses = choose_guesses(&function, &shapes, fast, &inside);
        if guesses.is_empty() || round == MOST_ROUNDS {
            let before = irregular_addresses(&function, &shapes, &versions::blocks_of(&function, original)).count();
            if irregular_addresses(&function, &shapes, &inside).count() >= before {
                return None;
            }
            break;
        }
        function = apply(&function, &shapes, &inside, &guesses);
        prune_branches(&mut function);
        function = refold(&function);
        strip_merges(&mut function);
        function = refold(&function);
    }
    versions::connect(function)
}

/// Whether it takes the sign of any word, as a signed division does.
fn takes_signs(function: &Function) -> bool {
    function
        .insts
        .iter()
        .any(|inst| matches!(inst.op, Op::AShr | Op::LShr) && function.constant(inst.args[1]) == Some(31))
}

/// Then a thread's number in the grid is evidently not negative, and does not wrap.
fn assume_small_grid(function: &Function) -> Option<Function> {
    let inside = versions::blocks_of(function, versions::starts(function)?[0]);
    let is_group_id = |value: Value| matches!(function[value].op, Op::Input(Input::GroupId(_)));
    let ids: Vec<_> = (0..function.insts.len() as u32).map(Value).filter(|&value| is_group_id(value)).collect();
    let live = function.live();
    Some(rebuild(function, |r, value| {
        let inst = &function[value];
        if !inside[inst.block] || inst.op == Op::Phi {
            return None;
        }
        for &id in ids.iter().filter(|id| inst.op == Op::Attempt && live[id.index()]) {
            assumptions::assume(r, r.ule(r.get(id), LAST_USUAL_GROUP));
        }
        Some(r.copy_with(value, |arg| is_group_id(arg).then(|| r.and(r.get(arg), LAST_USUAL_GROUP))))
    }))
}

fn accesses<'a>(function: &'a Function, inside: &'a [bool]) -> impl Iterator<Item = Value> {
    let blocks = function.blocks.iter().zip(inside).filter(|(_, inside)| **inside);
    blocks.flat_map(|(block, _)| &block.insts).copied().filter(
        |&value| matches!(function[value].op, Op::Load(access) | Op::Store(access) if access.space != Space::Private),
    )
}

fn irregular_addresses<'a>(
    function: &'a Function,
    shapes: &'a Shapes,
    inside: &'a [bool],
) -> impl Iterator<Item = Value> {
    accesses(function, inside).map(|access| function[access].args[1]).filter(|&address| shapes.of(address).is_none())
}

/// The values of a version that come before anything that [`commits`] the wave.
fn uncommitted(function: &Function, start: BlockId, inside: &[bool]) -> FxHashSet<Value> {
    let length =
        |id: BlockId| function.blocks[id].insts.iter().take_while(|&&value| !commits(&function[value].op)).count();
    let mut is_committed = vec![false; inside.len()];
    let is_committing = |&id: &BlockId| inside[id] && length(id) < function.blocks[id].insts.len();
    let mut to_visit: Vec<_> = (0..inside.len()).filter(is_committing).collect();
    while let Some(id) = to_visit.pop() {
        let next = function.blocks[id].exit.successors().into_iter().filter(|&next| next != start && inside[next]);
        to_visit.extend(next.filter(|&next| !std::mem::replace(&mut is_committed[next], true)));
    }
    let blocks = (0..inside.len()).filter(|&id| inside[id] && !is_committed[id]);
    blocks.flat_map(|id| &function.blocks[id].insts[..length(id)]).copied().collect()
}

/// Goes back from the irregular addresses, as far as the first value on each way for which there is a guess.
fn choose_guesses(function: &Function, shapes: &Shapes, start: BlockId, inside: &[bool]) -> FxHashMap<Value, Guess> {
    let (guesser, uncommitted) = (Guesser { function, shapes }, uncommitted(function, start, inside));
    let mut to_visit: Vec<_> = irregular_addresses(function, shapes, inside).collect();
    let (mut seen, mut guesses) = (FxHashSet::default(), FxHashMap::default());
    let mut masks = Vec::new();
    while let Some(value) = to_visit.pop() {
        let inst = &function[value];
        if !shapes.varying[value.index()] || shapes.is_tabled(value) || !inside[inst.block] || !seen.insert(value) {
            continue;
        }
        if let Some(guess) = guesser.guess(value).filter(|_| uncommitted.contains(&value)) {
            guesses.insert(value, guess);
            continue;
        }
        match (&inst.op, shapes.of(value)) {
            (_, Some(shape)) => to_visit.extend(shape.wraps.iter().map(|&(extension, _)| extension)),
            (Op::Merge, _) => {
                masks.push(inst.args[0]);
                to_visit.extend(&inst.args[..2]);
            }
            (Op::Load(_), _) => to_visit.push(inst.args[1]),
            _ => to_visit.extend(&inst.args),
        }
    }
    // These drop whole branches, and with them values that must not be guessed at.
    if guesses.values().any(Guess::chooses_a_branch) {
        guesses.retain(|_, guess| guess.chooses_a_branch());
        return guesses;
    }
    // Code that gains anyway may as well do without its test of the array's end.
    if !guesses.is_empty() {
        let is_bound = |mask: &Value| matches!(function[*mask].op, Op::Compare(Compare::SLt | Compare::ULt));
        masks.extend(accesses(function, inside).take(1).map(|access| function[access].args[0]).filter(is_bound));
    }
    // One at a time, since of two masks one may be the other's `else`.
    let is_testable =
        |mask: &Value| !inside[function[*mask].block] || (uncommitted.contains(mask) && function[*mask].op != Op::Phi);
    let varies = |mask: &Value| shapes.varying[mask.index()] && !shapes.is_tabled(*mask);
    let first_mask = masks.into_iter().filter(is_testable).filter(varies).min();
    guesses.extend(first_mask.map(|mask| (mask, Guess::Everywhere)));
    guesses
}

fn apply(function: &Function, shapes: &Shapes, inside: &[bool], guesses: &FxHashMap<Value, Guess>) -> Function {
    // Such a mask also serves the original code, so only the fast version's uses of it change.
    let outer_mask = guesses.keys().copied().find(|&value| !inside[function[value].block]);
    let guesser = Guesser { function, shapes };
    rebuild(function, |r, value| {
        let inst = &function[value];
        if !inside[inst.block] || inst.op == Op::Phi {
            return None;
        }
        if let Some(mask) = outer_mask.filter(|_| inst.op == Op::Attempt) {
            assumptions::assume_everywhere(r, r.get(mask));
        }
        if let Some(guess) = guesses.get(&value) {
            return Some(guesser.replace(r, value, guess));
        }
        Some(r.copy_with(value, |arg| (Some(arg) == outer_mask).then(|| r.boolean(true))))
    })
}

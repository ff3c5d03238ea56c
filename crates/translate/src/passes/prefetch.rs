//! Fetches ahead what regular accesses will soon need.
//!
//! A GPU hides the latency of memory behind other waves. Here one wave runs at a time, in strides and bursts
//! that the CPU's own prefetcher does not follow. But the address says how it moves: with the loop that it is
//! in, or else from one workgroup to the next.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};

use super::loops::body;
use super::prune::{reorder_blocks, split_edge};
use super::rebuild::{Rebuilder, rebuild};
use crate::ir::{BlockId, Function, Input, Inst, Op, Space, Value, Width};

const LINE: i64 = 64;
const MOST_LINES: usize = 16;
const TURNS_AHEAD: i64 = 8;
const TURNS_OVER_GRID_AHEAD: i64 = 2;
/// That a turn adds to one address.
const MOST_STEPS: u32 = 4;
const WORKGROUPS_AHEAD: i64 = 3;
/// Workgroups that each take so many bytes make a stream that the CPU's own prefetcher helps with. More than one ahead
/// would get in its way, and stores need none.
const STREAM_STEPS: RangeInclusive<u64> = 1024..=8192;
/// In bytes: a guess at the step of an address that comes from dividing the thread's number.
const DRIFT: u64 = 4096;
/// Working out so many bases keeps the CPU from running ahead to the next wave's loads by itself.
const MANY_GROUPS: usize = 8;
/// The least that a grid has, and the least that each takes of a loop over it.
const MANY_WORKGROUPS: u64 = 64;
const LEAST_SHARE: u64 = 32;
/// In workgroups.
const LARGE_GRID: i64 = 2048;

/// How much a uniform value grows for each turn of the loop with that head, or for head 0, each workgroup.
#[derive(Clone, Copy)]
struct Rate {
    head: BlockId,
    /// A new value, 64 bits wide.
    step: Value,
    /// Whether the loop strides over the whole grid.
    is_over_grid: bool,
}

impl Rate {
    fn of_loop(head: BlockId, step: Value) -> Self {
        Self { head, step, is_over_grid: false }
    }
}

/// `waves` is the most that a workgroup has.
pub fn prefetch(function: &Function, waves: usize) -> Function {
    let varying = function.varying();
    let (mut rates, mut fetched) = (FxHashMap::default(), FxHashSet::default());
    // A whole workgroup takes each turn of these, and what many turns read may not fit the cache together.
    let has_barrier =
        |block: &BlockId| function.blocks[*block].insts.iter().any(|&value| function[value].op == Op::Barrier);
    let slow_loops: FxHashSet<_> =
        (0..function.blocks.len()).filter(|&head| body(function, head).iter().any(has_barrier)).collect();
    let mut grid_loops = BTreeSet::new();
    // What follows from the workgroup's number, though perhaps at no steady rate.
    let mut drifting = FxHashSet::default();
    let mut prefetching = rebuild(function, |r, value| {
        let inst = &function[value];
        if let Op::Load(access) | Op::Store(access) = &inst.op
            && let (Space::Global, Op::Spread(spread)) = (access.space, &function[inst.args[1]].op)
        {
            let groups = function[inst.args[1]].args.iter().zip(spread.offsets.chunks(spread.group));
            let has_many_groups = groups.len() >= MANY_GROUPS;
            let lines: BTreeSet<_> = groups
                .flat_map(|(&base, offsets)| offsets.iter().map(move |offset| (base, offset.div_euclid(LINE))))
                .collect();
            for &(base, line) in lines.iter().filter(|_| lines.len() <= MOST_LINES) {
                let drifts = matches!(inst.op, Op::Load(_)) && has_many_groups && drifting.contains(&r.resolve(base));
                let drift = || drifts.then(|| Rate::of_loop(0, r.constant(Width::B64, DRIFT)));
                let rate = rates.get(&r.resolve(base)).copied().or_else(drift);
                let Some(Rate { head, step, is_over_grid }) = rate else { continue };
                let is_stream = head == 0 && r.known(step).is_some_and(|step| STREAM_STEPS.contains(&step));
                let steps_ahead = match inst.op {
                    Op::Store(_) if is_stream => continue,
                    _ if is_stream => 1,
                    _ if head == 0 => WORKGROUPS_AHEAD,
                    _ if slow_loops.contains(&head) => 1,
                    _ if is_over_grid => TURNS_OVER_GRID_AHEAD,
                    _ => TURNS_AHEAD,
                };
                grid_loops.extend((is_over_grid && waves > 1 && !slow_loops.contains(&head)).then_some(head));
                let (root, offset) = r.split_constant(r.add(r.get(base), line * LINE));
                if fetched.insert((inst.block, root, offset as i64 / LINE)) {
                    let ahead = r.add(root, r.mul(step, steps_ahead));
                    r.effect(Op::Prefetch, &[r.add(ahead, offset as i64)]);
                }
            }
        }
        let copy = r.copy(value);
        if !varying[value.index()] {
            rates.extend(rate(r, &rates, value).map(|rate| (value, rate)));
            let follows = inst.op.is_lanewise() && inst.args.iter().any(|&arg| drifting.contains(&r.resolve(arg)));
            drifting.extend((follows || inst.op == Op::Input(Input::GroupId(0))).then_some(value));
        }
        Some(copy)
    });
    give_way(&mut prefetching, &grid_loops);
    prefetching
}

/// Has the waves take each turn of these loops one after another. Alone, a wave would touch a line or two at each stride.
fn give_way(function: &mut Function, heads: &BTreeSet<BlockId>) {
    for &head in heads {
        for (edge, &latch) in function.blocks[head].preds.clone().iter().enumerate() {
            let ways_round = function.blocks[head].preds.iter().filter(|&&pred| pred == latch).count();
            if latch < head || ways_round > 1 {
                continue;
            }
            let between = split_edge(function, head, edge);
            function.append(between, Inst::new(Op::GiveWay, Width::Void, &[]));
        }
    }
    if !heads.is_empty() {
        reorder_blocks(function);
    }
}

/// Only a guess: a wrong one costs time and nothing else.
fn rate(r: &Rebuilder, rates: &FxHashMap<Value, Rate>, value: Value) -> Option<Rate> {
    let inst = &r.old[value];
    let of = |index: usize| rates.get(&r.resolve(inst.args[index])).copied();
    let wide = |old| if r.old[old].width == Width::B64 { r.get(old) } else { r.sign_extend(r.get(old)) };
    // The operand that moves with the innermost loop, and the other.
    let faster = || if of(0).map(|rate| rate.head) >= of(1).map(|rate| rate.head) { (0, 1) } else { (1, 0) };
    match inst.op {
        Op::Input(Input::GroupId(0)) => Some(Rate::of_loop(0, r.constant(Width::B64, 1))),
        Op::ZeroExtend | Op::SignExtend | Op::Low | Op::Pair => of(0),
        Op::And if matches!(r.old[inst.args[0]].op, Op::Input(_)) => of(0),
        Op::Add | Op::Or => {
            let (rate, other) = (of(faster().0)?, of(faster().1));
            Some(
                other
                    .filter(|other| other.head == rate.head)
                    .map_or(rate, |other| Rate { step: r.add(rate.step, other.step), ..rate }),
            )
        }
        Op::Mul => of(faster().0).map(|rate| Rate { step: r.mul(rate.step, wide(inst.args[faster().1])), ..rate }),
        Op::Shl => of(0).map(|rate| Rate { step: r.shl(rate.step, r.get(inst.args[1])), ..rate }),
        Op::Phi if let Some(step) = inst.args.iter().find_map(|&next| usual_step(r.old, value, next, MOST_STEPS)) => {
            Some(Rate::of_loop(inst.block, r.constant(Width::B64, step as u64)))
        }
        Op::Phi => {
            let advance = inst
                .args
                .iter()
                .map(|&arg| &r.old[arg])
                .find(|next| next.op == Op::Add && next.args.contains(&value))?;
            let step = *advance.args.iter().find(|&&arg| arg != value)?;
            let stride = r.dominators.strictly_dominates(r.old[step].block, inst.block).then(|| wide(step));
            let first = inst.args.iter().find_map(|&arg| rates.get(&r.resolve(arg))).filter(|rate| rate.head == 0);
            let Some(&by_workgroup) = first.filter(|first| strides_over_the_grid(r, first, step)) else {
                return Some(Rate::of_loop(inst.block, stride?));
            };
            // A large grid leaves each wave few turns. The next workgroup goes on beside where those were.
            let has_many_turns = stride
                .map(|stride| r.ult(stride, r.mul(by_workgroup.step, LARGE_GRID)))
                .filter(|&many| r.known(many) != Some(0));
            let Some((has_many_turns, stride)) = has_many_turns.zip(stride) else { return Some(by_workgroup) };
            Some(Rate {
                head: inst.block,
                step: r.select(has_many_turns, stride, by_workgroup.step),
                is_over_grid: true,
            })
        }
        _ => None,
    }
}

/// How much `next` usually adds to `phi`, in a loop that now and then jumps back instead, to the start of its data.
fn usual_step(function: &Function, phi: Value, next: Value, most_steps: u32) -> Option<i64> {
    let terms = function.operands::<2>(next, Op::Add).filter(|_| most_steps > 0)?;
    [[terms[0], terms[1]], [terms[1], terms[0]]].into_iter().find_map(|[before, step]| {
        let [_, a, b] = function.operands(step, Op::Select)?;
        let signed = |value| function.constant(value).map(|bits| function[value].width.signed(bits));
        let earlier = if before == phi { 0 } else { usual_step(function, phi, before, most_steps - 1)? };
        Some(earlier.wrapping_add(signed(a)?.max(signed(b)?)))
    })
}

/// Whether a loop's old `stride` looks like a workgroup's step times their number.
fn strides_over_the_grid(r: &Rebuilder, by_workgroup: &Rate, stride: Value) -> bool {
    r.known(by_workgroup.step).is_some_and(|step| match r.old.constant(stride) {
        Some(stride) => stride / MANY_WORKGROUPS >= step,
        None => step >= LEAST_SHARE && r.old[stride].possible_bits.trailing_zeros() >= step.trailing_zeros(),
    })
}

//! Chooses the code that runs in slices: a few lanes at a time, in a loop over the wave.
//!
//! A value as wide as the wave fills up to half of the CPU's registers, and each operation becomes up to eight
//! instructions. In slices, long arithmetic stays in registers and LLVM has a fraction of the code to compile. There are
//! two kinds of region: a run of operations that cross no lanes, and a whole [free loop](free_loops).

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Cpu;
use super::gathers::{accesses, is_loaded, is_walk};
use super::lone_lanes::LoneLane;
use super::tiles::{Tiling, tile};
use crate::ir::{BlockId, Function, Inst, Op, Value, Width};
use crate::passes::{SimpleLoop, diverges, free_loops};

/// In operations. A shorter one does not repay the loop, and a longer is slow to compile.
const RUN_LENGTHS: RangeInclusive<usize> = 12..=400;
/// The most that are put off at a time.
const LONGEST_STRETCH: usize = 1200;
/// So many operations may be the terms of a matrix product.
const MANY: usize = 32;
/// Code whose results would fill the registers so many times has them in memory in any case.
const CROWDED: usize = 4;
const SHORTEST_LOOP: usize = 8;
/// The most operations that are left out of a run so that it can go on past their use.
const FEW: usize = 8;
/// How many scalar operations cost what a gather does for each lane.
const WORK_PER_GATHER: usize = 16;
/// How many independent operations keep a core busy.
const PARALLELISM: usize = 5;

pub struct Region {
    /// In each slice.
    pub lanes: usize,
    pub values: Vec<Value>,
    /// What it uses from outside, but for constants.
    pub inputs: Vec<Value>,
    pub outputs: Vec<Value>,
}

pub struct Loop {
    pub region: Region,
    pub free: SimpleLoop,
    pub lone_lane: Option<LoneLane>,
}

#[derive(Default)]
struct Runs {
    by_first: FxHashMap<Value, Region>,
    /// The values of those that are tiles.
    in_tiles: FxHashSet<Value>,
}

pub struct Regions {
    runs: Runs,
    loops: Vec<Loop>,
    /// For a block, an index into `loops`.
    loop_of: FxHashMap<BlockId, usize>,
}

impl Regions {
    /// Moves the values of each run together.
    pub fn choose(function: &mut Function, varying: &[bool], uses: &[u32], cpu: Cpu) -> Self {
        let chooser = Chooser { function, varying, cpu, uses };
        let free = free_loops(function, varying, |values| chooser.lanes_for_loop(values).is_some());
        let slice = |free: SimpleLoop| {
            let values: Vec<_> = free.values(function).collect();
            let conditions = free.blocks.iter().filter_map(|&id| function.blocks[id].exit.operand());
            let lanes = chooser.lanes_for_loop(&values)?;
            let region = Region { lanes, ..chooser.region(values, conditions) };
            let is_plain = lanes == 1 && region.outputs.iter().all(|&output| chooser.is_vector(output));
            let lone_lane = is_plain.then(|| LoneLane::find(function, &free, &region.outputs)).flatten();
            Some(Loop { region, free, lone_lane })
        };
        let loops: Vec<_> = free.into_iter().filter_map(slice).collect();
        let members =
            loops.iter().enumerate().flat_map(|(index, one)| one.free.blocks.iter().map(move |&id| (id, index)));
        let (loop_of, mut runs): (FxHashMap<_, _>, _) = (members.collect(), Runs::default());
        let others = (0..function.blocks.len()).filter(|id| !loop_of.contains_key(id));
        let orders: Vec<_> = others.map(|id| (id, chooser.gather_runs(id, &mut runs))).collect();
        orders.into_iter().for_each(|(id, order)| function.blocks[id].insts = order);
        Self { runs, loops, loop_of }
    }

    pub fn run_from(&self, first: Value) -> Option<&Region> {
        self.runs.by_first.get(&first)
    }

    pub fn is_in_tile(&self, value: Value) -> bool {
        self.runs.in_tiles.contains(&value)
    }

    pub fn loop_around(&self, block: BlockId) -> Option<&Loop> {
        self.loop_of.get(&block).map(|&index| &self.loops[index])
    }

    /// The values that pass into or out of any.
    pub fn at_borders(&self) -> impl Iterator<Item = Value> {
        let all = self.runs.by_first.values().chain(self.loops.iter().map(|sliced| &sliced.region));
        all.flat_map(|region| region.inputs.iter().chain(&region.outputs)).copied()
    }
}

struct Chooser<'a> {
    function: &'a Function,
    varying: &'a [bool],
    cpu: Cpu,
    /// How often each value is used.
    uses: &'a [u32],
}

impl Chooser<'_> {
    /// The size of the slices, if they pay.
    fn lanes_for_loop(&self, values: &[Value]) -> Option<usize> {
        let function = self.function;
        let gathers: Vec<_> = accesses(function, values)
            .map(|access| access.args[1])
            .filter(|address| self.varying[address.index()])
            .collect();
        if self.is_best_lane_by_lane(values, &gathers) {
            return Some(1);
        }
        let has_spreads = values.iter().any(|&value| matches!(function[value].op, Op::Spread(_)));
        if !diverges(function, values) || has_spreads {
            return None;
        }
        if gathers.is_empty() {
            let vectors = || values.iter().filter(|&&value| self.is_vector(value));
            let carried = vectors().filter(|&&value| self.function[value].op == Op::Phi).count();
            // Two registers to a value hide the latency of a loop that is one chain of operations.
            let lanes = 2 * self.cpu.register_lanes();
            let pays = vectors().count() >= SHORTEST_LOOP && self.spills(2 * carried);
            return Some(lanes).filter(|&lanes| pays && lanes < self.function.wave_size as usize);
        }
        // Gathers go lane by lane in any case, so a loop that does little else is best as plain scalar code.
        let all_scattered = gathers.iter().all(|&address| is_loaded(self.function, self.varying, address));
        (all_scattered && values.len() <= WORK_PER_GATHER * gathers.len()).then_some(1)
    }

    /// Whether lanes go along rows of their own, and do too little else to make up for what that costs them in step.
    fn is_best_lane_by_lane(&self, values: &[Value], gathers: &[Value]) -> bool {
        let function = self.function;
        let stores = accesses(function, values).any(|access| matches!(access.op, Op::Store(_)));
        let work_spared = |&address: &Value| match &function[address].op {
            Op::Spread(spread) if stores || is_walk(function, address, values) => {
                Some(spread.crowding().clamp(WORK_PER_GATHER, 2 * WORK_PER_GATHER))
            }
            _ => is_walk(function, address, values).then_some(WORK_PER_GATHER),
        };
        // A lane that is off would not get the word, and might make an address of what it got.
        let needs_any_lane =
            |access: &Inst| !self.varying[access.args[1].index()] && self.varying[access.args[0].index()];
        let spared: Option<usize> = gathers.iter().map(work_spared).sum();
        spared.is_some_and(|spared| values.len() <= spared) && !accesses(function, values).any(needs_any_lane)
    }

    /// Puts off each operation that crosses no lanes until something else needs it, and gives the block's new order.
    /// Those that end up in no run stay where they were.
    fn gather_runs(&self, block: BlockId, runs: &mut Runs) -> Vec<Value> {
        let insts = &self.function.blocks[block].insts;
        let (mut order, mut waiting, mut start) = (Vec::new(), FxHashSet::default(), 0);
        let mut settle = |waiting: &mut FxHashSet<Value>, end: usize| {
            let stretch = &insts[std::mem::replace(&mut start, end)..end];
            order.extend(self.arrange(stretch, &std::mem::take(waiting), runs));
        };
        for (index, &value) in insts.iter().enumerate() {
            let inst = &self.function[value];
            // Logic on masks that are at hand is a scalar instruction.
            let is_scalar = || inst.args.iter().all(|arg| !self.is_vector(*arg) && !waiting.contains(arg));
            let is_lanewise = self.varying[value.index()] && inst.op.is_lanewise() && !matches!(inst.op, Op::Part(_));
            // Tiles can read their factors from shared memory only until it changes.
            let spoils_factors =
                || inst.op.may_change_shared() && waiting.len() >= MANY && !self.sums_go_on(&insts[index..]);
            // The sums of many products would not stay in the nearest cache.
            let piles_up = matches!(inst.op, Op::Matrix(_)) && waiting.len() >= MANY;
            let ends_stretch = inst.op.suspends() || spoils_factors() || piles_up;
            if is_lanewise && (self.is_vector(value) || !is_scalar()) {
                waiting.insert(value);
                if waiting.len() == LONGEST_STRETCH {
                    settle(&mut waiting, index + 1);
                }
            } else if let Some(few) = self.few_needed(value, &waiting).filter(|_| !ends_stretch) {
                few.iter().for_each(|value| _ = waiting.remove(value));
            } else {
                settle(&mut waiting, index);
            }
        }
        settle(&mut waiting, insts.len());
        order
    }

    /// Whether many multiply-adds come before the next suspension.
    fn sums_go_on(&self, rest: &[Value]) -> bool {
        let ops = rest.iter().take(LONGEST_STRETCH).map(|&value| &self.function[value].op);
        ops.take_while(|op| !op.suspends()).filter(|op| **op == Op::Fma).nth(MANY).is_some()
    }

    /// The order of a stretch of code, in which nothing else depends on the `waiting` values.
    fn arrange(&self, stretch: &[Value], waiting: &FxHashSet<Value>, runs: &mut Runs) -> Vec<Value> {
        let values: Vec<_> = stretch.iter().copied().filter(|value| waiting.contains(value)).collect();
        let Some(Tiling { others, tiles }) = tile(self.function, &values, self.cpu.sums_in_registers()) else {
            return self.arrange_in_runs(stretch, waiting, runs);
        };
        let others: FxHashSet<_> = others.into_iter().collect();
        let is_outside = |value: &Value| !waiting.contains(value) || others.contains(value);
        let mut order =
            self.arrange_in_runs(&stretch.iter().copied().filter(is_outside).collect::<Vec<_>>(), &others, runs);
        for values in tiles {
            order.extend(&values);
            runs.in_tiles.extend(&values);
            runs.by_first.insert(values[0], Region { lanes: self.cpu.register_lanes(), ..self.region(values, []) });
        }
        order
    }

    fn arrange_in_runs(&self, stretch: &[Value], waiting: &FxHashSet<Value>, runs: &mut Runs) -> Vec<Value> {
        let (mut order, mut count) = (Vec::new(), 0);
        let fills_a_run = |value: &Value| {
            count += usize::from(waiting.contains(value));
            waiting.contains(value) && count % RUN_LENGTHS.end() == 0
        };
        for part in stretch.split_inclusive(fills_a_run) {
            let (run, others) = part.iter().partition(|value| waiting.contains(value));
            match self.worthwhile_run(run) {
                Some(run) => {
                    order.extend(others.iter().chain(&run.values));
                    runs.by_first.insert(run.values[0], run);
                }
                None => order.extend(part),
            }
        }
        order
    }

    /// The waiting values that `user` depends on, if they are too few to end a run for, as an address's are.
    fn few_needed(&self, user: Value, waiting: &FxHashSet<Value>) -> Option<Vec<Value>> {
        let (mut needed, mut visited) = (vec![user], 0);
        while let Some(&value) = needed.get(visited) {
            for arg in self.function[value].args.iter().filter(|arg| waiting.contains(arg)) {
                if !needed.contains(arg) {
                    needed.push(*arg);
                }
            }
            if needed.len() > FEW {
                return None;
            }
            visited += 1;
        }
        Some(needed)
    }

    fn worthwhile_run(&self, values: Vec<Value>) -> Option<Region> {
        let work = values.len();
        if !RUN_LENGTHS.contains(&work) {
            return None;
        }
        let run = self.region(values, []);
        // Each of these costs a load or a store.
        let traffic = run.inputs.iter().chain(&run.outputs).filter(|&&value| self.is_vector(value)).count();
        // Where the operations wait for each other, more lanes must fill the gaps.
        let registers = (PARALLELISM * self.longest_chain(&run.values)).div_ceil(work).next_power_of_two();
        let lanes = registers * self.cpu.register_lanes();
        let is_crowded = self.spills(run.outputs.iter().filter(|&&value| self.is_vector(value)).count() / CROWDED);
        let pays = (work >= 2 * traffic && self.spills(self.most_words(&run))) || (work >= MANY && is_crowded);
        (pays && lanes < self.function.wave_size as usize).then_some(Region { lanes, ..run })
    }

    fn spills(&self, words: usize) -> bool {
        words > self.cpu.words_in_registers(self.function.wave_size)
    }

    /// The most words that a lane holds at once.
    fn most_words(&self, run: &Region) -> usize {
        let words =
            |value: &Value| usize::from(self.is_vector(*value)) * self.function[*value].width.bits() as usize / 32;
        let mut live: FxHashSet<_> = run.outputs.iter().copied().collect();
        let mut held: usize = live.iter().map(words).sum();
        let before = |value: &Value| {
            live.remove(value);
            held += self.function[*value].args.iter().filter(|&&arg| live.insert(arg)).map(words).sum::<usize>();
            held -= words(value);
            held
        };
        run.values.iter().rev().map(before).max().unwrap_or(0)
    }

    fn longest_chain(&self, values: &[Value]) -> usize {
        let mut chains = FxHashMap::<Value, usize>::default();
        for &value in values {
            let longest = self.function[value].args.iter().filter_map(|arg| chains.get(arg)).max();
            chains.insert(value, longest.map_or(1, |length| length + 1));
        }
        chains.into_values().max().unwrap_or(0)
    }

    /// `conditions` are those of its branches.
    fn region(&self, values: Vec<Value>, conditions: impl IntoIterator<Item = Value>) -> Region {
        let mut uses_outside: FxHashMap<_, _> = values.iter().map(|&value| (value, self.uses[value.index()])).collect();
        let mut inputs = Vec::new();
        for used in values.iter().flat_map(|&value| self.function[value].args.iter().copied()).chain(conditions) {
            match uses_outside.get_mut(&used) {
                Some(count) => *count -= 1,
                None if self.function.constant(used).is_none() => inputs.push(used),
                None => {}
            }
        }
        inputs.sort_unstable();
        inputs.dedup();
        let outputs = values.iter().copied().filter(|value| uses_outside[value] > 0).collect();
        Region { lanes: self.function.wave_size as usize, values, inputs, outputs }
    }

    fn is_vector(&self, value: Value) -> bool {
        self.varying[value.index()] && self.function[value].width != Width::Bool
    }
}

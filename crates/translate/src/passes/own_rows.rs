//! Finds the loops in which each lane writes only its own row of memory, so that lanes may take them one after another.
//!
//! Lanes in step can pass each other values through memory, with no sign of it in the code. So all the turns are worked
//! out here, and a test before the loop shows that no lane's stores meet another's accesses.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::copies::fork_at;
use super::loops::SimpleLoop;
use super::prune::reorder_blocks;
use crate::ir::{BlockId, BranchKind, Compare, Exit, Function, Inst, Op, Space, Value, Width, evaluate};

/// In operations. Each loop doubles what follows it.
const LARGEST_FUNCTION: usize = 1000;
const LARGEST_LOOP: usize = 100;
const MOST_LOOPS: usize = 2;
/// In [lines](crate::ir::Spread::crowding). Stores suffer sooner than loads.
const CROWDED: usize = 4;
const MOST_TURNS: usize = 1 << 14;
/// Of an address from its roots, so that sums of a few cannot overflow.
const FURTHEST: u64 = 1 << 40;

pub fn separate_own_rows(mut function: Function) -> Function {
    if function.insts.len() > LARGEST_FUNCTION {
        return function;
    }
    let loops =
        (0..function.blocks.len()).filter_map(|id| Some((function.phis(id).next()?, footprints(&function, id)?)));
    let loops: Vec<_> = loops.take(MOST_LOOPS).collect();
    for (phi, footprints) in loops.into_iter().rev() {
        let id = function[phi].block;
        // A fork splits a loop that leads straight into the next.
        let Some(SimpleLoop { entered_from: before, .. }) = lone_block_loop(&function, id) else { continue };
        for value in invariants(&function, id) {
            function.blocks[id].insts.retain(|&other| other != value);
            function.blocks[before].insts.push(value);
            function.insts[value.index()].block = before;
        }
        let end = function.blocks[before].insts.len();
        let [yes, no] = fork_at(&mut function, before, end);
        let condition = Tests { function: &mut function, block: before }.lanes_never_meet(&footprints);
        function.blocks[before].exit = Exit::Branch { condition, yes, no };
        function.blocks[before].branch = BranchKind::UsuallyYes;
        function.blocks[id].branch = BranchKind::LanesNeverMeet;
        reorder_blocks(&mut function);
    }
    function
}

fn lone_block_loop(function: &Function, id: BlockId) -> Option<SimpleLoop> {
    SimpleLoop::at(function, id).filter(|simple| simple.blocks == [id])
}

/// The arithmetic of a loop that is the same in every turn, such as joining a pointer's two words.
fn invariants(function: &Function, block: BlockId) -> Vec<Value> {
    let mut found = Vec::new();
    for &value in &function.blocks[block].insts {
        let is_fixed = |arg: &Value| function[*arg].block != block || found.contains(arg);
        let inst = &function[value];
        if inst.op.is_lanewise() && !matches!(inst.op, Op::Part(_)) && inst.args.iter().all(is_fixed) {
            found.push(value);
        }
    }
    found
}

/// A uniform value in one turn: a sum of values from before the loop, and a constant.
#[derive(Clone)]
struct Known {
    roots: Roots,
    constant: u64,
}

type Roots = SmallVec<[Value; 2]>;

/// What an access touches in all the turns.
struct Footprint {
    stores: bool,
    roots: Roots,
    /// For each lane. They rise, or are all 0.
    offsets: Vec<i64>,
    /// From the roots and a lane's offset.
    bytes: Range<i64>,
}

impl Footprint {
    fn in_all_lanes(&self) -> Range<i64> {
        self.bytes.start + self.offsets[0]..self.bytes.end + self.offsets[self.offsets.len() - 1]
    }

    fn least_gap(&self) -> i64 {
        self.offsets.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or(0)
    }
}

/// `None` unless the block is a loop by itself, with a store that crowds the cache and turns that are all known.
fn footprints(function: &Function, id: BlockId) -> Option<Vec<Footprint>> {
    let simple = lone_block_loop(function, id)?;
    let ([entry, back], block) = (simple.entry_and_back_edge(function)?, &function.blocks[id]);
    let Exit::Branch { condition, yes, .. } = block.exit else { return None };
    let (mut bases, mut footprints, mut is_worth_it) = (Vec::new(), Vec::new(), false);
    for inst in block.insts.iter().map(|&value| &function[value]) {
        let (Op::Load(access) | Op::Store(access)) = inst.op else { continue };
        let (address, stores) = (&function[inst.args[1]], matches!(inst.op, Op::Store(_)));
        let (base, offsets) = match (&address.op, address.args.as_slice()) {
            _ if access.space != Space::Global => return None,
            (Op::Spread(spread), &[base]) => {
                is_worth_it |= stores && spread.crowding() >= CROWDED;
                (base, spread.offsets.clone())
            }
            _ => (inst.args[1], vec![0; function.wave_size as usize]),
        };
        if !offsets.is_sorted() || offsets.iter().any(|offset| offset.unsigned_abs() > FURTHEST) {
            return None;
        }
        bases.push((base, i64::from(access.bytes)));
        footprints.push(Footprint { stores, roots: Roots::new(), offsets, bytes: 0..0 });
    }
    if !is_worth_it || block.insts.len() > LARGEST_LOOP {
        return None;
    }

    let (varying, invariants) = (function.varying(), invariants(function, id));
    let mut turn = Turn { function, block: id, varying, invariants, known: FxHashMap::default() };
    for number in 0..MOST_TURNS {
        turn.work_out(if number == 0 { entry } else { back });
        for (footprint, &(base, bytes)) in footprints.iter_mut().zip(&bases) {
            let Known { roots, constant } = turn.value(base)?;
            let start = Some(constant as i64).filter(|start| start.unsigned_abs() <= FURTHEST)?;
            if number == 0 {
                (footprint.roots, footprint.bytes) = (roots, start..start);
            } else if footprint.roots != roots {
                return None;
            }
            footprint.bytes = footprint.bytes.start.min(start)..footprint.bytes.end.max(start + bytes);
        }
        let goes_round = turn.value(condition).filter(|known| known.roots.is_empty())?.constant == u64::from(yes == id);
        if !goes_round {
            return Some(footprints);
        }
    }
    None
}

struct Turn<'a> {
    function: &'a Function,
    block: BlockId,
    varying: Vec<bool>,
    invariants: Vec<Value>,
    known: FxHashMap<Value, Known>,
}

impl Turn<'_> {
    /// It comes by the edge with that index.
    fn work_out(&mut self, edge: usize) {
        let function = self.function;
        let phis = function.phis(self.block).filter_map(|phi| Some((phi, self.value(function[phi].args[edge])?)));
        self.known = phis.collect();
        for &value in &function.blocks[self.block].insts {
            if let Some(known) = self.derive(&function[value]) {
                self.known.insert(value, known);
            }
        }
    }

    fn value(&self, value: Value) -> Option<Known> {
        let inst = &self.function[value];
        match inst.op {
            _ if self.varying[value.index()] => None,
            Op::Const(constant) => Some(Known { roots: Roots::new(), constant }),
            _ if inst.block == self.block && !self.invariants.contains(&value) => self.known.get(&value).cloned(),
            _ => Some(Known { roots: [value].into_iter().collect(), constant: 0 }),
        }
    }

    fn derive(&self, inst: &Inst) -> Option<Known> {
        let args: SmallVec<[Known; 3]> = inst.args.iter().map(|&arg| self.value(arg)).collect::<Option<_>>()?;
        let roots: Roots = args.iter().flat_map(|arg| arg.roots.iter().copied()).collect();
        let is_address = inst.op == Op::Add && inst.width == Width::B64 && !roots.spilled();
        let constants: SmallVec<[u64; 3]> = args.iter().map(|arg| arg.constant).collect();
        let constant = evaluate(&inst.op, inst.width, self.function[*inst.args.first()?].width, &constants)?;
        (roots.is_empty() || is_address).then_some(Known { roots, constant })
    }
}

/// Builds at the end of a block.
struct Tests<'a> {
    function: &'a mut Function,
    block: BlockId,
}

impl Tests<'_> {
    fn lanes_never_meet(&mut self, footprints: &[Footprint]) -> Value {
        let mut all = self.make(Op::Const(1), Width::Bool, &[]);
        for store in footprints.iter().filter(|footprint| footprint.stores) {
            for other in footprints {
                let holds = self.never_meet(store, other);
                all = self.make(Op::And, Width::Bool, &[all, holds]);
            }
        }
        all
    }

    /// Either they lie wholly apart, or each lane's two lie within its own row.
    fn never_meet(&mut self, store: &Footprint, other: &Footprint) -> Value {
        let [from, to] = [store, other].map(|footprint| self.sum(&footprint.roots));
        let distance = self.make(Op::Sub, Width::B64, &[to, from]);
        let (own, others) = (store.in_all_lanes(), other.in_all_lanes());
        let overlaps = self.is_within(distance, own.start - others.end + 1..own.end - others.start);
        let truth = self.make(Op::Const(1), Width::Bool, &[]);
        let is_apart = self.make(Op::Xor, Width::Bool, &[overlaps, truth]);
        if store.offsets != other.offsets {
            return is_apart;
        }
        let (own, others, gap) = (&store.bytes, &other.bytes, store.least_gap());
        let shares_rows = self.is_within(distance, own.end - others.start - gap..own.start - others.end + gap + 1);
        self.make(Op::Or, Width::Bool, &[is_apart, shares_rows])
    }

    fn is_within(&mut self, value: Value, range: Range<i64>) -> Value {
        let [start, length] = [range.start, (range.end - range.start).max(0)].map(|number| self.number(number));
        let past_start = self.make(Op::Sub, Width::B64, &[value, start]);
        self.make(Op::Compare(Compare::ULt), Width::Bool, &[past_start, length])
    }

    fn sum(&mut self, terms: &[Value]) -> Value {
        let zero = self.number(0);
        terms.iter().fold(zero, |sum, &term| self.make(Op::Add, Width::B64, &[sum, term]))
    }

    fn number(&mut self, number: i64) -> Value {
        self.make(Op::Const(number as u64), Width::B64, &[])
    }

    fn make(&mut self, op: Op, width: Width, args: &[Value]) -> Value {
        self.function.append(self.block, Inst::new(op, width, args))
    }
}

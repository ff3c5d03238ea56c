//! The values that depend on nothing but a thread's place in its workgroup, worked out for every thread.

use std::rc::Rc;

use smallvec::SmallVec;

use crate::ir::{Function, Input, Op, Value, evaluate, evaluate_float};

/// One entry for each lane of each wave.
pub type Table = Rc<[u64]>;

#[derive(Clone)]
pub struct Tables<'a> {
    function: &'a Function,
    threads: usize,
    /// A constant has none.
    known: Vec<Option<Table>>,
}

impl<'a> Tables<'a> {
    /// `waves` is the most that a workgroup has.
    pub fn new(function: &'a Function, waves: usize) -> Self {
        let threads = waves * function.wave_size as usize;
        let mut tables = Self { function, threads, known: vec![None; function.insts.len()] };
        for value in function.ordered() {
            tables.set(value, tables.derive(value));
        }
        tables
    }

    pub fn waves(&self) -> usize {
        self.threads / self.function.wave_size as usize
    }

    pub fn of(&self, value: Value) -> Option<&Table> {
        self.known[value.index()].as_ref()
    }

    /// As [`Self::of`], but a constant gets one too.
    pub fn spelt_out(&self, value: Value) -> Option<Table> {
        self.function.constant(value).map(|bits| self.filled_with(bits)).or_else(|| self.of(value).cloned())
    }

    pub fn filled_with(&self, bits: u64) -> Table {
        vec![bits; self.threads].into()
    }

    pub fn set(&mut self, value: Value, table: Option<Table>) {
        self.known[value.index()] = table;
    }

    /// Each wave's lanes.
    pub fn by_wave(&self, value: Value) -> Option<impl Iterator<Item = &[u64]> + Clone> {
        Some(self.of(value)?.chunks(self.function.wave_size as usize))
    }

    /// From the tables that its operands have now.
    pub fn derive(&self, value: Value) -> Option<Table> {
        let (function, inst) = (self.function, &self.function[value]);
        let is_known = |arg: &Value| self.of(*arg).is_some() || function.constant(*arg).is_some();
        if function.constant(value).is_some() || !inst.op.is_pure() || !inst.args.iter().all(is_known) {
            return None;
        }
        let arg = |index: usize, thread: usize| match self.of(inst.args[index]) {
            Some(table) => table[thread],
            None => function.constant(inst.args[index]).unwrap_or(0),
        };
        let size = function.wave_size as usize;
        if let Op::Any | Op::Ballot = inst.op {
            let bits = |first: usize| ballot((first..first + size).map(|thread| arg(0, thread)));
            let vote = |first| if inst.op == Op::Any { bits(first).min(1) } else { bits(first) };
            return Some(
                (0..self.threads).step_by(size).flat_map(|first| std::iter::repeat_n(vote(first), size)).collect(),
            );
        }
        let entry = |thread: usize| {
            let (first, lane) = (thread / size * size, thread % size);
            match &inst.op {
                Op::Input(Input::Wave) => Some((thread / size) as u64),
                Op::WaveConstant(waves) => waves.get(thread / size).copied(),
                Op::LaneConstant(lanes) => Some(lanes[lane]),
                Op::Lanes => Some(arg(0, thread) >> lane & 1),
                Op::Permute => Some(arg(0, first + arg(1, thread) as usize % size)),
                Op::ReadLane => Some(arg(0, first + arg(1, thread) as usize % size)),
                Op::FirstLane => Some(arg(0, (first..first + size).find(|&on| arg(1, on) != 0).unwrap_or(first))),
                op => {
                    let args: SmallVec<[u64; 4]> = (0..inst.args.len()).map(|index| arg(index, thread)).collect();
                    let widths = (inst.width, function[*inst.args.first()?].width);
                    evaluate(op, widths.0, widths.1, &args).or_else(|| evaluate_float(op, widths.0, widths.1, &args))
                }
            }
        };
        (0..self.threads).map(entry).collect()
    }
}

pub fn ballot(truths: impl IntoIterator<Item = u64>) -> u64 {
    truths.into_iter().enumerate().map(|(lane, truth)| truth << lane).sum()
}

/// The first, if there is one and no other differs.
pub fn the_same<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|first| items.all(|item| item == *first))
}

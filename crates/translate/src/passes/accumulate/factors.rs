//! Finds the values that shared memory still holds, and where.

use rustc_hash::FxHashMap;

use crate::ir::{BlockId, Function, Op, Value, Width};
use crate::passes::{Unchanged, the_same};

/// Where each lane's element is in shared memory.
#[derive(Clone, PartialEq)]
pub struct Place {
    /// A uniform address, or else 0.
    pub root: Option<Value>,
    /// For each lane, or for each thread if the waves differ.
    pub offsets: Vec<i64>,
}

pub struct Factors<'a> {
    function: &'a Function,
    varying: Vec<bool>,
    /// For a phi that is the same loaded word on every way in, one of those parts. Kernels load the next turn's factors
    /// at the end of a loop.
    phis: FxHashMap<Value, Value>,
    at_starts: Vec<Unchanged>,
}

impl<'a> Factors<'a> {
    pub fn find(function: &'a Function) -> Self {
        let blocks = vec![Unchanged::default(); function.blocks.len()];
        let mut factors =
            Self { function, varying: function.varying(), phis: FxHashMap::default(), at_starts: blocks.clone() };
        let mut at_ends = blocks;
        // The second round knows what comes round a loop.
        for id in (0..2).flat_map(|_| 0..function.blocks.len()) {
            let mut unchanged = factors.enter(id, &at_ends);
            factors.at_starts[id] = unchanged.clone();
            function.blocks[id].insts.iter().for_each(|&value| unchanged.visit(function, value));
            at_ends[id] = unchanged;
        }
        factors
    }

    pub fn at_start(&self, block: BlockId) -> Unchanged {
        self.at_starts[block].clone()
    }

    fn enter(&mut self, id: BlockId, at_ends: &[Unchanged]) -> Unchanged {
        let (function, preds) = (self.function, &self.function.blocks[id].preds);
        let mut unchanged = Unchanged::default();
        if let Some((&first, others)) = preds.split_first().filter(|_| preds.iter().all(|&pred| pred < id)) {
            unchanged = at_ends[first].clone();
            others.iter().for_each(|&pred| unchanged.keep_common(&at_ends[pred]));
        }
        for phi in function.phis(id) {
            let incoming = function[phi].args.iter().zip(preds).map(|(&arg, &pred)| self.place(arg, &at_ends[pred]));
            if the_same(incoming).flatten().is_some() {
                let part = self.part(function[phi].args[0]);
                self.phis.insert(phi, part);
                unchanged.add_like(function, phi, function[part].args[0]);
            }
        }
        unchanged
    }

    fn part(&self, factor: Value) -> Value {
        self.phis.get(&factor).copied().unwrap_or(factor)
    }

    /// Whether a value came from shared memory, which has not changed there since.
    pub fn is_held(&self, value: Value, unchanged: &Unchanged) -> bool {
        match self.function[value].op {
            Op::Part(_) => unchanged.contains(self.function[value].args[0]),
            _ => self.phis.contains_key(&value) && unchanged.contains(value),
        }
    }

    pub fn place(&self, value: Value, unchanged: &Unchanged) -> Option<Place> {
        let (function, part) = (self.function, &self.function[self.part(value)]);
        let (Op::Part(word), true) = (&part.op, self.is_held(value, unchanged)) else { return None };
        let load = &function[part.args[0]];
        if !matches!(load.op, Op::Load(access) if access.bytes >= 4) {
            return None;
        }
        let address = load.args[1];
        let (base, lanes) = match (&function[address].op, function[address].args.as_slice()) {
            (Op::Spread(spread), &[base]) => (base, spread.offsets.clone()),
            (Op::Tabled(table), &[base]) => (base, table.iter().map(|&offset| offset.into()).collect()),
            _ if !self.varying[address.index()] => (address, vec![0; function.wave_size as usize]),
            _ => return None,
        };
        let (root, constant) = match function.constant(base) {
            Some(constant) => (None, constant),
            None => (Some(function.split_constant(base).0), function.split_constant(base).1),
        };
        let start = Width::B32.signed(constant) + 4 * i64::from(*word);
        Some(Place { root, offsets: lanes.into_iter().map(|lane| start + lane).collect() })
    }
}

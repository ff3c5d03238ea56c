//! Follows which loads of shared memory would still read the same, further on.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::ir::{Function, Op, Space, Value};

/// The loads, each with the addresses that it may touch if those are known.
#[derive(Clone, Default)]
pub struct Unchanged(FxHashMap<Value, Option<Range<i64>>>);

impl Unchanged {
    /// Takes a block's values in order.
    pub fn visit(&mut self, function: &Function, value: Value) {
        match &function[value].op {
            Op::Load(access) if access.space == Space::Shared => self.add_like(function, value, value),
            op if op.may_change_shared() => {
                let Some(written) = extent(function, value) else { return self.0.clear() };
                let is_apart = |read: &Range<i64>| read.end <= written.start || written.end <= read.start;
                self.0.retain(|_, read| read.as_ref().is_some_and(is_apart));
            }
            _ => {}
        }
    }

    /// Follows `value` as if it had just read what `load` does.
    pub fn add_like(&mut self, function: &Function, value: Value, load: Value) {
        self.0.insert(value, extent(function, load));
    }

    /// For a place where two ways meet.
    pub fn keep_common(&mut self, other: &Self) {
        self.0.retain(|&load, _| other.contains(load));
    }

    pub fn contains(&self, load: Value) -> bool {
        self.0.contains_key(&load)
    }
}

/// `None` unless it is an access to shared memory whose addresses evidently do not wrap.
fn extent(function: &Function, value: Value) -> Option<Range<i64>> {
    let (Op::Load(access) | Op::Store(access) | Op::Atomic(access, _)) = function[value].op else { return None };
    let address = &function[function[value].args[1]];
    let (lowest, highest) = match &address.op {
        _ if access.space != Space::Shared => return None,
        Op::Spread(spread) if address.args.len() == 1 => (*spread.offsets.iter().min()?, *spread.offsets.iter().max()?),
        Op::Tabled(table) => (0, table.iter().copied().max()?.into()),
        _ => return None,
    };
    let (variable, constant) = function.split_constant(address.args[0]);
    let start = constant as i64 + function.constant(variable).unwrap_or(0) as i64 + lowest;
    let end = constant as i64 + function[variable].possible_bits as i64 + highest + i64::from(access.bytes);
    (start >= 0 && end <= 1 << 32).then_some(start..end)
}

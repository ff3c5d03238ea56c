//! Follows which loads of shared memory would still read the same, further on in their block.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Request;
use crate::ir::{Function, Op, Space, Value};

/// The loads, each with the addresses that it may touch if those are known.
#[derive(Default)]
pub struct Unchanged(FxHashMap<Value, Option<Range<i64>>>);

impl Unchanged {
    /// Takes a block's values in order.
    pub fn visit(&mut self, function: &Function, value: Value) {
        match &function[value].op {
            Op::Load(access) if access.space == Space::Shared => _ = self.0.insert(value, extent(function, value)),
            op if op.may_change_shared() => {
                let Some(written) = extent(function, value) else { return self.0.clear() };
                let is_apart = |read: &Range<i64>| read.end <= written.start || written.end <= read.start;
                self.0.retain(|_, read| read.as_ref().is_some_and(is_apart));
            }
            _ => {}
        }
    }

    pub fn contains(&self, load: Value) -> bool {
        self.0.contains_key(&load)
    }
}

/// `None` unless it is an access to shared memory whose addresses evidently do not wrap.
fn extent(function: &Function, access: Value) -> Option<Range<i64>> {
    let request = Request::of(function, access, &[]).filter(|request| request.access.space == Space::Shared)?;
    let address = &function[request.address];
    let span = match &address.op {
        Op::Spread(spread) if address.args.len() == 1 => request.span(&spread.offsets),
        Op::Tabled(table) => request.span(&[0, table.iter().copied().max()?.into()]),
        _ => return None,
    };
    let (variable, constant) = function.split_constant(address.args[0]);
    let least = constant as i64 + function.constant(variable).unwrap_or(0) as i64 + span.start;
    let end = constant as i64 + function[variable].possible_bits as i64 + span.end;
    (least >= 0 && end <= 1 << 32).then_some(least..end)
}

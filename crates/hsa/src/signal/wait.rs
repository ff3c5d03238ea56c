//! Waiting for signals, singly and in groups. A limit counts timestamps, which are nanoseconds.

use std::sync::Arc;
use std::time::Duration;

use anygpu_abi::pointer::{In, Out};
use anygpu_abi::shim::Plain;

use super::{ANY_CHANGE, Party, Signal, value};
use crate::agent::Agent;
use crate::call::Handle;
use crate::objects::{Objects, fresh_handle};
use crate::status::{Result, Status};
use crate::types::*;

static GROUPS: Objects<Vec<Arc<Signal>>> = Objects::new(Status::INVALID_SIGNAL_GROUP);

#[derive(Clone, Copy)]
pub struct Condition {
    comparison: fn(&i64, &i64) -> bool,
    operand: i64,
    /// The bits of the signal that are compared.
    pub mask: i64,
}

impl Condition {
    pub const IS_ZERO: Self = Self { comparison: i64::eq, operand: 0, mask: -1 };

    pub fn new(comparison: u32, operand: i64) -> Result<Self> {
        let comparison = match comparison {
            HSA_SIGNAL_CONDITION_EQ => i64::eq,
            HSA_SIGNAL_CONDITION_NE => i64::ne,
            HSA_SIGNAL_CONDITION_LT => i64::lt,
            HSA_SIGNAL_CONDITION_GTE => i64::ge,
            _ => return Err(Status::INVALID_ARGUMENT),
        };
        Ok(Self { comparison, operand, mask: -1 })
    }

    /// The signal's value, if that meets the condition.
    pub fn met_by(self, signal: &Signal, by: Party) -> Option<i64> {
        let value = signal.load();
        (self.comparison)(&(value & self.mask), &self.operand).then(|| signal.seen(value, by))
    }

    pub fn wait_for(self, signal: &Signal, limit: Duration) -> Option<i64> {
        signal.bell.wait_until(limit, || self.met_by(signal, Party::Host))
    }
}

/// One of several signals that a caller waits for.
struct Awaited {
    /// Its place in the caller's lists.
    index: usize,
    signal: Arc<Signal>,
    condition: Condition,
}

/// Leaves out the signals that do not exist.
fn awaited(
    signals: impl IntoIterator<Item = Option<Arc<Signal>>>,
    comparisons: In<u32>,
    operands: In<i64>,
) -> Result<Vec<Awaited>> {
    let mut awaited = Vec::new();
    for (index, signal) in signals.into_iter().enumerate() {
        if let Some(signal) = signal {
            awaited.push(Awaited {
                index,
                signal,
                condition: Condition::new(comparisons.nth(index)?, operands.nth(index)?)?,
            });
        }
    }
    Ok(awaited)
}

fn listed(count: u32, signals: In<Handle>, comparisons: In<u32>, operands: In<i64>) -> Result<Vec<Awaited>> {
    awaited(signals.list(count as usize)?.into_iter().map(|handle| Signal::get(handle).ok()), comparisons, operands)
}

/// The index and the value of the first that meets its condition.
fn any(awaited: &[Awaited], limit: Duration) -> Option<(usize, i64)> {
    let look = || awaited.iter().find_map(|one| Some((one.index, one.condition.met_by(&one.signal, Party::Host)?)));
    if awaited.is_empty() { None } else { ANY_CHANGE.wait_until(limit, look) }
}

pub fn one(signal: Handle, comparison: u32, operand: i64, limit: u64) -> Plain<i64> {
    let signal = value::existing(signal);
    let Ok(condition) = Condition::new(comparison, operand) else { return Plain(0) };
    Plain(
        condition
            .wait_for(&signal, Duration::from_nanos(limit))
            .unwrap_or_else(|| signal.seen(signal.load(), Party::Host)),
    )
}

pub fn hsa_amd_signal_wait_any(
    count: u32,
    signals: In<Handle>,
    comparisons: In<u32>,
    operands: In<i64>,
    limit: u64,
    _state: u32,
    out: Out<i64>,
) -> Plain<u32> {
    let awaited = listed(count, signals, comparisons, operands).unwrap_or_default();
    let Some((index, value)) = any(&awaited, Duration::from_nanos(limit)) else { return Plain(u32::MAX) };
    out.offer(value);
    Plain(index as u32)
}

pub fn hsa_amd_signal_wait_all(
    count: u32,
    signals: In<Handle>,
    comparisons: In<u32>,
    operands: In<i64>,
    limit: u64,
    _state: u32,
    out: Out<i64>,
) -> Plain<u32> {
    let Ok(mut awaited) = listed(count, signals, comparisons, operands) else { return Plain(u32::MAX) };
    let mut values = vec![0; count as usize];
    let all_met = ANY_CHANGE.wait_until(Duration::from_nanos(limit), || {
        awaited.retain(|one| {
            let met = one.condition.met_by(&one.signal, Party::Host);
            values[one.index] = met.unwrap_or(0);
            met.is_none()
        });
        awaited.is_empty().then_some(0)
    });
    // The caller need not ask for the values.
    let _ = out.fill(values.len(), values, 0);
    Plain(all_met.unwrap_or(u32::MAX))
}

pub fn hsa_signal_group_create(
    count: u32,
    signals: In<Handle>,
    consumer_count: u32,
    consumers: In<Handle>,
    out: Out<Handle>,
) -> Result {
    Agent::list(consumers, consumer_count)?;
    Status::INVALID_ARGUMENT.unless(count != 0 && !out.is_null())?;
    Ok(out.set(GROUPS.insert(fresh_handle(), Signal::list(signals, count)?))?)
}

pub fn hsa_signal_group_destroy(group: Handle) -> Result {
    GROUPS.remove(group).map(drop)
}

pub fn destroy_groups() {
    GROUPS.take_all();
}

pub fn any_of_group(
    group: Handle,
    comparisons: In<u32>,
    operands: In<i64>,
    _state: u32,
    signal: Out<Handle>,
    value: Out<i64>,
) -> Result {
    let group = GROUPS.get(group)?;
    let awaited = awaited(group.iter().cloned().map(Some), comparisons, operands)?;
    let (index, seen) = any(&awaited, Duration::MAX).ok_or(Status::INVALID_ARGUMENT)?;
    value.offer(seen);
    Ok(signal.set(group[index].handle())?)
}

//! Marks, for the checker, what shuffles read from inactive lanes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Lifter;
use crate::decode::{Operand, Register};
use crate::flow::Node;
use crate::ir::{Op, Substitute, Value};

pub struct ShuffleWatch {
    /// The compiler keeps scalars in single lanes of these, whatever EXEC is.
    spill_registers: FxHashSet<Register>,
    /// For each value that a register has held, EXEC as it was written.
    written_under: FxHashMap<Value, Value>,
}

impl ShuffleWatch {
    pub fn new(nodes: &[Node]) -> Self {
        let writes = nodes.iter().flat_map(|node| &node.instructions).filter(|inst| inst.name == "v_writelane_b32");
        let spill_registers = writes.filter_map(|inst| inst.operands.first()?.first()).collect();
        Self { spill_registers, written_under: FxHashMap::default() }
    }

    pub fn note_writes(&mut self, writes: &[(Register, Value)], exec: Value) {
        self.written_under.extend(writes.iter().map(|&(_, value)| (value, exec)));
    }
}

impl Lifter<'_> {
    /// `result` is 0 in the `lanes` whose source is inactive.
    pub(super) fn mark_zeros(&self, result: Value, zero: Substitute, lanes: impl FnOnce() -> Value) -> Value {
        match self.shuffle_watch {
            Some(_) => self.b.make(Op::FromInactive(zero), self.b.width(result), &[result, lanes()]),
            None => result,
        }
    }

    /// `v_readlane` ignores EXEC, so its `result` is right if the lane was active when the register was last written.
    pub(super) fn mark_stale(&self, result: Value, source: &Operand, lane: Value) -> Value {
        let b = self.b;
        let Some((watch, register)) = self.shuffle_watch.as_ref().zip(source.first()) else { return result };
        let value = self.get(register);
        if watch.spill_registers.contains(&register) || b.operands::<3>(value, Op::Merge).is_none() {
            return result;
        }
        let Some(&was_active) = watch.written_under.get(&value) else { return result };
        let is_source = b.eq(b.per_lane(|lane| lane), lane);
        let is_stale = b.any(b.and_not(is_source, b.or(was_active, self.exec)));
        b.make(Op::FromInactive(Substitute::Stale), b.width(result), &[result, b.and(is_stale, b.any(self.exec))])
    }
}

//! What the checker must be told while instructions are still there to be seen: waits, and EXEC at barriers.

use anygpu_session::{Check, Checks};
use rustc_hash::FxHashMap;

use super::Lifter;
use crate::decode::{Instruction, Register};
use crate::family::Family;
use crate::flow::{Node, early_uses};
use crate::ir::{Op, Suspicion};

pub struct Suspects {
    early_uses: FxHashMap<(usize, u32), u32>,
    watches_barriers: bool,
}

impl Suspects {
    pub fn new(family: Family, nodes: &[Node], checks: Checks) -> Self {
        let early_uses = if checks.has(Check::Waits) { early_uses(family, nodes) } else { FxHashMap::default() };
        Self { early_uses, watches_barriers: checks.has(Check::Barriers) }
    }

    /// Comes before the instruction, which is in the node with that number.
    pub(super) fn raise(&self, lifter: &Lifter, node: usize, inst: &Instruction) {
        let b = lifter.b;
        b.set_origin(inst.address);
        if let Some(&load) = self.early_uses.get(&(node, inst.address)) {
            let is_scalar = inst.name.starts_with("s_");
            let lanes = if is_scalar { b.lanes_where(|lane| lane == 0) } else { lifter.mask_in(Register::EXEC) };
            b.effect(Op::Suspect(Suspicion::EarlyUse(load)), &[lanes]);
        }
        if self.watches_barriers && matches!(&*inst.name, "s_barrier" | "s_barrier_wait") {
            b.effect(Op::Suspect(Suspicion::MissesBarrier), &[b.not(lifter.mask_in(Register::EXEC))]);
        }
    }
}

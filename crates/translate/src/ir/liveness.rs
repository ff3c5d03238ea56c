//! Where each value is still needed.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{BlockId, Function, Op, Value};

pub struct Liveness<'a> {
    function: &'a Function,
    /// For each block, the values that are needed after it.
    live_out: Vec<FxHashSet<Value>>,
}

impl<'a> Liveness<'a> {
    pub fn new(function: &'a Function) -> Self {
        // Each entry is a value and a block at whose end it is needed.
        let mut wanted = Vec::new();
        for (id, block) in function.blocks.iter().enumerate() {
            let mut used: Vec<_> = block.exit.operand().into_iter().flat_map(|value| needs(function, value)).collect();
            for &value in &block.insts {
                if function[value].op == Op::Phi {
                    for (&arg, &pred) in function[value].args.iter().zip(&block.preds) {
                        wanted.extend(needs(function, arg).into_iter().map(|value| (value, pred)));
                    }
                } else {
                    used.extend(operands(function, value));
                }
            }
            for value in used.into_iter().filter(|&value| function[value].block != id) {
                wanted.extend(block.preds.iter().map(|&pred| (value, pred)));
            }
        }
        let mut live_out = vec![FxHashSet::default(); function.blocks.len()];
        while let Some((value, block)) = wanted.pop() {
            if live_out[block].insert(value) && function[value].block != block {
                wanted.extend(function.blocks[block].preds.iter().map(|&pred| (value, pred)));
            }
        }
        Self { function, live_out }
    }

    /// Shows `visit` each instruction after the phis, last first: it, the operands that it is the last to use, and
    /// what is needed before it. Gives what is needed after the phis.
    pub fn walk_back(
        &self,
        block: BlockId,
        mut visit: impl FnMut(Value, &[Value], &FxHashSet<Value>),
    ) -> FxHashSet<Value> {
        let function = self.function;
        let mut live = self.live_out[block].clone();
        let block = &function.blocks[block];
        live.extend(block.exit.operand().into_iter().flat_map(|value| needs(function, value)));
        for &value in block.insts.iter().rev().take_while(|&&value| function[value].op != Op::Phi) {
            live.remove(&value);
            let last_uses: SmallVec<[Value; 4]> = operands(function, value).filter(|&used| live.insert(used)).collect();
            visit(value, &last_uses, &live);
        }
        live
    }

    /// For each barrier, sleep and poll, the values that are needed after it, sorted.
    pub fn across_suspensions(&self) -> FxHashMap<Value, Vec<Value>> {
        let function = self.function;
        let mut across = FxHashMap::default();
        for (id, block) in function.blocks.iter().enumerate() {
            if block.insts.iter().any(|&value| function[value].op.suspends()) {
                self.walk_back(id, |value, _, live| {
                    if function[value].op.suspends() {
                        let mut values: Vec<_> = live.iter().copied().collect();
                        values.sort_unstable();
                        across.insert(value, values);
                    }
                });
            }
        }
        across
    }
}

/// What must be at hand to use `value`.
fn needs(function: &Function, value: Value) -> SmallVec<[Value; 4]> {
    match function[value].op.is_made_where_used() {
        true => function[value].args.iter().flat_map(|&arg| needs(function, arg)).collect(),
        false => [value].into_iter().collect(),
    }
}

/// What must be at hand where `user` stands. The parts of a load are made with it.
fn operands(function: &Function, user: Value) -> impl Iterator<Item = Value> {
    let inst = &function[user];
    let args = if inst.op.is_made_where_used() || matches!(inst.op, Op::Part(_)) { &[] } else { inst.args.as_slice() };
    args.iter().flat_map(|&arg| needs(function, arg))
}

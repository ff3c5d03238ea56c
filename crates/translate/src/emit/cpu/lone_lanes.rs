//! Takes the mask out of a loop that runs one lane at a time. A lane that is off skips the loop, and any other is on for
//! as long as it stays.

use super::gathers::accesses;
use crate::ir::{Exit, Function, Inst, Op, Value};
use crate::passes::{SimpleLoop, Truths, diverges, the_same};

pub struct LoneLane {
    /// The lanes that are still in the loop, and what that starts as. It is a phi if the loop diverges.
    pub mask: Value,
    pub first_mask: Value,
    /// For each of the loop's outputs, the value from outside that a lane gets which is off from the start.
    pub when_off: Vec<Value>,
}

impl LoneLane {
    pub fn find(function: &Function, free: &SimpleLoop, outputs: &[Value]) -> Option<Self> {
        let (head, [entry, back]) = (free.head(), free.entry_and_back_edge(function)?);
        let values: Vec<_> = free.values(function).collect();
        if !diverges(function, &values) {
            let mask = common_mask(function, &values)?;
            let kept = |&output: &Value| {
                let phi = function.phis(head).find(|&phi| function[phi].args[back] == output)?;
                is_kept_or_unread(function, output, phi, mask).then(|| function[phi].args[entry])
            };
            return Some(Self { mask, first_mask: mask, when_off: outputs.iter().map(kept).collect::<Option<_>>()? });
        }
        let latch = Some(free.exit.0).filter(|&block| block == function.blocks[head].preds[back])?;
        let Exit::Branch { condition, yes, .. } = function.blocks[latch].exit else { return None };

        let mut going_round = Truths::new(function, &free.blocks);
        going_round.assume(condition, yes == head);
        let mask = function.phis(head).find(|&phi| going_round.of(function[phi].args[back]) == Some(true))?;
        let mut off = Truths::new(function, &free.blocks);
        off.set(mask, false);
        let kept = |&output: &Value| {
            let mut value = output;
            while let Some([active, _, old]) = function.operands(value, Op::Merge) {
                value = (off.of(active) == Some(false)).then_some(old)?;
            }
            (function[value].op == Op::Phi && function[value].block == head).then(|| function[value].args[entry])
        };
        let when_off = outputs.iter().map(kept).collect::<Option<_>>()?;
        let leaves_at_once = off.of(condition) == Some(yes != head);
        leaves_at_once.then(|| Self { mask, first_mask: function[mask].args[entry], when_off })
    }
}

/// That of all a loop's accesses, if it comes from outside.
fn common_mask(function: &Function, values: &[Value]) -> Option<Value> {
    the_same(accesses(function, values).map(|access| access.args[0]))
        .filter(|mask| !values.contains(mask) && function.constant(*mask).is_none())
}

/// Whether a lane outside the `mask` may be given what `phi` started as. A word that it loads is unspecified, so nothing
/// reads what it would make of one.
fn is_kept_or_unread(function: &Function, output: Value, phi: Value, mask: Value) -> bool {
    if let Some([active, _, old]) = function.operands(output, Op::Merge) {
        return (active, old) == (mask, phi);
    }
    let is_arithmetic = |inst: &Inst| inst.op.is_lanewise() && !matches!(inst.op, Op::Merge | Op::Select | Op::Part(_));
    let sources = function.reach(vec![output], |inst| inst.block == function[phi].block && is_arithmetic(inst));
    let is_loaded = |&value: &Value| sources[value.index()] && matches!(function[value].op, Op::Part(_));
    function.blocks[function[phi].block].insts.iter().any(is_loaded)
}

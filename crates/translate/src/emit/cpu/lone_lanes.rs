//! Takes the mask out of a loop that runs one lane at a time. A lane that is off skips the loop, and any other is on for
//! as long as it stays.

use crate::ir::{Exit, Function, Op, Value};
use crate::passes::{FreeLoop, Truths};

pub struct LoneLane {
    /// The phi of the lanes that are still in the loop, and what it starts as.
    pub mask: Value,
    pub first_mask: Value,
    /// For each of the loop's outputs, the value from outside that a lane gets which is off from the start.
    pub when_off: Vec<Value>,
}

impl LoneLane {
    pub fn find(function: &Function, free: &FreeLoop, outputs: &[Value]) -> Option<Self> {
        let (head, latch) = (free.blocks[0], free.exit.0);
        let preds = &function.blocks[head].preds;
        let [entry, back] = [free.entered_from, latch].map(|block| preds.iter().position(|&pred| pred == block));
        let (entry, back) = entry.zip(back).filter(|_| preds.len() == 2)?;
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

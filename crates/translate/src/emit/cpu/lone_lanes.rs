//! Takes the mask out of a loop that runs one lane at a time. A lane that is off skips the loop, and any other is on for
//! as long as it stays.

use crate::ir::{Exit, Function, Op, Value};
use crate::passes::{SimpleLoop, Truths};

pub struct LoneLane {
    /// The phi of the lanes that are still in the loop, and what it starts as.
    pub mask: Value,
    pub first_mask: Value,
    /// For each of the loop's outputs, the value from outside that a lane gets which is off from the start.
    pub when_off: Vec<Value>,
}

impl LoneLane {
    pub fn find(function: &Function, free: &SimpleLoop, outputs: &[Value]) -> Option<Self> {
        let (head, [entry, back]) = (free.head(), free.entry_and_back_edge(function)?);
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

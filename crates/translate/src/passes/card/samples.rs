//! Guesses what the lanes of a value hold, to see the pattern of an address. Only speed depends on it.

use crate::ir::{Function, Op, Value, evaluate};

/// For each value, its lanes in the first wave, in a loop's first turn, with unknown uniform values taken as 0.
pub struct Samples(Vec<Option<Vec<u64>>>);

impl Samples {
    /// Only `wanted` and what they depend on get any.
    pub fn new(function: &Function, wanted: Vec<Value>) -> Self {
        if wanted.is_empty() {
            return Self(Vec::new());
        }
        let (is_needed, varying) = (function.reach(wanted, |_| true), function.varying());
        let mut samples = Self(vec![None; function.insts.len()]);
        let lanes = function.wave_size as usize;
        for value in function.ordered().into_iter().filter(|value| is_needed[value.index()]) {
            let found: Option<_> = (0..lanes).map(|lane| samples.lane(function, value, lane)).collect();
            samples.0[value.index()] = found.or_else(|| (!varying[value.index()]).then(|| vec![0; lanes]));
        }
        samples
    }

    pub fn of(&self, value: Value) -> Option<&[u64]> {
        self.0[value.index()].as_deref()
    }

    fn lane(&self, function: &Function, value: Value, lane: usize) -> Option<u64> {
        let inst = &function[value];
        let of = |&arg: &Value| Some(self.of(arg)?[lane]);
        let is_constant = |value: Value| function.constant(value).is_some();
        match (&inst.op, inst.args.as_slice()) {
            (Op::Const(bits), _) => Some(*bits),
            (Op::LaneConstant(lanes), _) => Some(lanes[lane]),
            (Op::Phi, args) => args.iter().find_map(of),
            // A constant in place of an address keeps a lane out of a buffer.
            (Op::Select, &[_, usual, other] | &[_, other, usual]) if is_constant(other) && !is_constant(usual) => {
                of(&usual)
            }
            (op, args) => {
                let operands: Vec<_> = args.iter().map(of).collect::<Option<_>>()?;
                evaluate(op, inst.width, function[*args.first()?].width, &operands)
            }
        }
    }
}

//! What is known of masks in one lane, which runs some blocks by itself: there [`Op::Any`] is the lane's own bit.

use rustc_hash::FxHashMap;

use crate::ir::{BlockId, Function, Op, Value, Width};

/// How many gates are looked through. What lies further back counts as unknown.
const DEPTH: u32 = 48;

#[derive(Clone)]
pub struct Truths<'a> {
    function: &'a Function,
    /// In order.
    alone_in: &'a [BlockId],
    known: FxHashMap<Value, bool>,
}

impl<'a> Truths<'a> {
    pub fn new(function: &'a Function, alone_in: &'a [BlockId]) -> Self {
        Self { function, alone_in, known: FxHashMap::default() }
    }

    /// Notes that `mask` has that value, and what follows for its operands.
    pub fn assume(&mut self, mask: Value, truth: bool) {
        let mut pending = vec![(mask, truth)];
        while let Some((mask, truth)) = pending.pop() {
            if self.known.insert(mask, truth).is_some() {
                continue;
            }
            let inst = &self.function[mask];
            match (&inst.op, inst.args.as_slice(), truth) {
                (Op::Any, &[a], _) if self.is_alone(mask) => pending.push((a, truth)),
                (Op::Xor, &[a, b], _) => pending.extend(self.of(b).map(|flips| (a, truth != flips))),
                (Op::And, &[a, b], true) | (Op::Or, &[a, b], false) => pending.extend([(a, truth), (b, truth)]),
                (Op::And | Op::Or, &[a, b], _) if self.of(a) == Some(!truth) => pending.push((b, truth)),
                (Op::And | Op::Or, &[a, b], _) if self.of(b) == Some(!truth) => pending.push((a, truth)),
                (Op::Merge | Op::Select, &[condition, yes, no], _)
                    if self.of(condition) == Some(true) || self.of(no) == Some(!truth) =>
                {
                    pending.extend([(condition, true), (yes, truth)]);
                }
                _ => {}
            }
        }
    }

    /// As [`Self::assume`], with no conclusions.
    pub fn set(&mut self, mask: Value, truth: bool) {
        self.known.insert(mask, truth);
    }

    pub fn of(&self, value: Value) -> Option<bool> {
        self.derive(value, DEPTH, &mut FxHashMap::default())
    }

    fn is_alone(&self, value: Value) -> bool {
        self.alone_in.binary_search(&self.function[value].block).is_ok()
    }

    fn derive(&self, value: Value, depth: u32, seen: &mut FxHashMap<Value, Option<bool>>) -> Option<bool> {
        let inst = &self.function[value];
        if let Some(&truth) = self.known.get(&value) {
            return Some(truth);
        }
        if let Some(&truth) = seen.get(&value) {
            return truth;
        }
        if inst.width != Width::Bool || depth == 0 {
            return None;
        }
        let mut of = |index: usize| self.derive(inst.args[index], depth - 1, seen);
        let truth = match inst.op {
            Op::Const(truth) => Some(truth == 1),
            Op::Any if self.is_alone(value) => of(0),
            Op::Xor => of(0).zip(of(1)).map(|(a, b)| a != b),
            Op::And | Op::Or => {
                let decisive = Some(inst.op == Op::Or);
                match [of(0), of(1)] {
                    both if both.contains(&decisive) => decisive,
                    [a, b] => a.and(b),
                }
            }
            Op::Merge | Op::Select => match of(0) {
                Some(condition) => of(if condition { 1 } else { 2 }),
                None => of(1).filter(|&yes| of(2) == Some(yes)),
            },
            _ => None,
        };
        seen.insert(value, truth);
        truth
    }
}

//! Gives a wide buffer access one scalar test for the usual wave, all of whose lanes are on and in range.
//!
//! Its mask becomes part of its room, so a load needs no merge to give the other lanes zeros. Only a wave that fails the
//! test works out each lane's room.

use rustc_hash::FxHashSet;

use crate::ir::{Compare, Function, Op, Value, Width};
use crate::passes::rebuild::{Rebuilder, rebuild};
use crate::passes::shapes::Shapes;
use crate::passes::shapes::ranges::{Range, ranges, reach};

/// Lanes that are further apart might wrap twice.
const LONGEST_REACH: u64 = 1 << 30;
const MOST_CONDITIONS: usize = 6;

/// `waves` is the most that a workgroup has.
pub fn test_whole_waves(function: Function, waves: usize) -> Function {
    let has_room = |op: &Op| matches!(op, Op::Load(access) | Op::Store(access) if access.has_room);
    if !function.insts.iter().any(|inst| has_room(&inst.op)) {
        return function;
    }
    let (shapes, mut unmasked) = (Shapes::new(&function, waves), FxHashSet::default());
    rebuild(&function, |r, value| {
        if has_room(&function[value].op) {
            return Tester { r, shapes: &shapes }.unmask(value).inspect(|_| _ = unmasked.insert(value));
        }
        let [mask, part, zero] = function.operands(value, Op::Merge)?;
        let load = *function[part].args.first().filter(|load| unmasked.contains(load))?;
        (function[load].args[0] == mask && function.constant(zero) == Some(0)).then(|| r.get(part))
    })
}

/// It takes old values, and gives new ones.
struct Tester<'a, 'old> {
    r: &'a Rebuilder<'old>,
    shapes: &'a Shapes<'a>,
}

impl Tester<'_, '_> {
    fn unmask(&self, value: Value) -> Option<Value> {
        let (r, inst) = (self.r, &self.r.old[value]);
        let (Op::Load(access) | Op::Store(access)) = inst.op else { return None };
        let room = *inst.args.last()?;
        let [available, _] = r.old.operands(room, Op::LShr).filter(|[_, count]| r.old.constant(*count) == Some(2))?;
        // The room is 0 where this fails, in any case.
        let is_range_check = |&condition: &Value| {
            let operands = r.old.operands(condition, Op::Compare(Compare::ULe));
            operands.is_some_and(|[least, bytes]| r.old.constant(least) == Some(4) && bytes == available)
        };
        let mut conditions = self.conjuncts(inst.args[0]);
        conditions.retain(|condition| !is_range_check(condition));
        let mut is_whole = self.all_have(available, access.bytes.into())?;
        let mut own_room = r.get(room);
        for condition in conditions {
            is_whole = r.and(is_whole, self.holds_everywhere(condition)?);
            own_room = r.select(r.get(condition), own_room, 0);
        }
        let mut args = r.args(value);
        args[0] = r.boolean(true);
        *args.last_mut()? = r.make(Op::TestedRoom, Width::B32, &[is_whole, own_room]);
        Some(r.make(inst.op.clone(), inst.width, &args))
    }

    fn conjuncts(&self, mask: Value) -> Vec<Value> {
        let mut terms = vec![mask];
        while terms.len() < MOST_CONDITIONS
            && let Some(at) = terms.iter().position(|&term| self.r.old[term].op == Op::And)
        {
            let both = terms.remove(at);
            terms.extend(&self.r.old[both].args);
        }
        terms
    }

    /// A uniform condition under which every lane has so many bytes `available`.
    fn all_have(&self, available: Value, bytes: i64) -> Option<Value> {
        let r = self.r;
        if let Some(ranges) = self.ranges(available) {
            return Some(self.all(ranges, |range| range.side_tests(r, false, r.word(bytes as u32), false, false)));
        }
        let [larger, offset] = r.old.operands(available, Op::Sub)?;
        let [a, b] = r.old.operands(larger, Op::UMax)?;
        let (_, size) = [(a, b), (b, a)].into_iter().find(|&(own, size)| own == offset && self.is_uniform(size))?;
        let last = r.sub(r.get(size), bytes);
        let fit = self.all(self.ranges(offset)?, |range| range.side_tests(r, true, last, false, false));
        Some(r.and(r.uge(r.get(size), bytes), fit))
    }

    /// A uniform condition under which a mask has all lanes on. `None` if it is not expected to.
    fn holds_everywhere(&self, mask: Value) -> Option<Value> {
        let (r, inst) = (self.r, &self.r.old[mask]);
        let (signed, is_strict) = match inst.op {
            _ if self.shapes.is_tabled(mask) => return None,
            _ if self.is_uniform(mask) => return Some(r.get(mask)),
            Op::Compare(Compare::ULt) => (false, true),
            Op::Compare(Compare::ULe) => (false, false),
            Op::Compare(Compare::SLt) => (true, true),
            Op::Compare(Compare::SLe) => (true, false),
            _ => return None,
        };
        let is_below = self.is_uniform(inst.args[1]);
        let (index, bound) = (inst.args[usize::from(!is_below)], inst.args[usize::from(is_below)]);
        let ranges = self.ranges(index).filter(|_| self.is_uniform(bound))?;
        Some(self.all(ranges, |range| range.side_tests(r, is_below, r.get(bound), signed, is_strict)))
    }

    fn all(&self, ranges: Vec<Range>, tests: impl Fn(Range) -> [Value; 2]) -> Value {
        ranges.into_iter().flat_map(tests).fold(self.r.boolean(true), |all, test| self.r.and(all, test))
    }

    fn ranges(&self, index: Value) -> Option<Vec<Range>> {
        let shape = self.shapes.of(index).filter(|shape| reach(shape) < LONGEST_REACH)?;
        (self.r.old[index].width == Width::B32).then(|| ranges(self.r, self.r.get(index), &shape))
    }

    fn is_uniform(&self, value: Value) -> bool {
        !self.shapes.varying[value.index()]
    }
}

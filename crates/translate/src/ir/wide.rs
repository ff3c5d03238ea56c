//! Puts 64-bit values together again, which the guest's registers split into halves.

use super::{Builder, Compare, Op, Value, Width};

/// How far a term is looked for among others.
const DEEPEST_SUM: u32 = 2;

impl Builder {
    pub(super) fn fold_half(&self, high: bool, whole: Value) -> Option<Value> {
        let inst = self.function()[whole].clone();
        match (inst.op, high) {
            (Op::Pair, _) => Some(inst.args[usize::from(high)]),
            (Op::ZeroExtend | Op::SignExtend, false) => Some(inst.args[0]),
            (Op::SignExtend, true) => Some(self.ashr(inst.args[0], 31)),
            // The write under EXEC stays outermost, where its readers look for it.
            (Op::Merge, _) => {
                let half = |value| if high { self.high(value) } else { self.low(value) };
                Some(self.merge(inst.args[0], half(inst.args[1]), half(inst.args[2])))
            }
            _ => None,
        }
    }

    pub(super) fn fold_pair(&self, low: Value, high: Value) -> Option<Value> {
        if self.known(high) == Some(0) {
            return Some(self.zero_extend(low));
        }
        if let Some([x, count]) = self.operands(high, Op::AShr)
            && (x, self.known(count)) == (low, Some(31))
        {
            return Some(self.sign_extend(low));
        }
        if let Some(whole) = self.whole_of(low, high) {
            return Some(whole);
        }
        for first in [0, 2] {
            if let Some([load]) = self.operands(low, Op::Part(first))
                && self.operands(high, Op::Part(first + 1)) == Some([load])
                && !matches!(self.function()[load].op, Op::Matrix(_))
            {
                return Some(self.make(Op::Part(first), Width::B64, &[load]));
            }
        }
        if let Some([x, y, carry]) = self.operands(high, Op::AddCarry)
            && let Some([a, b]) = self.operands(carry, Op::Carry)
            && self.add(a, b) == low
        {
            let fit = |x, y| self.kinship(a, x).max(self.kinship(b, y));
            let (x, y) = if fit(y, x) > fit(x, y) { (y, x) } else { (x, y) };
            return Some(self.add(self.pair(a, x), self.pair(b, y)));
        }
        if let Some(difference) = self.whole_difference(low, high) {
            return Some(difference);
        }
        // A product of 64 bits is that of the low words, with the other terms added to its high word.
        if let Some([whole]) = self.operands(low, Op::Low)
            && let Some(terms) = self.other_terms(high, whole, DEEPEST_SUM)
        {
            return Some(self.add(whole, self.pair(self.word(0), terms)));
        }
        [Op::Merge, Op::Select].into_iter().find_map(|op| {
            let ([mask, a, b], [other, c, d]) = (self.operands(low, op.clone())?, self.operands(high, op.clone())?);
            // Bounded, since a register that many nested branches write is a long chain of these.
            let shallow = self
                .operands(b, op.clone())
                .is_none_or(|[_, _, older]| self.operands::<3>(older, op.clone()).is_none());
            (mask == other && shallow).then(|| self.make(op, Width::B64, &[mask, self.pair(a, c), self.pair(b, d)]))
        })
    }

    /// The difference of 64 bits that these are the halves of.
    fn whole_difference(&self, low: Value, high: Value) -> Option<Value> {
        let [before, taken] = self.operands(high, Op::Sub)?;
        let [borrow, one, zero] = self.operands(taken, Op::Select)?;
        let [a, b] = self.operands(borrow, Op::Compare(Compare::ULt))?;
        if (self.known(one), self.known(zero)) != (Some(1), Some(0)) || self.sub(a, b) != low {
            return None;
        }
        let [x, y] = self.operands(before, Op::Sub).unwrap_or([before, self.word(0)]);
        Some(self.sub(self.pair(a, x), self.pair(b, y)))
    }

    /// What `sum` adds to the high word of `whole`.
    fn other_terms(&self, sum: Value, whole: Value, depth: u32) -> Option<Value> {
        let [a, b] = self.operands(sum, Op::Add)?;
        [(a, b), (b, a)].into_iter().find_map(|(term, other)| match self.operands(term, Op::High) {
            Some([of]) if of == whole => Some(other),
            _ => Some(self.add(self.other_terms(term, whole, depth.checked_sub(1)?)?, other)),
        })
    }

    /// The value that these are the halves of.
    pub(super) fn whole_of(&self, low: Value, high: Value) -> Option<Value> {
        self.operands(high, Op::High).filter(|&whole| self.operands(low, Op::Low) == Some(whole)).map(|[whole]| whole)
    }

    fn kinship(&self, low: Value, high: Value) -> Kinship {
        let function = self.function();
        let (low_inst, high_inst) = (&function[low], &function[high]);
        let adds_the_same = |carry: Value| {
            let terms = &function[carry].args;
            function[carry].op == Op::Carry && terms.iter().all(|term| low_inst.args.contains(term))
        };
        match (&low_inst.op, &high_inst.op) {
            (Op::Low, Op::High) if low_inst.args == high_inst.args => Kinship::Certain,
            (_, Op::AShr) if high_inst.args[0] == low => Kinship::Certain,
            (Op::Add, Op::AddCarry) if adds_the_same(high_inst.args[2]) => Kinship::Certain,
            (Op::Add, Op::AddCarry) | (Op::Phi, Op::Phi) | (Op::LoadConstant, Op::LoadConstant) => Kinship::Likely,
            _ => Kinship::Unknown,
        }
    }
}

/// Whether two words are the halves of one number.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Kinship {
    Unknown,
    Likely,
    Certain,
}

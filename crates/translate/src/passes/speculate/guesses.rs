//! What an operation on regular lanes gives in the usual wave, and the test that shows it.
//!
//! An *index* here is a per-lane value with a known shape. It is taken to lie well inside its bounds: above any small
//! constant, and below any other.

use std::rc::Rc;

use super::assumptions::{assume, assume_everywhere, common_quotient};
use crate::ir::{Compare, Function, Op, Value, Width};
use crate::passes::division::{Division, either_way};
use crate::passes::rebuild::Rebuilder;
use crate::passes::shapes::ranges::{Range, ranges, reach};
use crate::passes::shapes::{Shape, Shapes};

/// The greatest constant that is taken for a lower bound.
const SMALL: u64 = 16;
/// An index that fewer waves can span, such as a lane's parity, is seldom on one side of a bound in all lanes.
const FEWEST_WAVES: u64 = 8;
/// Lanes that are further apart share no row.
const LONGEST_REACH: u64 = 1 << 24;

pub enum Guess {
    /// All lanes of a mask are on.
    Everywhere,
    /// The test by which a 64-bit division takes its shorter way.
    FitsInAWord,
    /// A minimum, maximum or comparison of an index and a bound.
    Bounded {
        index: Value,
        bound: Value,
        is_below: bool,
    },
    /// The index's absolute value.
    Magnitude(Value),
    /// The sign of an index, perhaps combined with that of a uniform value.
    Sign {
        index: Value,
        other: Option<Value>,
    },
    /// A widened index does not wrap.
    Extension,
    /// The bits of an index under a mask of low bits.
    LowBits {
        index: Value,
        mask: Value,
    },
    /// The bits that are kept of a sum are the same in all lanes, from `first_bit` on.
    HighBits {
        sum: Sum,
        first_bit: FirstBit,
    },
    Quotient(Division),
    Remainder(Division),
}

impl Guess {
    pub fn chooses_a_branch(&self) -> bool {
        matches!(self, Self::FitsInAWord)
    }
}

/// `index × factor + (added << 32)`, in 64 bits. Compilers divide by a constant so, and llama.cpp by a variable.
/// `added` has the same offsets as `index`.
#[derive(Clone, Copy)]
pub struct Sum {
    index: Value,
    factor: Option<Value>,
    added: Option<Value>,
    /// Whether the operand is its high word.
    is_high: bool,
}

#[derive(Clone, Copy)]
pub enum FirstBit {
    Known(u32),
    /// A shift's count.
    Count(Value),
}

#[derive(Clone, Copy)]
pub struct Guesser<'a> {
    pub function: &'a Function,
    pub shapes: &'a Shapes<'a>,
}

impl Guesser<'_> {
    fn is_uniform(self, value: Value) -> bool {
        !self.shapes.varying[value.index()]
    }

    /// The shape of an index.
    fn shape(self, value: Value) -> Option<Rc<Shape>> {
        let quarter = self.function[value].width.ones() / 4;
        let is_index = |shape: &Rc<Shape>| shape.wraps.is_empty() && reach(shape) < quarter;
        self.shapes.of(value).filter(|shape| !self.is_uniform(value) && is_index(shape))
    }

    /// The reach of an index whose lanes are all one group.
    fn whole_reach(self, value: Value) -> Option<u64> {
        self.shape(value).filter(|shape| shape.group == shape.offsets.len()).map(|shape| reach(&shape))
    }

    /// The operands as an index and a uniform value.
    fn index_and_uniform(self, operands: &[Value]) -> Option<(Value, Value)> {
        let orders = [(operands[0], operands[1]), (operands[1], operands[0])];
        orders.into_iter().find(|&(index, other)| self.shape(index).is_some() && self.is_uniform(other))
    }

    pub fn guess(self, value: Value) -> Option<Guess> {
        let (function, inst) = (self.function, &self.function[value]);
        if let Some(shape) = self.shapes.of(value) {
            let may_wrap = shape.wraps.iter().any(|&(extension, _)| extension == value);
            return (may_wrap && self.whole_reach(inst.args[0]).is_some()).then_some(Guess::Extension);
        }
        let divides_an_index = |division: &Division| {
            let is_near = self.whole_reach(division.dividend).is_some_and(|reach| reach < LONGEST_REACH);
            is_near && self.is_uniform(division.divisor) && self.is_uniform(division.reciprocal)
        };
        match inst.op {
            Op::Select | Op::UMin if let Some(division) = Division::with_remainder(function, value) => {
                Some(division).filter(divides_an_index).map(Guess::Remainder)
            }
            Op::Select => Division::with_quotient(function, value).filter(divides_an_index).map(Guess::Quotient),
            Op::SMax if let Some(index) = function.magnitude_of(value).filter(|&index| self.shape(index).is_some()) => {
                Some(Guess::Magnitude(index))
            }
            Op::Compare(Compare::Eq | Compare::Ne)
                if function.constant(inst.args[1]) == Some(0) && self.is_high_words(inst.args[0]) =>
            {
                Some(Guess::FitsInAWord)
            }
            Op::SMin | Op::SMax | Op::UMin | Op::UMax | Op::Compare(_) => self.bounded(&inst.args),
            Op::And if inst.width != Width::Bool => self.masked(&inst.args),
            Op::AShr if function.constant(inst.args[1]) == Some(u64::from(inst.width.bits()) - 1) => {
                self.sign(inst.args[0]).or_else(|| self.shifted(inst.args[0], inst.args[1]))
            }
            Op::LShr | Op::AShr if self.is_uniform(inst.args[1]) => self.shifted(inst.args[0], inst.args[1]),
            // A product with a variable is the estimate of a division, which is not the same across its row.
            Op::High => (self.sum(value))
                .filter(|sum| sum.factor.is_none_or(|factor| function.constant(factor).is_some()))
                .and_then(|sum| self.high_bits(sum, FirstBit::Known(0))),
            _ => None,
        }
    }

    /// Whether it is the high words of a dividend and a divisor, combined, or that of the dividend alone.
    fn is_high_words(self, value: Value) -> bool {
        let inst = &self.function[value];
        match inst.op {
            Op::Pair if self.function.constant(inst.args[0]) == Some(0) => {
                self.is_high_words(inst.args[1]) || self.is_high_word(inst.args[1])
            }
            Op::And if self.function.constant(inst.args[1]) == Some(!0 << 32) => true,
            Op::Or => inst.args.iter().any(|&arg| self.is_high_word(arg)),
            _ => false,
        }
    }

    fn is_high_word(self, value: Value) -> bool {
        let inst = &self.function[value];
        match inst.op {
            Op::High => true,
            Op::AShr => self.function.constant(inst.args[1]) == Some(31),
            Op::Merge => self.is_high_word(inst.args[1]),
            _ => false,
        }
    }

    fn bounded(self, operands: &[Value]) -> Option<Guess> {
        let (index, bound) = self.index_and_uniform(operands)?;
        let (width, constant) = (self.function[bound].width, self.function.constant(bound));
        let is_lower_bound = constant.is_some_and(|bits| width.signed(bits).unsigned_abs() <= SMALL);
        let is_wide =
            self.function[index].possible_bits / FEWEST_WAVES > reach(&*self.shape(index)?) || constant.is_none();
        is_wide.then_some(Guess::Bounded { index, bound, is_below: !is_lower_bound })
    }

    fn sign(self, value: Value) -> Option<Guess> {
        if self.shape(value).is_some() {
            return Some(Guess::Sign { index: value, other: None });
        }
        let (index, other) = self.index_and_uniform(&self.function.operands::<2>(value, Op::Xor)?)?;
        Some(Guess::Sign { index, other: Some(other) })
    }

    fn masked(self, operands: &[Value]) -> Option<Guess> {
        let (index, mask) = self.index_and_uniform(operands)?;
        let reach = self.whole_reach(index)?;
        match self.function.constant(mask) {
            None => Some(Guess::LowBits { index, mask }),
            Some(bits) if bits & bits.wrapping_add(1) == 0 => (reach <= bits).then_some(Guess::LowBits { index, mask }),
            Some(bits) => self.high_bits(self.sum(index)?, FirstBit::Known(bits.trailing_zeros())),
        }
    }

    fn shifted(self, value: Value, count: Value) -> Option<Guess> {
        let known = self.function.constant(count).map(|count| count as u32 % self.function[value].width.bits());
        self.high_bits(self.sum(value)?, known.map_or(FirstBit::Count(count), FirstBit::Known))
    }

    /// The sum that `value` is, or is the high word of.
    fn sum(self, value: Value) -> Option<Sum> {
        let function = self.function;
        if self.whole_reach(value).is_some() {
            return Some(Sum { index: value, factor: None, added: None, is_high: false });
        }
        if let Some([wide]) = function.operands(value, Op::High) {
            let product = function.operands::<2>(wide, Op::Mul).and_then(|factors| self.index_and_uniform(&factors));
            let (index, factor) = product.map_or((wide, None), |(index, factor)| (index, Some(factor)));
            let most = if factor.is_some() { LONGEST_REACH } else { u64::MAX };
            return (self.whole_reach(index)? < most).then_some(Sum { index, factor, added: None, is_high: true });
        }
        either_way(function, value, Op::Add).find_map(|[high, added]| {
            let sum = function.operands::<1>(high, Op::High).and_then(|_| self.sum(high)).filter(|sum| sum.is_high)?;
            let is_alike =
                self.whole_reach(added).is_some() && self.shape(added)?.offsets == self.shape(sum.index)?.offsets;
            (is_alike && sum.factor.is_some()).then_some(Sum { added: Some(added), ..sum })
        })
    }

    /// Unless the lanes evidently reach further than the bits that are dropped.
    fn high_bits(self, sum: Sum, first_bit: FirstBit) -> Option<Guess> {
        let step = sum.factor.map_or(Some(1), |factor| self.function.constant(factor));
        let step = step.map(|step| step.wrapping_add(u64::from(sum.added.is_some()) << 32));
        if let (Some(step), FirstBit::Known(bit)) = (step, first_bit) {
            let dropped = bit + if sum.is_high { 32 } else { 0 };
            if self.whole_reach(sum.index)?.checked_mul(step)? >> dropped != 0 {
                return None;
            }
        }
        Some(Guess::HighBits { sum, first_bit })
    }

    fn ranges(self, r: &Rebuilder, index: Value) -> Vec<Range> {
        ranges(r, r.get(index), &self.shape(index).expect("the guess is about an index"))
    }

    /// Tests the guess, and gives the new value that then stands for `value`.
    pub fn replace(self, r: &Rebuilder, value: Value, guess: &Guess) -> Value {
        let inst = &self.function[value];
        let assume_not_negative = |index: Value| {
            let zero = r.like(r.get(index), 0);
            self.ranges(r, index)
                .iter()
                .flat_map(|range| range.side_tests(r, false, zero, true, false))
                .for_each(|test| assume(r, test));
        };
        match *guess {
            Guess::Everywhere => {
                assume_everywhere(r, r.copy(value));
                r.boolean(true)
            }
            Guess::FitsInAWord => {
                self.assume_zero(r, inst.args[0]);
                r.boolean(inst.op == Op::Compare(Compare::Eq))
            }
            Guess::Bounded { index, bound, is_below } => self.replace_bounded(r, value, index, bound, is_below),
            Guess::Magnitude(index) => {
                assume_not_negative(index);
                r.get(index)
            }
            Guess::Sign { index, other } => {
                assume_not_negative(index);
                other.map_or_else(|| r.constant(inst.width, 0), |other| r.ashr(r.get(other), r.get(inst.args[1])))
            }
            Guess::Extension => {
                let shape = self.shapes.of(value).expect("it has a shape");
                assume(r, self.ranges(r, inst.args[0])[0].has_no_wrap(r, inst.op == Op::SignExtend));
                let mut args = r.args(value);
                args[0] = r.read_lane(args[0], r.word(0));
                let first = r.make(inst.op.clone(), Width::B64, &args);
                let offsets = shape.offsets.iter().map(|&offset| offset as u64).collect();
                r.add(first, r.make(Op::LaneConstant(offsets), Width::B64, &[]))
            }
            Guess::LowBits { index, mask } => {
                let (range, mask) = (self.ranges(r, index)[0], r.get(mask));
                let (dropped, kept) = (r.and_not(range.lowest, mask), r.and(range.lowest, mask));
                assume(r, r.eq(r.and(mask, r.add(mask, 1)), 0));
                assume(r, r.uge(r.sub(mask, kept), range.reach));
                r.sub(r.get(index), dropped)
            }
            Guess::HighBits { sum, first_bit } => {
                let operand = self.assume_same_high_bits(r, sum, first_bit);
                match inst.op {
                    Op::High => operand,
                    _ => {
                        let uniform = inst.args.iter().copied().find(|&arg| self.is_uniform(arg));
                        r.make(inst.op.clone(), inst.width, &[operand, r.get(uniform.expect("a count or a mask"))])
                    }
                }
            }
            Guess::Quotient(division) | Guess::Remainder(division) => {
                let (dividend, divisor) = (self.ranges(r, division.dividend)[0], r.get(division.divisor));
                let quotient = common_quotient(r, dividend, divisor, r.get(division.reciprocal));
                match guess {
                    Guess::Quotient(_) => quotient,
                    _ => r.sub(r.get(division.dividend), r.mul(quotient, divisor)),
                }
            }
        }
    }

    /// By scalar tests, as far as its parts allow.
    fn assume_zero(self, r: &Rebuilder, value: Value) {
        let inst = &self.function[value];
        match inst.op {
            Op::Or | Op::Pair => inst.args.iter().for_each(|&part| self.assume_zero(r, part)),
            Op::High if self.shape(inst.args[0]).is_some() => {
                for range in self.ranges(r, inst.args[0]) {
                    assume(r, r.eq(r.high(r.or(range.lowest, range.highest(r))), 0));
                }
            }
            _ => assume_everywhere(r, r.eq(r.get(value), 0)),
        }
    }

    fn replace_bounded(self, r: &Rebuilder, value: Value, index: Value, bound: Value, is_below: bool) -> Value {
        let (inst, new_bound) = (&self.function[value], r.get(bound));
        let on_its_side = |signed, is_strict| {
            let tests = |range: &Range| range.side_tests(r, is_below, new_bound, signed, is_strict);
            self.ranges(r, index).iter().flat_map(tests).for_each(|test| assume(r, test))
        };
        match inst.op {
            Op::Compare(compare @ (Compare::Eq | Compare::Ne)) => {
                self.ranges(r, index)
                    .iter()
                    .for_each(|range| assume(r, r.ugt(r.sub(new_bound, range.lowest), range.reach)));
                r.boolean(compare == Compare::Ne)
            }
            Op::Compare(compare) => {
                let holds = is_below == (inst.args[0] == index);
                let is_strict = matches!(compare, Compare::ULt | Compare::SLt);
                on_its_side(matches!(compare, Compare::SLt | Compare::SLe), is_strict == holds);
                r.boolean(holds)
            }
            _ => {
                on_its_side(matches!(inst.op, Op::SMin | Op::SMax), false);
                if is_below == matches!(inst.op, Op::SMin | Op::UMin) { r.get(index) } else { new_bound }
            }
        }
    }

    /// Gives the operand as it is in the lowest lane.
    fn assume_same_high_bits(self, r: &Rebuilder, sum: Sum, first_bit: FirstBit) -> Value {
        let Range { mut lowest, reach } = self.ranges(r, sum.index)[0];
        let mut reach = r.like(lowest, reach);
        if let Some(factor) = sum.factor {
            let step = r.add(r.get(factor), i64::from(sum.added.is_some()) << 32);
            assume(r, r.ule(step, 1 << 33));
            (lowest, reach) = (r.mul(lowest, r.get(factor)), r.mul(reach, step));
        }
        if let Some(added) = sum.added {
            lowest = r.add(lowest, r.pair(r.word(0), self.ranges(r, added)[0].lowest));
        }
        let operand = |whole| if sum.is_high { r.high(whole) } else { whole };
        let count = match first_bit {
            FirstBit::Known(bit) => r.word(bit),
            FirstBit::Count(count) => r.get(count),
        };
        // The reach is too short to go all the way round.
        let changed = r.xor(operand(lowest), operand(r.add(lowest, reach)));
        assume(r, r.eq(r.lshr(changed, count), 0));
        operand(lowest)
    }
}

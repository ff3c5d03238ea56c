//! Local simplifications, applied as each operation is built.
//!
//! Besides plain algebra they undo what the guest's 32-bit registers force on it: masks kept as
//! integers, and [64-bit values split into halves](super::wide).

use smallvec::SmallVec;

use super::{Builder, Compare, DivisionStep, Op, Value, Width, evaluate};

impl Builder {
    pub(super) fn fold(&self, op: &Op, width: Width, args: &[Value]) -> Option<Value> {
        let &first = args.first()?;
        let constants: Option<SmallVec<[u64; 4]>> = args.iter().map(|&arg| self.known(arg)).collect();
        if let Some(bits) = constants.and_then(|all| evaluate(op, width, self.width(first), &all)) {
            return Some(self.constant(width, bits));
        }
        if matches!(op, Op::And | Op::Shl | Op::LShr | Op::Mul | Op::Low | Op::High)
            && self.derive_possible_bits(op, width, args) & width.ones() == 0
        {
            return Some(self.constant(width, 0));
        }
        match (op, args) {
            (Op::And | Op::Or | Op::Xor, &[a, b]) if width == Width::Bool => self.fold_logic(op, a, b),
            (Op::And | Op::Or | Op::Xor, &[a, b]) => self.fold_bitwise(op, width, a, b),
            (Op::Add | Op::Sub | Op::Mul, &[a, b]) => self.fold_arithmetic(op, a, b),
            (Op::Shl | Op::LShr | Op::AShr, &[a, b]) => self.fold_shift(op, width, a, b),
            (Op::Select | Op::Merge, &[condition, yes, no]) => self.fold_select(op, condition, yes, no),
            (Op::Compare(compare), &[a, b]) => self.fold_compare(*compare, a, b),
            (Op::UMin | Op::UMax | Op::SMin | Op::SMax, &[a, b]) => self.fold_extreme(op, a, b),
            (Op::Carry, &[a, b]) => {
                let most = self.possible_bits(a).checked_add(self.possible_bits(b))?;
                (most <= self.width(a).ones()).then(|| self.boolean(false))
            }
            (Op::AddCarry, &[a, b, carry]) => self.known(carry).map(|carry| self.add(self.add(a, b), carry as i64)),
            (Op::SignExtend, &[a]) if self.possible_bits(a) >> 31 == 0 => Some(self.zero_extend(a)),
            (Op::Low | Op::High, &[a]) => self.fold_half(*op == Op::High, a),
            (Op::Pair, &[low, high]) => self.fold_pair(low, high),
            (Op::FMin | Op::FMax | Op::Quiet | Op::IsSignalling { .. }, _) => self.fold_nans(op, args),
            (Op::HalfToFloat, &[a]) => self.fold_half_to_float(a),
            (Op::Division(DivisionStep::Fixup), &[quotient, denominator, numerator]) => {
                let [_, _, _, rescale] = self.operands(quotient, Op::Division(DivisionStep::Fmas))?;
                let whole = self.operands(rescale, Op::Division(DivisionStep::Rescales))? == [denominator, numerator];
                whole.then(|| self.fdiv(numerator, denominator))
            }
            (Op::Part(_), &[load]) => self.known(load).map(|_| self.constant(width, 0)),
            (Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::StopIf(_), _) if self.known(first) == Some(0) => {
                Some(self.constant(width, 0))
            }
            (Op::Assume, _) => (self.known(first) == Some(1)).then(|| self.constant(width, 0)),
            (Op::WriteRegister(register), &[value]) => {
                self.operands::<0>(value, Op::ReadRegister(*register)).map(|_| self.constant(width, 0))
            }
            (Op::Guard(_) | Op::Touch(_) | Op::Suspect(_), _) => {
                (self.known(first) == Some(0)).then(|| self.constant(width, 0))
            }
            (Op::FromInactive(_), &[value, mask]) => (self.known(mask) == Some(0)).then_some(value),
            (Op::Store(access), _) => {
                let (data, room) = args[2..].split_at(args.len() - 2 - usize::from(access.has_room));
                let wholes = data.chunks(2).map(|halves| self.whole_of(halves[0], *halves.get(1)?));
                let args = [&args[..2], &wholes.collect::<Option<Vec<_>>>()?, room].concat();
                Some(self.make(op.clone(), width, &args))
            }
            _ => self.fold_lanes(op, width, args),
        }
    }

    fn fold_arithmetic(&self, op: &Op, a: Value, b: Value) -> Option<Value> {
        let ((x, x_plus), (y, y_plus)) = (self.split_constant(a), self.split_constant(b));
        match (op, self.known(b)) {
            (Op::Add | Op::Sub, Some(0)) | (Op::Mul, Some(1)) => Some(a),
            (Op::Add, Some(k)) if x_plus != 0 => Some(self.add(x, x_plus.wrapping_add(k) as i64)),
            (Op::Sub, Some(k)) => Some(self.add(a, k.wrapping_neg() as i64)),
            (Op::Sub, None) if x == y => Some(self.like(a, x_plus.wrapping_sub(y_plus) as i64)),
            (Op::Mul, Some(k)) if k.is_power_of_two() => Some(self.shl(a, i64::from(k.ilog2()))),
            _ => None,
        }
    }

    fn fold_shift(&self, op: &Op, width: Width, a: Value, count: Value) -> Option<Value> {
        if *op == Op::AShr && self.possible_bits(a) & width.sign_bit() == 0 {
            return Some(self.lshr(a, count));
        }
        let count = self.known(count)? as u32 % width.bits();
        if count == 0 {
            return Some(a);
        }
        if let (Op::LShr, Some([x, earlier])) = (op, self.operands(a, Op::LShr))
            && let Some(earlier) = self.known(earlier)
        {
            // Had they shifted everything out together, the result would have no possible bits.
            return Some(self.lshr(x, i64::from(earlier as u32 % width.bits() + count)));
        }
        // A half that was packed and is now unpacked.
        if let (Op::LShr, Some([x, y])) = (op, self.operands(a, Op::Or)) {
            let kept = [(x, y), (y, x)].into_iter().find(|&(_, other)| self.possible_bits(other) >> count == 0)?;
            return Some(self.lshr(kept.0, i64::from(count)));
        }
        let [x, left] = self.operands(a, Op::Shl).filter(|_| *op == Op::LShr)?;
        (self.known(left)? == u64::from(count)).then(|| self.and(x, (width.ones() >> count) as i64))
    }

    fn fold_bitwise(&self, op: &Op, width: Width, a: Value, b: Value) -> Option<Value> {
        let constant = self.known(b);
        match (op, constant) {
            (Op::And | Op::Or, _) if a == b => return Some(a),
            (Op::Xor, _) if a == b => return Some(self.constant(width, 0)),
            (Op::Or | Op::Xor, Some(0)) => return Some(a),
            (Op::And, Some(k)) if self.possible_bits(a) & !k == 0 => return Some(a),
            (Op::Or, Some(k)) if self.possible_bits(a) & !k == 0 => return Some(b),
            _ => {}
        }
        if *op == Op::And
            && let Some(&(bits, _)) = [(a, b), (b, a)].iter().find(|&&(bits, mask)| self.clears_lowest_bit(bits, mask))
        {
            return Some(self.and(bits, self.add(bits, -1)));
        }
        let is_ballot = |value| self.operands::<1>(value, Op::Ballot).is_some();
        if (is_ballot(a) || is_ballot(b)) && [a, b].iter().all(|&value| self.function()[value].scalar) {
            return Some(self.ballot(self.make(op.clone(), Width::Bool, &[self.lanes(a), self.lanes(b)])));
        }
        let k = constant?;
        if let Some([x, inner]) = self.operands(a, op.clone()).filter(|[_, inner]| self.known(*inner).is_some()) {
            return Some(self.make(op.clone(), width, &[x, self.make(op.clone(), width, &[inner, b])]));
        }
        self.without_bits_outside(a, k).filter(|_| *op == Op::And).map(|kept| self.and(kept, b))
    }

    /// Whether `mask` has all bits but the lowest that is set in `bits`, as in a loop over the active lanes.
    fn clears_lowest_bit(&self, bits: Value, mask: Value) -> bool {
        let lowest_of = || {
            let [bit, _] =
                self.operands(mask, Op::Xor).filter(|&[_, ones]| self.known(ones) == Some(self.width(mask).ones()))?;
            let [_, count] = self.operands(bit, Op::Shl).filter(|&[one, _]| self.known(one) == Some(1))?;
            let [is_empty, _, zeros] = self.operands(count, Op::Select)?;
            let [of] = self.operands(self.operands(zeros, Op::Low).map_or(zeros, |[wide]| wide), Op::TrailingZeros)?;
            let [tested, zero] = self.operands(is_empty, Op::Compare(Compare::Eq))?;
            (tested == of && self.known(zero) == Some(0)).then_some(of)
        };
        lowest_of() == Some(bits)
    }

    /// A simpler value that agrees with `value` on the bits `wanted`.
    pub(super) fn without_bits_outside(&self, value: Value, wanted: u64) -> Option<Value> {
        if let Some([x, keep]) = self.operands(value, Op::And) {
            return (self.known(keep)? & wanted == wanted).then_some(x);
        }
        let [x, y] = self.operands(value, Op::Or)?;
        [(x, y), (y, x)].into_iter().find(|&(_, other)| self.possible_bits(other) & wanted == 0).map(|kept| kept.0)
    }

    fn fold_half_to_float(&self, half: Value) -> Option<Value> {
        match self.known(half).map(|bits| half::f16::from_bits(bits as u16)) {
            Some(constant) => Some(self.word(constant.to_f32_const().to_bits())),
            None => self.without_bits_outside(half, 0xffff).map(|low| self.half_to_float(low)),
        }
    }

    fn fold_select(&self, op: &Op, condition: Value, yes: Value, no: Value) -> Option<Value> {
        if let Some(truth) = self.known(condition) {
            return Some(if truth == 1 { yes } else { no });
        }
        if yes == no {
            return Some(yes);
        }
        let [_, _, older] = self.operands(no, Op::Merge).filter(|[mask, _, _]| *mask == condition)?;
        Some(self.make(op.clone(), self.width(yes), &[condition, yes, older]))
    }

    fn fold_extreme(&self, op: &Op, a: Value, b: Value) -> Option<Value> {
        let compare = if matches!(op, Op::SMin | Op::SMax) { Compare::SLe } else { Compare::ULe };
        let is_at_most = |x: Value, y: Value| {
            let is_negated = compare == Compare::SLe && self.function().negation_of(x) == Some(y);
            (is_negated && self.possible_bits(y) & self.width(y).sign_bit() == 0)
                || self.evident_order(compare, x, y) == Some(true)
        };
        let (lesser, greater) = [(a, b), (b, a)].into_iter().find(|&(x, y)| is_at_most(x, y))?;
        Some(if matches!(op, Op::UMin | Op::SMin) { lesser } else { greater })
    }

    /// The outcome of a comparison by size, if the operands' possible bits leave only one.
    fn evident_order(&self, compare: Compare, a: Value, b: Value) -> Option<bool> {
        let (width, is_signed) = (self.width(a), matches!(compare, Compare::SLt | Compare::SLe));
        let range = |value: Value| -> Option<(i128, i128)> {
            let number = |bits: u64| if is_signed { width.signed(bits).into() } else { bits.into() };
            let most = number(self.possible_bits(value));
            if self.known(value).is_some() { Some((most, most)) } else { (most >= 0).then_some((0, most)) }
        };
        let ((least_a, most_a), (least_b, most_b)) = (range(a)?, range(b)?);
        let gap = i128::from(matches!(compare, Compare::ULt | Compare::SLt));
        if most_a + gap <= least_b { Some(true) } else { (least_a + gap > most_b).then_some(false) }
    }

    fn fold_compare(&self, compare: Compare, a: Value, b: Value) -> Option<Value> {
        if a == b {
            return Some(self.boolean(matches!(compare, Compare::Eq | Compare::ULe | Compare::SLe)));
        }
        let equal = match compare {
            Compare::Eq => true,
            Compare::Ne => false,
            _ => return self.evident_order(compare, a, b).map(|holds| self.boolean(holds)),
        };
        let Some(k) = self.known(b) else {
            return self.known(a).map(|_| self.make(Op::Compare(compare), Width::Bool, &[b, a]));
        };
        let differs = if let Some([mask]) = self.operands(a, Op::Ballot).filter(|_| k == 0) {
            self.any(mask)
        } else if k & !self.possible_bits(a) != 0 {
            self.boolean(true)
        } else {
            let [condition, yes, no] = self.operands(a, Op::Select)?;
            match (self.known(yes)? != k, self.known(no)? != k) {
                (true, false) => condition,
                (false, true) => self.not(condition),
                (both, _) => self.boolean(both),
            }
        };
        Some(if equal { self.not(differs) } else { differs })
    }

    fn fold_lanes(&self, op: &Op, width: Width, args: &[Value]) -> Option<Value> {
        let inst = self.function()[args[0]].clone();
        match (op, &inst.op) {
            (Op::Ballot, Op::Const(truth)) => Some(self.constant(width, truth.wrapping_neg())),
            (Op::Ballot, Op::Lanes) if self.known(inst.args[0]).is_some() => Some(inst.args[0]),
            (Op::Lanes, Op::Ballot) => Some(inst.args[0]),
            (Op::Lanes, Op::Const(bits)) if *bits == 0 || *bits == inst.width.ones() => Some(self.boolean(*bits != 0)),
            (Op::Lanes, Op::Select) if inst.args[1..].iter().all(|&arg| self.known(arg).is_some()) => {
                let (condition, yes, no) = (inst.args[0], self.lanes(inst.args[1]), self.lanes(inst.args[2]));
                Some(self.or(self.and(condition, yes), self.and_not(no, condition)))
            }
            (Op::Any | Op::ReadLane | Op::FirstLane | Op::Permute, Op::Const(_)) => Some(args[0]),
            (Op::ReadLane, Op::WriteLane) => {
                // Scalar registers spilled to lanes.
                let (lane, mut written) = (self.known(args[1])?, args[0]);
                while let Some([older, at, new]) = self.operands(written, Op::WriteLane) {
                    if self.known(at)? == lane {
                        return Some(new);
                    }
                    written = older;
                }
                Some(self.read_lane(written, args[1]))
            }
            _ => None,
        }
    }

    pub(super) fn derive_possible_bits(&self, op: &Op, width: Width, args: &[Value]) -> u64 {
        let bits = |index: usize| self.possible_bits(args[index]);
        let up_to = |most: Option<u64>| most.map_or(u64::MAX, |most| u64::MAX.unbounded_shr(most.leading_zeros()));
        let count = || self.known(args[1]).map(|count| count as u32 % width.bits());
        match op {
            Op::Const(value) => *value,
            Op::LaneConstant(values) | Op::WaveConstant(values) => values.iter().fold(0, |all, value| all | value),
            Op::Input(super::Input::Wave) => 31,
            Op::And => bits(0) & bits(1),
            Op::Or | Op::Xor => bits(0) | bits(1),
            Op::Select | Op::Merge => bits(1) | bits(2),
            Op::Add if bits(0) & bits(1) == 0 => bits(0) | bits(1),
            Op::Add => {
                up_to(bits(0).checked_add(bits(1))) & u64::MAX.unbounded_shl((bits(0) | bits(1)).trailing_zeros())
            }
            Op::Mul => {
                let zeros = bits(0).trailing_zeros() + bits(1).trailing_zeros();
                up_to(bits(0).checked_mul(bits(1))) & u64::MAX.unbounded_shl(zeros)
            }
            Op::Shl => count().map_or(u64::MAX.unbounded_shl(bits(0).trailing_zeros()), |count| bits(0) << count),
            Op::LShr => count().map_or(up_to(Some(bits(0))), |count| bits(0) >> count),
            Op::UMin => up_to(Some(bits(0).min(bits(1)))),
            Op::PopCount => up_to(Some(bits(0).count_ones().into())),
            Op::LeadingZeros | Op::TrailingZeros => 127,
            Op::ZeroExtend | Op::Low | Op::ReadLane | Op::FirstLane | Op::Permute => bits(0),
            Op::FromInactive(_) => bits(0),
            Op::SignExtend => Width::B32.signed(bits(0)) as u64,
            Op::High => bits(0) >> 32,
            Op::Pair => bits(0) | bits(1) << 32,
            Op::FloatToHalf => 0xffff,
            Op::Part(_) => match self.function()[args[0]].op {
                Op::Load(access) if access.bytes < 4 => (1 << (8 * access.bytes)) - 1,
                _ => u64::MAX,
            },
            _ => u64::MAX,
        }
    }
}

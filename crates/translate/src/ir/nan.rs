//! Signalling NaNs, which only minima and maxima tell from quiet ones.
//!
//! Compilers quiet the operands of those first, and no arithmetic gives a signalling NaN. Folding with that knowledge
//! leaves no test for one in ordinary code.

use super::{Builder, Op, Value, Width};

/// How far back a value is searched for what made it.
const SEARCH_DEPTH: u32 = 6;

/// The bits of a float's magnitude, of infinity, and the one that makes a NaN quiet.
struct NanBits {
    magnitude: u64,
    infinity: u64,
    quiet: u64,
}

impl NanBits {
    fn of(width: Width, half: bool) -> Self {
        let (bits, fraction_bits) = match width {
            _ if half => (16, 10),
            Width::B64 => (64, 52),
            _ => (32, 23),
        };
        let magnitude = u64::MAX >> (65 - bits);
        Self { magnitude, infinity: magnitude >> fraction_bits << fraction_bits, quiet: 1 << (fraction_bits - 1) }
    }
}

impl Builder {
    pub fn is_signalling(&self, value: Value, half: bool) -> Value {
        self.make(Op::IsSignalling { half }, Width::Bool, &[value])
    }

    /// [`Op::IsSignalling`], in integer operations.
    pub fn expand_is_signalling(&self, value: Value, half: bool) -> Value {
        let NanBits { magnitude, infinity, quiet } = NanBits::of(self.width(value), half);
        self.ult(self.sub(self.and(value, magnitude as i64), infinity as i64 + 1), quiet as i64 - 1)
    }

    /// [`Op::Quiet`], in plainer operations.
    pub fn expand_quiet(&self, value: Value) -> Value {
        let quiet = NanBits::of(self.width(value), false).quiet;
        self.select(self.unordered(value, value), self.or(value, quiet as i64), value)
    }

    pub(super) fn fold_nans(&self, op: &Op, args: &[Value]) -> Option<Value> {
        match (op, args) {
            (Op::Quiet, &[a]) => (!self.may_signal(a, false, SEARCH_DEPTH)).then_some(a),
            (&Op::IsSignalling { half }, &[a]) => {
                (!self.may_signal(a, half, SEARCH_DEPTH)).then(|| self.boolean(false))
            }
            (_, &[a, b]) if a == b => Some(self.quiet(a)),
            (_, &[a, b]) => {
                let plain = [a, b].map(|value| self.operands(value, Op::Quiet).map_or(value, |[inner]| inner));
                (plain != [a, b]).then(|| self.make(op.clone(), self.width(a), &plain))
            }
            _ => None,
        }
    }

    fn may_signal(&self, value: Value, half: bool, depth: u32) -> bool {
        use Op::*;
        let inst = self.function()[value].clone();
        let NanBits { magnitude, infinity, quiet } = NanBits::of(inst.width, half);
        if inst.possible_bits & infinity != infinity {
            return false;
        }
        let any_may = |values: &[Value]| depth == 0 || values.iter().any(|&arg| self.may_signal(arg, half, depth - 1));
        match inst.op {
            Const(bits) => (infinity + 1..infinity + quiet).contains(&(bits & magnitude)),
            Select | Merge => any_may(&inst.args[1..]),
            Permute | ReadLane | FirstLane => any_may(&inst.args[..1]),
            FloatToHalf if half => false,
            _ if half => self.without_bits_outside(value, 0xffff).is_none_or(|low| any_may(&[low])),
            FNeg | FAbs => any_may(&inst.args),
            Quiet | FAdd | FSub | FMul | FDiv | Fma | FMin | FMax | Sqrt | Floor | Ceil | Truncate | RoundEven => false,
            FmaToOdd | Ldexp | IntToFloat { .. } | FloatToFloat | HalfToFloat => false,
            _ => true,
        }
    }
}

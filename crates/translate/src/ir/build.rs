//! Appends operations to a function, folding them and sharing equal ones on the way.

use std::cell::{Ref, RefCell};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    Args, BlockId, BranchKind, Compare, Dominators, Exit, FloatCompare, Function, Input, Inst, Op, Stop, Value, Width,
};

/// Methods take `&self`, so that calls can nest as expressions do.
pub struct Builder {
    state: RefCell<State>,
    pub dominators: Dominators,
    pub wave_size: u32,
}

struct State {
    function: Function,
    block: BlockId,
    origin: u32,
    shared: FxHashMap<(Op, Width, Args), SmallVec<[Value; 1]>>,
}

/// A value, or a number that becomes a constant of the width that it is used at.
pub trait Operand: Copy {
    fn at(self, builder: &Builder, width: Width) -> Value;
}

impl Operand for Value {
    fn at(self, _: &Builder, _: Width) -> Value {
        self
    }
}

impl Operand for i64 {
    fn at(self, builder: &Builder, width: Width) -> Value {
        builder.constant(width, self as u64)
    }
}

impl Operand for f64 {
    fn at(self, builder: &Builder, width: Width) -> Value {
        builder.constant(width, if width == Width::B64 { self.to_bits() } else { (self as f32).to_bits().into() })
    }
}

macro_rules! unary {
    ($($name:ident => $op:ident),*) => {$(
        pub fn $name(&self, a: Value) -> Value {
            self.make(Op::$op, self.width(a), &[a])
        }
    )*};
}

macro_rules! binary {
    ($($name:ident => $op:ident),*) => {$(
        pub fn $name(&self, a: Value, b: impl Operand) -> Value {
            let width = self.width(a);
            let second = if matches!(Op::$op, Op::Shl | Op::LShr | Op::AShr | Op::Ldexp) { Width::B32 } else { width };
            self.make(Op::$op, width, &[a, b.at(self, second)])
        }
    )*};
}

macro_rules! conversions {
    ($($name:ident => $op:ident $width:ident),*) => {$(
        pub fn $name(&self, a: Value) -> Value {
            self.make(Op::$op, Width::$width, &[a])
        }
    )*};
}

macro_rules! comparisons {
    ($($name:ident => $op:expr, $swapped:literal;)*) => {$(
        pub fn $name(&self, a: Value, b: impl Operand) -> Value {
            let b = b.at(self, self.width(a));
            self.make($op, Width::Bool, &if $swapped { [b, a] } else { [a, b] })
        }
    )*};
}

impl Builder {
    /// `function` brings its blocks, with their predecessors and no instructions.
    pub fn new(function: Function) -> Self {
        let (dominators, wave_size) = (Dominators::new(&function.blocks), function.wave_size);
        let state = State { function, block: 0, origin: 0, shared: FxHashMap::default() };
        Self { state: RefCell::new(state), dominators, wave_size }
    }

    pub fn finish(self) -> Function {
        self.state.into_inner().function
    }

    /// The function so far. Drop it before building more.
    pub fn function(&self) -> Ref<'_, Function> {
        Ref::map(self.state.borrow(), |state| &state.function)
    }

    /// Continues at the end of `block`, and returns the block that it leaves.
    pub fn switch_to(&self, block: BlockId) -> BlockId {
        std::mem::replace(&mut self.state.borrow_mut().block, block)
    }

    pub fn set_origin(&self, origin: u32) {
        self.state.borrow_mut().origin = origin;
    }

    pub fn set_exit(&self, exit: Exit) {
        let state = &mut *self.state.borrow_mut();
        state.function.blocks[state.block].exit = exit;
        state.function.blocks[state.block].exit_origin = state.origin;
    }

    pub fn set_branch_kind(&self, kind: BranchKind) {
        let state = &mut *self.state.borrow_mut();
        state.function.blocks[state.block].branch = kind;
    }

    pub fn add_stop(&self, stop: Stop) -> u32 {
        let stops = &mut self.state.borrow_mut().function.stops;
        stops.push(stop);
        stops.len() as u32 - 1
    }

    /// A phi whose operands [`Self::set_phi`] gives later.
    pub fn phi(&self, width: Width, scalar: bool) -> Value {
        let phi = self.append(Op::Phi, width, Args::new());
        let state = &mut *self.state.borrow_mut();
        let Function { insts, blocks, .. } = &mut state.function;
        insts[phi.index()].scalar = scalar;
        let list = &mut blocks[state.block].insts;
        let others = list.iter().rev().skip(1).take_while(|value| insts[value.index()].op != Op::Phi).count();
        let first_other = list.len() - 1 - others;
        list[first_other..].rotate_right(1);
        phi
    }

    /// For a phi that nothing uses yet.
    pub fn limit_possible_bits(&self, phi: Value, bits: u64) {
        self.state.borrow_mut().function.insts[phi.index()].possible_bits &= bits;
    }

    pub fn set_phi(&self, phi: Value, incoming: Args) {
        self.state.borrow_mut().function.insts[phi.index()].args = incoming;
    }

    pub fn make(&self, op: Op, width: Width, args: &[Value]) -> Value {
        let mut args = Args::from_slice(args);
        if op.is_commutative() && self.rank(args[0]) > self.rank(args[1]) {
            args.swap(0, 1);
        }
        if let Some(simpler) = self.fold(&op, width, &args) {
            return simpler;
        }
        if !op.is_pure() {
            return self.append(op, width, args);
        }
        let key = (op, width, args);
        if let Some(equal) = self.find(&key) {
            return equal;
        }
        let value = self.append(key.0.clone(), width, key.2.clone());
        self.state.borrow_mut().shared.entry(key).or_default().push(value);
        value
    }

    /// The order of a commutative operation's operands: constants last.
    fn rank(&self, value: Value) -> (bool, Value) {
        (self.known(value).is_some(), value)
    }

    fn find(&self, key: &(Op, Width, Args)) -> Option<Value> {
        let state = self.state.borrow();
        // The bound keeps building linear where many sibling blocks compute the same thing.
        let mut recent = state.shared.get(key)?.iter().rev().take(8).copied();
        // A loop that loads a word again may be waiting for it to change.
        if key.0 == Op::LoadConstant && !state.function.is_fixed_address(key.2[0]) {
            return recent.find(|&value| state.function[value].block == state.block);
        }
        recent.find(|&value| self.dominators.dominates(state.function[value].block, state.block))
    }

    /// As [`Self::make`], with no folding or sharing.
    pub(super) fn append(&self, op: Op, width: Width, args: Args) -> Value {
        let possible_bits = self.derive_possible_bits(&op, width, &args) & width.ones();
        let state = &mut *self.state.borrow_mut();
        let value = Value(state.function.insts.len() as u32);
        let scalar = op.varies().map_or_else(|| args.iter().all(|&arg| state.function[arg].scalar), |varies| !varies);
        let block = if op.is_floating() { 0 } else { state.block };
        if !op.is_floating() {
            state.function.blocks[block].insts.push(value);
        }
        state.function.insts.push(Inst { op, width, args, block, origin: state.origin, possible_bits, scalar });
        value
    }

    pub fn width(&self, value: Value) -> Width {
        self.function()[value].width
    }

    pub fn known(&self, value: Value) -> Option<u64> {
        self.function().constant(value)
    }

    pub fn possible_bits(&self, value: Value) -> u64 {
        self.function()[value].possible_bits
    }

    /// The operands of `value`, if it is an `op`.
    pub fn operands<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        self.function().operands(value, op)
    }

    /// `value` as some other value plus a constant.
    pub fn split_constant(&self, value: Value) -> (Value, u64) {
        self.function().split_constant(value)
    }

    pub fn constant(&self, width: Width, bits: u64) -> Value {
        self.make(Op::Const(bits & width.ones()), width, &[])
    }

    pub fn word(&self, bits: u32) -> Value {
        self.constant(Width::B32, bits.into())
    }

    pub fn boolean(&self, truth: bool) -> Value {
        self.constant(Width::Bool, truth.into())
    }

    /// `number` at the width of `model`.
    pub fn like(&self, model: Value, number: impl Operand) -> Value {
        number.at(self, self.width(model))
    }

    pub fn input(&self, input: Input) -> Value {
        self.make(Op::Input(input), input.width(), &[])
    }

    pub fn per_lane(&self, value: impl Fn(u32) -> u32) -> Value {
        let values = (0..self.wave_size).map(|lane| value(lane).into()).collect();
        self.make(Op::LaneConstant(values), Width::B32, &[])
    }

    pub fn lanes_where(&self, holds: impl Fn(u32) -> bool) -> Value {
        let bits = (0..self.wave_size).map(|lane| u64::from(holds(lane)) << lane).sum();
        self.lanes(self.constant(self.mask_width(), bits))
    }

    /// The width of a ballot.
    pub fn mask_width(&self) -> Width {
        if self.wave_size == 64 { Width::B64 } else { Width::B32 }
    }

    unary! {
        pop_count => PopCount, leading_zeros => LeadingZeros, trailing_zeros => TrailingZeros, bit_reverse => BitReverse,
        quiet => Quiet, fneg => FNeg, fabs => FAbs, sqrt => Sqrt, floor => Floor, ceil => Ceil, truncate => Truncate, round_even => RoundEven
    }

    binary! {
        add => Add, sub => Sub, mul => Mul, and => And, or => Or, xor => Xor, shl => Shl, lshr => LShr, ashr => AShr,
        umin => UMin, umax => UMax, smin => SMin, smax => SMax,
        fadd => FAdd, fsub => FSub, fmul => FMul, fdiv => FDiv, fmin => FMin, fmax => FMax,
        ldexp => Ldexp, permute => Permute
    }

    conversions! {
        zero_extend => ZeroExtend B64, sign_extend => SignExtend B64, low => Low B32, high => High B32,
        half_to_float => HalfToFloat B32, float_to_half => FloatToHalf B32, lanes => Lanes Bool, any => Any Bool
    }

    comparisons! {
        eq => Op::Compare(Compare::Eq), false;
        ne => Op::Compare(Compare::Ne), false;
        ult => Op::Compare(Compare::ULt), false;
        ule => Op::Compare(Compare::ULe), false;
        ugt => Op::Compare(Compare::ULt), true;
        uge => Op::Compare(Compare::ULe), true;
        slt => Op::Compare(Compare::SLt), false;
        sle => Op::Compare(Compare::SLe), false;
        sgt => Op::Compare(Compare::SLt), true;
        sge => Op::Compare(Compare::SLe), true;
        carry => Op::Carry, false;
        feq => Op::FCompare(FloatCompare(FloatCompare::EQUAL)), false;
        flt => Op::FCompare(FloatCompare(FloatCompare::LESS)), false;
        fgt => Op::FCompare(FloatCompare(FloatCompare::GREATER)), false;
        unordered => Op::FCompare(FloatCompare(FloatCompare::UNORDERED)), false;
    }

    pub fn not(&self, a: Value) -> Value {
        self.xor(a, -1)
    }

    pub fn and_not(&self, a: Value, b: Value) -> Value {
        self.and(a, self.not(b))
    }

    pub fn neg(&self, a: Value) -> Value {
        self.sub(self.like(a, 0), a)
    }

    pub fn fma(&self, a: Value, b: impl Operand, c: impl Operand) -> Value {
        self.make(Op::Fma, self.width(a), &[a, self.like(a, b), self.like(a, c)])
    }

    pub fn select(&self, condition: Value, yes: Value, no: impl Operand) -> Value {
        self.make(Op::Select, self.width(yes), &[condition, yes, self.like(yes, no)])
    }

    /// `value`, but `replacement` where `condition` holds.
    pub fn unless(&self, value: Value, condition: Value, replacement: impl Operand) -> Value {
        self.select(condition, self.like(value, replacement), value)
    }

    pub fn merge(&self, mask: Value, new: Value, old: impl Operand) -> Value {
        self.make(Op::Merge, self.width(new), &[mask, new, self.like(new, old)])
    }

    pub fn one_if(&self, condition: Value) -> Value {
        self.select(condition, self.word(1), 0)
    }

    pub fn pair(&self, low: Value, high: impl Operand) -> Value {
        self.make(Op::Pair, Width::B64, &[low, self.like(low, high)])
    }

    pub fn ballot(&self, mask: Value) -> Value {
        self.make(Op::Ballot, self.mask_width(), &[mask])
    }

    pub fn read_lane(&self, value: Value, lane: Value) -> Value {
        self.make(Op::ReadLane, self.width(value), &[value, lane])
    }

    pub fn part(&self, of: Value, index: usize) -> Value {
        self.make(Op::Part(index as u8), Width::B32, &[of])
    }

    pub fn effect(&self, op: Op, args: &[Value]) {
        self.make(op, Width::Void, args);
    }

    /// `bits` bits of `value` from `start`, extended to its whole width.
    pub fn field(&self, value: Value, start: u32, bits: u32, signed: bool) -> Value {
        let width = self.width(value).bits();
        if signed {
            self.ashr(self.shl(value, i64::from(width - start - bits)), i64::from(width - bits))
        } else {
            self.and(self.lshr(value, i64::from(start)), (u64::MAX >> (64 - bits)) as i64)
        }
    }

    /// `into`, with `bits` bits from `start` replaced by the low bits of `value`.
    pub fn insert_field(&self, into: Value, start: u32, bits: u32, value: Value) -> Value {
        let place = ((u64::MAX >> (64 - bits)) << start) as i64;
        self.or(self.and(into, !place), self.and(self.shl(value, i64::from(start)), place))
    }
}

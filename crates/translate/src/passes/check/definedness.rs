//! Gives each value that may come from memory a shadow: a value of the same width with a 1 for each undefined bit.
//!
//! Logic, shifts and selects are exact to the bit, since packed fields and masked lanes depend on that. A sum or product
//! spoils the bits from the lowest undefined one up, and anything else its whole result.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::is_fixed_read;
use crate::ir::{Args, Builder, Compare, Function, Inst, Matrix, Number, Op, Sink, Suspicion, Value, Width};
use crate::passes::rebuild::Rebuilder;

/// How far back the comparison behind a mask is looked for.
const SEARCH_DEPTH: usize = 16;
pub const BRANCH: Op = Op::Suspect(Suspicion::Unwritten(Sink::Branch));

/// Ends each block that branches with a stand-in, which [`Shadows::copy`] makes into the real test.
pub fn mark_branches(function: &mut Function) {
    let Function { insts, blocks, .. } = function;
    for (id, block) in blocks.iter_mut().enumerate() {
        let Some(condition) = block.exit.operand() else { continue };
        let (op, args, origin) = (BRANCH, Args::from_slice(&[condition]), block.exit_origin);
        block.insts.push(Value(insts.len() as u32));
        insts.push(Inst { op, width: Width::Void, args, block: id, origin, possible_bits: 0, scalar: true });
    }
}

/// Keys are values of the old function, and shadows are values of the new one.
pub struct Shadows<'a> {
    pub function: &'a Function,
    pub varying: Vec<bool>,
    has_shadow: Vec<bool>,
    pub values: RefCell<FxHashMap<Value, Value>>,
    /// Of each word of a load, and each value of a matrix product.
    pub parts: RefCell<FxHashMap<Value, Vec<Value>>>,
    /// The masks that have been tested, each with the block.
    tested: RefCell<FxHashSet<(Value, usize)>>,
}

impl<'a> Shadows<'a> {
    /// For what comes from memory.
    pub fn new(function: &'a Function) -> Self {
        let (order, mut from_memory) = (function.ordered(), vec![false; function.insts.len()]);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &value in &order {
                let inst = &function[value];
                let derives = match inst.op {
                    Op::Load(_) | Op::LoadConstant | Op::Atomic(..) => !is_fixed_read(function, value),
                    Op::ReadRegister(_) => true,
                    Op::Merge => inst.args[1..].iter().any(|arg| from_memory[arg.index()]),
                    Op::FromInactive(_) => from_memory[inst.args[0].index()],
                    _ => inst.args.iter().any(|arg| from_memory[arg.index()]),
                };
                changed |= derives && !std::mem::replace(&mut from_memory[value.index()], true);
            }
        }
        Self::for_values(function, from_memory)
    }

    pub fn for_values(function: &'a Function, has_shadow: Vec<bool>) -> Self {
        let (values, parts, tested) = Default::default();
        Self { function, varying: function.varying(), has_shadow, values, parts, tested }
    }

    pub fn of(&self, r: &Rebuilder, value: Value) -> Value {
        let known = self.values.borrow().get(&r.resolve(value)).copied();
        known.unwrap_or_else(|| r.constant(self.function[value].width, 0))
    }

    /// Whether a value is the result of arithmetic on what was loaded, and not just bits that were moved or masked.
    pub fn is_computed(&self, value: Value) -> bool {
        use Op::*;
        let (mut to_visit, mut seen) = (vec![value], FxHashSet::default());
        while let Some(value) = to_visit.pop().filter(|_| seen.len() < SEARCH_DEPTH) {
            let inst = &self.function[value];
            match inst.op {
                _ if !self.has_shadow[value.index()] || !seen.insert(value) => {}
                Merge | Select => to_visit.extend(&inst.args[1..]),
                Phi | Low | High | Pair => to_visit.extend(&inst.args),
                FromInactive(_) => to_visit.push(inst.args[0]),
                Part(_) | LoadConstant | ReadRegister(_) | And | Or | Xor | Shl | LShr | AShr => {}
                ZeroExtend | SignExtend | ReadLane | FirstLane | WriteLane | Permute | Scatter | Atomic(..) => {}
                _ => return true,
            }
        }
        false
    }

    /// Copies anything but an access, and makes its shadow.
    pub fn copy(&'a self, r: &Rebuilder<'a>, value: Value) -> Value {
        let inst = &self.function[value];
        match &inst.op {
            op if *op == BRANCH => {
                self.test_branch(r, inst.args[0]);
                return r.word(0);
            }
            Op::Merge => self.test_mask(r, inst.args[0], value),
            Op::WriteRegister(register) => r.effect(Op::WriteRegister(register.shadow()), &[self.of(r, inst.args[0])]),
            _ => {}
        }
        self.follow(r, value);
        if matches!(inst.op, Op::FromInactive(_)) { r.get(inst.args[0]) } else { r.copy(value) }
    }

    /// Makes the shadow of anything but an access.
    pub fn follow(&'a self, r: &Rebuilder<'a>, value: Value) {
        let inst = &self.function[value];
        match &inst.op {
            op if !self.has_shadow[value.index()] || op.has_effect() => {}
            Op::Matrix(matrix) => _ = self.parts.borrow_mut().insert(value, self.product(r, matrix, &inst.args)),
            _ => {
                let shadow = self.derive(r, inst);
                self.values.borrow_mut().insert(value, shadow);
            }
        }
    }

    fn derive(&'a self, r: &Rebuilder<'a>, inst: &'a Inst) -> Value {
        if inst.op == Op::Phi {
            return r.new_phi(inst.width, inst.scalar, move |r, edge| self.of(r, inst.args[edge]));
        }
        if let Op::Part(index) = inst.op {
            let parts = &self.parts.borrow()[&inst.args[0]][index.into()..];
            return if r.width(parts[0]) == inst.width { parts[0] } else { r.pair(parts[0], parts[1]) };
        }
        let v: Args = inst.args.iter().map(|&arg| r.get(arg)).collect();
        let s: Args = inst.args.iter().map(|&arg| self.of(r, arg)).collect();
        let same = |args: &[Value]| r.make(inst.op.clone(), inst.width, args);
        let spoilt = |shadows: &[Value]| whole(r, shadows, inst.width, inst.possible_bits);
        let upwards = |shadow| r.or(shadow, r.neg(shadow));
        match inst.op {
            Op::And => r.or(r.and(s[0], r.or(v[1], s[1])), r.and(v[0], s[1])),
            Op::Or => r.or(r.and(s[0], r.or(r.not(v[1]), s[1])), r.and_not(s[1], v[0])),
            Op::Xor => r.or(s[0], s[1]),
            Op::ReadRegister(register) => r.make(Op::ReadRegister(register.shadow()), inst.width, &[]),
            Op::Add | Op::Sub | Op::Mul => r.and(upwards(r.or(s[0], s[1])), inst.possible_bits as i64),
            Op::Shl | Op::LShr | Op::AShr => r.or(same(&[s[0], v[1]]), spoilt(&s[1..])),
            Op::ZeroExtend | Op::SignExtend | Op::Low | Op::High | Op::Pair | Op::BitReverse => same(&s),
            Op::Ballot | Op::Lanes => same(&s),
            Op::FNeg | Op::FAbs | Op::FromInactive(_) => s[0],
            Op::HalfToFloat => spoilt(&[r.and(s[0], 0xffff)]),
            Op::Merge => same(&[v[0], s[1], s[2]]),
            Op::Select => r.select(s[0], r.or(r.xor(v[1], v[2]), r.or(s[1], s[2])), same(&[v[0], s[1], s[2]])),
            Op::Compare(Compare::Eq | Compare::Ne) if r.width(v[0]) != Width::Bool => {
                let unknown = r.or(s[0], s[1]);
                r.and(r.ne(unknown, 0), r.eq(r.and_not(r.xor(v[0], v[1]), unknown), 0))
            }
            Op::Any => r.and_not(r.any(s[0]), r.any(r.and_not(v[0], s[0]))),
            Op::ReadLane | Op::FirstLane | Op::Permute => same(&[s[0], v[1]]),
            Op::WriteLane => same(&[s[0], v[1], s[2]]),
            Op::Scatter => same(&[v[0], s[1], v[2]]),
            _ => spoilt(&s),
        }
    }

    /// Counts the undefined terms of each sum, with one product for A's and one for B's.
    fn product(&self, r: &Rebuilder, matrix: &Matrix, operands: &[Value]) -> Vec<Value> {
        let flags: Vec<_> = operands.iter().map(|&value| whole(r, &[self.of(r, value)], Width::B32, 1)).collect();
        let ([left, right, sums], ones) = (matrix.split(&flags), vec![r.word(1); matrix.depth]);
        let counting = Op::Matrix(Matrix { number: Number::Integer, rows: matrix.rows.clone(), ..*matrix }.into());
        let counts = [[left, &ones], [&ones, right]].into_iter().fold(sums.to_vec(), |sums, [a, b]| {
            let product = r.make(counting.clone(), Width::Void, &[a, b, &sums].concat());
            (0..sums.len()).map(|index| r.part(product, index)).collect()
        });
        counts.into_iter().map(|count| whole(r, &[count], matrix.number.width(), u64::MAX)).collect()
    }

    fn test_branch(&self, r: &Rebuilder, condition: Value) {
        let undefined = whole(r, &[self.of(r, condition)], Width::Bool, 1);
        let vote = self.vote_behind(condition);
        let lanes = vote.map_or(r.lanes_where(|lane| lane == 0), |any| self.of(r, self.function[any].args[0]));
        self.blame(r, condition, r.and(undefined, lanes));
    }

    /// The test of a mask that a branch's condition comes from.
    pub fn vote_behind(&self, condition: Value) -> Option<Value> {
        self.sources(condition).find(|&value| self.function[value].op == Op::Any)
    }

    /// Running under a mask is how a wave takes a branch that its lanes may disagree on.
    pub fn test_mask(&self, r: &Rebuilder, mask: Value, user: Value) {
        if self.has_shadow[mask.index()] && self.tested.borrow_mut().insert((mask, self.function[user].block)) {
            self.blame(r, mask, self.of(r, mask));
            r.set_origin(self.function[user].origin);
        }
    }

    /// Names the comparison, which has the source's line and is the same for all that run under its result.
    fn blame(&self, r: &Rebuilder, condition: Value, lanes: Value) {
        r.set_origin(self.function[self.sources(condition).last().unwrap_or(condition)].origin);
        r.effect(BRANCH, &[lanes]);
    }

    /// A condition, and the mask logic that leads to it from a comparison of loaded values.
    fn sources(&self, condition: Value) -> impl Iterator<Item = Value> {
        let step = |&value: &Value| {
            let inst = &self.function[value];
            let is_logic = matches!(inst.op, Op::And | Op::Or | Op::Xor | Op::Phi) && inst.width == Width::Bool;
            let newest = inst.args.iter().copied().filter(|arg| self.has_shadow[arg.index()]).max();
            newest.filter(|_| is_logic || matches!(inst.op, Op::Any | Op::Ballot | Op::Lanes))
        };
        std::iter::successors(Some(condition), step).take(SEARCH_DEPTH)
    }
}

/// `bits` where any of the shadows has a bit set, and else 0.
pub fn whole(b: &Builder, shadows: &[Value], width: Width, bits: u64) -> Value {
    let causes: Vec<_> = shadows.iter().map(|&shadow| cause_of(b, shadow)).collect();
    let union = |width| {
        let alike = causes.iter().filter(|&&cause| b.width(cause) == width);
        alike.fold(b.constant(width, 0), |all, &cause| b.or(all, cause))
    };
    let any = b.or(union(Width::Bool), b.or(b.ne(union(Width::B32), 0), b.ne(union(Width::B64), 0)));
    if width == Width::Bool { any } else { b.select(any, b.constant(width, bits), 0) }
}

/// A value that is 0 where the shadow is. Looking through [`whole`] leaves a chain of arithmetic a single comparison.
fn cause_of(b: &Builder, shadow: Value) -> Value {
    let Some([condition, set, clear]) = b.operands(shadow, Op::Select) else { return shadow };
    if b.known(set).is_none_or(|bits| bits == 0) || b.known(clear) != Some(0) {
        return shadow;
    }
    match b.operands(condition, Op::Compare(Compare::Ne)) {
        Some([cause, zero]) if b.known(zero) == Some(0) => cause,
        _ => condition,
    }
}

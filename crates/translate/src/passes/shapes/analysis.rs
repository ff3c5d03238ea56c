//! Finds the per-lane values whose lanes differ by known amounts.

use std::rc::Rc;

use super::bounds::Counting;
use crate::ir::{Access, Dominators, Function, Inst, Op, Space, Value, Width, evaluate};
use crate::passes::tables::Tables;

/// Shorter runs of lanes would take more scalar work than they save.
const LEAST_GROUP: usize = 8;

/// Within each group of lanes, the value is that of the group's first lane plus an offset.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    pub group: usize,
    /// Zero in each group's first lane.
    pub offsets: Vec<i64>,
    /// How many low bits are zero in each group's first lane.
    alignment: u32,
    /// The extensions to 64 bits that this assumes not to wrap, each with what a wrap would take away.
    pub wraps: Vec<(Value, i64)>,
}

impl Shape {
    fn new(group: usize, size: usize, width: Width, alignment: u32, at: impl Fn(usize) -> i64) -> Self {
        let offset = |lane: usize| width.signed(at(lane).wrapping_sub(at(lane / group * group)) as u64);
        Self { group, offsets: (0..size).map(offset).collect(), alignment, wraps: Vec::new() }
    }

    /// The longest groups in which `alike` holds of each lane and its group's first.
    pub(super) fn longest_group(longest: usize, size: usize, alike: impl Fn(usize, usize) -> bool) -> Option<usize> {
        let groups =
            std::iter::successors(Some(longest), |group| Some(group / 2)).take_while(|&group| group >= LEAST_GROUP);
        groups.into_iter().find(|group| (0..size).all(|lane| alike(lane, lane / group * group)))
    }

    /// The same, with a base for each of these shorter groups.
    pub(super) fn in_groups_of(&self, group: usize, width: Width) -> Self {
        let shape = Self::new(group, self.offsets.len(), width, self.alignment_in(group), |lane| self.offsets[lane]);
        Self { wraps: self.wraps.clone(), ..shape }
    }

    /// How the lanes count up from the first, if they do so with no carry.
    pub(super) fn counting(&self) -> Option<Counting> {
        Counting::of(&self.offsets).filter(|_| self.group == self.offsets.len() && fits_alignment(self))
    }

    /// The longest groups in which all lanes are equal.
    fn flat_group(&self) -> Option<usize> {
        let equal = |a: usize, b: usize| self.offsets[a] == self.offsets[b];
        Self::longest_group(self.group, self.offsets.len(), equal).filter(|_| self.wraps.is_empty())
    }

    fn alignment_in(&self, group: usize) -> u32 {
        self.offsets.iter().step_by(group).fold(self.alignment, |least, offset| least.min(offset.trailing_zeros()))
    }

    /// The shape that fits both.
    fn common(&self, other: &Self, width: Width, longest: usize) -> Option<Self> {
        let gap = |lane: usize| width.signed(self.offsets[lane].wrapping_sub(other.offsets[lane]) as u64);
        let size = self.offsets.len();
        let group = Self::longest_group(longest.min(self.group).min(other.group), size, |a, b| gap(a) == gap(b))?;
        let shape = Self::new(group, size, width, self.alignment_in(group).min(other.alignment_in(group)), |lane| {
            self.offsets[lane]
        });
        (self.wraps == other.wraps).then(|| Self { wraps: self.wraps.clone(), ..shape })
    }

    fn of_table(table: &[u64], size: usize, width: Width) -> Option<Self> {
        let gap = |wave: &[u64], a: usize, b: usize| wave[a].wrapping_sub(wave[b]) & width.ones();
        let alike = |a, b| {
            table.chunks(size).all(|wave| gap(wave, a, b) == if width == Width::Bool { 0 } else { gap(table, a, b) })
        };
        let group = Self::longest_group(size, size, alike)?;
        let alignment = table.iter().step_by(group).fold(0, |all, first| all | first).trailing_zeros();
        Some(Self::new(group, size, width, alignment, |lane| table[lane] as i64))
    }
}

#[derive(Clone, PartialEq)]
enum State {
    /// Not reached yet, so a loop may still assume the best.
    Open,
    Known(Rc<Shape>),
    Irregular,
}

pub struct Shapes<'a> {
    function: &'a Function,
    pub varying: Vec<bool>,
    dominators: Dominators,
    states: Vec<State>,
    pub(super) tables: Tables<'a>,
}

impl<'a> Shapes<'a> {
    /// `waves` is the most that a workgroup has.
    pub fn new(function: &'a Function, waves: usize) -> Self {
        let (varying, dominators) = (function.varying(), Dominators::new(&function.blocks));
        let mut shapes = Self {
            function,
            varying,
            dominators,
            states: vec![State::Open; function.insts.len()],
            tables: Tables::new(function, waves),
        };
        let mut order = function.ordered();
        order.retain(|&value| {
            let Some(table) = shapes.tables.of(value) else { return shapes.varying[value.index()] };
            let shape = Shape::of_table(table, function.wave_size as usize, function[value].width);
            shapes.states[value.index()] = shape.map_or(State::Irregular, |shape| State::Known(shape.into()));
            false
        });
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &value in &order {
                if shapes.states[value.index()] != State::Irregular {
                    let state = shapes.derive(value).map_or(State::Irregular, |shape| State::Known(shape.into()));
                    changed |= std::mem::replace(&mut shapes.states[value.index()], state.clone()) != state;
                }
            }
        }
        shapes
    }

    /// Whether it depends on nothing but a thread's place in its workgroup.
    pub fn is_tabled(&self, value: Value) -> bool {
        self.tables.of(value).is_some()
    }

    pub fn of(&self, value: Value) -> Option<Rc<Shape>> {
        let size = self.function.wave_size as usize;
        match &self.states[value.index()] {
            State::Known(shape) => Some(shape.clone()),
            _ if self.varying[value.index()] => None,
            _ => {
                let alignment = self.function[value].possible_bits.trailing_zeros();
                Some(Shape { group: size, offsets: vec![0; size], alignment, wraps: Vec::new() }.into())
            }
        }
    }

    fn derive(&self, value: Value) -> Option<Shape> {
        let inst = &self.function[value];
        if inst.op == Op::Phi {
            return self.derive_phi(value);
        }
        if let Op::Part(_) = inst.op {
            return self.derive_part(&self.function[inst.args[0]]);
        }
        if !inst.op.is_lanewise() {
            return None;
        }
        let args: Vec<_> = inst.args.iter().map(|&arg| self.of(arg)).collect::<Option<_>>()?;
        let mut shape = self.derive_linear(value, inst, &args).or_else(|| {
            let group = args.iter().map(|arg| arg.flat_group()).min()??;
            Some(Shape::new(group, self.function.wave_size as usize, inst.width, 0, |_| 0))
        })?;
        shape.alignment = shape.alignment.max(inst.possible_bits.trailing_zeros()).min(32);
        Some(shape)
    }

    /// Lanes that all read one address get one word, such as the number of the row that they gather.
    fn derive_part(&self, whole: &Inst) -> Option<Shape> {
        let Op::Load(Access { space: Space::Global | Space::Shared, has_room: false, .. }) = whole.op else {
            return None;
        };
        let size = self.function.wave_size as usize;
        (self.of(whole.args[1])?.flat_group() == Some(size)).then(|| Shape::new(size, size, Width::B32, 0, |_| 0))
    }

    fn derive_phi(&self, phi: Value) -> Option<Shape> {
        let inst = &self.function[phi];
        let reached = |value: &Value| self.states[value.index()] != State::Open || !self.varying[value.index()];
        // Counting the phi's own last state makes it only ever lose knowledge, so the search ends.
        let mut incoming = inst.args.iter().copied().chain([phi]).filter(reached).map(|value| self.of(value));
        let first = Shape::clone(&*incoming.next()??);
        let shape = incoming.try_fold(first, |all, next| all.common(&*next?, inst.width, usize::MAX))?;
        let outside = |wrap: &(Value, i64)| self.dominators.strictly_dominates(self.function[wrap.0].block, inst.block);
        shape.wraps.iter().all(outside).then_some(shape)
    }

    fn derive_linear(&self, value: Value, inst: &Inst, args: &[Rc<Shape>]) -> Option<Shape> {
        let (a, size) = (&args[0], self.function.wave_size as usize);
        let shape = |group, alignment, at: &dyn Fn(usize) -> i64| Shape::new(group, size, inst.width, alignment, at);
        let scaled = |wraps: &[(Value, i64)], by: i64| {
            wraps.iter().map(|&(at, scale)| (at, scale.wrapping_mul(by))).collect::<Vec<_>>()
        };
        let constant = inst.args.get(1).and_then(|&arg| self.function.constant(arg));
        let times = |factor: u64| Shape {
            wraps: scaled(&a.wraps, factor as i64),
            ..shape(a.group, a.alignment + factor.trailing_zeros(), &|lane| a.offsets[lane].wrapping_mul(factor as i64))
        };
        let disjoint = || self.function[inst.args[0]].possible_bits & self.function[inst.args[1]].possible_bits == 0;
        match inst.op {
            Op::Select | Op::Merge => args[1].common(&args[2], inst.width, a.flat_group()?),
            _ if inst.width == Width::Bool => None,
            Op::Add | Op::Sub | Op::Or | Op::Xor if matches!(inst.op, Op::Add | Op::Sub) || disjoint() => {
                let (b, sign) = (&args[1], if inst.op == Op::Sub { -1 } else { 1 });
                let group = a.group.min(b.group);
                let sum = |lane: usize| a.offsets[lane].wrapping_add(b.offsets[lane].wrapping_mul(sign));
                let wraps = [a.wraps.clone(), scaled(&b.wraps, sign)].concat();
                (wraps.len() <= 3)
                    .then(|| Shape { wraps, ..shape(group, a.alignment_in(group).min(b.alignment_in(group)), &sum) })
            }
            Op::Mul => constant.map(times),
            Op::Shl => constant.map(|count| times(1 << (count % u64::from(inst.width.bits())))),
            // A wrap changes only the high half.
            Op::Low => Some(shape(a.group, a.alignment, &|lane| a.offsets[lane])),
            Op::Pair if args[1].flat_group()? < a.group => None,
            Op::ZeroExtend | Op::SignExtend | Op::Pair => {
                let reach = a.offsets.iter().map(|offset| offset.abs()).max()?;
                let exact = reach == 0 || self.function[inst.args[0]].possible_bits >> 31 == 0 || fits_alignment(a);
                let wraps = if exact { Vec::new() } else { vec![(value, 1 << 32)] };
                (reach < 1 << 29).then(|| Shape { wraps, ..Shape::clone(a) })
            }
            Op::And | Op::Or | Op::Xor | Op::LShr | Op::AShr if fits_alignment(a) => {
                let k = constant?;
                let alignment = match inst.op {
                    Op::And => a.alignment.max(k.trailing_zeros()),
                    Op::Or | Op::Xor => a.alignment.min(k.trailing_zeros()),
                    _ => a.alignment.saturating_sub(k as u32 % inst.width.bits()),
                };
                let apply = |lane: usize| {
                    evaluate(&inst.op, inst.width, inst.width, &[a.offsets[lane] as u64, k]).unwrap_or(0) as i64
                };
                Some(shape(a.group, alignment, &apply))
            }
            _ => None,
        }
    }
}

/// Whether the offsets use only bits that are zero in the first lane, so that adding them carries nothing.
fn fits_alignment(shape: &Shape) -> bool {
    shape.wraps.is_empty() && shape.offsets.iter().all(|offset| (0..1 << shape.alignment.min(30)).contains(offset))
}

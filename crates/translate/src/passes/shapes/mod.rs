//! Turns per-lane index arithmetic into scalar arithmetic, and says of each address how its lanes lie.
//!
//! Most addresses are a uniform base plus an offset for each lane that is known at translation, perhaps with
//! one base for each row of a 2D block. Such a value becomes a [`Op::Spread`] of its bases, which lets the
//! CPU use plain vector loads and stores where it would otherwise gather and scatter.

mod analysis;
mod bounds;
mod indices;
pub mod ranges;
mod swizzles;

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

pub use analysis::{Shape, Shapes};

use super::rebuild::{Rebuilder, rebuild};
use super::tables::ballot;
use crate::ir::{Access, Builder, Compare, Function, Input, Inst, Op, Space, Spread, Value, Width, Wrap};

/// In bytes.
const LONGEST_ROW: u64 = 2048;

/// `waves` is the most that a workgroup has.
pub fn spread_addresses(function: &Function, waves: usize) -> Function {
    let factors = loads_of_packed_factors(function);
    let pass = Pass { function, shapes: Shapes::new(function, waves), factors, bases: RefCell::default() };
    rebuild(function, |r, value| pass.replace(r, value))
}

fn loads_of_packed_factors(function: &Function) -> FxHashSet<Value> {
    let is_packed = |inst: &&Inst| matches!(&inst.op, Op::Matrix(matrix) if matrix.batch.factors.is_some());
    let operands = function.insts.iter().filter(is_packed).flat_map(|product| &product.args);
    operands.filter_map(|&word| function.operands(word, Op::Part(0))).map(|[load]| load).collect()
}

struct Pass<'a> {
    function: &'a Function,
    shapes: Shapes<'a>,
    /// The loads that give a matrix product packed factors.
    factors: FxHashSet<Value>,
    /// For an old value, the new uniform values that are its groups' first lanes, if nothing wraps.
    bases: RefCell<FxHashMap<Value, Vec<Value>>>,
}

impl<'a> Pass<'a> {
    fn size(&self) -> usize {
        self.function.wave_size as usize
    }

    fn replace(&'a self, r: &Rebuilder<'a>, value: Value) -> Option<Value> {
        let inst = &self.function[value];
        if let Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Guard(_) | Op::Touch(_) = inst.op {
            let mut args = r.args(value);
            args[1] = self.address(r, value).unwrap_or(args[1]);
            return Some(r.make(inst.op.clone(), inst.width, &args));
        }
        let table = self.shapes.tables.of(value);
        if !self.shapes.varying[value.index()] {
            let [whole, lane] = self.function.operands(value, Op::ReadLane)?;
            let lane = self.function.constant(lane)? as usize;
            return self.shapes.of(whole)?.wraps.is_empty().then(|| self.in_lane(r, whole, lane));
        }
        let shape = self.shapes.of(value);
        if let Some(shape) = &shape {
            let bases = (0..self.size()).step_by(shape.group).map(|lane| self.base(r, value, shape, lane)).collect();
            self.bases.borrow_mut().insert(value, bases);
        }
        // With more groups, the guest's own vector operation is the cheaper way to the whole value.
        let is_one_group = shape.is_some_and(|shape| shape.group == self.size() && shape.wraps.is_empty());
        let whole = || is_one_group.then(|| self.spread(r, value, |shape| shape.group))?;
        match table {
            Some(table) if inst.width == Width::Bool && is_one_group => {
                let waves = r.word(ballot(table.iter().step_by(self.size()).copied()) as u32);
                Some(r.ne(r.and(r.lshr(waves, r.input(Input::Wave)), 1), 0))
            }
            Some(table) if inst.width == Width::Bool => {
                let ballots = table.chunks(self.size()).map(|wave| ballot(wave.iter().copied()));
                Some(r.lanes(by_wave(r, r.mask_width(), ballots.collect())))
            }
            Some(table)
                if table.chunks(self.size()).all(|wave| *wave == table[..self.size()])
                    && table.iter().any(|&x| x != table[0]) =>
            {
                Some(r.make(Op::LaneConstant(table[..self.size()].into()), inst.width, &[]))
            }
            None if let Op::Compare(compare) = inst.op => (0..2)
                .find_map(|side| self.lanes_within(r, compare, [inst.args[side], inst.args[1 - side]], side == 1))
                .or_else(whole),
            _ => whole(),
        }
    }

    /// A comparison of old values, by scalar arithmetic. With `swapped`, the limit is its first operand.
    fn lanes_within(
        &self,
        r: &Rebuilder,
        compare: Compare,
        [index, limit]: [Value; 2],
        swapped: bool,
    ) -> Option<Value> {
        let inst = &self.function[index];
        let is_signed = matches!(compare, Compare::SLt | Compare::SLe);
        let counted = |index: Value| {
            let counting = self.shapes.of(index)?.counting().filter(|_| !self.shapes.varying[limit.index()])?;
            bounds::lanes_within(r, compare, counting, [self.in_lane(r, index, 0), r.get(limit)], swapped)
        };
        // Compilers test a row and a column at once so.
        let extreme = match (is_signed, swapped) {
            (true, false) => Op::SMax,
            (true, true) => Op::SMin,
            (false, false) => Op::UMax,
            (false, true) => Op::UMin,
        };
        if inst.op == extreme { Some(r.and(counted(inst.args[0])?, counted(inst.args[1])?)) } else { counted(index) }
    }

    /// The address of an old access, in the form that serves it best.
    fn address(&self, r: &Rebuilder, access: Value) -> Option<Value> {
        let (op, address) = (&self.function[access].op, self.function[access].args[1]);
        let is_wide = self.function[address].width == Width::B64;
        let spread = || self.spread(r, address, if is_wide { row_lanes } else { |shape| shape.group });
        let tabled = |bytes| swizzles::tabled(r, &self.shapes, address, bytes);
        match op {
            // A matrix product's helper takes one base for all lanes.
            Op::Load(Access { space: Space::Shared, bytes, .. })
                if self.factors.contains(&access)
                    && self.shapes.of(address).is_some_and(|shape| shape.group < self.size()) =>
            {
                tabled(*bytes).or_else(spread)
            }
            Op::Load(access) | Op::Store(access) if access.space == Space::Shared => {
                spread().or_else(|| tabled(access.bytes))
            }
            Op::Load(access) | Op::Store(access) | Op::Atomic(access, _)
                if access.space == Space::Global && !access.has_room =>
            {
                spread().or_else(|| indices::indexed(r, &self.shapes.varying, address))
            }
            _ => spread(),
        }
    }

    /// An old value in one lane, if nothing wraps.
    fn in_lane(&self, r: &Rebuilder, value: Value, lane: usize) -> Value {
        let value = r.resolve(value);
        match (self.bases.borrow().get(&value), self.shapes.of(value)) {
            (Some(bases), Some(shape)) if shape.offsets[lane] == 0 => bases[lane / shape.group],
            (Some(bases), Some(shape)) => r.add(bases[lane / shape.group], shape.offsets[lane]),
            _ => r.get(value),
        }
    }

    fn base(&'a self, r: &Rebuilder<'a>, value: Value, shape: &Shape, lane: usize) -> Value {
        let inst = &self.function[value];
        if let Some(table) = self.shapes.tables.of(value) {
            let firsts = || table.iter().skip(lane).step_by(self.size()).copied();
            // Addresses that differ by a constant then evidently do.
            let least = firsts().min().filter(|_| inst.width != Width::Bool).unwrap_or(0);
            let above = by_wave(r, inst.width, firsts().map(|first| first - least).collect());
            return if least == 0 { above } else { r.add(above, least as i64) };
        }
        match inst.op {
            Op::Phi => r.new_phi(inst.width, true, move |r, edge| self.in_lane(r, inst.args[edge], lane)),
            Op::ZeroExtend | Op::SignExtend | Op::Pair => {
                // From the group's least lane, so that the others can wrap only upwards.
                let least = least_lane(shape, lane);
                let args: Vec<_> = inst.args.iter().map(|&arg| self.in_lane(r, arg, least)).collect();
                r.sub(r.make(inst.op.clone(), Width::B64, &args), shape.offsets[least])
            }
            _ => {
                let args: Vec<_> = inst.args.iter().map(|&arg| self.in_lane(r, arg, lane)).collect();
                r.make(inst.op.clone(), inst.width, &args)
            }
        }
    }

    /// `group` chooses how many lanes share a base.
    fn spread(&self, r: &Rebuilder, value: Value, group: fn(&Shape) -> usize) -> Option<Value> {
        let value = r.resolve(value);
        let whole = self.shapes.of(value).filter(|_| self.bases.borrow().contains_key(&value))?;
        let shape = whole.in_groups_of(group(&whole), self.function[value].width);
        let mut args: Vec<_> = (0..self.size()).step_by(shape.group).map(|lane| self.in_lane(r, value, lane)).collect();
        if args.len() == 1 && shape.wraps.is_empty() && shape.offsets.iter().all(|&offset| offset == 0) {
            return Some(args[0]);
        }
        let mut wraps = Vec::new();
        for &(extension, scale) in &shape.wraps {
            let (inst, narrow) = (&self.function[extension], self.shapes.of(extension)?);
            // Flipping the sign bit makes a signed overflow an unsigned one.
            let flip = if inst.op == Op::SignExtend { 1 << 31 } else { 0 };
            let source = |lane| r.xor(self.in_lane(r, inst.args[0], least_lane(&narrow, lane)), flip);
            args.extend((0..self.size()).step_by(shape.group).map(source));
            let above_least = |lane: usize| (narrow.offsets[lane] - narrow.offsets[least_lane(&narrow, lane)]) as u32;
            wraps.push(Wrap { offsets: (0..self.size()).map(above_least).collect(), scale });
        }
        let spread = Spread { group: shape.group, offsets: shape.offsets.clone(), wraps };
        Some(r.make(Op::Spread(spread.into()), self.function[value].width, &args))
    }
}

/// The most lanes whose global addresses lie close together, as those of one row of an image do.
fn row_lanes(shape: &Shape) -> usize {
    let are_close = |a: usize, b: usize| shape.offsets[a].abs_diff(shape.offsets[b]) < LONGEST_ROW;
    Shape::longest_group(shape.group, shape.offsets.len(), are_close).unwrap_or(shape.group)
}

/// The lane with the least offset in the group of `lane`.
fn least_lane(shape: &Shape, lane: usize) -> usize {
    let first = lane / shape.group * shape.group;
    (first..first + shape.group).min_by_key(|&lane| shape.offsets[lane]).unwrap_or(first)
}

fn by_wave(b: &Builder, width: Width, values: Vec<u64>) -> Value {
    if values.iter().all(|&value| value == values[0]) {
        return b.constant(width, values[0]);
    }
    let step = values[1].wrapping_sub(values[0]) as u32;
    if width == Width::B32 && values.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) as u32 == step) {
        // The mask changes nothing, but tells how far an address can reach.
        let wave = b.and(b.input(Input::Wave), values.len().next_power_of_two() as i64 - 1);
        return b.add(b.mul(wave, i64::from(step)), values[0] as i64);
    }
    b.make(Op::WaveConstant(values.into()), width, &[])
}

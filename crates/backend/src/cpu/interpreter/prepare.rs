//! Turns a function of the wave IR into steps.

use std::mem::offset_of;
use std::sync::atomic::Ordering;

use anygpu_translate::abi::check::range_of;
use anygpu_translate::abi::{ATOMICS, Addressing, Context, Helper, MatrixPlan, OperandPlace, register_file};
use anygpu_translate::ir::{Access, BlockId, Exit, Fence, Function, Input, Matrix, Op, Site, Space, Value, Width};

use super::placement::Placement;
use super::slots::{Area, LANES, Operands, Operation, Slot};
use super::{Routine, Step, across_lanes, lanewise};
use crate::cpu::helpers;

impl Routine {
    /// `function` has been expanded, and has no shaped addresses.
    pub fn prepare(function: &Function) -> Self {
        let mut preparer = Preparer { function, placement: Placement::new(function), steps: Vec::new(), guards: 0 };
        let mut starts = Vec::new();
        for (id, values) in std::mem::take(&mut preparer.placement.order).into_iter().enumerate() {
            starts.push(preparer.steps.len() as u32);
            for value in values {
                preparer.value(value);
            }
            preparer.exit(id);
        }
        let Preparer { mut steps, placement, .. } = preparer;
        for step in &mut steps {
            if let Step::Jump(block) = step {
                *block = starts[*block as usize];
            }
        }
        Self {
            steps: steps.into(),
            slots: if starts.len() > 1 { placement.slots.into() } else { Box::default() },
            block_starts: starts.into(),
            constants: placement.constants.into(),
            wave_size: function.wave_size,
            frame_chunks: placement.frame_chunks,
            register_chunks: register_file::length(function.registers(), function.wave_size),
            stops: function.stops.clone(),
        }
    }
}

struct Preparer<'a> {
    function: &'a Function,
    placement: Placement,
    /// Until all are made, a [`Step::Jump`] names a block.
    steps: Vec<Step>,
    guards: usize,
}

/// A place in the context, with a number for each lane.
fn staged(offset: usize, width: Width) -> Slot {
    Slot { offset: offset as u32, ..Slot::new(Area::Context, 0, width, true) }
}

fn data_row(row: usize) -> Slot {
    staged(offset_of!(Context, data) + row * size_of::<[u32; 64]>(), Width::B32)
}

/// How many bytes into the staging area a product's operand with that index is.
fn matrix_offset(matrix: &Matrix, index: usize, lanes: usize) -> usize {
    index * lanes * matrix.number.width().bits() as usize / 8
}

fn matrix_operand(matrix: &Matrix, index: usize, lanes: usize) -> Slot {
    staged(offset_of!(Context, matrix) + matrix_offset(matrix, index, lanes), matrix.number.width())
}

fn operation(op: &Op, result: Width, first_operand: Width) -> Operation {
    lanewise::find(op, result, first_operand).unwrap_or_else(|| unreachable!("{op:?} is expanded earlier"))
}

impl Preparer<'_> {
    fn slot(&mut self, value: Value) -> Slot {
        self.placement.slot(self.function, value)
    }

    fn lanes(&self) -> usize {
        self.function.wave_size as usize
    }

    fn compute_lanes(&mut self, lanes: usize, operation: Operation, to: Slot, from: &[Slot]) {
        let from = std::array::from_fn(|index| from.get(index).copied().unwrap_or(to));
        self.steps.push(Step::Compute(operation, Operands { to, from, chunks: lanes.div_ceil(LANES) as u32 }));
    }

    /// In as many lanes as the result has.
    fn compute(&mut self, operation: Operation, to: Slot, from: &[Slot]) {
        self.compute_lanes(if to.stride == 0 { 1 } else { self.lanes() }, operation, to, from);
    }

    fn copy(&mut self, to: Slot, from: Slot, width: Width) {
        if to != from {
            self.compute(lanewise::copy(width), to, &[from]);
        }
    }

    fn value(&mut self, value: Value) {
        let inst = &self.function[value];
        match &inst.op {
            Op::Phi | Op::Prefetch | Op::Poll { .. } | Op::Fence(Fence::Workgroup) => {}
            Op::Fence(Fence::Wait | Fence::WaitForLoads) => self.steps.push(Step::Fence(Ordering::AcqRel)),
            Op::Fence(Fence::System) => self.steps.push(Step::Fence(Ordering::SeqCst)),
            Op::Barrier => self.steps.push(Step::Barrier),
            Op::GiveWay => {}
            Op::Sleep => self.steps.push(Step::Sleep),
            Op::SleepWhile => {
                let step = Step::SleepWhile { address: self.slot(inst.args[0]), value: self.slot(inst.args[1]) };
                self.steps.push(step);
            }
            Op::StopIf(stop) => {
                let condition = self.slot(inst.args[0]);
                self.steps.push(Step::StopIf(condition, *stop));
            }
            Op::WriteRegister(register) => {
                let from = self.slot(inst.args[0]);
                self.copy(Slot::of_register(*register, self.function.wave_size), from, Width::B32);
            }
            Op::Load(access) => self.load(value, *access),
            Op::Store(access) => {
                let addressing = self.stage_access(value, *access);
                // It may end a release whose wait for loads left no fence.
                self.steps.extend(access.coherent.then_some(Step::Fence(Ordering::Release)));
                self.call(Helper::Store(addressing, access.bytes), inst.args[0], 0);
            }
            Op::Atomic(access, atomic) => {
                let addressing = self.stage_access(value, *access);
                let index = ATOMICS.iter().position(|known| known == atomic).expect("all are listed");
                self.call(Helper::Atomic(addressing, access.bytes), inst.args[0], index as u32);
                if self.placement.is_placed(value) {
                    self.take_data(value, 0);
                    self.steps.extend((access.space != Space::Shared).then_some(Step::Poll));
                }
            }
            Op::Matrix(matrix) => self.matrix(value, matrix),
            Op::Part(index) => self.part(value, usize::from(*index)),
            Op::Scatter => {
                self.stage_data(&inst.args[1..]);
                self.call(Helper::Scatter, inst.args[0], 0);
                self.take_data(value, 0);
            }
            Op::Clock => {
                let (helper, result) = (helpers::function(Helper::Clock), self.slot(value));
                let mask = self.placement.constant(Width::Bool, &[1; LANES]);
                self.steps
                    .extend([Step::Call { helper, mask, once: true, detail: 0, result: Some(result) }, Step::Poll]);
            }
            Op::Guard(site) => self.guard(value, *site),
            Op::Touch(site) => {
                let [mask, addresses, changes] = [0, 1, 2].map(|index| self.slot(inst.args[index]));
                self.copy(staged(offset_of!(Context, addresses), Width::B32), addresses, Width::B32);
                self.steps.push(Step::Touch { site: *site, mask, changes });
            }
            &Op::Suspect(suspicion) => {
                let mask = self.slot(inst.args[0]);
                self.steps.push(Step::Suspect { suspicion, origin: inst.origin, mask });
            }
            _ => self.computed(value),
        }
    }

    /// A value that needs no helper.
    fn computed(&mut self, value: Value) {
        let (inst, to) = (&self.function[value], self.slot(value));
        let mut from: Vec<_> = inst.args.iter().map(|&arg| self.slot(arg)).collect();
        let width = inst.width;
        let across = match &inst.op {
            Op::ReadRegister(register) => {
                return self.copy(to, Slot::of_register(*register, self.function.wave_size), width);
            }
            Op::Input(input) => {
                from.push(staged(Context::offset_of(*input), width));
                across_lanes::broadcast(width)
            }
            Op::WaveConstant(waves) => {
                let padded: Vec<_> = waves.iter().copied().chain(std::iter::repeat(0)).take(self.lanes()).collect();
                from.extend([
                    self.placement.constant(width, &padded),
                    staged(Context::offset_of(Input::Wave), Width::B32),
                ]);
                across_lanes::read_lane(width)
            }
            Op::LoadConstant => across_lanes::load_constant(),
            Op::Ballot => across_lanes::ballot(width),
            Op::Lanes => across_lanes::lanes(),
            Op::Any => across_lanes::any(),
            Op::ReadLane => across_lanes::read_lane(width),
            Op::FirstLane => across_lanes::first_lane(width),
            Op::WriteLane => {
                self.copy(to, from.remove(0), width);
                across_lanes::set_lane()
            }
            Op::Permute if to.stride == 0 => return self.copy(to, from[0], width),
            Op::Permute => across_lanes::permute(),
            op => {
                if let Op::FCompare(outcomes) = op {
                    from.push(self.placement.constant(Width::B32, &[outcomes.0.into(); LANES]));
                }
                return self.compute(operation(op, width, self.function[inst.args[0]].width), to, &from);
            }
        };
        self.compute_lanes(self.lanes(), across, to, &from);
    }

    fn call(&mut self, helper: Helper, mask: Value, detail: u32) {
        let (helper, mask) = (helpers::function(helper), self.slot(mask));
        self.steps.push(Step::Call { helper, mask, once: false, detail, result: None });
    }

    fn load(&mut self, load: Value, access: Access) {
        let addressing = self.stage_access(load, access);
        let is_ordered = access.coherent && access.space != Space::Shared;
        if is_ordered {
            self.steps.extend([Step::Poll, Step::Fence(Ordering::SeqCst)]);
        }
        let helper = helpers::function(Helper::Load(addressing, access.bytes));
        let (mask, once) = (self.slot(self.function[load].args[0]), !self.placement.varying[load.index()]);
        self.steps.push(Step::Call { helper, mask, once, detail: access.coherent.into(), result: None });
        self.steps.extend(is_ordered.then_some(Step::Fence(Ordering::Acquire)));
    }

    /// Puts the operands of a load, store or atomic where its helper finds them.
    fn stage_access(&mut self, value: Value, access: Access) -> Addressing {
        let args = &self.function[value].args;
        let (addresses, width) = (self.slot(args[1]), self.function[args[1]].width);
        self.copy(staged(offset_of!(Context, addresses), width), addresses, width);
        let (data, room) = args[2..].split_at(args.len() - 2 - usize::from(access.has_room));
        self.stage_data(data);
        self.stage_room(room.first());
        match access.space {
            Space::Shared => Addressing::Shared,
            Space::Private => Addressing::Private,
            Space::Flat => Addressing::Flat,
            Space::Global if access.has_room => Addressing::Limited,
            Space::Global => Addressing::Global,
        }
    }

    fn stage_room(&mut self, room: Option<&Value>) {
        if let Some(&room) = room {
            let room = self.slot(room);
            self.copy(staged(offset_of!(Context, room), Width::B32), room, Width::B32);
        }
    }

    /// A word to a row.
    fn stage_data(&mut self, values: &[Value]) {
        let mut row = 0;
        for &value in values {
            let words = match self.function[value].width {
                Width::B64 => [Op::Low, Op::High].iter().map(|half| operation(half, Width::B32, Width::B64)).collect(),
                _ => vec![lanewise::copy(Width::B32)],
            };
            for word in words {
                let from = self.slot(value);
                self.compute(word, data_row(row), &[from]);
                row += 1;
            }
        }
    }

    /// Defines a value as what a helper left, from that row on.
    fn take_data(&mut self, value: Value, row: usize) {
        let (to, width) = (self.slot(value), self.function[value].width);
        match width {
            Width::B64 => {
                self.compute(operation(&Op::Pair, width, Width::B32), to, &[data_row(row), data_row(row + 1)])
            }
            _ => self.copy(to, data_row(row), width),
        }
        // A uniform load fills only lane 0.
        if to.stride == 0 {
            self.compute(across_lanes::broadcast(width), to, &[to]);
        }
    }

    fn part(&mut self, part: Value, index: usize) {
        let Op::Matrix(matrix) = &self.function[self.function[part].args[0]].op else {
            return self.take_data(part, index);
        };
        let to = self.slot(part);
        self.copy(to, matrix_operand(matrix, 2 * matrix.factor_values() + index, self.lanes()), matrix.number.width());
    }

    fn matrix(&mut self, product: Value, matrix: &Matrix) {
        let (args, lanes) = (&self.function[product].args, self.lanes());
        for (index, &value) in args.iter().enumerate() {
            let used = if index < 2 * matrix.factor_values() { matrix.groups * matrix.stride() } else { lanes };
            let (to, from) = (matrix_operand(matrix, index, lanes), self.slot(value));
            self.compute_lanes(used, lanewise::copy(matrix.number.width()), to, &[from]);
        }
        let places: Vec<_> =
            (0..args.len()).map(|index| OperandPlace::new(0, matrix_offset(matrix, index, lanes))).collect();
        let [left, right, sums] = matrix.split(&places);
        let plan = MatrixPlan::new(matrix, [left, right, sums, sums]);
        self.steps.push(Step::Matrix(helpers::function(Helper::Matrix(matrix.number)), Box::new(plan)));
    }

    fn guard(&mut self, guard: Value, site: Site) {
        let args = &self.function[guard].args;
        let widen = match self.function[args[1]].width {
            Width::B64 => lanewise::copy(Width::B64),
            narrow => operation(&Op::ZeroExtend, Width::B64, narrow),
        };
        let (mask, addresses) = (self.slot(args[0]), self.slot(args[1]));
        self.compute(widen, staged(offset_of!(Context, addresses), Width::B64), &[addresses]);
        self.stage_room(args.get(2).filter(|_| site.has_room));
        self.stage_data(&args[2 + usize::from(site.has_room)..]);
        self.guards += 1;
        let range = range_of(site, self.guards) as u32;
        // The addresses have served by then.
        let refused = staged(offset_of!(Context, addresses), Width::B64);
        self.steps.push(Step::Guard { site, range, mask, refused });
        if self.placement.is_placed(guard) {
            let to = self.slot(guard);
            self.compute(across_lanes::lanes(), to, &[refused]);
        }
    }

    fn exit(&mut self, id: BlockId) {
        let (word, cases, otherwise) = match &self.function.blocks[id].exit {
            Exit::End => return self.steps.push(Step::End),
            Exit::Leave => return self.steps.push(Step::Leave),
            Exit::Stop(stop) => {
                let always = self.placement.constant(Width::Bool, &[1; LANES]);
                return self.steps.push(Step::StopIf(always, *stop));
            }
            Exit::Jump(to) => return self.edge(id, *to),
            Exit::Branch { condition, yes, no } => (self.slot(*condition), &[(0, *no)][..], *yes),
            Exit::Switch { value, cases, otherwise } => (self.slot(*value), cases.as_slice(), *otherwise),
        };
        let first_test = self.steps.len();
        self.steps.extend(cases.iter().map(|_| Step::End));
        self.edge(id, otherwise);
        for (index, &(value, block)) in cases.iter().enumerate() {
            self.steps[first_test + index] = Step::JumpIf { word, value, to: self.steps.len() as u32 };
            self.edge(id, block);
        }
    }

    /// Gives each phi its operand, all at once, and jumps.
    fn edge(&mut self, from: BlockId, to: BlockId) {
        let function = self.function;
        let edge = function.blocks[to].preds.iter().position(|&pred| pred == from).expect("edges are recorded twice");
        let phis: Vec<_> = function.phis(to).filter(|&phi| self.placement.is_placed(phi)).collect();
        let mut copies = Vec::new();
        for phi in phis {
            let (operand, width) = (function[phi].args[edge], function[phi].width);
            let mut source = self.slot(operand);
            if operand != phi && function[operand].op == Op::Phi && function[operand].block == to {
                let saved = self.placement.fresh(width, source.stride != 0);
                self.copy(saved, source, width);
                source = saved;
            }
            copies.push((self.slot(phi), source, width));
        }
        for (target, source, width) in copies {
            self.copy(target, source, width);
        }
        self.steps.push(Step::Jump(to as u32));
    }
}

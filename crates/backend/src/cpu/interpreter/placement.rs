//! Orders a function's live values, and gives each a slot.
//!
//! A value that is used only within its block hands its slot on. One that is read from a register stays there, and one
//! that is written to a register is computed there, unless the register's old contents are needed later.

use anygpu_translate::abi::register_file;
use anygpu_translate::ir::{Function, Op, Register, Value, Width};

use super::slots::{Area, CHUNK_BYTES, Chunk, LANES, Slot};

/// The most chunks in a value: 64 lanes of 64 bits.
const MOST_CHUNKS: usize = 16;

pub struct Placement {
    /// For each block, its live values. The parts of a value follow it, and the entry block starts with the inputs.
    pub order: Vec<Vec<Value>>,
    pub varying: Vec<bool>,
    pub slots: Vec<Option<Slot>>,
    pub constants: Vec<Chunk>,
    pub frame_chunks: usize,
    wave_chunks: usize,
}

/// Places count through all the blocks, in order.
#[derive(Clone, Copy, Default)]
struct Life {
    defined: usize,
    last_use: usize,
    leaves_block: bool,
}

impl Placement {
    pub fn new(function: &Function) -> Self {
        let mut placement = Self {
            order: order(function),
            varying: function.varying(),
            slots: vec![None; function.insts.len()],
            constants: Vec::new(),
            frame_chunks: 0,
            wave_chunks: function.wave_size as usize / LANES,
        };
        let lives = lives(function, &placement.order);
        placement.place_in_registers(function, &lives);
        placement.place_in_frame(function, &lives);
        placement
    }

    /// A constant gets its slot when it is first asked for.
    pub fn slot(&mut self, function: &Function, value: Value) -> Slot {
        let inst = &function[value];
        let slot = match (self.slots[value.index()], &inst.op) {
            (Some(slot), _) => slot,
            (None, Op::Const(bits)) => self.constant(inst.width, &[*bits; LANES]),
            (None, Op::LaneConstant(lanes)) => self.constant(inst.width, lanes),
            (None, op) => unreachable!("{op:?} has no slot"),
        };
        *self.slots[value.index()].insert(slot)
    }

    /// Whether anything uses the value of an effect.
    pub fn is_placed(&self, value: Value) -> bool {
        self.slots[value.index()].is_some()
    }

    /// Eight lanes make a uniform value.
    pub fn constant(&mut self, width: Width, lanes: &[u64]) -> Slot {
        let slot = Slot::new(Area::Constants, self.constants.len(), width, lanes.len() > LANES);
        let words: Vec<u32> = match width {
            Width::B64 => lanes.iter().flat_map(|&lane| [lane as u32, (lane >> 32) as u32]).collect(),
            Width::Bool => lanes.iter().map(|&truth| (truth as u32).wrapping_neg()).collect(),
            _ => lanes.iter().map(|&lane| lane as u32).collect(),
        };
        self.constants.extend(words.as_chunks().0.iter().copied().map(Chunk));
        slot
    }

    /// A slot in the frame that nothing else has.
    pub fn fresh(&mut self, width: Width, varying: bool) -> Slot {
        let slot = Slot::new(Area::Frame, self.frame_chunks, width, varying);
        self.frame_chunks += self.chunks(width, varying);
        slot
    }

    fn chunks(&self, width: Width, varying: bool) -> usize {
        (if varying { self.wave_chunks } else { 1 }) * if width == Width::B64 { 2 } else { 1 }
    }

    fn place_in_registers(&mut self, function: &Function, lives: &[Life]) {
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for &value in self.order.iter().flatten() {
            match function[value].op {
                Op::ReadRegister(register) => reads.push((register, value)),
                Op::WriteRegister(register) => writes.push((register, value)),
                _ => {}
            }
        }
        reads.sort_unstable();
        writes.sort_unstable_by_key(|&(register, write)| (register, lives[write.index()].defined));
        let first_for = |list: &[(Register, Value)], register: Register| {
            let found = list.get(list.partition_point(|entry| entry.0 < register));
            found.filter(|entry| entry.0 == register).map(|entry| lives[entry.1.index()])
        };
        for &(register, read) in &reads {
            if first_for(&writes, register).is_none_or(|write| lives[read.index()].last_use < write.defined) {
                self.slots[read.index()] = Some(Slot::of_register(register, function.wave_size));
            }
        }
        // With more blocks, the write might never come.
        for &(register, write) in writes.iter().filter(|_| function.blocks.len() == 1) {
            let value = function[write].args[0];
            let is_computed = !function[value].op.is_floating() && !matches!(function[value].op, Op::ReadRegister(_));
            let is_free = first_for(&reads, register).is_none_or(|read| read.last_use <= lives[value.index()].defined);
            if is_computed && is_free && self.varying[value.index()] == register.is_vector() {
                self.slots[value.index()].get_or_insert(Slot::of_register(register, function.wave_size));
            }
        }
    }

    fn place_in_frame(&mut self, function: &Function, lives: &[Life]) {
        let mut free: [Vec<Slot>; MOST_CHUNKS + 1] = Default::default();
        let order = std::mem::take(&mut self.order);
        for (place, &value) in order.iter().flatten().enumerate() {
            let inst = &function[value];
            let life = lives[value.index()];
            let is_used = life.leaves_block || life.last_use > place;
            if inst.width != Width::Void && is_used && self.slots[value.index()].is_none() {
                let varying = self.varying[value.index()];
                // A loop may come back to the block that had the slot before.
                let handed_on = if life.leaves_block { None } else { free[self.chunks(inst.width, varying)].pop() };
                self.slots[value.index()] = Some(handed_on.unwrap_or_else(|| self.fresh(inst.width, varying)));
            }
            for (index, &arg) in inst.args.iter().enumerate() {
                let life = lives[arg.index()];
                let is_last = life.last_use == place && !life.leaves_block && !inst.args[..index].contains(&arg);
                if let Some(slot) = self.slots[arg.index()].filter(|slot| is_last && slot.area == Area::Frame) {
                    free[self.chunks(function[arg].width, self.varying[arg.index()])].push(slot);
                }
            }
        }
        self.order = order;
    }
}

impl Slot {
    /// `chunk` is where it starts in its area.
    pub fn new(area: Area, chunk: usize, width: Width, varying: bool) -> Self {
        let stride = if width == Width::B64 { 2 * CHUNK_BYTES } else { CHUNK_BYTES };
        Self { area, stride: if varying { stride as u8 } else { 0 }, offset: (chunk * CHUNK_BYTES) as u32 }
    }

    pub fn of_register(register: Register, wave_size: u32) -> Self {
        Self::new(Area::Registers, register_file::chunks(register, wave_size).start, Width::B32, register.is_vector())
    }
}

fn order(function: &Function) -> Vec<Vec<Value>> {
    let live = function.live();
    let all = || (0..function.insts.len() as u32).map(Value).filter(|value| live[value.index()]);
    let is_part = |value: &Value| matches!(function[*value].op, Op::Part(_));
    let mut parts: Vec<_> = all().filter(is_part).map(|part| (function[part].args[0], part)).collect();
    parts.sort_unstable();
    let with_parts = |value: Value| {
        let own = parts[parts.partition_point(|part| part.0 < value)..].iter().take_while(move |part| part.0 == value);
        std::iter::once(value).chain(own.map(|part| part.1))
    };
    let inputs = all().filter(|&value| matches!(function[value].op, Op::Input(_) | Op::WaveConstant(_)));
    let mut order = vec![Vec::new(); function.blocks.len()];
    order[0].extend(inputs);
    for (list, block) in order.iter_mut().zip(&function.blocks) {
        let own = block.insts.iter().copied().filter(|value| live[value.index()] && !is_part(value));
        list.extend(own.flat_map(with_parts));
    }
    order
}

fn lives(function: &Function, order: &[Vec<Value>]) -> Vec<Life> {
    let mut lives = vec![Life::default(); function.insts.len()];
    let mut place = 0;
    for (values, block) in order.iter().zip(&function.blocks) {
        let block_start = place;
        for &value in values {
            let is_phi = function[value].op == Op::Phi;
            lives[value.index()].defined = place;
            lives[value.index()].leaves_block |= is_phi;
            for arg in &function[value].args {
                let life = &mut lives[arg.index()];
                life.last_use = place;
                life.leaves_block |= is_phi || life.defined < block_start;
            }
            place += 1;
        }
        if let Some(operand) = block.exit.operand() {
            lives[operand.index()].leaves_block = true;
        }
    }
    lives
}

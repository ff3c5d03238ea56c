//! Follows `s_getpc` arithmetic, to learn where computed jumps go.

use rustc_hash::FxHashMap;

use crate::decode::{Instruction, Kind, Operand, Register};

/// The most entries that a table of code may have.
const MOST_CHOICES: u32 = 256;

/// What a scalar register holds: one of `count` evenly spaced values. Only the low word of an address is followed.
#[derive(Clone, Copy)]
struct Known {
    first: u32,
    step: u32,
    count: u32,
    /// Whether these are addresses, counted from the kernel's entry.
    is_address: bool,
    /// Whether it comes from one of the blocks before, when others may have left something else.
    is_guess: bool,
}

impl Known {
    fn number(first: u32) -> Self {
        Self { first, step: 0, count: 1, is_address: false, is_guess: false }
    }

    /// Some multiple of `step` that is at most `most`.
    fn up_to(most: u32, step: u32) -> Option<Self> {
        (most / step < MOST_CHOICES).then(|| Self { step, count: most / step + 1, ..Self::number(0) })
    }

    fn exactly(self, is_address: bool) -> Option<u32> {
        (self.count == 1 && !self.is_guess && self.is_address == is_address).then_some(self.first)
    }

    fn times(self, factor: u32) -> Option<Self> {
        let (first, step) = (self.first.wrapping_mul(factor), self.step.wrapping_mul(factor));
        (!self.is_address).then_some(Self { first, step, ..self })
    }

    fn plus(self, other: Self) -> Option<Self> {
        (self.count.min(other.count) == 1 && !(self.is_address && other.is_address)).then(|| Self {
            first: self.first.wrapping_add(other.first),
            step: if self.count == 1 { other.step } else { self.step },
            count: self.count.max(other.count),
            is_address: self.is_address || other.is_address,
            is_guess: self.is_guess || other.is_guess,
        })
    }
}

#[derive(Default)]
pub struct Tracker {
    registers: FxHashMap<Register, Known>,
    /// Every address that the block may have worked out.
    pub computed: Vec<u32>,
}

impl Tracker {
    /// What a block that follows this one starts with.
    pub fn onwards(&self) -> Self {
        let addresses = self.registers.iter().filter(|(_, known)| known.is_address);
        let registers = addresses.map(|(&register, &known)| (register, Known { is_guess: true, ..known })).collect();
        Self { registers, computed: Vec::new() }
    }

    pub fn number(&self, operand: &Operand) -> Option<u32> {
        self.value(operand)?.exactly(false)
    }

    pub fn address(&self, operand: &Operand) -> Option<u32> {
        self.value(operand)?.exactly(true)
    }

    fn value(&self, operand: &Operand) -> Option<Known> {
        match operand.kind {
            Kind::Integer(number) | Kind::Literal(number) => Some(Known::number(number as u32)),
            _ => self.registers.get(&operand.first()?).copied(),
        }
    }

    pub fn step(&mut self, inst: &Instruction) {
        let result = self.result(inst);
        for operand in inst.possible_destinations() {
            if let Some(first) = operand.first().filter(|first| !first.is_vector()) {
                for index in 0..operand.count() {
                    self.registers.remove(&first.plus(index));
                }
            }
        }
        if inst.name.starts_with("s_movrel") {
            self.registers.clear();
        }
        if let Some((known, target)) = result.zip(inst.operands.first().and_then(Operand::first)) {
            if known.is_address && inst.name != "s_getpc_b64" {
                let choice = |index: u32| known.first.wrapping_add(index.wrapping_mul(known.step));
                self.computed.extend((0..known.count).map(choice));
            }
            // Other registers also change implicitly.
            if target < Register::VCC {
                self.registers.insert(target, known);
            }
        }
    }

    fn result(&self, inst: &Instruction) -> Option<Known> {
        let source = |index: usize| self.value(inst.operands.get(index)?);
        let number = |index: usize| source(index)?.exactly(false);
        let either = || number(2).or(number(1));
        let all_known = |operation: fn(u32, u32) -> u32| Some(Known::number(operation(number(1)?, number(2)?)));
        match inst.name.as_str() {
            "s_getpc_b64" => Some(Known { is_address: true, ..Known::number(inst.next_address()) }),
            "s_mov_b32" | "s_mov_b64" => source(1),
            "s_movk_i32" => Some(Known::number(inst.immediate() as i16 as u32)),
            "s_abs_i32" => Some(Known::number((number(1)? as i32).unsigned_abs())),
            "s_add_u32" | "s_add_i32" | "s_add_u64" => source(1)?.plus(source(2)?),
            "s_sub_u32" | "s_sub_i32" | "s_sub_u64" => source(1)?.plus(source(2)?.times(u32::MAX)?),
            "s_lshl_b32" => source(1)?.times(1 << (number(2)? % 32)),
            "s_mul_i32" => source(if number(2).is_some() { 1 } else { 2 })?.times(either()?),
            "s_and_b32" => {
                all_known(|a, b| a & b).or_else(|| Known::up_to(either()?, 1 << (either()?.trailing_zeros() % 32)))
            }
            "s_min_u32" => all_known(u32::min).or_else(|| Known::up_to(either()?, 1)),
            _ => None,
        }
    }
}

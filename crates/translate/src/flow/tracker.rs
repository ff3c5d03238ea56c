//! Follows `s_getpc` arithmetic through one block, to learn where computed jumps go.

use rustc_hash::FxHashMap;

use crate::decode::{Instruction, Kind, Operand, Register};

/// What a scalar register holds. Only the low word of an address is followed.
#[derive(Clone, Copy)]
enum Known {
    Number(u32),
    /// An address in the code object.
    Address(u32),
}

#[derive(Default)]
pub struct Tracker {
    registers: FxHashMap<Register, Known>,
    /// Every address that the block worked out.
    pub computed: Vec<u64>,
}

impl Tracker {
    pub fn number(&self, operand: &Operand) -> Option<u32> {
        if let Known::Number(number) = self.value(operand)? { Some(number) } else { None }
    }

    pub fn address(&self, operand: &Operand) -> Option<u64> {
        if let Known::Address(address) = self.value(operand)? { Some(address.into()) } else { None }
    }

    fn value(&self, operand: &Operand) -> Option<Known> {
        match operand.kind {
            Kind::Integer(number) => Some(Known::Number(number as u32)),
            _ => self.registers.get(&operand.first()?).copied(),
        }
    }

    pub fn step(&mut self, inst: &Instruction) {
        let result = self.result(inst);
        // Without knowing which operands an instruction writes, forget the two that it could.
        let written = if inst.name.starts_with("v_") { 2 } else { 1 };
        for operand in inst.operands.iter().take(written) {
            if let Some(first) = operand.first().filter(|first| !first.is_vector()) {
                (0..operand.count()).for_each(|index| _ = self.registers.remove(&first.plus(index)));
            }
        }
        if inst.name.starts_with("s_movreld") {
            self.registers.clear();
        }
        if let Some((known, target)) = result.zip(inst.operands.first().and_then(Operand::first)) {
            if let (Known::Address(address), false) = (known, inst.name == "s_getpc_b64") {
                self.computed.push(address.into());
            }
            // Other registers also change implicitly.
            if target < Register::VCC {
                self.registers.insert(target, known);
            }
        }
    }

    fn result(&self, inst: &Instruction) -> Option<Known> {
        use Known::{Address, Number};
        let source = |index: usize| self.value(inst.operands.get(index)?);
        match inst.name.as_str() {
            "s_getpc_b64" => Some(Address(inst.next_address() as u32)),
            "s_mov_b32" | "s_mov_b64" => source(1),
            "s_movk_i32" => Some(Number(inst.immediate() as i16 as u32)),
            "s_abs_i32" => Some(Number((self.number(inst.operands.get(1)?)? as i32).unsigned_abs())),
            "s_add_u32" | "s_add_i32" | "s_add_u64" => match (source(1)?, source(2)?) {
                (Number(a), Number(b)) => Some(Number(a.wrapping_add(b))),
                (Address(a), Number(b)) | (Number(b), Address(a)) => Some(Address(a.wrapping_add(b))),
                _ => None,
            },
            "s_sub_u32" | "s_sub_i32" | "s_sub_u64" => match (source(1)?, source(2)?) {
                (Number(a), Number(b)) => Some(Number(a.wrapping_sub(b))),
                (Address(a), Number(b)) => Some(Address(a.wrapping_sub(b))),
                _ => None,
            },
            _ => None,
        }
    }
}

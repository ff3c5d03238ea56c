//! Reads and writes of registers and constants, as raw bits.

use super::types::Ty;
use super::{Lifter, Result, unsupported, wrong_size};
use crate::decode::{Kind, Operand, Register};
use crate::flow::Start;
use crate::ir::{Op, PRIVATE_APERTURE, SHARED_APERTURE, Value, Width};

impl Lifter<'_> {
    pub fn commit(&mut self) {
        if let Some(watch) = &mut self.shuffle_watch {
            watch.note_writes(&self.writes, self.exec);
        }
        for (register, value) in self.writes.drain(..) {
            self.registers[register.index()] = Some(value);
        }
    }

    /// A register in every lane, active or not.
    pub fn get(&self, register: Register) -> Value {
        self.registers[register.index()].unwrap_or_else(|| self.initial(register))
    }

    /// What a register holds until the function writes it.
    pub fn initial(&self, register: Register) -> Value {
        let b = self.b;
        let here = b.switch_to(0);
        let word = match self.start {
            Start::Launch(_) | Start::Midway(..) => b.word(0),
            Start::Resume(_) => b.make(Op::ReadRegister(register), Width::B32, &[]),
        };
        let value = if register == Register::SCC { b.ne(word, 0) } else { word };
        b.switch_to(here);
        value
    }

    /// A register in the active lanes only.
    pub fn get_active(&self, register: Register) -> Value {
        let value = self.get(register);
        self.b.operands(value, Op::Merge).filter(|[mask, _, _]| *mask == self.exec).map_or(value, |[_, new, _]| new)
    }

    pub fn set(&mut self, register: Register, value: Value) {
        self.writes.push((register, value));
    }

    pub fn set_masked(&mut self, register: Register, value: Value, mask: Value) {
        let value = if register.is_vector() { self.b.merge(mask, value, self.get(register)) } else { value };
        self.set(register, value);
    }

    pub fn scc(&self) -> Value {
        self.get(Register::SCC)
    }

    pub fn mask_in(&self, first: Register) -> Value {
        let low = self.get(first);
        self.b.lanes(if self.b.wave_size == 64 { self.b.pair(low, self.get(first.plus(1))) } else { low })
    }

    pub fn read_mask(&self, operand: &Operand) -> Result<Value> {
        let ty = if self.b.wave_size == 64 { Ty::U64 } else { Ty::U32 };
        Ok(self.b.lanes(self.read(operand, ty)?))
    }

    /// The bits of inactive lanes become 0.
    pub fn write_mask(&mut self, operand: &Operand, bits: Value, active: Value) -> Result {
        self.write(operand, self.b.ballot(self.b.merge(active, bits, 0)))
    }

    pub fn mask_operand(&self, first: Register) -> Operand {
        Operand::registers(first, self.b.wave_size as usize / 32)
    }

    /// An operand's whole register or pair in the active lanes, or its constant as `ty` would be encoded.
    pub fn read(&self, operand: &Operand, ty: Ty) -> Result<Value> {
        self.read_with(operand, ty, |register| self.get_active(register))
    }

    pub fn read_all_lanes(&self, operand: &Operand, ty: Ty) -> Result<Value> {
        self.read_with(operand, ty, |register| self.get(register))
    }

    pub fn read_with(&self, operand: &Operand, ty: Ty, get: impl Fn(Register) -> Value) -> Result<Value> {
        let (b, width) = (self.b, ty.width());
        Ok(match &operand.kind {
            Kind::Registers { first, count: 2.. } if width == Width::B64 => b.pair(get(*first), get(first.plus(1))),
            Kind::Registers { first, .. } | Kind::Half { register: first, .. } if width == Width::B32 => get(*first),
            Kind::Null => b.constant(width, 0),
            Kind::Integer(inline) => b.constant(width, *inline as u64),
            // A literal has 32 bits, which a 64-bit operand extends by its type.
            Kind::Literal(literal) => b.constant(width, ty.literal(*literal as u32)),
            Kind::Float(number) => b.constant(width, ty.inline_float(*number)),
            Kind::Other(name) => {
                let wide = match name.as_str() {
                    "src_shared_base" => b.constant(Width::B64, SHARED_APERTURE << 32),
                    "src_shared_limit" => b.constant(Width::B64, SHARED_APERTURE << 32 | 0xffff_ffff),
                    "src_private_base" => b.constant(Width::B64, PRIVATE_APERTURE << 32),
                    "src_private_limit" => b.constant(Width::B64, PRIVATE_APERTURE << 32 | 0xffff_ffff),
                    "src_scc" => b.zero_extend(b.one_if(self.scc())),
                    "src_vccz" => b.zero_extend(b.one_if(b.not(b.any(self.mask_in(Register::VCC))))),
                    "src_execz" => b.zero_extend(b.one_if(b.not(b.any(self.exec)))),
                    _ => return unsupported(format!("the operand {name}")),
                };
                if width == Width::B64 { wide } else { b.low(wide) }
            }
            _ => return wrong_size(),
        })
    }

    /// Each register of a tuple, in the active lanes.
    pub fn read_words(&self, operand: &Operand) -> Result<Vec<Value>> {
        let Some(first) = operand.first() else { return unsupported("an operand that is no register") };
        Ok((0..operand.count()).map(|index| self.get_active(first.plus(index))).collect())
    }

    pub fn write(&mut self, operand: &Operand, value: Value) -> Result {
        self.write_masked(operand, value, self.exec)
    }

    pub fn write_masked(&mut self, operand: &Operand, value: Value, mask: Value) -> Result {
        self.write_words(operand, &self.words_of(value), mask)
    }

    pub fn words_of(&self, value: Value) -> Vec<Value> {
        if self.b.width(value) == Width::B64 { vec![self.b.low(value), self.b.high(value)] } else { vec![value] }
    }

    pub fn write_words(&mut self, operand: &Operand, words: &[Value], mask: Value) -> Result {
        match operand.first() {
            Some(first) if operand.count() >= words.len() => {
                for (index, &word) in words.iter().enumerate() {
                    self.set_masked(first.plus(index), word, mask);
                }
                Ok(())
            }
            None if operand.kind == Kind::Null => Ok(()),
            _ => unsupported("a destination of an unexpected kind"),
        }
    }
}

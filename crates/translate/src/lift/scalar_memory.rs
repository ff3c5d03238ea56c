//! The scalar unit's loads, and on gfx9 its stores and atomics.

use super::memory::{Data, Place, parse_atomic};
use super::types::Ty;
use super::{Lifter, Result, operand, unknown_form};
use crate::decode::{Instruction, Kind, Operand};
use crate::ir::{Access, Op, Space, Value, Width};

impl Lifter<'_> {
    /// `None` if `name` is not one of these.
    pub fn scalar_memory(&mut self, inst: &Instruction, name: &str) -> Option<Result> {
        let (verb, rest) = name.strip_prefix("buffer_").unwrap_or(name).split_once('_')?;
        Some(match verb {
            "load" => Data::parse(rest).and_then(|data| self.scalar_load(inst, data)),
            "store" => Data::parse(rest).and_then(|data| self.scalar_store(inst, data)),
            "atomic" => self.scalar_atomic(inst, rest),
            _ => return None,
        })
    }

    /// Code that invalidates the scalar cache expects its scalar loads to see what kernels write.
    pub fn note_scalar_cache<'a>(&mut self, mut code: impl Iterator<Item = &'a Instruction>) {
        self.invalidates_scalar_cache = code.any(|inst| inst.name.starts_with("s_dcache_inv"));
    }

    /// The address of that word of the access, and whether it is within its buffer, if there is one.
    fn scalar_address(&self, inst: &Instruction, bytes: u8, word: usize) -> Result<(Value, Value)> {
        let b = self.b;
        let offset = match operand(inst, 2)? {
            Operand { kind: Kind::Integer(offset) | Kind::Literal(offset), .. } => {
                b.constant(Width::B64, *offset as u64)
            }
            register => b.zero_extend(self.read(register, Ty::U32)?),
        };
        let offset = b.add(offset, inst.number("offset").unwrap_or(0));
        let further = 4 * word as i64;
        let (base, within) = match *self.read_words(operand(inst, 1)?)? {
            [low, high] => (b.pair(low, high), b.boolean(true)),
            [low, high, records, _] => {
                let stride = if self.family.is_gfx9() { b.word(1) } else { b.umax(b.field(high, 16, 14, false), 1) };
                let size = b.mul(b.zero_extend(records), b.zero_extend(stride));
                (b.pair(low, b.and(high, 0xffff)), b.ult(b.add(offset, further), size))
            }
            _ => return unknown_form(),
        };
        let mut address = b.add(base, offset);
        // Hardware ignores the low bits of the address. Where there is no register offset, compilers keep them 0.
        if bytes >= 4 && b.known(offset).is_none_or(|offset| offset % 4 != 0) {
            address = b.and(address, !3);
        }
        Ok((b.add(address, further), within))
    }

    fn scalar_load(&mut self, inst: &Instruction, data: Data) -> Result {
        let b = self.b;
        let coherent = self.is_coherent(inst) || self.invalidates_scalar_cache;
        let word = |index| {
            let (address, within) = self.scalar_address(inst, data.bytes, index)?;
            if !inst.name.contains("buffer") && !coherent && data.bytes >= 4 {
                return Ok(b.make(Op::LoadConstant, Width::B32, &[address]));
            }
            let access = Access { space: Space::Global, bytes: data.bytes.min(4), coherent, has_room: false };
            Ok(b.select(within, b.part(b.make(Op::Load(access), Width::Void, &[within, address]), 0), 0))
        };
        let words = self.extend(data, (0..data.words()).map(word).collect::<Result<_>>()?);
        self.write_words(operand(inst, 0)?, &words, b.boolean(true))
    }

    /// That word of the access, for the first lane to reach on behalf of the wave.
    fn scalar_place(&self, inst: &Instruction, word: usize) -> Result<Place> {
        let (address, within) = self.scalar_address(inst, 4, word)?;
        Ok(Place {
            space: Space::Global,
            mask: self.b.and(self.b.lanes_where(|lane| lane == 0), within),
            address,
            room: None,
        })
    }

    fn scalar_store(&mut self, inst: &Instruction, data: Data) -> Result {
        for (index, word) in self.read_words(operand(inst, 0)?)?.into_iter().enumerate().take(data.words()) {
            self.store_words(&[self.scalar_place(inst, index)?], 4, self.is_coherent(inst), &[word]);
        }
        Ok(())
    }

    fn scalar_atomic(&mut self, inst: &Instruction, name: &str) -> Result {
        let atomic = parse_atomic(name)?;
        let data = operand(inst, 0)?;
        let old = self.atomic(&[self.scalar_place(inst, 0)?], atomic, &self.read_words(data)?)?;
        if inst.has("glc") { self.write(data, self.b.read_lane(old, self.b.word(0))) } else { Ok(()) }
    }
}

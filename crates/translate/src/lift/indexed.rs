//! Registers that M0 chooses among. Each access is a chain of selects, so that all registers stay in SSA form.

use super::types::Ty;
use super::{Lifter, Result, operand, operands, unsupported};
use crate::decode::{Instruction, Register};
use crate::ir::Value;

/// How far M0 may index from a register: the largest tuple that a compiler allocates.
pub const INDEXED_RANGE: usize = 32;

impl Lifter<'_> {
    /// The registers that `index` may choose from `first` on. Any other index stops the kernel.
    fn indexable(&self, inst: &Instruction, first: Register, index: Value) -> impl Iterator<Item = (Register, Value)> {
        let end = if first.is_vector() { (first.index() + 1).next_multiple_of(256) } else { 106 };
        let count = INDEXED_RANGE.min(end.saturating_sub(first.index()));
        let b = self.b;
        self.refuse_if(b.and(b.uge(index, count as i64), self.takes_effect(inst)), inst, "a register index past 31");
        (0..count).map(move |offset| (first.plus(offset), b.eq(index, offset as i64)))
    }

    pub fn get_indexed(&self, inst: &Instruction, first: Register, index: Value) -> Value {
        let choose = |others, (register, chosen)| self.b.select(chosen, self.get_active(register), others);
        self.indexable(inst, first, index).fold(self.b.word(0), choose)
    }

    pub fn set_indexed(&mut self, inst: &Instruction, first: Register, index: Value, value: Value) {
        for (register, chosen) in self.indexable(inst, first, index).collect::<Vec<_>>() {
            self.set_masked(register, self.b.select(chosen, value, self.get_active(register)), self.exec);
        }
    }

    /// Moves from or to the register that lies M0 further on, or both, or swaps two such.
    pub fn move_relative(&mut self, inst: &Instruction, name: &str) -> Result {
        let (b, [to, from], m0) = (self.b, operands(inst)?, self.get(Register::M0));
        let Some(target) = to.first().filter(|_| inst.modifiers.is_empty()) else {
            return unsupported("a form of an indexed move");
        };
        let swaps = name.starts_with("swap");
        let split = swaps || name.contains("_2_");
        let [from_index, to_index] = if split { [0, 16].map(|at| b.field(m0, at, 10, false)) } else { [m0; 2] };
        let source = from.first().filter(|_| !name.starts_with("movreld"));
        let words = match source {
            Some(first) => (0..to.count()).map(|word| self.get_indexed(inst, first.plus(word), from_index)).collect(),
            None => self.words_of(self.read(from, if to.count() == 2 { Ty::U64 } else { Ty::U32 })?),
        };
        if name.starts_with("movrels_") {
            return self.write_words(to, &words, self.exec);
        }
        let displaced = source.filter(|_| swaps).map(|first| (first, self.get_indexed(inst, target, to_index)));
        let places = words.into_iter().enumerate().map(|(word, value)| (target.plus(word), to_index, value));
        // The registers that two of these may reach overlap.
        for (first, index, value) in places.chain(displaced.map(|(first, value)| (first, from_index, value))) {
            self.set_indexed(inst, first, index, value);
            self.commit();
        }
        Ok(())
    }

    /// `s_set_gpr_idx_on` and `s_set_gpr_idx_idx`.
    pub fn set_register_index(&mut self, inst: &Instruction) -> Result {
        let b = self.b;
        let m0 = b.insert_field(self.get(Register::M0), 0, 8, self.read(operand(inst, 0)?, Ty::U32)?);
        self.set(Register::M0, b.insert_field(m0, 12, 4, b.word(self.mode_after.indexed.into())));
        Ok(())
    }
}

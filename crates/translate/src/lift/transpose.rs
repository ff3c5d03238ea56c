//! Loads that transpose a matrix on its way into the lanes.

use super::memory::Data;
use super::minifloat::{pack_elements, packed_element};
use super::types::Ty;
use super::{Lifter, Result, operand, unknown, unsupported};
use crate::decode::Instruction;
use crate::ir::Value;

impl Lifter<'_> {
    /// Each lane loads eight elements of a row, and gets eight of a column.
    pub fn load_transposed(&mut self, inst: &Instruction, unit: &str, data: Data) -> Result {
        if self.b.wave_size == 64 {
            return unsupported("a transposing load in a wave of 64");
        }
        let place = self.flat_place(inst, unit, operand(inst, 1)?, inst.operands.get(2))?;
        let source = |lane: u32, row: u32| match data.bytes {
            16 => (lane & !7 | row, lane % 8),
            _ => (lane & !15 | (row & 4) << 1 | (lane & 8) >> 1 | row & 3, lane % 8),
        };
        let words = self.transpose(&self.load(inst, &[place], data), data.bytes.into(), source);
        self.write_words(operand(inst, 0)?, &words, self.exec)
    }

    /// What each 16 lanes load is a matrix of 16 columns, and each of them gets one.
    pub fn shared_transposed(&mut self, inst: &Instruction, suffixes: &str) -> Result {
        let (size, element) = suffixes.split_once("_tr_b").unwrap_or_default();
        let Ok(bits) = element.parse::<u32>() else { return unknown() };
        let (data, places) = self.shared_places(inst, self.read(operand(inst, 1)?, Ty::U32)?, size)?;
        let count = 8 * u32::from(data.bytes) / bits;
        let source = |lane: u32, row: u32| (lane & !15 | ((16 * row + lane % 16) / count), lane % count);
        let words = self.transpose(&self.load(inst, &places, data), bits, source);
        self.write_words(operand(inst, 0)?, &words, self.exec)
    }

    /// `source` gives, for a lane and one of its elements of `bits` bits, the lane and the element that it takes.
    fn transpose(&self, words: &[Value], bits: u32, source: impl Fn(u32, u32) -> (u32, u32)) -> Vec<Value> {
        let b = self.b;
        let element = |index: u32| {
            let lanes = b.per_lane(|lane| source(lane, index).0);
            let start = |lane| source(lane, index).1 * bits;
            let word = |ahead: u32| {
                let holds = |at| b.lanes_where(|lane| start(lane) / 32 + ahead == at);
                words
                    .iter()
                    .zip(0..)
                    .fold(b.word(0), |others, (&word, at)| b.select(holds(at), b.permute(word, lanes), others))
            };
            let shift = b.per_lane(|lane| start(lane) % 32);
            let overhang = if 32 % bits == 0 { b.word(0) } else { b.shl(b.shl(word(1), 1), b.not(shift)) };
            packed_element(b, &[b.or(b.lshr(word(0), shift), overhang)], 0, bits, false)
        };
        pack_elements(b, &(0..32 * words.len() as u32 / bits).map(element).collect::<Vec<_>>(), bits)
    }
}

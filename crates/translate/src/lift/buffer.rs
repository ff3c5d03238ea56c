//! Addressing through a buffer descriptor, with its range check.

use super::memory::Place;
use super::types::Ty;
use super::{Lifter, Result, operand, unknown_form};
use crate::decode::Instruction;
use crate::family::Family;
use crate::ir::Space;

/// In the descriptor's last word: each lane's number is part of the index.
const ADD_THREAD_ID: u32 = 1 << 23;
/// In its second word.
const SWIZZLE: u32 = 1 << 31;

/// What kernels without architected scratch reach their private memory through.
pub const PRIVATE_DESCRIPTOR: [u32; 4] = [0, SWIZZLE, u32::MAX, ADD_THREAD_ID];

impl Lifter<'_> {
    /// The operands from `first` on are the lanes' index and offset, the descriptor and the scalar offset.
    pub fn buffer_places(&self, inst: &Instruction, first: usize, bytes: u8) -> Result<Vec<Place>> {
        let b = self.b;
        let &[low, high, records, flags] = self.read_words(operand(inst, first + 1)?)?.as_slice() else {
            return unknown_form();
        };
        let (indexed, offset_by_lane) = (inst.has("idxen"), inst.has("offen"));
        let lanes = if indexed || offset_by_lane { self.read_words(operand(inst, first)?)? } else { Vec::new() };
        let index = lanes.first().copied().filter(|_| indexed).unwrap_or(b.word(0));
        let offset = lanes.last().copied().filter(|_| offset_by_lane).unwrap_or(b.word(0));
        let offset = b.add(offset, inst.number("offset").unwrap_or(0));
        let scalar_offset = self.read(operand(inst, first + 2)?, Ty::U32)?;

        // Both ways are written out, and the descriptor, once it is known, leaves one.
        let swizzles = if self.family >= Family::Gfx11 { 3 << 30 } else { SWIZZLE };
        let special = b.ne(b.or(b.and(flags, i64::from(ADD_THREAD_ID)), b.and(high, i64::from(swizzles))), 0);
        let private =
            b.and(b.eq(flags, i64::from(ADD_THREAD_ID)), b.boolean(self.has_private_descriptor() && !indexed));
        self.refuse_if(b.and_not(special, private), inst, "a swizzled buffer");
        // Scalar offsets into private memory count the bytes of the whole wave.
        let own_offset = b.add(b.lshr(b.add(low, scalar_offset), i64::from(b.wave_size.ilog2())), offset);
        let private_place =
            Place { space: Space::Private, mask: b.and(self.exec, private), address: own_offset, room: None };

        let stride = b.field(high, 16, 14, false);
        let start = b.add(b.pair(low, b.and(high, 0xffff)), b.zero_extend(scalar_offset));
        let address = b.add(b.add(start, b.zero_extend(b.mul(index, stride))), b.zero_extend(offset));
        // How many bytes from the offset are in range.
        let left = |limit| b.sub(b.umax(limit, offset), offset);
        let raw = left(b.sub(b.umax(records, scalar_offset), scalar_offset));
        let by_index = b.select(b.ult(index, records), b.word(u32::MAX), 0);
        let structured = b.umin(by_index, left(stride));
        let available = if self.family.is_gfx9() {
            b.select(b.and(b.ne(stride, 0), b.boolean(indexed)), by_index, raw)
        } else {
            let unchecked = b.select(b.eq(records, 0), b.word(0), -1);
            let rule = b.field(flags, 28, 2, false);
            [structured, by_index, unchecked]
                .into_iter()
                .zip(0..)
                .fold(raw, |others, (bytes, code)| b.select(b.eq(rule, code), bytes, others))
        };
        let is_atomic = inst.name.contains("atomic");
        let within = b.uge(available, i64::from(if is_atomic { bytes } else { bytes.min(4) }));
        let mask = b.merge(b.and_not(self.exec, private), within, 0);
        let room = (bytes > 4 && !is_atomic).then(|| b.lshr(available, 2));
        let global_place = Place { space: Space::Global, mask, address, room };
        Ok(if b.known(private) == Some(0) { vec![global_place] } else { vec![private_place, global_place] })
    }
}

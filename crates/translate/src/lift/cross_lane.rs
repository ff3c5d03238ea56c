//! Moves between lanes: DPP, permutes, swizzles, and reads and writes of single lanes.

use super::types::Ty;
use super::{Lifter, Result, operand, operands, unknown_form, unsupported};
use crate::decode::Instruction;
use crate::family::Family;
use crate::ir::{Op, Substitute, Value, Width};

/// How DPP moves one of an instruction's sources.
pub struct Moved {
    source: Value,
    /// The lanes whose source exists and may be read. The others read 0.
    valid: Value,
    /// The lanes whose source exists, active or not.
    exists: Value,
    /// The lanes that write their result.
    pub enabled: Value,
}

impl Lifter<'_> {
    /// `None` if `name` is not one of these.
    pub fn cross_lane(&mut self, inst: &Instruction, name: &str) -> Option<Result> {
        Some(match name {
            "readlane_b32" | "readfirstlane_b32" | "writelane_b32" => self.single_lane(inst, name),
            "permlane16_b32" | "permlanex16_b32" | "permlane16_var_b32" | "permlanex16_var_b32" => {
                self.permute_row(inst, name)
            }
            "permlane64_b32" => self.swap_halves(inst),
            "permlane16_swap_b32" => self.swap_rows(inst, 16),
            "permlane32_swap_b32" => self.swap_rows(inst, 32),
            _ => return None,
        })
    }

    fn single_lane(&mut self, inst: &Instruction, name: &str) -> Result {
        let b = self.b;
        let (to, value) = (operand(inst, 0)?, self.read_all_lanes(operand(inst, 1)?, Ty::U32)?);
        if name == "readfirstlane_b32" {
            return self.write(to, b.make(Op::FirstLane, Width::B32, &[value, self.exec]));
        }
        let lane = b.and(self.read(operand(inst, 2)?, Ty::U32)?, i64::from(b.wave_size) - 1);
        let result = match name {
            "readlane_b32" => self.mark_stale(b.read_lane(value, lane), operand(inst, 1)?, lane),
            _ => b.make(Op::WriteLane, Width::B32, &[self.read_all_lanes(to, Ty::U32)?, lane, value]),
        };
        self.write_masked(to, result, b.boolean(true))
    }

    /// Whether the lane that each lane names is active.
    fn is_active(&self, source: Value) -> Value {
        self.b.ne(self.b.permute(self.b.one_if(self.exec), source), 0)
    }

    /// What each lane reads from the lane that it names, which is 0 from an inactive one.
    fn fetch(&self, value: Value, source: Value, zero: Substitute) -> Value {
        let result = self.b.permute(self.b.merge(self.exec, value, 0), source);
        self.mark_zeros(result, zero, || self.b.not(self.is_active(source)))
    }

    fn permute_row(&mut self, inst: &Instruction, name: &str) -> Result {
        let b = self.b;
        let value = self.read_all_lanes(operand(inst, 1)?, Ty::U32)?;
        let mut choice = self.read(operand(inst, 2)?, Ty::U32)?;
        if !name.contains("_var") {
            let upper = self.read(operand(inst, 3)?, Ty::U32)?;
            choice = b
                .lshr(b.select(b.ult(b.per_lane(|lane| lane % 16), 8), choice, upper), b.per_lane(|lane| lane % 8 * 4));
        }
        let across = if name.starts_with("permlanex") { 16 } else { 0 };
        let source = b.or(b.per_lane(|lane| lane & !15 ^ across), b.and(choice, 15));
        let (reads_inactive, writes_zero) = (inst.flag("op_sel", 0), inst.flag("op_sel", 1));
        let result =
            if reads_inactive { b.permute(value, source) } else { self.fetch(value, source, Substitute::ChosenZero) };
        let enabled = b.or(self.is_active(source), b.boolean(reads_inactive || writes_zero));
        self.write_masked(operand(inst, 0)?, result, b.merge(self.exec, enabled, 0))
    }

    fn swap_halves(&mut self, inst: &Instruction) -> Result {
        let [to, from] = operands(inst)?;
        if self.b.wave_size == 32 {
            return Ok(());
        }
        self.write(to, self.b.permute(self.read_all_lanes(from, Ty::U32)?, self.b.per_lane(|lane| lane ^ 32)))
    }

    /// The odd rows of the first register change places with the even rows of the second.
    fn swap_rows(&mut self, inst: &Instruction, row: u32) -> Result {
        let (b, [first, second]) = (self.b, operands(inst)?);
        let (partner, reads_inactive) = (b.per_lane(|lane| lane ^ row), inst.number("fi") == Some(1));
        let enabled = b.or(self.is_active(partner), b.boolean(reads_inactive || inst.has("bound_ctrl")));
        let (Some(first), Some(second)) = (first.first(), second.first()) else {
            return unknown_form();
        };
        for (to, value, odd) in [(first, self.get(second), row), (second, self.get(first), 0)] {
            let moved = if reads_inactive {
                b.permute(value, partner)
            } else {
                self.fetch(value, partner, Substitute::ChosenZero)
            };
            let takes = b.and(enabled, b.lanes_where(|lane| lane & row == odd));
            self.set_masked(to, b.select(takes, moved, self.get_active(to)), self.exec);
            // The two may be one register.
            self.commit();
        }
        Ok(())
    }

    pub fn dpp(&self, inst: &Instruction) -> Result<Option<Moved>> {
        let b = self.b;
        let Some((pattern, _)) = inst.modifiers.iter().find(|(key, _)| {
            key.starts_with("row_") && key != "row_mask"
                || key.starts_with("wave_")
                || key == "quad_perm"
                || key == "dpp8"
        }) else {
            return if inst.has("row_mask") { unsupported("this DPP pattern") } else { Ok(None) };
        };
        let (amount, size) = (inst.number(pattern).unwrap_or(0) as u32, b.wave_size);
        let source_of = |lane: u32| {
            let (row, column) = (lane & !15, lane % 16);
            match pattern.as_str() {
                "quad_perm" => Some(lane & !3 | inst.entry(pattern, lane as usize % 4)?),
                "dpp8" => Some(lane & !7 | inst.entry(pattern, lane as usize % 8)?),
                "row_shl" => (column + amount < 16).then(|| lane + amount),
                "row_shr" => (column >= amount).then(|| lane - amount),
                "row_ror" => Some(row + (column + 16 - amount % 16) % 16),
                "wave_shl" => (lane + 1 < size).then_some(lane + 1),
                "wave_shr" => lane.checked_sub(1),
                "wave_rol" => Some((lane + 1) % size),
                "wave_ror" => Some((lane + size - 1) % size),
                "row_mirror" => Some(lane ^ 15),
                "row_half_mirror" => Some(lane ^ 7),
                "row_bcast" if amount == 15 => row.checked_sub(1),
                "row_bcast" => (lane >= 32).then_some(31),
                "row_xmask" => Some(lane ^ amount),
                _ => Some(row + amount),
            }
        };
        let source = b.per_lane(|lane| source_of(lane).unwrap_or(lane));
        let readable = b.or(self.is_active(source), b.boolean(inst.number("fi") == Some(1)));
        let exists = b.lanes_where(|lane| source_of(lane).is_some());
        let valid = b.and(exists, readable);
        let allows = |key, bit: u32| inst.number(key).unwrap_or(15) >> bit & 1 == 1;
        let unmasked = b.lanes_where(|lane| allows("row_mask", lane / 16) && allows("bank_mask", lane / 4 % 4));
        let enabled = b.and(unmasked, b.or(valid, b.boolean(inst.has("bound_ctrl") || pattern == "dpp8")));
        Ok(Some(Moved { source, valid, exists, enabled }))
    }

    /// The index of the source that DPP moves. Hardware swaps the operands of these integer operations before it moves
    /// the first, which the manuals do not say.
    pub fn moved_source(&self, inst: &Instruction) -> usize {
        let is_subtraction = inst.name.starts_with("v_subrev_") && !inst.name.starts_with("v_subrev_f");
        let is_shift = ["v_lshlrev_", "v_lshrrev_", "v_ashrrev_"].iter().any(|start| inst.name.starts_with(start));
        usize::from(is_subtraction || is_shift && self.family < Family::Gfx11)
    }

    pub fn read_moved(&self, moved: &Moved, value: Value) -> Value {
        let result = self.b.select(moved.valid, self.b.permute(value, moved.source), 0);
        self.mark_zeros(result, Substitute::ChosenZero, || self.b.and_not(moved.exists, moved.valid))
    }

    /// The instructions that use the crossbar of shared memory, but no memory.
    pub fn crossbar(&mut self, inst: &Instruction, name: &str) -> Result {
        let b = self.b;
        let Some(value) = inst.operands.last() else { return unknown_form() };
        let (value, offset) = (self.read_all_lanes(value, Ty::U32)?, inst.immediate());
        let result = if name == "swizzle_b32" {
            self.fetch(value, b.per_lane(|lane| swizzle(offset.into(), lane)), Substitute::Zero)
        } else {
            let named = b.lshr(b.add(self.read(operand(inst, 1)?, Ty::U32)?, i64::from(offset)), 2);
            // From gfx10 to gfx11 each half of a wave64 permutes by itself.
            let halved = b.wave_size == 64 && (Family::Gfx10..=Family::Gfx11).contains(&self.family);
            let lane = if halved { b.or(b.and(named, 31), b.per_lane(|lane| lane & 32)) } else { named };
            match name {
                "permute_b32" => b.make(Op::Scatter, Width::B32, &[self.exec, value, lane]),
                "bpermute_fi_b32" => b.permute(value, lane),
                _ => self.fetch(value, lane, Substitute::Zero),
            }
        };
        self.write(operand(inst, 0)?, result)
    }
}

/// The lane that `ds_swizzle_b32` has `lane` read.
fn swizzle(pattern: u32, lane: u32) -> u32 {
    let (half, within, mask) = (lane & 32, lane & 31, pattern & 31);
    match pattern {
        // The order of an FFT's butterflies.
        0xe000.. => half | within.reverse_bits() >> 27 >> mask.count_ones() | within & mask,
        0xc000.. => {
            let amount = pattern >> 5 & 31;
            let rotated = if pattern >> 10 & 1 == 1 { within.wrapping_sub(amount) } else { within + amount };
            half | within & mask | rotated & !mask & 31
        }
        0x8000.. => lane & !3 | pattern >> (lane % 4 * 2) & 3,
        _ => half | (within & mask | pattern >> 5 & 31) ^ pattern >> 10 & 31,
    }
}

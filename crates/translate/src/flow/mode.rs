//! The wave's modes, which are followed at translation.

use anygpu_binary::{Kernel, descriptor};
use serde::{Deserialize, Serialize};

use super::tracker::Tracker;
use crate::decode::{Instruction, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mode {
    /// The MODE register.
    pub bits: u32,
    /// Which operands M0 indexes (`s_set_gpr_idx_on`): three sources, then the destination.
    pub indexed: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Up,
    Down,
    TowardsZero,
}

/// The part of a hardware register that `s_getreg` and `s_setreg` name.
pub struct HardwareField {
    pub register: u16,
    pub start: u32,
    pub bits: u32,
}

impl HardwareField {
    pub const MODE: u16 = 1;

    pub fn of(inst: &Instruction) -> Self {
        let code = inst.immediate();
        Self { register: code & 63, start: u32::from(code >> 6 & 31), bits: u32::from(code >> 11) + 1 }
    }

    pub fn mask(&self) -> u32 {
        (u32::MAX >> (32 - self.bits)) << self.start
    }
}

impl Mode {
    const NAN_CLAMP: u32 = 8;
    const IEEE: u32 = 9;
    const HALF_OVERFLOW: u32 = 23;

    pub fn at_entry(kernel: &Kernel) -> Self {
        let fields = [
            (descriptor::FLOAT_MODE, 0),
            (descriptor::DX10_CLAMP, Self::NAN_CLAMP),
            (descriptor::IEEE_MODE, Self::IEEE),
            (descriptor::FP16_OVERFLOW, Self::HALF_OVERFLOW),
        ];
        let bits = fields.into_iter().map(|(field, start)| (field.of(&kernel.descriptor) as u32) << start).sum();
        Self { bits, indexed: 0 }
    }

    /// Halves share the settings of doubles.
    pub fn rounding(self, single: bool) -> Rounding {
        let code = self.bits >> if single { 0 } else { 2 } & 3;
        [Rounding::Nearest, Rounding::Up, Rounding::Down, Rounding::TowardsZero][code as usize]
    }

    /// Before gfx12, which always does.
    pub fn clamps_nan_to_zero(self) -> bool {
        self.bits >> Self::NAN_CLAMP & 1 == 1
    }

    /// Before gfx12, which has no such mode.
    pub fn is_ieee(self) -> bool {
        self.bits >> Self::IEEE & 1 == 1
    }

    pub fn flushes_inputs(self, single: bool) -> bool {
        self.bits >> if single { 4 } else { 6 } & 1 == 0
    }

    pub fn flushes_outputs(self, single: bool) -> bool {
        self.bits >> if single { 5 } else { 7 } & 1 == 0
    }

    pub fn clamps_half_overflow(self) -> bool {
        self.bits >> Self::HALF_OVERFLOW & 1 == 1
    }

    /// The mode after `inst`. `None` if only run time can tell.
    pub(super) fn after(self, inst: &Instruction, tracker: &Tracker) -> Option<Self> {
        let with = |mask: u32, bits: u32| Self { bits: self.bits & !mask | bits & mask, ..self };
        Some(match inst.name.as_str() {
            "s_round_mode" => with(0x0f, inst.word),
            "s_denorm_mode" => with(0xf0, inst.word << 4),
            "s_set_gpr_idx_on" => Self { indexed: (inst.word >> 8 & 15) as u8, ..self },
            "s_set_gpr_idx_mode" => Self { indexed: (inst.word & 15) as u8, ..self },
            "s_set_gpr_idx_off" => Self { indexed: 0, ..self },
            "s_setreg_b32" | "s_setreg_imm32_b32" if HardwareField::of(inst).register == HardwareField::MODE => {
                let field = HardwareField::of(inst);
                let operand = inst.operands.last()?;
                let value = match operand.kind {
                    Kind::Float(number) => (number as f32).to_bits(),
                    _ => tracker.number(operand)?,
                };
                with(field.mask(), value << field.start)
            }
            _ => self,
        })
    }
}

//! The only type that a value has.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Width {
    /// An operation that has no value, or whose words are taken by [`super::Op::Part`].
    Void,
    Bool,
    B32,
    B64,
}

impl Width {
    pub fn bits(self) -> u32 {
        match self {
            Width::Void => 0,
            Width::Bool => 1,
            Width::B32 => 32,
            Width::B64 => 64,
        }
    }

    pub fn ones(self) -> u64 {
        u64::MAX.unbounded_shr(64 - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn signed(self, bits: u64) -> i64 {
        let spare = 64 - self.bits();
        (bits << spare) as i64 >> spare
    }
}

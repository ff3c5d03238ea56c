//! The kinds of memory, and the shape of a load or store.

use serde::{Deserialize, Serialize};

/// The high words of flat addresses that mean shared and private memory.
pub const SHARED_APERTURE: u64 = 0x1_0000;
pub const PRIVATE_APERTURE: u64 = 0x2_0000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Space {
    Global,
    /// 32-bit addresses. Outside the workgroup's allocation, reads give 0 and writes are dropped.
    Shared,
    /// 32-bit addresses into each lane's own memory.
    Private,
    /// Any of the three, by the address's aperture.
    Flat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    pub space: Space,
    /// For each lane: 1, 2, 4, 8, 12 or 16. A store that the CPU has joined may have 3.
    pub bytes: u8,
    /// Whether its cache bits ask to see, or be seen by, other workgroups. Atomic loads and stores look so.
    pub coherent: bool,
    /// Whether a last operand says how many leading words each lane may touch. Later ones read as 0.
    pub has_room: bool,
}

impl Access {
    pub fn words(self) -> usize {
        usize::from(self.bytes).div_ceil(4)
    }
}

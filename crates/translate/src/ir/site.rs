//! What the checker is told about a place in a kernel.

use serde::{Deserialize, Serialize};

use super::Space;

/// One access of the guest's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// The instruction's [address](super::Inst::origin).
    pub origin: u32,
    pub space: Space,
    pub action: Action,
    /// For each lane, up to the last word that is used.
    pub bytes: u8,
    pub has_room: bool,
    /// A bit for each earlier word of a load that is not used either.
    pub unused_words: u8,
    pub marks: Marks,
}

/// What the code around an access says of it.
#[derive(Clone, Copy)]
pub enum Mark {
    /// It may be part of an atomic operation on a byte or a half, which takes the whole aligned word.
    Covers,
    /// It is an atomic operation, or a load or store that looks atomic or volatile.
    Atomic,
    /// What it reads may tell the wave that another's work is done.
    Acquires,
    /// What it writes may tell the host that work is done.
    Signals,
    /// It may come after one that acquires.
    FollowsAcquire,
    /// Others may be told that it is done.
    PrecedesRelease,
    /// It is an atomic operation on floats.
    Float,
    /// It is an atomic operation that PCIe does not have.
    BeyondPcie,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Marks(u8);

impl Marks {
    pub fn with(self, mark: Mark, holds: bool) -> Self {
        Self(self.0 & !(1 << mark as u8) | u8::from(holds) << mark as u8)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    Read,
    /// The scalar unit reads a whole word for the sake of any byte in it.
    ScalarRead,
    Write,
    /// An atomic operation whose result depends on the old contents.
    Update,
    Swap,
    CompareSwap,
}

impl Action {
    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::ScalarRead)
    }
}

/// Where an undefined value starts to matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Sink {
    Address,
    Branch,
    Store,
    Update,
}

/// What a card gives a shuffle for an inactive lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Substitute {
    Zero,
    /// The instruction asks for it, by bound control.
    ChosenZero,
    /// What the register last held there.
    Stale,
}

/// A shuffle whose result leads to some place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shuffle {
    pub origin: u32,
    /// Whether the 0 that it reads from an inactive lane may leave the result right.
    pub may_be_harmless: bool,
}

/// Why the checker must hear of some lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Suspicion {
    Unwritten(Sink),
    Misaligned,
    /// They are off while their wave passes a barrier.
    MissesBarrier,
    /// They read a register that the load at this address may not have filled yet.
    EarlyUse(u32),
    /// They use what a shuffle read from an inactive lane.
    InactiveLane(Sink, Shuffle),
    /// They store such a value to shared or private memory, where it looks unwritten from then on.
    KeepsInactiveLane(Shuffle),
}

impl Suspicion {
    pub fn to_bits(self) -> u64 {
        let (kind, sink, origin, may_be_harmless) = match self {
            Self::Unwritten(sink) => (0, sink as u8, 0, false),
            Self::Misaligned => (1, 0, 0, false),
            Self::MissesBarrier => (2, 0, 0, false),
            Self::EarlyUse(load) => (3, 0, load, false),
            Self::InactiveLane(sink, shuffle) => (4, sink as u8, shuffle.origin, shuffle.may_be_harmless),
            Self::KeepsInactiveLane(shuffle) => (5, 0, shuffle.origin, shuffle.may_be_harmless),
        };
        let [a, b, c, d] = origin.to_le_bytes();
        u64::from_le_bytes([a, b, c, d, kind, sink, may_be_harmless.into(), 0])
    }

    pub fn from_bits(bits: u64) -> Self {
        let [.., kind, sink, may_be_harmless, _] = bits.to_le_bytes();
        let sink = [Sink::Address, Sink::Branch, Sink::Store, Sink::Update][usize::from(sink)];
        let shuffle = Shuffle { origin: bits as u32, may_be_harmless: may_be_harmless == 1 };
        match kind {
            0 => Self::Unwritten(sink),
            1 => Self::Misaligned,
            2 => Self::MissesBarrier,
            3 => Self::EarlyUse(bits as u32),
            4 => Self::InactiveLane(sink, shuffle),
            _ => Self::KeepsInactiveLane(shuffle),
        }
    }
}

impl Site {
    #[inline]
    pub fn is(self, mark: Mark) -> bool {
        self.marks.0 >> mark as u8 & 1 == 1
    }

    pub fn may_be_global(self) -> bool {
        matches!(self.space, Space::Global | Space::Flat)
    }

    /// Whether its guard is given the first word that it stores. Writes of the same value are no race.
    pub fn shows_value(self) -> bool {
        self.action == Action::Write && self.may_be_global()
    }

    /// Whether it takes a whole word for the sake of what may be only a part.
    #[inline]
    pub fn is_widened(self) -> bool {
        self.action == Action::ScalarRead || self.is(Mark::Covers)
    }

    /// The top byte is left free.
    pub fn to_bits(self) -> u64 {
        let [a, b, c, d] = self.origin.to_le_bytes();
        let shape = self.bytes | (self.space as u8) << 5 | u8::from(self.has_room) << 7;
        u64::from_le_bytes([a, b, c, d, shape, self.action as u8 | self.unused_words << 4, self.marks.0, 0])
    }

    /// Whether the site with those bits writes. It is quicker than taking them all apart.
    #[inline]
    pub fn bits_write(bits: u64) -> bool {
        bits.to_le_bytes()[5] & 15 >= Action::Write as u8
    }

    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        use Action::*;
        let [.., shape, purpose, marks, _] = bits.to_le_bytes();
        Self {
            origin: bits as u32,
            space: [Space::Global, Space::Shared, Space::Private, Space::Flat][usize::from(shape >> 5 & 3)],
            action: [Read, ScalarRead, Write, Update, Swap, CompareSwap][usize::from(purpose & 15)],
            bytes: shape & 31,
            has_room: shape >> 7 == 1,
            unused_words: purpose >> 4,
            marks: Marks(marks),
        }
    }
}

//! Which of a factor's rows and words make a tile. Any rows will do if the sums are read accordingly, and any words if
//! both factors take the same.

/// The rows in their own order, but with two bits of their numbers exchanged.
#[derive(Clone, Copy)]
pub struct RowOrder {
    /// The one that changes places with the bit for 8.
    bit: usize,
}

impl RowOrder {
    pub const NATURAL: Self = Self { bit: 8 };
    pub const ALL: [Self; 4] = [Self::NATURAL, Self { bit: 4 }, Self { bit: 2 }, Self { bit: 1 }];

    /// The row that the card has in that position.
    pub fn row(self, position: usize) -> usize {
        let differ = (position & self.bit == 0) != (position & 8 == 0);
        if differ { position ^ self.bit ^ 8 } else { position }
    }
}

#[derive(Clone, Copy)]
pub enum WordOrder {
    Natural,
    /// Of two steps, each thread has two neighbouring words.
    InTwos,
}

impl WordOrder {
    pub const ALL: [Self; 2] = [Self::Natural, Self::InTwos];

    /// The word of a row that a thread has in that step, by its place among four.
    pub fn word(self, step: usize, place: usize) -> usize {
        match self {
            Self::Natural => 4 * step + place,
            Self::InTwos => 8 * (step / 2) + 2 * place + step % 2,
        }
    }
}

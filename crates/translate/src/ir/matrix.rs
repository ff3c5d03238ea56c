//! The description of a matrix product, which is all that a back end needs to know of MFMA and WMMA.

use serde::{Deserialize, Serialize};

use super::Width;

/// What a product's elements are. The lifter has already widened, negated and scaled them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Number {
    /// Sums wrap.
    Integer,
    Single,
    Double,
}

impl Number {
    pub const ALL: [Self; 3] = [Self::Integer, Self::Single, Self::Double];

    pub fn width(self) -> Width {
        if self == Self::Double { Width::B64 } else { Width::B32 }
    }

    pub fn bytes(self) -> usize {
        self.width().bits() as usize / 8
    }
}

/// `D = A × B + C` for each of several square blocks, whose elements are spread over values and lanes.
///
/// The operands are `depth` values of A, as many of B, and then C's. For row `i` and column `j` of block `b`,
/// each of the `groups`, from the lowest, and in it each `t` below `depth`, adds with one fused multiply-add
/// `A[t]` of lane `first + i` times `B[t]` of lane `first + j`, where `first` is `side * (b + blocks * group)`.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Matrix {
    pub number: Number,
    /// 4, 16 or 32.
    pub side: usize,
    pub groups: usize,
    pub depth: usize,
    /// Where each row of C and D is, block after block: in which value, and from which lane on.
    pub rows: Vec<(usize, usize)>,
    #[serde(default)]
    pub batch: Batch,
}

/// What only the CPU's last passes change about a product. Until then it is the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Batch {
    /// With these, each value of A and of B is a word of consecutive elements.
    pub factors: Option<[Factor; 2]>,
    /// How many products add to the sums, one after another. A has the values of each in turn, and so has B.
    pub products: usize,
}

impl Default for Batch {
    fn default() -> Self {
        Self { factors: None, products: 1 }
    }
}

/// The elements of a packed word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Factor {
    Half,
    Bfloat,
    SignedByte,
    UnsignedByte,
}

impl Factor {
    pub const ALL: [Self; 4] = [Self::Half, Self::Bfloat, Self::SignedByte, Self::UnsignedByte];

    pub fn bits(self) -> u32 {
        32 / self.per_word() as u32
    }

    pub fn is_byte(self) -> bool {
        matches!(self, Self::SignedByte | Self::UnsignedByte)
    }

    pub fn per_word(self) -> usize {
        match self {
            Self::Half | Self::Bfloat => 2,
            Self::SignedByte | Self::UnsignedByte => 4,
        }
    }
}

impl Matrix {
    /// The most values of A or of B, and the most elements, that any one instruction has.
    pub const MOST_VALUES: usize = 32;
    pub const MOST_ELEMENTS: usize = 2048;

    pub fn with(&self, batch: Batch) -> Self {
        Self { batch, rows: self.rows.clone(), ..*self }
    }

    /// The values of A, or of B, in all its products.
    pub fn factor_values(&self) -> usize {
        self.batch.products * self.depth / self.batch.factors.map_or(1, |[factor, _]| factor.per_word())
    }

    /// Their elements.
    pub fn factor_elements(&self) -> usize {
        self.batch.products * self.depth * self.groups * self.stride()
    }

    pub fn is_small_enough(&self) -> bool {
        self.factor_values() <= Self::MOST_VALUES && self.factor_elements() <= Self::MOST_ELEMENTS
    }

    /// The lanes that one group takes.
    pub fn stride(&self) -> usize {
        self.rows.len()
    }

    /// The operands, as A, B and C.
    pub fn split<'a, T>(&self, operands: &'a [T]) -> [&'a [T]; 3] {
        let values = self.factor_values();
        [&operands[..values], &operands[values..2 * values], &operands[2 * values..]]
    }

    /// The lanes of A and of B, in the first group, that meet in that lane of that value of D.
    pub fn sources(&self, value: usize, lane: usize) -> (usize, usize) {
        let column = lane % self.side;
        let row = self.rows.iter().position(|&place| place == (value, lane - column)).expect("rows fill their values");
        (row, row - row % self.side + column)
    }
}

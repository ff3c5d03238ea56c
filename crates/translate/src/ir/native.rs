//! The operations that stand for an NVIDIA card's own instructions. Only the card's passes make them.

use serde::{Deserialize, Serialize};

use super::Factor;

/// All operands and results are words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Native {
    /// These three take a single, flush denormals both ways, and are within one unit in the last place.
    Reciprocal,
    ReciprocalRoot,
    /// It is correctly rounded.
    Root,
    /// `low, high`: each hexadecimal digit names one of their eight bytes.
    PickBytes(u16),
    /// `left.., right.., sums..`: PTX's `mma` of 16 rows by 8 columns, on lanes 0 to 31. Its four parts are the new sums,
    /// of which a wave64's other lanes get copies. It is as deep as `right` has values, times four words.
    Product([Factor; 2]),
}

impl Native {
    /// `found` chooses between the two depths of a product.
    pub fn operands(self, found: usize) -> usize {
        match self {
            Self::Reciprocal | Self::ReciprocalRoot | Self::Root => 1,
            Self::PickBytes(_) => 2,
            Self::Product(_) if found == 7 => 7,
            Self::Product(_) => 10,
        }
    }
}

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
    /// `low, high, digits`: each of four hexadecimal digits names one of the two words' eight bytes.
    PickBytes,
    /// Its operand, in a register of its own. The driver's compiler would make a plain move again for each use.
    Copy,
    /// `left.., right.., sums..`: PTX's `mma` of 16 rows by 8 columns, on lanes 0 to 31. Its four parts are the new sums,
    /// of which a wave64's other lanes get copies. It is as deep as `right` has values, times four words.
    Product([Factor; 2]),
    /// `address`: PTX's `ldmatrix`. Lanes 0 to 31 each name 16 aligned bytes within shared memory. Part `p` has in lane
    /// `4 * r + w` word `w` of those that lane `8 * p + r` names. A wave64's other lanes get copies.
    LoadTiles,
    /// It does nothing, but the driver's compiler moves no instruction past it.
    Boundary,
}

impl Native {
    /// `found` chooses between the two depths of a product.
    pub fn operands(self, found: usize) -> usize {
        match self {
            Self::Boundary => 0,
            Self::Reciprocal | Self::ReciprocalRoot | Self::Root | Self::Copy | Self::LoadTiles => 1,
            Self::PickBytes => 3,
            Self::Product(_) if found == 7 => 7,
            Self::Product(_) => 10,
        }
    }
}

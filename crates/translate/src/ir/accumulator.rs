//! A wave's *accumulator*: memory of its own in which the CPU keeps the sums of a product of two tiles of shared memory.
//!
//! The sums form a grid. Each column has one factor in common, and each row the other. The columns come in *chunks*
//! whose factors are 64 consecutive bytes, and the accumulator holds chunk after chunk, each row after row.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Factor, Number};

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Accumulation {
    /// The operands are the sums.
    Fill(Arrangement),
    /// `column_base, row_base`: uniform addresses in shared memory.
    Add(OuterProducts),
    /// Each [`Op::Part`](super::Op::Part) of it is a sum.
    Read(Arrangement),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Arrangement {
    pub number: Number,
    /// For each lane of each sum, which element of the accumulator it is.
    pub places: Vec<u16>,
}

/// Each term in turn adds to every sum, with one fused multiply-add. All offsets are in bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OuterProducts {
    pub number: Number,
    /// Where the first term's factors are, from the two bases.
    pub chunks: Vec<i32>,
    pub rows: Vec<i32>,
    /// How much further on each term's are, for the columns and for the rows.
    pub terms: Vec<[i32; 2]>,
    /// With these, the offsets above are into two copies, and only their own count from the bases.
    pub widenings: Option<[Widening; 2]>,
}

/// A copy of packed 16-bit factors as singles. It is made of *blocks*: for some words of 16 lanes, a chunk for each element.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Widening {
    pub factor: Factor,
    /// Two or four.
    pub words: usize,
    /// For each wave, where each lane of each block reads its words.
    pub by_wave: Vec<Vec<i32>>,
}

impl Widening {
    pub const LANES: usize = OuterProducts::CHUNK_BYTES / 4;
    pub const MOST_BYTES: usize = 32 << 10;

    pub const fn block_bytes(words: usize) -> usize {
        2 * words * OuterProducts::CHUNK_BYTES
    }
}

impl OuterProducts {
    pub const CHUNK_BYTES: usize = 64;
    /// The rows [repeat](Self::repeat) in groups of this many.
    pub const BAND: usize = 4;
    /// Of sums.
    pub const MOST_BYTES: usize = 32 << 10;

    /// Whether the offsets form groups of that length, which all lie alike.
    pub fn repeat(offsets: &[i32], length: usize) -> bool {
        let is_like_first =
            |group: &[i32]| group.iter().zip(offsets).all(|(own, first)| own - group[0] == first - offsets[0]);
        offsets.len().is_multiple_of(length) && offsets.chunks(length).all(is_like_first)
    }

    pub fn sum_bytes(&self) -> usize {
        self.chunks.len() * self.rows.len() * Self::CHUNK_BYTES
    }
}

impl fmt::Display for OuterProducts {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (rows, columns) = (self.rows.len(), self.chunks.len() * Self::CHUNK_BYTES / self.number.bytes());
        let source = if self.widenings.is_some() { "widened copies" } else { "shared memory" };
        write!(out, "accumulates {rows} × {columns} sums: {} terms from {source}", self.terms.len())
    }
}

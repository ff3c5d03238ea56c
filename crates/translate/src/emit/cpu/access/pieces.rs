//! Cuts an access whose lanes lie at known offsets into pieces that vector loads and stores can serve.

use std::ops::Range;

use crate::ir::Spread;

/// How much more memory than its lanes need a piece may span. Under a page, so the gaps are mapped too.
const SLACK: usize = 4;
const LONGEST_SPAN: usize = 1024;

/// Some lanes, and the run of memory that holds all that they touch.
pub struct Piece {
    pub lanes: Range<usize>,
    /// The number of their group.
    pub group: usize,
    /// Where it starts, in bytes from the base of that group.
    pub start: i64,
    /// In elements.
    pub length: usize,
    /// For each lane, its first element.
    pub positions: Vec<usize>,
}

impl Piece {
    pub fn is_broadcast(&self) -> bool {
        self.positions.iter().all(|&position| position == 0)
    }

    /// Whether the lanes follow each other with no gap.
    pub fn is_consecutive(&self, elements_per_lane: usize) -> bool {
        self.positions.iter().enumerate().all(|(lane, &position)| position == lane * elements_per_lane)
    }

    /// For each element, the lane and which of its elements goes there. `None` if lanes overlap.
    pub fn store_order(&self, elements_per_lane: usize) -> Option<Vec<Option<(usize, usize)>>> {
        let mut order = vec![None; self.length];
        for (lane, &position) in self.positions.iter().enumerate() {
            for column in 0..elements_per_lane {
                if order[position + column].replace((lane, column)).is_some() {
                    return None;
                }
            }
        }
        Some(order)
    }
}

/// Pieces of equal numbers of lanes, for lanes that each touch `bytes` in elements of `element` bytes.
/// `register` is the number of lanes below which cutting further costs shuffles.
pub fn pieces(spread: &Spread, bytes: usize, element: usize, register: usize) -> Option<Vec<Piece>> {
    let cut = |size: usize| {
        (0..spread.offsets.len())
            .step_by(size)
            .map(|first| piece(spread, first..first + size, bytes, element))
            .collect()
    };
    let sizes = std::iter::successors(Some(spread.group), |size| Some(size / 2)).take_while(|&size| size >= 8);
    let mut cuts: Vec<Vec<Piece>> = sizes.filter_map(cut).collect();
    let is_plain = |piece: &Piece| {
        piece.lanes.len() >= register && (piece.is_broadcast() || piece.is_consecutive(bytes / element))
    };
    let best = cuts.iter().position(|pieces| pieces.iter().all(is_plain)).unwrap_or(0);
    (best < cuts.len()).then(|| cuts.swap_remove(best))
}

fn piece(spread: &Spread, lanes: Range<usize>, bytes: usize, element: usize) -> Option<Piece> {
    let offsets = &spread.offsets[lanes.clone()];
    let start = *offsets.iter().min()?;
    let span = usize::try_from(offsets.iter().max()?.checked_sub(start)?).ok()?.checked_add(bytes)?;
    let position =
        |&offset: &i64| Some((offset - start) as usize).filter(|at| at % element == 0).map(|at| at / element);
    let positions = offsets.iter().map(position).collect::<Option<_>>()?;
    (span <= (SLACK * lanes.len() * bytes).min(LONGEST_SPAN)).then_some(Piece {
        group: lanes.start / spread.group,
        lanes,
        start,
        length: span / element,
        positions,
    })
}

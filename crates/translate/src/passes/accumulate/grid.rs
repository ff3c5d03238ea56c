//! Sorts sums into rows and columns, by where their factors are.

use std::rc::Rc;

use super::factors::Place;
use crate::abi::shared;
use crate::ir::{Number, OuterProducts, Value, Widening};
use crate::passes::the_same;

/// What one sum goes through.
pub struct Chain {
    pub first: Value,
    pub terms: Vec<[Rc<Place>; 2]>,
}

/// One factor of every term, where each term's lie alike.
struct Side {
    root: Option<Value>,
    /// Of the first term, for each lane of each chain.
    offsets: Vec<i32>,
    /// How much further on each term's are.
    terms: Vec<i32>,
    widening: Option<Widening>,
}

impl Side {
    fn of(chains: &[Chain], side: usize) -> Option<Self> {
        let places = |term: usize| chains.iter().map(move |chain| &*chain.terms[term][side]);
        let offsets = |term: usize| places(term).flat_map(|place| place.offsets.iter().copied());
        let count = the_same(chains.iter().map(|chain| chain.terms.len()))?;
        if !(0..count).flat_map(offsets).all(shared::is_in_reach) {
            return None;
        }
        let further = |term| the_same(offsets(term).zip(offsets(0)).map(|(own, first)| (own - first) as i32));
        Some(Self {
            root: the_same((0..count).flat_map(places).map(|place| place.root))?,
            offsets: offsets(0).map(|offset| offset as i32).collect(),
            terms: (0..count).map(further).collect::<Option<_>>()?,
            widening: None,
        })
    }

    /// Each once, in order.
    fn distinct(&self) -> Vec<i32> {
        let mut offsets = self.offsets.clone();
        offsets.sort_unstable();
        offsets.dedup();
        offsets
    }
}

pub struct Grid {
    /// Of the columns' factors, and of the rows'.
    pub roots: [Option<Value>; 2],
    pub outer: OuterProducts,
    /// For each lane of each chain.
    pub places: Vec<u16>,
}

impl Grid {
    /// If the factors are packed, `copies` has each side's, with the root that it is made from.
    pub fn find(number: Number, chains: &[Chain], copies: Vec<(Option<Value>, Widening)>) -> Option<Self> {
        let mut sides = [Side::of(chains, 0)?, Side::of(chains, 1)?];
        for (side, (root, widening)) in sides.iter_mut().zip(copies) {
            (side.root, side.widening) = (root, Some(widening));
        }
        let [left, right] = &sides;
        let grids = [[left, right], [right, left]].map(|sides| Self::of(number, sides));
        grids.into_iter().flatten().max_by_key(|grid| grid.outer.chunks.len())
    }

    /// `None` unless the columns come in whole chunks, and each meets each row in one sum.
    fn of(number: Number, [across, down]: [&Side; 2]) -> Option<Self> {
        let (columns, rows) = (across.distinct(), down.distinct());
        let element = number.bytes();
        let length = OuterProducts::CHUNK_BYTES / element;
        let is_chunk =
            |chunk: &[i32]| chunk.len() == length && chunk.windows(2).all(|pair| pair[1] - pair[0] == element as i32);
        let count = across.offsets.len();
        let fits = columns.len() * rows.len() == count && count * element <= OuterProducts::MOST_BYTES;
        if !fits || !columns.chunks(length).all(is_chunk) || !OuterProducts::repeat(&rows, OuterProducts::BAND) {
            return None;
        }
        let mut is_taken = vec![false; count];
        let place = |(column, row): (&i32, &i32)| {
            let (column, row) = (columns.binary_search(column).ok()?, rows.binary_search(row).ok()?);
            let place = (column / length * rows.len() + row) * length + column % length;
            (!std::mem::replace(&mut is_taken[place], true)).then_some(place as u16)
        };
        let places = across.offsets.iter().zip(&down.offsets).map(place).collect::<Option<_>>()?;
        let terms = across.terms.iter().zip(&down.terms).map(|(&column, &row)| [column, row]).collect();
        let widenings = across.widening.clone().zip(down.widening.clone()).map(Into::into);
        let chunks = columns.into_iter().step_by(length).collect();
        let outer = OuterProducts { number, chunks, rows, terms, widenings };
        Some(Self { roots: [across.root, down.root], outer, places })
    }
}

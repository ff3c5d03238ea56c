//! Gives packed factors places in a [widened copy](Widening), so that they serve as plain ones do.

use std::rc::Rc;

use super::factors::Place;
use crate::abi::shared;
use crate::ir::{Factor, Matrix, OuterProducts, Value, Widening};
use crate::passes::tables::Tables;
use crate::passes::the_same;

const CHUNK: i64 = OuterProducts::CHUNK_BYTES as i64;

/// The copy of one side, as far as it is known.
pub struct WideCopy {
    factor: Factor,
    /// That each lane reads at a time.
    words: usize,
    /// Where the first of those is, and which of its lanes the block takes.
    blocks: Vec<(Rc<Place>, usize)>,
}

impl WideCopy {
    /// `places` are those of a first factor's words. `None` unless they lie in fours or in pairs.
    pub fn new(factor: Factor, places: &[Rc<Place>]) -> Option<Self> {
        let words = [4, 2].into_iter().find(|&words| lie_together(places, words))?;
        Some(Self { factor, words, blocks: Vec::new() })
    }

    /// The places in the copy of a factor's elements, given those of its words in shared memory.
    pub fn add(&mut self, matrix: &Matrix, factor: Factor, places: &[Rc<Place>]) -> Option<Vec<Rc<Place>>> {
        if factor != self.factor || !lie_together(places, self.words) {
            return None;
        }
        let (lanes, mut elements) = (matrix.groups * matrix.stride(), Vec::new());
        for first in places.iter().step_by(self.words) {
            let starts: Vec<_> =
                (0..lanes).step_by(Widening::LANES).map(|lane| self.block_start(first, lane)).collect();
            for step in 0..2 * self.words as i64 {
                let at =
                    |lane: usize| starts[lane / Widening::LANES] + step * CHUNK + 4 * (lane % Widening::LANES) as i64;
                elements.push(Rc::new(Place { root: None, offsets: (0..lanes).map(at).collect() }));
            }
        }
        Some(elements)
    }

    fn block_start(&mut self, place: &Rc<Place>, lane: usize) -> i64 {
        let block = (place.clone(), lane);
        let index = self.blocks.iter().position(|known| *known == block).unwrap_or_else(|| {
            self.blocks.push(block);
            self.blocks.len() - 1
        });
        (index * Widening::block_bytes(self.words)) as i64
    }

    /// With the root that its offsets count from.
    pub fn finish(&self, tables: &Tables, wave_size: usize) -> Option<(Option<Value>, Widening)> {
        // Waves can share a copy only if what tells them apart is in its offsets.
        let known = |place: &Place| place.root.and_then(|root| tables.of(root));
        let root = the_same(self.blocks.iter().map(|(place, _)| place.root.filter(|_| known(place).is_none())))?;
        let in_wave = |first_thread: usize| {
            let threads = self.blocks.iter().flat_map(|(place, first_lane)| {
                (first_thread + first_lane..).take(Widening::LANES).map(move |thread| (place, thread))
            });
            let offset = |(place, thread): (&Rc<Place>, usize)| {
                let start = known(place).map_or(0, |table| i64::from(table[thread] as i32));
                let offset = start + place.offsets[thread % place.offsets.len()];
                shared::is_in_reach(offset).then_some(offset as i32)
            };
            threads.map(offset).collect()
        };
        let by_wave = (0..tables.waves()).map(|wave| in_wave(wave * wave_size)).collect::<Option<_>>()?;
        let fits = self.blocks.len() * Widening::block_bytes(self.words) <= Widening::MOST_BYTES;
        fits.then_some((root, Widening { factor: self.factor, words: self.words, by_wave }))
    }
}

/// Whether each so many are consecutive words, in every lane.
fn lie_together(places: &[Rc<Place>], words: usize) -> bool {
    let follows = |pair: &[Rc<Place>]| {
        let further = pair[0].offsets.iter().map(|offset| offset + 4);
        pair[0].root == pair[1].root && further.eq(pair[1].offsets.iter().copied())
    };
    places.len().is_multiple_of(words) && places.chunks(words).all(|group| group.windows(2).all(follows))
}

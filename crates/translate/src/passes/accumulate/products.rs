//! Finds the multiply-adds and matrix instructions that together add outer products of shared memory to a grid of sums.

use std::cell::LazyCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::contents::{Point, Sums};
use super::factors::{Factors, Place};
use super::widening::Copy;
use crate::abi::shared;
use crate::ir::{Arrangement, BlockId, Function, Matrix, Number, Op, OuterProducts, Value, Widening, Width};
use crate::passes::tables::Tables;
use crate::passes::{Unchanged, the_same};

const MOST_SUMS: usize = u8::MAX as usize;

pub struct Product {
    pub block: BlockId,
    /// Of its last step in the block. All its factors are still in shared memory there.
    pub index: usize,
    /// The operations that it stands for.
    pub steps: Vec<Value>,
    pub before: Sums,
    pub after: Sums,
    /// Of the columns' factors, and of the rows'.
    pub roots: [Option<Value>; 2],
    pub outer: OuterProducts,
}

impl Product {
    pub fn end(&self) -> Point {
        Point { block: self.block, index: self.index + 1 }
    }

    /// Whether a sum is used before the last step, when the accumulator does not yet have it.
    fn has_early_use(&self, function: &Function) -> bool {
        let earlier = &function.blocks[self.block].insts[function.phis(self.block).count()..self.index];
        earlier.iter().flat_map(|&value| &function[value].args).any(|arg| self.after.values.contains(arg))
    }

    /// In multiply-adds.
    pub fn work(&self) -> usize {
        self.before.arrangement.places.len() * self.outer.terms.len()
    }
}

/// In order. `waves` is the most that a workgroup has.
pub fn find(function: &Function, waves: usize) -> Vec<Product> {
    let (factors, uses) = (Factors::find(function), function.use_counts());
    let tables = LazyCell::new(|| Tables::new(function, waves));
    let finish = |run: Run, block| {
        let finish_copy = |copy: &Copy| copy.finish(&tables, function.wave_size as usize);
        let copies = match &run.copies {
            Some([left, right]) => Some([finish_copy(left)?, finish_copy(right)?]),
            None => None,
        };
        run.into_product(function, &uses, block, copies)
    };
    let mut products = Vec::new();
    for (id, block) in function.blocks.iter().enumerate() {
        let (mut unchanged, mut run) = (factors.at_start(id), Run::default());
        for (index, &value) in block.insts.iter().enumerate() {
            unchanged.visit(function, value);
            let spoils_factors = function[value].op.may_change_shared()
                && !run.places.keys().all(|&factor| factors.is_held(factor, &unchanged));
            if spoils_factors {
                products.extend(finish(std::mem::take(&mut run), id));
            }
            if run.add_step(function, &factors, &unchanged, &block.insts[index..]).is_some() {
                run.steps.push(value);
                run.last_index = index;
            }
        }
        products.extend(finish(run, id));
    }
    products.retain(|product| !product.has_early_use(function));
    products
}

/// Steps whose factors shared memory holds all at once.
#[derive(Default)]
struct Run {
    steps: Vec<Value>,
    last_index: usize,
    places: FxHashMap<Value, Rc<Place>>,
    /// By their latest values.
    chains: FxHashMap<Value, Chain>,
    /// The values that have been continued.
    inner: Vec<Value>,
    /// Of A and of B, if their elements are packed.
    copies: Option<[Copy; 2]>,
}

/// What one sum goes through.
struct Chain {
    first: Value,
    terms: Vec<[Rc<Place>; 2]>,
}

impl Run {
    /// Takes the first of `rest`, if it is a step.
    fn add_step(
        &mut self,
        function: &Function,
        factors: &Factors,
        unchanged: &Unchanged,
        rest: &[Value],
    ) -> Option<()> {
        let inst = &function[rest[0]];
        let matrix = match &inst.op {
            Op::Fma => None,
            Op::Matrix(matrix) if matrix.number != Number::Integer => Some(&**matrix),
            _ => return None,
        };
        let (operands, addends) = inst.args.split_at(2 * matrix.map_or(1, Matrix::factor_values));
        let place = |value| self.places.get(value).cloned().or_else(|| factors.place(*value, unchanged).map(Rc::new));
        let places: Vec<_> = operands.iter().map(place).collect::<Option<_>>()?;
        let [left, right] = self.elements(function, matrix, &places)?;
        self.places.extend(operands.iter().copied().zip(places));
        let Some(matrix) = matrix else {
            // A compiler may swap the factors, but each side has a tile of its own.
            let mut term = [left[0].clone(), right[0].clone()];
            term.sort_by_key(|place| (place.root, place.offsets[0]));
            self.extend_chain(addends[0], rest[0], [term]);
            return Some(());
        };
        for &part in &rest[1..] {
            let Op::Part(index) = function[part].op else { break };
            let sources = (0..function.wave_size as usize).map(|lane| matrix.sources(index.into(), lane).into());
            let terms = matrix_terms(matrix, [&left, &right], &sources.collect::<Vec<_>>());
            self.extend_chain(addends[usize::from(index)], part, terms);
        }
        Some(())
    }

    /// Where the elements of A and of B are, given the `places` of their values. A run is all packed or all plain.
    fn elements(
        &mut self,
        function: &Function,
        matrix: Option<&Matrix>,
        places: &[Rc<Place>],
    ) -> Option<[Vec<Rc<Place>>; 2]> {
        let (left, right) = places.split_at(places.len() / 2);
        let Some((matrix, types)) = matrix.and_then(|matrix| Some((matrix, matrix.batch.factors?))) else {
            let are_waves_alike = places.iter().all(|place| place.offsets.len() == function.wave_size as usize);
            return (are_waves_alike && self.copies.is_none()).then(|| [left.to_vec(), right.to_vec()]);
        };
        if self.steps.is_empty() {
            self.copies = Some([Copy::new(types[0], left)?, Copy::new(types[1], right)?]);
        }
        let copies = self.copies.as_mut()?;
        Some([copies[0].add(matrix, types[0], left)?, copies[1].add(matrix, types[1], right)?])
    }

    fn extend_chain(&mut self, addend: Value, sum: Value, terms: impl IntoIterator<Item = [Rc<Place>; 2]>) {
        let earlier = self.chains.remove(&addend);
        self.inner.extend(earlier.as_ref().map(|_| addend));
        let mut chain = earlier.unwrap_or(Chain { first: addend, terms: Vec::new() });
        chain.terms.extend(terms);
        self.chains.insert(sum, chain);
    }

    fn into_product(
        self,
        function: &Function,
        uses: &[u32],
        block: BlockId,
        copies: Option<[(Option<Value>, Widening); 2]>,
    ) -> Option<Product> {
        let mut chains: Vec<_> = self.chains.into_iter().collect();
        let is_closed = self.inner.iter().all(|value| uses[value.index()] == 1);
        if !is_closed || chains.len() > MOST_SUMS {
            return None;
        }
        let is_double = the_same(chains.iter().map(|(last, _)| function[*last].width))? == Width::B64;
        let number = if is_double { Number::Double } else { Number::Single };
        let mut sides = [Side::of(&chains, 0)?, Side::of(&chains, 1)?];
        for (side, (root, widening)) in sides.iter_mut().zip(copies.into_iter().flatten()) {
            (side.root, side.widening) = (root, Some(widening));
        }
        let grids = [[&sides[0], &sides[1]], [&sides[1], &sides[0]]].map(|sides| Grid::of(number, sides));
        let Grid { roots, outer, places } = grids.into_iter().flatten().max_by_key(|grid| grid.outer.chunks.len())?;

        // Products with the same arrangement then list their sums alike.
        let mut by_chain: Vec<_> = places.chunks(function.wave_size as usize).zip(chains.drain(..)).collect();
        by_chain.sort_by_key(|(places, _)| places[0]);
        let arrangement = Arrangement { number, places: by_chain.iter().flat_map(|chain| chain.0).copied().collect() };
        let (firsts, lasts) = by_chain.iter().map(|(_, (last, chain))| (chain.first, *last)).unzip();
        let before = Sums { values: firsts, arrangement: arrangement.clone() };
        let after = Sums { values: lasts, arrangement };
        Some(Product { block, index: self.last_index, steps: self.steps, before, after, roots, outer })
    }
}

/// The terms of one value of D, in the order that [`Matrix`] defines. `sources` are [those](Matrix::sources) of its lanes.
fn matrix_terms(matrix: &Matrix, [left, right]: [&[Rc<Place>]; 2], sources: &[[usize; 2]]) -> Vec<[Rc<Place>; 2]> {
    let mut terms = Vec::new();
    for (left, right) in left.chunks(matrix.depth).zip(right.chunks(matrix.depth)) {
        for (group, step) in (0..matrix.groups).flat_map(|group| (0..matrix.depth).map(move |step| (group, step))) {
            terms.push([(0, &left[step]), (1, &right[step])].map(|(side, place)| {
                let offsets = sources.iter().map(|lanes| place.offsets[lanes[side] + group * matrix.stride()]);
                Rc::new(Place { root: place.root, offsets: offsets.collect() })
            }));
        }
    }
    terms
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
    fn of(chains: &[(Value, Chain)], side: usize) -> Option<Self> {
        let places = |term: usize| chains.iter().map(move |(_, chain)| &*chain.terms[term][side]);
        let offsets = |term: usize| places(term).flat_map(|place| place.offsets.iter().copied());
        let count = the_same(chains.iter().map(|(_, chain)| chain.terms.len()))?;
        if (0..count).flat_map(offsets).any(|offset| offset.unsigned_abs() > shared::OFFSET_REACH) {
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

struct Grid {
    roots: [Option<Value>; 2],
    outer: OuterProducts,
    /// For each lane of each chain.
    places: Vec<u16>,
}

impl Grid {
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

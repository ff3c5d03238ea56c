//! Finds the multiply-adds and matrix instructions that together add outer products of shared memory to a grid of sums.

use std::cell::LazyCell;
use std::ops::Deref;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::factors::{Factors, Place};
use super::grid::{Chain, Grid};
use super::widening::WideCopy;
use crate::ir::{Arrangement, BlockId, Function, Matrix, Number, Op, OuterProducts, Value, Width};
use crate::passes::tables::Tables;
use crate::passes::{Unchanged, the_same};

const MOST_SUMS: usize = u8::MAX as usize;

/// Just before the value with that index in the block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point {
    pub block: BlockId,
    pub index: usize,
}

#[derive(Clone, PartialEq)]
pub struct Sums {
    pub values: Vec<Value>,
    pub arrangement: Arrangement,
}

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
    let finish = |run: Run, block| run.into_product(function, &uses, block, &tables);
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
    copies: Option<[WideCopy; 2]>,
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
            self.copies = Some([WideCopy::new(types[0], left)?, WideCopy::new(types[1], right)?]);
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

    fn into_product<'a>(
        self,
        function: &Function,
        uses: &[u32],
        block: BlockId,
        tables: &impl Deref<Target = Tables<'a>>,
    ) -> Option<Product> {
        let (lasts, chains): (Vec<_>, Vec<_>) = self.chains.into_iter().unzip();
        let is_closed = self.inner.iter().all(|value| uses[value.index()] == 1);
        if !is_closed || chains.len() > MOST_SUMS {
            return None;
        }
        let is_double = the_same(lasts.iter().map(|&last| function[last].width))? == Width::B64;
        let number = if is_double { Number::Double } else { Number::Single };
        let copies = self.copies.iter().flatten().map(|copy| copy.finish(tables, function.wave_size as usize));
        let Grid { roots, outer, places } = Grid::find(number, &chains, copies.collect::<Option<_>>()?)?;

        // Products with the same arrangement then list their sums alike.
        let places: Vec<_> = places.chunks(function.wave_size as usize).collect();
        let mut order: Vec<_> = (0..chains.len()).collect();
        order.sort_by_key(|&chain| places[chain][0]);
        let arrangement =
            Arrangement { number, places: order.iter().flat_map(|&chain| places[chain]).copied().collect() };
        let (firsts, lasts) = order.iter().map(|&chain| (chains[chain].first, lasts[chain])).unzip();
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

//! Matrix products. A helper works them out from a table, which tells it where their operands' homes are.

use std::mem::offset_of;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Emitter;
use super::homes::{Area, Home};
use crate::abi::{Context, FactorSource, Helper, MatrixPlan, OperandPlace};
use crate::emit::writer::Type;
use crate::ir::{Matrix, Value};

/// The factors that the helper has laid out since the wave's turn, or the block, began. Most serve several products.
#[derive(Default)]
pub struct Layouts<'a> {
    /// In the order of memory.
    known: Vec<Layout<'a>>,
}

struct Layout<'a> {
    /// The factor, the product that it was laid out for, and which side of it.
    source: (&'a [Value], &'a Matrix, usize),
    bytes: Range<usize>,
    /// After the last, another takes its place, which is still in the nearest cache.
    uses_left: u32,
}

impl<'a> Layouts<'a> {
    /// For A and B, where each is to lie, and whether it already does. `uses` counts those of every value.
    fn place(&mut self, matrix: &'a Matrix, factors: [&'a [Value]; 2], uses: &[u32]) -> [(usize, FactorSource); 2] {
        let length = MatrixPlan::layout_bytes(matrix);
        self.known.retain(|layout| layout.uses_left > 0);
        if self.known.last().is_some_and(|last| last.bytes.end + 2 * length > MatrixPlan::FACTOR_BYTES) {
            self.known.clear();
        }
        [0, 1].map(|side| {
            let source = (factors[side], matrix, side);
            if let Some(layout) = self.known.iter_mut().find(|layout| layout.source == source) {
                layout.uses_left -= 1;
                return (layout.bytes.start, FactorSource::LaidOut);
            }
            let end_before = |index: usize| self.known[..index].last().map_or(0, |layout| layout.bytes.end);
            let has_gap_before = |&index: &usize| end_before(index) + length <= self.known[index].bytes.start;
            let index = (0..self.known.len()).find(has_gap_before).unwrap_or(self.known.len());
            let (start, uses_left) = (end_before(index), uses[factors[side][0].index()] - 1);
            self.known.insert(index, Layout { source, bytes: start..start + length, uses_left });
            (start, FactorSource::Places)
        })
    }
}

impl<'a> Emitter<'a> {
    pub fn matrix(&mut self, product: Value, matrix: &'a Matrix) {
        let [left, right, sums] = matrix.split(&self.function[product].args);
        let mut spare = self.outline.homes.stack_bytes;
        let mut results = vec![None; sums.len()];
        for &part in self.outline.parts_of(product) {
            results[self.first_word(part)] = self.outline.homes.resident(part);
        }
        let is_result_home =
            |&value: &Value| self.outline.homes.resident(value).is_some_and(|home| results.contains(&Some(home)));
        let layouts = match MatrixPlan::needs_no_layout(matrix) && !left.iter().chain(right).any(is_result_home) {
            true => [(0, FactorSource::InPlace); 2],
            false => self.layouts.place(matrix, [left, right], &self.outline.uses),
        };
        let [(left_source, left), (right_source, right)] =
            [(0, left), (1, right)].map(|(side, values)| self.offer_factor(side, values, layouts[side].1, &mut spare));
        let mut copies = FxHashMap::default();
        let source = |(&sum, own): (&Value, &Option<Home>)| {
            // The helper may store one result before it has read the addend of another.
            let is_overwritten = self
                .outline
                .homes
                .resident(sum)
                .is_some_and(|home| *own != Some(home) && results.contains(&Some(home)));
            let place =
                || if is_overwritten { self.copy_to_stack(sum, &mut spare) } else { self.in_memory(sum, &mut spare) };
            operand_place(*copies.entry((sum, is_overwritten)).or_insert_with(place))
        };
        let sources: Vec<_> = sums.iter().zip(&results).map(source).collect();
        let unused = OperandPlace::new(Area::Stack as usize, spare);
        let targets: Vec<_> = results.iter().map(|home| home.map_or(unused, operand_place)).collect();
        self.stack_bytes = self.stack_bytes.max(spare + Type::of(matrix.number.width()).times(self.lanes).bytes());

        for area in [Area::Frame, Area::Stack] {
            let start = self.address_in(area, 0);
            self.stage(&start, offset_of!(Context, matrix_areas) + 8 * area as usize);
        }
        let mut plan = MatrixPlan::new(matrix, [&left, &right, &sources, &targets]);
        for ((factor, source), (offset, _)) in plan.factors.iter_mut().zip([left_source, right_source]).zip(layouts) {
            (factor.source, factor.layout) = (source, offset as u32);
        }
        let table = Type::int(32).list(plan.words().map(i64::from));
        self.call_with_table(Helper::Matrix(matrix.number), &table, 0);
    }

    /// Where the helper finds A (0) or B (1), whose `source` is that unless it is fetched.
    fn offer_factor(
        &mut self,
        side: usize,
        values: &[Value],
        source: FactorSource,
        spare: &mut usize,
    ) -> (FactorSource, Vec<OperandPlace>) {
        if source == FactorSource::LaidOut {
            return (source, Vec::new());
        }
        match self.stage_fetches(side, values) {
            Some(fetches) => (fetches, Vec::new()),
            None => (source, values.iter().map(|&value| operand_place(self.in_memory(value, spare))).collect()),
        }
    }
}

fn operand_place(home: Home) -> OperandPlace {
    OperandPlace::new(home.area as usize, home.offset)
}

//! Matrix products. A helper works them out from a table, which tells it where their operands' homes are.

use std::mem::offset_of;

use rustc_hash::FxHashMap;

use super::Emitter;
use super::homes::{Area, Home};
use crate::abi::{Context, Helper, MatrixPlan, OperandPlace};
use crate::emit::writer::Type;
use crate::ir::{Matrix, Value};

/// The factors that the helper has laid out since the wave's turn, or the block, began. Most serve several products.
#[derive(Default)]
pub struct Layouts<'a> {
    /// With the product that each was laid out for, which side of it, and where.
    known: Vec<(&'a [Value], &'a Matrix, usize, usize)>,
    end: usize,
}

impl<'a> Layouts<'a> {
    /// For A and B, where each is to lie, and whether it already does.
    fn place(&mut self, matrix: &'a Matrix, factors: [&'a [Value]; 2]) -> [(usize, bool); 2] {
        let bytes = MatrixPlan::layout_bytes(matrix);
        if self.end + 2 * bytes > MatrixPlan::FACTOR_BYTES {
            *self = Self::default();
        }
        [0, 1].map(|side| {
            let is_same = |known: &&(_, _, _, _)| (known.0, known.1, known.2) == (factors[side], matrix, side);
            if let Some(&(.., offset)) = self.known.iter().find(is_same) {
                return (offset, true);
            }
            self.known.push((factors[side], matrix, side, self.end));
            self.end += bytes;
            (self.end - bytes, false)
        })
    }
}

impl<'a> Emitter<'a> {
    pub fn matrix(&mut self, product: Value, matrix: &'a Matrix) {
        let [left, right, sums] = matrix.split(&self.function[product].args);
        let layouts = self.layouts.place(matrix, [left, right]);
        let mut spare = self.outline.homes.stack_bytes;
        let mut results = vec![None; sums.len()];
        for &part in self.outline.parts_of(product) {
            results[self.first_word(part)] = self.outline.homes.resident(part);
        }
        let [left, right] = [left, right].map(|values| -> Vec<_> {
            values.iter().map(|&value| operand_place(self.in_memory(value, &mut spare))).collect()
        });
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
        plan.layouts = layouts.map(|(offset, _)| offset as u32);
        plan.is_laid_out = layouts.map(|(_, is_laid_out)| is_laid_out.into());
        let table = Type::int(32).list(plan.words().map(i64::from));
        let name = format!("@matrix{}", product.0);
        self.w.declarations.insert(format!("{name} = private unnamed_addr constant {table}, align 16"));
        let table = Type::int(64).named(format_args!("ptrtoint (ptr {name} to i64)"));
        let args = [&Type::POINTER.named("%context"), &table, &Type::int(32).constant(0)];
        self.w.call_for(&Helper::Matrix(matrix.number).symbol(), Type::int(64), &args);
    }
}

fn operand_place(home: Home) -> OperandPlace {
    OperandPlace::new(home.area as usize, home.offset)
}

//! Matrix products, which a helper works out from a table.

use std::mem::offset_of;

use super::Emitter;
use super::abi::{Context, Helper, MatrixPlan};
use crate::emit::writer::Type;
use crate::ir::{Matrix, Value};

impl Emitter<'_> {
    pub fn matrix(&mut self, product: Value, matrix: &Matrix) {
        let element = Type::of(matrix.number.width());
        let place = |e: &mut Self, index: usize| e.field(offset_of!(Context, matrix) + index * element.bytes());
        let (plan, used) = (MatrixPlan::new(matrix, self.lanes), matrix.groups * matrix.stride());
        let starts = [0, plan.right, plan.sums].map(usize::from);
        for ((values, start), lanes) in
            matrix.split(&self.function[product].args).into_iter().zip(starts).zip([used, used, self.lanes])
        {
            for (index, &value) in values.iter().enumerate() {
                let (whole, field) = (self.vector(value), place(self, start + index * lanes));
                let part = if lanes < self.lanes { self.w.slice(&whole, 0..lanes) } else { whole };
                self.w.store(&part, &field, 64);
            }
        }
        let table = Type::int(16).list(plan.words().map(i64::from));
        let name = format!("@matrix{}", product.0);
        self.w.declarations.insert(format!("{name} = private unnamed_addr constant {table}, align 16"));
        let table = Type::int(64).named(format_args!("ptrtoint (ptr {name} to i64)"));
        let args = [&Type::POINTER.named("%context"), &table, &Type::int(32).constant(0)];
        self.w.call_for(&Helper::Matrix(matrix.number).symbol(), Type::int(64), &args);
        for &part in self.outline.parts_of(product) {
            let field = place(self, starts[2] + self.first_word(part) * self.lanes);
            let sum = self.w.load(element.times(self.lanes), &field, 64);
            self.define(part, sum);
        }
    }
}

//! Matrix products, in the order of operations that [`anygpu_translate::ir::Matrix`] defines.
//!
//! The factors are first laid out step after step. Then each tile of sums stays in registers through all the steps.

#![expect(
    clippy::needless_range_loop,
    reason = "an iterator or closure that is not inlined would lack the CPU's features"
)]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

#[cfg(target_arch = "x86_64")]
use anygpu_translate::Cpu;
use anygpu_translate::abi::{Context, FactorPlan, FactorSource, MatrixPlan, OperandPlace};
use anygpu_translate::ir::Number;

use super::Function;
use super::factors::lay_out;
use crate::cpu::host_cpu;

/// Some consecutive columns of a row, as one register. Intrinsics, since the compiler does not vectorise these loops.
trait Columns: Copy {
    type Element: Copy;
    const COUNT: usize = size_of::<Self>() / size_of::<Self::Element>();

    /// # Safety
    /// The CPU has the instructions for this type.
    unsafe fn multiply_add(self, factor: Self::Element, sum: Self) -> Self;
}

/// Words that each hold two 16-bit integers, which stand for two steps.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Pairs<T>(T);

macro_rules! columns {
    ($($ty:ty, $element:ty: |$row:ident, $factor:ident, $sum:ident| $result:expr;)*) => {$(
        impl Columns for $ty {
            type Element = $element;

            #[inline(always)]
            #[allow(unsafe_op_in_unsafe_fn, reason = "the bodies are single intrinsics, which the caller vouches for")]
            unsafe fn multiply_add(self, $factor: $element, $sum: Self) -> Self {
                let $row = self;
                $result
            }
        }
    )*};
}

#[inline(always)]
fn dot_of_pairs(a: i32, b: i32) -> i32 {
    i32::from(a as i16) * i32::from(b as i16) + (a >> 16) * (b >> 16)
}

columns! {
    [i32; 4], i32: |row, factor, sum| std::array::from_fn(|at| factor.wrapping_mul(row[at]).wrapping_add(sum[at]));
    Pairs<[i32; 4]>, i32: |row, factor, sum| Pairs(std::array::from_fn(|at| dot_of_pairs(factor, row.0[at]).wrapping_add(sum.0[at])));
    [f32; 4], f32: |row, factor, sum| std::array::from_fn(|at| factor.mul_add(row[at], sum[at]));
    [f64; 4], f64: |row, factor, sum| std::array::from_fn(|at| factor.mul_add(row[at], sum[at]));
}

#[cfg(target_arch = "x86_64")]
columns! {
    __m512i, i32: |row, factor, sum| _mm512_add_epi32(_mm512_mullo_epi32(_mm512_set1_epi32(factor), row), sum);
    Pairs<__m512i>, i32: |row, factor, sum| Pairs(_mm512_add_epi32(_mm512_madd_epi16(_mm512_set1_epi32(factor), row.0), sum.0));
    __m512, f32: |row, factor, sum| _mm512_fmadd_ps(_mm512_set1_ps(factor), row, sum);
    __m512d, f64: |row, factor, sum| _mm512_fmadd_pd(_mm512_set1_pd(factor), row, sum);
    __m256i, i32: |row, factor, sum| _mm256_add_epi32(_mm256_mullo_epi32(_mm256_set1_epi32(factor), row), sum);
    Pairs<__m256i>, i32: |row, factor, sum| Pairs(_mm256_add_epi32(_mm256_madd_epi16(_mm256_set1_epi32(factor), row.0), sum.0));
    __m256, f32: |row, factor, sum| _mm256_fmadd_ps(_mm256_set1_ps(factor), row, sum);
    __m256d, f64: |row, factor, sum| _mm256_fmadd_pd(_mm256_set1_pd(factor), row, sum);
}

/// Covers each 16 rows with tiles of those heights. `$four` serves the blocks that have only four columns.
macro_rules! multiply {
    ($context:ident, $plan:ident, $columns:ty, $four:ty, [$($rows:literal),*] by $width:literal) => {{
        let mut row = 0;
        while row < $plan.stride as usize {
            if $plan.side == 4 {
                row = tiles::<$four, 4, 1>($context, $plan, row);
            } else {
                $(row = tiles::<$columns, $rows, $width>($context, $plan, row);)*
            }
        }
    }};
}

/// For each kind of number, the registers of one instruction set. A tile has as many as that set has room for.
macro_rules! entry_points {
    ($($(#[$attribute:meta])* $name:ident: $integers:ty, $singles:ty, $doubles:ty, $rows:tt by $width:literal;)*) => {$(
        /// # Safety
        /// `plan` is the address of a plan whose operands are in place.
        $(#[$attribute])*
        unsafe extern "C" fn $name<const NUMBER: u8>(context: &mut Context, plan: u64, _: u32) -> u64 {
            // SAFETY: the caller's promise.
            unsafe {
                let plan = &*(plan as *const MatrixPlan);
                for side in 0..2 {
                    if !matches!(plan.factors[side].source, FactorSource::LaidOut | FactorSource::InPlace) {
                        lay_out(context, plan, side);
                    }
                }
                match NUMBER {
                    INTEGER if plan.factors[0].packing().is_some() => multiply!(context, plan, Pairs<$integers>, Pairs<[i32; 4]>, $rows by $width),
                    INTEGER => multiply!(context, plan, $integers, [i32; 4], $rows by $width),
                    SINGLE => multiply!(context, plan, $singles, [f32; 4], $rows by $width),
                    _ => multiply!(context, plan, $doubles, [f64; 4], $rows by $width),
                }
            }
            0
        }
    )*};
}

const INTEGER: u8 = Number::Integer as u8;
const SINGLE: u8 = Number::Single as u8;
const DOUBLE: u8 = Number::Double as u8;

entry_points! {
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f,avx512vl,avx512bw,fma,f16c")]
    with_avx512: __m512i, __m512, __m512d, [16] by 1;
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,f16c")]
    with_avx2: __m256i, __m256, __m256d, [6, 5, 5] by 2;
    portably: [i32; 4], [f32; 4], [f64; 4], [6, 5, 5] by 2;
}

pub fn function(number: Number) -> Function {
    fn for_host<const NUMBER: u8>() -> Function {
        match host_cpu() {
            #[cfg(target_arch = "x86_64")]
            Ok(Cpu::Avx512) => with_avx512::<NUMBER>,
            #[cfg(target_arch = "x86_64")]
            Ok(Cpu::Avx2) => with_avx2::<NUMBER>,
            _ => portably::<NUMBER>,
        }
    }
    match number {
        Number::Integer => for_host::<INTEGER>(),
        Number::Single => for_host::<SINGLE>(),
        Number::Double => for_host::<DOUBLE>(),
    }
}

/// Works out `ROWS` rows from that one on, and gives the next.
#[inline(always)]
unsafe fn tiles<C: Columns, const ROWS: usize, const WIDTH: usize>(
    context: &Context,
    plan: &MatrixPlan,
    row: usize,
) -> usize {
    let (side, stride) = (plan.side as usize, plan.stride as usize);
    let mut column = 0;
    while column < side {
        // SAFETY: a plan names only places that hold its operands, and each row of a tile is one run of elements.
        unsafe {
            let place = |places: &[OperandPlace; 64], at: usize| {
                let start = places.get_unchecked(row + at).address(&context.matrix_areas);
                start.cast::<C::Element>().add(column).cast::<[C; WIDTH]>()
            };
            let mut sums = [place(&plan.sources, 0).read_unaligned(); ROWS];
            for at in 1..ROWS {
                sums[at] = place(&plan.sources, at).read_unaligned();
            }
            let firsts = [row, (row & !(side - 1)) + column];
            let [left, right] = &plan.factors;
            if left.source == FactorSource::InPlace {
                for value in 0..plan.values as usize {
                    let start = |factor: &FactorPlan| factor.places.get_unchecked(value).address(&context.matrix_areas);
                    add_terms(&mut sums, [start(left), start(right)], firsts, stride, plan.groups);
                }
            } else {
                let start =
                    |factor: &FactorPlan| context.matrix_factors.as_ptr().add(factor.layout as usize).cast_mut();
                add_terms(&mut sums, [start(left), start(right)], firsts, stride, plan.steps);
            }
            for at in 0..ROWS {
                place(&plan.targets, at).write_unaligned(sums[at]);
            }
        }
        column += WIDTH * C::COUNT;
    }
    row + ROWS
}

/// Takes so many rows of A and of B. `firsts` are the tile's first elements in each.
#[inline(always)]
unsafe fn add_terms<C: Columns, const ROWS: usize, const WIDTH: usize>(
    sums: &mut [[C; WIDTH]; ROWS],
    [left, right]: [*mut u8; 2],
    firsts: [usize; 2],
    stride: usize,
    steps: u32,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let (mut down, mut across) =
            (left.cast::<C::Element>().add(firsts[0]), right.cast::<C::Element>().add(firsts[1]));
        for _ in 0..steps {
            let columns = across.cast::<[C; WIDTH]>().read_unaligned();
            for at in 0..ROWS {
                for register in 0..WIDTH {
                    sums[at][register] = columns[register].multiply_add(*down.add(at), sums[at][register]);
                }
            }
            (down, across) = (down.wrapping_add(stride), across.wrapping_add(stride));
        }
    }
}

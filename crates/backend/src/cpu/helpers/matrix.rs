//! Matrix products, in the order of operations that [`anygpu_translate::ir::Matrix`] defines.

use anygpu_translate::Cpu;
use anygpu_translate::abi::{Context, MatrixPlan};
use anygpu_translate::ir::Number;

use super::Function;

trait Element: Copy {
    fn multiply_add(self, by: Self, sum: Self) -> Self;
}

macro_rules! elements {
    ($($ty:ty: $operation:expr;)*) => {$(
        impl Element for $ty {
            #[inline(always)]
            fn multiply_add(self, by: Self, sum: Self) -> Self {
                $operation(self, by, sum)
            }
        }
    )*};
}

elements! {
    i32: |a: i32, b, sum| a.wrapping_mul(b).wrapping_add(sum);
    f32: f32::mul_add;
    f64: f64::mul_add;
}

pub fn function(number: Number) -> Function {
    match number {
        Number::Integer => best::<i32, 16>(),
        Number::Single => best::<f32, 16>(),
        Number::Double => best::<f64, 8>(),
    }
}

/// `COLUMNS` elements are 64 bytes.
fn best<T: Element, const COLUMNS: usize>() -> Function {
    match Cpu::ALL.into_iter().find(|cpu| cpu.is_available()) {
        #[cfg(target_arch = "x86_64")]
        Some(Cpu::Avx512) => with_avx512::<T, COLUMNS>,
        #[cfg(target_arch = "x86_64")]
        Some(Cpu::Avx2) => with_avx2::<T, COLUMNS>,
        _ => portably::<T, COLUMNS>,
    }
}

/// Each keeps as many rows in registers as its instruction set has room for.
macro_rules! entry_points {
    ($($(#[$attribute:meta])* $name:ident: $rows:literal;)*) => {$(
        /// # Safety
        /// `plan` is the address of a plan whose operands are staged.
        $(#[$attribute])*
        unsafe extern "C" fn $name<T: Element, const COLUMNS: usize>(context: &mut Context, plan: u64, _: u32) -> u64 {
            // SAFETY: the caller's promise.
            unsafe {
                let (plan, staged) = (&*(plan as *const MatrixPlan), context.matrix.as_mut_ptr().cast::<T>());
                if plan.side == 4 { by_tiles::<T, 4, 4>(plan, staged) } else { by_tiles::<T, $rows, COLUMNS>(plan, staged) }
            }
            0
        }
    )*};
}

entry_points! {
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f,avx512vl,fma")]
    with_avx512: 16;
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    with_avx2: 4;
    portably: 4;
}

#[inline(always)]
unsafe fn by_tiles<T: Element, const ROWS: usize, const COLUMNS: usize>(plan: &MatrixPlan, staged: *mut T) {
    let [side, stride, groups, depth, right] =
        [plan.side, plan.stride, plan.groups, plan.depth, plan.right].map(usize::from);
    for (places, row) in plan.rows[..stride].as_chunks::<ROWS>().0.iter().zip((0..).step_by(ROWS)) {
        for column in (0..side / COLUMNS).map(|tile| tile * COLUMNS) {
            // SAFETY: a plan names only places within the staging area, and each row of a tile is one run of them.
            unsafe {
                let place = |at: usize| staged.add(usize::from(places[at]) + column).cast::<[T; COLUMNS]>();
                let mut sums = [place(0).read(); ROWS];
                for (at, sums) in sums.iter_mut().enumerate() {
                    *sums = place(at).read();
                }
                for group in 0..groups {
                    for step in 0..depth {
                        let first = staged.add((step * groups + group) * stride);
                        let across = first.add(right + (row & !(side - 1)) + column).cast::<[T; COLUMNS]>().read();
                        for (at, sums) in sums.iter_mut().enumerate() {
                            let factor = first.add(row + at).read();
                            for (sum, &other) in sums.iter_mut().zip(&across) {
                                *sum = factor.multiply_add(other, *sum);
                            }
                        }
                    }
                }
                for (at, &sums) in sums.iter().enumerate() {
                    place(at).write(sums);
                }
            }
        }
    }
}

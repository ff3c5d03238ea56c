//! What the interpreter calls, and compiled code for work that is not worth generating inline.
//!
//! A fault may abandon any of these midway, so none that touches the guest's memory takes a lock or owns anything.

mod access;
mod accumulator;
mod atomic;
mod check;
mod choice;
mod chunks;
#[cfg(target_arch = "x86_64")]
mod eights;
mod factors;
mod held;
mod matrix;
mod operations;
#[cfg(target_arch = "aarch64")]
mod quads;

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Instant;

use anygpu_translate::abi::{Context, Helper};

pub use access::PRIVATE_OVERFLOW;

pub type Function = unsafe extern "C" fn(&mut Context, u64, u32) -> u64;

unsafe extern "C" {
    // LLVM calls these where an instruction set lacks the operation.
    fn ldexp(x: f64, power: i32) -> f64;
    fn ldexpf(x: f32, power: i32) -> f32;
}

pub fn address(symbol: &str) -> Option<u64> {
    static TABLE: LazyLock<HashMap<String, u64>> = LazyLock::new(|| {
        let library = [
            ("memcpy", libc::memcpy as *const ()),
            ("memmove", libc::memmove as _),
            ("memset", libc::memset as _),
            ("ldexp", ldexp as _),
            ("ldexpf", ldexpf as _),
        ];
        let ours = Helper::all().map(|helper| (helper.symbol(), function(helper) as usize as u64));
        ours.chain(library.map(|(name, address)| (name.to_owned(), address as u64))).collect()
    });
    TABLE.get(symbol).copied()
}

pub fn function(helper: Helper) -> Function {
    match helper {
        Helper::Load(addressing, bytes) => choice::access::<false>(addressing, bytes),
        Helper::Store(addressing, bytes) => choice::access::<true>(addressing, bytes),
        Helper::Atomic(addressing, bytes) => atomic::function(addressing, bytes),
        #[cfg(target_arch = "x86_64")]
        Helper::Permute if anygpu_translate::Cpu::Avx2.is_available() => eights::permute,
        Helper::Permute => permute,
        Helper::AddBatch => held::add_batch,
        Helper::ReleaseSums => held::release,
        Helper::Scatter => scatter,
        Helper::Parcel => reorder::<true>,
        Helper::Unparcel => reorder::<false>,
        Helper::Clock => clock,
        Helper::Matrix(number) => matrix::function(number),
        Helper::FillAccumulator(bytes) => accumulator::mover::<true>(bytes),
        Helper::ReadAccumulator(bytes) => accumulator::mover::<false>(bytes),
        Helper::Widen(factor, words) => accumulator::widener(factor, words),
        Helper::Guard => check::guard,
        Helper::Suspect => check::suspect,
        Helper::LogFull => check::read_log,
    }
}

/// Visits the lanes of `mask`, from the lowest.
#[inline(always)]
fn for_each_lane(mask: u64, mut visit: impl FnMut(usize)) {
    if mask == u64::from(u32::MAX) || mask == u64::MAX {
        for first in (0..if mask == u64::MAX { 64 } else { 32 }).step_by(8) {
            for lane in 0..8 {
                visit((first & 56) + lane);
            }
        }
        return;
    }
    let mut left = mask;
    while left != 0 {
        visit(left.trailing_zeros() as usize);
        left &= left - 1;
    }
}

extern "C" fn permute(context: &mut Context, _: u64, _: u32) -> u64 {
    let (size, values) = (context.wave_size as usize, context.data[0]);
    for lane in 0..size {
        context.data[0][lane] = values[context.data[1][lane] as usize & (size - 1) & 63];
    }
    0
}

extern "C" fn scatter(context: &mut Context, mask: u64, _: u32) -> u64 {
    let (size, values) = (context.wave_size as usize, std::mem::replace(&mut context.data[0], [0; 64]));
    for_each_lane(mask, |lane| context.data[0][context.data[1][lane] as usize & (size - 1)] = values[lane]);
    0
}

extern "C" fn reorder<const PARCELS: bool>(context: &mut Context, _: u64, words: u32) -> u64 {
    fn by<const PARCELS: bool, const WORDS: usize>(data: &mut [[u32; 64]; 4], lanes: usize) {
        for rows in data.as_chunks_mut::<WORDS>().0 {
            let old = *rows;
            for (row, first) in (0..lanes).step_by(lanes / WORDS).enumerate() {
                for (lane, word) in (0..lanes / WORDS).flat_map(|lane| (0..WORDS).map(move |word| (lane, word))) {
                    match PARCELS {
                        true => rows[row][lane * WORDS + word] = old[word][first + lane],
                        false => rows[word][first + lane] = old[row][lane * WORDS + word],
                    }
                }
            }
        }
    }
    let lanes = context.wave_size as usize;
    if words == 2 {
        by::<PARCELS, 2>(&mut context.data, lanes)
    } else {
        by::<PARCELS, 4>(&mut context.data, lanes)
    }
    0
}

extern "C" fn clock(_: &mut Context, _: u64, _: u32) -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    (START.elapsed().as_nanos() / 10) as u64
}

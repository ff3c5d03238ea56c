//! Runs products before and after the pass. The model of `mma` follows the figures of NVIDIA's PTX manual.

use std::rc::Rc;

use super::use_tensor_cores;
use crate::ir::{
    Access, Block, Builder, Factor, Function, Input, Matrix, Native, Number, Op, Space, Value, Width, evaluate,
};
use crate::passes::expand::expand_matrices;

const SHARED_BYTES: u32 = 16384;

/// Two small whole numbers as halves, or four bytes.
fn word(number: Number, seed: u64) -> u64 {
    let random = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    let half = |bits: u64| u64::from(half::f16::from_f32_const((bits % 15) as f32 - 7.0).to_bits());
    if number == Number::Integer { random } else { half(random >> 16) << 16 | half(random) }
}

fn element(word: u64, index: usize, factor: Factor) -> f64 {
    let bits = word >> (index as u32 * factor.bits());
    match factor {
        Factor::Half => half::f16::from_bits(bits as u16).to_f64_const(),
        Factor::Bfloat => f32::from_bits((bits as u32) << 16).into(),
        Factor::SignedByte => (bits as i8).into(),
        Factor::UnsignedByte => (bits as u8).into(),
    }
}

fn mma(args: &[&Vec<u64>], [left, right]: [Factor; 2], part: usize, thread: usize) -> u64 {
    let steps = (args.len() - 4) / 3;
    let (column, addend) = (thread % 4 * 2 + part % 2, args[3 * steps + part][thread] as u32);
    let term = |step: usize, word: usize, index: usize| {
        element(args[2 * step + part / 2][thread / 4 * 4 + word], index, left)
            * element(args[2 * steps + step][column * 4 + word], index, right)
    };
    let each = 32 / left.bits() as usize;
    let sum: f64 = (0..steps * 4 * each).map(|k| term(k / each / 4, k / each % 4, k % each)).sum();
    u64::from(if left.bits() == 8 {
        addend.wrapping_add(sum as i32 as u32)
    } else {
        (f32::from_bits(addend) + sum as f32).to_bits()
    })
}

/// What a function of one block stores, lane by lane. Shared memory holds a [`word`] of each address.
fn stored(function: &Function, number: Number) -> Vec<Vec<u64>> {
    let (mut lanes, live) = (vec![Vec::new(); function.insts.len()], function.live());
    let mut stored = Vec::new();
    for value in function.ordered().into_iter().filter(|value| live[value.index()]) {
        let (inst, of) = (&function[value], |arg: &Value| -> &Vec<u64> { &lanes[arg.index()] });
        let one = |lane: usize| {
            let own = || inst.args.iter().map(|arg| of(arg)[lane]);
            let single = |at: usize| f32::from_bits(of(&inst.args[at])[lane] as u32);
            match (&inst.op, inst.args.first().map(|&whole| &function[whole])) {
                (Op::Const(bits), _) => *bits,
                (Op::LaneConstant(table), _) => table[lane],
                (Op::Permute, _) => of(&inst.args[0])[of(&inst.args[1])[lane] as usize],
                (Op::Native(Native::Copy), _) => of(&inst.args[0])[lane],
                (Op::Input(_), _) => 0,
                (Op::HalfToFloat, _) => (element(of(&inst.args[0])[lane], 0, Factor::Half) as f32).to_bits().into(),
                (Op::Fma, _) => single(0).mul_add(single(1), single(2)).to_bits().into(),
                (&Op::Part(part), Some(whole)) => match whole.op {
                    Op::Native(Native::Product(types)) => {
                        mma(&whole.args.iter().map(of).collect::<Vec<_>>(), types, part.into(), lane % 32)
                    }
                    Op::Native(Native::LoadTiles) => {
                        let row = of(&whole.args[0])[8 * usize::from(part) + lane % 32 / 4];
                        assert!(row % 16 == 0 && row + 16 <= SHARED_BYTES.into());
                        word(number, row + 4 * (lane as u64 % 4))
                    }
                    _ => word(number, of(&whole.args[1])[lane] + 4 * u64::from(part)),
                },
                _ if inst.width == Width::Void => 0,
                (op, _) => {
                    evaluate(op, inst.width, Width::B32, &own().collect::<Vec<_>>()).expect("an integer operation")
                }
            }
        };
        let all = (0..function.wave_size as usize).map(one).collect();
        stored.extend(matches!(inst.op, Op::Store(_)).then(|| of(&inst.args[2]).clone()));
        lanes[value.index()] = all;
    }
    stored
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Registers,
    KnownAddresses,
    UnknownAddresses,
    /// Each row's pieces have changed places by its number, as in Triton's tiles.
    Swizzled,
    /// They are not known to lie within shared memory.
    Unbounded,
}

/// Two products in a row, perhaps with a barrier between their loads.
fn chain(wave_size: u32, matrix: Matrix, source: Source, is_interrupted: bool) -> Function {
    let b = Builder::new(Function { wave_size, blocks: vec![Block::default()], ..Function::default() });
    let shared = |bytes| Access { space: Space::Shared, bytes, coherent: false, has_room: false };
    let (number, holders) = (matrix.number, (matrix.groups * matrix.side) as u32);
    let bits = if number == Number::Integer { 8 } else { 16 };
    let (count, matrix) = (matrix.depth as u32 * bits / 32, Rc::new(matrix));
    let factor = |seed: u32, signed: bool| {
        let address = |lane: u32, word: u32| {
            if source != Source::Swizzled {
                return 4096 * seed + lane % holders * 64 + 4 * word;
            }
            let (row, group) = (lane % matrix.side as u32, lane % holders / matrix.side as u32);
            let (depth, piece) = ((seed / 2 * matrix.groups as u32 + group) * count + word, 4 * count.min(4));
            4096 * (seed % 2) + 64 * row + ((4 * depth) ^ (row / 2 * piece % 64))
        };
        let load = |first| {
            let known = b.per_lane(|lane| address(lane, first));
            let addresses = match source {
                Source::UnknownAddresses => b.permute(known, b.per_lane(|lane| lane)),
                Source::Unbounded => b.add(known, b.shl(b.input(Input::GroupId(0)), 4)),
                _ => known,
            };
            b.make(Op::Load(shared(4 * count.min(4) as u8)), Width::Void, &[b.boolean(true), addresses])
        };
        let loads: Vec<_> = (0..count).step_by(4).map(load).collect();
        let word = |at: u32| match source {
            Source::Registers => b.per_lane(|lane| word(number, address(lane, at).into()) as u32),
            _ => b.part(loads[at as usize / 4], at as usize % 4),
        };
        let element = |start: u32| match number {
            Number::Integer => b.field(word(start / 32), start % 32, 8, signed),
            _ => b.half_to_float(b.lshr(word(start / 32), i64::from(start % 32))),
        };
        (0..32 * count).step_by(bits as usize).map(element).collect::<Vec<_>>()
    };
    let values = matrix.side * matrix.side / wave_size as usize;
    let mut sums: Vec<_> =
        (0..values as u32).map(|at| b.per_lane(|lane| ((64 * at + lane) as f32).to_bits())).collect();
    for seed in [0, 2] {
        let args = [factor(seed, true), factor(seed + 1, false), sums].concat();
        if seed == 0 && is_interrupted {
            b.effect(Op::Barrier, &[]);
        }
        let product = b.make(Op::Matrix(matrix.clone()), Width::Void, &args);
        sums = (0..values).map(|part| b.part(product, part)).collect();
    }
    for sum in sums {
        b.effect(Op::Store(shared(4)), &[b.boolean(true), b.word(0), sum]);
    }
    b.finish()
}

/// The size of the wave, the side, the groups, and where each row of the sums is.
type Layout = (u32, usize, usize, fn(usize) -> (usize, usize));

const LARGE_MFMA: Layout = (64, 32, 2, |row| (row / 8 * 4 + row % 4, row / 4 % 2 * 32));
const SMALL_MFMA: Layout = (64, 16, 4, |row| (row % 4, row / 4 * 16));
const GFX11_WMMA: Layout = (32, 16, 1, |row| (row / 2, row % 2 * 16));
const LAYOUTS: [Layout; 7] = [
    LARGE_MFMA,
    SMALL_MFMA,
    GFX11_WMMA,
    (64, 16, 1, |row| (row / 4, row % 4 * 16)),
    (32, 16, 2, |row| (row % 8, row / 8 * 16)),
    (64, 16, 4, |row| (row % 4, row / 8 * 16 + row / 4 % 2 * 32)),
    (64, 16, 2, |row| (row % 4, row / 8 * 16 + row / 4 % 2 * 32)),
];

/// The chain after the pass, which must give what it gave before. A row of a factor has that many `words`.
fn lowered(layout: Layout, number: Number, words: usize, source: Source, is_interrupted: bool) -> Function {
    let (wave_size, side, groups, row) = layout;
    let depth = words * if number == Number::Integer { 4 } else { 2 } / groups;
    let matrix = Matrix { number, side, groups, depth, rows: (0..side).map(row).collect(), batch: Default::default() };
    let context = format!("{matrix:?} in a wave of {wave_size}, from {source:?}, interrupted: {is_interrupted}");
    let before = chain(wave_size, matrix, source, is_interrupted);
    let after = use_tensor_cores(before.clone(), SHARED_BYTES);
    assert_eq!(after.verify(), Ok(()), "{context}");
    assert!(!after.insts.iter().any(|inst| matches!(inst.op, Op::Matrix(_))), "{context}");
    assert!(stored(&after, number) == stored(&expand_matrices(&before), number), "{context}");
    after
}

/// How many bytes each load has for a thread, and 0 for a barrier.
fn loads(function: &Function) -> Vec<u8> {
    let live = function.live();
    let bytes = |value: Value| match function[value].op {
        Op::Load(access) => Some(access.bytes),
        Op::Native(Native::LoadTiles) => Some(TILES),
        Op::Barrier => Some(0),
        _ => None,
    };
    function.ordered().into_iter().filter(|value| live[value.index()]).filter_map(bytes).collect()
}

/// Stands for a load of four tiles.
const TILES: u8 = u8::MAX;

#[test]
fn every_layout_gives_the_plain_product() {
    use Source::*;
    for (layout, words) in LAYOUTS.into_iter().flat_map(|layout| [4, 8, 16].map(|words| (layout, words))) {
        for source in [Registers, KnownAddresses, UnknownAddresses, Swizzled, Unbounded] {
            lowered(layout, Number::Single, words, source, false);
            lowered(layout, Number::Integer, words, source, false);
        }
        lowered(layout, Number::Single, words, Swizzled, true);
    }
}

#[test]
fn swizzled_tiles_take_the_widest_loads() {
    let loads_of = |layout, words| loads(&lowered(layout, Number::Single, words, Source::Swizzled, false));
    assert_eq!(loads_of(GFX11_WMMA, 8), [TILES; 4]);
    assert_eq!(loads_of(SMALL_MFMA, 8), [8; 8]);
    assert_eq!(loads_of(LARGE_MFMA, 4), [8; 8]);
}

#[test]
fn tiles_that_may_lie_past_the_end_take_plain_loads() {
    assert!(!loads(&lowered(GFX11_WMMA, Number::Single, 8, Source::Unbounded, false)).contains(&TILES));
}

#[test]
fn no_load_moves_past_a_barrier() {
    let loads = loads(&lowered(LARGE_MFMA, Number::Single, 4, Source::Swizzled, true));
    assert_eq!(loads, [&[4; 8][..], &[0], &[4; 8]].concat());
}

//! Runs stores before and after the passes that rewrite them.

use std::collections::BTreeMap;

use super::banks::spread_over_banks;
use super::idioms::use_native_arithmetic;
use super::sectors::fill_sectors;
use crate::ir::{Access, Block, Builder, Function, Input, Native, Op, Space, Value, evaluate};

/// What a function of one block does when its only input is `input`.
struct Outcome {
    memory: BTreeMap<u64, u8>,
    /// For each store that has lanes, their addresses.
    stores: Vec<Vec<u64>>,
}

fn run(function: &Function, input: u64) -> Outcome {
    assert_eq!(function.verify(), Ok(()));
    let mut outcome = Outcome { memory: BTreeMap::new(), stores: Vec::new() };
    let (mut lanes, all) = (vec![Vec::new(); function.insts.len()], 0..function.wave_size as usize);
    let live = function.live();
    for value in function.ordered().into_iter().filter(|value| live[value.index()]) {
        let inst = &function[value];
        let of = |arg: usize| -> &Vec<u64> { &lanes[inst.args[arg].index()] };
        if let Op::Store(access) = inst.op {
            let active: Vec<_> = all.clone().filter(|&lane| of(0)[lane] == 1).collect();
            for &lane in &active {
                let room = if access.has_room { of(inst.args.len() - 1)[lane] as usize } else { access.words() };
                let bytes_of = |arg| {
                    of(arg)[lane].to_le_bytes().into_iter().take(function[inst.args[arg]].width.bits() as usize / 8)
                };
                let bytes = (2..inst.args.len()).flat_map(bytes_of).take(usize::from(access.bytes).min(4 * room));
                outcome.memory.extend((of(1)[lane]..).zip(bytes));
            }
            outcome.stores.extend((!active.is_empty()).then(|| active.iter().map(|&lane| of(1)[lane]).collect()));
            continue;
        }
        let one = |lane: usize| match &inst.op {
            Op::Const(bits) => *bits,
            Op::Input(_) => input,
            Op::LaneConstant(table) => table[lane],
            Op::Lanes => of(0)[0] >> lane & 1,
            Op::Any => of(0).contains(&1).into(),
            Op::Permute => of(0)[of(1)[lane] as usize],
            Op::Native(Native::PickBytes) => {
                let bytes = (of(0)[lane] | of(1)[lane] << 32).to_le_bytes();
                (0..4).map(|at| u64::from(bytes[(of(2)[lane] >> (4 * at) & 7) as usize]) << (8 * at)).sum()
            }
            op => {
                let args: Vec<_> = (0..inst.args.len()).map(|arg| of(arg)[lane]).collect();
                evaluate(op, inst.width, function[inst.args[0]].width, &args).expect("an integer operation")
            }
        };
        lanes[value.index()] = all.clone().map(one).collect();
    }
    outcome
}

fn builder(wave_size: u32) -> Builder {
    Builder::new(Function { wave_size, blocks: vec![Block::default()], ..Function::default() })
}

fn data(b: &Builder, access: Access, store: u32) -> Vec<Value> {
    let word = |at: u32| b.per_lane(|lane| (256 * store + 64 * at + lane + 1).wrapping_mul(0x9e37_79b9));
    (0..access.words() as u32).map(word).collect()
}

/// How the stores of a row may depart from their pattern, when the input is not 0.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Oddity {
    WholePairIsOff,
    OneElementIsOff,
    OneElementIsElsewhere,
    OneLaneIsElsewhere,
    Unaligned,
    TooLittleRoom,
}

/// Each two lanes write a row of 32 bytes, taking its elements in turn. The last elements come first.
fn rows_in_turn(wave_size: u32, bytes: u8, partner_bit: u32, oddity: Oddity) -> Function {
    let b = builder(wave_size);
    let access = Access { space: Space::Global, bytes, coherent: false, has_room: bytes == 8 };
    let is_odd = b.ne(b.input(Input::GroupId(0)), 0);
    for store in (0..u32::from(16 / bytes)).rev() {
        let strikes = |kind: Oddity, lanes: &dyn Fn(u32) -> bool| {
            b.and(is_odd, b.lanes_where(|lane| kind == oddity && lanes(lane)))
        };
        let in_one_element = |lane| lane == 2 && store == 1;
        let is_off = b.or(
            strikes(Oddity::WholePairIsOff, &|lane| lane & !partner_bit == 2),
            strikes(Oddity::OneElementIsOff, &in_one_element),
        );
        let shift = |lane: u32| match oddity {
            Oddity::OneElementIsElsewhere if in_one_element(lane) => 1 << 20,
            Oddity::OneLaneIsElsewhere if lane == 2 => 1 << 20,
            Oddity::Unaligned => 16,
            _ => 0,
        };
        let element = |lane: u32| 2 * store + u32::from(lane & partner_bit != 0);
        let usual = b.per_lane(|lane| 256 * (lane & !partner_bit) + u32::from(bytes) * element(lane));
        let address = b.add(usual, b.mul(b.per_lane(shift), b.input(Input::GroupId(0))));
        let room = access.has_room.then(|| b.select(strikes(Oddity::TooLittleRoom, &in_one_element), b.word(1), 2));
        let args = [b.not(is_off), b.zero_extend(address)].into_iter().chain(data(&b, access, store)).chain(room);
        b.effect(Op::Store(access), &args.collect::<Vec<_>>());
    }
    b.finish()
}

#[test]
fn rows_take_one_store_unless_a_lane_departs_from_the_pattern() {
    use Oddity::*;
    let oddities =
        [WholePairIsOff, OneElementIsOff, OneElementIsElsewhere, OneLaneIsElsewhere, Unaligned, TooLittleRoom];
    for (wave_size, partner_bit) in [(32, 1), (32, 16), (64, 16), (64, 32)] {
        for (bytes, oddity) in [2, 4, 8].into_iter().flat_map(|bytes| oddities.map(|oddity| (bytes, oddity))) {
            let before = rows_in_turn(wave_size, bytes, partner_bit, oddity);
            let after = fill_sectors(before.clone());
            for input in [0, 1] {
                let context = format!("{bytes} bytes, lanes {partner_bit} apart of {wave_size}, {oddity:?} {input}");
                let (expected, got) = (run(&before, input), run(&after, input));
                assert!(got.memory == expected.memory, "{context}");
                let is_joined = input == 0 || oddity == WholePairIsOff || oddity == TooLittleRoom && bytes < 8;
                assert_eq!(got.stores.len(), if is_joined { 1 } else { expected.stores.len() }, "{context}");
            }
        }
    }
}

/// Two stores of one instruction, which lane 5 leaves out.
fn pair(wave_size: u32, bytes: u8, base: fn(u32) -> u32, offsets: [i64; 2]) -> Function {
    let b = builder(wave_size);
    let access = Access { space: Space::Shared, bytes, coherent: false, has_room: false };
    for (store, offset) in (0..).zip(offsets) {
        let place = vec![b.lanes_where(|lane| lane != 5), b.add(b.per_lane(base), offset)];
        b.effect(Op::Store(access), &[place, data(&b, access, store)].concat());
    }
    b.finish()
}

#[test]
fn stores_down_a_column_take_twice_the_banks() {
    let banks = |outcome: &Outcome| {
        let mut banks: Vec<_> = outcome.stores[0].iter().map(|address| address / 4 % 32).collect();
        banks.sort_unstable();
        banks.dedup();
        banks.len()
    };
    for (wave_size, bytes, offsets) in [(32, 4, [0, 4]), (32, 8, [72, 8]), (64, 4, [128, 96]), (64, 8, [0, 8])] {
        let before = pair(wave_size, bytes, |lane| 256 * lane, offsets);
        let (expected, got) = (run(&before, 0), run(&spread_over_banks(before), 0));
        assert!(got.memory == expected.memory);
        assert_eq!((banks(&expected), banks(&got)), (1, 2));
    }
}

#[test]
fn stores_that_may_overlap_or_would_gain_nothing_keep_their_order() {
    let overlapping = pair(32, 4, |lane| 256 * (lane / 2) + 64 * u32::from(lane == 1), [0, 64]);
    for before in [overlapping, pair(32, 4, |lane| 4 * lane, [0, 128])] {
        assert_eq!(run(&spread_over_banks(before.clone()), 0).stores, run(&before, 0).stores);
    }
}

#[test]
fn a_choice_between_two_packings_of_halves_takes_no_select() {
    for wave_size in [32, 64] {
        let b = builder(wave_size);
        let access = Access { space: Space::Shared, bytes: 4, coherent: false, has_room: false };
        let [x, y] = [0, 1].map(|which| data(&b, access, which)[0]);
        let lows = b.or(b.and(x, 0xffff), b.shl(y, 16));
        let highs = b.or(b.lshr(x, 16), b.and(y, 0xffff_0000));
        let word = b.select(b.lanes_where(|lane| lane % 3 == 0), lows, highs);
        b.effect(Op::Store(access), &[b.boolean(true), b.per_lane(|lane| 4 * lane), word]);
        let before = b.finish();
        let after = use_native_arithmetic(&before);
        assert!(run(&after, 0).memory == run(&before, 0).memory);
        let live = after.live();
        assert!(!after.insts.iter().zip(live).any(|(inst, live)| live && inst.op == Op::Select));
    }
}

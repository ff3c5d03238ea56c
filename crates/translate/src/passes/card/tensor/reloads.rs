//! Reads a factor's tiles from shared memory, in place of the guest's loads and the shuffles that would follow them.

use std::array::from_fn;

use super::factors::Operand;
use super::threads::{THREADS, choose, per_thread};
use crate::ir::{Access, Builder, Fence, Function, Native, Op, Space, Value, Width};
use crate::passes::card::banks::{TURN_COST, turns};
use crate::passes::card::bounds::highest;
use crate::passes::card::known_lanes::{KnownLanes, known_lanes};
use crate::passes::card::samples::Samples;
use crate::passes::rebuild::Rebuilder;

/// Of a tile's row.
const ROW_BYTES: usize = 16;
/// Counted in selects, as all costs are.
const LOAD_COST: usize = 4;
/// Of a tile that comes by way of the guest's own loads.
const SHUFFLE_COST: usize = 24;

/// Where a thread reads: at the address that a lane has in one of the guest's loads, some bytes on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Source {
    load: Value,
    lane: usize,
    offset: usize,
}

/// One instruction of the card's.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Reload {
    /// The last of the guest's loads that it reads for, whose place it takes.
    pub place: Value,
    sources: [Source; THREADS],
    /// What each thread names: its own word of one tile or of two, or a whole row of one among four.
    words: usize,
}

/// How all of a factor's tiles are read.
pub struct Reading {
    pub reloads: Vec<Reload>,
    /// Of their words, one after another, the tile that each belongs to.
    tiles: Vec<usize>,
    arrival: Arrival,
}

/// How words get from a reload to their tiles.
#[derive(Clone, Copy, PartialEq)]
enum Arrival {
    InPlace,
    /// They are in neighbouring registers, and must not be.
    Copied,
    /// Half of the threads have read for the neighbouring tile, which a swizzle puts in other banks.
    Swapped,
}

/// Where that word of that row of that tile is.
type Sources<'a> = &'a dyn Fn(usize, usize, usize) -> Source;

/// What is known of a function's loads from shared memory.
pub struct Loads<'a> {
    function: &'a Function,
    highest: Vec<u64>,
    known_lanes: Vec<Option<KnownLanes>>,
    samples: Samples,
    shared_bytes: u32,
}

impl<'a> Loads<'a> {
    /// Every workgroup has `shared_bytes` or more.
    pub fn new(function: &'a Function, shared_bytes: u32) -> Self {
        let loads = function.blocks.iter().flat_map(|block| &block.insts).filter(|&&value| is_plain(function, value));
        let samples = Samples::new(function, loads.map(|&load| function[load].args[1]).collect());
        Self { function, highest: highest(function), known_lanes: known_lanes(function), samples, shared_bytes }
    }

    /// The cheapest way, unless that is by shuffles, and its cost.
    pub fn best_reading(&self, operand: &Operand) -> (Option<Reading>, usize) {
        let with_cost = |reading: Reading| {
            let cost = self.cost(&reading);
            (Some(reading), cost)
        };
        let readings = self.readings(operand).into_iter().flatten().flatten();
        readings.map(with_cost).min_by_key(|(_, cost)| *cost).unwrap_or((None, SHUFFLE_COST * operand.tiles()))
    }

    /// `None` unless the factor's words come straight from shared memory.
    fn readings(&self, operand: &Operand) -> Option<[Option<Reading>; 4]> {
        let part = |word: Option<Value>| {
            let word = &self.function[word?];
            let (Op::Part(index), Some(&load)) = (&word.op, word.args.first()) else { return None };
            is_plain(self.function, load).then_some((load, 4 * usize::from(*index)))
        };
        let parts: Vec<_> = operand.whole_words(self.function).map(part).collect::<Option<_>>()?;
        let source = |tile: usize, row: usize, word: usize| {
            let (index, lane) = operand.source(tile, row, word);
            let (load, offset) = parts[index];
            Source { load, lane, offset }
        };
        let has_half_rows = operand.words_per_lane() < 4;
        Some([
            self.by_rows(operand, &source),
            self.by_twos(operand, &source),
            by_words(operand, &source, Arrival::Swapped).filter(|_| has_half_rows),
            by_words(operand, &source, Arrival::InPlace),
        ])
    }

    fn cost(&self, reading: &Reading) -> usize {
        // At addresses that cannot be guessed, only what reads as eight neighbouring lanes did is trusted to spread.
        let guessed_turns = |reload: &Reload| {
            let spreads = reload.words == 4 || reading.arrival == Arrival::Swapped;
            if spreads { reload.words } else { 4 * reload.words }
        };
        let turns = |reload: &Reload| self.turns(reload).unwrap_or_else(|| guessed_turns(reload));
        let moves = if reading.arrival == Arrival::InPlace { 0 } else { reading.tiles.len() };
        moves + reading.reloads.iter().map(|reload| LOAD_COST + TURN_COST * turns(reload)).sum::<usize>()
    }

    /// How many the banks take, if the addresses can be guessed.
    fn turns(&self, reload: &Reload) -> Option<usize> {
        let address = |source: &Source| {
            Some(self.samples.of(self.function[source.load].args[1])?[source.lane] + source.offset as u64)
        };
        let addresses: Vec<_> = reload.sources.iter().map(address).collect::<Option<_>>()?;
        Some(turns(&from_fn(|thread| addresses[thread]), 4 * reload.words))
    }

    /// Four tiles at a time, if each row is what a lane reads with one load.
    fn by_rows(&self, operand: &Operand, source: Sources) -> Option<Reading> {
        let tiles = operand.tiles_by_fours()?;
        let reload = |four: &[usize]| {
            self.reload(4, |thread, word| source(four[thread / 8], thread % 8, word))
                .filter(|reload| reload.sources.iter().all(|source| self.is_within_shared(source)))
        };
        let reloads = tiles.chunks(4).map(reload).collect::<Option<_>>()?;
        Some(Reading { reloads, tiles, arrival: Arrival::InPlace })
    }

    /// Two tiles at a time, if a thread's two words lie side by side.
    fn by_twos(&self, operand: &Operand, source: Sources) -> Option<Reading> {
        let tiles = operand.tiles_by_twos()?;
        let reload = |two: &[usize]| self.reload(2, |thread, word| source(two[word], thread / 4, thread % 4));
        let reloads = tiles.chunks(2).map(reload).collect::<Option<_>>()?;
        Some(Reading { reloads, tiles, arrival: if operand.is_left { Arrival::Copied } else { Arrival::InPlace } })
    }

    /// One instruction for that many words of each thread's, if they are an aligned run.
    fn reload(&self, words: usize, source: impl Fn(usize, usize) -> Source) -> Option<Reload> {
        let sources: [_; THREADS] = from_fn(|thread| source(thread, 0));
        let is_run = |(thread, &first): (usize, &Source)| {
            let low_bits = self.function[self.function[first.load].args[1]].possible_bits as usize | first.offset;
            low_bits.is_multiple_of(4 * words)
                && (1..words).all(|word| source(thread, word) == Source { offset: first.offset + 4 * word, ..first })
        };
        if !sources.iter().enumerate().all(is_run) {
            return None;
        }
        Some(Reload { place: self.last_of(&loads_of(&sources))?, sources, words })
    }

    /// The card would not read a row past the end as zeros.
    fn is_within_shared(&self, row: &Source) -> bool {
        let highest = self.highest[self.function[row.load].args[1].index()];
        highest.saturating_add((row.offset + ROW_BYTES) as u64) <= self.shared_bytes.into()
    }

    /// The last of some loads, if the others would read the same there.
    fn last_of(&self, loads: &[Value]) -> Option<Value> {
        let function = self.function;
        let block = function[loads[0]].block;
        let insts = &function.blocks[block].insts;
        let first = insts.iter().position(|value| loads.contains(value))?;
        let last = insts.iter().rposition(|value| loads.contains(value))?;
        let changes_nothing = |&value: &Value| match &function[value].op {
            Op::Load(access) => !access.coherent,
            Op::Fence(Fence::Wait | Fence::WaitForLoads) => true,
            op => op.is_pure(),
        };
        let are_together = loads.iter().all(|&load| function[load].block == block);
        (are_together && insts[first..last].iter().all(changes_nothing)).then_some(insts[last])
    }

    /// The words that a reload gives.
    pub fn build(&self, r: &Rebuilder, reload: &Reload) -> Vec<Value> {
        let loads = loads_of(&reload.sources);
        let addresses: Vec<_> = loads.iter().map(|&load| self.address(r, load, &reload.sources)).collect();
        // With the constant added last, tiles that are only a constant apart share a register.
        let least = addresses.iter().map(|address| address.1).min().unwrap_or(0);
        let of_load = |load: Value| {
            let (base, constant) = addresses[loads.partition_point(|&other| other < load)];
            r.add(base, constant - least)
        };
        let address = r.add(choose(r, &reload.sources.map(|source| of_load(source.load))), least);
        let access = Access { space: Space::Shared, bytes: 4 * reload.words as u8, coherent: false, has_room: false };
        let whole = match reload.words {
            4 => r.make(Op::Native(Native::LoadTiles), Width::Void, &[address]),
            _ => r.make(Op::Load(access), Width::Void, &[r.boolean(true), address]),
        };
        (0..reload.words).map(|part| r.part(whole, part)).collect()
    }

    /// Where each thread would read if `load` were its source's, as a value and a constant.
    fn address(&self, r: &Rebuilder, load: Value, sources: &[Source; THREADS]) -> (Value, i64) {
        let (base, constant) = self.function.split_constant(self.function[load].args[1]);
        let known = self.known_lanes[base.index()].as_ref().filter(|it| it.differing & !it.known == 0);
        let own_bits = |lane: usize| known.map_or(0, |known| (known.lanes[lane] & known.differing) as usize);
        let offsets = sources.map(|source| own_bits(source.lane) + source.offset);
        let least = offsets.into_iter().min().unwrap_or(0);
        let offsets = per_thread(r, |thread| offsets[thread] - least);
        let address = match known {
            Some(known) => r.add(r.and(r.get(base), !known.differing as i64), offsets),
            None => moved(r, r.get(base), per_thread(r, |thread| sources[thread].lane), offsets),
        };
        (address, constant as i64 + least as i64)
    }
}

/// Whether all lanes take part in a load from shared memory that waits for nothing.
fn is_plain(function: &Function, load: Value) -> bool {
    matches!(function[load].op, Op::Load(Access { space: Space::Shared, coherent: false, .. }))
        && function.constant(function[load].args[0]) == Some(1)
}

/// Each once, in order.
fn loads_of(sources: &[Source]) -> Vec<Value> {
    let mut loads: Vec<_> = sources.iter().map(|source| source.load).collect();
    loads.sort_unstable();
    loads.dedup();
    loads
}

/// One tile at a time, if each comes from one load.
fn by_words(operand: &Operand, source: Sources, arrival: Arrival) -> Option<Reading> {
    let reload = |tile: usize| {
        let read_by = |thread: usize| if arrival == Arrival::Swapped { partner(tile, thread) } else { tile };
        let sources = from_fn(|thread| source(read_by(thread), thread / 4, thread % 4));
        let [place] = loads_of(&sources)[..] else { return None };
        Some(Reload { place, sources, words: 1 })
    };
    let tiles: Vec<_> = (0..operand.tiles()).collect();
    let reloads = tiles.iter().copied().map(reload).collect::<Option<_>>()?;
    Some(Reading { reloads, tiles, arrival })
}

/// The tile that a thread reads in place of that one, if their words are [swapped](Arrival::Swapped).
fn partner(tile: usize, thread: usize) -> usize {
    tile ^ (thread / 2 % 2)
}

impl Reading {
    /// The factor's tiles, from the words that its reloads gave.
    pub fn tiles(&self, b: &Builder, words: &[Value]) -> Vec<Value> {
        let mut read = words.to_vec();
        for (&tile, &word) in self.tiles.iter().zip(words) {
            read[tile] = word;
        }
        let arrived = |tile: usize| match self.arrival {
            Arrival::InPlace => read[tile],
            Arrival::Copied => b.make(Op::Native(Native::Copy), Width::B32, &[read[tile]]),
            Arrival::Swapped => choose(b, &from_fn::<_, THREADS, _>(|thread| read[partner(tile, thread)])),
        };
        (0..read.len()).map(arrived).collect()
    }
}

/// The address that `lanes` have, plus `offsets`. A uniform term is added last, as the rest seldom changes in a loop.
fn moved(b: &Builder, address: Value, lanes: Value, offsets: Value) -> Value {
    let is_uniform = |value: Value| b.function()[value].scalar;
    match b.operands(address, Op::Add) {
        Some([x, y]) if is_uniform(x) => b.add(moved(b, y, lanes, offsets), x),
        Some([x, y]) if is_uniform(y) => b.add(moved(b, x, lanes, offsets), y),
        _ => b.add(b.permute(address, lanes), offsets),
    }
}

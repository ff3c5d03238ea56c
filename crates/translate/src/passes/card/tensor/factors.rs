//! Packs the elements of A and B again, and brings each word to the thread that a tensor core takes it from.
//!
//! A factor is cut into *tiles* of eight rows by four words, counting B's columns as rows. Thread `4 * r + w` holds
//! word `w` of row `r`.

use super::threads::{THREADS, choose, exchange, per_thread, place, split};
use crate::ir::{Access, Builder, Factor, Function, Matrix, Number, Op, Space, Value, Width};
use crate::passes::card::known_lanes::KnownLanes;
use crate::passes::halves::exact_half;
use crate::passes::packed::{field, whole_word};
use crate::passes::rebuild::Rebuilder;

/// How many operations are searched for an element's type.
const DEPTH: u32 = 6;

/// The types that hold every element of A and of B exactly, if tensor cores have such a pair.
pub fn types(function: &Function, matrix: &Matrix, [left, right]: [&[Value]; 2]) -> Option<[Factor; 2]> {
    let all_fit = |elements: &[Value], factor| elements.iter().all(|&element| fits(function, element, factor, DEPTH));
    match matrix.number {
        Number::Single => {
            let mut floats = [Factor::Half, Factor::Bfloat].into_iter();
            floats.find(|&factor| all_fit(left, factor) && all_fit(right, factor)).map(|factor| [factor; 2])
        }
        Number::Integer => {
            let bytes =
                |elements| [Factor::UnsignedByte, Factor::SignedByte].into_iter().find(|&ty| all_fit(elements, ty));
            Some([bytes(left)?, bytes(right)?])
        }
        Number::Double => None,
    }
}

fn fits(function: &Function, element: Value, factor: Factor, depth: u32) -> bool {
    let inst = &function[element];
    let all_fit = |args: &[Value]| depth > 0 && args.iter().all(|&arg| fits(function, arg, factor, depth - 1));
    match (factor, &inst.op) {
        (Factor::UnsignedByte, _) => inst.possible_bits <= 0xff,
        (Factor::Bfloat, _) if inst.possible_bits & 0xffff == 0 => true,
        (Factor::Half, _) if inst.possible_bits & i32::MAX as u64 == 0 => true,
        (Factor::Half, Op::HalfToFloat) => true,
        (Factor::Half, &Op::Const(bits)) => exact_half(bits as u32).is_some(),
        (Factor::Half | Factor::Bfloat, Op::FNeg) => all_fit(&inst.args),
        (Factor::SignedByte, &Op::Const(bits)) => i8::try_from(bits as i32).is_ok(),
        (Factor::SignedByte, Op::AShr) => function.constant(inst.args[1]).is_some_and(|count| count % 32 >= 24),
        (_, Op::Select) => all_fit(&inst.args[1..]),
        _ => false,
    }
}

fn pack(r: &Rebuilder, elements: &[Value], factor: Factor) -> Value {
    if let Some(word) = whole_word(r.old, elements, factor) {
        return r.get(word);
    }
    let starts = (0..32).step_by(factor.bits() as usize);
    elements.iter().zip(starts).fold(r.word(0), |word, (&element, start)| {
        let bits = match (field(r.old, element, factor), factor) {
            (Some((source, start)), _) => r.field(r.get(source), start as u32 % 32, factor.bits(), false),
            (None, Factor::Half) => r.float_to_half(r.get(element)),
            (None, Factor::Bfloat) => r.lshr(r.get(element), 16),
            (None, _) => r.and(r.get(element), 0xff),
        };
        r.or(word, r.shl(bits, start))
    })
}

/// A or B of one product, in the function that is being rebuilt.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Operand {
    pub elements: Vec<Value>,
    pub factor: Factor,
    pub side: usize,
    pub groups: usize,
}

/// A load that takes the place of a shuffle: each thread reads at the address of another lane, some bytes on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Reload {
    pub load: Value,
    lanes: [usize; THREADS],
    offsets: [usize; THREADS],
}

impl Operand {
    fn words(&self) -> std::slice::Chunks<'_, Value> {
        self.elements.chunks(self.factor.per_word())
    }

    /// How many tiles lie side by side in a row, or 0 if it does not fill them.
    pub fn steps(&self) -> usize {
        let bits = self.groups * self.elements.len() * self.factor.bits() as usize;
        if bits.is_multiple_of(128) && self.elements.len() * self.factor.bits() as usize >= 32 { bits / 128 } else { 0 }
    }

    /// Which of a lane's words, and which lane, has that word of that row.
    fn source(&self, row: usize, word: usize) -> (usize, usize) {
        let count = self.words().len();
        (word % count, word / count * self.side + row)
    }

    /// Its tiles, step after step, by shuffles.
    pub fn shuffled(&self, r: &Rebuilder) -> Vec<Value> {
        let words: Vec<_> = self.words().map(|elements| pack(r, elements, self.factor)).collect();
        let tiles = self.side / 8;
        // gfx11 has a copy of the factor in each 16 lanes, so that all threads can send.
        let copy = if self.groups * self.side < THREADS { 16 } else { 0 };
        exchange(r, &split(r, &words), tiles * self.steps(), |(tile, thread)| {
            let (word, lane) = self.source(tile % tiles * 8 + thread / 4, tile / tiles * 4 + thread % 4);
            place(r, word, lane + thread / 2 % 2 * copy)
        })
    }

    /// A load for each tile, if its words come straight from shared memory, two or more at a time.
    ///
    /// A load reads what eight neighbouring lanes did, and so meets no more bank conflicts than AMD's code. Where those
    /// have only half of a tile's words, it takes the other half for the next tile, which swizzles put in other banks.
    pub fn reloads(&self, function: &Function) -> Option<Vec<Reload>> {
        let part = |elements: &[Value]| {
            let word = &function[whole_word(function, elements, self.factor)?];
            let (Op::Part(index), Some(&load)) = (&word.op, word.args.first()) else { return None };
            let is_plain = matches!(function[load].op, Op::Load(Access { space: Space::Shared, coherent: false, .. }));
            (is_plain && function.constant(function[load].args[0]) == Some(1)).then_some((load, usize::from(*index)))
        };
        let parts = self.words().map(part).collect::<Option<Vec<_>>>()?;
        let tiles = self.side / 8;
        let reload = |tile: usize| {
            let (step, rows) = (tile / tiles, tile % tiles);
            let sources: [_; THREADS] = std::array::from_fn(|thread| match self.is_paired() {
                true => self.source((rows ^ (thread / 2 % 2)) * 8 + thread / 4, step * 4 + thread % 4),
                false => self.source(rows * 8 + thread / 4, step * 4 + thread % 4),
            });
            let load = parts[sources[0].0].0;
            let (lanes, offsets) = (sources.map(|source| source.1), sources.map(|source| 4 * parts[source.0].1));
            sources.iter().all(|source| parts[source.0].0 == load).then_some(Reload { load, lanes, offsets })
        };
        (0..tiles * self.steps()).map(reload).collect()
    }

    fn is_paired(&self) -> bool {
        self.words().len() < 4
    }

    /// Its tiles, from the words that its [`Self::reloads`] gave.
    pub fn loaded(&self, b: &Builder, words: Vec<Value>) -> Vec<Value> {
        if !self.is_paired() {
            return words;
        }
        let tile = |index: usize| {
            let choices: [_; THREADS] = std::array::from_fn(|thread| words[index ^ (thread / 2 % 2)]);
            choose(b, &choices)
        };
        (0..words.len()).map(tile).collect()
    }
}

impl Reload {
    /// `known_lanes` are those of the old function.
    pub fn build(&self, r: &Rebuilder, known_lanes: &[Option<KnownLanes>]) -> Value {
        let (base, constant) = r.old.split_constant(r.old[self.load].args[1]);
        let (start, offsets) = match known_lanes[base.index()].as_ref().filter(|it| it.differing & !it.known == 0) {
            // Then tiles that are a constant apart share a register.
            Some(known) => {
                let offset = |at: usize| (known.lanes[self.lanes[at]] & known.differing) as usize + self.offsets[at];
                (r.and(r.get(base), !known.differing as i64), std::array::from_fn(offset))
            }
            None => (r.get(base), self.offsets),
        };
        let least = offsets.into_iter().min().unwrap_or(0);
        let (lanes, offsets) = (per_thread(r, |at| self.lanes[at]), per_thread(r, |at| offsets[at] - least));
        let is_alike = start != r.get(base);
        let address = if is_alike { r.add(start, offsets) } else { moved(r, start, lanes, offsets) };
        let address = r.add(address, constant as i64 + least as i64);
        let access = Access { space: Space::Shared, bytes: 4, coherent: false, has_room: false };
        r.part(r.make(Op::Load(access), Width::Void, &[r.boolean(true), address]), 0)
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

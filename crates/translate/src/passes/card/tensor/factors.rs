//! Packs the elements of A and B again, and brings each word to the thread that a tensor core takes it from.
//!
//! A factor is cut into *tiles* of eight rows by four words, counting B's columns as rows. Thread `4 * r + w` holds
//! word `w` of row `r`.

use super::orders::{RowOrder, WordOrder};
use super::threads::{THREADS, exchange, place, split};
use crate::ir::{Factor, Function, Matrix, Number, Op, Value};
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
#[derive(Clone)]
pub struct Operand {
    /// Those of one instruction, or of two in turn.
    elements: Vec<Value>,
    /// How many of them each instruction has.
    depth: usize,
    pub factor: Factor,
    side: usize,
    groups: usize,
    row_order: RowOrder,
    word_order: WordOrder,
    /// Whether the card takes two tiles of it for each step, and not one.
    pub is_left: bool,
}

impl Operand {
    pub fn new(matrix: &Matrix, elements: &[Value], factor: Factor, is_left: bool) -> Self {
        Self {
            elements: elements.to_vec(),
            depth: elements.len(),
            factor,
            side: matrix.side,
            groups: matrix.groups,
            row_order: RowOrder::NATURAL,
            word_order: WordOrder::Natural,
            is_left,
        }
    }

    /// Puts the elements of a like instruction ahead of its own.
    pub fn follow(&mut self, earlier: Self) {
        self.elements.splice(..0, earlier.elements);
    }

    /// A lone step keeps its words.
    pub fn in_order(&self, row_order: RowOrder, word_order: WordOrder) -> Self {
        let word_order = if self.steps().is_multiple_of(2) { word_order } else { WordOrder::Natural };
        Self { row_order, word_order, ..self.clone() }
    }

    /// How many words a lane gives to one instruction.
    pub fn words_per_lane(&self) -> usize {
        self.depth / self.factor.per_word()
    }

    fn words(&self) -> std::slice::Chunks<'_, Value> {
        self.elements.chunks(self.factor.per_word())
    }

    /// For each of a lane's words, the value that it was unpacked from, if there is one.
    pub fn whole_words(&self, function: &Function) -> impl Iterator<Item = Option<Value>> {
        self.words().map(|elements| whole_word(function, elements, self.factor))
    }

    /// How many tiles lie side by side in a row, or 0 if it does not fill them.
    pub fn steps(&self) -> usize {
        let bits = self.groups * self.elements.len() * self.factor.bits() as usize;
        if bits.is_multiple_of(128) && self.words_per_lane() > 0 { bits / 128 } else { 0 }
    }

    /// They are numbered step after step.
    pub fn tiles(&self) -> usize {
        self.side / 8 * self.steps()
    }

    /// The tiles, two steps of 16 rows at a time, in the order in which the card wants their registers.
    pub fn tiles_by_fours(&self) -> Option<Vec<usize>> {
        let across = self.side / 8;
        let four = if self.is_left { [0, 1, across, across + 1] } else { [0, across, 1, across + 1] };
        Some(self.tiles_of_even_steps()?.step_by(2).flat_map(|first| four.map(|next| first + next)).collect())
    }

    /// The tiles, two steps of 8 rows at a time.
    pub fn tiles_by_twos(&self) -> Option<Vec<usize>> {
        Some(self.tiles_of_even_steps()?.flat_map(|first| [first, first + self.side / 8]).collect())
    }

    /// `None` unless another step follows each.
    fn tiles_of_even_steps(&self) -> Option<impl Iterator<Item = usize>> {
        let tiles = (0..self.tiles()).filter(|tile| (tile / (self.side / 8)).is_multiple_of(2));
        self.steps().is_multiple_of(2).then_some(tiles)
    }

    /// Which of a lane's words, and which lane, has that word of a tile's row.
    pub fn source(&self, tile: usize, row: usize, word: usize) -> (usize, usize) {
        let (across, count) = (self.side / 8, self.words_per_lane());
        let word = self.word_order.word(tile / across, word);
        let (instruction, group) = (word / count / self.groups, word / count % self.groups);
        (instruction * count + word % count, group * self.side + self.row_order.row(tile % across * 8 + row))
    }

    /// Its tiles, by shuffles.
    pub fn shuffled(&self, r: &Rebuilder) -> Vec<Value> {
        let words: Vec<_> = self.words().map(|elements| pack(r, elements, self.factor)).collect();
        // gfx11 has a copy of the factor in each 16 lanes, so that all threads can send.
        let copy = if self.groups * self.side < THREADS { 16 } else { 0 };
        exchange(r, &split(r, &words), self.tiles(), |(tile, thread)| {
            let (word, lane) = self.source(tile, thread / 4, thread % 4);
            place(r, word, lane + thread / 2 % 2 * copy)
        })
    }
}

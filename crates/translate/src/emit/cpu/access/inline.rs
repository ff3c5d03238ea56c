//! Loads and stores whose lanes lie regularly, as plain vector or scalar ones.

use std::mem::offset_of;

use rustc_hash::FxHashMap;

use super::Request;
use super::pieces::Piece;
use super::plan::{Masking, Moves, Plan, Vectors};
use super::windows::{longest_run, store_quads, store_singles};
use crate::abi::Context;
use crate::emit::cpu::Emitter;
use crate::emit::writer::{Element, Type, Val, Writer};
use crate::ir::{Op, Space, Spread};

impl Emitter<'_> {
    /// For an access that all lanes make together: with none on, or past shared memory, it goes somewhere harmless.
    fn scalar_pointer(&mut self, request: &Request) -> Val {
        let mut pointer = self.base(request, request.address);
        if let Some(fits) = self.is_allocated_at(request, request.address, &[0]) {
            let harmless = self.field(offset_of!(Context, data));
            pointer = self.w.select(&fits, &pointer, &harmless);
        }
        if self.function.constant(request.mask) == Some(1) || (request.access.space == Space::Shared && !request.stores)
        {
            return pointer;
        }
        let (any, harmless) = (self.any(request.mask), self.field(offset_of!(Context, data)));
        self.w.select(&any, &pointer, &harmless)
    }

    /// The row of private memory that holds that word of the access, and the place in it of a smaller one, in bits.
    fn row(&mut self, request: &Request, word: usize) -> (Val, Val) {
        let address = self.integer(request.address);
        let size = self.fixed_field(offset_of!(Context, private_bytes), Type::int(32));
        let earlier_waves = self.w.binary("mul", &Type::int(32).named("%wave"), &size);
        let aligned = self.w.with_constant("and", &address, !3);
        let (earlier_waves, aligned) = (self.w.resize(&earlier_waves, 64), self.w.resize(&aligned, 64));
        let mut pointer = self.fixed_field(offset_of!(Context, private), Type::POINTER);
        for bytes in [earlier_waves, aligned] {
            let bytes = self.w.with_constant("mul", &bytes, self.lanes as i64);
            pointer = self.w.offset(&pointer, &bytes);
        }
        let shift = self.w.with_constant("shl", &address, 3);
        let shift = self.w.with_constant("and", &shift, 24);
        (self.w.offset_by(&pointer, (4 * word * self.lanes) as i64), self.w.splat(&shift, self.lanes))
    }

    pub fn load_inline(&mut self, request: &Request, plan: &Plan, bases: &[Val]) -> Vec<Val> {
        let bytes = u32::from(request.access.bytes);
        let parts = |e: &mut Self, word: &mut dyn FnMut(&mut Self, usize) -> Val| -> Vec<_> {
            request
                .data
                .iter()
                .map(|&part| e.join_words(e.first_word(part), e.function[part].width, &mut *word))
                .collect()
        };
        match plan {
            Plan::Scalar => {
                let (pointer, ty) = (self.scalar_pointer(request), scalar_type(bytes));
                // Kept in one piece, since an atomic load may look like any other.
                let whole = request.access.coherent || (bytes > 4 && request.access.space == Space::Global);
                let data = self
                    .w
                    .define(ty, format_args!("load {}{ty}, {pointer}, align 1", if whole { "volatile " } else { "" }));
                parts(self, &mut |e, word| {
                    let word = e.w.extract(&data, &Type::int(32).constant(word as i64));
                    e.w.resize(&word, 32)
                })
            }
            Plan::Rows => parts(self, &mut |e, word| {
                let (row, shift) = e.row(request, word);
                let words = e.w.load(shift.ty, &row, 64);
                if bytes >= 4 {
                    return words;
                }
                let shifted = e.w.binary("lshr", &words, &shift);
                e.w.with_constant("and", &shifted, (1 << (8 * bytes)) - 1)
            }),
            Plan::Helper(_) | Plan::Tabled | Plan::Vectors(Vectors { moves: Moves::Singles(_) | Moves::Quads, .. }) => {
                unreachable!("no load is inline so")
            }
            Plan::Vectors(Vectors { moves: Moves::Parcels(_), spread, .. }) if self.loads_into_homes(request) => {
                self.load_into_homes(request.data, longest_run(spread, bytes.into()), &|w, lane| {
                    lane_pointer(w, spread, bases, lane)
                });
                Vec::new()
            }
            Plan::Vectors(Vectors { moves: Moves::Parcels(words), spread, .. }) => {
                self.load_parcelled(request, *words, longest_run(spread, bytes.into()), &|w, lane| {
                    lane_pointer(w, spread, bases, lane)
                })
            }
            Plan::Vectors(Vectors { moves: Moves::Windows(windows), .. }) => {
                let words = request.loaded_words(self.function);
                let loaded: FxHashMap<_, _> = words.iter().zip(windows.load(&mut self.w, bases, &words)).collect();
                parts(self, &mut |_, word| loaded[&word].clone())
            }
            Plan::Vectors(Vectors { moves: Moves::Pieces { pieces, element }, masking, .. }) => {
                let ty = Type::int(8 * *element as u32);
                let mut column = |e: &mut Self, index: usize| {
                    let load = |piece: &Piece| {
                        let pointer = e.w.offset_by(&bases[piece.group], piece.start);
                        e.load_piece(request, piece, &pointer, ty, index, *masking)
                    };
                    let loaded: Vec<_> = pieces.iter().map(load).collect();
                    let joined = e.w.concat(&loaded);
                    e.w.resize(&joined, ty.bits().max(32))
                };
                if *element == 8 {
                    return request.data.iter().map(|&part| column(self, self.first_word(part) / 2)).collect();
                }
                parts(self, &mut column)
            }
        }
    }

    /// Each lane's element with that `index`. LLVM shares the load among the indices.
    fn load_piece(
        &mut self,
        request: &Request,
        piece: &Piece,
        pointer: &Val,
        element: Type,
        index: usize,
        masking: Masking,
    ) -> Val {
        if piece.is_broadcast() {
            let pointer = self.w.offset_by(pointer, (index * element.bytes()) as i64);
            let one = self.w.load(element, &pointer, 1);
            return self.w.splat(&one, piece.lanes.len());
        }
        let is_shared = request.access.space == Space::Shared;
        let ty = element.times(if is_shared { piece.length.next_power_of_two() } else { piece.length });
        if masking == Masking::Exact {
            let mask = self.piece_mask(request, piece);
            return self.w.call_for(
                &format!("llvm.masked.load.{}.p0", ty.suffix()),
                ty,
                &[pointer, &mask, &ty.constant(0)],
            );
        }
        // Lanes whose windows overlap, as in a stencil, need no shuffle.
        if piece.is_consecutive(1) {
            let pointer = self.w.offset_by(pointer, (index * element.bytes()) as i64);
            return self.w.load(element.times(piece.lanes.len()), &pointer, 1);
        }
        let run = self.w.load(ty, pointer, 1);
        self.w.shuffle(&run, None, piece.positions.iter().map(|position| position + index))
    }

    fn piece_mask(&mut self, request: &Request, piece: &Piece) -> Val {
        let mask = self.vector(request.mask);
        self.w.slice(&mask, piece.lanes.clone())
    }

    pub fn store_inline(&mut self, request: &Request, plan: &Plan, bases: &[Val]) {
        let bytes = u32::from(request.access.bytes);
        let words = |e: &mut Self| request.data.iter().flat_map(|&value| e.words(value)).collect::<Vec<_>>();
        match plan {
            Plan::Scalar => {
                // The highest lane wins.
                let (pointer, bits) = (self.scalar_pointer(request), self.mask_bits(request.mask));
                let bits = self.w.with_constant("or", &bits, 1);
                let above = self.w.intrinsic("ctlz", &[&bits, &Type::int(1).constant(0)]);
                let lane = self.w.with_constant("xor", &above, self.lanes as i64 - 1);
                let ty = scalar_type(bytes);
                let data = words(self).iter().enumerate().fold(ty.named("poison"), |data, (index, word)| {
                    let word = self.w.extract(word, &lane);
                    let word = self.w.resize(&word, ty.bits());
                    if ty.lanes == 0 {
                        word
                    } else {
                        self.w.define(ty, format_args!("insertelement {data}, {word}, i32 {index}"))
                    }
                });
                self.w.line(format_args!("store volatile {data}, {pointer}, align 1"));
            }
            Plan::Rows => {
                for (index, mut word) in words(self).into_iter().enumerate() {
                    let (row, shift) = self.row(request, index);
                    let old = self.w.load(word.ty, &row, 64);
                    if bytes < 4 {
                        let place = self.w.binary("shl", &word.ty.constant((1 << (8 * bytes)) - 1), &shift);
                        let shifted = self.w.binary("shl", &word, &shift);
                        let changed = self.w.binary("xor", &shifted, &old);
                        let changed = self.w.binary("and", &changed, &place);
                        word = self.w.binary("xor", &old, &changed);
                    }
                    let mask = self.vector(request.mask);
                    let word = self.w.select(&mask, &word, &old);
                    self.w.store(&word, &row, 64);
                }
            }
            Plan::Helper(_) | Plan::Vectors(Vectors { moves: Moves::Windows(_), .. }) => {
                unreachable!("no store is inline so")
            }
            Plan::Tabled if request.parcel.is_some() => {
                self.store_parcelled(request.data, 1, &|w, lane| tabled_pointer(w, bases, lane));
            }
            Plan::Tabled => {
                let words = words(self);
                store_singles(&mut self.w, &words, bytes, u64::MAX, &[], &|w, lane| tabled_pointer(w, bases, lane));
            }
            Plan::Vectors(Vectors { moves: Moves::Parcels(_), spread, .. }) => {
                self.store_parcelled(request.data, longest_run(spread, bytes.into()), &|w, lane| {
                    lane_pointer(w, spread, bases, lane)
                });
            }
            Plan::Vectors(Vectors { moves: Moves::Quads, spread, .. }) => {
                let word = words(self).remove(0);
                store_quads(&mut self.w, &word, bytes, &|w, lane| lane_pointer(w, spread, bases, lane));
            }
            Plan::Vectors(Vectors { moves: Moves::Singles(lanes), spread, .. }) => {
                let words = words(self);
                store_singles(&mut self.w, &words, bytes, *lanes, &spread.offsets, &|w, lane| {
                    lane_pointer(w, spread, bases, lane)
                });
            }
            Plan::Vectors(Vectors { moves: Moves::Pieces { pieces, element }, masking, .. }) => {
                let columns = if *element == 8 {
                    request.data.iter().map(|&value| self.integer_vector(value)).collect()
                } else {
                    words(self)
                };
                let mut columns: Vec<_> =
                    columns.iter().map(|column| self.w.resize(column, 8 * *element as u32)).collect();
                let count = columns.len();
                columns.resize(count.next_power_of_two(), columns[0].clone());
                let all = self.w.concat(&columns);
                // The last steps of a reduction have few lanes left.
                let mask = &self.function[request.mask];
                let possible = if mask.op == Op::Lanes { self.function[mask.args[0]].possible_bits } else { u64::MAX };
                for piece in pieces {
                    let mut order = piece.store_order(count).expect("the plan checked it");
                    let may_be_on = |&(lane, _): &(usize, usize)| possible >> (piece.lanes.start + lane) & 1 == 1;
                    let Some(last) = order.iter().rposition(|source| source.iter().any(may_be_on)) else { continue };
                    order.truncate((last + 1).next_power_of_two());
                    let sources = || order.iter().map(|source| source.unwrap_or((0, 0)));
                    let run = self.w.shuffle(
                        &all,
                        None,
                        sources().map(|(lane, column)| column * self.lanes + piece.lanes.start + lane),
                    );
                    let mask = if *masking == Masking::Exact {
                        let lanes = self.piece_mask(request, piece);
                        Some(self.w.shuffle(&lanes, None, sources().map(|(lane, _)| lane)))
                    } else {
                        order
                            .contains(&None)
                            .then(|| Type::int(1).list(order.iter().map(|source| source.is_some().into())))
                    };
                    let pointer = self.w.offset_by(&bases[piece.group], piece.start);
                    self.store_run(request, &run, &pointer, mask);
                }
            }
        }
    }

    fn store_run(&mut self, request: &Request, run: &Val, pointer: &Val, mask: Option<Val>) {
        match mask {
            None => self.w.store(run, pointer, 1),
            // Unlike a masked store, this one can be forwarded to the load that follows.
            Some(mask) if request.access.space == Space::Shared => {
                let old = self.w.load(run.ty, pointer, 1);
                let blended = self.w.select(&mask, run, &old);
                self.w.line(format_args!("store volatile {blended}, {pointer}, align 1"));
            }
            Some(mask) => {
                _ = self.w.call(&format!("llvm.masked.store.{}.p0", run.ty.suffix()), None, &[run, pointer, &mask])
            }
        }
    }
}

fn lane_pointer(w: &mut Writer, spread: &Spread, bases: &[Val], lane: usize) -> Val {
    w.offset_by(&bases[lane / spread.group], spread.offsets[lane])
}

/// The `bases` are the pointer that the offsets count from, and the one to them.
fn tabled_pointer(w: &mut Writer, bases: &[Val], lane: usize) -> Val {
    let entry = w.offset_by(&bases[1], 4 * lane as i64);
    let offset = w.load(Type::int(32), &entry, 4);
    let offset = w.resize(&offset, 64);
    w.offset(&bases[0], &offset)
}

fn scalar_type(bytes: u32) -> Type {
    Type { element: Element::Int(8 * bytes.min(4)), lanes: if bytes > 4 { bytes as usize / 4 } else { 0 } }
}

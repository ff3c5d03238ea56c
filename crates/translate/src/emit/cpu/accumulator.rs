//! The wave's [accumulator](crate::ir::Accumulation), which follows the homes in its frame.

use std::mem::offset_of;

use super::homes::Area;
use super::{Cpu, Emitter};
use crate::abi::{Context, Copies, Fetch, Helper};
use crate::emit::writer::{Element, Type, Val};
use crate::ir::{Accumulation, Arrangement, Function, Inst, Op, OuterProducts, Value, Widening};

const CHUNK: usize = OuterProducts::CHUNK_BYTES;

/// What the largest product needs.
pub fn bytes(function: &Function) -> usize {
    function.insts.iter().filter_map(product).map(OuterProducts::sum_bytes).max().unwrap_or(0)
}

pub fn widens(function: &Function) -> bool {
    function.insts.iter().filter_map(product).any(|outer| outer.widenings.is_some())
}

pub fn product(inst: &Inst) -> Option<&OuterProducts> {
    match &inst.op {
        Op::Accumulator(step) if let Accumulation::Add(outer) = &**step => Some(outer),
        _ => None,
    }
}

/// The rows and chunks whose sums stay in registers together. Eight registers keep a core busy, and with few terms
/// more are slower: the next tile cannot start until most of them are stored.
fn tile_of(outer: &OuterProducts, cpu: Cpu) -> (usize, usize) {
    let band = OuterProducts::BAND;
    let larger: &[_] = if cpu == Cpu::Avx512 { &[(band, 2), (2 * band, 1)] } else { &[] };
    let fits = |&(rows, chunks): &(usize, usize)| {
        OuterProducts::repeat(&outer.rows, rows) && OuterProducts::repeat(&outer.chunks, chunks)
    };
    larger.iter().copied().find(fits).unwrap_or((band, 1))
}

impl Emitter<'_> {
    pub fn accumulate(&mut self, value: Value, step: &Accumulation) {
        let (function, args) = (self.function, &self.function[value].args);
        let sums = self.address_in(Area::Frame, self.outline.homes.frame_bytes);
        match step {
            Accumulation::Fill(arrangement) if args.iter().all(|&sum| function.constant(sum) == Some(0)) => {
                let bytes = Type::int(64).constant((arrangement.places.len() * arrangement.number.bytes()) as i64);
                let [zero, is_volatile] = [8, 1].map(|bits| Type::int(bits).constant(0));
                self.w.call("llvm.memset.p0.i64", None, &[&sums, &zero, &bytes, &is_volatile]);
            }
            Accumulation::Fill(arrangement) => {
                for (index, &sum) in args.iter().enumerate() {
                    let vector = self.integer_vector(sum);
                    self.stage(&vector, offset_of!(Context, matrix) + index * vector.ty.bytes());
                }
                self.rearrange(Helper::FillAccumulator, arrangement, &sums);
            }
            Accumulation::Read(arrangement) => {
                self.rearrange(Helper::ReadAccumulator, arrangement, &sums);
                for &part in self.outline.parts_of(value) {
                    let ty = self.type_of(part);
                    let staged = self.field(offset_of!(Context, matrix) + self.first_word(part) * ty.bytes());
                    let sum = self.w.load(ty, &staged, 64);
                    self.define(part, sum);
                }
            }
            Accumulation::Add(outer) => {
                let mut bases = [args[0], args[1]].map(|base| self.shared_source(base));
                for (side, widening) in outer.widenings.iter().flatten().enumerate() {
                    bases[side] = self.widen(widening, side, &bases[side]);
                }
                self.add_products(outer, &sums, &bases);
            }
        }
    }

    fn rearrange(&mut self, helper: fn(u8) -> Helper, arrangement: &Arrangement, sums: &Val) {
        let Arrangement { number, places } = arrangement;
        self.stage(sums, offset_of!(Context, accumulator));
        let table = Type::int(16).list(places.iter().map(|&place| place.into()));
        self.call_with_table(helper(number.bytes() as u8), &table, places.len());
    }

    /// Gives the copy of the columns' factors (0) or the rows' (1). Waves that read the same words share it.
    fn widen(&mut self, Widening { factor, words, by_wave }: &Widening, side: usize, base: &Val) -> Val {
        let mut distinct = Vec::new();
        for offsets in by_wave {
            distinct.extend((!distinct.contains(&offsets)).then_some(offsets));
        }
        let kinds = by_wave.iter().map(|own| distinct.iter().take_while(|&&offsets| offsets != own).count() as i64);
        let kind = self.look_up(Type::int(64), &kinds.collect::<Vec<_>>(), &Type::int(64).named("%wave64"));
        let slot = self.w.with_constant("urem", &kind, Copies::COUNT as i64 / 2);
        let slot = self.w.with_constant("add", &slot, (side * Copies::COUNT / 2) as i64);
        let tables = self.constant_table(&Type::int(32).list(distinct.iter().copied().flatten().map(|&at| at.into())));
        let earlier = self.w.with_constant("mul", &kind, 4 * by_wave[0].len() as i64);
        let offsets = self.w.offset(&tables, &earlier);

        let fetch = offset_of!(Context, matrix_fetches);
        self.stage(base, fetch + offset_of!(Fetch, base));
        self.stage(&offsets, fetch + offset_of!(Fetch, offsets));
        let blocks = Type::int(32).constant((by_wave[0].len() / Widening::LANES) as i64);
        let args = [&Type::POINTER.named("%context"), &slot, &blocks];
        self.w.call_for(&Helper::Widen(*factor, *words as u8).symbol(), Type::POINTER, &args)
    }

    /// Once shared memory has changed, or if other code may have changed it.
    pub fn forget_copies(&mut self) {
        if self.outline.widens {
            self.stage(&Type::int(32).constant(0), offset_of!(Context, copies) + offset_of!(Copies, are_current));
        }
    }

    /// A loop over the tiles, in the order of their sums.
    fn add_products(&mut self, outer: &OuterProducts, sums: &Val, bases: &[Val; 2]) {
        let (rows, chunks) = tile_of(outer, self.outline.cpu);
        let mut starts = Vec::new();
        for chunk in (0..outer.chunks.len()).step_by(chunks) {
            for row in (0..outer.rows.len()).step_by(rows) {
                let first_sum = (chunk * outer.rows.len() + row) * CHUNK;
                starts.extend([first_sum as i32, outer.chunks[chunk], outer.rows[row]].map(i64::from));
            }
        }
        let (before, name, end) = (self.w.label.clone(), self.w.fresh("tile"), starts.len());
        let starts = self.constant_table(&Type::int(64).list(starts));
        self.w.line(format_args!("br label %{name}"));
        self.w.start_block(&name);
        let index = self.w.define(Type::int(64), format_args!("phi i64 [0, %{before}], [%{name}.next, %{name}]"));
        let entry = self.w.define(Type::POINTER, format_args!("getelementptr i64, {starts}, {index}"));
        let pointers = [(0, sums), (8, &bases[0]), (16, &bases[1])].map(|(field, base)| {
            let field = self.w.offset_by(&entry, field);
            let offset = self.w.load(Type::int(64), &field, 8);
            let pointer = self.w.offset(base, &offset);
            // Or LLVM would add the offset again in each load.
            self.w.define(Type::POINTER, format_args!(r#"call ptr asm "", "=r,0"({pointer})"#))
        });
        self.add_to_tile(outer, (rows, chunks), pointers);
        self.w.line(format_args!("%{name}.next = add {index}, 3"));
        let more = self.w.define(Type::int(1), format_args!("icmp ne i64 %{name}.next, {end}"));
        self.w.line(format_args!("br {more}, label %{name}, label %{name}.after"));
        self.w.start_block(&format!("{name}.after"));
        self.made.clear();
    }

    /// The pointers are to its first sum, and to that sum's first factors.
    fn add_to_tile(&mut self, outer: &OuterProducts, (rows, chunks): (usize, usize), [first, across, down]: [Val; 3]) {
        let w = &mut self.w;
        let element = Type::of(outer.number.width()).with(Element::Float(outer.number.width().bits()));
        let vector = element.times(CHUNK / element.bytes());
        let members = (0..rows).flat_map(|row| (0..chunks).map(move |chunk| (row, chunk)));
        let homes: Vec<_> = members
            .map(|(row, chunk)| w.offset_by(&first, ((chunk * outer.rows.len() + row) * CHUNK) as i64))
            .collect();
        let mut sums: Vec<_> = homes.iter().map(|home| w.load(vector, home, CHUNK)).collect();
        for &[to_columns, to_rows] in &outer.terms {
            let mut columns = Vec::new();
            for offset in &outer.chunks[..chunks] {
                let pointer = w.offset_by(&across, (offset - outer.chunks[0] + to_columns).into());
                columns.push(w.load(vector, &pointer, 1));
            }
            for (offset, sums) in outer.rows.iter().zip(sums.chunks_mut(chunks)) {
                let pointer = w.offset_by(&down, (offset - outer.rows[0] + to_rows).into());
                let factor = w.load(element, &pointer, 1);
                let factor = w.splat(&factor, vector.lanes);
                for (sum, column) in sums.iter_mut().zip(&columns) {
                    *sum = w.intrinsic("fma", &[column, &factor, sum]);
                }
            }
        }
        for (sum, home) in sums.iter().zip(&homes) {
            w.store(sum, home, CHUNK);
        }
    }
}

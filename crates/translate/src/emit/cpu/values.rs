//! Gets each value in the form that its use needs, from wherever it is kept.

use std::rc::Rc;

use super::homes::{Area, Home};
use super::{Cpu, Emitter, spreads};
use crate::abi::Context;
use crate::emit::writer::{Element, Type, Val};
use crate::ir::{Input, Op, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    /// As [`Emitter::type_of`] says, though perhaps as floats.
    Own,
    /// With an element for each lane, also if it is uniform or a mask.
    Vector,
    /// A loaded value of 16 bits, before it is widened. Halves are converted from that.
    Short,
}

impl Emitter<'_> {
    pub fn type_of(&self, value: Value) -> Type {
        self.outline.type_of(value, self.lanes)
    }

    /// A scalar sum would otherwise move between integer and float registers on every turn.
    pub fn type_of_phi(&self, phi: Value) -> Type {
        let (function, ty) = (self.function, self.type_of(phi));
        let is_float = |&arg: &Value| {
            let new = if function[arg].op == Op::Merge { function[arg].args[1] } else { arg };
            matches!(function[new].op, Op::FAdd | Op::FSub | Op::FMul | Op::Fma | Op::FMin | Op::FMax)
        };
        if ty.lanes <= 1 && function[phi].args.iter().any(is_float) { ty.with(Element::Float(ty.bits())) } else { ty }
    }

    pub fn mask_type(&self) -> Type {
        Type::int(self.lanes as u32)
    }

    /// The home of a value that is always there. Within a region, its own values are not there yet.
    pub fn resident(&self, value: Value) -> Option<Home> {
        self.outline.homes.resident(value).filter(|_| self.slicing.is_none())
    }

    pub fn address_in(&mut self, area: Area, offset: usize) -> Val {
        let start = Type::POINTER.named(if area == Area::Frame { "%frame" } else { "%stack" });
        self.w.offset_by(&start, offset as i64)
    }

    /// The address of a value's variable or else its slot, and its alignment.
    pub fn place(&mut self, value: Value, variable: bool) -> (Val, usize) {
        let Home { area, offset, .. } = self.outline.homes.of[&value];
        let pointer = match variable {
            true => Type::POINTER.named(format_args!("%home{}", value.0)),
            false => self.address_in(area, offset),
        };
        (pointer, self.type_of(value).bytes().min(64))
    }

    pub fn store_at_home(&mut self, value: Value, contents: &Val) {
        let ((pointer, align), bits) =
            (self.place(value, self.outline.homes.of[&value].is_variable), self.w.int(contents));
        self.w.store(&bits, &pointer, align);
    }

    /// Where a value is as a vector: at home, or else on the stack at `spare`.
    pub fn in_memory(&mut self, value: Value, spare: &mut usize) -> Home {
        if self.is_at_home(value) { self.outline.homes.of[&value] } else { self.copy_to_stack(value, spare) }
    }

    /// Whether a value is a vector in its home.
    pub fn is_at_home(&self, value: Value) -> bool {
        let is_vector = self.outline.varying[value.index()] && !self.is_mask(value);
        is_vector && !self.sources.contains_key(&value) && self.outline.homes.resident(value).is_some()
    }

    pub fn copy_to_stack(&mut self, value: Value, spare: &mut usize) -> Home {
        let (vector, pointer) = (self.integer_vector(value), self.address_in(Area::Stack, *spare));
        self.w.store(&vector, &pointer, 64);
        let offset = std::mem::replace(spare, *spare + vector.ty.bytes());
        Home { area: Area::Stack, offset, is_variable: false }
    }

    fn has_home(&self, value: Value) -> bool {
        self.slicing.is_none() && self.outline.homes.of.contains_key(&value)
    }

    /// A mask may come as a vector, and a per-lane value as a scalar.
    pub fn define(&mut self, value: Value, mut result: Val) {
        if self.is_mask(value) && result.ty.lanes > 0 {
            self.made.insert((value, Form::Vector), result.clone());
            result = self.w.bitcast(&result, self.mask_type());
        }
        let result = self.w.splat(&result, self.type_of(value).lanes);
        if self.has_home(value) {
            self.store_at_home(value, &result);
            self.made.insert((value, Form::Own), result.clone());
        }
        self.defined[value.index()] = Some(result);
    }

    pub fn get(&mut self, value: Value) -> Val {
        if let Some(made) = self.made.get(&(value, Form::Own)) {
            return made.clone();
        }
        let (inst, ty) = (&self.function[value], self.type_of(value));
        let made = match &inst.op {
            Op::Const(bits) => return ty.constant(*bits as i64),
            _ if let Some(slice) = self.input_slice(value) => slice,
            Op::LaneConstant(lanes) => ty.list(lanes.iter().map(|&lane| lane as i64)),
            Op::Input(input) => self.input(*input, ty),
            Op::WaveConstant(waves) => {
                let stored = Type::int(ty.bits().max(8));
                let entries: Vec<_> = waves.iter().map(|&entry| stored.constant(entry as i64).to_string()).collect();
                let table = format!(
                    "@waves{} = private constant [{} x {stored}] [{}]",
                    value.0,
                    waves.len(),
                    entries.join(", ")
                );
                self.w.declarations.insert(table);
                let entry = self
                    .w
                    .define(Type::POINTER, format_args!("getelementptr {stored}, ptr @waves{}, i64 %wave64", value.0));
                let entry = self.w.load(stored, &entry, 1);
                self.w.resize(&entry, ty.bits())
            }
            Op::Spread(spread) => {
                let args: Vec<_> = inst.args.iter().map(|&arg| self.integer(arg)).collect();
                if self.lanes == 1 {
                    self.spread_in_lane(spread, &args)
                } else {
                    spreads::whole(&mut self.w, spread, &args)
                }
            }
            Op::TestedRoom => self.get(inst.args[1]),
            Op::Tabled(table) => {
                let (base, own) = (self.integer_vector(inst.args[0]), self.own_entries(table));
                let offsets = self.w.load(ty, &own, 4);
                self.w.binary("add", &base, &offsets)
            }
            Op::Indexed { scale } => {
                let (base, index) = (self.integer(inst.args[0]), self.integer(inst.args[1]));
                let (base, index) = (self.w.splat(&base, ty.lanes), self.w.resize(&index, 64));
                let offset = self.w.with_constant("mul", &index, (*scale).into());
                self.w.binary("add", &base, &offset)
            }
            _ if self.sources.contains_key(&value) => self.read_late(value),
            _ if self.has_home(value) => {
                let (pointer, align) = self.place(value, self.outline.homes.of[&value].is_variable);
                self.w.load(ty, &pointer, align)
            }
            _ => return self.defined[value.index()].clone().expect("a value is emitted before its uses"),
        };
        self.made.insert((value, Form::Own), made.clone());
        made
    }

    /// Points to the running wave's entries in a table that has a word for each thread, or for each lane.
    pub fn own_entries(&mut self, table: &Rc<[u32]>) -> Val {
        let (count, lanes) = (self.tables.len(), self.function.wave_size as usize);
        let number = *self.tables.entry(table.clone()).or_insert(count);
        if number == count {
            let entries = Type::int(32).list(table.iter().map(|&entry| entry.into()));
            self.w.declarations.insert(format!("@table{number} = private constant {entries}, align 64"));
        }
        let wave = if table.len() == lanes { "0" } else { "%wave64" };
        self.w.define(Type::POINTER, format_args!("getelementptr [{lanes} x i32], ptr @table{number}, i64 {wave}"))
    }

    pub fn integer(&mut self, value: Value) -> Val {
        let own = self.get(value);
        self.w.int(&own)
    }

    pub fn pointer(&mut self, address: Value) -> Val {
        let address = self.integer(address);
        self.w.cast("inttoptr", &address, Element::Pointer)
    }

    pub fn vector(&mut self, value: Value) -> Val {
        if let Some(made) = self.made.get(&(value, Form::Vector)) {
            return made.clone();
        }
        let own = self.get(value);
        let vector = if self.is_mask(value) { self.bits_to_lanes(&own) } else { self.w.splat(&own, self.lanes) };
        self.made.insert((value, Form::Vector), vector.clone());
        vector
    }

    /// Without mask registers, LLVM packs a vector of bits that crosses a branch, or even takes it apart.
    pub fn forget_vectors_of_bits(&mut self) {
        if self.outline.cpu != Cpu::Avx512 {
            self.made.retain(|_, made| made.ty.lanes == 0 || made.ty.bits() > 1);
        }
    }

    pub fn integer_vector(&mut self, value: Value) -> Val {
        let vector = self.vector(value);
        self.w.int(&vector)
    }

    fn bits_to_lanes(&mut self, bits: &Val) -> Val {
        if self.outline.cpu == Cpu::Avx512 {
            return self.w.bitcast(bits, Type::int(1).times(self.lanes));
        }
        // Without mask registers, LLVM does better from a comparison of words than from a vector of bits.
        // The comparison comes last, since that is all that LLVM makes again in each block that uses it.
        let words = (0..self.lanes as i64).step_by(32).map(|first| {
            let word = self.w.with_constant("lshr", bits, first);
            let word = self.w.resize(&word, 32);
            self.w.splat(&word, self.lanes.min(32))
        });
        let words: Vec<_> = words.collect();
        let (words, each_bit) =
            (self.w.concat(&words), Type::int(32).list((0..self.lanes).map(|lane| 1 << (lane % 32))));
        let own_bit = self.w.binary("and", &words, &each_bit);
        self.w.compare("icmp eq", &own_bit, &each_bit)
    }

    /// A mask, or a uniform condition, with a bit for each lane.
    pub fn mask_bits(&mut self, mask: Value) -> Val {
        let own = self.get(mask);
        self.w.cast("sext", &own, self.mask_type().element)
    }

    /// `value` in exactly the type of `model`.
    pub fn like(&mut self, value: Value, model: Value) -> Val {
        match self.outline.varying[model.index()] {
            true if self.is_mask(model) => self.mask_bits(value),
            true => self.integer_vector(value),
            false => self.integer(value),
        }
    }

    fn input(&mut self, input: Input, ty: Type) -> Val {
        match input {
            Input::Wave => ty.named("%wave"),
            Input::Argument(offset) | Input::ArgumentPair(offset) => {
                let pointer = self.w.offset_by(&Type::POINTER.named("%arguments"), offset.into());
                self.w.define(ty, format_args!("load {ty}, {pointer}, align 4, !invariant.load !{{}}"))
            }
            _ => self.fixed_field(Context::offset_of(input), ty),
        }
    }

    /// A field of the context that does not change while the function runs.
    pub fn fixed_field(&mut self, offset: usize, ty: Type) -> Val {
        let pointer = self.field(offset);
        self.w.define(ty, format_args!("load {ty}, {pointer}, !invariant.load !{{}}"))
    }
}

//! Emits a [region](super::regions) as a loop over the slices of a wave.
//!
//! Inside it the emitter works as if the wave had only a slice's lanes. Vectors come and go through their homes, and
//! masks are cut from, and gathered into, their integers.

use rustc_hash::FxHashMap;

use super::Emitter;
use super::regions::Region;
use crate::emit::writer::{Type, Val};
use crate::ir::Value;

pub struct Slicing<'a> {
    region: &'a Region,
    /// The loop's label, from which its other names derive.
    name: String,
    /// For each input a scalar, the whole mask, or a pointer to the whole vector.
    inputs: FxHashMap<Value, Val>,
}

impl Slicing<'_> {
    fn first_lane(&self) -> Val {
        Type::int(64).named(format_args!("%{}.lane", self.name))
    }
}

impl<'a> Emitter<'a> {
    pub fn run(&mut self, run: &'a Region) {
        self.start_slices(run);
        let mut outputs = run.outputs.iter().peekable();
        for value in &run.values {
            self.instruction(*value);
            if outputs.next_if_eq(&value).is_some() {
                self.deliver_slice(*value, *value);
            }
        }
        self.end_slices();
    }

    pub fn start_slices(&mut self, region: &'a Region) {
        let mut spare = self.outline.homes.stack_bytes;
        let inputs = region.inputs.iter().map(|&input| (input, self.offer(input, &mut spare))).collect();
        self.stack_bytes = self.stack_bytes.max(spare);
        let (before, name, mask) = (self.w.label.clone(), self.w.fresh("slice"), self.mask_type());
        self.w.line(format_args!("br label %{name}"));
        self.w.start_block(&name);
        self.w.line(format_args!("%{name}.lane = phi i64 [0, %{before}], [%{name}.next, %{name}.end]"));
        for Value(id) in self.masks_among(&region.outputs) {
            self.w.line(format_args!("%bits{id} = phi {mask} [0, %{before}], [%bits{id}.next, %{name}.end]"));
        }
        (self.lanes, self.slicing) = (region.lanes, Some(Slicing { region, name, inputs }));
        self.made.clear();
    }

    /// An input in the form that slices are taken from. A vector that has no home is put on the stack at `spare`.
    fn offer(&mut self, input: Value, spare: &mut usize) -> Val {
        if self.type_of(input).lanes == 0 {
            return self.get(input);
        }
        if self.outline.is_reread(input) {
            return self.sources[&input][0].clone();
        }
        let home = self.in_memory(input, spare);
        self.address_in(home.area, home.offset)
    }

    /// For the rest of the region, if the mask comes from outside it.
    pub fn assume_on(&mut self, mask: Value) {
        if let Some(whole) = self.slicing.as_mut().and_then(|slicing| slicing.inputs.get_mut(&mask)) {
            *whole = whole.ty.constant(-1);
        }
    }

    /// The current slice of a value from outside the region.
    pub fn input_slice(&mut self, value: Value) -> Option<Val> {
        let whole = self.slicing.as_ref()?.inputs.get(&value)?.clone();
        Some(match self.outline.varying[value.index()] {
            true if self.is_mask(value) => self.slice_of_mask(&whole),
            true if self.outline.is_reread(value) => self.reread(value, &whole, &self.first_lane()),
            true => {
                let (ty, pointer) = (self.type_of(value), self.slice_address(value, &whole));
                self.w.load(ty, &pointer, ty.bytes().min(64))
            }
            false => whole,
        })
    }

    /// Of a bit for each lane of the wave, those of the lanes that are being emitted.
    pub fn slice_of_mask(&mut self, whole: &Val) -> Val {
        let Some(lane) = self.slicing.as_ref().map(Slicing::first_lane) else { return whole.clone() };
        let lane = self.w.resize(&lane, whole.ty.bits());
        let bits = self.w.binary("lshr", whole, &lane);
        self.w.resize(&bits, self.lanes as u32)
    }

    /// Of the current slice.
    pub fn first_lane(&self) -> Val {
        self.slicing.as_ref().expect("in a region").first_lane()
    }

    fn slice_address(&mut self, value: Value, whole: &Val) -> Val {
        let (element, lane) = (self.type_of(value).times(0), self.first_lane());
        self.w.define(Type::POINTER, format_args!("getelementptr {element}, {whole}, {lane}"))
    }

    /// Puts the current slice of `contents` in an output's home, unless it is a mask.
    pub fn deliver_slice(&mut self, output: Value, contents: Value) {
        if let Some(home) = self.outline.homes.resident(output).filter(|_| !self.is_mask(output)) {
            let (slice, whole) = (self.integer_vector(contents), self.address_in(home.area, home.offset));
            let pointer = self.slice_address(output, &whole);
            self.w.store(&slice, &pointer, slice.ty.bytes().min(64));
        }
    }

    pub fn end_slices(&mut self) {
        let slicing = self.slicing.as_ref().expect("in a region");
        let (region, name, lane) = (slicing.region, slicing.name.clone(), slicing.first_lane());
        let (wave, masks) = (self.function.wave_size, self.masks_among(&region.outputs));
        for &mask in &masks {
            let bits = self.mask_bits(mask);
            let (bits, lane) = (self.w.resize(&bits, wave), self.w.resize(&lane, wave));
            let placed = self.w.binary("shl", &bits, &lane);
            self.w.line(format_args!("%bits{0}.next = or {placed}, %bits{0}", mask.0));
        }
        self.w.line(format_args!("br label %{name}.end"));
        self.w.start_block(&format!("{name}.end"));
        // Wrapping hides the counter from LLVM's strength reduction, which is slow where it has many uses.
        let next = self.w.with_constant("add", &lane, region.lanes as i64);
        self.w.line(format_args!("%{name}.next = and {next}, {}", wave - 1));
        let more = self.w.define(Type::int(1), format_args!("icmp ne i64 %{name}.next, 0"));
        self.w.line(format_args!("br {more}, label %{name}, label %{name}.after"));
        self.w.start_block(&format!("{name}.after"));
        (self.lanes, self.slicing) = (wave as usize, None);
        self.made.clear();
        for mask in masks {
            self.define(mask, self.mask_type().named(format_args!("%bits{}.next", mask.0)));
        }
    }

    fn masks_among(&self, values: &[Value]) -> Vec<Value> {
        values.iter().copied().filter(|&value| self.is_mask(value)).collect()
    }
}

//! Loads, stores and atomics: what they move, and the global, flat and scratch ways to address it.

use super::types::Ty;
use super::{Lifter, Result, operand, operands, unknown, unknown_form, wrong_size};
use crate::decode::{Instruction, Kind, Operand, Register};
use crate::family::Family;
use crate::ir::{Access, Atomic, Fence, Op, Space, Value, Width};

/// Where the lanes of `mask` find their data. Active lanes that no place takes read 0 and write nothing.
#[derive(Clone, Copy)]
pub struct Place {
    pub space: Space,
    pub mask: Value,
    pub address: Value,
    /// How many words each lane may touch, if an access can be cut short.
    pub room: Option<Value>,
}

impl Place {
    fn access(&self, bytes: u8, coherent: bool) -> Access {
        Access { space: self.space, bytes, coherent, has_room: self.room.is_some() }
    }
}

/// What a load or store moves, from the part of its mnemonic after the verb.
#[derive(Clone, Copy)]
pub struct Data {
    pub bytes: u8,
    signed: bool,
    /// The half of the register that it uses, if only one: `true` for the high.
    half: Option<bool>,
}

impl Data {
    pub fn parse(suffixes: &str) -> Result<Self> {
        let mut data = Self { bytes: 0, signed: false, half: None };
        for suffix in suffixes.split('_') {
            match (suffix, suffix.get(1..).and_then(|bits| bits.parse::<u32>().ok())) {
                ("d16" | "hi", _) => data.half = Some(suffix == "hi"),
                (_, Some(bits @ (8 | 16 | 32 | 64 | 96 | 128 | 256 | 512))) if suffix.starts_with(['b', 'u', 'i']) => {
                    (data.bytes, data.signed) = ((bits / 8) as u8, suffix.starts_with('i'));
                }
                _ => return unknown(),
            }
        }
        if data.bytes == 0 { unknown() } else { Ok(data) }
    }

    pub fn words(self) -> usize {
        usize::from(self.bytes).div_ceil(4)
    }
}

/// The operation and size of an atomic, from the part of its mnemonic after `atomic_` or `ds_`.
pub fn parse_atomic(name: &str) -> Result<(Atomic, u8)> {
    let (name, doubled) = name.strip_suffix("_x2").map_or((name, false), |name| (name, true));
    let (stem, ty) = Ty::split(name).map_or((name, Ty::U32), |(stem, ty, _)| (stem, ty));
    let atomic = match (stem, ty.is_float(), ty.is_signed()) {
        ("swap" | "storexchg", ..) => Atomic::Swap,
        ("cmpswap" | "cmpst" | "cmpstore", false, _) => Atomic::CompareSwap,
        ("pk_add", ..) => return Ok((if ty == Ty::F16 { Atomic::AddHalves } else { Atomic::AddBfloats }, 4)),
        ("add", true, _) => Atomic::FAdd,
        ("min", true, _) | ("fmin", ..) => Atomic::FMin,
        ("max", true, _) | ("fmax", ..) => Atomic::FMax,
        ("add", ..) => Atomic::Add,
        ("sub", ..) => Atomic::Sub,
        ("csub" | "sub_clamp", ..) => Atomic::SubClamp,
        ("cond_sub", ..) => Atomic::SubIfEnough,
        ("smin", ..) | ("min", _, true) => Atomic::SMin,
        ("smax", ..) | ("max", _, true) => Atomic::SMax,
        ("umin" | "min", ..) => Atomic::UMin,
        ("umax" | "max", ..) => Atomic::UMax,
        ("and", ..) => Atomic::And,
        ("or", ..) => Atomic::Or,
        ("xor", ..) => Atomic::Xor,
        ("inc", ..) => Atomic::Increment,
        ("dec", ..) => Atomic::Decrement,
        _ => return unknown(),
    };
    Ok((atomic, if doubled || ty.bits == 64 { 8 } else { 4 }))
}

impl Lifter<'_> {
    pub fn memory(&mut self, inst: &Instruction, unit: &str, name: &str) -> Result {
        if let Some(fence) = self.cache_control(inst, name) {
            self.b.effect(Op::Fence(fence), &[]);
            return Ok(());
        }
        let (verb, rest) = name.split_once('_').unwrap_or_default();
        match rest {
            "addtid_b32" => return self.by_lane_number(inst, verb),
            "block" => return self.block(inst, unit, verb),
            "tr_b64" | "tr_b128" => return self.load_transposed(inst, unit, Data::parse(&rest[3..])?),
            _ => {}
        }
        let (to_shared, rest) = rest.strip_prefix("lds_").map_or((inst.has("lds"), rest), |rest| (true, rest));
        let returns = match verb {
            "load" => !to_shared,
            "store" if !to_shared => false,
            "atomic" => {
                inst.has("glc") || inst.has("sc0") || inst.modifier("th").is_some_and(|hint| hint.contains("RETURN"))
            }
            _ => return unknown(),
        };
        let bytes = if verb == "atomic" { parse_atomic(rest)?.1 } else { Data::parse(rest)?.bytes };
        let (places, data) = if unit == "buffer" {
            (self.buffer_places(inst, usize::from(!to_shared), bytes)?, inst.operands.first())
        } else {
            let at = usize::from(returns);
            let has_data = usize::from(verb != "load");
            let base = inst.operands.get(at + 1 + has_data);
            (vec![self.flat_place(inst, unit, operand(inst, at)?, base)?], inst.operands.get(at + 1))
        };
        let data = || data.map_or_else(unknown_form, Ok);
        match verb {
            "store" => self.store(inst, &places, Data::parse(rest)?, data()?),
            "load" if to_shared => self.load_to_shared(inst, &places, Data::parse(rest)?),
            "load" => {
                let words = self.load(inst, &places, Data::parse(rest)?);
                self.write_loaded(operand(inst, 0)?, Data::parse(rest)?, &words)
            }
            _ => {
                let old = self.atomic(&places, parse_atomic(rest)?, &self.read_words(data()?)?)?;
                if returns { self.write(operand(inst, 0)?, old) } else { Ok(()) }
            }
        }
    }

    /// A word for each lane, from a scalar address on.
    fn by_lane_number(&mut self, inst: &Instruction, verb: &str) -> Result {
        let (b, [register, base], data) = (self.b, operands(inst)?, Data::parse("b32")?);
        let start = b.add(self.read(base, Ty::U64)?, inst.number("offset").unwrap_or(0));
        let address = b.add(start, b.zero_extend(b.per_lane(|lane| 4 * lane)));
        let places = [Place { space: Space::Global, mask: self.exec, address, room: None }];
        if verb == "store" {
            self.store(inst, &places, data, register)
        } else {
            self.write_loaded(register, data, &self.load(inst, &places, data))
        }
    }

    /// Those of 32 registers that M0 names.
    fn block(&mut self, inst: &Instruction, unit: &str, verb: &str) -> Result {
        let (b, [first, second, base], data) = (self.b, operands(inst)?, Data::parse("b32")?);
        let (registers, lanes) = if verb == "store" { (second, first) } else { (first, second) };
        let start = self.flat_place(inst, unit, lanes, Some(base))?;
        let Some(first) = registers.first() else { return unknown_form() };
        for index in 0..registers.count() {
            let mask = b.merge(self.exec, b.ne(b.and(self.get(Register::M0), 1 << index), 0), 0);
            let places = [Place { mask, address: b.add(start.address, 4 * index as i64), ..start }];
            if verb == "store" {
                self.store(inst, &places, data, &Operand::registers(first.plus(index), 1))?;
            } else {
                self.set_masked(first.plus(index), self.load(inst, &places, data)[0], mask);
            }
        }
        Ok(())
    }

    fn cache_control(&self, inst: &Instruction, name: &str) -> Option<Fence> {
        match name {
            "gl0_inv" => Some(Fence::Workgroup),
            "inv" | "wb" | "wbinv" | "wbl2" if self.family >= Family::Gfx942 && !self.is_coherent(inst) => {
                Some(Fence::Workgroup)
            }
            "gl1_inv" | "wbinvl1" | "wbinvl1_vol" | "invl2" | "wbl2" | "inv" | "wb" | "wbinv" => {
                let is_narrower = self.has_device_fences && self.stays_on_device(inst, name);
                Some(if is_narrower { Fence::Device } else { Fence::System })
            }
            _ => None,
        }
    }

    /// Whether a fence of the system's scope would look different. On other families it would not.
    fn stays_on_device(&self, inst: &Instruction, name: &str) -> bool {
        match self.family {
            Family::Gfx90a => name.starts_with("wbinvl1"),
            Family::Gfx942 | Family::Gfx950 => inst.has("sc1") && !inst.has("sc0"),
            Family::Gfx12 => inst.modifier("scope") == Some("SCOPE_DEV"),
            _ => false,
        }
    }

    /// Whether the cache bits reach past the workgroup. With `slc`, the older ones mean only "streaming".
    pub fn is_coherent(&self, inst: &Instruction) -> bool {
        let far = matches!(inst.modifier("scope"), Some("SCOPE_DEV" | "SCOPE_SYS"));
        far || inst.has("sc1") || (inst.has("glc") || inst.has("dlc")) && !inst.has("slc")
    }

    pub fn flat_place(&self, inst: &Instruction, unit: &str, lanes: &Operand, base: Option<&Operand>) -> Result<Place> {
        let b = self.b;
        let base = base.filter(|base| base.kind != Kind::Null);
        let (space, address) = match (unit, base) {
            ("scratch", _) => (
                Space::Private,
                b.add(self.read(lanes, Ty::U32)?, base.map_or(Ok(b.word(0)), |base| self.read(base, Ty::U32))?),
            ),
            ("flat", None) => (Space::Flat, self.read(lanes, Ty::U64)?),
            ("global", None) => (Space::Global, self.read(lanes, Ty::U64)?),
            ("global", Some(base)) => {
                (Space::Global, b.add(self.read(base, Ty::U64)?, b.zero_extend(self.read(lanes, Ty::U32)?)))
            }
            _ => return unknown_form(),
        };
        Ok(Place { space, mask: self.exec, address: b.add(address, inst.number("offset").unwrap_or(0)), room: None })
    }

    /// `value` in the lanes of `place`, and `otherwise` in the other active ones.
    fn only_at(&self, place: &Place, value: Value, otherwise: Value) -> Value {
        if place.mask == self.exec { value } else { self.b.merge(place.mask, value, otherwise) }
    }

    pub fn load(&self, inst: &Instruction, places: &[Place], data: Data) -> Vec<Value> {
        let b = self.b;
        let mut words = vec![b.word(0); data.words()];
        for place in places {
            let access = place.access(data.bytes, self.is_coherent(inst));
            let args: Vec<_> = [place.mask, place.address].into_iter().chain(place.room).collect();
            let load = b.make(Op::Load(access), Width::Void, &args);
            words
                .iter_mut()
                .enumerate()
                .for_each(|(index, word)| *word = self.only_at(place, b.part(load, index), *word));
        }
        self.extend(data, words)
    }

    pub fn extend(&self, data: Data, mut words: Vec<Value>) -> Vec<Value> {
        if data.bytes < 4 {
            words[0] = self.b.field(words[0], 0, 8 * u32::from(data.bytes), data.signed);
        }
        words
    }

    pub fn write_loaded(&mut self, to: &Operand, data: Data, words: &[Value]) -> Result {
        let Some(high) = data.half else { return self.write_words(to, words, self.exec) };
        let high = high || matches!(to.kind, Kind::Half { high: true, .. });
        // With ECC on its registers a card writes all of one. Code that may meet ECC never counts on the other half staying.
        let old = if self.kernel.allows_sram_ecc { self.b.word(0) } else { self.read(to, Ty::U32)? };
        self.write(to, self.b.insert_field(old, if high { 16 } else { 0 }, 16, words[0]))
    }

    pub fn store(&self, inst: &Instruction, places: &[Place], data: Data, from: &Operand) -> Result {
        let mut words = self.read_words(from)?;
        if words.len() != data.words() {
            return wrong_size();
        }
        if data.half == Some(true) || matches!(from.kind, Kind::Half { high: true, .. }) {
            words[0] = self.b.lshr(words[0], 16);
        }
        self.store_words(places, data.bytes, self.is_coherent(inst), &words);
        Ok(())
    }

    pub fn store_words(&self, places: &[Place], bytes: u8, coherent: bool, words: &[Value]) {
        for place in places {
            let args: Vec<_> = [place.mask, place.address].iter().chain(words).copied().chain(place.room).collect();
            self.b.effect(Op::Store(place.access(bytes, coherent)), &args);
        }
    }

    /// A load whose data goes to consecutive places of shared memory, from M0 on.
    fn load_to_shared(&self, inst: &Instruction, places: &[Place], data: Data) -> Result {
        let b = self.b;
        let words = self.load(inst, places, data);
        let stride = if words.len() == 1 { 4 } else { 16 };
        let start = b.add(b.and(self.get(Register::M0), 0x3_ffff), inst.number("offset").unwrap_or(0));
        let place = Place {
            space: Space::Shared,
            mask: self.exec,
            address: b.add(start, b.per_lane(|lane| lane * stride)),
            room: None,
        };
        self.store_words(&[place], 4 * words.len() as u8, false, &words);
        Ok(())
    }

    /// `words` are the operand and, for a swap, then the expected value. Gives the old contents.
    pub fn atomic(&self, places: &[Place], (atomic, bytes): (Atomic, u8), words: &[Value]) -> Result<Value> {
        let b = self.b;
        let size = usize::from(bytes / 4);
        if words.len() != size * (1 + usize::from(atomic == Atomic::CompareSwap)) {
            return wrong_size();
        }
        let values = || words.chunks(size).map(|value| if size == 2 { b.pair(value[0], value[1]) } else { value[0] });
        let width = if size == 2 { Width::B64 } else { Width::B32 };
        Ok(places.iter().fold(b.constant(width, 0), |otherwise, place| {
            let access = place.access(bytes, true);
            let args: Vec<_> = [place.mask, place.address].into_iter().chain(values()).collect();
            self.only_at(
                place,
                b.make(Op::Atomic(access, self.with_float_rules(atomic, access)), width, &args),
                otherwise,
            )
        }))
    }

    /// What the manuals' chapters on float atomics say of denormals and signalling NaNs.
    fn with_float_rules(&self, atomic: Atomic, access: Access) -> Atomic {
        let (inputs, outputs) = match (access.space, self.family) {
            (Space::Shared, _) => (self.mode.flushes_inputs(true), self.mode.flushes_outputs(true)),
            (_, Family::Gfx9 | Family::Gfx90a | Family::Gfx11) => (true, false),
            _ => (false, false),
        };
        match atomic {
            Atomic::FAdd if access.bytes == 4 && (inputs || outputs) => Atomic::FAddFlushing { inputs, outputs },
            Atomic::FMin if self.family != Family::Gfx12 => Atomic::FMinSignalling,
            Atomic::FMax if self.family != Family::Gfx12 => Atomic::FMaxSignalling,
            _ => atomic,
        }
    }
}

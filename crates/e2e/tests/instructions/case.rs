//! A few instructions, and what they should do to the registers from `v8` on.

use std::ops::{Index, IndexMut};

use crate::number::Ty;

pub const FIRST_REGISTER: usize = 8;
/// Every pair of edge values, and as many random ones.
pub const SAMPLES: usize = 512;

/// A number within a lane's registers.
#[derive(Clone, Copy)]
pub struct Field {
    pub start: usize,
    pub ty: Ty,
}

pub fn field(register: usize, ty: &str) -> Field {
    Field { start: 32 * register, ty: Ty::of(ty) }
}

impl Field {
    /// The one that many further on, among others like it.
    pub fn nth(self, index: usize) -> Self {
        Self { start: self.start + index * self.ty.bits, ..self }
    }

    pub fn register(self) -> usize {
        self.start / 32
    }
}

/// `count` registers of a file, as the assembler writes them.
pub fn tuple(file: char, first: usize, count: usize) -> String {
    if count == 1 { format!("{file}{first}") } else { format!("{file}[{first}:{}]", first + count - 1) }
}

/// One lane's vector registers, by their numbers.
#[derive(Clone, PartialEq)]
pub struct Lane(pub Vec<u32>);

impl Index<usize> for Lane {
    type Output = u32;

    fn index(&self, register: usize) -> &u32 {
        &self.0[register - FIRST_REGISTER]
    }
}

impl IndexMut<usize> for Lane {
    fn index_mut(&mut self, register: usize) -> &mut u32 {
        &mut self.0[register - FIRST_REGISTER]
    }
}

impl Lane {
    fn window(&self, field: Field) -> u128 {
        (field.register()..(field.start + field.ty.bits).div_ceil(32))
            .rev()
            .fold(0, |all, at| all << 32 | u128::from(self[at]))
    }

    pub fn bits(&self, field: Field) -> u64 {
        (self.window(field) >> (field.start % 32)) as u64 & field.ty.ones()
    }

    pub fn integer(&self, field: Field) -> i128 {
        field.ty.integer(self.bits(field))
    }

    pub fn value(&self, field: Field) -> f64 {
        field.ty.value(self.bits(field))
    }

    pub fn set_bits(&mut self, field: Field, bits: u64) {
        let window = self.window(field) ^ u128::from((self.bits(field) ^ bits) & field.ty.ones()) << (field.start % 32);
        for (index, register) in (field.register()..(field.start + field.ty.bits).div_ceil(32)).enumerate() {
            self[register] = (window >> (32 * index)) as u32;
        }
    }

    pub fn set_value(&mut self, field: Field, value: f64) {
        self.set_bits(field, field.ty.bits_of(value));
    }
}

type OnWave = Box<dyn Fn(&mut [Lane])>;

pub struct Case {
    /// Lines of assembly, separated by `;`. It may also use `v6`, `v7` and the scalar registers from `s16` on.
    pub code: String,
    /// How many registers it reads or writes, and how many of the first of those are checked.
    pub registers: usize,
    pub results: usize,
    /// Whether each sample is a wave of its own, with one lane.
    pub scalar: bool,
    /// These get edge values, the first two in every combination. All other bits are random.
    operands: Vec<Field>,
    prepare: OnWave,
    pub model: OnWave,
    /// Results in which any NaN matches any other, and that may be that many units in the last place off.
    floats: Vec<(Field, u64)>,
}

impl Case {
    pub fn of_wave(code: impl Into<String>, registers: usize, model: impl Fn(&mut [Lane]) + 'static) -> Self {
        let (code, model, prepare) = (code.into(), Box::new(model), Box::new(|_: &mut [Lane]| {}));
        Self {
            code,
            registers,
            results: registers,
            scalar: false,
            operands: Vec::new(),
            prepare,
            model,
            floats: Vec::new(),
        }
    }

    pub fn new(code: impl Into<String>, registers: usize, model: impl Fn(&mut Lane) + 'static) -> Self {
        Self::of_wave(code, registers, move |wave| wave.iter_mut().for_each(&model))
    }

    /// Around `code`, each register is copied to and from the scalar one whose number is 12 higher.
    pub fn in_scalars(code: &str, registers: usize, model: impl Fn(&mut Lane) + 'static) -> Self {
        let each = |line: fn(usize) -> String| (FIRST_REGISTER..).take(registers).map(line).collect::<String>();
        let before = each(|at| format!("v_readfirstlane_b32 s{}, v{at};", at + 12));
        let after = each(|at| format!(";v_mov_b32 v{at}, s{}", at + 12));
        Self { scalar: true, ..Self::new(format!("{before}{code}{after}"), registers, model) }
    }

    pub fn results(self, results: usize) -> Self {
        Self { results, ..self }
    }

    pub fn operands(self, operands: impl IntoIterator<Item = Field>) -> Self {
        Self { operands: operands.into_iter().collect(), ..self }
    }

    /// Changes the inputs, once they are drawn.
    pub fn prepare(self, prepare: impl Fn(&mut Lane) + 'static) -> Self {
        self.prepare_all(move |lanes| lanes.iter_mut().for_each(&prepare))
    }

    pub fn prepare_all(self, prepare: impl Fn(&mut [Lane]) + 'static) -> Self {
        Self { prepare: Box::new(prepare), ..self }
    }

    pub fn floats(self, fields: impl IntoIterator<Item = Field>, tolerance: u64) -> Self {
        let floats = fields.into_iter().filter(|field| field.ty.is_float()).map(|field| (field, tolerance)).collect();
        Self { floats, ..self }
    }

    pub fn inputs(&self) -> Vec<Lane> {
        let mut state = 0x9e37_79b9_7f4a_7c15u64;
        let mut random = move || {
            state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            (state ^ state >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) ^ state >> 32
        };
        let sample = |sample: usize| {
            let mut lane = Lane((0..self.registers).map(|_| random() as u32).collect());
            for (index, &field) in self.operands.iter().enumerate() {
                let edge = [sample, sample / 16].get(index).copied().unwrap_or(random() as usize);
                lane.set_bits(field, if sample < 256 { field.ty.edge(edge) } else { field.ty.random(random()) });
            }
            lane
        };
        let mut lanes: Vec<_> = (0..SAMPLES).map(sample).collect();
        (self.prepare)(&mut lanes);
        lanes
    }

    pub fn accepts(&self, mut expected: Lane, actual: &Lane) -> bool {
        for &(field, tolerance) in &self.floats {
            let rank = |lane: &Lane| {
                (lane.bits(field) & (field.ty.sign_bit() - 1)) as i128 * 1f64.copysign(lane.value(field)) as i128
            };
            let close = match (expected.value(field).is_nan(), actual.value(field).is_nan()) {
                (false, false) => tolerance > 0 && rank(&expected).abs_diff(rank(actual)) <= tolerance.into(),
                (wanted, got) => wanted == got,
            };
            if close {
                expected.set_bits(field, actual.bits(field));
            }
        }
        expected.0[..self.results] == actual.0[..self.results]
    }
}

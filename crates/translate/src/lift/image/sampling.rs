//! From a position between texels to the texels around it, and their blend.

use anygpu_device::image::{AddressMode, Sampler};

use super::coordinates::Coordinates;
use super::{Image, read_field, read_flag};
use crate::decode::Instruction;
use crate::ir::{Builder, Op, Value, Width};
use crate::lift::{Lifter, Result, operand, unknown_form, wrong_size};

/// The hardware rounds a position to this many binary places. AMD's device library relies on that rounding.
const FRACTION_BITS: i64 = 8;
const TEXEL: i64 = 1 << FRACTION_BITS;
/// Further than this from an image, all positions are alike.
const FAR: i64 = 1 << 24;

/// How a sampler treats one axis. All of it is uniform.
#[derive(Clone, Copy)]
struct Axis {
    size: Value,
    mode: Value,
    is_normalised: Value,
    is_linear: Value,
}

/// The two texels along an axis that a position lies between.
struct Neighbours {
    indices: [Value; 2],
    /// False for one that is the border's.
    are_inside: [Value; 2],
    /// The second one's share, out of [`TEXEL`].
    weight: Value,
}

impl Axis {
    fn has_mode(self, b: &Builder, mode: AddressMode) -> Value {
        b.eq(self.mode, mode as i64)
    }

    fn neighbours(self, b: &Builder, coordinate: Value) -> Neighbours {
        let mirrors = self.has_mode(b, AddressMode::Mirror);
        let repeats = b.and(self.is_normalised, b.or(mirrors, self.has_mode(b, AddressMode::Wrap)));
        let [period, frequency] = [2.0, 0.5].map(|number| b.select(mirrors, b.like(coordinate, number), 1.0));
        let in_first_period = b.fsub(coordinate, b.fmul(b.floor(b.fmul(coordinate, frequency)), period));

        let units = b.shl(b.select(self.is_normalised, self.size, 1), FRACTION_BITS);
        let scale = b.make(Op::IntToFloat { signed: true }, Width::B32, &[units]);
        let scaled = b.round_even(b.fmul(b.select(repeats, in_first_period, coordinate), scale));
        let fixed = b.smin(b.smax(b.make(Op::FloatToInt { signed: true }, Width::B32, &[scaled]), -FAR), FAR);
        // A blend measures from the texels' centres.
        let fixed = b.sub(fixed, b.select(self.is_linear, b.like(fixed, TEXEL / 2), 0));
        let first = b.ashr(fixed, FRACTION_BITS);

        let cycle = b.shl(self.size, b.one_if(mirrors));
        let repeated = |index| {
            let wrapped = b.select(b.sge(index, cycle), b.sub(index, cycle), index);
            let wrapped = b.select(b.slt(index, 0), b.add(index, cycle), wrapped);
            b.select(b.sge(wrapped, self.size), b.sub(b.sub(cycle, 1), wrapped), wrapped)
        };
        let indices = [first, b.add(first, 1)].map(|index| b.select(repeats, repeated(index), index));
        let has_border = self.has_mode(b, AddressMode::Border);
        Neighbours {
            indices: indices.map(|index| b.smin(b.smax(index, 0), b.sub(self.size, 1))),
            are_inside: indices.map(|index| b.or(b.not(has_border), b.ult(index, self.size))),
            weight: b.select(self.is_linear, b.and(fixed, TEXEL - 1), 0),
        }
    }
}

/// One component at a position, blended along the first `axes` axes. `indices` gives the texel along the others.
fn blend(
    image: &Image,
    around: &[Neighbours; 3],
    axes: usize,
    mask: Value,
    indices: [Value; 3],
    component: u32,
) -> Value {
    let b = image.b;
    let Some(axis) = axes.checked_sub(1) else { return image.texels.read(image.texel(mask, indices), component) };
    let Neighbours { weight, are_inside, .. } = around[axis];
    let side = |side: usize, mask| {
        let mut indices = indices;
        indices[axis] = around[axis].indices[side];
        blend(image, around, axis, b.merge(mask, are_inside[side], 0), indices, component)
    };
    // A texel that has no share is not read, so that it may hold anything.
    let has_share = b.ne(weight, 0);
    let first = side(0, mask);
    let second = side(1, b.merge(mask, has_share, 0));
    let share = b.fmul(b.make(Op::IntToFloat { signed: true }, Width::B32, &[weight]), 1.0 / TEXEL as f64);
    let mixed = b.fma(second, share, b.fmul(first, b.fsub(b.like(share, 1.0), share)));
    b.select(b.and(has_share, b.ne(first, second)), mixed, first)
}

impl Lifter<'_> {
    pub(super) fn sample(
        &self,
        inst: &Instruction,
        image: &Image,
        coordinates: &Coordinates,
        components: &[u32],
    ) -> Result<Vec<Value>> {
        let b = self.b;
        let sampler = self.sampler(inst)?;
        let is_linear = read_flag(b, &sampler, Sampler::IS_LINEAR);
        let blends_integers = b.and(is_linear, image.texels.are_integers());
        self.refuse_if(self.in_any_lane(blends_integers), inst, "a linear filter on integers that are not normalised");
        let around = self.surroundings(inst, image, coordinates, &sampler, is_linear);
        let indices = [0, 1, 2].map(|axis| around[axis].indices[0]);
        let read = |&component: &u32| blend(image, &around, coordinates.dimensions, self.exec, indices, component);
        Ok(components.iter().map(read).collect())
    }

    /// One component of the four texels that a linear filter would blend.
    pub(super) fn gather(
        &self,
        inst: &Instruction,
        image: &Image,
        coordinates: &Coordinates,
        component: u32,
    ) -> Result<Vec<Value>> {
        let b = self.b;
        if coordinates.dimensions == 1 {
            return unknown_form();
        }
        let [across, down, slice] = self.surroundings(inst, image, coordinates, &self.sampler(inst)?, b.boolean(true));
        let read = |(x, y): (usize, usize)| {
            let mask = b.merge(self.exec, b.and(across.are_inside[x], down.are_inside[y]), 0);
            image.texels.read(image.texel(mask, [across.indices[x], down.indices[y], slice.indices[0]]), component)
        };
        Ok([(0, 1), (1, 1), (1, 0), (0, 0)].map(read).into())
    }

    fn sampler(&self, inst: &Instruction) -> Result<Vec<Value>> {
        let words = self.read_words(operand(inst, 3)?)?;
        if words.len() == 4 { Ok(words) } else { wrong_size() }
    }

    fn surroundings(
        &self,
        inst: &Instruction,
        image: &Image,
        coordinates: &Coordinates,
        sampler: &[Value],
        is_linear: Value,
    ) -> [Neighbours; 3] {
        use AddressMode::*;
        let b = self.b;
        if coordinates.has_layer {
            self.refuse_if(self.in_any_lane(b.eq(image.dimensions, 3)), inst, "layers of an image of three dimensions");
        }
        let is_unnormalised = b.or(read_flag(b, sampler, Sampler::IS_UNNORMALISED), b.boolean(inst.has("unorm")));
        let mut is_unknown = read_flag(b, sampler, Sampler::BORDER_COLOUR);
        let around = [0, 1, 2].map(|index| {
            // Any other coordinate is 0 or a layer, and picks the nearest whole number.
            let is_filtered = b.and(b.boolean(index < coordinates.dimensions), b.ugt(image.dimensions, index as i64));
            let axis = Axis {
                size: image.size[index],
                mode: b.select(is_filtered, read_field(b, sampler, Sampler::ADDRESS_MODES[index]), Clamp as i64),
                is_normalised: b.and_not(is_filtered, is_unnormalised),
                is_linear: b.and(is_filtered, is_linear),
            };
            let modes = [Wrap, Mirror, Clamp, Border].map(|mode| axis.has_mode(b, mode));
            is_unknown = b.or(is_unknown, modes.into_iter().fold(b.boolean(true), |none, is| b.and_not(none, is)));
            let coordinate = coordinates.position[index];
            axis.neighbours(b, b.select(is_filtered, coordinate, b.round_even(coordinate)))
        });
        self.refuse_if(self.in_any_lane(is_unknown), inst, "a sampler with an address mode or a border that HSA lacks");
        around
    }
}

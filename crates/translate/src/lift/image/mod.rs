//! Images and formatted buffers, written out as plain loads, stores and arithmetic.
//!
//! A descriptor is known only at run time, so every format and mode is written out, and uniform conditions choose.
//! [`anygpu_device::image`] has the descriptors' layouts.

mod coordinates;
mod formatted;
mod sampling;
mod texel;

use anygpu_device::image::{Field, SIGNATURE, field};

use coordinates::Coordinates;
use texel::{Texel, Texels};

use super::{Lifter, Result, operand, unknown, unknown_form, wrong_size};
use crate::decode::{Instruction, Operand};
use crate::ir::{Builder, StopKind, Value};

/// What an image's descriptor says. All of it is uniform.
struct Image<'a> {
    b: &'a Builder,
    address: Value,
    pitch: Value,
    /// Texels, rows and slices.
    size: [Value; 3],
    /// Not counting layers.
    dimensions: Value,
    is_layered: Value,
    texels: Texels<'a>,
}

fn read_field(b: &Builder, words: &[Value], Field { word, start, bits }: Field) -> Value {
    b.field(words[word], start, bits, false)
}

fn read_flag(b: &Builder, words: &[Value], field: Field) -> Value {
    b.ne(read_field(b, words, field), 0)
}

impl<'a> Image<'a> {
    fn new(b: &'a Builder, words: &[Value], is_coherent: bool) -> Self {
        let read = |field| read_field(b, words, field);
        Self {
            b,
            address: b.pair(words[0], words[1]),
            pitch: read(field::PITCH),
            size: [field::WIDTH, field::HEIGHT, field::SLICES].map(|field| b.add(read(field), 1)),
            dimensions: b.add(read(field::DIMENSIONS), 1),
            is_layered: read_flag(b, words, field::IS_LAYERED),
            texels: Texels::new(b, read(field::FORMAT), read(field::SELECTORS), is_coherent),
        }
    }

    fn texel(&self, mask: Value, [x, y, slice]: [Value; 3]) -> Texel {
        let b = self.b;
        let row = b.add(b.mul(slice, self.size[1]), y);
        let start = b.add(self.address, b.mul(b.zero_extend(row), b.zero_extend(self.pitch)));
        Texel { mask, address: b.add(start, b.zero_extend(b.mul(x, self.texels.texel_bytes()))) }
    }
}

impl<'a> Lifter<'a> {
    pub fn image(&mut self, inst: &Instruction, name: &str) -> Result {
        let (verb, variant) = name.split_once('_').unwrap_or((name, ""));
        let is_sampled = match (verb, variant) {
            ("load" | "store", "" | "mip") => false,
            ("sample", "" | "lz" | "l" | "b" | "d" | "d_g16") | ("gather4", "" | "lz" | "l" | "b") => true,
            _ => return unknown(),
        };
        let image = self.described_image(inst)?;
        let coordinates = Coordinates::read(self, inst, variant, &image)?;
        let wanted = inst.number("dmask").unwrap_or(0);
        let components: Vec<u32> = (0..4).filter(|component| wanted >> component & 1 == 1).collect();
        let data = operand(inst, 0)?;
        let is_narrow = inst.has("d16");
        let values = match (verb, components.as_slice()) {
            (_, []) => return unknown_form(),
            ("gather4", &[component]) => self.gather(inst, &image, &coordinates, component)?,
            ("gather4", _) => return unknown_form(),
            _ if is_sampled => self.sample(inst, &image, &coordinates, &components)?,
            ("load", _) => {
                let texel = self.indexed_texel(inst, &image, &coordinates);
                components.iter().map(|&component| image.texels.read(texel, component)).collect()
            }
            _ => {
                let texel = self.indexed_texel(inst, &image, &coordinates);
                let values = self.read_components(data, components.len(), is_narrow, &image.texels)?;
                self.store_texel(inst, &image.texels, texel, components.into_iter().zip(values).collect());
                return Ok(());
            }
        };
        self.write_components(data, &values, is_narrow, &image.texels)
    }

    fn described_image(&self, inst: &Instruction) -> Result<Image<'a>> {
        let b = self.b;
        let words = self.read_words(operand(inst, 2)?)?;
        if words.len() != 8 {
            return wrong_size();
        }
        let is_foreign = b.ne(read_field(b, &words, field::SIGNATURE), i64::from(SIGNATURE));
        let what = "took something else for an image, such as a texture of linear memory, which only tex1Dfetch reads";
        self.stop_if(self.in_any_lane(is_foreign), StopKind::Trap, inst, what);
        Ok(Image::new(b, &words, self.is_coherent(inst)))
    }

    /// The lanes whose whole coordinates are outside the image have none.
    fn indexed_texel(&self, inst: &Instruction, image: &Image, coordinates: &Coordinates) -> Texel {
        let b = self.b;
        let what = "used a level of detail that its image lacks, as HIP's surf1DLayered and surf2DLayered calls do \
                    for any layer but the first";
        self.stop_if(self.in_any_lane(b.ne(coordinates.level, 0)), StopKind::Trap, inst, what);
        let bounds = coordinates.position.into_iter().zip(image.size);
        let is_inside = bounds.fold(b.boolean(true), |others, (index, size)| b.and(others, b.ult(index, size)));
        image.texel(b.merge(self.exec, is_inside, 0), coordinates.position)
    }

    fn in_any_lane(&self, condition: Value) -> Value {
        self.b.any(self.b.merge(self.exec, condition, 0))
    }

    /// `given` are components with their values. For the others, gfx12 repeats the first and the rest store 0.
    fn store_texel(&self, inst: &Instruction, texels: &Texels, texel: Texel, given: Vec<(u32, Value)>) {
        self.refuse_if(self.in_any_lane(texels.is_srgb()), inst, "a store to an sRGB image");
        let mut values = [if self.family.generation() == 12 { given[0].1 } else { self.b.word(0) }; 4];
        for (component, value) in given {
            values[component as usize] = value;
        }
        texels.write(texel, values);
    }

    /// Narrow components have 16 bits each.
    fn read_components(&self, from: &Operand, count: usize, is_narrow: bool, texels: &Texels) -> Result<Vec<Value>> {
        let mut words = self.read_words(from)?;
        if is_narrow {
            words = words
                .into_iter()
                .flat_map(|word| [word, self.b.lshr(word, 16)])
                .map(|half| texels.widen(half))
                .collect();
        }
        words.get(..count).map_or_else(wrong_size, |words| Ok(words.to_vec()))
    }

    fn write_components(&mut self, to: &Operand, values: &[Value], is_narrow: bool, texels: &Texels) -> Result {
        if !is_narrow {
            return self.write_words(to, values, self.exec);
        }
        let mut words = self.read_words(to)?;
        if 2 * words.len() < values.len() {
            return wrong_size();
        }
        if self.kernel.allows_sram_ecc {
            words.fill(self.b.word(0));
        }
        for (index, &value) in values.iter().enumerate() {
            words[index / 2] = self.b.insert_field(words[index / 2], 16 * (index as u32 % 2), 16, texels.narrow(value));
        }
        self.write_words(to, &words[..values.len().div_ceil(2)], self.exec)
    }
}

//! Loads and stores of a buffer whose descriptor gives the format.

use anygpu_device::image::{Format, field};

use super::texel::{Texel, Texels};
use super::{read_field, read_flag};
use crate::decode::{Instruction, Kind};
use crate::ir::{Builder, StopKind, Value, Width};
use crate::lift::memory::Data;
use crate::lift::types::Ty;
use crate::lift::{Lifter, Result, operand, refuse_modifiers, unknown, unknown_form};

/// Our code for the format that has the hardware's code, or 0.
fn own_code(b: &Builder, hardware_code: Value, generation: u8) -> Value {
    let mut table = [0; 128];
    for format in Format::all() {
        if let Some(index) = format.buffer_code(generation) {
            table[index as usize] = format.code();
        }
    }
    let rows = table.as_chunks().0.iter().map(|&row| i64::from_le_bytes(row)).zip(0..);
    let is_row = |index| b.eq(b.lshr(hardware_code, 3), index);
    let row = rows.fold(b.constant(Width::B64, 0), |others, (row, index)| b.unless(others, is_row(index), row));
    b.and(b.low(b.lshr(row, b.shl(hardware_code, 3))), 0xff)
}

impl Lifter<'_> {
    /// `name` is such as `load_format_xy` or `store_d16_hi_format_x`.
    pub fn formatted_buffer(&mut self, inst: &Instruction, name: &str) -> Result {
        refuse_modifiers(inst, &["lds"])?;
        let b = self.b;
        let parts: Vec<_> = name.split('_').collect();
        let &[verb @ ("load" | "store"), .., letters] = parts.as_slice() else { return unknown() };
        let data = operand(inst, 0)?;
        let count = letters.len() as u32;
        let is_narrow = parts.contains(&"d16");
        let is_high = parts.contains(&"hi") || matches!(data.kind, Kind::Half { high: true, .. });

        let descriptor = self.read_words(operand(inst, 2)?)?;
        if descriptor.len() != 4 {
            return unknown_form();
        }
        let is_image = read_flag(b, &descriptor, field::IS_IMAGE);
        let what = "took an image for a buffer, as tex1Dfetch does with any texture that is not of linear memory";
        self.stop_if(self.in_any_lane(is_image), StopKind::Trap, inst, what);
        let generation = self.family.generation();
        let code = own_code(b, read_field(b, &descriptor, field::buffer_format(generation)), generation);
        let texels = Texels::new(b, code, read_field(b, &descriptor, field::SELECTORS), self.is_coherent(inst));
        let places = self.buffer_places(inst, 1, 1)?;
        let (place, private) = places.split_last().expect("a buffer's last place is the global one");
        for place in private {
            self.refuse_if(b.any(place.mask), inst, "a formatted access to private memory");
        }
        let is_unknown = b.and(b.any(place.mask), b.eq(code, 0));
        self.refuse_if(is_unknown, inst, "a buffer with a packed, scaled or invalid format");
        let texel = Texel { mask: place.mask, address: place.address };

        if verb == "store" {
            let values = match is_high {
                true => vec![texels.widen(b.lshr(self.read(data, Ty::U32)?, 16))],
                false => self.read_components(data, count as usize, is_narrow, &texels)?,
            };
            self.store_texel(inst, &texels, texel, (0..).zip(values).collect());
            return Ok(());
        }
        let values: Vec<_> = (0..count).map(|component| texels.read(texel, component)).collect();
        if is_high {
            self.write_loaded(data, Data::parse("d16_hi_b16")?, &[texels.narrow(values[0])])
        } else {
            self.write_components(data, &values, is_narrow, &texels)
        }
    }
}

#[cfg(test)]
mod tests {
    use anygpu_device::image::{Format, Number};
    use anygpu_llvm::Disassembler;

    /// A typed load has its format in the instruction, where LLVM names it.
    #[test]
    fn formats_have_the_numbers_that_llvm_knows() {
        for (processor, generation) in [("gfx906", 9), ("gfx1030", 10), ("gfx1100", 11)] {
            let disassembler = Disassembler::shared(processor, 64).unwrap();
            for format in Format::all().filter(|format| format.number != Number::Srgb) {
                let code = format.buffer_code(generation).unwrap();
                let field = if generation == 9 { code >> 3 | (code & 7) << 4 } else { code };
                let words = [0xe800_0000 | field << 19, 0x8000_0000];
                let (text, _) = disassembler.instruction(words.map(u32::to_le_bytes).as_flattened()).unwrap();
                let shape = vec![(8 * format.channel_bytes).to_string(); format.channels as usize].join("_");
                let number = format!("{:?}", format.number).replace("Unsigned", "uint").replace("Signed", "sint");
                // LLVM leaves out what is the default.
                let named = text.split_once("format:[").map_or("", |(_, named)| named.trim_end_matches(']'));
                let parts: Vec<_> = named.split(['_', ',']).collect();
                let sizes: Vec<_> = parts.iter().copied().filter(|part| part.parse::<u32>().is_ok()).collect();
                let kind = parts.last().copied().filter(|part| part.len() > 2).unwrap_or("UNORM");
                assert_eq!(if sizes.is_empty() { "8".to_owned() } else { sizes.join("_") }, shape, "{text}");
                assert_eq!(kind, number.to_uppercase(), "{text}");
            }
        }
    }
}

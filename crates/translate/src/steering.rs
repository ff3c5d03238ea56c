//! What code can be *tailored* to: the arguments on which its addresses and branches depend, and the grid's extent.

use std::collections::BTreeSet;
use std::ops::Range;

use anygpu_binary::Kernel;
use serde::{Deserialize, Serialize};

use crate::ir::{Function, Input, Op};

/// Of the addresses that mappings get, which lie just below 2⁴⁷.
const HIGH_WORDS: Range<u32> = 0x7000..0x8000;

/// Where such arguments are.
#[derive(Default, Serialize, Deserialize)]
pub struct SteeringArguments {
    /// The offsets of single words, and of pairs.
    words: BTreeSet<u16>,
    pairs: BTreeSet<u16>,
}

/// What they are in one launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Steering {
    /// By their offsets.
    words: Vec<(u16, u32)>,
    /// For each axis, the bits that a workgroup's number may have.
    group_id_bits: [u32; 3],
}

impl SteeringArguments {
    /// Of a function as the CPU's lowering takes it. Floats steer little, and often change.
    pub fn find(function: &Function, kernel: &Kernel) -> Self {
        let mut roots: Vec<_> = function.blocks.iter().filter_map(|block| block.exit.operand()).collect();
        for inst in function.blocks.iter().flat_map(|block| &block.insts).map(|&value| &function[value]) {
            match inst.op {
                Op::Load(access) | Op::Store(access) | Op::Atomic(access, _) => {
                    roots.extend(&inst.args[..2]);
                    roots.extend(inst.args.last().filter(|_| access.has_room));
                }
                Op::Permute => roots.push(inst.args[1]),
                _ => {}
            }
        }
        let steers = function.reach(roots, |inst| !matches!(inst.op, Op::FCompare(_) | Op::FloatToInt { .. }));
        let is_pointer = |offset: u16| {
            kernel
                .arguments
                .iter()
                .any(|argument| argument.offset == u32::from(offset) && argument.kind == "global_buffer")
        };
        let mut found = Self::default();
        for (inst, _) in function.insts.iter().zip(steers).filter(|(_, steers)| *steers) {
            match inst.op {
                Op::Input(Input::ArgumentPair(offset)) => found.pairs.insert(offset),
                Op::Input(Input::Argument(offset)) if is_pointer(offset & !7) => found.pairs.insert(offset & !7),
                Op::Input(Input::Argument(offset)) => found.words.insert(offset),
                _ => false,
            };
        }
        found.words.retain(|&offset| !found.pairs.contains(&offset) && !found.pairs.contains(&offset.wrapping_sub(4)));
        found
    }

    /// For a launch with these arguments and so many workgroups. `None` if there is nothing to know but addresses, which
    /// are taken to be the pairs that need their high words, and the words that look like half of one.
    pub fn read(&self, arguments: &[u8], groups: [u64; 3]) -> Option<Steering> {
        let word = |offset: u16| Some((offset, u32::from_le_bytes(*arguments.get(offset.into()..)?.first_chunk()?)));
        let small_pair =
            |&offset: &u16| Some([word(offset)?, word(offset.checked_add(4)?).filter(|high| high.1 == 0)?]);
        // Padding is never read, and often holds half of an old address.
        let is_high_word = |(offset, high)| self.words.contains(&offset) && HIGH_WORDS.contains(&high);
        let is_in_address = |offset: u16| word(offset | 4).is_some_and(is_high_word);
        let singles = self.words.iter().filter(|&&offset| !is_in_address(offset)).filter_map(|&offset| word(offset));
        let words: Vec<_> = singles.chain(self.pairs.iter().filter_map(small_pair).flatten()).collect();
        (!words.is_empty()).then(|| Steering::new(words, groups))
    }
}

impl Steering {
    pub fn new(words: Vec<(u16, u32)>, groups: [u64; 3]) -> Self {
        Self { words, group_id_bits: groups.map(|count| (count.next_power_of_two() - 1) as u32) }
    }

    pub(crate) fn word_at(&self, offset: u16) -> Option<u32> {
        self.words.iter().find(|word| word.0 == offset).map(|word| word.1)
    }

    pub(crate) fn group_id_bits(&self, axis: u8) -> u32 {
        self.group_id_bits[usize::from(axis)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_that_is_read_as_two_words_does_not_steer() {
        let places = SteeringArguments { words: [0, 4, 8, 12].into(), pairs: BTreeSet::new() };
        let arguments = [0x7f1e_a180_0000u64, 16_384 << 32 | 1024].map(u64::to_le_bytes);
        let expected = Steering::new(vec![(8, 1024), (12, 16_384)], [1; 3]);
        assert_eq!(places.read(arguments.as_flattened(), [1; 3]), Some(expected));
    }

    #[test]
    fn a_size_steers_whatever_the_padding_after_it_holds() {
        let places = SteeringArguments { words: [0].into(), pairs: BTreeSet::new() };
        let arguments = [7u32, 0x7fff].map(u32::to_le_bytes);
        assert_eq!(places.read(arguments.as_flattened(), [1; 3]), Some(Steering::new(vec![(0, 7)], [1; 3])));
    }
}

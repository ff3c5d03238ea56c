//! LLVM's text for one instruction, parsed into a form that is the same for every family.

mod listing;
mod names;
mod operand;
mod symbol;

use smallvec::SmallVec;

pub use listing::{Footprint, Listing, Reader};
pub use operand::{Kind, Operand};
pub use symbol::Symbol;

pub use crate::ir::Register;

#[derive(Clone, Debug)]
pub struct Instruction {
    /// Counted from the kernel's entry, and wrapping, so that no translation depends on where the kernel lies.
    pub address: u32,
    pub length: u32,
    pub text: String,
    /// The mnemonic as gfx11 spells it, without an encoding suffix.
    pub name: String,
    pub operands: SmallVec<[Operand; 4]>,
    /// `key:value`, or a bare `key` with an empty value.
    pub modifiers: Vec<(String, String)>,
    pub symbol: Option<Symbol>,
    /// The second half of a dual-issue instruction.
    pub partner: Option<Box<Instruction>>,
    /// The first 32 bits, for the fields that LLVM prints in symbolic form.
    pub word: u32,
}

impl Instruction {
    /// Any text parses. What is not understood becomes [`Kind::Other`], and fails when it is used.
    pub fn parse(text: &str, address: u32, length: u32, word: u32) -> Self {
        let (first, partner) = match text.split_once("::") {
            Some((first, second)) => (first, Some(Box::new(Self::parse(second.trim(), address, length, word)))),
            None => (text, None),
        };
        // LLVM remarks on odd operands in comments.
        let bare: String = first.split("/*").map(|piece| piece.split_once("*/").map_or(piece, |cut| cut.1)).collect();
        let mut tokens = tokens(&bare);
        let name = names::normalise(tokens.next().unwrap_or_default());
        let (mut operands, mut modifiers) = (SmallVec::new(), Vec::new());
        let mut symbol = None;
        for token in tokens {
            symbol = symbol.or_else(|| Symbol::parse(token));
            match token.split_once(':').filter(|(key, _)| key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')) {
                Some((key, value)) => modifiers.push((key.to_owned(), value.to_owned())),
                // That flag of images is spelt as an accumulation register is.
                None if token == "a16" && (operands.is_empty() || !name.starts_with("image_")) => {
                    operands.push(Operand::parse(token))
                }
                None if FLAGS.contains(&token) => modifiers.push((token.to_owned(), String::new())),
                None => operands.push(Operand::parse(token)),
            }
        }
        Self { address, length, text: text.to_owned(), name, operands, modifiers, symbol, partner, word }
    }

    pub fn next_address(&self) -> u32 {
        self.address.wrapping_add(self.length)
    }

    /// Where a branch goes if it is taken.
    pub fn branch_target(&self) -> u32 {
        self.next_address().wrapping_add_signed(i32::from(self.immediate() as i16) * 4)
    }

    /// The operands that it could write, for those who do not know which it does.
    pub fn possible_destinations(&self) -> &[Operand] {
        &self.operands[..self.operands.len().min(if self.name.starts_with("v_") { 2 } else { 1 })]
    }

    /// The 16-bit immediate of a scalar instruction.
    pub fn immediate(&self) -> u16 {
        self.word as u16
    }

    pub fn modifier(&self, key: &str) -> Option<&str> {
        self.modifiers.iter().find(|modifier| modifier.0 == key).map(|modifier| modifier.1.as_str())
    }

    pub fn has(&self, key: &str) -> bool {
        self.modifier(key).is_some()
    }

    pub fn number(&self, key: &str) -> Option<i64> {
        self.modifier(key).and_then(operand::integer)
    }

    /// One entry of a list such as `op_sel:[0,1]`.
    pub fn entry(&self, key: &str, index: usize) -> Option<u32> {
        self.modifier(key)?.trim_matches(['[', ']']).split(',').nth(index)?.trim().parse().ok()
    }

    pub fn flag(&self, key: &str, index: usize) -> bool {
        self.entry(key, index) == Some(1)
    }
}

const FLAGS: &[&str] = &[
    "clamp",
    "glc",
    "slc",
    "dlc",
    "sc0",
    "sc1",
    "nt",
    "nv",
    "offen",
    "idxen",
    "addr64",
    "lds",
    "gds",
    "tfe",
    "high",
    "row_mirror",
    "row_half_mirror",
    "scc",
    "unorm",
    "da",
    "a16",
    "d16",
    "r128",
    "lwe",
];

/// Splits at the spaces and commas that are outside brackets.
fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0i32;
    let separates = move |c: char| {
        depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        depth <= 0 && (c == ',' || c.is_whitespace())
    };
    text.split(separates).filter(|token| !token.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_does_not_hide_a_register() {
        let parse = |text| Instruction::parse(text, 0, 8, 0);
        assert_eq!(parse("v_accvgpr_read_b32 v1, a16").operands.len(), 2);
        let load = parse("image_load a16, v0, s[0:7] dmask:0x1 a16");
        assert!(load.operands.len() == 3 && load.has("a16"));
    }
}

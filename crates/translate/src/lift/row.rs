//! The form of a row of the table.

use super::alu::Alu;
use crate::ir::Value;

/// How an operation takes one of its operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// As the mnemonic's source type.
    Source,
    /// Likewise, but a denormal is never flushed.
    Exact,
    /// The bits of the source type, with only its sign modifiers applied.
    Bits,
    /// As the mnemonic's result type.
    Result,
    /// The destination, as the result type. It is not in the operand list a second time.
    Old,
    /// A signed integer as wide as the source type, or 32 bits if that is less.
    Count,
    Word,
    Mask,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Int,
    Float,
}

pub struct Row {
    /// Stems or whole mnemonics, separated by spaces. One with its `s_` or `v_` is for that unit alone.
    pub names: &'static str,
    /// Of the source type.
    pub kind: Kind,
    pub roles: &'static [Role],
    pub compute: fn(&Alu, &[Value]) -> Value,
}

//! Which bytes of a register an instruction means.

use super::{Result, unsupported};
use crate::decode::{Instruction, Kind, Operand};

pub fn writes_high_half(inst: &Instruction, destination: &Operand) -> bool {
    // The last entry of `op_sel` is the destination's, except where the list has only sources.
    let selected = inst.modifier("op_sel").is_some_and(|list| list.ends_with("1]")) && !inst.name.contains("_mix");
    selected || matches!(destination.kind, Kind::Half { high: true, .. }) || inst.name.contains("_mixhi")
}

/// The start and length of the bits that SDWA selects.
pub fn sub_dword(part: &str) -> Result<(u32, u32)> {
    match part.split_once('_').map(|(unit, index)| (unit, index.parse::<u32>())) {
        Some(("BYTE", Ok(index @ 0..4))) => Ok((8 * index, 8)),
        Some(("WORD", Ok(index @ 0..2))) => Ok((16 * index, 16)),
        None if part == "DWORD" => Ok((0, 32)),
        _ => unsupported(format!("the selection {part}")),
    }
}

//! Reads the straight code from one position on, which is all that the interpreter prepares at a time.

use super::tracker::Tracker;
use super::{Mode, Position, Transfer};
use crate::Error;
use crate::decode::{Instruction, Reader};

/// Bounds what is prepared in vain when a kernel stops or is compiled meanwhile.
const MOST_INSTRUCTIONS: usize = 256;

pub struct Straight {
    /// Each with the mode that it leaves.
    pub instructions: Vec<(Instruction, Mode)>,
    pub ending: Ending,
}

pub enum Ending {
    /// By the last instruction.
    Transfer(Transfer),
    /// The wave goes on at this address.
    Onwards(u32),
    /// The bytes at this address are no instruction.
    Invalid(u32),
}

pub fn straight(reader: &mut Reader, start: Position) -> Result<Straight, Error> {
    let Position { mut address, mut mode } = start;
    let mut instructions = Vec::new();
    let ending = loop {
        let Some(inst) = reader.instruction(address)? else { break Ending::Invalid(address) };
        let transfer = Transfer::of(&inst);
        let mode_after = mode.after(&inst, &Tracker::default());
        (address, mode) = (inst.next_address(), mode_after.unwrap_or(mode));
        instructions.push((inst, mode));
        if let Some(transfer) = transfer {
            break Ending::Transfer(transfer);
        }
        if mode_after.is_none() || instructions.len() == MOST_INSTRUCTIONS {
            break Ending::Onwards(address);
        }
    };
    Ok(Straight { instructions, ending })
}

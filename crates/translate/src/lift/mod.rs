//! Instructions to the wave IR.
//!
//! Each instruction's meaning is written once, for all families and back ends: arithmetic as a row of
//! [`table`], and the rest by family. Registers hold SSA values here, and are gone afterwards.

mod alu;
mod buffer;
mod compare;
mod control;
mod conversion;
mod cross_lane;
mod dot;
mod entry;
mod graph;
mod image;
mod inactive_lanes;
mod indexed;
mod leaving;
pub(crate) mod math;
mod matrix;
mod meaning;
mod memory;
mod minifloat;
mod packed;
mod parts;
mod registers;
mod rounding;
mod row;
mod scalar;
mod scalar_memory;
mod shared;
#[cfg(test)]
mod survey;
mod suspects;
mod table;
mod transpose;
pub(crate) mod types;
mod vector;

use anygpu_binary::Kernel;

pub use graph::{Outside, lift_graph};
use inactive_lanes::ShuffleWatch;
pub use leaving::{lift_launch, lift_straight};

use crate::decode::{Instruction, Operand, Register};
use crate::family::Family;
use crate::flow::{Mode, Start};
use crate::ir::{Builder, Input, Op, Stop, StopKind, Value};

/// Why an instruction has no meaning here.
pub(crate) struct Unsupported(pub String);

type Result<T = ()> = std::result::Result<T, Unsupported>;

fn unsupported<T>(why: impl Into<String>) -> Result<T> {
    Err(Unsupported(why.into()))
}

/// The kernel whose code is lifted.
#[derive(Clone, Copy)]
pub struct Guest<'a> {
    pub family: Family,
    pub kernel: &'a Kernel,
}

struct Lifter<'a> {
    b: &'a Builder,
    family: Family,
    kernel: &'a Kernel,
    mode: Mode,
    mode_after: Mode,
    start: Start,
    invalidates_scalar_cache: bool,
    /// Whether a fence may have the device's scope. Otherwise it has the system's.
    has_device_fences: bool,
    /// `None` for those that the function has not written.
    registers: Vec<Option<Value>>,
    /// The current instruction's results. They land together, after it has read everything.
    writes: Vec<(Register, Value)>,
    /// EXEC as the current instruction found it.
    exec: Value,
    /// Where the last `s_setpc` or `s_swappc` goes.
    jump_target: Option<Value>,
    /// What the last `s_setreg` leaves in the MODE register.
    new_mode: Option<Value>,
    /// If the checker looks at shuffles.
    shuffle_watch: Option<ShuffleWatch>,
}

impl<'a> Lifter<'a> {
    /// Its registers are those that the function starts with.
    fn new(b: &'a Builder, Guest { family, kernel }: Guest<'a>, start: Start) -> Self {
        let mode = start.position(kernel).mode;
        let mut lifter = Self {
            b,
            family,
            kernel,
            mode,
            mode_after: mode,
            start,
            invalidates_scalar_cache: false,
            has_device_fences: false,
            registers: vec![None; Register::COUNT],
            writes: Vec::new(),
            exec: b.boolean(true),
            jump_target: None,
            new_mode: None,
            shuffle_watch: None,
        };
        if let Start::Launch(block) | Start::Midway(block, _) = start {
            lifter.enter(block);
        }
        lifter
    }

    fn instruction(&mut self, inst: &Instruction) {
        self.b.set_origin(inst.address);
        self.exec = self.mask_in(Register::EXEC);
        let halves = std::iter::once(inst).chain(inst.partner.as_deref());
        if let Err(Unsupported(why)) = halves.into_iter().try_for_each(|half| self.dispatch(half)) {
            self.writes.clear();
            self.refuse_if(self.takes_effect(inst), inst, &why);
        }
        self.commit();
    }

    /// A scalar instruction always does, and any other if some lane is active.
    fn takes_effect(&self, inst: &Instruction) -> Value {
        if inst.name.starts_with("s_") { self.b.boolean(true) } else { self.b.any(self.exec) }
    }

    fn dispatch(&mut self, inst: &Instruction) -> Result {
        let understood = |key: &str| MODIFIERS.contains(&key) || (key == "gds" && inst.name == "ds_gws_barrier");
        if let Some((key, _)) = inst.modifiers.iter().find(|modifier| !understood(&modifier.0)) {
            return unsupported(format!("the modifier {key}"));
        }
        let (unit, name) = inst.name.split_once('_').unwrap_or_default();
        match unit {
            "s" => (self.control(inst, name).or_else(|| self.scalar_memory(inst, name)))
                .unwrap_or_else(|| self.scalar(inst, name)),
            "v" => self.cross_lane(inst, name).unwrap_or_else(|| self.vector(inst, name)),
            "ds" => self.shared(inst, name),
            "image" => self.image(inst, name),
            "buffer" if name.contains("format") => self.formatted_buffer(inst, name),
            "global" | "flat" | "scratch" | "buffer" => self.memory(inst, unit, name),
            _ => unknown(),
        }
    }

    /// Stops the kernel at run time, if `condition` holds, as having reached something that is not implemented.
    fn refuse_if(&self, condition: Value, inst: &Instruction, what: &str) {
        self.stop_if(
            condition,
            StopKind::Unsupported,
            inst,
            &format!("reached {what}, which anygpu does not implement"),
        );
    }

    fn stop_if(&self, condition: Value, kind: StopKind, inst: &Instruction, what: &str) {
        if self.b.known(condition) != Some(0) {
            self.b.effect(Op::StopIf(self.stop(kind, inst, what)), &[condition]);
        }
    }

    fn stop(&self, kind: StopKind, inst: &Instruction, what: &str) -> u32 {
        self.b.add_stop(Stop { kind, message: format!("{what}: `{}`", inst.text), origin: Some(inst.address) })
    }

    fn code_address(&self, address: u32) -> Value {
        self.b.add(self.b.input(Input::CodeBase), i64::from(address as i32))
    }
}

fn unknown<T>() -> Result<T> {
    unsupported("an instruction")
}

fn unknown_form<T>() -> Result<T> {
    unsupported("a form of an instruction")
}

fn wrong_size<T>() -> Result<T> {
    unsupported("an operand of an unexpected size")
}

/// The operands of an instruction that must have exactly `N`.
fn operands<const N: usize>(inst: &Instruction) -> Result<&[Operand; N]> {
    inst.operands.as_slice().try_into().or_else(|_| unknown_form())
}

fn operand(inst: &Instruction, index: usize) -> Result<&Operand> {
    inst.operands.get(index).map_or_else(unknown_form, Ok)
}

/// For the modifiers that an encoding has room for, but that have no meaning here on this instruction.
fn refuse_modifiers(inst: &Instruction, keys: &[&str]) -> Result {
    keys.iter().find(|key| inst.has(key)).map_or(Ok(()), |key| unsupported(format!("this use of the modifier {key}")))
}

const OUTPUT_MODIFIERS: &[&str] = &["clamp", "mul", "div"];

/// Every modifier that some part of the lifter gives its meaning, or that has none for us.
#[rustfmt::skip]
const MODIFIERS: &[&str] = &[
    "clamp", "mul", "div", "op_sel", "op_sel_hi", "neg_lo", "neg_hi",
    "cbsz", "abid", "blgp", "neg", "index_key", "byte_sel", "bitop3",
    "dst_sel", "dst_unused", "src0_sel", "src1_sel",
    "quad_perm", "row_shl", "row_shr", "row_ror", "wave_shl", "wave_shr", "wave_rol", "wave_ror", "row_mirror",
    "row_half_mirror", "row_bcast", "row_newbcast", "row_share", "row_xmask", "dpp8", "row_mask", "bank_mask",
    "bound_ctrl", "fi",
    "offset", "offset0", "offset1", "offen", "idxen", "lds",
    "dmask", "dim", "da", "unorm", "a16", "d16",
    "glc", "slc", "dlc", "sc0", "sc1", "nt", "nv", "scc", "th", "scope",
];

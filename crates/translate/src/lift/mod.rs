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
mod indexed;
pub(crate) mod math;
mod matrix;
mod meaning;
mod memory;
mod minifloat;
mod packed;
mod registers;
mod rounding;
mod scalar;
mod scalar_memory;
mod shared;
#[cfg(test)]
mod survey;
mod table;
mod transpose;
mod types;
mod vector;

use anygpu_binary::Kernel;

use crate::decode::{Instruction, Operand, Register};
use crate::family::Family;
use crate::flow::{Flow, Mode, Node};
use crate::ir::{Block, Builder, Exit, Function, Input, Op, Stop, StopKind, Value, Width};

/// Why an instruction has no meaning here.
pub(crate) struct Unsupported(pub String);

type Result<T = ()> = std::result::Result<T, Unsupported>;

fn unsupported<T>(why: impl Into<String>) -> Result<T> {
    Err(Unsupported(why.into()))
}

struct Lifter<'a> {
    b: &'a Builder,
    family: Family,
    kernel: &'a Kernel,
    mode: Mode,
    mode_after: Mode,
    registers: Vec<Value>,
    /// The current instruction's results. They land together, after it has read everything.
    writes: Vec<(Register, Value)>,
    /// EXEC as the current instruction found it.
    exec: Value,
    /// Where the last `s_setpc` or `s_swappc` goes.
    jump_target: Option<Value>,
}

/// `block` is the workgroup's size, if every workgroup of the launch has the same, known one.
pub fn lift(nodes: &[Node], family: Family, kernel: &Kernel, block: Option<[u32; 3]>) -> Function {
    let (blocks, nowhere) = skeleton(nodes);
    let preds: Vec<_> = blocks.iter().map(|block| block.preds.clone()).collect();
    let b = Builder::new(Function { wave_size: kernel.wave_size, blocks, ..Function::default() });
    let mut lifter = Lifter::new(&b, family, kernel, nodes[0].mode);
    lifter.enter(block);
    b.set_exit(Exit::Jump(1));

    let mentioned = registers::mentioned(nodes);
    let mut at_end = vec![lifter.registers.clone()];
    let mut phis = Vec::new();
    for (node, id) in nodes.iter().zip(1..) {
        b.switch_to(id);
        b.set_origin(node.address as u32);
        let (earlier, later): (Vec<usize>, Vec<usize>) = preds[id].iter().partition(|&&pred| pred < id);
        lifter.registers.clone_from(&at_end[earlier[0]]);
        for &register in mentioned.iter().filter(|_| preds[id].len() > 1) {
            let value = &mut lifter.registers[register.index()];
            if !later.is_empty() || earlier.iter().any(|&pred| at_end[pred][register.index()] != *value) {
                *value = b.phi(b.width(*value), !register.is_vector());
                phis.push((*value, id, register));
            }
        }
        (lifter.mode, lifter.mode_after) = (node.mode, node.mode_after);
        node.instructions.iter().for_each(|inst| lifter.instruction(inst));
        b.set_exit(lifter.exit(node, nowhere[id - 1]));
        at_end.push(lifter.registers.clone());
    }
    for (node, id) in nodes.iter().zip(nowhere) {
        if let (Some(id), Some(jump)) = (id, node.instructions.last()) {
            b.switch_to(id);
            b.set_exit(Exit::Stop(stop(&b, StopKind::Trap, jump, "jumped to an address that holds no known code")));
        }
    }
    for (phi, id, register) in phis {
        b.set_phi(phi, preds[id].iter().map(|&pred| at_end[pred][register.index()]).collect());
    }
    b.finish()
}

/// An entry block, a block for each node, and one more for each computed jump that may go nowhere.
fn skeleton(nodes: &[Node]) -> (Vec<Block>, Vec<Option<usize>>) {
    let mut blocks = vec![Block::default(); nodes.len() + 1];
    blocks[1].preds.push(0);
    let mut nowhere = Vec::new();
    for (node, id) in nodes.iter().zip(1..) {
        for successor in node.flow.successors() {
            let preds = &mut blocks[successor + 1].preds;
            if preds.last() != Some(&id) {
                preds.push(id);
            }
        }
        nowhere.push(matches!(node.flow, Flow::Computed(_)).then(|| {
            blocks.push(Block { preds: vec![id], ..Block::default() });
            blocks.len() - 1
        }));
    }
    (blocks, nowhere)
}

fn stop(b: &Builder, kind: StopKind, inst: &Instruction, what: &str) -> u32 {
    b.add_stop(Stop { kind, message: format!("{what}: `{}` at offset {:#x}", inst.text, inst.address) })
}

impl<'a> Lifter<'a> {
    fn new(b: &'a Builder, family: Family, kernel: &'a Kernel, mode: Mode) -> Self {
        let mut registers = vec![b.word(0); Register::COUNT];
        registers[Register::SCC.index()] = b.boolean(false);
        let (writes, exec) = (Vec::new(), b.boolean(true));
        Self { b, family, kernel, mode, mode_after: mode, registers, writes, exec, jump_target: None }
    }

    fn instruction(&mut self, inst: &Instruction) {
        self.b.set_origin(inst.address as u32);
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
            self.b.effect(Op::StopIf(stop(self.b, kind, inst, what)), &[condition]);
        }
    }

    fn exit(&mut self, node: &Node, nowhere: Option<usize>) -> Exit {
        let b = self.b;
        match &node.flow {
            Flow::Next(next) => Exit::Jump(next + 1),
            Flow::Branch { taken, next } => {
                let condition = node.instructions.last().and_then(|branch| self.branch_condition(&branch.name));
                Exit::Branch { condition: condition.unwrap_or(b.boolean(false)), yes: taken + 1, no: next + 1 }
            }
            Flow::Computed(cases) => Exit::Switch {
                value: b.low(b.sub(self.jump_target.unwrap_or(b.constant(Width::B64, 0)), b.input(Input::CodeBase))),
                cases: cases.iter().map(|&(address, node)| (address as u32, node + 1)).collect(),
                otherwise: nowhere.expect("the skeleton gives each computed jump a block for its failure"),
            },
            Flow::End => Exit::End,
            Flow::Invalid(address) => Exit::Stop(b.add_stop(Stop {
                kind: StopKind::Trap,
                message: format!("reached bytes that are no instruction, at offset {address:#x}"),
            })),
        }
    }

    fn code_address(&self, address: u64) -> Value {
        self.b.add(self.b.input(Input::CodeBase), address as i64)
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
    "glc", "slc", "dlc", "sc0", "sc1", "nt", "nv", "scc", "th", "scope",
];

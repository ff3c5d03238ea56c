//! Lifts a control-flow graph, which puts its registers into SSA form.

use anygpu_session::{Check, Checks};

use super::suspects::Suspects;
use super::{Guest, Lifter, ShuffleWatch};
use crate::decode::Register;
use crate::flow::{Flow, Node, Start};
use crate::ir::{Block, BlockId, BranchKind, Builder, Exit, Function, StopKind, Value};

/// What a wave does when it comes to code that is not in the graph.
#[derive(Clone, Copy, PartialEq)]
pub enum Outside {
    Leave,
    /// For a back end that has no other code to run.
    Stop,
}

/// A node's state after its last instruction.
#[derive(Clone)]
struct AtEnd {
    registers: Vec<Option<Value>>,
    jump_target: Option<Value>,
    new_mode: Option<Value>,
}

pub fn lift_graph(guest: Guest, nodes: &[Node], start: Start, outside: Outside, checks: Checks) -> Function {
    let suspects = Suspects::new(guest.family, nodes, checks);
    let (blocks, ways_out) = skeleton(nodes);
    let preds: Vec<_> = blocks.iter().map(|block| block.preds.clone()).collect();
    let b = Builder::new(Function { wave_size: guest.kernel.wave_size, blocks, ..Function::default() });
    let mut lifter = Lifter::new(&b, guest, start);
    lifter.note_scalar_cache(nodes.iter().flat_map(|node| &node.instructions).map(|inst| &**inst));
    lifter.shuffle_watch = checks.has(Check::Shuffles).then(|| ShuffleWatch::new(nodes));
    // Only code for a card has nowhere to leave for, and only there does the scope make a difference.
    lifter.has_device_fences = matches!(outside, Outside::Stop);
    b.set_exit(Exit::Jump(1));

    let mentioned = lifter.mentioned(nodes);
    let mut at_end = vec![lifter.state()];
    let mut phis = Vec::new();
    for (node, id) in nodes.iter().zip(1..) {
        b.switch_to(id);
        b.set_origin(node.address);
        let (earlier, later): (Vec<usize>, Vec<usize>) = preds[id].iter().partition(|&&pred| pred < id);
        lifter.registers.clone_from(&at_end[earlier[0]].registers);
        for &register in mentioned.iter().filter(|_| preds[id].len() > 1) {
            let value = lifter.registers[register.index()];
            if !later.is_empty() || earlier.iter().any(|&pred| at_end[pred].registers[register.index()] != value) {
                let phi = b.phi(b.width(lifter.get(register)), !register.is_vector());
                lifter.registers[register.index()] = Some(phi);
                phis.push((phi, id, register));
            }
        }
        (lifter.mode, lifter.mode_after) = (node.mode, node.mode_after);
        (lifter.jump_target, lifter.new_mode) = (None, None);
        for inst in &node.instructions {
            suspects.raise(&lifter, id - 1, inst);
            lifter.instruction(inst);
        }
        b.set_exit(lifter.exit(node, ways_out[id - 1]));
        at_end.push(lifter.state());
    }
    for ((node, way_out), state) in nodes.iter().zip(ways_out).zip(&at_end[1..]) {
        let Some(id) = way_out else { continue };
        b.switch_to(id);
        AtEnd { registers: lifter.registers, jump_target: lifter.jump_target, new_mode: lifter.new_mode } =
            state.clone();
        lifter.mode_after = node.mode_after;
        b.set_exit(lifter.way_out(node, outside));
    }
    for (phi, id, register) in phis {
        let incoming =
            |&pred: &BlockId| at_end[pred].registers[register.index()].unwrap_or_else(|| lifter.initial(register));
        b.set_phi(phi, preds[id].iter().map(incoming).collect());
    }
    b.finish()
}

/// An entry block, a block for each node, and a way out for each node that may go to none of its successors.
fn skeleton(nodes: &[Node]) -> (Vec<Block>, Vec<Option<BlockId>>) {
    let mut blocks = vec![Block::default(); nodes.len() + 1];
    blocks[1].preds.push(0);
    let mut ways_out = Vec::new();
    for (node, id) in nodes.iter().zip(1..) {
        for successor in node.flow.successors() {
            let preds = &mut blocks[successor + 1].preds;
            if preds.last() != Some(&id) {
                preds.push(id);
            }
        }
        ways_out.push(matches!(node.flow, Flow::Computed { .. } | Flow::NewMode(_)).then(|| {
            blocks.push(Block { preds: vec![id], ..Block::default() });
            blocks.len() - 1
        }));
    }
    (blocks, ways_out)
}

impl Lifter<'_> {
    fn state(&self) -> AtEnd {
        AtEnd { registers: self.registers.clone(), jump_target: self.jump_target, new_mode: self.new_mode }
    }

    /// The registers that the code may write.
    fn mentioned(&self, nodes: &[Node]) -> Vec<Register> {
        let mut seen = [false; Register::COUNT];
        for (first, count) in [(Register::VCC, 2), (Register::EXEC, 2), (Register::M0, 1), (Register::SCC, 1)] {
            seen[first.index()..][..count].fill(true);
        }
        for (node, inst) in nodes.iter().flat_map(|node| node.instructions.iter().map(move |inst| (node, inst))) {
            let is_indexed = node.mode.indexed != 0 || inst.name.contains("rel");
            for operand in inst.operands.iter().chain(inst.partner.iter().flat_map(|partner| &partner.operands)) {
                let Some(first) = operand.first() else { continue };
                let count = operand.count().max(if is_indexed { self.indexable(first) } else { 0 });
                seen[first.index()..][..count].fill(true);
            }
        }
        (0..Register::COUNT as u16).map(Register).filter(|register| seen[register.index()]).collect()
    }

    fn exit(&mut self, node: &Node, way_out: Option<BlockId>) -> Exit {
        let b = self.b;
        let way_out = || way_out.expect("the skeleton has one for such a node");
        match &node.flow {
            Flow::Next(next) => Exit::Jump(next + 1),
            Flow::Branch { taken, next } => {
                let branch = node.instructions.last();
                if branch.is_some_and(|branch| branch.name.starts_with("s_cbranch_exec")) {
                    b.set_branch_kind(BranchKind::OnExec);
                }
                let condition = branch.and_then(|branch| self.branch_condition(&branch.name));
                Exit::Branch { condition: condition.unwrap_or(b.boolean(false)), yes: taken + 1, no: next + 1 }
            }
            Flow::Computed { cases, .. } => Exit::Switch {
                value: self.jump_address(),
                cases: cases.iter().map(|&(address, node)| (address, node + 1)).collect(),
                otherwise: way_out(),
            },
            Flow::NewMode(next) => {
                let is_same = b.eq(self.mode_bits(), i64::from(node.mode.bits));
                Exit::Branch { condition: is_same, yes: next + 1, no: way_out() }
            }
            Flow::End => Exit::End,
            Flow::Leave(address) => self.leave(b.word(*address)),
            Flow::Invalid(address) => self.no_instruction(*address),
        }
    }

    fn way_out(&mut self, node: &Node, outside: Outside) -> Exit {
        let last = node.instructions.last().expect("an instruction made the way out");
        self.b.set_origin(last.address);
        match (&node.flow, outside) {
            (Flow::Computed { is_return: false, .. }, Outside::Leave) => self.leave(self.jump_address()),
            (Flow::Computed { .. }, _) => {
                Exit::Stop(self.stop(StopKind::Trap, last, "jumped to an address that holds no known code"))
            }
            (_, Outside::Leave) => self.leave(self.b.word(last.next_address())),
            (_, Outside::Stop) => {
                let what = "computed a float mode at run time, which anygpu does not implement on a card";
                Exit::Stop(self.stop(StopKind::Unsupported, last, what))
            }
        }
    }
}

//! Makes a function start at the head of one of its loops, from the values that are needed there.
//!
//! Checked code is analysed as a whole, so no register file holds a wave's state within it. This is how such a wave
//! moves from the interpreter to compiled code.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::ir::{
    Args, Block, BlockId, Builder, Exit, Function, Liveness, Op, Register, Value, Width, reverse_postorder,
};

/// A value of the whole function, and the registers that bring its one or two words into the new one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handover {
    pub value: u32,
    pub words: Vec<Register>,
}

/// `old` is finished, and has no shaped addresses.
pub fn start_at(old: &Function, head: BlockId) -> (Function, Vec<Handover>) {
    let (order, blocks) = blocks_from(old, head);
    let number_of: FxHashMap<_, _> = order.iter().copied().zip(1..).collect();
    let preds: Vec<_> = blocks.iter().map(|block| block.preds.clone()).collect();
    let b = Builder::new(Function { wave_size: old.wave_size, insts: Vec::new(), blocks, stops: old.stops.clone() });

    // An outer loop may define these again, so each is a variable, as a register is to the lifter.
    let mut variables: Vec<_> = Liveness::new(old).walk_back(head, |_, _, _| {}).into_iter().collect();
    variables.sort_unstable();
    let (handovers, first_values) = receive(&b, old, &variables);
    b.set_exit(Exit::Jump(1));

    let mut new: FxHashMap<Value, Value> = FxHashMap::default();
    let get = |new: &FxHashMap<Value, Value>, value: Value| match &old[value].op {
        op if op.is_floating() => b.make(op.clone(), old[value].width, &[]),
        _ => new[&value],
    };
    let mut at_end = vec![first_values];
    let mut phis = Vec::new();
    for (&id, number) in order.iter().zip(1..) {
        b.switch_to(number);
        for (index, &variable) in variables.iter().enumerate() {
            let is_own_phi = old[variable].op == Op::Phi && old[variable].block == id;
            if let [only] = preds[number][..] {
                new.insert(variable, at_end[only][index]);
            } else if !is_own_phi {
                new.insert(
                    variable,
                    phis.push_mut((b.phi(old[variable].width, old[variable].scalar), number, variable)).0,
                );
            }
        }
        for &value in &old.blocks[id].insts {
            let inst = &old[value];
            b.set_origin(inst.origin);
            let copy = match inst.op {
                Op::Phi => phis.push_mut((b.phi(inst.width, inst.scalar), number, value)).0,
                _ => {
                    b.make(inst.op.clone(), inst.width, &inst.args.iter().map(|&arg| get(&new, arg)).collect::<Args>())
                }
            };
            new.insert(value, copy);
        }
        b.set_origin(old.blocks[id].exit_origin);
        b.set_branch_kind(old.blocks[id].branch);
        b.set_exit(old.blocks[id].exit.map(|value| get(&new, value), |to| number_of[&to]));
        at_end.push(variables.iter().map(|variable| new[variable]).collect());
    }
    for (phi, number, value) in phis {
        let id = order[number - 1];
        let incoming = |&pred: &BlockId| {
            let edge = old.blocks[id].preds.iter().position(|&from| number_of.get(&from) == Some(&pred));
            let is_own_phi = old[value].op == Op::Phi && old[value].block == id;
            let operand = edge.filter(|_| is_own_phi).map_or(value, |edge| old[value].args[edge]);
            variables.binary_search(&operand).map_or_else(|_| get(&new, operand), |index| at_end[pred][index])
        };
        b.set_phi(phi, preds[number].iter().map(incoming).collect());
    }
    (b.finish(), handovers)
}

/// The old blocks that `head` reaches, and empty new ones: an entry, and then one for each of those.
fn blocks_from(old: &Function, head: BlockId) -> (Vec<BlockId>, Vec<Block>) {
    // Nothing leads to the old entry, so its number is free for the new one.
    let successors =
        |id: BlockId| if id == 0 { Exit::Jump(head).successors() } else { old.blocks[id].exit.successors() };
    let order = reverse_postorder(old.blocks.len(), successors);
    let number_of: FxHashMap<_, _> = order.iter().copied().zip(0..).collect();
    let mut blocks = vec![Block::default(); order.len()];
    for (number, &id) in order.iter().enumerate() {
        for next in successors(id).iter() {
            blocks[number_of[next]].preds.push(number);
        }
    }
    (order[1..].to_vec(), blocks)
}

/// Reads each variable from registers of its own.
fn receive(b: &Builder, old: &Function, variables: &[Value]) -> (Vec<Handover>, Vec<Value>) {
    let varying = old.varying();
    let (mut vectors, mut scalars) = (Register::spare(true), Register::spare(false));
    let one = |&variable: &Value| {
        let width = old[variable].width;
        let spare = if varying[variable.index()] { &mut vectors } else { &mut scalars };
        let words: Vec<_> = spare.take(if width == Width::B64 { 2 } else { 1 }).collect();
        let read = |word: usize| b.make(Op::ReadRegister(words[word]), Width::B32, &[]);
        let value = match width {
            Width::Bool => b.ne(read(0), 0),
            Width::B64 => b.pair(read(0), read(1)),
            _ => read(0),
        };
        (Handover { value: variable.0, words }, value)
    };
    variables.iter().map(one).unzip()
}

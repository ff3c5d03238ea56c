//! Blocks, and the edges between them.

use std::fmt::Write;
use std::mem::offset_of;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Emitter;
use super::regions::Loop;
use crate::abi::{self, Context};
use crate::emit::writer::Type;
use crate::ir::{BlockId, Exit, Value};

/// In operations. LLVM's time grows faster than the length of a block.
const LONGEST_BLOCK: usize = 500;

/// For each of LLVM's phis, its type and its operands so far.
pub type Phis = FxHashMap<Value, (Type, Vec<String>)>;

impl<'a> Emitter<'a> {
    /// The text of all the function's blocks.
    pub fn blocks(&mut self) -> String {
        let mut bodies = Vec::new();
        for id in 0..self.function.blocks.len() {
            match self.outline.regions.loop_around(id) {
                None => bodies.push((id, self.block(id))),
                Some(sliced) if sliced.free.blocks[0] == id => self.sliced_loop(sliced, &mut bodies),
                Some(_) => {}
            }
        }
        let mut text = String::new();
        for (id, body) in bodies {
            let phis = self.function.phis(id).filter_map(|phi| Some((phi.0, self.phis.get(&phi)?)));
            let phis: String =
                phis.map(|(phi, (ty, incoming))| format!("  %p{phi} = phi {ty} {}\n", incoming.join(", "))).collect();
            write!(text, "b{id}:\n{phis}{body}").expect("a String takes any text");
        }
        text
    }

    /// The text that follows the block's phis.
    fn block(&mut self, id: BlockId) -> String {
        self.straight_code(id);
        let exit = &self.function.blocks[id].exit;
        let (successors, edge) = (exit.successors(), |to: &BlockId| format!("label %b{id}.{to}"));
        match (exit, successors.as_slice()) {
            (_, &[only]) => self.follow(id, only),
            (Exit::Branch { condition, yes, no }, _) if self.function.blocks[id].is_rarely_followed_by(*no) => {
                let condition = self.get(*condition);
                self.w.branch_likely(&condition, &format!("b{id}.{yes}"), &format!("b{id}.{no}"));
            }
            (Exit::Branch { condition, yes, no }, _) => {
                let condition = self.get(*condition);
                self.w.line(format_args!("br {condition}, {}, {}", edge(yes), edge(no)));
            }
            (Exit::Switch { value, cases, otherwise }, _) => {
                let value = self.integer(*value);
                let cases: Vec<_> = cases.iter().map(|(case, to)| format!("i32 {case}, {}", edge(to))).collect();
                self.w.line(format_args!("switch {value}, {} [{}]", edge(otherwise), cases.join(" ")));
            }
            (Exit::Stop(stop), _) => self.w.line(format_args!("ret i32 {}", abi::STOPPED + stop)),
            (Exit::Leave, _) => self.end_turn(Some(offset_of!(Context, left))),
            _ => self.end_turn(None),
        }
        self.forget_vectors_of_bits();
        let made = std::mem::take(&mut self.made);
        for &to in successors.iter().filter(|_| successors.len() > 1) {
            self.w.start_block(&format!("b{id}.{to}"));
            self.made.clone_from(&made);
            self.follow(id, to);
        }
        std::mem::take(&mut self.w.text)
    }

    fn straight_code(&mut self, id: BlockId) {
        self.w.label = format!("b{id}");
        self.layouts = Default::default();
        self.made.clear();
        let (mut rest, mut length) = (self.function.blocks[id].insts.as_slice(), 0);
        while let Some(&value) = rest.first() {
            if let Some(run) = self.outline.regions.run_from(value) {
                self.run(run);
                (rest, length) = (&rest[run.values.len()..], 0);
                continue;
            }
            if length == LONGEST_BLOCK {
                // LLVM would join the blocks again across a plain branch.
                let label = self.w.fresh("rest");
                self.w.line(format_args!(r#"callbr void asm "", ""() to label %{label} []"#));
                self.w.start_block(&label);
                self.made.clear();
                length = 0;
            }
            if !self.outline.invariants.contains(value) {
                self.instruction(value);
            }
            (rest, length) = (&rest[1..], length + 1);
        }
    }

    /// The edges into and out of a sliced loop are emitted with that loop.
    fn follow(&mut self, from: BlockId, to: BlockId) {
        let [left, entered] =
            [from, to].map(|id| self.outline.regions.loop_around(id).map(|sliced| sliced.free.blocks[0]));
        match (left.filter(|_| self.slicing.is_some()), entered) {
            (left, entered) if left == entered => self.edge(from, to),
            (Some(head), _) => self.w.line(format_args!("br label %leave{head}")),
            _ => self.w.line(format_args!("br label %enter{to}")),
        }
    }

    fn sliced_loop(&mut self, sliced: &'a Loop, bodies: &mut Vec<(BlockId, String)>) {
        let head = sliced.free.blocks[0];
        self.w.start_block(&format!("enter{head}"));
        self.made.clear();
        self.start_slices(&sliced.region);
        if let Some(lane) = &sliced.lone_lane {
            let is_on = self.mask_bits(lane.first_mask);
            self.w.line(format_args!("br {is_on}, label %on{head}.lone, label %off{head}.lone"));
            self.arm(&format!("off{head}.lone"), &format!("left{head}"), |e| {
                sliced
                    .region
                    .outputs
                    .iter()
                    .zip(&lane.when_off)
                    .for_each(|(&output, &kept)| e.deliver_slice(output, kept));
                Vec::new()
            });
            self.w.start_block(&format!("on{head}.lone"));
            self.assume_on(lane.mask);
        }
        self.edge(sliced.free.entered_from, head);
        let way_in = std::mem::take(&mut self.w.text);
        let mut inside: Vec<_> = sliced.free.blocks.iter().map(|&id| (id, self.block(id))).collect();
        self.w.start_block(&format!("leave{head}"));
        self.made.clear();
        sliced.region.outputs.iter().for_each(|&output| self.deliver_slice(output, output));
        self.w.line(format_args!("br label %left{head}"));
        self.w.start_block(&format!("left{head}"));
        self.end_slices();
        self.follow(sliced.free.exit.0, sliced.free.exit.1);
        inside[0].1.extend([way_in, std::mem::take(&mut self.w.text)]);
        bodies.append(&mut inside);
    }

    /// Gives each phi its operand, all at once, and jumps.
    fn edge(&mut self, from: BlockId, to: BlockId) {
        let function = self.function;
        let edge = function.blocks[to].preds.iter().position(|&pred| pred == from).expect("edges are recorded twice");
        let mut copies = Vec::new();
        for phi in function.phis(to) {
            let operand = function[phi].args[edge];
            match self.resident(phi) {
                Some(home) if self.resident(operand) == Some(home) => {}
                Some(home) => copies.push((phi, operand, home)),
                None => {
                    let value = self.like(operand, phi);
                    let value = self.w.bitcast(&value, self.type_of_phi(phi));
                    let (_, incoming) = self.phis.entry(phi).or_insert((value.ty, Vec::new()));
                    incoming.push(format!("[{}, %{}]", value.name, self.w.label));
                }
            }
        }
        // What a copy might overwrite is fetched before any is made. The rest need not wait in registers.
        let written: FxHashSet<_> = copies.iter().map(|copy| copy.2).collect();
        for &(phi, operand, _) in &copies {
            if self.resident(operand).is_none_or(|home| written.contains(&home)) {
                self.like(operand, phi);
            }
        }
        for (phi, operand, _) in copies {
            let value = self.like(operand, phi);
            self.store_at_home(phi, &value);
        }
        self.w.line(format_args!("br label %b{to}"));
    }
}

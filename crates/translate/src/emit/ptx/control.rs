//! Blocks, the edges between them, and the end of a kernel that cannot go on.

use std::mem::offset_of;

use super::abi::Parameters;
use super::departures::incoming;
use super::order::Sync;
use super::{ADDRESS, Emitter, WORD};
use crate::emit::writer::{Type, Val};
use crate::ir::{BlockId, Exit, Op, Stop, Value};

pub fn label(block: BlockId, alone: Option<usize>) -> String {
    format!("b{block}{}", if alone == Some(1) { "upper" } else { "" })
}

impl Emitter<'_> {
    pub fn blocks(&mut self) {
        let mut bodies = Vec::new();
        for id in 0..self.function.blocks.len() {
            match self.free_loops[id].clone() {
                None => bodies.push((id, None, self.block(id, None))),
                Some(plan) if plan.head() == id => {
                    for half in self.halves() {
                        bodies.extend(plan.free.blocks.iter().map(|&id| (id, Some(half), self.block(id, Some(half)))));
                        self.leave_loop(&plan, half);
                        bodies.last_mut().expect("a loop has a block").2 += &std::mem::take(&mut self.w.text);
                    }
                }
                Some(_) => {}
            }
        }
        self.prologue();
        for (id, alone, body) in bodies {
            self.alone = alone;
            self.w.start_block(&label(id, alone));
            for phi in self.function.phis(id) {
                for half in self.halves_of(phi) {
                    let own = self.phi(phi, half);
                    // Departures may have replaced every edge to a block.
                    match self.incoming.get(&(phi, half)) {
                        Some(incoming) => {
                            self.w.line(format_args!("{} = phi {} {}", own.name, own.ty, incoming.join(", ")))
                        }
                        None => self.w.line(format_args!("{} = freeze {} poison", own.name, own.ty)),
                    }
                }
            }
            self.w.text += &body;
        }
    }

    /// Starts a block that the one before need not lead to.
    pub fn start_block(&mut self, label: &str) {
        self.w.start_block(label);
        self.made = Default::default();
    }

    pub fn phi(&self, phi: Value, half: usize) -> Val {
        Type::of(self.function[phi].width).named(format_args!("%p{}.{half}", phi.0))
    }

    fn in_turn(&mut self, value: Value) {
        if let Some(&sync) = self.syncs.get(&value).filter(|_| self.alone.is_none()) {
            self.run(sync.ptx(), &[]);
        }
        let halves = self.instruction(value);
        let halves = self.anchor_if_wanted(value, halves);
        self.define(value, halves);
    }

    /// A uniform condition without which a store has no lanes.
    fn condition_of(&self, store: Value) -> Option<Value> {
        let inst = &self.function[store];
        let &mask = inst.args.first().filter(|_| matches!(inst.op, Op::Store(_)))?;
        let factors = self.function.operands::<2>(mask, Op::And).unwrap_or([mask; 2]);
        factors.into_iter().rfind(|&it| !self.varying[it.index()] && self.function.constant(it).is_none())
    }

    /// One branch passes stores of one kind that share such a condition.
    fn stores_or_none(&mut self, stores: &[Value]) {
        // Later accesses count on the warp having met here, and on the first store's fence.
        let sync = self.syncs.remove(&stores[0]).unwrap_or(Sync::Warp);
        self.run(sync.ptx(), &[]);
        let condition = self.get(self.condition_of(stores[0]).expect("they share one"), 0);
        self.only_if(&condition, &[], |e| {
            for &store in stores {
                e.in_turn(store);
            }
            e.made = Default::default();
            Vec::new()
        });
    }

    /// The text that follows the block's phis.
    fn block(&mut self, id: BlockId, alone: Option<usize>) -> String {
        let (block, own) = (&self.function.blocks[id], label(id, alone));
        (self.w.label, self.alone) = (own.clone(), alone);
        self.made = Default::default();
        let share_a_condition = |&a: &Value, &b: &Value| {
            self.function[a].op == self.function[b].op
                && self.condition_of(a).is_some_and(|it| Some(it) == self.condition_of(b))
        };
        for values in block.insts.chunk_by(share_a_condition).collect::<Vec<_>>() {
            match *values {
                [value] => self.in_turn(value),
                _ => self.stores_or_none(values),
            }
        }

        // Each edge has a block of its own, since a switch may have several to one target and a phi counts them.
        match &block.exit {
            Exit::Jump(to) => self.w.line(format_args!("br label %{own}.{to}")),
            Exit::Branch { condition, yes, no } => {
                let condition = self.get(*condition, 0);
                self.w.line(format_args!("br {condition}, label %{own}.{yes}, label %{own}.{no}"));
            }
            Exit::Switch { value, cases, otherwise } => {
                let value = self.get(*value, 0);
                let cases: Vec<_> = cases.iter().map(|(case, to)| format!("i32 {case}, label %{own}.{to}")).collect();
                self.w.line(format_args!("switch {value}, label %{own}.{otherwise} [{}]", cases.join(" ")));
            }
            Exit::Stop(stop) => {
                self.stopping.push(format!("[{stop}, %{}]", self.w.label));
                self.w.line("br label %stop");
            }
            Exit::End => self.w.line("ret void"),
            Exit::Leave => unreachable!("code for a card is lifted with nowhere to leave for"),
        }
        for next in block.exit.successors() {
            self.start_block(&format!("{own}.{next}"));
            self.alone = alone;
            match self.free_loops[id].clone().zip(alone) {
                Some((plan, half)) if plan.free.exit == (id, next) => self.depart(&plan, &Vec::new(), half),
                Some((plan, half)) => match plan.departures.get(&(id, next)) {
                    Some(steps) => self.depart(&plan, steps, half),
                    None => self.jump(id, next),
                },
                None => self.edge(id, next),
            }
        }
        std::mem::take(&mut self.w.text)
    }

    /// Goes on from code that the whole warp runs.
    pub fn edge(&mut self, from: BlockId, to: BlockId) {
        match self.free_loops[to].clone() {
            Some(plan) => self.enter_loop(&plan, 0),
            None => self.jump(from, to),
        }
    }

    pub fn jump(&mut self, from: BlockId, to: BlockId) {
        for phi in self.function.phis(to) {
            for half in self.halves_of(phi) {
                let value = self.get(incoming(self.function, phi, from), half);
                self.incoming.entry((phi, half)).or_default().push(format!("[{}, %{}]", value.name, self.w.label));
            }
        }
        self.w.line(format_args!("br label %{}", label(to, self.alone)));
    }

    pub fn stop_if(&mut self, condition: &Val, stop: u32) {
        let onwards = self.w.fresh("on");
        self.stopping.push(format!("[{stop}, %{}]", self.w.label));
        self.w.line(format_args!("br {condition}, label %stop, label %{onwards}"));
        self.w.start_block(&onwards);
    }

    /// The number of a stop that the lowering itself needs.
    pub fn stop_number(&mut self, stop: Stop) -> u32 {
        let known = self.stops.iter().rposition(|known| *known == stop);
        known.unwrap_or_else(|| {
            self.stops.push(stop);
            self.stops.len() - 1
        }) as u32
    }

    /// Only the first thread to come here traps, so that none ends the kernel before the report is written.
    pub fn stop_block(&mut self) {
        if self.stopping.is_empty() {
            return;
        }
        self.w.start_block("stop");
        let stop = self.w.define(WORD, format_args!("phi i32 {}", self.stopping.join(", ")));
        let report = self.parameter(offset_of!(Parameters, stopped), ADDRESS);
        let kernel = self.parameter(offset_of!(Parameters, kernel_number), WORD);
        let [x, y, z] = [0, 1, 2].map(|axis| self.group_id(axis));
        let writes = (2..6).map(|operand| format!("st.volatile.global.b32 [$0+{}], ${operand}; ", 4 * (operand - 1)));
        let ptx = format!(
            "{{ .reg .b32 old; .reg .pred late; atom.global.cas.b32 old, [$0], 0, $1; setp.ne.b32 late, old, 0; \
             @late exit; {}fence.sc.sys; trap; }}",
            writes.collect::<String>()
        );
        self.run(&ptx, &[&report, &kernel, &stop, &x, &y, &z]);
        self.w.line("ret void");
    }
}

//! The loop that gives each wave its turn, and the ways in which a turn ends.
//!
//! A wave suspends by recording where it goes on, and marking itself in the context. Which waves run next, and when
//! those at a barrier are released, is for the back end's scheduler to say. Only a whole kernel in which nothing but
//! barriers ends a turn releases them itself, by the same rule: a call for each round slows a reduction by a quarter.

use std::mem::offset_of;

use super::Emitter;
use crate::abi::{Context, MOST_WAVES, patience};
use crate::emit::writer::Type;
use crate::ir::{Function, Op, Value};

fn patience_spent(op: &Op) -> Option<u32> {
    match op {
        Op::Poll { likely: false } => Some(patience::POLL),
        Op::Sleep => Some(patience::SLEEP),
        Op::Poll { likely: true } => Some(patience::LIKELY_POLL),
        _ => None,
    }
}

pub fn is_checked(function: &Function) -> bool {
    function.insts.iter().any(|inst| matches!(inst.op, Op::Touch(_) | Op::Guard(_) | Op::Suspect(_)))
}

/// Whether waves wait only at barriers, and the checker need not hear of those.
pub fn has_only_plain_barriers(function: &Function) -> bool {
    !is_checked(function)
        && function.insts.iter().all(|inst| !inst.op.suspends() || matches!(inst.op, Op::Barrier | Op::GiveWay))
}

/// The back end's scheduler would take a wave that gives way for one that polls.
pub fn drop_hints(Function { insts, blocks, .. }: &mut Function) {
    blocks.iter_mut().for_each(|block| block.insts.retain(|value| insts[value.index()].op != Op::GiveWay));
}

impl Emitter<'_> {
    /// Comes before the blocks, and defines the names that they share.
    pub fn turns(&mut self, invariants: &str) {
        self.w.start_block("entry");
        self.allocate_stack();
        let shared = self.field(offset_of!(Context, shared));
        self.w.line(format_args!("%shared = load ptr, {shared}, !invariant.load !{{}}"));
        let arguments = self.field(offset_of!(Context, kernarg));
        self.w.line(format_args!("%arguments = load ptr, {arguments}, !invariant.load !{{}}"));
        self.forget_copies();
        self.w.text.push_str(invariants);
        self.w.line("br label %turn");

        self.w.start_block("turn");
        let further_rounds =
            if self.outline.releases_barriers { ", [%behind, %release], [%released, %barrier]" } else { "" };
        self.w.line(format_args!("%waves = phi i64 [%order, %entry], [%waves.left, %next]{further_rounds}"));
        let waves = Type::int(64).named("%waves");
        let lowest = self.w.intrinsic("cttz", &[&waves, &Type::int(1).constant(1)]);
        let lower = self.w.with_constant("add", &waves, -1);
        self.w.line(format_args!("%waves.left = and {lower}, %waves"));
        self.w.line("%own = xor i64 %waves.left, %waves");
        self.w.line(format_args!("%wave64 = and {lowest}, 31"));
        self.w.line("%wave = trunc i64 %wave64 to i32");
        self.w.line("%bit = shl i32 1, %wave");
        let running = self.field(offset_of!(Context, wave));
        self.w.line(format_args!("store i32 %wave, {running}"));
        self.w.line(format_args!("store i32 {}, ptr %patience", patience::TURN));
        self.w.line(format_args!(
            "%frame = getelementptr [{} x i8], ptr %frames, i64 %wave64",
            self.outline.frame_bytes()
        ));
        let points = self.field(offset_of!(Context, resume));
        self.w.line(format_args!("%resume = getelementptr i32, {points}, i64 %wave64"));
        let point = self.w.load(Type::int(32), &Type::POINTER.named("%resume"), 4);
        let resumes: String =
            (1..=self.resume_points).map(|point| format!(" i32 {point}, label %resume{point}")).collect();
        self.w.line(format_args!("switch {point}, label %lost [i32 0, label %b0{resumes}]"));
        self.w.start_block("lost");
        self.w.line("unreachable");

        self.w.start_block("next");
        let more = self.w.compare_to("icmp ne", &Type::int(64).named("%waves.left"), 0);
        self.w.line(format_args!("br {more}, label %turn, label %release"));
        self.w.start_block("release");
        if self.outline.releases_barriers {
            self.release_barrier();
        }
        self.w.line("ret i32 0");
    }

    /// Starts another round: of the waves that gave way, or else of those that have arrived, with wave 0 last.
    fn release_barrier(&mut self) {
        self.w.line("%behind = load i64, ptr %gave_way");
        self.w.line("store i64 0, ptr %gave_way");
        let any_behind = self.w.compare_to("icmp ne", &Type::int(64).named("%behind"), 0);
        self.w.line(format_args!("br {any_behind}, label %turn, label %barrier"));
        self.w.start_block("barrier");
        let set = Type::POINTER.named("%arrived");
        let arrived = self.w.load(Type::int(32), &set, 4);
        self.w.store(&arrived.ty.constant(0), &set, 4);
        let arrived = self.w.resize(&arrived, 64);
        let first_wave = self.w.with_constant("and", &arrived, 1);
        let moved_to_the_end = self.w.with_constant("mul", &first_wave, (1 << MOST_WAVES) - 1);
        self.w.line(format_args!("%released = add {arrived}, {}", moved_to_the_end.name));
        let any = self.w.compare_to("icmp ne", &arrived, 0);
        self.w.line(format_args!("br {any}, label %turn, label %finish"));
        self.w.start_block("finish");
    }

    fn allocate_stack(&mut self) {
        let mut variables: Vec<_> =
            self.outline.homes.of.iter().filter(|(_, home)| home.is_variable).map(|(&value, _)| value).collect();
        variables.sort_unstable();
        for value in variables {
            self.w.line(format_args!("%home{} = alloca {}, align 64", value.0, self.type_of(value)));
        }
        self.w.line(format_args!("%stack = alloca [{} x i8], align 64", self.stack_bytes));
        self.w.line("%patience = alloca i32");
        self.w.line("%arrived = alloca i32");
        self.w.line("store i32 0, ptr %arrived");
        self.w.line("%gave_way = alloca i64");
        self.w.line("store i64 0, ptr %gave_way");
    }

    /// Adds the wave to the set at that offset of the context.
    fn mark_wave(&mut self, set: usize) {
        let field = if self.outline.releases_barriers { Type::POINTER.named("%arrived") } else { self.field(set) };
        let before = self.w.load(Type::int(32), &field, 4);
        let after = self.w.binary("or", &before, &Type::int(32).named("%bit"));
        self.w.store(&after, &field, 4);
    }

    /// A wave that joins no set has ended.
    pub fn end_turn(&mut self, set: Option<usize>) {
        if let Some(set) = set {
            self.mark_wave(set);
        }
        self.w.line("br label %next");
    }

    pub fn suspend(&mut self, at: Value) {
        self.resume_points += 1;
        self.layouts = Default::default();
        let (point, op) = (self.resume_points, &self.function[at].op);
        let (resume, onwards) = (format!("resume{point}"), format!("after{point}"));
        let mut resumes_at = onwards.clone();
        if let Some(spent) = patience_spent(op) {
            let (counter, tired) = (Type::POINTER.named("%patience"), format!("tired{point}"));
            let left = self.w.load(Type::int(32), &counter, 4);
            let left = self.w.with_constant("sub", &left, spent.into());
            self.w.store(&left, &counter, 4);
            let patient = self.w.compare_to("icmp sgt", &left, 0);
            self.w.branch_likely(&patient, &onwards, &tired);
            self.w.start_block(&tired);
        } else if let &[address, value] = self.function[at].args.as_slice() {
            let asleep = format!("asleep{point}");
            resumes_at = format!("look{point}");
            self.w.line(format_args!("br label %{resumes_at}"));
            self.w.start_block(&resumes_at);
            self.made.clear();
            let (pointer, value) = (self.pointer(address), self.integer(value));
            let now = self.w.define(value.ty, format_args!("load atomic i32, {pointer} acquire, align 4"));
            let changed = self.w.compare("icmp ne", &now, &value);
            self.w.branch_likely(&changed, &onwards, &asleep);
            self.w.start_block(&asleep);
        }
        if let Some(&idle) = self.outline.idle_after.get(&at).filter(|&&idle| idle != 0) {
            let done = self.w.with_constant("and", &Type::int(32).named("%bit"), idle.into());
            let done = self.w.compare_to("icmp ne", &done, 0);
            self.w.line(format_args!("br {done}, label %next, label %busy{point}"));
            self.w.start_block(&format!("busy{point}"));
            if self.outline.releases_barriers {
                self.go_on_if_alone(&onwards);
            }
        }
        if matches!(op, Op::Sleep | Op::SleepWhile) {
            self.mark_wave(offset_of!(Context, sleeping));
        }
        let variables: Vec<_> = self.outline.homes.across[&at]
            .iter()
            .copied()
            .filter(|value| self.outline.homes.of[value].is_variable)
            .collect();
        self.move_variables(&variables, true);
        self.w.line(format_args!("store i32 {point}, ptr %resume"));
        match op {
            Op::Barrier => self.end_turn(Some(offset_of!(Context, arrived))),
            Op::GiveWay => self.give_way(),
            _ => self.end_turn(Some(offset_of!(Context, yielded))),
        }
        self.w.start_block(&resume);
        self.move_variables(&variables, false);
        self.w.line(format_args!("br label %{resumes_at}"));
        self.w.start_block(&onwards);
        self.made.clear();
    }

    /// The wave keeps its place in the order.
    fn give_way(&mut self) {
        let set = Type::POINTER.named("%gave_way");
        let before = self.w.load(Type::int(64), &set, 8);
        let after = self.w.binary("or", &before, &before.ty.named("%own"));
        self.w.store(&after, &set, 8);
        self.end_turn(None);
    }

    /// The last wave that is left has none to wait for at a barrier.
    fn go_on_if_alone(&mut self, onwards: &str) {
        let arrived = self.w.load(Type::int(32), &Type::POINTER.named("%arrived"), 4);
        let arrived = self.w.resize(&arrived, 64);
        let behind = self.w.load(Type::int(64), &Type::POINTER.named("%gave_way"), 8);
        let others = self.w.binary("or", &arrived, &Type::int(64).named("%waves.left"));
        let others = self.w.binary("or", &others, &behind);
        let (is_alone, waits) = (self.w.compare_to("icmp eq", &others, 0), self.w.fresh("wait"));
        self.w.line(format_args!("br {is_alone}, label %{onwards}, label %{waits}"));
        self.w.start_block(&waits);
    }

    fn move_variables(&mut self, values: &[Value], to_frame: bool) {
        for &value in values {
            let ((from, align), (to, _)) = (self.place(value, to_frame), self.place(value, !to_frame));
            let contents = self.w.load(self.type_of(value), &from, align);
            self.w.store(&contents, &to, align);
        }
    }
}

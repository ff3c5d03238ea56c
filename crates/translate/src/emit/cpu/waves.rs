//! Takes turns among a workgroup's waves, inside the generated function.
//!
//! A wave suspends by recording where it goes on and jumping back to the scheduler. When none is left to run,
//! those at the barrier are released, unless some have yielded: then the function returns, so that the
//! back end can run whatever they may be waiting for. A wave that ends is simply never pending again.
//!
//! After a barrier wave 0 runs last, as bit 32 of the pending set. Real code, rocPRIM's included, lets thread 0
//! overwrite a shared variable that the others have yet to read, and on a GPU they are never that far behind.

use std::mem::offset_of;

use super::Emitter;
use super::abi::{Context, FINISHED, Helper, SLEEPING, YIELDED};
use crate::emit::writer::Type;
use crate::ir::{Op, Value};

/// What a wave may spend in one turn before it yields.
const PATIENCE: u32 = 4096;

/// Sleeps cost less than likely polls, since a wave that only delays itself may be the one that the others wait for.
fn patience_spent(op: &Op) -> Option<i64> {
    match op {
        Op::Poll { likely: false } => Some(1),
        Op::Sleep => Some(16),
        Op::Poll { likely: true } => Some(64),
        _ => None,
    }
}

impl Emitter<'_> {
    pub fn scheduler(&mut self) {
        let (frame_bytes, stack_bytes) = (self.homes.frame_bytes, self.stack_bytes);
        let mut variables: Vec<_> =
            self.homes.of.iter().filter(|(_, home)| home.is_variable).map(|(&value, _)| value).collect();
        variables.sort_unstable();
        let variables: String = variables
            .iter()
            .map(|&value| format!("  %home{} = alloca {}, align 64\n", value.0, self.type_of(value)))
            .collect();
        let resumes: String =
            (1..=self.resume_points).map(|point| format!(" i32 {point}, label %resume{point}")).collect();
        let field = |offset: usize| format!("getelementptr i8, ptr %context, i64 {offset}");
        let [pending, arrived, wave, resume, frames, shared] = [
            offset_of!(Context, pending),
            offset_of!(Context, arrived),
            offset_of!(Context, wave),
            offset_of!(Context, resume),
            offset_of!(Context, frames),
            offset_of!(Context, shared),
        ]
        .map(field);
        self.w.declarations.insert("declare i64 @llvm.cttz.i64(i64, i1) nounwind".to_owned());
        self.w.text += &format!(
            "entry:
{variables}  %stack = alloca [{stack_bytes} x i8], align 64
  %pending = alloca i64
  %arrived = alloca i32
  %yielded = alloca i32
  %outcome = alloca i32
  %patience = alloca i32
  %pending.field = {pending}
  %arrived.field = {arrived}
  %wave.field = {wave}
  %resume.field = {resume}
  %frames.field = {frames}
  %shared.field = {shared}
  %frames = load ptr, ptr %frames.field, !invariant.load !{{}}
  %shared = load ptr, ptr %shared.field, !invariant.load !{{}}
  %pending.first = load i32, ptr %pending.field
  %arrived.first = load i32, ptr %arrived.field
  %pending.wide = zext i32 %pending.first to i64
  store i64 %pending.wide, ptr %pending
  store i32 %arrived.first, ptr %arrived
  store i32 0, ptr %yielded
  store i32 {YIELDED}, ptr %outcome
  br label %turn
turn:
  %waves = load i64, ptr %pending
  %place = call i64 @llvm.cttz.i64(i64 %waves, i1 true)
  %wave64 = and i64 %place, 31
  %wave = trunc i64 %wave64 to i32
  %waves.less = add i64 %waves, -1
  %waves.left = and i64 %waves, %waves.less
  %bit = shl i32 1, %wave
  store i64 %waves.left, ptr %pending
  store i32 %wave, ptr %wave.field
  store i32 {PATIENCE}, ptr %patience
  %frame.offset = mul i64 %wave64, {frame_bytes}
  %frame = getelementptr i8, ptr %frames, i64 %frame.offset
  %resume = getelementptr i32, ptr %resume.field, i64 %wave64
  %point = load i32, ptr %resume
  switch i32 %point, label %lost [i32 0, label %b0{resumes}]
lost:
  unreachable
barrier:
  %arrived.before = load i32, ptr %arrived
  %arrived.after = or i32 %arrived.before, %bit
  store i32 %arrived.after, ptr %arrived
  br label %next
yield:
  %yielded.before = load i32, ptr %yielded
  %yielded.after = or i32 %yielded.before, %bit
  store i32 %yielded.after, ptr %yielded
  br label %next
next:
  %more = icmp ne i64 %waves.left, 0
  br i1 %more, label %turn, label %round
round:
  %yielded.all = load i32, ptr %yielded
  %arrived.all = load i32, ptr %arrived
  %any.yielded = icmp ne i32 %yielded.all, 0
  br i1 %any.yielded, label %park, label %release
park:
  store i32 %yielded.all, ptr %pending.field
  store i32 %arrived.all, ptr %arrived.field
  %why = load i32, ptr %outcome
  ret i32 %why
release:
"
        );
        if self.function.insts.iter().any(|inst| matches!(inst.op, Op::Touch(_))) {
            self.call_helper(Helper::Synchronised, None, 0);
        }
        self.w.text += &format!(
            "  %released = zext i32 %arrived.all to i64
  %first = and i64 %released, 1
  %moved = mul i64 %first, 4294967295
  %reordered = add i64 %released, %moved
  store i64 %reordered, ptr %pending
  store i32 0, ptr %arrived
  %any.arrived = icmp ne i32 %arrived.all, 0
  br i1 %any.arrived, label %turn, label %finish
finish:
  ret i32 {FINISHED}
"
        );
    }

    pub fn suspend(&mut self, at: Value) {
        self.resume_points += 1;
        let (point, op) = (self.resume_points, &self.function[at].op);
        let (resume, onwards) = (format!("resume{point}"), format!("after{point}"));
        let mut resumes_at = onwards.clone();
        if let Some(spent) = patience_spent(op) {
            let (counter, tired) = (Type::POINTER.named("%patience"), format!("tired{point}"));
            let left = self.w.load(Type::int(32), &counter, 4);
            let left = self.w.with_constant("sub", &left, spent);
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
        if let Some(&idle) = self.idle_after.get(&at).filter(|&&idle| idle != 0) {
            let done = self.w.with_constant("and", &Type::int(32).named("%bit"), idle.into());
            let done = self.w.compare_to("icmp ne", &done, 0);
            self.w.line(format_args!("br {done}, label %next, label %busy{point}"));
            self.w.start_block(&format!("busy{point}"));
        }
        if matches!(op, Op::Sleep | Op::SleepWhile) {
            self.w.line(format_args!("store i32 {SLEEPING}, ptr %outcome"));
        }
        let variables: Vec<_> =
            self.homes.across[&at].iter().copied().filter(|value| self.homes.of[value].is_variable).collect();
        self.move_variables(&variables, true);
        self.w.line(format_args!("store i32 {point}, ptr %resume"));
        self.w.line(if *op == Op::Barrier { "br label %barrier" } else { "br label %yield" });
        self.w.start_block(&resume);
        self.move_variables(&variables, false);
        self.w.line(format_args!("br label %{resumes_at}"));
        self.w.start_block(&onwards);
        self.made.clear();
    }

    fn move_variables(&mut self, values: &[Value], to_frame: bool) {
        for &value in values {
            let ((from, align), (to, _)) = (self.place(value, to_frame), self.place(value, !to_frame));
            let contents = self.w.load(self.type_of(value), &from, align);
            self.w.store(&contents, &to, align);
        }
    }
}

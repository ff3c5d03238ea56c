//! Works out long arithmetic on a choice between two constants, once for each of them.
//!
//! AMD's `powf` replaces its base by 1 if the exponent is 0. That hides a constant base from the compiler, which then
//! leaves its logarithm to every thread.

use std::hint::black_box;

use crate::ir::{Function, Op, Value, evaluate, evaluate_float};
use crate::passes::rebuild::rebuild;

/// Shorter arithmetic costs no more than a select with two constants of its own.
const LEAST_STEPS: u32 = 6;

/// A value that follows from one condition.
#[derive(Clone, Copy)]
struct Choice {
    condition: Value,
    /// Where it does not hold, and where it does.
    bits: [u64; 2],
    /// The longest chain of operations since the condition.
    steps: u32,
}

pub fn fold_choices(function: Function) -> Function {
    let mut choices = vec![None; function.insts.len()];
    for value in function.ordered() {
        choices[value.index()] = derived(&function, &choices, value).or_else(|| between_constants(&function, value));
    }
    let is_long = |choice: &Choice| choice.steps >= LEAST_STEPS;
    if !choices.iter().flatten().any(is_long) || !has_default_float_modes() {
        return function;
    }
    rebuild(&function, |r, value| {
        let Choice { condition, bits, .. } = choices[value.index()].filter(is_long)?;
        let [no, yes] = bits.map(|bits| r.constant(function[value].width, bits));
        Some(r.select(r.get(condition), yes, no))
    })
}

fn between_constants(function: &Function, value: Value) -> Option<Choice> {
    let [condition, yes, no] = function.operands(value, Op::Select)?;
    let bits = [function.constant(no)?, function.constant(yes)?];
    Some(Choice { condition, bits, steps: 0 })
}

fn derived(function: &Function, choices: &[Option<Choice>], value: Value) -> Option<Choice> {
    let inst = &function[value];
    let operands = inst.args.iter().filter_map(|arg| choices[arg.index()]);
    let Choice { condition, steps, .. } = operands.max_by_key(|choice| choice.steps)?;
    let operand_width = function[inst.args[0]].width;
    let result = |side: usize| {
        let operand = |&arg: &Value| {
            let choice = choices[arg.index()].filter(|choice| choice.condition == condition);
            function.constant(arg).or(choice.map(|choice| choice.bits[side]))
        };
        let args: Vec<_> = inst.args.iter().map(operand).collect::<Option<_>>()?;
        evaluate(&inst.op, inst.width, operand_width, &args)
            .or_else(|| evaluate_float(&inst.op, inst.width, operand_width, &args))
    };
    Some(Choice { condition, bits: [result(0)?, result(1)?], steps: steps + 1 })
}

/// The thread may have inherited others from the program.
fn has_default_float_modes() -> bool {
    let keeps_denormals = black_box(black_box(f32::MIN_POSITIVE) / 2.0) * 2.0 == f32::MIN_POSITIVE;
    let rounded = |ulps: f32| black_box(1.0) + ulps * f32::EPSILON;
    keeps_denormals && rounded(0.25) == 1.0 && rounded(0.75) > 1.0
}

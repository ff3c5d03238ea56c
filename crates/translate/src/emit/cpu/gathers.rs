//! Tells the addresses that vector moves serve badly.

use crate::ir::{Function, Inst, Op, Value, Width};

/// How far back an address is searched for loaded data.
const SEARCH_DEPTH: u32 = 6;
/// In [lines](crate::ir::Spread::crowding).
const CROWDED: usize = 16;
/// In bytes. Lanes whose pointers move further may well lie side by side.
const LONGEST_STEP: u64 = 16;

/// Whether a value evidently comes from memory, lane by lane.
pub fn is_loaded(function: &Function, varying: &[bool], value: Value) -> bool {
    fn within(depth: u32, function: &Function, varying: &[bool], value: Value) -> bool {
        let inst = &function[value];
        let from_operands = || depth > 0 && inst.args.iter().any(|&arg| within(depth - 1, function, varying, arg));
        varying[value.index()] && inst.width != Width::Bool && (matches!(inst.op, Op::Part(_)) || from_operands())
    }
    within(SEARCH_DEPTH, function, varying, value)
}

/// Whether each lane goes along a row of its own in the loop with these `values`, and lanes in step would be slow at it.
pub fn is_walk(function: &Function, address: Value, values: &[Value]) -> bool {
    let is_short_step = |phi: Value, next: Value| {
        let (before, step) = function.split_constant(next);
        before == phi && (step as i64).unsigned_abs() <= LONGEST_STEP
    };
    match &function[address].op {
        Op::Spread(spread) => spread.crowding() >= CROWDED,
        _ => {
            let (pointer, _) = function.split_constant(address);
            let is_carried = function[pointer].op == Op::Phi && function[pointer].width == Width::B64;
            is_carried
                && values.contains(&pointer)
                && function[pointer].args.iter().any(|&next| is_short_step(pointer, next))
        }
    }
}

/// The loads and stores among these values.
pub fn accesses<'a>(function: &'a Function, values: &'a [Value]) -> impl Iterator<Item = &'a Inst> {
    values.iter().map(|&value| &function[value]).filter(|inst| matches!(inst.op, Op::Load(_) | Op::Store(_)))
}

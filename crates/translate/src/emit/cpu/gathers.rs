//! Tells the addresses that no test at run time would find regular.

use crate::ir::{Function, Op, Value, Width};

/// How far back an address is searched for loaded data.
const SEARCH_DEPTH: u32 = 6;

/// Whether a value evidently comes from memory, lane by lane.
pub fn is_loaded(function: &Function, varying: &[bool], value: Value) -> bool {
    fn within(depth: u32, function: &Function, varying: &[bool], value: Value) -> bool {
        let inst = &function[value];
        let from_operands = || depth > 0 && inst.args.iter().any(|&arg| within(depth - 1, function, varying, arg));
        varying[value.index()] && inst.width != Width::Bool && (matches!(inst.op, Op::Part(_)) || from_operands())
    }
    within(SEARCH_DEPTH, function, varying, value)
}

//! Turns an offset that is only there to fail a buffer's range check back into a mask.
//!
//! Compilers *park* the lanes that must not load or store at an offset past the buffer's end, which spares them a
//! branch. That select would hide how the other lanes lie.

use rustc_hash::FxHashMap;

use crate::ir::{Function, Op, Space, Value, Width};
use crate::passes::rebuild::{Rebuilder, rebuild};

/// How many operations may lie between the select and the access.
const SEARCH_DEPTH: u32 = 6;

pub fn mask_parked_lanes(function: Function) -> Function {
    let select_of = |access: Value| {
        let inst = &function[access];
        let is_global = matches!(inst.op, Op::Load(access) | Op::Store(access) if access.space == Space::Global);
        is_global.then(|| select_behind(&function, inst.args[1], SEARCH_DEPTH))?
    };
    let with_mask = |access| select_of(access).map(|select| (function[access].args[0], select));
    let masks: FxHashMap<_, _> = function.ordered().into_iter().filter_map(with_mask).collect();
    if masks.is_empty() {
        return function;
    }
    rebuild(&function, |r, value| match masks.get(&value) {
        Some(&select) => unpark_mask(r, value, select),
        None => unpark_access(r, value, select_of(value)?),
    })
}

/// A mask that is off in all parked lanes says so outright.
fn unpark_mask(r: &Rebuilder, mask: Value, select: Value) -> Option<Value> {
    let [condition, offset, parked] = r.old.operands(select, Op::Select).filter(|_| may_use(r, mask, select))?;
    let with = |stand_in| substitute(r, mask, select, r.get(stand_in), SEARCH_DEPTH);
    (r.known(with(parked)) == Some(0)).then(|| r.and(r.get(condition), with(offset)))
}

fn unpark_access(r: &Rebuilder, value: Value, select: Value) -> Option<Value> {
    let (inst, mut args) = (&r.old[value], r.args(value));
    let [condition, offset, _] = r.old.operands(select, Op::Select)?;
    if r.known(r.and_not(args[0], r.get(condition))) != Some(0) {
        return None;
    }
    let has_room = matches!(inst.op, Op::Load(access) | Op::Store(access) if access.has_room);
    for index in [1].into_iter().chain(has_room.then_some(args.len() - 1)) {
        args[index] = substitute(r, inst.args[index], select, r.get(offset), SEARCH_DEPTH);
    }
    Some(r.make(inst.op.clone(), inst.width, &args))
}

/// A select between some offset and a constant, that an address adds to something.
fn select_behind(function: &Function, address: Value, depth: u32) -> Option<Value> {
    let inst = &function[address];
    match inst.op {
        Op::Select if inst.width == Width::B32 => function.constant(inst.args[2]).map(|_| address),
        Op::Add | Op::ZeroExtend => {
            inst.args.iter().find_map(|&arg| select_behind(function, arg, depth.checked_sub(1)?))
        }
        _ => None,
    }
}

/// Whether an old value may be worked out from the select, lane by lane.
fn may_use(r: &Rebuilder, value: Value, select: Value) -> bool {
    value > select && r.old[value].op.is_lanewise() && !matches!(r.old[value].op, Op::Part(_))
}

/// An old value, rebuilt for the lanes in which the old `select` gives the new `stand_in`.
fn substitute(r: &Rebuilder, value: Value, select: Value, stand_in: Value, depth: u32) -> Value {
    match depth {
        _ if value == select => stand_in,
        1.. if may_use(r, value, select) => {
            r.copy_with(value, |arg| Some(substitute(r, arg, select, stand_in, depth - 1)))
        }
        _ => r.get(value),
    }
}

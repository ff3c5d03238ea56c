//! Puts tensor products between a global load and its first use, so that they hide its latency.
//!
//! The driver's compiler expects a load to be quick, and would move that use up among the first products. A
//! [boundary](Native::Boundary) keeps it back.

use rustc_hash::FxHashSet;

use super::samples::Samples;
use crate::ir::{Access, BlockId, Function, Inst, Native, Op, Space, Value, Width};

/// Fewer would hide next to nothing.
const LEAST_PRODUCTS: usize = 4;

pub fn overlap_loads(function: &mut Function) {
    for block in 0..function.blocks.len() {
        let Some((before, after)) = split(function, block) else { continue };
        function.blocks[block].insts = before;
        function.append(block, Inst::new(Op::Native(Native::Boundary), Width::Void, &[]));
        function.blocks[block].insts.extend(after);
    }
}

fn is_product(inst: &Inst) -> bool {
    matches!(inst.op, Op::Native(Native::Product(_)))
}

fn is_global_load(inst: &Inst) -> bool {
    matches!(inst.op, Op::Load(Access { space: Space::Global, .. }))
}

/// A block's values on the two sides of its boundary. Only pure ones change their order.
fn split(function: &Function, block: BlockId) -> Option<(Vec<Value>, Vec<Value>)> {
    let values = &function.blocks[block].insts;
    let is_fixed = |value: Value| !function[value].op.is_pure();
    let first_load = values.iter().position(|&value| is_global_load(&function[value]))?;
    let loaded = with_users(function, values, |value| is_global_load(&function[value]));
    let waits = |&value: &Value| is_fixed(value) && function[value].args.iter().any(|arg| loaded.contains(arg));
    let first_use = values.iter().position(waits)?;
    let reads = |&value: &Value| matches!(function[value].op, Op::Load(_) | Op::Native(Native::LoadTiles));
    let (head, tail) = values.split_at(values[..first_use].iter().rposition(reads)? + 1);

    let too_late = with_users(function, tail, is_fixed);
    let is_ready =
        |value: &Value| is_product(&function[*value]) && !loaded.contains(value) && !too_late.contains(value);
    let products: Vec<_> = values[first_load..].iter().copied().filter(is_ready).collect();
    if products.len() < LEAST_PRODUCTS {
        return None;
    }
    // The last few keep the tensor cores busy while the loaded words are stored.
    let (early, late) = products.split_at(products.len() * 7 / 8);
    let roots = head.iter().copied().filter(|&value| is_fixed(value)).chain(early.iter().copied());
    let is_needed = function.reach(roots.collect(), |inst| inst.block == block && inst.op != Op::Phi);
    let may_wait = with_users(function, head, |value| loaded.contains(&value) || late.contains(&value));
    let stays: FxHashSet<_> = head.iter().filter(|value| !may_wait.contains(value)).collect();
    Some(values.iter().partition(|value| is_needed[value.index()] || stays.contains(value)))
}

/// Those of `values` that are `chosen`, or depend on one that is.
fn with_users(function: &Function, values: &[Value], chosen: impl Fn(Value) -> bool) -> FxHashSet<Value> {
    let mut found = FxHashSet::default();
    for &value in values {
        if chosen(value) || function[value].args.iter().any(|arg| found.contains(arg)) {
            found.insert(value);
        }
    }
    found
}

/// The global loads ahead of a boundary that seem to read whole sectors, which the first cache then need not keep.
pub fn streamed_loads(function: &Function) -> FxHashSet<Value> {
    let is_boundary = |value: &Value| function[*value].op == Op::Native(Native::Boundary);
    let ahead =
        function.blocks.iter().filter_map(|block| Some(&block.insts[..block.insts.iter().position(is_boundary)?]));
    let is_wide = |load: &Value| matches!(function[*load].op, Op::Load(Access { space: Space::Global, bytes: 16, .. }));
    let loads: Vec<_> = ahead.flatten().copied().filter(is_wide).collect();
    let samples = Samples::new(function, loads.iter().map(|&load| function[load].args[1]).collect());
    let fills_sectors = |load: &Value| {
        let addresses = samples.of(function[*load].args[1]);
        addresses.is_some_and(|addresses| addresses.chunks(2).all(|pair| pair[0] ^ pair[1] == 16))
    };
    loads.into_iter().filter(fills_sectors).collect()
}

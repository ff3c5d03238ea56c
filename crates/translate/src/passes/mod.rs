//! Passes over the wave IR. Each keeps the meaning of every effect.

mod check;
mod expand;
mod free_loops;
mod merges;
mod narrow;
mod polling;
mod prefetch;
mod prune;
pub mod rebuild;
mod retype;
mod shapes;
mod specialise;

use anygpu_binary::Kernel;
use rustc_hash::FxHashMap;

pub use check::instrument;
pub use expand::{expand, expand_matrices};
pub use free_loops::{FreeLoop, free_loops};
pub use polling::{mark_polling_loops, polling_blocks};
pub use prefetch::prefetch;
pub use shapes::spread_addresses;

use crate::ir::{Function, Op, Value};

/// Recovers what the compiler knew before it allocated registers: masks, 64-bit values and plain assignments.
pub fn simplify(function: &Function, kernel: &Kernel, block: Option<[u32; 3]>) -> Function {
    let mut function = specialise::fix_block_size(&rebuild::refold(function), kernel, block);
    // A wave64 mask is first joined from its halves, and then seen to be a mask.
    for _ in 0..kernel.wave_size / 32 {
        function = retype::retype_phis(&function, retype::Pairs::Uniform);
    }
    for _ in 0..2 {
        function = rebuild::refold(&function);
        prune::prune_branches(&mut function);
        merges::strip_merges(&mut function);
        function = retype::retype_phis(&narrow::narrow(&function), retype::Pairs::All);
    }
    prune::prune_branches(&mut function);
    merges::strip_merges(&mut function);
    rebuild::refold(&function)
}

/// Leaves what emitters rely on: no dead value, and each load's parts right after it.
pub fn finish(function: &Function) -> Function {
    let mut function = rebuild::refold(function);
    let live = function.live();
    let Function { insts, blocks, .. } = &mut function;
    let mut parts = FxHashMap::<Value, Vec<Value>>::default();
    for block in blocks.iter_mut() {
        block.insts.retain(|&value| {
            let inst = &insts[value.index()];
            let is_part = matches!(inst.op, Op::Part(_));
            if is_part && live[value.index()] {
                parts.entry(inst.args[0]).or_default().push(value);
            }
            live[value.index()] && !is_part
        });
    }
    for (id, block) in blocks.iter_mut().enumerate() {
        let with_parts = |&value: &Value| std::iter::once(value).chain(parts.remove(&value).unwrap_or_default());
        block.insts = block.insts.iter().flat_map(with_parts).collect();
        block.insts.iter().for_each(|value| insts[value.index()].block = id);
    }
    function
}

//! Finds which of a wave's waits need a full barrier on a CPU that reorders memory.
//!
//! Any wait may be part of a release, but most only precede the use of a loaded value. Where no global store can be
//! outstanding, a barrier for loads orders just as much, and does not drain the processor's stores.

use crate::ir::{Fence, Function, Op, Space};

/// Leaves [`Fence::Wait`] wherever a store may be outstanding, and [`Fence::WaitForLoads`] at every other wait.
pub fn classify(function: &mut Function, is_whole_kernel: bool) {
    let Function { blocks, insts, .. } = function;
    let mut outstanding_at_start = vec![false; blocks.len()];
    outstanding_at_start[0] = !is_whole_kernel;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (id, block) in blocks.iter().enumerate() {
            let mut outstanding = outstanding_at_start[id];
            for value in &block.insts {
                let op = &mut insts[value.index()].op;
                match op {
                    Op::Fence(fence @ (Fence::Wait | Fence::WaitForLoads)) => {
                        *fence = if outstanding { Fence::Wait } else { Fence::WaitForLoads };
                        outstanding = false;
                    }
                    Op::Fence(Fence::System) => outstanding = false,
                    Op::Store(access) | Op::Atomic(access, _) => {
                        outstanding |= matches!(access.space, Space::Global | Space::Flat);
                    }
                    // The workgroup's other waves run meanwhile, and this one may publish their stores.
                    _ => outstanding |= op.suspends(),
                }
            }
            for next in block.exit.successors().into_iter().filter(|_| outstanding) {
                changed |= !std::mem::replace(&mut outstanding_at_start[next], true);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Fence::{Wait, WaitForLoads};
    use super::*;

    const GLOBAL_STORE: &str = "Store(space:Global,bytes:4,coherent:false,has_room:false) true, Input(Queue), 0x0";
    const SHARED_STORE: &str = "Store(space:Shared,bytes:4,coherent:false,has_room:false) true, 0x0, 0x0";

    /// A loop of two waits and then `tail`.
    fn waits_in_loop(tail: &str, is_whole_kernel: bool) -> Vec<Fence> {
        let text =
            format!("wave 32\nb0:\n  jump b1\nb1: from b0 b1\n  Fence(Wait)\n  Fence(Wait)\n  {tail}\n  jump b1\n");
        let mut function: Function = text.parse().unwrap();
        classify(&mut function, is_whole_kernel);
        let ops = function.blocks[1].insts.iter().map(|&value| &function[value].op);
        ops.filter_map(|op| if let Op::Fence(fence) = op { Some(*fence) } else { None }).collect()
    }

    #[test]
    fn only_the_first_wait_after_a_possible_store_is_full() {
        assert_eq!(waits_in_loop(SHARED_STORE, true), [WaitForLoads, WaitForLoads]);
        assert_eq!(waits_in_loop(GLOBAL_STORE, true), [Wait, WaitForLoads]);
        assert_eq!(waits_in_loop("Barrier", true), [Wait, WaitForLoads]);
        assert_eq!(waits_in_loop(SHARED_STORE, false), [Wait, WaitForLoads]);
    }
}

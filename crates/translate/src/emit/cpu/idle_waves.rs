//! Finds the waves that have only barriers left. They can end at once, since an ended wave holds up no barrier.
//!
//! In a tree reduction that spares most of the turns.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::abi::MOST_WAVES;
use crate::ir::{BlockId, Exit, Fence, Function, Input, Op, Value, evaluate};

const SEARCH_DEPTH: u32 = 6;

/// For each barrier, a bit for each wave that does nothing after it.
pub fn find(function: &Function) -> FxHashMap<Value, u32> {
    let (mut after, mut from_start) = (FxHashMap::default(), vec![0; function.blocks.len()]);
    for (id, block) in function.blocks.iter().enumerate().rev() {
        // The head of a loop comes earlier, and so still counts as work.
        let of = |to: &BlockId| from_start[*to];
        let mut idle = match &block.exit {
            Exit::Leave | Exit::Stop(_) => 0,
            Exit::Branch { condition, yes, no } if of(yes) != of(no) => {
                let way = |wave| known(function, *condition, wave, SEARCH_DEPTH).map(|truth| [no, yes][truth as usize]);
                (0..MOST_WAVES).map(|wave| way(wave).map_or(of(yes) & of(no), of) & 1 << wave).sum()
            }
            exit => exit.successors().iter().map(of).fold(u32::MAX, |all, idle| all & idle),
        };
        for &value in block.insts.iter().rev() {
            match &function[value].op {
                Op::Barrier => _ = after.insert(value, idle),
                Op::Fence(Fence::Wait | Fence::WaitForLoads | Fence::Workgroup) => {}
                op if op.has_effect() => idle = 0,
                _ => {}
            }
        }
        from_start[id] = idle;
    }
    after
}

/// A uniform value in that wave.
fn known(function: &Function, value: Value, wave: usize, depth: u32) -> Option<u64> {
    let inst = &function[value];
    let of = |&arg: &Value| known(function, arg, wave, depth.checked_sub(1)?);
    match &inst.op {
        Op::Const(bits) => Some(*bits),
        Op::Input(Input::Wave) => Some(wave as u64),
        Op::WaveConstant(waves) => waves.get(wave).copied(),
        Op::Any => is_empty(function, inst.args[0], wave, depth).then_some(0),
        op => {
            let args: SmallVec<[u64; 3]> = inst.args.iter().map(of).collect::<Option<_>>()?;
            evaluate(op, inst.width, function[*inst.args.first()?].width, &args)
        }
    }
}

/// Whether a mask evidently has no lane set in that wave.
fn is_empty(function: &Function, mask: Value, wave: usize, depth: u32) -> bool {
    let inst = &function[mask];
    match inst.op {
        Op::Lanes => known(function, inst.args[0], wave, depth) == Some(0),
        Op::And if depth > 0 => inst.args.iter().any(|&arg| is_empty(function, arg, wave, depth - 1)),
        _ => known(function, mask, wave, depth) == Some(0),
    }
}

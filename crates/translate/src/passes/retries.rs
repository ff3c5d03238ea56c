//! Replaces a loop around a compare-and-swap by the one atomic operation that it stands for.
//!
//! Compilers write such a loop wherever a target lacks the operation, or cannot trust it for all memory. The loop's
//! body stays, and runs once, as if every lane's first guess had been right. That is an outcome which the loop could
//! have had, provided that a failed turn leaves no trace.

use rustc_hash::FxHashSet;

use super::truths::Truths;
use crate::ir::{Args, Atomic, BlockId, Compare, Exit, Function, Inst, Op, Value, Width};
use crate::passes::{merges, rebuild};

/// A block that is such a loop.
struct Retry {
    block: BlockId,
    /// Which of the block's predecessors it is itself.
    back_edge: usize,
    onwards: BlockId,
    swap: Value,
    /// The phi that holds each lane's guess.
    guess: Value,
    atomic: Atomic,
    operand: Value,
    /// The block's values that may differ from turn to turn.
    changing: FxHashSet<Value>,
}

pub fn replace_retries(mut function: Function) -> Function {
    let mut replaced = false;
    for block in 0..function.blocks.len() {
        if let Some(retry) = find(&function, block) {
            replace(&mut function, &retry);
            replaced = true;
        }
    }
    if replaced {
        function = rebuild::refold(&function);
        // The load of the first guess goes with the merges that keep it.
        merges::strip_merges(&mut function);
    }
    function
}

fn find(function: &Function, id: BlockId) -> Option<Retry> {
    let block = &function.blocks[id];
    let back_edge = block.preds.iter().position(|&pred| pred == id).filter(|_| block.preds.len() == 2)?;
    let Exit::Branch { condition, yes, no } = block.exit else { return None };
    let vote = match function[condition] {
        Inst { op: Op::Xor, ref args, .. } if function.constant(args[1]).is_some() => args[0],
        _ => condition,
    };
    let is_plain = |value: &Value| match function[*value].op {
        Op::Phi | Op::Fence(_) => true,
        Op::Any => *value == vote,
        ref op => op.is_lanewise(),
    };
    let &[swap] = block.insts.iter().copied().filter(|value| !is_plain(value)).collect::<Vec<_>>().as_slice() else {
        return None;
    };
    let (Op::Atomic(_, Atomic::CompareSwap), &[active, address, new, guess]) =
        (&function[swap].op, function[swap].args.as_slice())
    else {
        return None;
    };
    let phis: Vec<_> = function.phis(id).collect();
    let mut changing: FxHashSet<_> = phis.iter().copied().chain([swap]).collect();
    for &value in &block.insts {
        if function[value].args.iter().any(|arg| changing.contains(arg)) {
            changing.insert(value);
        }
    }
    let (atomic, operand) = operation(&function[new], guess)?;
    let stays_put = !changing.contains(&address) && !changing.contains(&operand);
    let retry = Retry {
        block: id,
        back_edge,
        onwards: if yes == id { no } else { yes },
        swap,
        guess,
        atomic,
        operand,
        changing,
    };
    let is_retry = stays_put
        && yes != no
        && function[vote].op == Op::Any
        && phis.contains(&active)
        && phis.contains(&guess)
        && retries_until_it_succeeds(function, &retry, condition, yes == id);
    is_retry.then_some(retry)
}

/// The atomic operation that makes `new` of `old`, and its operand.
fn operation(new: &Inst, old: Value) -> Option<(Atomic, Value)> {
    let operand = match new.args[..] {
        [first, second] if first == old => second,
        [first, second] if second == old && new.op != Op::Sub => first,
        _ => return None,
    };
    let atomic = match new.op {
        Op::Add => Atomic::Add,
        Op::Sub => Atomic::Sub,
        Op::And => Atomic::And,
        Op::Or => Atomic::Or,
        Op::Xor => Atomic::Xor,
        Op::SMin => Atomic::SMin,
        Op::SMax => Atomic::SMax,
        Op::UMin => Atomic::UMin,
        Op::UMax => Atomic::UMax,
        // These keep denormals, as the arithmetic that they replace does.
        Op::FAdd => Atomic::FAdd,
        Op::FMin => Atomic::FMin,
        Op::FMax => Atomic::FMax,
        _ => return None,
    };
    Some((atomic, operand))
}

/// Whether a lane goes round exactly while its swap fails, and takes nothing along but its next guess.
fn retries_until_it_succeeds(function: &Function, retry: &Retry, condition: Value, stays_if: bool) -> bool {
    let active = function[retry.swap].args[0];
    let is_found = |value: Value| {
        value == retry.swap || function[value].op == Op::Merge && function[value].args[..2] == [active, retry.swap]
    };
    let next = |phi: Value| function[phi].args[retry.back_edge];
    let first_truth = |phi: Value| {
        let bits = function.constant(function[phi].args[1 - retry.back_edge]);
        bits.filter(|_| function[phi].width == Width::Bool).map(|bits| bits == 1)
    };
    let others = || function.phis(retry.block).filter(|&phi| phi != active && phi != retry.guess);
    let turn = |is_active: bool, succeeds: Option<bool>| {
        let mut truths = Truths::new(function, std::slice::from_ref(&retry.block));
        truths.set(active, is_active);
        for (phi, truth) in others().filter_map(|phi| Some((phi, first_truth(phi)?))) {
            truths.set(phi, truth);
        }
        for &value in &function.blocks[retry.block].insts {
            if let (Op::Compare(compare @ (Compare::Eq | Compare::Ne)), &[a, b], Some(succeeds)) =
                (&function[value].op, function[value].args.as_slice(), succeeds)
                && (a == retry.guess && is_found(b) || b == retry.guess && is_found(a))
            {
                truths.set(value, succeeds == (*compare == Compare::Eq));
            }
        }
        truths
    };
    let failure = turn(true, Some(false));
    let is_unchanged = |phi: Value| first_truth(phi).is_some() && failure.of(next(phi)) == first_truth(phi);
    let is_never_read = |phi: Value| {
        let only_keeps = |user: &Inst| user.op == Op::Merge && user.args[0] == active && user.args[1] != phi;
        let mut users = function.blocks.iter().flat_map(|block| &block.insts).map(|&value| &function[value]);
        users.all(|user| !user.args.contains(&phi) || only_keeps(user))
            && function.blocks.iter().all(|block| block.exit.operand() != Some(phi))
    };
    is_found(next(retry.guess))
        && failure.of(condition) == Some(stays_if)
        && failure.of(next(active)) == Some(true)
        && [turn(true, Some(true)), turn(false, None)].iter().all(|done| done.of(condition) == Some(!stays_if))
        && others().all(|phi| is_unchanged(phi) || is_never_read(phi))
}

fn replace(function: &mut Function, retry: &Retry) {
    let (swap, found) = (function[retry.swap].clone(), Value(function.insts.len() as u32));
    let Op::Atomic(access, _) = swap.op else { unreachable!("it is a compare-and-swap") };
    for arg in function.insts.iter_mut().flat_map(|inst| &mut inst.args) {
        if *arg == retry.guess || *arg == retry.swap {
            *arg = found;
        }
    }
    let (active, address) = (swap.args[0], swap.args[1]);
    function.insts.push(Inst { op: Op::Merge, args: Args::from([active, retry.swap, retry.guess]), ..swap.clone() });
    function.insts[retry.swap.index()] =
        Inst { op: Op::Atomic(access, retry.atomic), args: Args::from([active, address, retry.operand]), ..swap };

    for phi in function.phis(retry.block).collect::<Vec<_>>() {
        function.insts[phi.index()].args.remove(retry.back_edge);
    }
    let Function { insts, blocks, .. } = function;
    let block = &mut blocks[retry.block];
    block.preds.remove(retry.back_edge);
    block.exit = Exit::Jump(retry.onwards);
    // What used the guess now comes after the operation. Fences keep their sides.
    let at = block.insts.iter().position(|&value| value == retry.swap).expect("it was found there");
    let (earlier, dependent): (Vec<Value>, Vec<Value>) = block.insts[..at]
        .iter()
        .partition(|value| insts[value.index()].op == Op::Phi || !retry.changing.contains(value));
    block.insts = [&earlier[..], &[retry.swap, found], &dependent, &block.insts[at + 1..]].concat();
}

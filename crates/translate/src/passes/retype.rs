//! Gives phis the type of what they carry. Registers make each one a word, though it may be half of a
//! 64-bit value or a lane mask, and converting on every turn of a loop would cost and hide much.

use rustc_hash::{FxHashMap, FxHashSet};

use super::rebuild::rebuild;
use crate::ir::{Function, Op, Value, Width};

/// Which pairs of phis to join.
#[derive(Clone, Copy, PartialEq)]
pub enum Pairs {
    Uniform,
    All,
}

pub fn retype_phis(function: &Function, which: Pairs) -> Function {
    let live = function.live();
    let values: Vec<_> = function.ordered().into_iter().filter(|value| live[value.index()]).collect();
    let with = |op: Op| values.iter().filter(move |&&value| function[value].op == op);
    let varying = function.varying();
    let seeds = with(Op::Pair).filter(|pair| which == Pairs::All || !varying[pair.index()]);
    let pairs =
        paired_phis(function, &varying, seeds.map(|&pair| [0, 1].map(|half| function[pair].args[half])).collect());
    let lanes = with(Op::Lanes).map(|&lanes| function[lanes].args[0]).collect();
    let masks = function.reach(lanes, |inst| matches!(inst.op, Op::Phi | Op::And | Op::Or | Op::Xor));

    let mut joined = FxHashMap::default();
    rebuild(function, |r, value| {
        let incoming = |phi: Value, edge: usize| function[phi].args[edge];
        if let Some(&[low, high]) =
            pairs.get(&value).filter(|halves| halves.iter().all(|&half| r.resolve(half) == half))
        {
            let whole = *joined.entry(low).or_insert_with(|| {
                r.new_phi(Width::B64, function[low].scalar && function[high].scalar, move |r, edge| {
                    r.pair(r.get(incoming(low, edge)), r.get(incoming(high, edge)))
                })
            });
            return Some(if value == low { r.low(whole) } else { r.high(whole) });
        }
        (function[value].op == Op::Phi && masks[value.index()])
            .then(|| r.ballot(r.new_phi(Width::Bool, false, move |r, edge| r.lanes(r.get(incoming(value, edge))))))
    })
}

/// For each phi that is used as one of two halves, both.
fn paired_phis(function: &Function, varying: &[bool], mut candidates: Vec<[Value; 2]>) -> FxHashMap<Value, [Value; 2]> {
    let (mut pairs, mut seen) = (FxHashMap::default(), FxHashSet::default());
    while let Some(halves @ [low, high]) = candidates.pop() {
        let (a, b) = (&function[low], &function[high]);
        if a.op != b.op || a.block != b.block || low == high || !seen.insert(halves) {
            continue;
        }
        let operands = a.args.iter().zip(&b.args).map(|(&low, &high)| [low, high]);
        match a.op {
            // A uniform half may also serve where only a uniform value can.
            Op::Phi if varying[low.index()] != varying[high.index()] => {}
            Op::Phi if !halves.iter().any(|half| pairs.contains_key(half)) => {
                pairs.extend([(low, halves), (high, halves)]);
                candidates.extend(operands);
            }
            Op::Merge | Op::Select if a.args[0] == b.args[0] => candidates.extend(operands.skip(1)),
            _ => {}
        }
    }
    pairs
}

//! Simplifies mask logic by truth table.
//!
//! Compilers narrow EXEC for a branch and put it together again afterwards. Seeing that the result is the
//! mask from before is what lets later passes know that all lanes are on again.

use smallvec::SmallVec;

use super::{Builder, Function, Op, Value, Width};

/// The truth tables of six independent inputs.
const INPUTS: [u64; 6] = [
    0xaaaa_aaaa_aaaa_aaaa,
    0xcccc_cccc_cccc_cccc,
    0xf0f0_f0f0_f0f0_f0f0,
    0xff00_ff00_ff00_ff00,
    0xffff_0000_ffff_0000,
    0xffff_ffff_0000_0000,
];
const MOST_GATES: usize = 16;

impl Builder {
    /// An existing value that equals `a op b`.
    pub(super) fn fold_logic(&self, op: &Op, a: Value, b: Value) -> Option<Value> {
        let tables = truth_tables(&self.function(), a, b);
        let of = |value| tables.iter().find(|known| known.0 == value).map_or(0, |known| known.1);
        match gate(op, &[of(a), of(b)]) {
            0 => Some(self.boolean(false)),
            u64::MAX => Some(self.boolean(true)),
            wanted => tables.iter().find(|known| known.1 == wanted).map(|known| known.0),
        }
    }
}

fn gate(op: &Op, inputs: &[u64]) -> u64 {
    match op {
        Op::Const(truth) => truth.wrapping_neg(),
        Op::And => inputs[0] & inputs[1],
        Op::Or => inputs[0] | inputs[1],
        Op::Xor => inputs[0] ^ inputs[1],
        _ => inputs[0] & inputs[1] | !inputs[0] & inputs[2],
    }
}

/// The tables of `a`, `b` and the values that they are made from, oldest first.
fn truth_tables(function: &Function, a: Value, b: Value) -> SmallVec<[(Value, u64); 32]> {
    let is_gate = |value: Value| {
        let inst = &function[value];
        inst.width == Width::Bool && matches!(inst.op, Op::And | Op::Or | Op::Xor | Op::Merge | Op::Select)
    };
    let (mut leaves, mut gates) = (SmallVec::<[Value; 12]>::new(), SmallVec::<[Value; 32]>::new());
    let add = |leaves: &mut SmallVec<[Value; 12]>, gates: &mut SmallVec<[Value; 32]>, value: Value| {
        if !leaves.contains(&value) && !gates.contains(&value) {
            if function.constant(value).is_some() { gates.push(value) } else { leaves.push(value) }
        }
    };
    add(&mut leaves, &mut gates, a);
    add(&mut leaves, &mut gates, b);
    // Opening the newest gate first leaves the masks that both sides share as inputs.
    while let Some(&newest) = leaves.iter().filter(|&&leaf| is_gate(leaf)).max().filter(|_| gates.len() < MOST_GATES) {
        let (mut more_leaves, mut more_gates) = (leaves.clone(), gates.clone());
        more_leaves.retain(|leaf| *leaf != newest);
        more_gates.push(newest);
        for &arg in &function[newest].args {
            add(&mut more_leaves, &mut more_gates, arg);
        }
        if more_leaves.len() > INPUTS.len() {
            break;
        }
        (leaves, gates) = (more_leaves, more_gates);
    }
    let mut tables: SmallVec<[(Value, u64); 32]> = leaves.into_iter().zip(INPUTS).collect();
    gates.sort_unstable();
    for value in gates {
        let of = |arg: &Value| tables.iter().find(|known| known.0 == *arg).map_or(0, |known| known.1);
        let inputs: SmallVec<[u64; 3]> = function[value].args.iter().map(of).collect();
        tables.push((value, gate(&function[value].op, &inputs)));
    }
    tables.sort_unstable();
    tables
}

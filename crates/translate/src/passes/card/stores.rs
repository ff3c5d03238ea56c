//! What the passes that rewrite stores share.

use rustc_hash::FxHashMap;

use crate::ir::{Block, Function, Op, Value, Width};
use crate::passes::rebuild::{Rebuilder, rebuild};

/// Another way to make some stores, which follow each other [in order](in_order).
pub trait Replacement {
    fn stores(&self) -> &[Value];
    /// At the last of them, where all their operands are there.
    fn build(&self, r: &Rebuilder);
}

pub fn replace_stores(function: Function, replacements: &[impl Replacement]) -> Function {
    if replacements.is_empty() {
        return function;
    }
    let mut by_store = FxHashMap::default();
    for replacement in replacements {
        by_store.extend(replacement.stores().iter().map(|&store| (store, replacement)));
    }
    rebuild(&function, |r, value| {
        let replacement = by_store.get(&value)?;
        if replacement.stores().last() == Some(&value) {
            replacement.build(r);
        }
        Some(r.word(0))
    })
}

/// The values of a block whose order matters.
pub fn in_order(function: &Function, block: &Block) -> Vec<Value> {
    block.insts.iter().copied().filter(|&value| !function[value].op.is_pure()).collect()
}

/// The new data of an old store.
pub fn stored_words(r: &Rebuilder, store: Value) -> Vec<Value> {
    let Op::Store(access) = r.old[store].op else { unreachable!("only a store has data") };
    let words = |&data: &Value| match r.width(data) {
        Width::B64 => vec![r.low(data), r.high(data)],
        _ => vec![data],
    };
    r.args(store)[2..].iter().flat_map(words).take(access.words()).collect()
}

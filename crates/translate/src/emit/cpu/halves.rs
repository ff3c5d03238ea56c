//! Arithmetic on both halves of each word. They stay side by side, as if in twice the lanes, which needs no shuffle.

use crate::emit::arithmetic::lanewise;
use crate::emit::writer::{Element, Type, Val, Writer};
use crate::ir::{HalfOperation, Width};

pub fn on_halves(w: &mut Writer, operation: HalfOperation, words: &[Val]) -> Val {
    let halves = Type { element: Element::Float(16), lanes: 2 * words[0].ty.lanes.max(1) };
    let widen = |word: &Val| {
        let pairs = w.bitcast(word, halves);
        w.cast("fpext", &pairs, Element::Float(32))
    };
    let singles: Vec<_> = words.iter().map(widen).collect();
    let result = lanewise(w, &operation.on_singles(), Width::B32, &singles);
    let pairs = w.cast("fptrunc", &result, halves.element);
    w.bitcast(&pairs, Type::int(32).times(words[0].ty.lanes))
}

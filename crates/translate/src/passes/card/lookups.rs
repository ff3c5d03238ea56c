//! Turns a chain of selects that reads an array by a variable index into a tree.
//!
//! AMD's compiler keeps a small array in registers, and compares the index with each position. A tree tests only its bits.

use crate::ir::{Builder, Compare, Function, Op, Value, Width};
use crate::passes::rebuild::rebuild;

/// A shorter chain has hardly more comparisons than its index has bits.
const LEAST_LINKS: usize = 5;

/// `element` if `index` is `position`, and `rest` otherwise.
struct Link {
    index: Value,
    position: u64,
    element: Value,
    rest: Value,
}

struct Lookup {
    index: Value,
    /// For each position below a power of two.
    elements: Vec<Value>,
    /// What any other index gives.
    otherwise: Value,
}

pub fn branch_lookups(function: Function) -> Function {
    let (uses, order) = (function.use_counts(), function.ordered());
    let mut lookups: Vec<_> = function.insts.iter().map(|_| None).collect();
    let mut is_taken = vec![false; function.insts.len()];
    for &value in order.iter().rev() {
        if !is_taken[value.index()] {
            let links = chain(&function, &uses, value);
            for link in links.iter().rev().skip(1) {
                is_taken[link.rest.index()] = true;
            }
            lookups[value.index()] = Lookup::of(&links);
        }
    }
    if lookups.iter().all(Option::is_none) {
        return function;
    }
    rebuild(&function, |r, value| {
        let Lookup { index, elements, otherwise } = lookups[value.index()].as_ref()?;
        let (index, elements) = (r.get(*index), elements.iter().map(|&element| r.get(element)).collect::<Vec<_>>());
        let is_within = r.eq(r.and(index, -(elements.len() as i64)), 0);
        Some(r.select(is_within, tree(r, index, &elements), r.get(*otherwise)))
    })
}

/// From `value` down, for as long as nothing else needs a link.
fn chain(function: &Function, uses: &[u32], value: Value) -> Vec<Link> {
    let link = |value: Value| {
        let [condition, element, rest] = function.operands(value, Op::Select)?;
        let [index, position] = function.operands(condition, Op::Compare(Compare::Eq))?;
        let position = function.constant(position)?;
        (function[value].width == Width::B32).then_some(Link { index, position, element, rest })
    };
    let next = |last: &Link| link(last.rest).filter(|next| next.index == last.index && uses[last.rest.index()] == 1);
    std::iter::successors(link(value), next).collect()
}

impl Lookup {
    /// `None` unless the links fill half of the positions, or more.
    fn of(links: &[Link]) -> Option<Self> {
        let last_position = links.iter().map(|link| link.position).max()?;
        if links.len() < LEAST_LINKS || last_position >= 2 * links.len() as u64 {
            return None;
        }
        let otherwise = links.last()?.rest;
        let at = |position| links.iter().find(|link| link.position == position).map_or(otherwise, |link| link.element);
        let elements = (0..(last_position + 1).next_power_of_two()).map(at).collect();
        Some(Self { index: links[0].index, elements, otherwise })
    }
}

fn tree(b: &Builder, index: Value, elements: &[Value]) -> Value {
    if let &[only] = elements {
        return only;
    }
    let (lower, upper) = elements.split_at(elements.len() / 2);
    let [lower_tree, upper_tree] = [lower, upper].map(|half| tree(b, index, half));
    b.select(b.eq(b.and(index, lower.len() as i64), 0), lower_tree, upper_tree)
}

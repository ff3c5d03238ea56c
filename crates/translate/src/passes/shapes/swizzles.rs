//! Finds the addresses whose lanes lie differently in each wave, but in a way that is known at translation.
//! Kernels swizzle their tiles so, to keep the lanes in different banks of shared memory.

use super::Shapes;
use crate::abi::shared;
use crate::ir::{Op, Value, Width};
use crate::passes::rebuild::Rebuilder;

const SEARCH_DEPTH: u32 = 4;

/// An old 32-bit address as an [`Op::Tabled`]. Addresses that differ by a uniform amount get the same table.
pub fn tabled(r: &Rebuilder, shapes: &Shapes, address: Value, bytes: u8) -> Option<Value> {
    let mut uniform_terms = Vec::new();
    let table = shapes.tables.of(varying_term(r, shapes, address, &mut uniform_terms, SEARCH_DEPTH)?)?;
    let least = *table.iter().min()?;
    let is_consecutive = |lanes: &&[u64]| lanes.windows(2).all(|pair| pair[1] == pair[0] + u64::from(bytes));
    let waves = table.chunks(r.wave_size as usize);
    // As when only the first and the last thread clamp an index. A test at run time serves those better.
    let is_usually_consecutive = 2 * waves.clone().filter(is_consecutive).count() >= waves.len();
    if is_usually_consecutive || table.iter().any(|entry| entry - least > shared::OFFSET_REACH) {
        return None;
    }
    let base = uniform_terms.into_iter().fold(r.word(least as u32), |sum, term| r.add(sum, r.get(term)));
    Some(r.make(Op::Tabled(table.iter().map(|entry| (entry - least) as u32).collect()), Width::B32, &[base]))
}

fn varying_term(r: &Rebuilder, shapes: &Shapes, sum: Value, others: &mut Vec<Value>, depth: u32) -> Option<Value> {
    if shapes.is_tabled(sum) {
        return shapes.varying[sum.index()].then_some(sum);
    }
    let [a, b] = r.old.operands(sum, Op::Add)?;
    let (term, other) = [(a, b), (b, a)].into_iter().find(|(_, other)| !shapes.varying[other.index()])?;
    others.push(other);
    varying_term(r, shapes, term, others, depth.checked_sub(1)?)
}

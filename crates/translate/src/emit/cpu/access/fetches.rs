//! Has a matrix product's helper read its packed factors from shared memory itself.
//!
//! It must widen and lay them out in any case. The guest's load then only works out two pointers.

use std::mem::offset_of;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Request;
use crate::abi::{Context, FactorSource, Fetch, shared};
use crate::emit::cpu::Emitter;
use crate::ir::{Function, Op, Value};
use crate::passes::Unchanged;

/// The loads whose words serve only as factors, before they can have changed. A factor is fetched whole or not at all.
pub fn find(function: &Function, parts: &FxHashMap<Value, Vec<Value>>, uses: &[u32]) -> FxHashSet<Value> {
    let mut factors = candidates(function);
    loop {
        let mut fetches = FxHashMap::<Value, u32>::default();
        factors.iter().flatten().for_each(|&load| *fetches.entry(load).or_default() += 1);
        let is_served = |load: &Value| parts[load].iter().all(|part| uses[part.index()] == fetches[load]);
        let before = factors.len();
        factors.retain(|loads| loads.iter().all(is_served));
        if factors.len() == before {
            return fetches.into_keys().collect();
        }
    }
}

/// The loads of each factor that could be fetched.
fn candidates(function: &Function) -> Vec<Vec<Value>> {
    let mut factors = Vec::new();
    for block in &function.blocks {
        let mut unchanged = Unchanged::default();
        for &value in &block.insts {
            unchanged.visit(function, value);
            if let Op::Matrix(matrix) = &function[value].op
                && matrix.batch.factors.is_some()
            {
                let lanes = matrix.groups * matrix.stride();
                let can_fetch = |&load: &Value| unchanged.contains(load) && has_one_base(function, load, lanes);
                let [left, right, _] = matrix.split(&function[value].args);
                let loads = [left, right].into_iter().filter_map(|words| whole_loads(function, words));
                factors.extend(loads.filter(|loads| loads.iter().all(can_fetch)));
            }
        }
    }
    factors
}

/// The loads, all of two words or all of four, whose words these are in order.
fn whole_loads(function: &Function, words: &[Value]) -> Option<Vec<Value>> {
    [4, 2].into_iter().find_map(|count| {
        let load_of = |words: &[Value]| {
            let [load] = function.operands(words[0], Op::Part(0))?;
            let is_whole = matches!(function[load].op, Op::Load(access) if access.words() == count);
            let is_in_order =
                words.iter().zip(0..).all(|(&word, at)| function.operands(word, Op::Part(at)) == Some([load]));
            (is_whole && is_in_order && words.len() == count).then_some(load)
        };
        words.chunks(count).map(load_of).collect()
    })
}

/// Whether so many leading lanes read at known offsets from one address.
fn has_one_base(function: &Function, load: Value, lanes: usize) -> bool {
    match &function[function[load].args[1]].op {
        Op::Spread(spread) => spread.group >= lanes && spread.offsets.iter().copied().all(shared::is_in_reach),
        Op::Tabled(_) => true,
        _ => false,
    }
}

impl Emitter<'_> {
    pub fn prepare_fetch(&mut self, load: Value, request: &Request) {
        let address = &self.function[request.address];
        let table: Rc<[u32]> = match &address.op {
            Op::Spread(spread) => spread.offsets.iter().map(|&offset| offset as u32).collect(),
            Op::Tabled(table) => table.clone(),
            _ => unreachable!("only loads at known offsets are fetched"),
        };
        let pointers = vec![self.base(request, address.args[0]), self.own_entries(&table)];
        self.sources.insert(load, pointers);
    }

    /// Tells the helper of the loads of A (0) or B (1). `None` if those `words` are not fetched.
    pub fn stage_fetches(&mut self, side: usize, words: &[Value]) -> Option<FactorSource> {
        let loads = whole_loads(self.function, words).filter(|_| self.outline.is_fetched(words[0]))?;
        for (index, load) in loads.iter().enumerate() {
            let start = offset_of!(Context, matrix_fetches) + (side * Fetch::MOST + index) * size_of::<Fetch>();
            let pointers = self.sources[load].clone();
            self.stage(&pointers[0], start + offset_of!(Fetch, base));
            self.stage(&pointers[1], start + offset_of!(Fetch, offsets));
        }
        Some(if words.len() == 2 * loads.len() { FactorSource::FetchesOfTwo } else { FactorSource::FetchesOfFour })
    }
}

//! Has each [tile](crate::emit::cpu::tiles) read its factors from shared memory itself, a slice at a time.
//!
//! That costs what reading them from their homes would, and spares filling those. The guest's load then only works out
//! a pointer.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Request;
use crate::abi::shared;
use crate::emit::cpu::Emitter;
use crate::emit::cpu::regions::Regions;
use crate::emit::writer::{Type, Val};
use crate::ir::{Function, Op, Space, Spread, Value, Width};
use crate::passes::Unchanged;

/// The loads whose words only tiles use, before they can have changed. Tiles have slices of so many `lanes`.
pub fn find(
    function: &Function,
    regions: &Regions,
    parts: &FxHashMap<Value, Vec<Value>>,
    uses: &[u32],
    lanes: usize,
) -> FxHashSet<Value> {
    let mut uses_left = uses.to_vec();
    let is_plain = |load: Value| {
        let is_shared =
            matches!(function[load].op, Op::Load(access) if access.space == Space::Shared && access.bytes >= 4);
        is_shared && matches!(&function[function[load].args[1]].op, Op::Spread(spread) if step(spread, lanes).is_some())
    };
    for block in &function.blocks {
        let mut unchanged = Unchanged::default();
        for &value in &block.insts {
            unchanged.visit(function, value);
            for &arg in function[value].args.iter().filter(|_| regions.is_in_tile(value)) {
                let is_part = matches!(function[arg].op, Op::Part(_));
                if is_part && unchanged.contains(function[arg].args[0]) && is_plain(function[arg].args[0]) {
                    uses_left[arg.index()] -= 1;
                }
            }
        }
    }
    let is_served = |part: &Value| uses_left[part.index()] == 0 && function[*part].width == Width::B32;
    parts.iter().filter(|(_, parts)| parts.iter().all(is_served)).map(|(&load, _)| load).collect()
}

/// The bytes from lane to lane, if in every slice they read one word, or in every slice consecutive ones.
fn step(spread: &Spread, lanes: usize) -> Option<i64> {
    let step = spread.offsets[1];
    let is_regular = |slice: &[i64]| slice.iter().zip(0..).all(|(offset, lane)| *offset == slice[0] + lane * step);
    let is_near = spread.offsets.iter().copied().all(shared::is_in_reach);
    let is_plain = [0, 4].contains(&step) && spread.offsets.chunks(lanes).all(is_regular);
    (spread.group == spread.offsets.len() && is_near && is_plain).then_some(step)
}

impl Emitter<'_> {
    pub fn prepare_rereads(&mut self, request: &Request) {
        let base = self.base(request, self.function[request.address].args[0]);
        for &part in request.data {
            let pointer = self.w.offset_by(&base, 4 * self.first_word(part) as i64);
            self.sources.insert(part, vec![pointer]);
        }
    }

    /// The slice of a word that starts at `first_lane`, given the word's pointer for lane 0.
    pub fn reread(&mut self, part: Value, pointer: &Val, first_lane: &Val) -> Val {
        let load = &self.function[self.function[part].args[0]];
        let Op::Spread(spread) = &self.function[load.args[1]].op else { unreachable!("only regular loads are reread") };
        // Loads of one shape share a table, and LLVM then shares the entry.
        let name = format!(
            "@offsets{}",
            spread.offsets.iter().step_by(self.lanes).map(|at| format!(".{at}")).collect::<String>()
        );
        let table = Type::int(64).list(spread.offsets.iter().step_by(self.lanes).copied());
        self.w.declarations.insert(format!("{name} = private constant {table}"));
        let slice = self.w.with_constant("lshr", first_lane, self.lanes.ilog2().into());
        let entry = self.w.define(Type::POINTER, format_args!("getelementptr i64, ptr {name}, {slice}"));
        let offset = self.w.define(Type::int(64), format_args!("load i64, {entry}, !invariant.load !{{}}"));
        let pointer = self.w.offset(pointer, &offset);
        let is_broadcast = step(spread, self.lanes) == Some(0);
        let words = self.w.load(Type::int(32).times(if is_broadcast { 0 } else { self.lanes }), &pointer, 1);
        self.w.splat(&words, self.lanes)
    }
}

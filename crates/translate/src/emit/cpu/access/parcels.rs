//! Leaves the words that lanes only copy in the order of memory.
//!
//! A wide load would otherwise be transposed into a vector for each word, and its store would transpose that back. The
//! values of a *parcel*, which are two or four words that one store takes, hold instead the first lane's words, then the
//! second's, and so on.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Request;
use super::windows::{LanePointer, QUAD};
use crate::abi::Helper;
use crate::emit::cpu::Emitter;
use crate::emit::cpu::homes::Home;
use crate::emit::cpu::regions::Regions;
use crate::emit::writer::{Type, Val};
use crate::ir::{Function, Op, Space, Value, Width};

type Parcel = Vec<Value>;

/// A store, and the parcels that its data may have been.
struct Copy {
    store: Value,
    parcels: FxHashSet<Parcel>,
}

/// The loads and stores that work in parcels, each with the words of one.
pub fn find(
    function: &Function,
    regions: &Regions,
    parts: &FxHashMap<Value, Vec<Value>>,
    uses: &[u32],
) -> FxHashMap<Value, usize> {
    let values = function.blocks.iter().flat_map(|block| &block.insts);
    let mut copies: Vec<_> = values.filter_map(|&store| trace(function, regions, store)).collect();
    loop {
        let parcels: FxHashSet<_> = copies.iter().flat_map(|copy| copy.parcels.iter().cloned()).collect();
        let mut places = FxHashMap::<Value, Vec<usize>>::default();
        let mut copying_uses = FxHashMap::<Value, u32>::default();
        let stored = copies.iter().flat_map(|copy| data(function, copy.store));
        let phis = parcels.iter().flatten().filter(|&&value| function[value].op == Op::Phi);
        stored
            .chain(phis.flat_map(|&phi| &function[phi].args))
            .for_each(|&used| *copying_uses.entry(used).or_default() += 1);
        for parcel in &parcels {
            parcel.iter().for_each(|&value| places.entry(value).or_default().push(parcel.len()));
        }
        let is_only_copied = |value: &Value, words: usize| {
            places.get(value).is_some_and(|places| *places == [words]) && copying_uses[value] == uses[value.index()]
        };
        let holds = |parcel: &Parcel| match function[parcel[0]].op {
            Op::Part(_) => parts[&function[parcel[0]].args[0]].iter().all(|part| is_only_copied(part, parcel.len())),
            _ => parcel.iter().all(|phi| is_only_copied(phi, parcel.len())),
        };
        let before = copies.len();
        copies.retain(|copy| copy.parcels.iter().all(holds));
        if copies.len() == before {
            let loaded = parcels.iter().filter(|parcel| function[parcel[0]].op != Op::Phi);
            let loads = loaded.map(|parcel| (function[parcel[0]].args[0], parcel.len()));
            return loads.chain(copies.iter().map(|copy| (copy.store, data(function, copy.store).len()))).collect();
        }
    }
}

fn data(function: &Function, store: Value) -> &[Value] {
    Request::of(function, store, &[]).map_or(&[], |request| request.data)
}

/// Follows a store's data back through phis, to loads.
fn trace(function: &Function, regions: &Regions, store: Value) -> Option<Copy> {
    let first = data(function, store);
    let is_wide = [2, 4].contains(&first.len()) && first.iter().all(|&word| function[word].width == Width::B32);
    if !matches!(function[store].op, Op::Store(_)) || !is_wide || !has_known_offsets(function, store) {
        return None;
    }
    if regions.loop_around(function[store].block).is_some() {
        return None;
    }
    let (mut parcels, mut to_visit) = (FxHashSet::default(), vec![first.to_vec()]);
    while let Some(parcel) = to_visit.pop() {
        let inst = &function[parcel[0]];
        if regions.loop_around(inst.block).is_some() {
            return None;
        }
        match inst.op {
            _ if parcels.contains(&parcel) => continue,
            Op::Phi if parcel.iter().all(|&phi| function[phi].op == Op::Phi && function[phi].block == inst.block) => {
                let on_edge = |edge: usize| parcel.iter().map(|&phi| function[phi].args[edge]).collect();
                to_visit.extend((0..inst.args.len()).map(on_edge));
            }
            Op::Part(start) if usize::from(start) % parcel.len() == 0 => {
                let load = inst.args[0];
                let is_next = |(&part, word): (&Value, u8)| function.operands(part, Op::Part(word)) == Some([load]);
                let is_plain = matches!(function[load].op, Op::Load(access) if access.bytes % 8 == 0)
                    && has_known_offsets(function, load);
                if !is_plain || !parcel.iter().zip(start..).all(is_next) {
                    return None;
                }
            }
            _ => return None,
        }
        parcels.insert(parcel);
    }
    Some(Copy { store, parcels })
}

fn has_known_offsets(function: &Function, value: Value) -> bool {
    let Some(request) = Request::of(function, value, &[]) else { return false };
    let is_plain = matches!(request.access.space, Space::Global | Space::Shared) && !request.access.coherent;
    match &function[request.address].op {
        Op::Spread(_) => is_plain,
        Op::Tabled(_) => is_plain && request.stores,
        _ => false,
    }
}

impl Emitter<'_> {
    /// What stands for each part of a load, in parcels of so many `words`. Each `run` of lanes is one move.
    pub fn load_parcelled(&mut self, request: &Request, words: usize, run: usize, pointer: LanePointer) -> Vec<Val> {
        let (loaded_words, w) = (request.access.words(), &mut self.w);
        let mut parcels = vec![Vec::new(); loaded_words / words];
        for first in (0..self.lanes).step_by(run.max(QUAD)) {
            let read = |lane: usize| {
                let start = pointer(w, lane);
                w.load(Type::int(32).times(run * loaded_words), &start, 1)
            };
            let runs: Vec<_> = (first..first + run.max(QUAD)).step_by(run).map(read).collect();
            let lanes = w.concat(&runs);
            for (index, pieces) in parcels.iter_mut().enumerate() {
                let picks = (0..lanes.ty.lanes).filter(|at| at % loaded_words / words == index);
                pieces.push(w.shuffle(&lanes, None, picks));
            }
        }
        let of_part = |&part: &Value| {
            let word = self.first_word(part);
            let pieces = &parcels[word / words];
            self.w.concat(&pieces[word % words * pieces.len() / words..][..pieces.len() / words])
        };
        request.data.iter().map(of_part).collect()
    }

    /// Whether a load gives one parcel, which goes straight to its homes. LLVM would take it through the stack.
    pub fn loads_into_homes(&self, request: &Request) -> bool {
        let is_one_parcel = request.parcel == Some(request.access.words()) && !request.stores;
        is_one_parcel && request.data.iter().all(|&part| self.resident(part).is_some())
    }

    pub fn load_into_homes(&mut self, parts: &[Value], run: usize, pointer: LanePointer) {
        let mut parcel = parts.to_vec();
        parcel.sort_by_key(|&part| self.first_word(part));
        let homes: Vec<_> = parcel.iter().map(|part| self.outline.homes.of[part]).collect();
        self.copy_parcel(&homes, run, pointer, false);
    }

    /// The `words` that a helper loaded, or none if they have gone to their homes.
    pub fn unless_homeward(&mut self, request: &Request, words: Vec<Val>) -> Vec<Val> {
        if !self.loads_into_homes(request) {
            return words;
        }
        for (&part, word) in request.data.iter().zip(&words) {
            self.store_at_home(part, word);
        }
        Vec::new()
    }

    /// The highest lane wins.
    pub fn store_parcelled(&mut self, parcel: &[Value], run: usize, pointer: LanePointer) {
        let mut spare = self.outline.homes.stack_bytes;
        // From memory, since LLVM would keep the whole parcel in registers across the stores.
        let homes: Vec<_> = parcel.iter().map(|&value| self.in_memory(value, &mut spare)).collect();
        self.stack_bytes = self.stack_bytes.max(spare);
        self.copy_parcel(&homes, run, pointer, true);
    }

    fn copy_parcel(&mut self, homes: &[Home], run: usize, pointer: LanePointer, stores: bool) {
        let (words, lanes_each) = (homes.len(), self.lanes / homes.len());
        for lane in (0..self.lanes).step_by(run) {
            let home = homes[lane / lanes_each];
            let own = self.address_in(home.area, home.offset + lane % lanes_each * words * 4);
            let guest = pointer(&mut self.w, lane);
            let (from, to) = if stores { (own, guest) } else { (guest, own) };
            let data = self.w.load(Type::int(32).times(run * words), &from, 1);
            self.w.store(&data, &to, 1);
        }
    }

    /// Reorders a helper's data, if the access works in parcels.
    pub fn reorder_staged(&mut self, request: &Request, helper: Helper) {
        if let Some(words) = request.parcel {
            self.call_helper(helper, None, words);
        }
    }
}

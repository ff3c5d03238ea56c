//! Memory operations. Those whose lanes lie regularly are made inline, under any conditions that only run time can
//! check. All else goes to the back end's helpers, which keeps the code small.
//!
//! ```text
//! plan         chooses the way, from `pieces` or `windows`
//! conditions   emits its pointers and tests
//! inline       emits its moves
//! staging      emits the call of a helper
//! ```
//!
//! Some loads are left to their users (`late_loads`, `rereads`, `fetches`), and words that are only copied stay in `parcels`.

pub mod atomics;
mod conditions;
pub mod fetches;
pub mod held_sums;
mod inline;
pub mod late_loads;
pub mod parcels;
mod pieces;
pub mod plan;
pub mod rereads;
mod staging;
mod windows;

use std::ops::Range;

use super::Emitter;
use super::values::Form;
use crate::emit::writer::Val;
use crate::ir::{Access, Function, Op, Space, Value, Width};
use conditions::Placed;
use plan::{Masking, Plan, Vectors};

/// The operands of a load, store or atomic.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub access: Access,
    pub mask: Value,
    pub address: Value,
    /// What is stored, or the parts of a load.
    pub data: &'a [Value],
    pub room: Option<Value>,
    pub stores: bool,
    /// If its data are only [copied](parcels), the words in each parcel.
    pub parcel: Option<usize>,
    pub is_in_loop: bool,
}

impl<'a> Request<'a> {
    /// `None` if the value is no access. `parts` are its own.
    pub fn of(function: &'a Function, value: Value, parts: &'a [Value]) -> Option<Self> {
        let inst = &function[value];
        let (Op::Load(access) | Op::Store(access) | Op::Atomic(access, _)) = inst.op else { return None };
        let (data, room) = inst.args[2..].split_at(inst.args.len() - 2 - usize::from(access.has_room));
        let stores = !matches!(inst.op, Op::Load(_));
        Some(Self {
            access,
            mask: inst.args[0],
            address: inst.args[1],
            data: if stores { data } else { parts },
            room: room.first().copied(),
            stores,
            parcel: None,
            is_in_loop: false,
        })
    }

    /// From the first byte that lanes at those offsets touch, to their last.
    fn span(&self, offsets: &[i64]) -> Range<i64> {
        let least = offsets.iter().copied().min().unwrap_or(0);
        least..offsets.iter().copied().max().unwrap_or(0) + i64::from(self.access.bytes)
    }

    /// The words of a load that are used.
    fn loaded_words(&self, function: &Function) -> Vec<usize> {
        let words = |&part: &Value| {
            let Op::Part(first) = function[part].op else { unreachable!("a load has only parts") };
            usize::from(first)..=usize::from(first) + usize::from(function[part].width == Width::B64)
        };
        self.data.iter().flat_map(words).collect()
    }
}

impl<'a> Emitter<'a> {
    fn request(&self, value: Value) -> Request<'a> {
        self.outline.request(value).expect("it is an access")
    }

    pub fn load(&mut self, load: Value) {
        let request = self.request(load);
        if self.outline.reread.contains(&load) {
            return self.prepare_rereads(&request);
        }
        if self.outline.fetched.contains(&load) {
            return self.prepare_fetch(load, &request);
        }
        if self.outline.holding.loads.contains(&load) {
            self.release_sums_near(&request);
        }
        let is_ordered = request.access.coherent && request.access.space != Space::Shared;
        if is_ordered && self.outline.stores_globally {
            self.w.line("fence seq_cst");
        }
        let plan = self.outline.planner(self.lanes).plan(&request);
        let mut results = self.access(&request, &plan);
        if self.loads_into_homes(&request) {
            return;
        }
        if is_ordered {
            self.w.line("fence acquire");
        }
        if let Some(short) = results.pop_if(|last| last.ty.bits() == 16) {
            self.made.insert((request.data[0], Form::Short), short);
        }
        self.define_parts(&request, &plan, results);
    }

    pub fn store(&mut self, store: Value) {
        let request = self.request(store);
        if request.access.coherent && request.access.space != Space::Shared {
            // It may end a release whose wait for loads left no fence. Only x86 keeps those before it unasked.
            self.w.line("fence acquire");
        }
        let planner = self.outline.planner(self.lanes);
        let plan = planner.plan(&request);
        if !planner.is_skipped_or_whole(&request) {
            self.access(&request, &plan);
            return;
        }
        let [stores, join] = ["store", "join"].map(|name| self.w.fresh(name));
        let is_on = self.get(request.mask);
        self.w.line(format_args!("br {is_on}, label %{stores}, label %{join}"));
        self.arm(&stores, &join, |e| e.access(&request, &plan));
        self.w.start_block(&join);
    }

    /// Gives the value or [source](late_loads) of each part of a load.
    fn access(&mut self, request: &Request, plan: &Plan) -> Vec<Val> {
        if let Plan::Helper(_) = plan {
            let words = self.access_in_helper(request);
            return self.unless_homeward(request, words);
        }
        let placed = self.place_access(request, plan);
        let needs_all_lanes =
            matches!(plan, Plan::Vectors(Vectors { masking: Masking::WithinPage | Masking::InHelper, .. }));
        if placed.conditions.is_empty() && !needs_all_lanes {
            return self.access_inline(request, plan, &placed.bases);
        }
        let [inline, helper, join] = ["inline", "helper", "join"].map(|name| self.w.fresh(name));
        let ways_in = self.branch_to_inline(request, plan, placed, [&inline, &helper]);
        let fast = self.arm(&inline, &join, |e| {
            let bases = e.w.join(&ways_in);
            let words = e.access_inline(request, plan, &bases);
            e.with_short(request, words)
        });
        let slow = self.arm(&helper, &join, |e| {
            let words = e.access_in_helper(request);
            let words = e.unless_homeward(request, words);
            let words = e.defer_staged(request, plan, words);
            e.with_short(request, words)
        });
        self.w.start_block(&join);
        self.w.join(&[(inline, fast), (helper, slow)])
    }

    /// Adds a load's [`Form::Short`], if it has one. After a branch LLVM would not see that the word was widened.
    fn with_short(&mut self, request: &Request, mut words: Vec<Val>) -> Vec<Val> {
        if let ([word], 2) = (words.as_slice(), request.access.bytes) {
            words.push(self.w.resize(word, 16));
        }
        words
    }

    /// Gives each block that goes on to `inline`, with the bases that it brings.
    fn branch_to_inline(
        &mut self,
        request: &Request,
        plan: &Plan,
        placed: Placed,
        [inline, helper]: [&str; 2],
    ) -> Vec<(String, Vec<Val>)> {
        let (holds, mut ways_in) = (self.w.all(&placed.conditions), vec![(self.w.label.clone(), placed.bases)]);
        let Plan::Vectors(Vectors { spread, masking: masking @ (Masking::WithinPage | Masking::InHelper), .. }) = plan
        else {
            self.w.branch_likely(&holds, inline, helper);
            return ways_in;
        };
        let bits = self.mask_bits(request.mask);
        let all_on = self.w.compare_to("icmp eq", &bits, -1);
        let usual = self.w.binary("and", &holds, &all_on);
        if *masking == Masking::InHelper {
            self.w.branch_likely(&usual, inline, helper);
            return ways_in;
        }
        let partial = self.w.fresh("partial");
        self.w.branch_likely(&usual, inline, &partial);
        self.w.start_block(&partial);
        let Placed { bases, mut conditions } = self.place_partial(request, spread, &ways_in[0].1);
        conditions.push(holds);
        let is_safe = self.w.all(&conditions);
        self.w.branch_likely(&is_safe, inline, helper);
        ways_in.push((partial, bases));
        ways_in
    }

    /// One side of a branch. What it makes is not at hand after it.
    pub fn arm(&mut self, label: &str, join: &str, body: impl FnOnce(&mut Self) -> Vec<Val>) -> Vec<Val> {
        self.forget_vectors_of_bits();
        let made = self.made.clone();
        self.w.start_block(label);
        let results = body(self);
        self.w.line(format_args!("br label %{join}"));
        self.made = made;
        results
    }

    fn access_inline(&mut self, request: &Request, plan: &Plan, bases: &[Val]) -> Vec<Val> {
        if request.stores {
            self.store_inline(request, plan, bases);
            return Vec::new();
        }
        let words = self.load_inline(request, plan, bases);
        self.defer_inline(request, plan, bases, words)
    }
}

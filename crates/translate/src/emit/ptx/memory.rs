//! Loads and stores, as predicated PTX.
//!
//! AMD's memory takes any address, and its compiler joins neighbouring accesses whatever their alignment. So an access
//! that is not known to be aligned is tested, and done in [pieces](super::pieces) where it must be.

use std::collections::BTreeMap;

use super::buffers::Request;
use super::pieces::Transfer;
use super::{Emitter, PREDICATE, WORD, is_true};
use crate::emit::writer::Val;
use crate::ir::{Access, Op, Space, Value, Width};

/// A transfer, and what is known of its address.
struct Plan {
    transfer: Transfer,
    /// In the guest's space.
    address: Val,
    /// The bytes that one instruction can move at best, and that it can whatever the address is.
    whole: u8,
    known: u8,
    /// Whether a thread's range has room for all of it.
    has_room: Val,
    /// What it reads of a buffer, if only that decides whether a thread takes part.
    request: Option<Request>,
    /// Whether its threads may differ in what they need, and can vote on it.
    votes: bool,
}

impl Plan {
    /// What an instruction moves where it cannot move the whole. With nothing known, words are the likeliest.
    fn piece(&self) -> u8 {
        if self.known == 1 && self.whole > 4 { 4 } else { self.known }
    }

    /// A test costs more than a second small instruction.
    fn needs_a_test(&self) -> bool {
        let is_two_small =
            self.known > 1 && self.known * 2 == self.whole && self.whole < 16 && !self.transfer.is_strong;
        self.transfer.room.is_some() || self.known < self.whole && !is_two_small
    }
}

impl Emitter<'_> {
    pub fn load_constant(&mut self, load: Value) -> Val {
        if let Some(mut words) = self.words_in_parameters(load) {
            return words.remove(0);
        }
        // Scalar loads ignore the low bits.
        let whole = self.function[load].args[0];
        let (base, offset) = Some(self.function.split_constant(whole)).filter(|at| at.1 % 4 == 0).unwrap_or((whole, 0));
        let (zeros, mut address) = (self.low_zeros[base.index()], self.get(base, 0));
        if zeros < 2 {
            address = self.w.with_constant("and", &address, !3);
        }
        // From one pointer and a known alignment, LLVM joins neighbouring loads.
        let (pointer, field) = (self.pointer(&address, 1), self.w.fresh("%field"));
        self.w.line(format_args!("{field} = getelementptr i8, {pointer}, i64 {}", offset as i64));
        let alignment = 1 << zeros.min(offset.trailing_zeros()).max(2);
        self.w
            .define(WORD, format_args!("load i32, ptr addrspace(1) {field}, align {alignment}, !invariant.load !{{}}"))
    }

    fn may_poll(&self, load: Value) -> bool {
        let inst = &self.function[load];
        matches!(inst.op, Op::Load(access) if access.coherent) || self.polls[inst.block]
    }

    /// Groups the loads that follow each other, and of which none waits for another. Those from shared memory keep apart,
    /// as they would go ahead of the slower ones.
    pub fn find_runs(&mut self) {
        let function = self.function;
        let is_shared = |load: Value| matches!(function[load].op, Op::Load(Access { space: Space::Shared, .. }));
        for block in &function.blocks {
            let mut run = Vec::new();
            for &value in block.insts.iter().filter(|&&value| !matches!(function[value].op, Op::Part(_))) {
                let is_load = matches!(function[value].op, Op::Load(_));
                let is_from_run = |arg: &Value| function[*arg].args.first().is_some_and(|whole| run.contains(whole));
                let joins = is_load
                    && !self.syncs.contains_key(&value)
                    && run.last().is_none_or(|&last| is_shared(last) == is_shared(value))
                    && !function[value].args.iter().any(is_from_run)
                    && run.iter().chain([&value]).all(|&load| !self.may_poll(load));
                if !joins && !run.is_empty() {
                    self.runs.insert(run[0], std::mem::take(&mut run));
                }
                run.extend(is_load.then_some(value));
            }
            self.runs.extend(run.first().map(|&first| (first, run.clone())));
        }
    }

    /// Makes the run of loads that starts with this one, if any does.
    pub fn loads_from(&mut self, first: Value) {
        // For each load and half, its plan. Halves that read the same share one.
        let (mut plans, mut loads) = (Vec::new(), Vec::new());
        for load in self.runs.get(&first).cloned().unwrap_or_default() {
            if let Some(words) = self.words_in_parameters(load) {
                self.wholes.insert(load, vec![words]);
                continue;
            }
            let (inst, mut halves) = (&self.function[load], Vec::new());
            let Op::Load(access) = inst.op else { unreachable!("a run has only loads") };
            for half in self.halves_of(load) {
                let is_same_again = !halves.is_empty()
                    && matches!(access.space, Space::Global | Space::Shared)
                    && inst.args.iter().all(|&arg| self.get(arg, 0).name == self.get(arg, half).name);
                if !is_same_again {
                    let mask = self.mask_of_load(load, access, half);
                    plans.push((self.plan(load, access, mask.clone(), half, None), mask));
                }
                halves.push(plans.len() - 1);
            }
            loads.push((load, halves));
        }
        let (plans, masks): (Vec<_>, Vec<_>) = plans.into_iter().unzip();
        let loaded = self.transfer_all(&plans);
        for (load, halves) in loads {
            // Threads that saw different values would branch apart.
            let must_agree = !self.varying[load.index()] && self.may_poll(load) && self.alone.is_none();
            let mut words_of = |plan: usize| {
                let agreed = |word: &Val| if must_agree { self.shuffle(word, &WORD.constant(0)) } else { word.clone() };
                let words: Vec<_> = loaded[plan].iter().map(agreed).collect();
                self.zero_unless.extend(words.iter().map(|word| (word.name.clone(), masks[plan].name.clone())));
                words
            };
            let halves = halves.into_iter().map(&mut words_of).collect();
            self.wholes.insert(load, halves);
        }
    }

    fn mask_of_load(&mut self, load: Value, access: Access, half: usize) -> Val {
        let args = &self.function[load].args;
        match self.varying[load.index()] {
            true => self.get(args[0], half),
            false if self.is_within_shared(access, args[1]) => PREDICATE.constant(1),
            false => self.any(args[0]),
        }
    }

    pub fn load_tiles(&mut self, load: Value) {
        let offset = self.get(self.function[load].args[0], 0);
        let address = self.w.binary("add", &offset, &WORD.named("%shared"));
        let words = self.assembly("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {$0, $1, $2, $3}, [$4];", 4, &[&address]);
        self.wholes.insert(load, vec![words; self.halves().len()]);
    }

    pub fn part(&mut self, whole: Value, word: usize, width: Width) -> Vec<Val> {
        self.wholes[&whole].clone().iter().map(|words| self.join(&words[word..], width)).collect()
    }

    pub fn store(&mut self, store: Value, access: Access) {
        let args = &self.function[store].args;
        let data = &args[2..args.len() - usize::from(access.has_room)];
        for half in self.halves() {
            let on = self.get(args[0], half);
            let data: Vec<_> = data.iter().map(|&value| self.get(value, half)).collect();
            let words = data.iter().flat_map(|value| self.words(value)).collect();
            let plan = self.plan(store, access, on, half, Some(words));
            self.transfer(&plan);
        }
    }

    fn plan(&mut self, value: Value, access: Access, on: Val, half: usize, stored: Option<Vec<Val>>) -> Plan {
        let args = &self.function[value].args;
        let is_strong = if stored.is_some() { access.coherent } else { self.may_poll(value) };
        let whole = if access.bytes == 12 { 4 } else { access.bytes };
        Plan {
            address: self.get(args[1], half),
            has_room: self.has_room(value, access, half),
            request: if stored.is_none() { self.only_condition(value, access, half) } else { None },
            whole,
            known: whole.min(1 << self.low_zeros[args[1].index()]),
            votes: !is_strong && (stored.is_some() || self.varying[value.index()]) && self.alone.is_none(),
            transfer: Transfer {
                access,
                place: self.place(access, on, args[1], half),
                is_strong,
                is_streamed: self.streamed.contains(&value),
                stored,
                room: access.has_room.then(|| self.get(args[args.len() - 1], half)),
            },
        }
    }

    /// Whether a thread's address and room allow instructions of that size.
    fn fits(&mut self, plan: &Plan, size: u8) -> Val {
        let mut fits = PREDICATE.constant(1);
        if plan.known < size {
            let low = self.w.resize(&plan.address, 32);
            let excess = self.w.with_constant("and", &low, i64::from(size) - 1);
            fits = self.w.compare_to("icmp eq", &excess, 0);
        }
        self.both(&fits, &plan.has_room)
    }

    /// Whether any of these cannot be made whole. The card's memory works as long for some threads as for all, so a
    /// warp goes one way where it can.
    fn is_awkward(&mut self, plans: &[&Plan]) -> Val {
        let mut is_awkward = PREDICATE.constant(0);
        for plan in plans {
            let fits = if plans.len() == 1 { self.fits(plan, plan.whole) } else { plan.has_room.clone() };
            let own = self.select(&fits, &PREDICATE.constant(0), &plan.transfer.place.on);
            is_awkward = self.w.binary("or", &is_awkward, &own);
        }
        if plans.len() > 1 {
            is_awkward = self.or_any_unaligned(is_awkward, plans);
        }
        if plans.iter().any(|plan| plan.votes) { self.in_any_thread(&is_awkward) } else { is_awkward }
    }

    /// Several addresses take one test. An inactive lane's may fail it, which costs only time.
    fn or_any_unaligned(&mut self, holds: Val, plans: &[&Plan]) -> Val {
        let mut low_bits = BTreeMap::<u8, Val>::new();
        for plan in plans.iter().filter(|plan| plan.known < plan.whole) {
            let (low, all) = (self.w.resize(&plan.address, 32), low_bits.entry(plan.whole).or_insert(WORD.constant(0)));
            *all = self.w.binary("or", all, &low);
        }
        low_bits.into_iter().fold(holds, |holds, (size, all)| {
            let excess = self.w.with_constant("and", &all, i64::from(size) - 1);
            let is_unaligned = self.w.compare_to("icmp ne", &excess, 0);
            self.w.binary("or", &holds, &is_unaligned)
        })
    }

    /// Whether some thread may leave out any of these, or cut it up. Well within a buffer none does.
    fn needs_predicates(&mut self, plans: &[&Plan]) -> Val {
        let requests: Option<Vec<_>> = plans.iter().map(|plan| plan.request.as_ref().filter(|_| plan.votes)).collect();
        let Some(requests) = requests else { return PREDICATE.constant(1) };
        let are_within = self.are_all_within(&requests);
        let is_past = self.w.with_constant("xor", &are_within, 1);
        let is_unusual = self.or_any_unaligned(is_past, plans);
        self.in_any_thread(&is_unusual)
    }

    fn transfer(&mut self, plan: &Plan) -> Vec<Val> {
        if !plan.needs_a_test() {
            return self.in_pieces(&plan.transfer, plan.known, &plan.transfer.place.on);
        }
        let is_awkward = self.is_awkward(&[plan]);
        self.either(&is_awkward, |e| e.awkwardly(plan), |e| e.as_a_whole(plan))
    }

    /// Makes loads with one test for all.
    fn transfer_all(&mut self, plans: &[Plan]) -> Vec<Vec<Val>> {
        let tested: Vec<_> = plans.iter().filter(|plan| plan.needs_a_test()).collect();
        if tested.len() < 2 || plans[0].transfer.is_strong {
            return plans.iter().map(|plan| self.transfer(plan)).collect();
        }
        let untested: Vec<_> = plans.iter().map(|plan| (!plan.needs_a_test()).then(|| self.transfer(plan))).collect();
        // Pieces of less than a word are slow enough to be worth a test of their own.
        let alone = |e: &mut Self, plan: &Plan| if plan.piece() < 4 { e.transfer(plan) } else { e.awkwardly(plan) };
        let one_by_one = |e: &mut Self| tested.iter().flat_map(|plan| alone(e, plan)).collect();
        let at_once = |e: &mut Self| tested.iter().flat_map(|plan| e.as_a_whole(plan)).collect();
        let with_predicates = |e: &mut Self| {
            let is_awkward = e.is_awkward(&tested);
            e.either(&is_awkward, one_by_one, at_once)
        };
        let in_all_threads = |e: &mut Self| {
            tested.iter().flat_map(|plan| e.in_pieces(&plan.transfer, plan.whole, &PREDICATE.constant(1))).collect()
        };
        let needs_predicates = self.needs_predicates(&tested);
        let mut words = self.either(&needs_predicates, with_predicates, in_all_threads).into_iter();
        let take = |(plan, untested): (&Plan, Option<Vec<Val>>)| {
            untested.unwrap_or_else(|| words.by_ref().take(plan.transfer.access.words()).collect())
        };
        plans.iter().zip(untested).map(take).collect()
    }

    fn as_a_whole(&mut self, plan: &Plan) -> Vec<Val> {
        self.in_pieces(&plan.transfer, plan.whole, &plan.transfer.place.on)
    }

    fn awkwardly(&mut self, plan: &Plan) -> Vec<Val> {
        let (fits, on) = (self.fits(plan, plan.piece()), &plan.transfer.place.on);
        let usual = self.both(on, &fits);
        let words = self.in_pieces(&plan.transfer, plan.piece(), &usual);
        if is_true(&fits) {
            return words;
        }
        let odd = self.w.binary("xor", on, &usual);
        self.only_if(&odd, &words, |e| e.byte_by_byte(&plan.transfer))
    }
}

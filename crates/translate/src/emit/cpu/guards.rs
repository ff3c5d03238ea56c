//! The checker's operations. Each is a few instructions inline, and calls the checker only if it must.

use std::mem::offset_of;

use super::Emitter;
use crate::abi::check::{Checking, LOG_BYTES, TOUCH_HEADER, range_of};
use crate::abi::{Context, Helper};
use crate::emit::writer::{Type, Val};
use crate::ir::{Op, Site, Space, Suspicion, Value};

const CHECKING: usize = offset_of!(Context, checking);

/// Where a guard need not ask. A segment has no start.
struct Allowed {
    start: Option<Val>,
    length: Val,
    access_bytes: i64,
}

impl Emitter<'_> {
    pub fn guard(&mut self, guard: Value, site: Site) {
        let (args, parts) = (&self.function[guard].args, self.outline.parts_of(guard));
        self.guards += 1;
        let slot = range_of(site, self.guards);
        let range = self.allowed(site, slot);
        let doubtful = self.doubtful(args[0], args[1], &range);

        let [fine, helper, join] = ["fine", "ask", "join"].map(|name| self.w.fresh(name));
        let none = self.w.compare_to("icmp eq", &doubtful, 0);
        self.w.branch_likely(&none, &fine, &helper);
        self.arm(&fine, &join, |_| Vec::new());
        let answers = self.arm(&helper, &join, |e| {
            let addresses = e.integer_vector(args[1]);
            let addresses = e.w.resize(&addresses, 64);
            e.stage(&addresses, offset_of!(Context, addresses));
            if site.has_room {
                let room = e.vector(args[2]);
                e.stage(&room, offset_of!(Context, room));
            }
            if site.shows_value() {
                let value = e.integer_vector(args[args.len() - 1]);
                e.stage(&value, offset_of!(Context, data));
            }
            e.ask(site.to_bits());
            let refused = e.call_helper(Helper::Guard, Some(args[0]), slot);
            let refused = e.w.resize(&refused, e.lanes as u32);
            let unwritten = parts.iter().map(|&part| e.staged(e.first_word(part), e.function[part].width));
            std::iter::once(refused).chain(unwritten).collect()
        });
        self.w.start_block(&join);
        let phi = |Val { ty, name }: &Val| {
            self.w.define(*ty, format_args!("phi {ty} [zeroinitializer, %{fine}], [{name}, %{helper}]"))
        };
        let results: Vec<_> = answers.iter().map(phi).collect();
        std::iter::once(guard)
            .chain(parts.iter().copied())
            .zip(results)
            .for_each(|(value, result)| self.define(value, result));
    }

    /// The active lanes that lie outside the range.
    fn doubtful(&mut self, mask: Value, address: Value, range: &Allowed) -> Val {
        let by_lane = |e: &mut Self| {
            let (addresses, mask) = (e.integer(address), e.mask_bits(mask));
            let outside = e.compare_with_range("icmp uge", &addresses, range, 0);
            let outside = match outside.ty.lanes {
                0 => e.w.cast("sext", &outside, e.mask_type().element),
                _ => e.w.bitcast(&outside, e.mask_type()),
            };
            e.w.binary("and", &outside, &mask)
        };
        let Some(inside) = self.is_wholly_inside(address, range) else { return by_lane(self) };
        let [sure, look, join] = ["sure", "look", "join"].map(|name| self.w.fresh(name));
        self.w.branch_likely(&inside, &sure, &look);
        self.arm(&sure, &join, |_| Vec::new());
        let Val { ty, name } = self.arm(&look, &join, |e| vec![by_lane(e)]).remove(0);
        self.w.start_block(&join);
        self.w.define(ty, format_args!("phi {ty} [0, %{sure}], [{name}, %{look}]"))
    }

    /// A scalar test of all lanes, on or off, if they lie at known offsets.
    fn is_wholly_inside(&mut self, address: Value, range: &Allowed) -> Option<Val> {
        let inst = &self.function[address];
        let Op::Spread(spread) = &inst.op else { return None };
        if spread.offsets.iter().any(|offset| offset.unsigned_abs() >= 1 << 30) {
            return None;
        }
        let mut conditions = self.has_no_wrap(spread, &inst.args);
        for (&base, offsets) in inst.args.iter().zip(spread.offsets.chunks(spread.group)) {
            let (base, least, most) = (self.integer(base), offsets.iter().min()?, offsets.iter().max()?);
            let lowest = self.w.with_constant("add", &base, *least);
            conditions.push(self.compare_with_range("icmp ult", &lowest, range, most - least));
        }
        Some(self.w.all(&conditions))
    }

    /// The segment, or the range that the checker last vouched for.
    fn allowed(&mut self, site: Site, slot: usize) -> Allowed {
        let mut segment = |size: usize| (None, self.fixed_field(CHECKING + size, Type::int(32)));
        let (start, length) = match site.space {
            Space::Shared => segment(offset_of!(Checking, shared_bytes)),
            Space::Private => segment(offset_of!(Checking, private_bytes)),
            Space::Global | Space::Flat => {
                let [start, length] = [0, 8].map(|at| {
                    let field = self.field(CHECKING + offset_of!(Checking, ranges) + 16 * slot + at);
                    self.w.load(Type::int(64), &field, 8)
                });
                (Some(start), length)
            }
        };
        Allowed { start, length, access_bytes: site.bytes.into() }
    }

    /// Compares offsets into the range with the first at which an access that is `extra` bytes longer would not fit.
    fn compare_with_range(&mut self, comparison: &str, addresses: &Val, range: &Allowed, extra: i64) -> Val {
        let (lanes, overhang) = (addresses.ty.lanes, range.length.ty.constant(range.access_bytes + extra - 1));
        let offsets = range.start.as_ref().map_or(addresses.clone(), |start| {
            let start = self.w.splat(start, lanes);
            self.w.binary("sub", addresses, &start)
        });
        let limit = self.w.intrinsic("usub.sat", &[&range.length, &overhang]);
        let limit = self.w.splat(&limit, lanes);
        self.w.compare(comparison, &offsets, &limit)
    }

    pub fn touch(&mut self, touch: Value, site: Site) {
        let args = &self.function[touch].args;
        let (counter, log) = (CHECKING + offset_of!(Checking, logged), CHECKING + offset_of!(Checking, log));
        let (counter, log) = (self.field(counter), self.field(log));
        let logged = self.w.load(Type::int(64), &counter, 8);
        let entry = self.w.offset(&log, &logged);
        let wave = self.w.with_constant("shl", &Type::int(64).named("%wave64"), 56);
        let who = self.w.with_constant("or", &wave, site.to_bits() as i64);
        let [mask, changes] = [args[0], args[2]].map(|mask| {
            let bits = self.mask_bits(mask);
            self.w.resize(&bits, 64)
        });
        for (index, part) in [who, mask, changes, self.integer_vector(args[1])].iter().enumerate() {
            let place = self.w.offset_by(&entry, 8 * index as i64);
            self.w.store(part, &place, 8);
        }
        let size = TOUCH_HEADER + 4 * self.lanes;
        let logged = self.w.with_constant("add", &logged, size as i64);
        self.w.store(&logged, &counter, 8);
        let has_room = self.w.compare_to("icmp ule", &logged, (LOG_BYTES - size) as i64);
        self.unless(&has_room, |e| e.call_helper(Helper::LogFull, None, 0));
    }

    pub fn suspect(&mut self, suspect: Value, suspicion: Suspicion) {
        let inst = &self.function[suspect];
        let lanes = self.mask_bits(inst.args[0]);
        let none = self.w.compare_to("icmp eq", &lanes, 0);
        self.unless(&none, |e| {
            e.ask(suspicion.to_bits());
            e.call_helper(Helper::Suspect, Some(inst.args[0]), inst.origin as usize)
        });
    }

    fn ask(&mut self, question: u64) {
        self.stage(&Type::int(64).constant(question as i64), CHECKING + offset_of!(Checking, question));
    }

    pub fn unless(&mut self, usual: &Val, call: impl FnOnce(&mut Self) -> Val) {
        let [rare, onwards] = ["rare", "on"].map(|name| self.w.fresh(name));
        self.w.branch_likely(usual, &onwards, &rare);
        self.arm(&rare, &onwards, |e| vec![call(e)]);
        self.w.start_block(&onwards);
    }
}

//! The checker's operations. Each is a few instructions inline, and calls the checker only if it must.

use std::mem::offset_of;

use super::Emitter;
use super::abi::check::{Checking, LOG_BYTES, RANGES, TOUCH_HEADER};
use super::abi::{Context, Helper};
use crate::emit::writer::{Type, Val};
use crate::ir::{Sink, Site, Space, Value};

const CHECKING: usize = offset_of!(Context, checking);

impl Emitter<'_> {
    pub fn guard(&mut self, guard: Value, site: Site) {
        let (args, parts) = (&self.function[guard].args, self.parts.remove(&guard).unwrap_or_default());
        self.guards += 1;
        let slot = (2 * self.guards + usize::from(site.action.writes())) % RANGES;
        let outside = self.outside_range(site, args[1], slot);
        let mask = self.mask_bits(args[0]);
        let doubtful = self.w.binary("and", &outside, &mask);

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
            let field = e.field(CHECKING + offset_of!(Checking, site));
            e.w.store(&Type::int(64).constant(site.to_bits() as i64), &field, 8);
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
        std::iter::once(guard).chain(parts).zip(results).for_each(|(value, result)| self.define(value, result));
    }

    /// The lanes, on or off, that lie outside the segment, or outside the range that the checker last vouched for.
    fn outside_range(&mut self, site: Site, address: Value, slot: usize) -> Val {
        let mut offset = self.integer(address);
        let length = match site.space {
            Space::Shared => self.fixed_field(CHECKING + offset_of!(Checking, shared_bytes), Type::int(32)),
            Space::Private => self.fixed_field(CHECKING + offset_of!(Checking, private_bytes), Type::int(32)),
            Space::Global | Space::Flat => {
                let [start, length] = [0, 8].map(|at| {
                    let field = self.field(CHECKING + offset_of!(Checking, ranges) + 16 * slot + at);
                    self.w.load(Type::int(64), &field, 8)
                });
                let start = self.w.splat(&start, offset.ty.lanes);
                offset = self.w.binary("sub", &offset, &start);
                length
            }
        };
        let starts = self.w.intrinsic("usub.sat", &[&length, &length.ty.constant(i64::from(site.bytes) - 1)]);
        let starts = self.w.splat(&starts, offset.ty.lanes);
        let outside = self.w.compare("icmp uge", &offset, &starts);
        match outside.ty.lanes {
            0 => self.w.cast("sext", &outside, self.mask_type().element),
            _ => self.w.bitcast(&outside, self.mask_type()),
        }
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
        self.call_unless(&has_room, Helper::LogFull, None, 0);
    }

    pub fn suspect(&mut self, suspect: Value, sink: Sink) {
        let inst = &self.function[suspect];
        let lanes = self.mask_bits(inst.args[0]);
        let none = self.w.compare_to("icmp eq", &lanes, 0);
        self.call_unless(&none, Helper::Suspect(sink), Some(inst.args[0]), inst.origin as usize);
    }

    fn call_unless(&mut self, usual: &Val, helper: Helper, mask: Option<Value>, detail: usize) {
        let [rare, onwards] = ["rare", "on"].map(|name| self.w.fresh(name));
        self.w.branch_likely(usual, &onwards, &rare);
        self.arm(&rare, &onwards, |e| vec![e.call_helper(helper, mask, detail)]);
        self.w.start_block(&onwards);
    }
}

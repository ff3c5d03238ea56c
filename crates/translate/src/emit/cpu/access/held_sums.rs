//! Lets the back end hold back atomic additions, and make many of them with one locked instruction.
//!
//! That is right for a sum whose old value nothing reads, if the wave then neither writes other global memory
//! nor synchronises: no other thread can tell that it is late. The wave itself could, so each load that may follow first
//! looks whether it is near the held sums.

use std::mem::offset_of;

use rustc_hash::FxHashSet;

use super::Request;
use crate::abi::{Context, HeldSums, Helper, MAY_HOLD, ONLY_INTEGERS, Terms};
use crate::emit::cpu::Emitter;
use crate::emit::writer::{Type, Val};
use crate::family::Family;
use crate::ir::{Atomic, Fence, Function, Op, Space, Value};
use crate::passes::the_same;

const HELD: usize = offset_of!(Context, held);

#[derive(Default)]
pub struct Holding {
    pub sums: FxHashSet<Value>,
    /// The global loads that may have to see one.
    pub loads: FxHashSet<Value>,
    has_only_integers: bool,
}

impl Holding {
    /// For a function that waves never leave. It holds all such sums or none.
    pub fn find(function: &Function, family: Family, varying: &[bool], uses: &[u32]) -> Option<Self> {
        let is_sum = |value: Value| {
            use Atomic::{Add, AddBfloats, AddHalves, FAdd, FAddFlushing};
            let Op::Atomic(access, Add | FAdd | FAddFlushing { .. } | AddHalves | AddBfloats) = function[value].op
            else {
                return false;
            };
            access.space == Space::Global && uses[value.index()] == 0
        };
        let all = function.ordered();
        let mut holding =
            Self { sums: all.iter().copied().filter(|&value| is_sum(value)).collect(), ..Self::default() };
        let later = after_any(function, &holding.sums);
        for &value in &later {
            let op = &function[value].op;
            let may_announce = op.may_change_shared() && !op.suspends();
            if may_announce || !holding.admit(function, value, varying) {
                return None;
            }
        }
        // A later sum may be a flag that announces an earlier one, and any wave may be the one that acts on it.
        if later.iter().any(|&value| is_sum(value)) {
            for &value in &all {
                let is_safe = match function[value].op {
                    Op::Fence(Fence::Wait) => family.releases_by_writing_back(),
                    Op::Barrier | Op::Fence(Fence::Workgroup) => true,
                    _ => holding.admit(function, value, varying),
                };
                if !is_safe {
                    return None;
                }
            }
        }
        let only_kind = the_same(holding.sums.iter().map(|&sum| &function[sum].op));
        holding.has_only_integers = matches!(only_kind, Some(Op::Atomic(_, Atomic::Add)));
        Some(holding)
    }

    /// Whether an instruction may run while sums are held. A load that may is noted.
    fn admit(&mut self, function: &Function, value: Value, varying: &[bool]) -> bool {
        let inst = &function[value];
        match inst.op {
            _ if self.sums.contains(&value) => true,
            Op::Load(access) | Op::Store(access) | Op::Atomic(access, _)
                if matches!(access.space, Space::Shared | Space::Private) =>
            {
                true
            }
            Op::Load(access) => {
                self.loads.insert(value);
                let is_regular = !varying[inst.args[1].index()] || matches!(function[inst.args[1]].op, Op::Spread(_));
                is_regular && !access.coherent
            }
            Op::Fence(Fence::Wait | Fence::WaitForLoads) => true,
            Op::Prefetch | Op::GiveWay | Op::Poll { .. } | Op::StopIf(_) => true,
            ref op => !op.has_effect(),
        }
    }

    /// What an atomic adds to its helper's `detail`.
    pub fn flags(&self, atomic: Value) -> u32 {
        match self.sums.contains(&atomic) {
            true if self.has_only_integers => MAY_HOLD | ONLY_INTEGERS,
            true => MAY_HOLD,
            false => 0,
        }
    }
}

/// The instructions that a wave may reach after one of these.
fn after_any(function: &Function, sums: &FxHashSet<Value>) -> Vec<Value> {
    let past_first_sum =
        |id: usize| Some((id, function.blocks[id].insts.iter().position(|value| sums.contains(value))? + 1));
    let mut to_visit: Vec<_> = (0..function.blocks.len()).filter_map(past_first_sum).collect();
    let (mut later, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some((id, start)) = to_visit.pop() {
        later.extend(&function.blocks[id].insts[start..]);
        let next = function.blocks[id].exit.successors().into_iter().filter(|&next| seen.insert(next));
        to_visit.extend(next.map(|next| (next, 0)));
    }
    later
}

impl Emitter<'_> {
    /// Has the held sums made, if a load may read any of them.
    pub fn release_sums_near(&mut self, request: &Request) {
        let address = &self.function[request.address];
        let (mut clear, groups): (_, Vec<_>) = match &address.op {
            Op::Spread(spread) => {
                let spans = spread.offsets.chunks(spread.group).map(|offsets| request.span(offsets));
                (self.has_no_wrap(spread, &address.args), address.args.iter().copied().zip(spans).collect())
            }
            _ => (Vec::new(), vec![(request.address, request.span(&[0]))]),
        };
        let start = self.read_held(offset_of!(HeldSums, start), 64);
        let bytes = self.read_held(offset_of!(HeldSums, bytes), 64);
        for (base, span) in groups {
            let base = self.integer(base);
            let end = self.w.with_constant("add", &base, span.end);
            let past_start = self.w.binary("sub", &end, &start);
            let reach = self.w.with_constant("add", &bytes, span.end - span.start);
            clear.push(self.w.compare("icmp ugt", &past_start, &reach));
        }
        let is_clear = self.w.all(&clear);
        self.unless(&is_clear, |e| e.call_helper(Helper::ReleaseSums, None, 0));
    }

    /// Whether the copy has the words of all active lanes, for a sum whose address is an index of its elements.
    pub fn can_list_inline(&mut self, request: &Request) -> Val {
        let base_element = self.held_element_at_base(request);
        let [lowest, end] = [offset_of!(HeldSums, run_start), offset_of!(HeldSums, run_end)].map(|field| {
            let word = self.read_held(field, 64);
            let element = self.w.with_constant("udiv", &word, request.access.words() as i64);
            let index = self.w.binary("sub", &element, &base_element);
            let index = self.w.intrinsic("smax", &[&index, &index.ty.constant(0)]);
            let index = self.w.intrinsic("smin", &[&index, &index.ty.constant(u32::MAX.into())]);
            self.w.resize(&index, 32)
        });
        let count = self.w.binary("sub", &end, &lowest);
        let [lowest, count] = [lowest, count].map(|scalar| self.w.splat(&scalar, self.lanes));
        let indices = self.integer_vector(self.function[request.address].args[1]);
        let into_run = self.w.binary("sub", &indices, &lowest);
        let is_outside = self.w.compare("icmp uge", &into_run, &count);
        let (outside, active) = (self.w.bitcast(&is_outside, self.mask_type()), self.mask_bits(request.mask));
        let strays = self.w.binary("and", &outside, &active);
        self.w.compare_to("icmp eq", &strays, 0)
    }

    /// Lists the terms of such a sum, as the helper would. `operation` is an index into the atomics.
    pub fn list_inline(&mut self, request: &Request, operation: usize) {
        let listed = self.read_held(offset_of!(HeldSums, listed), 32);
        let earlier = self.w.with_constant("mul", &listed, size_of::<Terms>() as i64);
        let list = self.field(HELD + offset_of!(HeldSums, terms));
        let entry = self.w.offset(&list, &earlier);

        let base_element = self.held_element_at_base(request);
        let base_element = self.w.resize(&base_element, 32);
        let base_element = self.w.splat(&base_element, self.lanes);
        let indices = self.integer_vector(self.function[request.address].args[1]);
        let (elements, active) = (self.w.binary("add", &indices, &base_element), self.mask_bits(request.mask));
        let places = [
            (offset_of!(Terms, words), self.w.with_constant("mul", &elements, request.access.words() as i64)),
            (offset_of!(Terms, lanes), self.w.resize(&active, 64)),
            (offset_of!(Terms, operation), Type::int(32).constant(operation as i64)),
            (offset_of!(Terms, bytes), Type::int(32).constant(request.access.bytes.into())),
        ];
        let operands =
            [offset_of!(Terms, operands), offset_of!(Terms, high_words)].into_iter().zip(self.words(request.data[0]));
        for (offset, contents) in places.into_iter().chain(operands) {
            let field = self.w.offset_by(&entry, offset as i64);
            self.w.store(&contents, &field, contents.ty.bytes().min(64));
        }

        let listed = self.w.with_constant("add", &listed, 1);
        self.stage(&listed, HELD + offset_of!(HeldSums, listed));
        let in_batch = self.w.with_constant("urem", &listed, HeldSums::BATCH as i64);
        let has_room = self.w.compare_to("icmp ne", &in_batch, 0);
        self.unless(&has_room, |e| e.call_helper(Helper::AddBatch, None, 0));
    }

    /// Which element of the stretch has the index 0. It may lie far outside.
    fn held_element_at_base(&mut self, request: &Request) -> Val {
        let base = self.integer(self.function[request.address].args[0]);
        let start = self.read_held(offset_of!(HeldSums, start), 64);
        let bytes = self.w.binary("sub", &base, &start);
        self.w.with_constant("ashr", &bytes, request.access.bytes.ilog2().into())
    }

    fn read_held(&mut self, field: usize, bits: u32) -> Val {
        let pointer = self.field(HELD + field);
        self.w.load(Type::int(bits), &pointer, 4)
    }
}

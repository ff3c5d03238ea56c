//! Lets the back end hold back atomic additions, and make many of them with one locked instruction.
//!
//! That is right for a sum whose old value nothing reads, if the wave then neither writes other global memory
//! nor synchronises: no other thread can tell that it is late. The wave itself could, so each load that may follow first
//! looks whether it is near the held sums.

use std::mem::offset_of;

use rustc_hash::FxHashSet;

use super::Request;
use crate::abi::{Context, HeldSums, Helper};
use crate::emit::cpu::Emitter;
use crate::emit::writer::Type;
use crate::ir::{Atomic, Fence, Function, Op, Space, Value};
use crate::passes::the_same;

#[derive(Default)]
pub struct Holding {
    pub sums: FxHashSet<Value>,
    /// The global loads that may follow one.
    pub loads: FxHashSet<Value>,
}

impl Holding {
    /// For a function that waves never leave. It holds all such sums, if they are of one kind, or none.
    pub fn find(function: &Function, varying: &[bool], uses: &[u32]) -> Option<Self> {
        let is_sum = |value: Value| {
            use Atomic::{Add, AddBfloats, AddHalves, FAdd, FAddFlushing};
            let Op::Atomic(access, Add | FAdd | FAddFlushing { .. } | AddHalves | AddBfloats) = function[value].op
            else {
                return false;
            };
            access.space == Space::Global && access.bytes == 4 && uses[value.index()] == 0
        };
        let (mut holding, mut seen) = (Self::default(), FxHashSet::default());
        let first_sum = |id: usize| Some((id, function.blocks[id].insts.iter().position(|&value| is_sum(value))?));
        let mut to_visit: Vec<_> = (0..function.blocks.len()).filter_map(first_sum).collect();
        while let Some((id, start)) = to_visit.pop() {
            for &value in &function.blocks[id].insts[start..] {
                let inst = &function[value];
                match inst.op {
                    _ if is_sum(value) => _ = holding.sums.insert(value),
                    Op::Load(access) | Op::Store(access) | Op::Atomic(access, _)
                        if matches!(access.space, Space::Shared | Space::Private) => {}
                    Op::Load(access) => {
                        let is_regular =
                            !varying[inst.args[1].index()] || matches!(function[inst.args[1]].op, Op::Spread(_));
                        (is_regular && !access.coherent).then(|| holding.loads.insert(value))?;
                    }
                    Op::Fence(Fence::Wait | Fence::WaitForLoads) | Op::Prefetch | Op::Poll { .. } | Op::StopIf(_) => {}
                    ref op if op.has_effect() => return None,
                    _ => {}
                }
            }
            let next = function.blocks[id].exit.successors().into_iter().filter(|&next| seen.insert(next));
            to_visit.extend(next.map(|next| (next, 0)));
        }
        the_same(holding.sums.iter().map(|&sum| &function[sum].op)).is_some().then_some(holding)
    }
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
        let start = self.field(offset_of!(Context, held) + offset_of!(HeldSums, start));
        let start = self.w.load(Type::int(64), &start, 8);
        for (base, span) in groups {
            let base = self.integer(base);
            let end = self.w.with_constant("add", &base, span.end);
            let past_start = self.w.binary("sub", &end, &start);
            clear.push(self.w.compare_to("icmp ugt", &past_start, HeldSums::BYTES as i64 + span.end - span.start));
        }
        let is_clear = self.w.all(&clear);
        self.unless(&is_clear, |e| e.call_helper(Helper::ReleaseSums, None, 0));
    }
}

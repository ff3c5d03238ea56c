//! Atomic operations. Only this thread touches shared memory, so a sum there is a plain addition for each lane. A global
//! sum may be [held](super::held_sums). All else goes to a helper.

use std::fmt;
use std::mem::offset_of;

use super::Request;
use super::held_sums::Holding;
use super::plan::{LARGEST_WITH_SINGLES, Planner};
use crate::abi::{ATOMICS, Context, Helper, shared};
use crate::emit::arithmetic::lanewise;
use crate::emit::cpu::Emitter;
use crate::emit::writer::{Type, Val};
use crate::ir::{Atomic, Op, Space, Value, Width};

pub enum AtomicPlan {
    /// With the addition, of integers or of floats.
    SharedSums(Op),
    /// The terms are only listed.
    HeldSums,
    Helper,
}

impl AtomicPlan {
    /// `None` if the value is no atomic.
    pub fn of(planner: Planner, holding: &Holding, value: Value) -> Option<Self> {
        let (function, inst) = (planner.function, &planner.function[value]);
        let Op::Atomic(access, atomic) = inst.op else { return None };
        let address = inst.args[1];
        let is_shared_word = access.space == Space::Shared && access.bytes == 4;
        let is_worth_it = planner.varying[address.index()] && function.insts.len() <= LARGEST_WITH_SINGLES;
        let indexes_elements = function[address].op == Op::Indexed { scale: access.bytes.into() };
        Some(match atomic {
            Atomic::Add if is_shared_word && is_worth_it => Self::SharedSums(Op::Add),
            Atomic::FAdd if is_shared_word && is_worth_it => Self::SharedSums(Op::FAdd),
            _ if indexes_elements && holding.sums.contains(&value) => Self::HeldSums,
            _ => Self::Helper,
        })
    }
}

impl fmt::Display for AtomicPlan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::SharedSums(_) => "an addition for each lane; helper if any lane is inactive",
            Self::HeldSums => "held; helper if the copy lacks any lane's word",
            Self::Helper => "helper, since it is atomic",
        })
    }
}

impl Emitter<'_> {
    pub fn atomic(&mut self, value: Value, atomic: Atomic) -> Val {
        let request = self.request(value);
        let index = ATOMICS.iter().position(|&known| known == atomic).expect("all are listed");
        let held = self.outline.holding.flags(value);
        let in_helper = |e: &mut Self| {
            let addressing = e.stage_addresses(&request);
            e.stage_data(request.data);
            e.call_helper(Helper::Atomic(addressing, request.access.bytes), Some(request.mask), index + held as usize);
        };
        let plan = AtomicPlan::of(self.outline.planner(self.lanes), &self.outline.holding, value);
        match plan.expect("it is an atomic") {
            AtomicPlan::SharedSums(addition) => {
                let is_read = self.outline.uses[value.index()] > 0;
                let is_plain = self.can_sum_inline(&request);
                self.usually(&is_plain, |e| e.sum_inline(&request, &addition, is_read), in_helper);
            }
            AtomicPlan::HeldSums => {
                let is_copied = self.can_list_inline(&request);
                self.usually(&is_copied, |e| e.list_inline(&request, index), in_helper);
            }
            AtomicPlan::Helper => in_helper(self),
        }
        self.staged(0, self.function[value].width)
    }

    fn usually(&mut self, condition: &Val, usual: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        let [inline, helper, join] = ["inline", "helper", "join"].map(|name| self.w.fresh(name));
        self.w.branch_likely(condition, &inline, &helper);
        self.arm(&inline, &join, |e| {
            usual(e);
            Vec::new()
        });
        self.arm(&helper, &join, |e| {
            otherwise(e);
            Vec::new()
        });
        self.w.start_block(&join);
    }

    /// Whether all lanes are on, and within the workgroup's shared memory.
    fn can_sum_inline(&mut self, request: &Request) -> Val {
        let (mut lanes, addresses) = (self.mask_bits(request.mask), self.integer_vector(request.address));
        if let Some(fits) = self.is_allocated(request, &addresses, self.function[request.address].possible_bits, &[0]) {
            let fits = self.w.bitcast(&fits, lanes.ty);
            lanes = self.w.binary("and", &lanes, &fits);
        }
        self.w.compare_to("icmp eq", &lanes, -1)
    }

    /// Leaves the old values where a helper would, if they are read.
    fn sum_inline(&mut self, request: &Request, op: &Op, is_read: bool) {
        self.stage_addresses(request);
        let origin = self.w.offset_by(&Type::POINTER.named("%shared"), shared::ORIGIN.into());
        let operand = request.data[0];
        let uniform = (!self.outline.varying[operand.index()]).then(|| self.get(operand));
        if uniform.is_none() {
            self.stage_data(request.data);
        }
        for first in (0..self.lanes).step_by(2) {
            // A load costs less than taking a lane out of a vector, which LLVM would do instead. One serves two lanes.
            let addresses = self.field(offset_of!(Context, addresses) + 4 * first);
            let both = self.w.define(Type::int(64), format_args!("load volatile i64, {addresses}"));
            let low = self.w.with_constant("and", &both, u32::MAX.into());
            let high = self.w.with_constant("lshr", &both, 32);
            for (lane, address) in [(first, low), (first + 1, high)] {
                let data = self.field(offset_of!(Context, data) + 4 * lane);
                let reload = || self.w.define(Type::int(32), format_args!("load volatile i32, {data}"));
                let term = uniform.clone().unwrap_or_else(reload);
                let pointer = self.w.offset(&origin, &address);
                let old = self.w.load(Type::int(32), &pointer, 1);
                let new = lanewise(&mut self.w, op, Width::B32, &[old.clone(), term]);
                self.w.store(&new, &pointer, 1);
                if is_read {
                    self.w.store(&old, &data, 4);
                }
            }
        }
    }
}

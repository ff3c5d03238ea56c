//! Atomic sums in shared memory, as in a histogram. Only this thread touches it, so each is a plain addition.

use std::mem::offset_of;

use super::Request;
use crate::abi::{Context, shared};
use crate::emit::arithmetic::lanewise;
use crate::emit::cpu::Emitter;
use crate::emit::writer::{Type, Val};
use crate::ir::{Op, Width};

impl Emitter<'_> {
    /// Whether all lanes are on, and within the workgroup's shared memory.
    pub fn can_sum_inline(&mut self, request: &Request) -> Val {
        let bits = self.mask_bits(request.mask);
        let all_on = self.w.compare_to("icmp eq", &bits, -1);
        if self.function[request.address].possible_bits + 4 <= self.outline.shared_bytes.into() {
            return all_on;
        }
        let size = self.fixed_field(offset_of!(Context, shared_bytes), Type::int(32));
        let starts = self.w.intrinsic("usub.sat", &[&size, &size.ty.constant(3)]);
        let (addresses, starts) = (self.integer_vector(request.address), self.w.splat(&starts, self.lanes));
        let fits = self.w.compare("icmp ult", &addresses, &starts);
        let fits = self.w.bitcast(&fits, self.mask_type());
        let all_fit = self.w.compare_to("icmp eq", &fits, -1);
        self.w.binary("and", &all_on, &all_fit)
    }

    /// From staged addresses. Leaves the old values where a helper would, if they are read.
    pub fn sum_inline(&mut self, request: &Request, op: &Op, is_read: bool) {
        let origin = self.w.offset_by(&Type::POINTER.named("%shared"), shared::ORIGIN.into());
        let operand = request.data[0];
        let uniform = (!self.outline.varying[operand.index()]).then(|| self.get(operand));
        if uniform.is_none() {
            self.stage_data(request.data);
        }
        for lane in 0..self.lanes {
            let [address, data] =
                [offset_of!(Context, addresses), offset_of!(Context, data)].map(|row| self.field(row + 4 * lane));
            // A load costs less than taking a lane out of a vector, which LLVM would do instead.
            let mut reload = |from: &Val| self.w.define(Type::int(32), format_args!("load volatile i32, {from}"));
            let (address, term) = (reload(&address), uniform.clone().unwrap_or_else(|| reload(&data)));
            let address = self.w.resize(&address, 64);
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

//! Masks, and the operations that cross lanes.

use std::mem::offset_of;

use super::values::Form;
use super::{Cpu, Emitter};
use crate::abi::{Context, Helper};
use crate::emit::arithmetic::lanewise;
use crate::emit::writer::{Type, Val};
use crate::ir::{Op, Value, Width};

impl Emitter<'_> {
    pub fn mask_logic(&mut self, value: Value) -> Val {
        let inst = &self.function[value];
        // Where the operands are at hand as vectors, a select that follows need not go through integers.
        if inst
            .args
            .iter()
            .all(|&arg| !self.outline.varying[arg.index()] || self.made.contains_key(&(arg, Form::Vector)))
        {
            let vectors: Vec<_> = inst.args.iter().map(|&arg| self.vector(arg)).collect();
            let vector = lanewise(&mut self.w, &inst.op, Width::Bool, &vectors);
            self.made.insert((value, Form::Vector), vector);
        }
        let bits: Vec<_> = inst.args.iter().map(|&arg| self.mask_bits(arg)).collect();
        let [condition, yes, no] = bits.as_slice() else { return lanewise(&mut self.w, &inst.op, Width::Bool, &bits) };
        let otherwise = self.w.with_constant("xor", condition, -1);
        let (yes, no) = (self.w.binary("and", condition, yes), self.w.binary("and", &otherwise, no));
        self.w.binary("or", &yes, &no)
    }

    pub fn cross_lane(&mut self, value: Value) -> Val {
        let inst = &self.function[value];
        match (&inst.op, inst.args.as_slice()) {
            (Op::Ballot, &[mask]) => self.mask_bits(mask),
            (Op::Lanes, &[bits]) => {
                let bits = self.integer(bits);
                self.slice_of_mask(&bits)
            }
            (Op::Any, &[mask]) => self.any(mask),
            (Op::ReadLane, &[from, lane]) if self.function.constant(lane).is_none() && self.is_at_home(from) => {
                let ((home, _), lane, ty) = (self.place(from, false), self.integer(lane), self.type_of(from).times(0));
                let word = self.w.define(Type::POINTER, format_args!("getelementptr {ty}, {home}, {lane}"));
                self.w.load(ty, &word, 4)
            }
            (Op::ReadLane, &[from, lane]) => {
                let (from, lane) = (self.get(from), self.integer(lane));
                self.w.extract(&from, &lane)
            }
            (Op::FirstLane, &[from, mask]) => {
                let (from, bits) = (self.get(from), self.mask_bits(mask));
                let first = self.w.intrinsic("cttz", &[&bits, &Type::int(1).constant(0)]);
                let first = self.w.with_constant("and", &first, self.lanes as i64 - 1);
                self.w.extract(&from, &first)
            }
            (Op::WriteLane, &[old, lane, new]) => {
                let (old, lane, new) = (self.integer_vector(old), self.integer(lane), self.integer(new));
                self.w.define(old.ty, format_args!("insertelement {old}, {new}, {lane}"))
            }
            (Op::Permute, &[from, source]) => self.permute(from, source),
            (Op::Scatter, &[mask, from, target]) => self.permute_in_helper(Helper::Scatter, Some(mask), from, target),
            (op, _) => unreachable!("{op:?} does not cross lanes"),
        }
    }

    pub fn any(&mut self, mask: Value) -> Val {
        let bits = self.mask_bits(mask);
        self.w.compare_to("icmp ne", &bits, 0)
    }

    fn permute(&mut self, from: Value, source: Value) -> Val {
        let (data, lanes) = (self.integer(from), self.lanes);
        if !self.outline.varying[from.index()] {
            return data;
        }
        if let Op::LaneConstant(sources) = &self.function[source].op {
            return self.w.shuffle(&data, None, sources.iter().map(|&lane| lane as usize % lanes));
        }
        let sources = self.integer(source);
        if !self.outline.varying[source.index()] {
            let lane = self.w.with_constant("and", &sources, lanes as i64 - 1);
            return self.w.extract(&data, &lane);
        }
        if self.outline.cpu != Cpu::Avx512 {
            return self.permute_in_helper(Helper::Permute, None, from, source);
        }
        let quarters = |e: &mut Self, vector: &Val| -> Vec<_> {
            (0..lanes).step_by(16).map(|at| e.w.slice(vector, at..at + 16)).collect()
        };
        let (data, picks) = (quarters(self, &data), quarters(self, &sources));
        // One instruction picks from 32 lanes.
        let from_each_half = data.chunks(2).map(|half| {
            let pick =
                |pick| self.w.call_for("llvm.x86.avx512.vpermi2var.d.512", half[0].ty, &[&half[0], pick, &half[1]]);
            let picked: Vec<_> = picks.iter().map(pick).collect();
            self.w.concat(&picked)
        });
        match from_each_half.collect::<Vec<_>>().as_slice() {
            [lower, upper] => {
                let half = self.w.with_constant("and", &sources, 32);
                let is_lower = self.w.compare_to("icmp eq", &half, 0);
                self.w.select(&is_lower, lower, upper)
            }
            halves => halves[0].clone(),
        }
    }

    fn permute_in_helper(&mut self, helper: Helper, mask: Option<Value>, from: Value, lanes: Value) -> Val {
        self.stage_data(&[from, lanes]);
        self.call_helper(helper, mask, 0);
        let result = self.field(offset_of!(Context, data));
        self.w.load(Type::int(32).times(self.lanes), &result, 64)
    }
}

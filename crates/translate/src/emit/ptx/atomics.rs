//! Atomic read-modify-write operations. LLVM makes a loop of those that the card lacks.

use super::{Emitter, WORD};
use crate::emit::writer::{Type, Val};
use crate::ir::{Access, Atomic, Space, Stop, StopKind, Value};

/// The bits of 2^-100. From there up, the card's flushing of denormals cannot change a sum.
const LEAST_SAFE_ADDEND: i64 = 27 << 23;

impl Emitter<'_> {
    pub fn atomic(&mut self, value: Value, access: Access, atomic: Atomic) -> Vec<Val> {
        let (inst, halves) = (&self.function[value], self.halves());
        let nothing = [Type::of(inst.width).constant(0)];
        let one_half = |half| {
            let on = self.get(inst.args[0], half);
            if access.space == Space::Private {
                let message = "reached an atomic operation on private memory, which the card lacks".to_owned();
                let stop = self.stop_number(Stop { kind: StopKind::Unsupported, message });
                self.stop_if(&on, stop);
                return nothing[0].clone();
            }
            let place = self.place(access, on, inst.args[1], half);
            let operands: Vec<_> = inst.args[2..].iter().map(|&arg| self.get(arg, half)).collect();
            let space = match place.space {
                Space::Global => 1,
                Space::Shared => 3,
                _ => 0,
            };
            let pointer = self.pointer(&place.address, space);
            self.only_if(&place.on, &nothing, |e| vec![e.update(&pointer, atomic, &operands)]).remove(0)
        };
        halves.map(one_half).collect()
    }

    fn update(&mut self, pointer: &str, atomic: Atomic, operands: &[Val]) -> Val {
        let (operand, ty) = (&operands[0], operands[0].ty);
        let float = if ty == WORD { "float" } else { "double" };
        let (operation, seen_as) = match atomic {
            Atomic::CompareSwap => {
                let (outcome, expected) = (self.w.fresh("%swap"), &operands[1]);
                self.w.line(format_args!("{outcome} = cmpxchg {pointer}, {expected}, {operand} monotonic monotonic"));
                return self.w.define(ty, format_args!("extractvalue {{{ty}, i1}} {outcome}, 0"));
            }
            Atomic::FAdd if ty == WORD => return self.add_single(pointer, operand),
            Atomic::FAdd => ("fadd", Some(float)),
            Atomic::FMin => ("fmin", Some(float)),
            Atomic::FMax => ("fmax", Some(float)),
            Atomic::AddHalves => ("fadd", Some("<2 x half>")),
            Atomic::AddBfloats => ("fadd", Some("<2 x bfloat>")),
            Atomic::Swap => ("xchg", None),
            Atomic::Add => ("add", None),
            Atomic::Sub => ("sub", None),
            Atomic::SubClamp => ("usub_sat", None),
            Atomic::SubIfEnough => ("usub_cond", None),
            Atomic::SMin => ("min", None),
            Atomic::SMax => ("max", None),
            Atomic::UMin => ("umin", None),
            Atomic::UMax => ("umax", None),
            Atomic::And => ("and", None),
            Atomic::Or => ("or", None),
            Atomic::Xor => ("xor", None),
            Atomic::Increment => ("uinc_wrap", None),
            Atomic::Decrement => ("udec_wrap", None),
        };
        self.modify(pointer, operation, operand, &seen_as.map_or(ty.to_string(), str::to_owned))
    }

    fn modify(&mut self, pointer: &str, operation: &str, operand: &Val, seen_as: &str) -> Val {
        let (typed, old) = (self.w.fresh("%operand"), self.w.fresh("%old"));
        self.w.line(format_args!("{typed} = bitcast {operand} to {seen_as}"));
        self.w.line(format_args!("{old} = atomicrmw {operation} {pointer}, {seen_as} {typed} monotonic"));
        self.w.define(operand.ty, format_args!("bitcast {seen_as} {old} to {}", operand.ty))
    }

    /// A tiny addend is subtracted with the other sign, which takes a loop and keeps denormals.
    fn add_single(&mut self, pointer: &str, addend: &Val) -> Val {
        let size = self.w.with_constant("and", addend, i32::MAX.into());
        let [tiny, usual] = ["icmp ult", "icmp uge"].map(|test| self.w.compare_to(test, &size, LEAST_SAFE_ADDEND));
        let negated = self.w.with_constant("xor", addend, i32::MIN.into());
        let old = self.only_if(&usual, &[WORD.constant(0)], |e| vec![e.modify(pointer, "fadd", addend, "float")]);
        self.only_if(&tiny, &old, |e| vec![e.modify(pointer, "fsub", &negated, "float")]).remove(0)
    }
}

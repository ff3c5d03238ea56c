//! Atomic read-modify-write operations.
//!
//! Machine code need not say whether one is meant for the host and other cards too, so each has the system's scope.
//! LLVM writes that scope only on a compare-and-swap. So the card's usual operations are written here, and LLVM makes a
//! loop around a compare-and-swap of each other one.

use std::fmt::Display;

use super::place::Place;
use super::{Emitter, PREDICATE, WORD};
use crate::emit::writer::{Type, Val};
use crate::ir::{Access, Atomic, Space, Stop, StopKind, Value, Width};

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
                let stop = self.stop_number(Stop { kind: StopKind::Unsupported, message, origin: None });
                self.stop_if(&on, stop);
                return nothing[0].clone();
            }
            let place = self.place(access, on, inst.args[1], half);
            let operands: Vec<_> = inst.args[2..].iter().map(|&arg| self.get(arg, half)).collect();
            let is_off = self.select(&place.on, &PREDICATE.constant(0), &PREDICATE.constant(1));
            self.either(&is_off, |_| nothing.to_vec(), |e| vec![e.update(&place, atomic, &operands)]).remove(0)
        };
        halves.map(one_half).collect()
    }

    fn update(&mut self, place: &Place, atomic: Atomic, operands: &[Val]) -> Val {
        let (operand, ty) = (&operands[0], operands[0].ty);
        let mut native = |operation: &str| self.native(place, &format!("{operation}{}", ty.bits()), operand);
        match atomic {
            Atomic::Swap => native("exch.b"),
            Atomic::Add => native("add.u"),
            Atomic::SMin => native("min.s"),
            Atomic::SMax => native("max.s"),
            Atomic::UMin => native("min.u"),
            Atomic::UMax => native("max.u"),
            Atomic::And => native("and.b"),
            Atomic::Or => native("or.b"),
            Atomic::Xor => native("xor.b"),
            Atomic::Increment if ty == WORD => native("inc.u"),
            Atomic::Decrement if ty == WORD => native("dec.u"),
            Atomic::FAdd if ty == WORD => self.add_single(place, operand),
            Atomic::FAddFlushing { inputs, outputs } => self.add_flushing(place, operand, inputs, outputs),
            Atomic::FMinSignalling => self.select_signalling(place, "minimumnum", operand),
            Atomic::FMaxSignalling => self.select_signalling(place, "maximumnum", operand),
            Atomic::FAdd => native("add.f"),
            Atomic::Sub => {
                let negated = self.w.binary("sub", &ty.constant(0), operand);
                self.update(place, Atomic::Add, &[negated])
            }
            Atomic::Increment => self.in_a_loop(place, "uinc_wrap", operand, ty),
            Atomic::Decrement => self.in_a_loop(place, "udec_wrap", operand, ty),
            Atomic::SubClamp => self.in_a_loop(place, "usub_sat", operand, ty),
            Atomic::SubIfEnough => self.in_a_loop(place, "usub_cond", operand, ty),
            Atomic::FMin => self.retrying(place, ty, |e, old| e.extreme("minimumnum", old, operand)),
            Atomic::FMax => self.retrying(place, ty, |e, old| e.extreme("maximumnum", old, operand)),
            Atomic::AddHalves => self.in_a_loop(place, "fadd", operand, "<2 x half>"),
            Atomic::AddBfloats => self.in_a_loop(place, "fadd", operand, "<2 x bfloat>"),
            Atomic::CompareSwap => self.compare_swap(place, &operands[1], operand),
        }
    }

    fn compare_swap(&mut self, place: &Place, expected: &Val, new: &Val) -> Val {
        let (pointer, outcome, ty) = (self.pointer_to(place), self.w.fresh("%swap"), new.ty);
        self.w.line(format_args!("{outcome} = cmpxchg {pointer}, {expected}, {new} monotonic monotonic"));
        self.w.define(ty, format_args!("extractvalue {{{ty}, i1}} {outcome}, 0"))
    }

    /// A loop around a compare-and-swap, for what LLVM has no name for. `change` makes straight code.
    ///
    /// What would change nothing is not written. Most turns of a minimum or maximum are such, and need not take turns.
    fn retrying(&mut self, place: &Place, ty: Type, change: impl FnOnce(&mut Self, &Val) -> Val) -> Val {
        let pointer = self.pointer_to(place);
        let first = self.w.define(ty, format_args!("load volatile {ty}, {pointer}"));
        let (before, found) = (self.w.label.clone(), self.w.fresh("%found"));
        let [again, done] = ["again", "done"].map(|name| self.w.fresh(name));
        self.w.line(format_args!("br label %{again}"));
        self.w.start_block(&again);
        let guess = self.w.define(ty, format_args!("phi {ty} [{}, %{before}], [{found}, %{again}.failed]", first.name));
        let new = change(self, &guess);
        let changes = self.w.compare("icmp ne", &new, &guess);
        let old = self
            .only_if(&changes, std::slice::from_ref(&guess), |e| vec![e.compare_swap(place, &guess, &new)])
            .remove(0);
        self.w.line(format_args!("{found} = freeze {old}"));
        let swapped = self.w.compare("icmp eq", &old, &guess);
        self.w.line(format_args!("br {swapped}, label %{done}, label %{again}.failed"));
        self.w.start_block(&format!("{again}.failed"));
        self.w.line(format_args!("br label %{again}"));
        self.w.start_block(&done);
        old
    }

    /// `intrinsic` is LLVM's, in which every NaN loses.
    fn extreme(&mut self, intrinsic: &str, x: &Val, y: &Val) -> Val {
        let [x, y] = [x, y].map(|bits| self.w.float(bits));
        let chosen = self.w.intrinsic(intrinsic, &[&x, &y]);
        self.w.int(&chosen)
    }

    fn select_signalling(&mut self, place: &Place, intrinsic: &str, operand: &Val) -> Val {
        let quiet = if operand.ty == WORD { 1 << 22 } else { 1 << 51 };
        self.retrying(place, operand.ty, |e, old| {
            let [x, y] = [operand, old].map(|bits| e.w.float(bits));
            let chosen = e.extreme(intrinsic, operand, old);
            [(operand, x), (old, y)].into_iter().fold(chosen, |otherwise, (bits, float)| {
                let quieted = e.w.with_constant("or", bits, quiet);
                let (is_nan, changes) =
                    (e.w.compare("fcmp uno", &float, &float), e.w.compare("icmp ne", bits, &quieted));
                let signals = e.both(&is_nan, &changes);
                e.w.select(&signals, &quieted, &otherwise)
            })
        })
    }

    /// No flush changes a sum with an addend that is not tiny.
    fn add_flushing(&mut self, place: &Place, addend: &Val, inputs: bool, outputs: bool) -> Val {
        let flush = |e: &mut Self, bits: &Val, flushes: bool| {
            if !flushes {
                return bits.clone();
            }
            let (exponent, sign) =
                (e.w.with_constant("and", bits, 0xff << 23), e.w.with_constant("and", bits, i32::MIN.into()));
            let is_denormal = e.w.compare_to("icmp eq", &exponent, 0);
            e.w.select(&is_denormal, &sign, bits)
        };
        self.add_unless_tiny(place, addend, |e| {
            e.retrying(place, WORD, |e, old| {
                let [x, y] = [old, addend].map(|bits| flush(e, bits, inputs)).map(|bits| e.w.float(&bits));
                let sum = e.w.binary("fadd", &x, &y);
                let sum = e.w.int(&sum);
                flush(e, &sum, outputs)
            })
        })
    }

    /// `operation` is PTX's, with its type.
    fn native(&mut self, place: &Place, operation: &str, operand: &Val) -> Val {
        let atom = match place.space {
            Space::Shared => "atom.shared",
            Space::Global => "atom.relaxed.sys.global",
            _ => "atom.relaxed.sys",
        };
        let inputs = [&place.address, operand];
        if operand.ty == WORD {
            return self.assembly(&format!("{atom}.{operation} $0, [$1], $2;"), 1, &inputs).remove(0);
        }
        let ptx = format!("{{ .reg .b64 old; {atom}.{operation} old, [$2], $3; mov.b64 {{$0, $1}}, old; }}");
        let words = self.assembly(&ptx, 2, &inputs);
        self.join(&words, Width::B64)
    }

    /// `operation` and `seen_as` are LLVM's.
    fn in_a_loop(&mut self, place: &Place, operation: &str, operand: &Val, seen_as: impl Display) -> Val {
        let (pointer, typed, old) = (self.pointer_to(place), self.w.fresh("%operand"), self.w.fresh("%old"));
        self.w.line(format_args!("{typed} = bitcast {operand} to {seen_as}"));
        self.w.line(format_args!("{old} = atomicrmw {operation} {pointer}, {seen_as} {typed} monotonic"));
        self.w.define(operand.ty, format_args!("bitcast {seen_as} {old} to {}", operand.ty))
    }

    /// A tiny addend takes a loop, which keeps denormals.
    fn add_single(&mut self, place: &Place, addend: &Val) -> Val {
        self.add_unless_tiny(place, addend, |e| {
            e.retrying(place, WORD, |e, old| {
                let [x, y] = [old, addend].map(|bits| e.w.float(bits));
                let sum = e.w.binary("fadd", &x, &y);
                e.w.int(&sum)
            })
        })
    }

    fn add_unless_tiny(&mut self, place: &Place, addend: &Val, add_tiny: impl FnOnce(&mut Self) -> Val) -> Val {
        let size = self.w.with_constant("and", addend, i32::MAX.into());
        let is_tiny = self.w.compare_to("icmp ult", &size, LEAST_SAFE_ADDEND);
        self.either(&is_tiny, |e| vec![add_tiny(e)], |e| vec![e.native(place, "add.f32", addend)]).remove(0)
    }
}

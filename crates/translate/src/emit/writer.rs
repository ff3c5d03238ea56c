//! Writes LLVM IR as text.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};
use std::rc::Rc;

use crate::ir::Width;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Int(u32),
    Float(u32),
    Pointer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub element: Element,
    /// 0 for a scalar.
    pub lanes: usize,
}

impl Type {
    pub const POINTER: Self = Self { element: Element::Pointer, lanes: 0 };

    pub const fn int(bits: u32) -> Self {
        Self { element: Element::Int(bits), lanes: 0 }
    }

    pub fn of(width: Width) -> Self {
        Self::int(width.bits())
    }

    pub fn times(self, lanes: usize) -> Self {
        Self { lanes, ..self }
    }

    pub fn with(self, element: Element) -> Self {
        Self { element, ..self }
    }

    /// Of one element.
    pub fn bits(self) -> u32 {
        match self.element {
            Element::Int(bits) | Element::Float(bits) => bits,
            Element::Pointer => 64,
        }
    }

    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize * self.lanes.max(1)
    }

    /// As intrinsics' names spell it.
    pub fn suffix(self) -> String {
        let letter = if matches!(self.element, Element::Float(_)) { 'f' } else { 'i' };
        if self.lanes == 0 {
            format!("{letter}{}", self.bits())
        } else {
            format!("v{}{letter}{}", self.lanes, self.bits())
        }
    }

    pub fn named(self, name: impl Display) -> Val {
        Val { ty: self, name: name.to_string().into() }
    }

    /// The same integer in every lane.
    pub fn constant(self, number: i64) -> Val {
        let spare = 64 - self.bits().min(64);
        self.repeat(number << spare >> spare)
    }

    /// The same number in every lane, which must be exact in the type.
    pub fn float(self, number: f64) -> Val {
        self.repeat(format_args!("0x{:016X}", number.to_bits()))
    }

    fn repeat(self, literal: impl Display) -> Val {
        if self.lanes == 0 {
            self.named(literal)
        } else {
            self.named(format_args!("splat ({} {literal})", self.times(0)))
        }
    }

    /// A vector of these integers.
    pub fn list(self, numbers: impl IntoIterator<Item = i64>) -> Val {
        let elements: Vec<_> = numbers.into_iter().map(|number| self.times(0).constant(number).to_string()).collect();
        self.times(elements.len()).named(format_args!("<{}>", elements.join(", ")))
    }
}

impl Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.element {
            _ if self.lanes > 0 => write!(out, "<{} x {}>", self.lanes, self.times(0)),
            Element::Int(bits) => write!(out, "i{bits}"),
            Element::Float(16) => out.write_str("half"),
            Element::Float(32) => out.write_str("float"),
            Element::Float(_) => out.write_str("double"),
            Element::Pointer => out.write_str("ptr"),
        }
    }
}

/// An LLVM value. It prints with its type, as most operands are written.
#[derive(Clone, Debug)]
pub struct Val {
    pub ty: Type,
    pub name: Rc<str>,
}

impl Display for Val {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.ty, self.name)
    }
}

#[derive(Default)]
pub struct Writer {
    /// The body of the function so far.
    pub text: String,
    /// What goes outside it.
    pub declarations: BTreeSet<String>,
    /// The block being written.
    pub label: String,
    names: u32,
}

impl Writer {
    pub fn line(&mut self, line: impl Display) {
        writeln!(self.text, "  {line}").expect("a String takes any text");
    }

    pub fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub fn start_block(&mut self, label: &str) {
        writeln!(self.text, "{label}:").expect("a String takes any text");
        label.clone_into(&mut self.label);
    }

    pub fn define(&mut self, ty: Type, instruction: impl Display) -> Val {
        let value = ty.named(self.fresh("%t"));
        self.line(format_args!("{} = {instruction}", value.name));
        value
    }

    pub fn binary(&mut self, op: &str, a: &Val, b: &Val) -> Val {
        self.define(a.ty, format_args!("{op} {a}, {}", b.name))
    }

    pub fn with_constant(&mut self, op: &str, a: &Val, number: i64) -> Val {
        self.binary(op, a, &a.ty.constant(number))
    }

    /// `test` is such as `icmp eq`.
    pub fn compare(&mut self, test: &str, a: &Val, b: &Val) -> Val {
        self.define(a.ty.with(Element::Int(1)), format_args!("{test} {a}, {}", b.name))
    }

    pub fn compare_to(&mut self, test: &str, a: &Val, number: i64) -> Val {
        self.compare(test, a, &a.ty.constant(number))
    }

    pub fn select(&mut self, condition: &Val, yes: &Val, no: &Val) -> Val {
        let no = self.bitcast(no, yes.ty);
        self.define(yes.ty, format_args!("select {condition}, {yes}, {no}"))
    }

    /// Changes the element type with `op`, if it is not that already.
    pub fn cast(&mut self, op: &str, value: &Val, to: Element) -> Val {
        let to = value.ty.with(to);
        if value.ty == to { value.clone() } else { self.define(to, format_args!("{op} {value} to {to}")) }
    }

    pub fn bitcast(&mut self, value: &Val, to: Type) -> Val {
        if value.ty == to { value.clone() } else { self.define(to, format_args!("bitcast {value} to {to}")) }
    }

    pub fn int(&mut self, value: &Val) -> Val {
        self.cast("bitcast", value, Element::Int(value.ty.bits()))
    }

    pub fn float(&mut self, value: &Val) -> Val {
        self.cast("bitcast", value, Element::Float(value.ty.bits()))
    }

    /// Truncates or zero-extends.
    pub fn resize(&mut self, value: &Val, bits: u32) -> Val {
        let value = self.int(value);
        self.cast(if bits < value.ty.bits() { "trunc" } else { "zext" }, &value, Element::Int(bits))
    }

    /// A scalar in every lane. A vector, or any value for 0 lanes, stays as it is.
    pub fn splat(&mut self, value: &Val, lanes: usize) -> Val {
        let ty = value.ty.times(lanes);
        if value.ty.lanes > 0 || lanes == 0 {
            return value.clone();
        }
        if !value.name.starts_with('%') {
            return ty.repeat(&value.name);
        }
        let first = self.define(ty, format_args!("insertelement {ty} poison, {value}, i32 0"));
        self.define(ty, format_args!("shufflevector {first}, {ty} poison, <{lanes} x i32> zeroinitializer"))
    }

    /// Picks elements of `a`, and past its end of `b`.
    pub fn shuffle(&mut self, a: &Val, b: Option<&Val>, picks: impl IntoIterator<Item = usize>) -> Val {
        let picks = Type::int(32).list(picks.into_iter().map(|pick| pick as i64));
        let b = b.map_or("poison", |b| &b.name);
        self.define(a.ty.times(picks.ty.lanes), format_args!("shufflevector {a}, {} {b}, {picks}", a.ty))
    }

    pub fn slice(&mut self, vector: &Val, range: std::ops::Range<usize>) -> Val {
        if range.len() == vector.ty.lanes { vector.clone() } else { self.shuffle(vector, None, range) }
    }

    /// Joins vectors of one type, a power of two of them.
    pub fn concat(&mut self, parts: &[Val]) -> Val {
        if let [only] = parts {
            return only.clone();
        }
        let (front, back) = parts.split_at(parts.len() / 2);
        let (front, back) = (self.concat(front), self.concat(back));
        self.shuffle(&front, Some(&back), 0..2 * front.ty.lanes)
    }

    /// Applies `operation` to so many lanes of the operands at a time, and joins the results.
    pub fn in_parts(&mut self, args: &[Val], lanes: usize, operation: impl Fn(&mut Self, &[Val]) -> Val) -> Val {
        if args[0].ty.lanes <= lanes {
            return operation(self, args);
        }
        let part = |first: usize| {
            let slices: Vec<_> = args.iter().map(|arg| self.slice(arg, first..first + lanes)).collect();
            operation(self, &slices)
        };
        let parts: Vec<_> = (0..args[0].ty.lanes).step_by(lanes).map(part).collect();
        self.concat(&parts)
    }

    /// One lane. A scalar is the same in all.
    pub fn extract(&mut self, value: &Val, lane: &Val) -> Val {
        if value.ty.lanes == 0 {
            value.clone()
        } else {
            self.define(value.ty.times(0), format_args!("extractelement {value}, {lane}"))
        }
    }

    /// Calls a function that is declared on the way.
    pub fn call(&mut self, name: &str, result: Option<Type>, args: &[&Val]) -> Option<Val> {
        let list = |show: fn(&Val) -> String| args.iter().map(|arg| show(arg)).collect::<Vec<_>>().join(", ");
        let returns = result.map_or("void".to_owned(), |ty| ty.to_string());
        self.declarations.insert(format!("declare {returns} @{name}({}) nounwind", list(|arg| arg.ty.to_string())));
        let call = format!("call {returns} @{name}({})", list(Val::to_string));
        match result {
            Some(ty) => return Some(self.define(ty, call)),
            None => self.line(call),
        }
        None
    }

    pub fn call_for(&mut self, name: &str, result: Type, args: &[&Val]) -> Val {
        self.call(name, Some(result), args).expect("it has a result type")
    }

    /// An intrinsic that is overloaded on, and returns, the type of its first argument.
    pub fn intrinsic(&mut self, name: &str, args: &[&Val]) -> Val {
        self.call_for(&format!("llvm.{name}.{}", args[0].ty.suffix()), args[0].ty, args)
    }

    pub fn offset(&mut self, pointer: &Val, bytes: &Val) -> Val {
        self.define(Type::POINTER, format_args!("getelementptr i8, {pointer}, {bytes}"))
    }

    pub fn offset_by(&mut self, pointer: &Val, bytes: i64) -> Val {
        if bytes == 0 { pointer.clone() } else { self.offset(pointer, &Type::int(64).constant(bytes)) }
    }

    pub fn load(&mut self, ty: Type, pointer: &Val, align: usize) -> Val {
        self.define(ty, format_args!("load {ty}, {pointer}, align {align}"))
    }

    pub fn store(&mut self, value: &Val, pointer: &Val, align: usize) {
        self.line(format_args!("store {value}, {pointer}, align {align}"));
    }

    /// Whether all of these hold.
    pub fn all(&mut self, conditions: &[Val]) -> Val {
        let all = conditions.iter().cloned().reduce(|a, b| self.binary("and", &a, &b));
        all.unwrap_or_else(|| Type::int(1).constant(1))
    }

    /// At the start of a block, the values that come to it, given each predecessor's label and its own.
    pub fn join(&mut self, ways_in: &[(String, Vec<Val>)]) -> Vec<Val> {
        let phi = |(index, first): (usize, &Val)| {
            let incoming: Vec<_> =
                ways_in.iter().map(|(label, values)| format!("[{}, %{label}]", values[index].name)).collect();
            self.define(first.ty, format_args!("phi {} {}", first.ty, incoming.join(", ")))
        };
        if let [(_, only)] = ways_in { only.clone() } else { ways_in[0].1.iter().enumerate().map(phi).collect() }
    }

    /// A branch that almost always takes `usual`.
    pub fn branch_likely(&mut self, condition: &Val, usual: &str, rare: &str) {
        self.declarations.insert(r#"!0 = !{!"branch_weights", i32 1000, i32 1}"#.to_owned());
        self.line(format_args!("br {condition}, label %{usual}, label %{rare}, !prof !0"));
    }
}

//! Makes a [`Spread`] into a vector, where something needs each lane's value.

use std::mem::offset_of;
use std::rc::Rc;

use super::{ATTRIBUTES, Emitter};
use crate::abi::Context;
use crate::emit::writer::{Type, Val, Writer};
use crate::ir::{Spread, Value};

/// `args` are its bases, then the sources of its wraps.
pub fn whole(w: &mut Writer, spread: &Spread, args: &[Val]) -> Val {
    let by_group = |w: &mut Writer, scalars: &[Val]| {
        let parts: Vec<_> = scalars.iter().map(|scalar| w.splat(scalar, spread.group)).collect();
        w.concat(&parts)
    };
    let (bases, sources) = args.split_at(spread.offsets.len() / spread.group);
    let firsts = by_group(w, bases);
    let mut value = w.binary("add", &firsts, &firsts.ty.list(spread.offsets.iter().copied()));
    for (wrap, sources) in spread.wraps.iter().zip(sources.chunks(bases.len())) {
        let sources = by_group(w, sources);
        let limits = sources.ty.list(wrap.offsets.iter().map(|&offset| i64::from(!offset)));
        let (wrapped, corrected) =
            (w.compare("icmp ugt", &sources, &limits), w.with_constant("sub", &value, wrap.scale));
        value = w.select(&wrapped, &corrected, &value);
    }
    value
}

impl Emitter<'_> {
    /// Gives a helper its addresses. Nearly every access has such a path and few shapes serve them all, so each shape
    /// is a function.
    pub fn stage_spread(&mut self, spread: &Rc<Spread>, args: &[Value]) {
        let args: Vec<_> = args.iter().map(|&arg| self.integer(arg)).collect();
        let (context, count) = (self.field(offset_of!(Context, addresses)), self.stagers.len());
        let number = *self.stagers.entry((spread.clone(), args[0].ty.bits())).or_insert(count);
        let list = |values: &[Val]| values.iter().map(Val::to_string).collect::<Vec<_>>().join(", ");
        if number == count {
            let (mut w, parameter) =
                (Writer::default(), |(index, arg): (usize, &Val)| arg.ty.named(format!("%a{index}")));
            let parameters: Vec<_> = args.iter().enumerate().map(parameter).collect();
            let addresses = whole(&mut w, spread, &parameters);
            w.store(&addresses, &Type::POINTER.named("%to"), 64);
            let head = format!("define internal void @spread{number}(ptr %to, {}) {ATTRIBUTES}", list(&parameters));
            self.w.declarations.insert(format!("{head} {{\n{}  ret void\n}}", w.text));
        }
        self.w.line(format_args!("call void @spread{number}({context}, {})", list(&args)));
    }
}

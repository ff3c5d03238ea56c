//! Makes a [`Spread`] into a vector, where something needs each lane's value.

use std::mem::offset_of;
use std::rc::Rc;

use super::{ATTRIBUTES, Emitter};
use crate::abi::Context;
use crate::emit::writer::{Type, Val, Writer};
use crate::ir::{Spread, Value, Wrap};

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
        value = unless_wrapped(w, &value, &sources, &limits, wrap);
    }
    value
}

/// Corrects `value` where the `source` is past its `limit`.
fn unless_wrapped(w: &mut Writer, value: &Val, source: &Val, limit: &Val, wrap: &Wrap) -> Val {
    let (wrapped, corrected) = (w.compare("icmp ugt", source, limit), w.with_constant("sub", value, wrap.scale));
    w.select(&wrapped, &corrected, value)
}

impl Emitter<'_> {
    /// As [`whole`], in a slice of one lane.
    pub fn spread_in_lane(&mut self, spread: &Spread, args: &[Val]) -> Val {
        let lane = self.first_lane();
        let group = self.w.with_constant("udiv", &lane, spread.group as i64);
        let own_group = |w: &mut Writer, scalars: &[Val]| {
            (1..scalars.len()).fold(scalars[0].clone(), |earlier, index| {
                let is_own = w.compare_to("icmp eq", &group, index as i64);
                w.select(&is_own, &scalars[index], &earlier)
            })
        };
        let (bases, sources) = args.split_at(spread.offsets.len() / spread.group);
        let (base, offset) = (own_group(&mut self.w, bases), self.look_up(bases[0].ty, &spread.offsets, &lane));
        let mut value = self.w.binary("add", &base, &offset);
        for (wrap, sources) in spread.wraps.iter().zip(sources.chunks(bases.len())) {
            let limits: Vec<_> = wrap.offsets.iter().map(|&offset| i64::from(!offset)).collect();
            let (source, limit) = (own_group(&mut self.w, sources), self.look_up(Type::int(32), &limits, &lane));
            value = unless_wrapped(&mut self.w, &value, &source, &limit, wrap);
        }
        self.w.splat(&value, 1)
    }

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

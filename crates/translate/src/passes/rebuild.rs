//! The frame of most passes: copies a function through the [`Builder`], which folds it again, while the
//! pass replaces what it wants to. Dead values and redundant phis are left behind.

use std::cell::RefCell;
use std::ops::Deref;

use crate::ir::{Args, Block, Builder, Exit, Function, Op, Value, Width};

/// Gives a new phi's operand for the predecessor with that index. It may build, at the end of that predecessor.
type Incoming<'a> = Box<dyn Fn(&Rebuilder<'a>, usize) -> Value + 'a>;

pub struct Rebuilder<'a> {
    builder: Builder,
    pub old: &'a Function,
    /// For a phi that only ever holds one other value, that value.
    same: Vec<Value>,
    new: Vec<Option<Value>>,
    block: usize,
    open_phis: RefCell<Vec<(Value, usize, Incoming<'a>)>>,
}

impl Deref for Rebuilder<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

pub fn refold(old: &Function) -> Function {
    rebuild(old, |_, _| None)
}

/// `replace` sees each live value after its operands, and gives its replacement or `None` to copy it.
pub fn rebuild<'a>(old: &'a Function, mut replace: impl FnMut(&Rebuilder<'a>, Value) -> Option<Value>) -> Function {
    let emptied = |block: &Block| Block { insts: Vec::new(), preds: block.preds.clone(), exit: Exit::End, ..*block };
    let blocks = old.blocks.iter().map(emptied).collect();
    let builder =
        Builder::new(Function { wave_size: old.wave_size, insts: Vec::new(), blocks, stops: old.stops.clone() });
    let live = old.live();
    let (same, new) = (resolve_phis(old, &live), vec![None; old.insts.len()]);
    let mut r = Rebuilder { builder, old, same, new, block: 0, open_phis: RefCell::default() };
    let floating: Vec<_> =
        (0..old.insts.len() as u32).map(Value).filter(|&value| old[value].op.is_floating()).collect();
    for (id, block) in old.blocks.iter().enumerate() {
        r.block = id;
        r.switch_to(id);
        for &value in floating.iter().take(if id == 0 { floating.len() } else { 0 }).chain(&block.insts) {
            if live[value.index()] && r.same[value.index()] == value {
                r.set_origin(old[value].origin);
                r.new[value.index()] = Some(replace(&r, value).unwrap_or_else(|| r.copy(value)));
            }
        }
        r.set_origin(block.exit_origin);
        r.set_exit(block.exit.map(|value| r.get(value), |to| to));
    }
    for (phi, block, incoming) in r.open_phis.take() {
        r.set_phi(phi, r.gather(block, &incoming));
    }
    r.builder.finish()
}

impl<'a> Rebuilder<'a> {
    /// The old value that stands for `old`: itself, unless it is a redundant phi.
    pub fn resolve(&self, old: Value) -> Value {
        self.same[old.index()]
    }

    pub fn get(&self, old: Value) -> Value {
        self.new[self.resolve(old).index()].expect("a value is rebuilt before its uses")
    }

    pub fn args(&self, old: Value) -> Args {
        self.old[old].args.iter().map(|&arg| self.get(arg)).collect()
    }

    /// A copy with other operands, where `substitute` gives them for the old ones. A phi keeps its own.
    pub fn copy_with(&self, old: Value, substitute: impl Fn(Value) -> Option<Value>) -> Value {
        let inst = &self.old[old];
        if inst.op == Op::Phi {
            return self.copy(old);
        }
        let args: Args = inst.args.iter().map(|&arg| substitute(arg).unwrap_or_else(|| self.get(arg))).collect();
        self.make(inst.op.clone(), inst.width, &args)
    }

    pub fn copy(&self, old: Value) -> Value {
        let inst = &self.old[old];
        match inst.op {
            Op::Phi => {
                let phi = self.new_phi(inst.width, inst.scalar, move |r, edge| r.get(inst.args[edge]));
                if let Some(zeros) = self.low_zeros_of_counter(old) {
                    self.limit_possible_bits(phi, u64::MAX.unbounded_shl(zeros));
                }
                phi
            }
            _ => self.make(inst.op.clone(), inst.width, &self.args(old)),
        }
    }

    /// How many low bits are zero in an old phi that a loop steps by a constant. Compilers add to it with an `or`.
    fn low_zeros_of_counter(&self, phi: Value) -> Option<u32> {
        let inst = &self.old[phi];
        let (&[start, next], &[before, latch]) = (&inst.args[..], &self.old.blocks[inst.block].preds[..]) else {
            return None;
        };
        let (counter, step) = self.old.split_constant(next);
        let is_counter = counter == phi && before < inst.block && latch >= inst.block;
        is_counter.then(|| (self.possible_bits(self.get(start)) | step).trailing_zeros())
    }

    /// A phi in the current block, or the one value that it would hold.
    pub fn new_phi(&self, width: Width, scalar: bool, incoming: impl Fn(&Self, usize) -> Value + 'a) -> Value {
        if self.old.blocks[self.block].preds.iter().any(|&pred| pred >= self.block) {
            let phi = self.phi(width, scalar);
            self.open_phis.borrow_mut().push((phi, self.block, Box::new(incoming)));
            return phi;
        }
        let values = self.gather(self.block, &incoming);
        if values.iter().all(|&value| value == values[0]) {
            return values[0];
        }
        let phi = self.phi(width, scalar);
        self.set_phi(phi, values);
        phi
    }

    fn gather(&self, block: usize, incoming: &dyn Fn(&Self, usize) -> Value) -> Args {
        let on_edge = |(edge, &pred): (usize, &usize)| {
            let here = self.switch_to(pred);
            let value = incoming(self, edge);
            self.switch_to(here);
            value
        };
        self.old.blocks[block].preds.iter().enumerate().map(on_edge).collect()
    }
}

/// Assumes each phi to hold a single value until it is seen to hold two, which also resolves webs of them.
/// One that disagreed only with an earlier assumption stays, for the next pass.
fn resolve_phis(function: &Function, live: &[bool]) -> Vec<Value> {
    let is_phi = |value: &Value| function[*value].op == Op::Phi && live[value.index()];
    let phis: Vec<_> = function.blocks.iter().flat_map(|block| &block.insts).copied().filter(is_phi).collect();
    let mut same: Vec<_> = (0..function.insts.len() as u32).map(|index| Some(Value(index))).collect();
    for phi in phis.iter() {
        same[phi.index()] = None;
    }
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &phi in &phis {
            let before = same[phi.index()];
            if before == Some(phi) {
                continue;
            }
            let others = function[phi].args.iter().filter(|&&arg| arg != phi);
            let mut incoming = others.filter_map(|arg| same[arg.index()]).filter(|&value| value != phi);
            let now = incoming.next().map(|first| if incoming.all(|value| value == first) { first } else { phi });
            same[phi.index()] = now;
            changed |= now != before;
        }
    }
    same.into_iter().zip(0..).map(|(value, index)| value.unwrap_or(Value(index))).collect()
}

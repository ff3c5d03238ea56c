//! Moves global loads up to join earlier ones, and ahead of tensor products, which then hide their latency.
//!
//! Neighbouring loads share one test of their alignment and range. The driver's compiler moves none past such a test.

use rustc_hash::FxHashSet;

use crate::ir::{Fence, Function, Native, Op, Space, Value};

/// The registers of each thread that one run of loads may fill.
const MOST_WORDS: usize = 32;

/// A block's order so far, around the run of loads that later ones may join.
#[derive(Default)]
struct Order {
    before: Vec<Value>,
    is_open: bool,
    run: Vec<Value>,
    words: usize,
    after: Vec<Value>,
}

pub fn gather_loads(function: &mut Function) {
    let live = function.live();
    for id in 0..function.blocks.len() {
        let mut order = Order::default();
        for &value in function.blocks[id].insts.iter().filter(|value| live[value.index()]) {
            order.add(function, value);
        }
        order.close();
        function.blocks[id].insts = order.before;
    }
}

impl Order {
    fn add(&mut self, function: &Function, value: Value) {
        match function[value].op {
            Op::Load(access) if access.space == Space::Global && !access.coherent => {
                let words = access.words() * function.wave_size as usize / 32;
                if self.words + words > MOST_WORDS || !self.make_way(function, value) {
                    self.close();
                }
                self.is_open = true;
                self.words += words;
                return self.run.push(value);
            }
            Op::Native(Native::Product(_)) => self.is_open = true,
            Op::Load(access) if !access.coherent => {}
            Op::Native(Native::LoadTiles) => {}
            Op::Fence(Fence::Wait | Fence::WaitForLoads) => {}
            ref op if op.is_pure() => {}
            _ => self.close(),
        }
        if self.is_open { self.after.push(value) } else { self.before.push(value) }
    }

    /// Moves what a load depends on ahead of the run, unless that waits for memory or for a product.
    fn make_way(&mut self, function: &Function, load: Value) -> bool {
        let mut needed: FxHashSet<_> = function[load].args.iter().copied().collect();
        for &value in self.after.iter().rev() {
            if needed.contains(&value) {
                if matches!(function[value].op, Op::Part(_)) {
                    return false;
                }
                needed.extend(&function[value].args);
            }
        }
        self.before.extend(self.after.extract_if(.., |value| needed.contains(value)));
        true
    }

    fn close(&mut self) {
        self.before.append(&mut self.run);
        self.before.append(&mut self.after);
        (self.is_open, self.words) = (false, 0);
    }
}

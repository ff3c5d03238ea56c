//! Gives a place in memory to the values that need one: those that outlive a suspension, and those that pass into or
//! out of a matrix product, or a region that runs in slices.
//!
//! Values that are never needed at the same time share a slot. A phi shares one with its operands wherever it can, so
//! that a loop updates its sums in place.

use rustc_hash::{FxHashMap, FxHashSet};

use super::invariants::Invariants;
use crate::ir::{Function, Liveness, Op, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Area {
    /// The wave's own.
    Frame,
    /// Serves each wave in turn, and so is warmer.
    Stack,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Home {
    pub area: Area,
    pub offset: usize,
    /// Whether the value is a variable, which goes there only when the wave does yield. Barriers are frequent, so a
    /// value that crosses one is written once and read from there.
    pub is_variable: bool,
}

#[derive(Default)]
pub struct Homes {
    pub of: FxHashMap<Value, Home>,
    /// For each suspension, the values that are needed after it.
    pub across: FxHashMap<Value, Vec<Value>>,
    /// Both are multiples of 64.
    pub frame_bytes: usize,
    pub stack_bytes: usize,
}

/// Slots of one class are interchangeable.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Class {
    bytes: usize,
    area: Area,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Slot {
    class: Class,
    owner: Owner,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Owner {
    /// The values that continue each other, by their leader.
    Web(Value),
    Anyone(usize),
}

impl Homes {
    /// `at_borders` are the vectors that pass the borders of regions, and `bytes` gives a value's size.
    pub fn assign(
        function: &Function,
        at_borders: FxHashSet<Value>,
        invariants: &Invariants,
        bytes: &dyn Fn(Value) -> usize,
    ) -> Self {
        if at_borders.is_empty() && !function.insts.iter().any(|inst| inst.op.suspends()) {
            return Self::default();
        }
        let liveness = Liveness::new(function);
        let (mut across, mut resident) = (liveness.across_suspensions(), at_borders);
        across.values_mut().for_each(|values| values.retain(|&value| !invariants.contains(value)));
        resident.extend(
            across
                .iter()
                .filter(|(at, _)| matches!(function[**at].op, Op::Barrier | Op::GiveWay))
                .flat_map(|entry| entry.1),
        );
        let webs = Webs::new(function, &resident, bytes);
        let framed: FxHashSet<_> =
            across.values().flatten().map(|&value| webs.leader(value).unwrap_or(value)).collect();
        let class = |value: Value| {
            let is_framed = framed.contains(&webs.leader(value).unwrap_or(value));
            let area = if is_framed { Area::Frame } else { Area::Stack };
            (is_framed || resident.contains(&value)).then(|| Class { bytes: bytes(value), area })
        };
        let slots = colour(function, &liveness, &webs, class);

        let mut distinct: Vec<_> = slots.values().copied().collect();
        distinct.sort_unstable();
        distinct.dedup();
        let (mut offsets, mut ends) = (FxHashMap::default(), [0; 2]);
        // The largest first, which aligns them all.
        for slot in distinct.into_iter().rev() {
            let end = &mut ends[slot.class.area as usize];
            offsets.insert(slot, *end);
            *end += slot.class.bytes;
        }
        let home = |(value, slot): (Value, Slot)| {
            (value, Home { area: slot.class.area, offset: offsets[&slot], is_variable: !resident.contains(&value) })
        };
        let [frame_bytes, stack_bytes] = ends.map(|end: usize| end.next_multiple_of(64));
        Self { of: slots.into_iter().map(home).collect(), across, frame_bytes, stack_bytes }
    }

    /// The home of a value that is always there.
    pub fn resident(&self, value: Value) -> Option<Home> {
        self.of.get(&value).copied().filter(|home| !home.is_variable)
    }
}

/// In SSA form, giving each value a slot that is free where it is defined is enough.
fn colour(
    function: &Function,
    liveness: &Liveness,
    webs: &Webs,
    class: impl Fn(Value) -> Option<Class>,
) -> FxHashMap<Value, Slot> {
    let mut slots = FxHashMap::default();
    for block in 0..function.blocks.len() {
        let mut steps = Vec::new();
        let live = liveness.walk_back(block, |value, last_uses, _| steps.push((value, last_uses.to_vec())));
        steps.extend(function.phis(block).map(|phi| (phi, Vec::new())));
        let mut taken: FxHashSet<Slot> = live.iter().filter_map(|value| slots.get(value).copied()).collect();
        for (value, last_uses) in steps.into_iter().rev() {
            for slot in last_uses.iter().filter_map(|used| slots.get(used)) {
                taken.remove(slot);
            }
            if let Some(class) = class(value) {
                let owners = webs.leader(value).map(Owner::Web).into_iter().chain((0..).map(Owner::Anyone));
                slots.extend(owners.map(|owner| (value, Slot { class, owner })).find(|(_, slot)| taken.insert(*slot)));
            }
        }
    }
    slots
}

/// The values whose slot `value` had best take: a phi's operands, or the addend of a matrix product's sum.
fn continued_by(function: &Function, value: Value) -> &[Value] {
    let inst = &function[value];
    match inst.op {
        Op::Phi => &inst.args,
        Op::Part(index) if let Op::Matrix(matrix) = &function[inst.args[0]].op => {
            std::slice::from_ref(&matrix.split(&function[inst.args[0]].args)[2][usize::from(index)])
        }
        _ => &[],
    }
}

/// A forest over the resident values that continue each other.
struct Webs(FxHashMap<Value, Value>);

impl Webs {
    fn new(function: &Function, resident: &FxHashSet<Value>, bytes: &dyn Fn(Value) -> usize) -> Self {
        let mut webs = Self(FxHashMap::default());
        for value in function.blocks.iter().flat_map(|block| &block.insts).filter(|value| resident.contains(value)) {
            for &earlier in continued_by(function, *value) {
                if resident.contains(&earlier) && bytes(earlier) == bytes(*value) {
                    let [a, b] = [*value, earlier].map(|value| webs.leader(value).unwrap_or(value));
                    // The oldest leads, which keeps the trees shallow.
                    webs.0.extend([a, b, *value, earlier].map(|value| (value, a.min(b))));
                }
            }
        }
        webs
    }

    fn leader(&self, value: Value) -> Option<Value> {
        let parent = *self.0.get(&value)?;
        if parent == value { Some(value) } else { self.leader(parent) }
    }
}

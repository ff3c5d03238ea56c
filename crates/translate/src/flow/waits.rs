//! Finds the instructions that read a register before any wait has covered the load that fills it.
//!
//! Only what holds on every path counts, since hand-written code has paths that no wave takes.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Node;
use crate::decode::{Instruction, Operand, Register};
use crate::family::Family;

/// No counter holds more, so a load with as many after it is done.
const MOST_IN_FLIGHT: u8 = 63;

/// What serves an access. Each but the scalar unit answers in order.
#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Vector,
    Shared,
    /// Either of those two.
    Flat,
    Scalar,
}

#[derive(Clone, Copy, PartialEq)]
struct Load {
    address: u32,
    unit: Unit,
    /// How many accesses its counter may have counted since.
    later: u8,
}

/// How many accesses of each unit a wait leaves in flight, if it is for that unit at all.
#[derive(Default)]
struct Wait {
    vector: Option<u8>,
    shared: Option<u8>,
    scalar: Option<u8>,
}

/// The registers that are yet to be filled.
#[derive(Clone, Default, PartialEq)]
struct InFlight(BTreeMap<Register, Load>);

/// For each node's number and each such instruction's address in it, the load's address.
pub fn early_uses(family: Family, nodes: &[Node]) -> FxHashMap<(usize, u32), u32> {
    let mut at_start = vec![None; nodes.len()];
    at_start[0] = Some(InFlight::default());
    let mut to_visit = std::collections::BTreeSet::from([0]);
    let mut found = vec![Vec::new(); nodes.len()];
    while let Some(id) = to_visit.pop_first() {
        let mut state: InFlight = at_start[id].clone().expect("a node is visited once it is reached");
        let uses =
            nodes[id].instructions.iter().filter_map(|inst| Some(((id, inst.address), state.step(family, inst)?)));
        found[id] = uses.collect();
        for next in nodes[id].flow.successors() {
            let met = at_start[next].as_ref().map_or_else(|| state.clone(), |known| state.common(known));
            if at_start[next].as_ref() != Some(&met) {
                at_start[next] = Some(met);
                to_visit.insert(next);
            }
        }
    }
    found.into_iter().flatten().collect()
}

impl InFlight {
    fn common(&self, known: &Self) -> Self {
        let in_both = |(&register, load): (&Register, &Load)| {
            let other = self.0.get(&register).filter(|other| other.unit == load.unit)?;
            Some((register, Load { later: load.later.max(other.later), ..*load }))
        };
        Self(known.0.iter().filter_map(in_both).collect())
    }

    /// Gives the address of a load whose result the instruction reads too early.
    fn step(&mut self, family: Family, inst: &Instruction) -> Option<u32> {
        if let Some(wait) = Wait::of(family, inst) {
            self.0.retain(|_, load| !wait.covers(*load));
            return None;
        }
        let mut early = None;
        for half in std::iter::once(inst).chain(inst.partner.as_deref()) {
            let (results, sources) = half.operands.split_at(half.operands.len().min(usize::from(has_result(half))));
            for register in sources.iter().flat_map(registers) {
                early = early.or(self.0.remove(&register).map(|load| load.address));
            }
            for register in results.iter().flat_map(registers) {
                self.0.remove(&register);
            }
        }
        if let Some(unit) = Unit::of(inst) {
            self.issue(family, inst, unit);
        }
        early
    }

    fn issue(&mut self, family: Family, inst: &Instruction, unit: Unit) {
        // From gfx10 on, stores have a counter of their own.
        let counts_as_load = family.is_gfx9() || !inst.name.contains("store");
        self.0.retain(|_, load| {
            load.later += u8::from(match (load.unit, unit) {
                (Unit::Vector, Unit::Vector | Unit::Flat) => counts_as_load,
                (Unit::Shared, Unit::Scalar) => family < Family::Gfx12,
                (Unit::Shared, Unit::Shared | Unit::Flat) | (Unit::Flat, _) => true,
                _ => false,
            });
            load.later < MOST_IN_FLIGHT
        });
        // One that fills half of a register leaves the other half free for use.
        if returns_data(inst) && !inst.name.contains("d16") {
            let filled = inst.operands.first().into_iter().flat_map(registers);
            self.0.extend(filled.map(|register| (register, Load { address: inst.address, unit, later: 0 })));
        }
    }
}

impl Unit {
    fn of(inst: &Instruction) -> Option<Self> {
        let mut words = inst.name.split('_');
        match (words.next()?, words.next()?) {
            ("global" | "scratch" | "buffer" | "tbuffer" | "image", _) => Some(Self::Vector),
            ("flat", _) => Some(Self::Flat),
            ("ds", _) => Some(Self::Shared),
            ("s", "load" | "buffer" | "store" | "atomic" | "memtime" | "memrealtime" | "sendmsg" | "dcache") => {
                Some(Self::Scalar)
            }
            _ => None,
        }
    }
}

impl Wait {
    fn of(family: Family, inst: &Instruction) -> Option<Self> {
        let field = |start: u32, bits: u32| (inst.immediate() >> start & ((1 << bits) - 1)) as u8;
        let low = Some(field(0, 6));
        let none = Self::default();
        let before_gfx12 = |vector, others| Self { vector, shared: others, scalar: others };
        Some(match inst.name.strip_prefix("s_wait")? {
            "cnt" if family.is_gfx9() => before_gfx12(Some(field(0, 4) | field(14, 2) << 4), Some(field(8, 4))),
            "cnt" if family < Family::Gfx11 => before_gfx12(Some(field(0, 4) | field(14, 2) << 4), Some(field(8, 6))),
            "cnt" if family == Family::Gfx11 => before_gfx12(Some(field(10, 6)), Some(field(4, 6))),
            "cnt" | "_idle" => before_gfx12(Some(0), Some(0)),
            "cnt_lgkmcnt" => before_gfx12(None, low),
            "cnt_vmcnt" | "_loadcnt" => Self { vector: low, ..none },
            "_dscnt" | "_storecnt_dscnt" => Self { shared: low, ..none },
            "_loadcnt_dscnt" => Self { vector: Some(field(8, 6)), shared: low, ..none },
            "_kmcnt" => Self { scalar: low, ..none },
            _ => return None,
        })
    }

    fn covers(&self, load: Load) -> bool {
        let by = |left: Option<u8>| left.is_some_and(|left| left <= load.later);
        match load.unit {
            Unit::Vector => by(self.vector),
            Unit::Shared => by(self.shared),
            Unit::Flat => by(self.vector) || by(self.shared),
            Unit::Scalar => self.scalar == Some(0),
        }
    }
}

fn registers(operand: &Operand) -> impl Iterator<Item = Register> {
    operand.first().into_iter().flat_map(|first| (0..operand.count()).map(move |index| first.plus(index)))
}

/// Whether it is an access whose first operand gets data. Those of images, which have further counters, are left out.
fn returns_data(inst: &Instruction) -> bool {
    let says = |word| inst.name.contains(word);
    let is_returning =
        inst.has("glc") || inst.has("sc0") || inst.modifier("th").is_some_and(|hint| hint.contains("RETURN"));
    match inst.name.split('_').next() {
        Some("image") => false,
        Some("ds") => ["load", "rtn", "permute", "swizzle"].into_iter().any(says),
        // A buffer's swap returns into only half of its operand.
        Some("global" | "flat") if says("atomic") => is_returning,
        _ => says("load") && !says("lds") && !says("block") && !inst.has("lds"),
    }
}

/// Whether its first operand may be written without being read.
fn has_result(inst: &Instruction) -> bool {
    let reads_all = ["store", "s_cmp", "v_cmpx", "mac_"].iter().any(|word| inst.name.contains(word));
    returns_data(inst) || !reads_all
}

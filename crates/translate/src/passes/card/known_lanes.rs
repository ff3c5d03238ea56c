//! Finds the bits that follow from a lane's number alone. They show which lanes a shuffle reads, and where the halves of
//! a wave64 agree.

use std::rc::Rc;

use crate::ir::{Function, Op, Value, evaluate};

#[derive(Clone)]
pub struct KnownLanes {
    /// The bits that are known, in every lane.
    pub known: u64,
    /// Each lane's, with the others 0.
    pub lanes: Rc<[u64]>,
    /// The bits that may differ between lanes, known or not.
    pub differing: u64,
}

impl KnownLanes {
    fn new(known: u64, lanes: Rc<[u64]>, may_differ: u64) -> Self {
        let differing = lanes.iter().fold(may_differ & !known, |differing, lane| differing | lane ^ lanes[0]);
        Self { known, lanes, differing }
    }

    /// The 32 lanes of one half, if these bits of theirs are known.
    pub fn half(&self, half: usize, bits: u64) -> Option<[u64; 32]> {
        (self.known & bits == bits).then(|| std::array::from_fn(|lane| self.lanes[32 * half + lane] & bits))
    }

    fn zeros(&self) -> u64 {
        self.known & !self.lanes.iter().fold(0, |all, lane| all | lane)
    }
}

/// For each value, if its lanes are known to differ.
pub fn known_lanes(function: &Function) -> Vec<Option<KnownLanes>> {
    let mut found: Vec<Option<KnownLanes>> = vec![None; function.insts.len()];
    let varying = function.varying();
    for value in function.ordered() {
        let inst = &function[value];
        found[value.index()] = match &inst.op {
            Op::LaneConstant(lanes) => Some(KnownLanes::new(u64::MAX, lanes.clone(), 0)),
            Op::Lanes => function.constant(inst.args[0]).map(|bits| {
                KnownLanes::new(u64::MAX, (0..function.wave_size).map(|lane| bits >> lane & 1).collect(), 0)
            }),
            op if op.is_lanewise() && inst.args.iter().any(|arg| found[arg.index()].is_some()) => {
                let of = |&arg: &Value| {
                    found[arg.index()].clone().unwrap_or_else(|| without_a_table(function, arg, varying[arg.index()]))
                };
                derive(function, value, &inst.args.iter().map(of).collect::<Vec<_>>())
            }
            _ => None,
        };
    }
    found
}

fn without_a_table(function: &Function, value: Value, varies: bool) -> KnownLanes {
    let (known, bits) = function.constant(value).map_or((!function[value].possible_bits, 0), |bits| (u64::MAX, bits));
    KnownLanes::new(known, vec![bits; function.wave_size as usize].into(), if varies { u64::MAX } else { 0 })
}

fn derive(function: &Function, value: Value, args: &[KnownLanes]) -> Option<KnownLanes> {
    let inst = &function[value];
    let common = args.iter().fold(u64::MAX, |common, arg| common & arg.known);
    let count = || function.constant(inst.args[1]).map(|count| count as u32 % inst.width.bits().max(1));
    let known = match inst.op {
        _ if common == u64::MAX => u64::MAX,
        Op::And => common | args[0].zeros() | args[1].zeros(),
        Op::Or | Op::Xor | Op::Low | Op::ZeroExtend => common,
        Op::Add if args[0].zeros() | args[1].zeros() == u64::MAX => common,
        // No carry comes from above.
        Op::Add | Op::Sub | Op::Mul => common & !common.wrapping_add(1),
        Op::Shl => !(!args[0].known << count()?),
        Op::LShr => !(!args[0].known >> count()?),
        Op::Select | Op::Merge if args[0].known == u64::MAX => common,
        _ => return None,
    };
    let either = args.iter().fold(0, |either, arg| either | arg.differing);
    let may_differ = match (&inst.op, args.get(1).and_then(|_| count())) {
        (Op::And | Op::Or | Op::Xor, _) => either,
        (Op::Add, _) if args[0].zeros() | args[1].zeros() == u64::MAX => either,
        (Op::Shl, Some(count)) => either << count,
        (Op::LShr, Some(count)) => either >> count,
        _ => u64::MAX,
    };
    let operand_width = function[inst.args[0]].width;
    let lane = |lane: usize| {
        let operands = [0, 1, 2].map(|at| args.get(at).map_or(0, |arg| arg.lanes[lane]));
        Some(evaluate(&inst.op, inst.width, operand_width, &operands)? & known & inst.possible_bits)
    };
    let lanes: Rc<[u64]> = (0..function.wave_size as usize).map(lane).collect::<Option<_>>()?;
    let known = known | !inst.possible_bits;
    (known == u64::MAX || lanes.iter().any(|&lane| lane != lanes[0])).then(|| KnownLanes::new(known, lanes, may_differ))
}

//! Reads from the code around each access whether atomics, flags and fences may order it.
//!
//! The checker does not follow which wave tells which. It takes two accesses for ordered if some path leads from one to
//! a release, and some path from an acquire to the other. That errs only towards silence, and alike on every run.

use std::cell::LazyCell;

use rustc_hash::FxHashSet;

use crate::ir::{Access, Atomic, BlockId, Exit, Fence, Function, Mark, Marks, Op, Space, Value};
use crate::passes::loops::body;

/// Each list has a flag for each value.
pub struct Marker<'a> {
    function: &'a Function,
    shows_atomic_stores: bool,
    /// The loads that give a compare-and-swap its first guess.
    guesses: FxHashSet<Value>,
    polls: FxHashSet<Value>,
    acquires: Vec<bool>,
    follows_acquire: Vec<bool>,
    /// With no barrier since.
    follows_shared_acquire: Vec<bool>,
    follows_system_fence: Vec<bool>,
    precedes_signal: Vec<bool>,
    precedes_fenced_signal: Vec<bool>,
}

fn access(op: &Op) -> Option<Access> {
    match *op {
        Op::Load(access) | Op::Store(access) | Op::Atomic(access, _) => Some(access),
        _ => None,
    }
}

impl<'a> Marker<'a> {
    pub fn new(function: &'a Function, shows_atomic_stores: bool) -> Self {
        let op = |value: Value| &function[value].op;
        let space = |value| access(op(value)).map(|access| access.space);
        let is_barrier = |value| *op(value) == Op::Barrier;
        let (uses, polls, steering) = (function.use_counts(), polls(function), steering(function));
        let values = || (0..function.insts.len() as u32).map(Value);

        let acquires_at = |value: Value| match *op(value) {
            _ if space(value) == Some(Space::Private) => false,
            Op::Atomic(access, _) if access.space == Space::Shared => steering[value.index()],
            Op::Atomic(..) => uses[value.index()] > 0,
            Op::Load(access) if access.coherent => true,
            Op::Sleep | Op::SleepWhile => true,
            _ => polls.contains(&value),
        };
        let acquires: Vec<_> = values().map(acquires_at).collect();
        // Code outside the function may do anything.
        let leaves = function.blocks.iter().any(|block| matches!(block.exit, Exit::Leave));
        let has_acquire = leaves || function.ordered().iter().any(|value| acquires[value.index()]);
        let precedes_acquire = Paths::backwards(function, false).from(|value| acquires[value.index()]);
        // Waves may meet at different barrier instructions, and one of them may have acquired on its way.
        let relays = |value: Value| has_acquire && is_barrier(value) && !precedes_acquire[value.index()];
        let is_resumed = function.ordered().iter().any(|&value| matches!(op(value), Op::ReadRegister(_)));
        let forwards = Paths::forwards(function, is_resumed);

        // A loop that only retries an update takes no lock.
        let acquires_shared = |value: Value| {
            acquires[value.index()]
                && matches!(space(value), Some(Space::Shared | Space::Flat))
                && guesses_of(function, value).is_empty()
        };
        let has_shared_flags = function.ordered().into_iter().any(acquires_shared);
        let may_signal = |value| match access(op(value)).filter(|_| op(value).has_effect()) {
            None | Some(Access { space: Space::Private, .. }) => false,
            Some(Access { space: Space::Shared, .. }) => has_shared_flags,
            Some(access) => access.coherent || !shows_atomic_stores || access.space == Space::Flat && has_shared_flags,
        };
        let (backwards, follows_signal) =
            (Paths::backwards(function, true), Paths::forwards(function, false).from(may_signal));
        // Likewise, another wave may signal on its way from another barrier instruction.
        let has_signal = leaves || function.ordered().into_iter().any(may_signal);
        let is_relayed =
            |value: Value| has_signal && is_barrier(value) && (!shows_atomic_stores || !follows_signal[value.index()]);
        let precedes_signal = backwards.from(|value| may_signal(value) || is_relayed(value));
        let releases = |value: Value| {
            let is_fence = matches!(op(value), Op::Barrier | Op::Fence(Fence::Wait | Fence::System));
            is_relayed(value) || is_fence && precedes_signal[value.index()]
        };
        Self {
            function,
            shows_atomic_stores,
            guesses: values().flat_map(|value| guesses_of(function, value)).collect(),
            follows_acquire: forwards.from(|value| acquires[value.index()] || relays(value)),
            follows_shared_acquire: forwards.until(acquires_shared, is_barrier),
            follows_system_fence: forwards.from(|value| *op(value) == Op::Fence(Fence::System)),
            precedes_fenced_signal: backwards.from(releases),
            precedes_signal,
            acquires,
            polls,
        }
    }

    pub fn marks(&self, value: Value) -> Marks {
        use Atomic::*;
        let (op, index) = (&self.function[value].op, value.index());
        let update = if let Op::Atomic(_, update) = *op { Some(update) } else { None };
        let is_integer = |update| {
            matches!(update, Swap | CompareSwap | Add | Sub | SubClamp | SubIfEnough | Increment | Decrement)
                || matches!(update, SMin | SMax | UMin | UMax | And | Or | Xor)
        };
        let is_word = access(op).is_none_or(|access| access.bytes == 4);
        let takes_part = matches!(update, Some(CompareSwap | And | Or | Xor)) || self.guesses.contains(&value);
        let is_released = match op {
            Op::Atomic(..) => true,
            // It may itself be the atomic store that hands a flag on.
            Op::Store(_) if !self.shows_atomic_stores && self.follows_acquire[index] => true,
            Op::Store(_) => self.precedes_fenced_signal[index],
            _ => self.precedes_signal[index],
        };
        Marks::default()
            .with(Mark::Covers, is_word && takes_part)
            .with(Mark::Atomic, self.is_atomic(value))
            .with(Mark::Acquires, self.acquires[index])
            .with(Mark::Signals, op.has_effect() && (self.is_atomic(value) || self.follows_system_fence[index]))
            .with(Mark::FollowsAcquire, self.follows_acquire[index])
            .with(Mark::PrecedesRelease, is_released)
            .with(Mark::Float, update.is_some_and(|update| !is_integer(update)))
            .with(Mark::BeyondPcie, update.is_some_and(|update| !matches!(update, Swap | CompareSwap | Add | Sub)))
    }

    fn is_atomic(&self, value: Value) -> bool {
        let is_coherent = access(&self.function[value].op).is_some_and(|access| access.coherent);
        is_coherent || self.polls.contains(&value) || self.guesses.contains(&value)
    }

    /// Whether nothing but barriers can order an access to shared memory.
    pub fn needs_barriers(&self, value: Value) -> bool {
        !self.follows_shared_acquire[value.index()] && !self.guesses.contains(&value)
    }
}

/// The loads from which a compare-and-swap's expected value comes.
fn guesses_of(function: &Function, swap: Value) -> Vec<Value> {
    let Op::Atomic(target, Atomic::CompareSwap) = function[swap].op else { return Vec::new() };
    let (mut to_visit, mut seen, mut loads) = (vec![function[swap].args[3]], FxHashSet::default(), Vec::new());
    while let Some(value) = to_visit.pop() {
        let inst = &function[value];
        match inst.op {
            _ if !seen.insert(value) => {}
            Op::Load(access) if access.space == target.space => loads.push(value),
            Op::LoadConstant if !function.is_fixed_address(inst.args[0]) => loads.push(value),
            Op::Merge | Op::Select => to_visit.extend(&inst.args[1..]),
            Op::Phi | Op::Part(_) | Op::And | Op::Or | Op::Pair | Op::Low | Op::High => to_visit.extend(&inst.args),
            _ => {}
        }
    }
    loads
}

/// The values that decide where the wave goes, or which lanes make an access.
fn steering(function: &Function) -> Vec<bool> {
    let accesses = function.ordered().into_iter().filter(|&value| access(&function[value].op).is_some());
    let masks = accesses.map(|value| function[value].args[0]);
    function.reach(masks.chain(function.blocks.iter().filter_map(|block| block.exit.operand())).collect(), |_| true)
}

/// The loads that read one place over and over, in a loop with no barrier whose course depends on what they find.
fn polls(function: &Function) -> FxHashSet<Value> {
    let mut polls = FxHashSet::default();
    for head in 0..function.blocks.len() {
        let body = body(function, head);
        let mut insts = body.iter().flat_map(|&block| &function.blocks[block].insts);
        if insts.any(|&value| function[value].op == Op::Barrier) {
            continue;
        }
        let exits = body.iter().map(|&block| &function.blocks[block].exit);
        let ways_out = exits.filter(|exit| exit.successors().iter().any(|next| !body.contains(next)));
        let moving = LazyCell::new(|| moving_within(function, &body));
        let stays = |address: Value| !moving[address.index()];
        let deciding = sources_within(function, &body, ways_out.filter_map(Exit::operand).collect());
        polls.extend(deciding.into_iter().filter(|&value| match function[value].op {
            Op::Load(access) => access.space != Space::Private && stays(function[value].args[1]),
            Op::LoadConstant => stays(function[value].args[0]),
            _ => false,
        }));
    }
    polls
}

/// For each value, whether it lies in a loop's blocks and depends on one of their phis.
fn moving_within(function: &Function, body: &FxHashSet<BlockId>) -> Vec<bool> {
    let mut moving = vec![false; function.insts.len()];
    let blocks = function.blocks.iter().enumerate().filter(|(id, _)| body.contains(id));
    for &value in blocks.flat_map(|(_, block)| &block.insts) {
        let inst = &function[value];
        moving[value.index()] = inst.op == Op::Phi || inst.args.iter().any(|arg| moving[arg.index()]);
    }
    moving
}

/// Those of `roots`, and of all that they depend on, that lie in some blocks.
fn sources_within(function: &Function, blocks: &FxHashSet<BlockId>, mut roots: Vec<Value>) -> FxHashSet<Value> {
    let mut seen = FxHashSet::default();
    while let Some(value) = roots.pop() {
        if blocks.contains(&function[value].block) && seen.insert(value) {
            roots.extend(&function[value].args);
        }
    }
    seen
}

/// A function's control flow, in one direction.
struct Paths<'a> {
    function: &'a Function,
    goes_forwards: bool,
    /// Whether the code that comes before or after the function counts as a source.
    is_open: bool,
}

impl<'a> Paths<'a> {
    fn forwards(function: &'a Function, is_open: bool) -> Self {
        Self { function, goes_forwards: true, is_open }
    }

    fn backwards(function: &'a Function, is_open: bool) -> Self {
        Self { function, goes_forwards: false, is_open }
    }

    /// For each value, whether a path leads to it from a source.
    fn from(&self, is_source: impl Fn(Value) -> bool) -> Vec<bool> {
        self.until(is_source, |_| false)
    }

    /// The same, by paths that pass no end.
    fn until(&self, is_source: impl Fn(Value) -> bool, is_end: impl Fn(Value) -> bool) -> Vec<bool> {
        let blocks = &self.function.blocks;
        let is_border = |id: BlockId| if self.goes_forwards { id == 0 } else { matches!(blocks[id].exit, Exit::Leave) };
        let mut entered: Vec<_> = (0..blocks.len()).map(|id| self.is_open && is_border(id)).collect();
        let mut reached = vec![false; self.function.insts.len()];
        let mut to_visit: Vec<_> = (0..blocks.len()).collect();
        while let Some(id) = to_visit.pop() {
            let step = |is_on_path: bool, &value: &Value| {
                reached[value.index()] = is_on_path;
                is_source(value) || is_on_path && !is_end(value)
            };
            let block = &blocks[id];
            let (goes_on, next) = match self.goes_forwards {
                true => (block.insts.iter().fold(entered[id], step), block.exit.successors().to_vec()),
                false => (block.insts.iter().rfold(entered[id], step), block.preds.clone()),
            };
            if goes_on {
                to_visit.extend(next.into_iter().filter(|&next| !std::mem::replace(&mut entered[next], true)));
            }
        }
        reached
    }
}

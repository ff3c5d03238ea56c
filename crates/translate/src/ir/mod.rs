//! The wave IR: one wave's program in SSA form.
//!
//! A value has only a [`Width`]; operations say how they read its bits. Whether it is uniform or per-lane
//! follows from its operands ([`Function::varying`]), and a per-lane [`Width::Bool`] is a lane mask.
//! EXEC is an ordinary mask: a write under it is an [`Op::Merge`], and a memory operation takes it as an operand.

mod access;
mod accumulator;
mod build;
mod evaluate;
mod fold;
mod graph;
mod liveness;
mod logic;
mod matrix;
mod nan;
mod native;
mod op;
mod parse;
mod print;
mod register;
mod site;
mod verify;
mod wide;
mod width;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use access::{Access, PRIVATE_APERTURE, SHARED_APERTURE, Space};
pub use accumulator::{Accumulation, Arrangement, OuterProducts, Widening};
pub use build::{Builder, Operand};
pub use evaluate::{evaluate, evaluate_float};
pub use graph::{Dominators, reverse_postorder};
pub(crate) use liveness::Liveness;
pub use matrix::{Batch, Factor, Matrix, Number};
pub use native::Native;
pub use op::*;
pub use register::Register;
pub use site::{Action, Mark, Marks, Shuffle, Sink, Site, Substitute, Suspicion};
pub use width::Width;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An index into [`Function::blocks`].
pub type BlockId = usize;

pub type Args = SmallVec<[Value; 3]>;

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub width: Width,
    pub args: Args,
    pub block: BlockId,
    /// The address of the guest instruction that this came from, counted from the kernel's entry.
    pub origin: u32,
    /// The bits that may be set, in any lane.
    pub possible_bits: u64,
    /// Whether it was evidently uniform when it was built. [`Function::varying`] finds the other uniform values too.
    pub scalar: bool,
}

impl Inst {
    /// A uniform one, for a pass that changes a function in place. The [`Builder`] would know more of it.
    pub fn new(op: Op, width: Width, args: &[Value]) -> Self {
        let possible_bits = if let Op::Const(bits) = op { bits } else { width.ones() };
        Self { op, width, args: args.into(), block: 0, origin: 0, possible_bits, scalar: true }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Phis first. [Floating](Op::is_floating) values are in no block's list.
    pub insts: Vec<Value>,
    /// Each at most once, in the order of every phi's operands.
    pub preds: Vec<BlockId>,
    pub exit: Exit,
    /// The address of the guest instruction that the exit came from.
    pub exit_origin: u32,
    pub branch: BranchKind,
}

/// What is known of a block's branch, beyond its meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum BranchKind {
    #[default]
    Plain,
    /// The guest branches on EXEC, as compilers do for divergent code, and not on a vote that the program asked for.
    OnExec,
    UsuallyYes,
    /// The block is a loop by itself, in which no lane touches what another stores.
    LanesNeverMeet,
}

impl Block {
    pub fn is_rarely_followed_by(&self, next: BlockId) -> bool {
        self.branch == BranchKind::UsuallyYes && matches!(self.exit, Exit::Branch { no, .. } if no == next)
    }
}

/// How a block ends. Conditions are uniform: a wave has one program counter.
#[derive(Clone, Debug, Default)]
pub enum Exit {
    Jump(BlockId),
    Branch {
        condition: Value,
        yes: BlockId,
        no: BlockId,
    },
    Switch {
        value: Value,
        cases: Vec<(u32, BlockId)>,
        otherwise: BlockId,
    },
    #[default]
    End,
    /// The wave goes on in other code, from the state that the block has written to its registers.
    Leave,
    /// Ends the whole kernel, with that entry of [`Function::stops`].
    Stop(u32),
}

impl Exit {
    /// The distinct blocks that may come next.
    pub fn successors(&self) -> SmallVec<[BlockId; 2]> {
        let mut all: SmallVec<[BlockId; 2]> = match self {
            Exit::Jump(to) => [*to].into_iter().collect(),
            Exit::Branch { yes, no, .. } => [*yes, *no].into(),
            Exit::Switch { cases, otherwise, .. } => cases.iter().map(|case| case.1).chain([*otherwise]).collect(),
            Exit::End | Exit::Leave | Exit::Stop(_) => SmallVec::new(),
        };
        all.sort_unstable();
        all.dedup();
        all
    }

    pub fn operand(&self) -> Option<Value> {
        match self {
            Exit::Branch { condition: value, .. } | Exit::Switch { value, .. } => Some(*value),
            _ => None,
        }
    }

    pub fn map(&self, value: impl Fn(Value) -> Value, block: impl Fn(BlockId) -> BlockId) -> Exit {
        match self {
            Exit::Jump(to) => Exit::Jump(block(*to)),
            Exit::Branch { condition, yes, no } => {
                Exit::Branch { condition: value(*condition), yes: block(*yes), no: block(*no) }
            }
            Exit::Switch { value: on, cases, otherwise } => Exit::Switch {
                value: value(*on),
                cases: cases.iter().map(|&(case, to)| (case, block(to))).collect(),
                otherwise: block(*otherwise),
            },
            other => other.clone(),
        }
    }
}

/// Why a kernel cannot go on from some point.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    pub kind: StopKind,
    /// What happened, without the kernel's name.
    pub message: String,
    /// The address of the instruction that is to blame.
    pub origin: Option<u32>,
}

impl Stop {
    /// What happened and where, in a kernel whose entry has that address in its code object.
    pub fn describe(&self, entry: u64) -> String {
        match self.origin {
            Some(origin) => format!("{} at offset {:#x}", self.message, address_in_object(entry, origin)),
            None => self.message.clone(),
        }
    }
}

/// The code object's own address for one that is counted from a kernel's entry.
pub fn address_in_object(entry: u64, address: u32) -> u64 {
    entry.wrapping_add_signed((address as i32).into())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StopKind {
    /// The guest asked for it, or jumped to nowhere.
    Trap,
    Unsupported,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub wave_size: u32,
    pub insts: Vec<Inst>,
    /// In reverse postorder. Block 0 is the entry and has no predecessor.
    pub blocks: Vec<Block>,
    pub stops: Vec<Stop>,
}

impl std::ops::Index<Value> for Function {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}

impl Function {
    /// At that place in a block's list, unless it is floating.
    pub fn insert(&mut self, block: BlockId, at: usize, inst: Inst) -> Value {
        let value = Value(self.insts.len() as u32);
        if inst.op.is_floating() {
            self.insts.push(inst);
        } else {
            self.insts.push(Inst { block, ..inst });
            self.blocks[block].insts.insert(at, value);
        }
        value
    }

    pub fn append(&mut self, block: BlockId, inst: Inst) -> Value {
        self.insert(block, self.blocks[block].insts.len(), inst)
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// The operands of `value`, if it is an `op`.
    pub fn operands<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        if self[value].op == op { self[value].args.as_slice().try_into().ok() } else { None }
    }

    /// `value` as some other value plus a constant.
    pub fn split_constant(&self, value: Value) -> (Value, u64) {
        let inst = &self[value];
        let constant = (inst.op == Op::Add).then(|| self.constant(inst.args[1])).flatten();
        constant.map_or((value, 0), |constant| (inst.args[0], constant))
    }

    /// The number that `value` is the absolute value of.
    pub fn magnitude_of(&self, value: Value) -> Option<Value> {
        let [a, b] = self.operands(value, Op::SMax)?;
        [(a, b), (b, a)].into_iter().find(|&(number, other)| self.negation_of(other) == Some(number)).map(|pair| pair.0)
    }

    pub fn negation_of(&self, value: Value) -> Option<Value> {
        let [zero, number] = self.operands(value, Op::Sub)?;
        (self.constant(zero) == Some(0)).then_some(number)
    }

    /// Where among the kernel's arguments a word is loaded from.
    pub fn argument_offset(&self, word: Value) -> Option<u16> {
        let [address] = self.operands(word, Op::LoadConstant)?;
        let (base, offset) = self.split_constant(address);
        self.operands::<0>(base, Op::Input(Input::Kernarg)).and(u16::try_from(offset).ok())
    }

    pub fn phis(&self, block: BlockId) -> impl Iterator<Item = Value> {
        self.blocks[block].insts.iter().copied().take_while(|&value| self[value].op == Op::Phi)
    }

    /// Every value, each after its operands except around loops.
    pub fn ordered(&self) -> Vec<Value> {
        let floating = (0..self.insts.len() as u32).map(Value).filter(|&value| self[value].op.is_floating());
        floating.chain(self.blocks.iter().flat_map(|block| &block.insts).copied()).collect()
    }

    /// The registers that it reads or writes. There are none unless it starts or ends in the middle of a kernel.
    pub fn registers(&self) -> impl Iterator<Item = Register> {
        self.blocks.iter().flat_map(|block| &block.insts).filter_map(|&value| match self[value].op {
            Op::ReadRegister(register) | Op::WriteRegister(register) => Some(register),
            _ => None,
        })
    }

    /// Whether an address is a known place in the launch's own memory or in the code object.
    pub fn is_fixed_address(&self, address: Value) -> bool {
        let address = &self[address];
        let is_offset = address.op == Op::Add && self.constant(address.args[1]).is_some();
        let base = if is_offset { &self[address.args[0]].op } else { &address.op };
        matches!(base, Op::Input(Input::Kernarg | Input::DispatchPacket | Input::Queue | Input::CodeBase))
    }

    /// How often each value is an operand.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut uses = vec![0; self.insts.len()];
        for block in &self.blocks {
            let args = block.insts.iter().flat_map(|&value| self[value].args.iter().copied());
            args.chain(block.exit.operand()).for_each(|used| uses[used.index()] += 1);
        }
        uses
    }

    /// Which values an effect or a branch depends on.
    pub fn live(&self) -> Vec<bool> {
        let effects = self.blocks.iter().flat_map(|block| &block.insts).filter(|&&value| self[value].op.has_effect());
        let roots = effects.copied().chain(self.blocks.iter().filter_map(|block| block.exit.operand()));
        self.reach(roots.collect(), |_| true)
    }

    /// `roots` and all that they depend on, looking only at the operands of values that pass `through`.
    pub fn reach(&self, mut roots: Vec<Value>, through: impl Fn(&Inst) -> bool) -> Vec<bool> {
        let mut reached = vec![false; self.insts.len()];
        while let Some(value) = roots.pop() {
            if !std::mem::replace(&mut reached[value.index()], true) && through(&self[value]) {
                roots.extend(&self[value].args);
            }
        }
        reached
    }

    /// Which values may differ between lanes.
    pub fn varying(&self) -> Vec<bool> {
        let mut varying = vec![false; self.insts.len()];
        let order = self.ordered();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &value in &order {
                let inst = &self[value];
                let varies = match &inst.op {
                    // Every lane that reads one address gets the same word, and the others' are unspecified.
                    Op::Load(access) if matches!(access.space, Space::Global | Space::Shared) => {
                        varying[inst.args[1].index()] || access.has_room
                    }
                    Op::Permute => varying[inst.args[0].index()],
                    op => op.varies().unwrap_or_else(|| inst.args.iter().any(|arg| varying[arg.index()])),
                };
                changed |= varies && !std::mem::replace(&mut varying[value.index()], true);
            }
        }
        varying
    }
}

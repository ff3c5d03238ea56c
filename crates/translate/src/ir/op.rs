//! The operations of the wave IR. None has undefined behaviour.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{Access, Accumulation, Matrix, Native, Register, Site, Space, Substitute, Suspicion, Width};

/// Operands have the result's width unless said otherwise. Float operations work in the format of that
/// width, round to nearest even and keep denormals: the lifter spells out any other mode.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    Const(u64),
    Input(Input),
    /// One constant for each lane.
    LaneConstant(Rc<[u64]>),
    /// One uniform constant for each wave of the workgroup.
    WaveConstant(Rc<[u64]>),
    Phi,

    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    /// Shift counts are 32 bits wide and taken modulo the width.
    Shl,
    LShr,
    AShr,
    UMin,
    UMax,
    SMin,
    SMax,
    PopCount,
    /// The width, for zero.
    LeadingZeros,
    TrailingZeros,
    BitReverse,
    Compare(Compare),
    /// `condition, yes, no`
    Select,
    /// `mask, new, old`: a select that stands for a write under EXEC.
    Merge,
    /// `a, b`: whether their sum overflows, unsigned.
    Carry,
    /// `a, b, carry`
    AddCarry,
    /// The sum of the products of two words' bytes. Each word's are signed or not.
    DotBytes {
        signed: [bool; 2],
    },
    /// From 32 bits to 64.
    ZeroExtend,
    SignExtend,
    Low,
    High,
    /// `low, high`
    Pair,

    FAdd,
    FSub,
    FMul,
    FDiv,
    Fma,
    /// Of singles that hold halves. An inexact result is the odd one of its two neighbours, so that rounding it to a half
    /// gives what rounding the exact one would.
    FmaToOdd,
    /// A NaN loses to a number, and -0 is less than +0.
    FMin,
    FMax,
    /// A signalling NaN becomes a quiet one. Any other value stays.
    Quiet,
    /// Whether a float, or the half in the low 16 bits, is a signalling NaN.
    IsSignalling {
        half: bool,
    },
    FNeg,
    FAbs,
    Sqrt,
    Floor,
    Ceil,
    Truncate,
    RoundEven,
    /// `x, exponent`, the second a 32-bit integer.
    Ldexp,
    FCompare(FloatCompare),
    /// From a 32-bit integer.
    IntToFloat {
        signed: bool,
    },
    /// To a 32-bit integer, saturating; NaN gives 0.
    FloatToInt {
        signed: bool,
    },
    /// Between single and double precision.
    FloatToFloat,
    /// Between the low 16 bits, as a half, and single precision. The high bits are ignored, or zero.
    HalfToFloat,
    FloatToHalf,
    /// On both halves of each word, rounding once. Only the last passes make it.
    OnHalves(HalfOperation),
    /// The steps of the hardware's division, which last until it is known whether they form a whole one.
    Division(DivisionStep),

    /// A mask as an integer as wide as the wave.
    Ballot,
    /// The inverse of [`Op::Ballot`].
    Lanes,
    /// Whether any lane of a mask is set.
    Any,
    /// `value, lane`, the lane uniform and in range.
    ReadLane,
    /// `value, mask`: the lowest lane of the mask, or lane 0.
    FirstLane,
    /// `old, lane, new`
    WriteLane,
    /// `value, source`: each lane reads the lane that it names, modulo the wave size.
    Permute,
    /// `mask, value, target`: each lane of the mask writes to the lane that it names. The highest wins; the rest get 0.
    Scatter,
    /// A per-lane value in terms of a few uniform ones.
    Spread(Rc<Spread>),
    /// `base`: a uniform word, plus one small constant for each thread of the workgroup.
    Tabled(Rc<[u32]>),
    /// `base, index`: a uniform address plus an unsigned 32-bit index times `scale`.
    Indexed {
        scale: u32,
    },
    /// `is_whole, room`: an access's room, with a uniform condition under which no lane lacks any.
    TestedRoom,
    /// In all lanes. Each [`Op::Part`] of it is one value of D.
    Matrix(Rc<Matrix>),
    /// Only the CPU's last pass makes it.
    Accumulator(Rc<Accumulation>),
    Native(Native),

    /// `mask, address` and perhaps `room`. Lanes outside the mask get unspecified values.
    Load(Access),
    /// `mask, address, data..` and perhaps `room`. The data are all words, or all pairs of words.
    Store(Access),
    /// `mask, address, operand` and, for a swap, `expected`. Gives the old contents.
    Atomic(Access, Atomic),
    /// One word of a load, or the pair that starts there. One of fewer than four bytes is zero-extended.
    Part(u8),
    /// `address`: one word of memory, through a cache that need not see what running kernels write.
    LoadConstant,
    /// `address`, uniform: a hint to the CPU, which never faults.
    Prefetch,
    Barrier,
    /// A hint to the CPU that the workgroup's other waves had best catch up, as they use the memory beside this one's.
    GiveWay,
    /// A hint that the wave waits for another.
    Sleep,
    /// `address, value`, both uniform: sleeps for as long as the word of global memory there holds that value.
    SleepWhile,
    /// The head of a loop that may be waiting for another wave, which must then get its turn.
    Poll {
        likely: bool,
    },
    Fence(Fence),
    /// A counter that ticks at 100 MHz.
    Clock,
    /// `condition`: stops the kernel with that entry of `Function::stops`.
    StopIf(u32),

    /// These two last only within the pass that speculates. The first chooses between two versions of some code.
    Attempt,
    /// `condition`, uniform: unless it holds, the wave starts again in the other version.
    Assume,

    /// What the wave's register held when the function was entered. These stand in the entry block.
    ReadRegister(Register),
    /// `value`: what the register holds once the function is left. These stand in blocks that leave it.
    WriteRegister(Register),

    /// `mask, address`, perhaps `room`, and perhaps [the first word stored](Site::shows_value): the lanes whose access
    /// the checker refuses. Each [`Op::Part`] of it has the bits of that word of global memory that were never written.
    Guard(Site),
    /// `mask, address, changes`: logs an access to shared memory, and the lanes in which it may change the contents.
    Touch(Site),
    /// `mask`: the lanes that the checker must hear of.
    Suspect(Suspicion),
    /// `value, mask`: the value, which in those lanes a shuffle read from an inactive one. The checker's pass removes it.
    FromInactive(Substitute),
}

impl Op {
    /// Whether the value belongs to no block, and is made again wherever it is used.
    pub fn is_floating(&self) -> bool {
        matches!(self, Op::Const(_) | Op::Input(_) | Op::LaneConstant(_) | Op::WaveConstant(_))
    }

    /// Whether the CPU computes it at each use: a floating value, or a form of address or room, which few uses need whole.
    pub fn is_made_where_used(&self) -> bool {
        self.is_floating() || matches!(self, Op::Spread(_) | Op::Tabled(_) | Op::Indexed { .. } | Op::TestedRoom)
    }

    /// Whether the interpreter has it only as the plainer operations that a pass writes it out in.
    pub fn is_expanded(&self) -> bool {
        matches!(self, Op::Division(_) | Op::Ldexp | Op::Quiet | Op::IsSignalling { .. } | Op::OnHalves(_))
    }

    /// Whether another wave may get its turn here.
    pub fn suspends(&self) -> bool {
        matches!(self, Op::Barrier | Op::GiveWay | Op::Sleep | Op::SleepWhile | Op::Poll { .. })
    }

    /// Whether a word of shared memory may be another after it.
    pub fn may_change_shared(&self) -> bool {
        match self {
            Op::Store(access) | Op::Atomic(access, _) => matches!(access.space, Space::Shared | Space::Flat),
            op => op.suspends(),
        }
    }

    /// Whether it must happen even if nothing uses its value.
    pub fn has_effect(&self) -> bool {
        matches!(
            self,
            Op::Store(_)
                | Op::Atomic(..)
                | Op::Accumulator(_)
                | Op::Prefetch
                | Op::Barrier
                | Op::GiveWay
                | Op::Sleep
                | Op::SleepWhile
                | Op::Poll { .. }
                | Op::Fence(_)
                | Op::Native(Native::Boundary)
                | Op::StopIf(_)
                | Op::Attempt
                | Op::Assume
                | Op::WriteRegister(_)
                | Op::Guard(_)
                | Op::Touch(_)
                | Op::Suspect(_)
        )
    }

    /// Whether the same operands always give the same value.
    pub fn is_pure(&self) -> bool {
        !self.has_effect() && !matches!(self, Op::Phi | Op::Load(_) | Op::Native(Native::LoadTiles) | Op::Clock)
    }

    /// Whether each lane of the result depends on only the same lane of the operands.
    pub fn is_lanewise(&self) -> bool {
        use Op::*;
        self.is_pure()
            && !self.is_made_where_used()
            && !matches!(self, Ballot | Lanes | Any | ReadLane | FirstLane | WriteLane | Permute | Scatter)
            && !matches!(self, Matrix(_) | Native(self::Native::Product(_)) | LoadConstant | ReadRegister(_))
    }

    /// Whether the result differs between lanes, where that does not simply follow the operands.
    pub fn varies(&self) -> Option<bool> {
        use Op::*;
        match self {
            LaneConstant(_) | Lanes | WriteLane | Scatter | Spread(_) | Matrix(_) | Load(_) | Atomic(..) => Some(true),
            Tabled(_) | Accumulator(_) | Guard(_) => Some(true),
            Native(self::Native::Product(_) | self::Native::LoadTiles) => Some(true),
            ReadRegister(register) => Some(register.is_vector()),
            Ballot | Any | ReadLane | FirstLane => Some(false),
            _ => None,
        }
    }

    pub fn is_commutative(&self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | And | Or | Xor | UMin | UMax | SMin | SMax | Carry)
    }
}

/// What a launch tells a wave. All are uniform.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Input {
    /// Where the kernel's first instruction lies.
    CodeBase,
    Kernarg,
    /// The word of the arguments at that offset, and the two words. Only the CPU's last passes make these.
    Argument(u16),
    ArgumentPair(u16),
    DispatchPacket,
    Queue,
    /// The size of each lane's private memory.
    PrivateBytes,
    GroupId(u8),
    /// This workgroup's own size, which is less than the launch's in a partial one.
    GroupSize(u8),
    /// The wave's number within its workgroup.
    Wave,
}

impl Input {
    pub fn width(self) -> Width {
        match self {
            Input::CodeBase | Input::Kernarg | Input::ArgumentPair(_) | Input::DispatchPacket | Input::Queue => {
                Width::B64
            }
            _ => Width::B32,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Compare {
    Eq,
    Ne,
    ULt,
    ULe,
    SLt,
    SLe,
}

/// The outcomes for which a float comparison holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FloatCompare(pub u8);

impl FloatCompare {
    pub const LESS: u8 = 1;
    pub const EQUAL: u8 = 2;
    pub const GREATER: u8 = 4;
    pub const UNORDERED: u8 = 8;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HalfOperation {
    Add,
    Mul,
    Fma,
}

impl HalfOperation {
    pub const ALL: [Self; 3] = [Self::Add, Self::Mul, Self::Fma];

    /// What gives the result from the widened halves, before it is narrowed again.
    pub fn on_singles(self) -> Op {
        match self {
            Self::Add => Op::FAdd,
            Self::Mul => Op::FMul,
            Self::Fma => Op::FmaToOdd,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DivisionStep {
    /// `x, denominator, numerator`
    Scale,
    /// `denominator, numerator`: whether the quotient needs scaling back.
    Rescales,
    /// `a, b, c, rescale`
    Fmas,
    /// `quotient, denominator, numerator`
    Fixup,
}

/// Lane `l` holds `base[l / group] + offsets[l]`, less the `scale` of each wrap that it has passed.
/// The operands are the bases, then as many sources for each wrap.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Spread {
    pub group: usize,
    pub offsets: Vec<i64>,
    pub wraps: Vec<Wrap>,
}

impl Spread {
    /// The most lines of a group that share a set of a CPU's nearest cache, which has 8 or 12 ways.
    pub fn crowding(&self) -> usize {
        const LINE: i64 = 64;
        const SETS: usize = 64;
        let mut lines: Vec<_> = self.offsets[..self.group].iter().map(|offset| offset.div_euclid(LINE)).collect();
        lines.sort_unstable();
        lines.dedup();
        let mut in_set = [0; SETS];
        lines.iter().for_each(|line| in_set[line.rem_euclid(SETS as i64) as usize] += 1);
        in_set.into_iter().max().unwrap_or(0)
    }
}

/// A 32-bit value that was widened. Lane `l` has wrapped if `source[l / group] + offsets[l]` overflows, unsigned.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Wrap {
    pub offsets: Rc<[u32]>,
    pub scale: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Atomic {
    Swap,
    CompareSwap,
    Add,
    Sub,
    /// Subtracts unless that would go below zero, in which case it stores 0.
    SubClamp,
    /// Subtracts unless that would go below zero, in which case it does nothing.
    SubIfEnough,
    SMin,
    SMax,
    UMin,
    UMax,
    And,
    Or,
    Xor,
    /// Counts up to the operand, then from 0.
    Increment,
    /// Counts down to 0, then from the operand.
    Decrement,
    FAdd,
    /// Of singles, with denormals taken as zeros, or turned into zeros, or both.
    FAddFlushing {
        inputs: bool,
        outputs: bool,
    },
    /// A NaN loses to a number.
    FMin,
    FMax,
    /// Likewise, but a signalling NaN wins, and becomes quiet.
    FMinSignalling,
    FMaxSignalling,
    AddHalves,
    AddBfloats,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fence {
    /// The wave waits for its own global accesses. Releases look so, but so does every use of a loaded value.
    Wait,
    /// It waits for its loads alone, as targets that count stores apart can.
    WaitForLoads,
    /// Orders memory among the waves of a workgroup.
    Workgroup,
    /// Among all waves of a device. Only code for a card tells it from the next.
    Device,
    /// A cache write-back or invalidate: orders memory among all.
    System,
}

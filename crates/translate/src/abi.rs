//! What translated code and the CPU back end agree on.

use std::mem::offset_of;

use crate::ir::{Atomic, Factor, Input, Number, Register, Widening};
pub use crate::matrix_plan::{FactorPlan, FactorSource, Fetch, MatrixPlan, OperandPlace};

/// The name of the one [`Turns`] in a translation.
pub const ENTRY: &str = "turns";

/// Runs each wave of `order` until it ends, waits at a barrier, yields or leaves, and marks which in the [`Context`].
///
/// A whole kernel must be given all the waves that can run, since it may take them through every barrier.
/// The waves go from the lowest bit up, and bit 32 stands for wave 0 too. `frames` holds, wave after wave, the values
/// that outlive a suspension. The result is 0, or [`STOPPED`] plus an index into the function's stops.
pub type Turns = unsafe extern "C" fn(context: *mut Context, frames: *mut u8, order: u64) -> u32;
pub const STOPPED: u32 = 1;

/// What a wave may spend in one turn before it yields.
pub mod patience {
    pub const TURN: u32 = 4096;
    pub const POLL: u32 = 1;
    /// Less than a likely poll, since a wave that only delays itself may be the one that the others wait for.
    pub const SLEEP: u32 = 16;
    pub const LIKELY_POLL: u32 = 64;
}

/// A wave's registers, as they are kept between functions: in chunks of eight words.
/// A vector register has a word for each lane, and a scalar one fills one chunk with copies.
pub mod register_file {
    use super::Register;

    pub const CHUNK_LANES: usize = 8;

    /// The chunks that a register takes.
    pub fn chunks(register: Register, wave_size: u32) -> std::ops::Range<usize> {
        let vector = wave_size as usize / CHUNK_LANES;
        let file = Register::SCALARS + (Register::COUNT - Register::V0.index()) * vector;
        let (start, index) = (register.index() / Register::COUNT * file, register.index() % Register::COUNT);
        match index.checked_sub(Register::V0.index()) {
            Some(number) => {
                start + Register::SCALARS + number * vector..start + Register::SCALARS + (number + 1) * vector
            }
            None => start + index..start + index + 1,
        }
    }

    /// How many chunks hold all of these.
    pub fn length(registers: impl Iterator<Item = Register>, wave_size: u32) -> usize {
        registers.map(|register| chunks(register, wave_size).end).max().unwrap_or(0)
    }
}

pub const MOST_WAVES: usize = 32;

/// Shared memory is a window into a larger buffer, which holds zeros outside the workgroup's allocation. Writes are
/// tested against that allocation. Reads need no test: one unsigned minimum keeps them within the buffer.
pub mod shared {
    /// How far before the window's start generated code may reach.
    pub const BEFORE: usize = 128 << 10;
    /// Where the guest's address 0 is.
    pub const ORIGIN: u32 = 256 << 10;
    /// The most that [`Context::shared_bytes`](super::Context::shared_bytes) may be.
    pub const MOST_BYTES: u32 = 512 << 10;
    pub const LOAD_LIMIT: u32 = 1280 << 10;
    /// The most that is added to an address after it is limited.
    pub const REACH: u32 = 128 << 10;
    /// The most that a lane's offset adds of that, and also a constant.
    pub const OFFSET_REACH: u64 = REACH as u64 / 2;
    pub const BUFFER_BYTES: usize = BEFORE + (LOAD_LIMIT + 2 * REACH) as usize;

    /// Whether a lane may add that offset.
    pub fn is_in_reach(offset: i64) -> bool {
        offset.unsigned_abs() <= OFFSET_REACH
    }
}

/// What checked code and the checker agree on.
pub mod check {
    use crate::ir::{Mark, Site};

    /// How far a byte of shared memory is from its shadow. That of private memory is the second half of each lane's.
    pub const SHARED_SHADOW: u32 = 256 << 10;
    /// The size of the memory that is hidden from the host. Its second mapping follows it.
    pub const HIDDEN_BYTES: u64 = 1 << 42;
    pub const RANGES: usize = 1024;
    pub const LOG_BYTES: usize = 128 << 10;
    /// An entry of the log has three 64-bit words: the site with the wave in its top byte, the mask, and the lanes that
    /// may change memory. A 32-bit address for each lane follows.
    pub const TOUCH_HEADER: usize = 24;

    /// The range that serves a function's guard with that number. Guards share one only if they tell the checker the same.
    pub fn range_of(site: Site, guard: usize) -> usize {
        let kind = [site.action.writes(), site.is(Mark::Acquires), site.is(Mark::Signals)];
        kind.into_iter().fold(guard, |index, bit| 2 * index + usize::from(bit)) % RANGES
    }

    #[repr(C, align(64))]
    pub struct Checking {
        /// The back end's own.
        pub inspector: u64,
        /// The bits of the site that a guard asks about, or of a suspicion.
        pub question: u64,
        /// The sizes of the segments, to the byte.
        pub shared_bytes: u32,
        pub private_bytes: u32,
        /// The bytes of the log that are in use.
        pub logged: u64,
        /// A start and a length, within which a guard need not ask.
        pub ranges: [[u64; 2]; RANGES],
        pub log: [u8; LOG_BYTES],
    }
}

/// One workgroup's state.
#[repr(C, align(64))]
pub struct Context {
    /// A helper's operands: 64-bit addresses, or 32-bit ones packed at the front.
    pub addresses: [u64; 64],
    /// Its data, word by word.
    pub data: [[u32; 64]; 4],
    pub room: [u32; 64],
    /// Where the interpreter puts the operands of a matrix product, of which the largest has 80 values of doubles. An
    /// accumulator's sums pass through it too.
    pub matrix: [u64; 80 * 64],
    /// Where the helper lays out A and B.
    pub matrix_factors: [u8; MatrixPlan::FACTOR_BYTES],
    /// For A and B, the loads that the helper makes itself.
    pub matrix_fetches: [[Fetch; Fetch::MOST]; 2],
    /// Where each wave goes on, 0 being its start.
    pub resume: [u32; MOST_WAVES],
    /// What an [`OperandPlace`] counts from.
    pub matrix_areas: [u64; 2],
    /// Where the running wave's is.
    pub accumulator: u64,
    /// For [`Addressing::Indexed`].
    pub index_base: u64,
    pub index_scale: u64,
    /// Where the kernel's first instruction lies.
    pub code_base: u64,
    pub kernarg: u64,
    pub dispatch_packet: u64,
    pub queue: u64,
    /// The start of the window.
    pub shared: u64,
    /// Wave after wave, each in rows that hold one word of every lane.
    pub private: u64,
    /// Where each wave's [`register_file`] is, for a function that uses it.
    pub registers: [u64; MOST_WAVES],
    /// For each lane; a multiple of 16.
    pub private_bytes: u32,
    /// Where writes to shared memory end.
    pub shared_bytes: u32,
    pub group_id: [u32; 3],
    pub group_size: [u32; 3],
    pub wave_size: u32,
    /// The wave that is running.
    pub wave: u32,
    /// A bit for each wave whose turn ended in that way.
    pub arrived: u32,
    pub yielded: u32,
    pub left: u32,
    /// Of those that yielded, the ones that said that they wait.
    pub sleeping: u32,
    pub checking: check::Checking,
    pub held: HeldSums,
    pub copies: Copies,
}

/// The [widened](Widening) factors that a workgroup's waves share.
#[repr(C, align(64))]
pub struct Copies {
    pub contents: [[u8; Widening::MOST_BYTES]; Self::COUNT],
    pub sources: [Fetch; Self::COUNT],
    /// A bit for each that was made since shared memory last changed.
    pub are_current: u32,
}

impl Copies {
    pub const COUNT: usize = 8;
}

/// Atomic sums that have not yet been made.
#[repr(C)]
pub struct HeldSums {
    /// Where the stretch of memory that they are for starts, or 0 if there are none.
    pub start: u64,
    pub bytes: u64,
    /// How many waves' sums have been too far apart to hold, since any were held.
    pub scattered_waves: u64,
    /// Some words of the stretch that the copies all have. Compiled code lists terms for those by itself.
    pub run_start: u64,
    pub run_end: u64,
    /// The size of the integers, if all terms add to such. Their sums can be added to whatever memory holds by then.
    /// Otherwise 0.
    pub integer_bytes: u32,
    /// How many waves' terms are listed, in the order in which they came. Only whole batches have been added.
    pub listed: u32,
    pub terms: [Terms; Self::MOST_LISTED],
    pub before: [u32; Self::WORDS],
    pub after: [u32; Self::WORDS],
    /// For each line of the stretch, whether the two copies have it. A byte, since any bytes must be a valid context.
    pub is_copied: [u8; Self::LINES],
    /// The same lines, as a list.
    pub copied: [u16; Self::LINES],
    pub copied_count: u32,
}

impl HeldSums {
    pub const USUAL_BYTES: usize = 64 << 10;
    /// Only for integers, whose terms need not be kept.
    pub const MOST_BYTES: usize = 1 << 20;
    pub const WORDS: usize = Self::MOST_BYTES / 4;
    pub const LINE_WORDS: usize = 16;
    pub const LINES: usize = Self::WORDS / Self::LINE_WORDS;
    pub const MOST_LISTED: usize = 256 * Self::BATCH;
    /// Adding terms as soon as they are listed takes over twice as long: the core waits for what it has just stored.
    pub const BATCH: usize = 8;
}

/// For some lanes, which word of the stretch each adds to, and what.
#[repr(C, align(64))]
pub struct Terms {
    pub operands: [u32; 64],
    pub words: [u32; 64],
    /// Of wide operands.
    pub high_words: [u32; 64],
    pub lanes: u64,
    /// An index into [`ATOMICS`].
    pub operation: u32,
    pub bytes: u32,
}

impl Context {
    /// For an argument, that of the pointer to them all.
    pub fn offset_of(input: Input) -> usize {
        match input {
            Input::Wave => offset_of!(Context, wave),
            Input::CodeBase => offset_of!(Context, code_base),
            Input::Kernarg | Input::Argument(_) | Input::ArgumentPair(_) => offset_of!(Context, kernarg),
            Input::DispatchPacket => offset_of!(Context, dispatch_packet),
            Input::Queue => offset_of!(Context, queue),
            Input::PrivateBytes => offset_of!(Context, private_bytes),
            Input::GroupId(axis) => offset_of!(Context, group_id) + 4 * usize::from(axis),
            Input::GroupSize(axis) => offset_of!(Context, group_size) + 4 * usize::from(axis),
        }
    }
}

/// How [`Context::addresses`] are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    Global,
    /// As `Global`, with [`Context::room`].
    Limited,
    /// As `Global`, from 32-bit indices.
    Indexed,
    Shared,
    Private,
    Flat,
}

/// Out-of-line work: `extern "C" fn(*mut Context, mask: u64, detail: u32) -> u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Helper {
    /// With the bytes for each lane. `detail` is 1 if the load is coherent.
    Load(Addressing, u8),
    Store(Addressing, u8),
    /// `detail` is an index into [`ATOMICS`]. The data are the operand, which becomes the old value, then the expected one.
    Atomic(Addressing, u8),
    /// For [`HeldSums`], whenever a whole batch has been listed.
    AddBatch,
    ReleaseSums,
    /// The first row of data, by the lane numbers in the second.
    Permute,
    Scatter,
    /// Reorders the rows of data, `detail` at a time, so that each lane's words are together; and back.
    Parcel,
    Unparcel,
    Clock,
    /// `mask` is the address of a [`MatrixPlan`].
    Matrix(Number),
    /// From [`Context::matrix`] and to it, with the bytes of a sum. `mask` is the address of an arrangement's places,
    /// and `detail` their number.
    FillAccumulator(u8),
    ReadAccumulator(u8),
    /// With the words that each lane reads, at the first of the [`Context::matrix_fetches`]. `mask` says which of the
    /// [`Copies`] is to have them, and `detail` how many blocks there are. Gives its address.
    Widen(Factor, u8),
    /// `detail` is an index into the ranges. Gives the lanes that are refused, and the unwritten bits as data.
    Guard,
    /// `detail` is the instruction's address.
    Suspect,
    LogFull,
}

/// Added to an atomic helper's `detail` if it may add to [`Context::held`] instead.
pub const MAY_HOLD: u32 = 1 << 8;
/// Added to that, if all the held sums of the kernel add integers of one size.
pub const ONLY_INTEGERS: u32 = 1 << 9;

#[rustfmt::skip]
pub const ATOMICS: [Atomic; 25] = {
    use Atomic::*;
    [Swap, CompareSwap, Add, Sub, SubClamp, SubIfEnough, SMin, SMax, UMin, UMax, And, Or, Xor, Increment, Decrement,
     FAdd, FMin, FMax, FMinSignalling, FMaxSignalling, AddHalves, AddBfloats, FAddFlushing { inputs: true, outputs: false },
     FAddFlushing { inputs: false, outputs: true }, FAddFlushing { inputs: true, outputs: true }]
};

impl Helper {
    pub fn all() -> impl Iterator<Item = Self> {
        use Addressing::*;
        let accesses = [Global, Limited, Indexed, Shared, Private, Flat].into_iter().flat_map(|addressing| {
            let plain =
                [1, 2, 3, 4, 8, 12, 16].map(|bytes| [Self::Load(addressing, bytes), Self::Store(addressing, bytes)]);
            plain.into_iter().flatten().chain([4, 8].map(|bytes| Self::Atomic(addressing, bytes)))
        });
        let sums = [Self::AddBatch, Self::ReleaseSums];
        let others = [
            Self::Permute,
            Self::Scatter,
            Self::Parcel,
            Self::Unparcel,
            Self::Clock,
            Self::Guard,
            Self::Suspect,
            Self::LogFull,
        ];
        let moves = [4, 8].into_iter().flat_map(|bytes| [Self::FillAccumulator(bytes), Self::ReadAccumulator(bytes)]);
        let widenings = [2, 4]
            .into_iter()
            .flat_map(|words| [Factor::Half, Factor::Bfloat].map(|factor| Self::Widen(factor, words)));
        accesses.chain(Number::ALL.map(Self::Matrix)).chain(moves).chain(widenings).chain(sums).chain(others)
    }

    pub fn symbol(self) -> String {
        format!("anygpu_{self:?}").replace(['(', ')'], ".").replace(", ", ".")
    }
}

//! Runs wave IR at once, with no compiler. One dispatch serves all the lanes of a wave.
//!
//! ```text
//! wave IR ─ prepare ─> a routine: steps, with a slot for each value ─ run ─> until the wave pauses
//! ```
//!
//! Memory, atomics and matrices go through the helpers that compiled code calls, so both tiers share their meaning.

mod across_lanes;
mod checks;
mod handover;
mod lanewise;
mod placement;
mod prepare;
mod slots;

use std::sync::atomic::{AtomicU32, Ordering, fence};

use anygpu_translate::Stop;
use anygpu_translate::abi::{Context, MatrixPlan};
use anygpu_translate::ir::{Site, Suspicion};

use super::helpers;
use across_lanes::mask_bits;
pub use slots::Chunk;
use slots::{Areas, Operands, Operation, Slot};

/// About how long a step takes, which is the unit of [`Tally`].
pub const STEP_NANOS: u64 = 4;
/// In steps, like the rest.
const HELPER_COST: u32 = 10;
const MATRIX_COST: u32 = 200;
/// What a wave may spend in one turn before it yields, and what a sign of waiting takes from that.
const TURN_PATIENCE: u32 = 1 << 16;
const SLEEP_PATIENCE: u32 = TURN_PATIENCE / 256;
const POLL_PATIENCE: u32 = TURN_PATIENCE / 64;

pub struct Routine {
    steps: Box<[Step]>,
    constants: Box<[Chunk]>,
    wave_size: u32,
    /// The first step of each block and, if there are several, the slot of each value.
    block_starts: Box<[u32]>,
    slots: Box<[Option<Slot>]>,
    /// What it needs of the wave's frame, and of its register file.
    pub frame_chunks: usize,
    pub register_chunks: usize,
    pub stops: Vec<Stop>,
}

enum Step {
    Compute(Operation, Operands),
    /// With `once`, only lane 0 takes part, if any lane does. The result is a uniform 64-bit value.
    Call {
        helper: helpers::Function,
        mask: Slot,
        once: bool,
        detail: u32,
        result: Option<Slot>,
    },
    Matrix(helpers::Function, Box<MatrixPlan>),
    /// These two find their addresses in the context. `range` is an index into those that the checker has vouched for.
    Guard {
        site: Site,
        range: u32,
        mask: Slot,
        refused: Slot,
    },
    Touch {
        site: Site,
        mask: Slot,
        changes: Slot,
    },
    Suspect {
        suspicion: Suspicion,
        origin: u32,
        mask: Slot,
    },
    Fence(Ordering),
    /// The wave looks at something that another workgroup may change, or at the clock.
    Poll,
    Barrier,
    Sleep,
    SleepWhile {
        address: Slot,
        value: Slot,
    },
    StopIf(Slot, u32),
    Jump(u32),
    /// Jumps if the uniform word has that value.
    JumpIf {
        word: Slot,
        value: u32,
        to: u32,
    },
    End,
    Leave,
}

/// Why a routine has returned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pause {
    Ended,
    /// The wave's registers say where it goes on.
    Left,
    AtBarrier,
    /// At the head of a loop, as the [`Tally`] asked.
    AtLoop,
    Yielded,
    Sleeping,
    /// With an index into the routine's stops.
    Stopped(u32),
}

/// What a wave has done in its turn so far.
#[derive(Default)]
pub struct Tally {
    pub steps: u32,
    /// What its signs of waiting have taken from its patience.
    waiting: u32,
    pub has_polled: bool,
    /// Whether a routine should return at each turn of a loop within it.
    pub stops_at_loops: bool,
}

impl Tally {
    pub fn is_exhausted(&self) -> bool {
        self.steps + self.waiting >= TURN_PATIENCE
    }

    /// Compiled code does not count its steps, so a cycle that passes through it must spend something else.
    pub fn note_compiled_code(&mut self, may_poll: bool) {
        self.has_polled |= may_poll;
        self.waiting += SLEEP_PATIENCE;
    }
}

/// One wave's own memory.
pub struct WaveMemory<'a> {
    pub frame: &'a mut [Chunk],
    pub registers: &'a mut [Chunk],
}

impl Routine {
    /// Runs from `step`, and leaves it at the one to go on from.
    ///
    /// # Safety
    /// The context is that of a running workgroup, and names the wave. Guest addresses are trusted, so faults are being
    /// caught. The CPU has the instructions that [`super::host_cpu`] asks for.
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2"))]
    pub unsafe fn run(&self, step: &mut u32, context: &mut Context, memory: WaveMemory, tally: &mut Tally) -> Pause {
        assert!(memory.frame.len() >= self.frame_chunks && memory.registers.len() >= self.register_chunks);
        let context = &raw mut *context;
        let chunks = self.wave_size as usize / slots::LANES;
        let areas = Areas::new(memory, &self.constants, context);
        let (mut next, mut steps) = (*step as usize, 0);
        // SAFETY: `prepare` keeps every slot within the lengths just checked. The rest is the caller's promise.
        let pause = unsafe {
            loop {
                while let Step::Compute(operation, operands) = &self.steps[next] {
                    operation(operands, &areas);
                    (next, steps) = (next + 1, steps + 1);
                }
                let bits = |mask: Slot| mask_bits(&areas, mask, chunks);
                let here = next;
                next += 1;
                match self.steps[here] {
                    Step::Compute(..) => unreachable!("the loop above has passed these"),
                    Step::Call { helper, mask, once, detail, result } => {
                        let lanes = if once { u64::from(bits(mask) != 0) } else { bits(mask) };
                        let answer = helper(&mut *context, lanes, detail);
                        if let Some(result) = result {
                            areas.write(result, 0, [answer; slots::LANES]);
                        }
                        steps += HELPER_COST;
                    }
                    Step::Matrix(helper, ref plan) => {
                        (*context).matrix_areas[0] = &raw mut (*context).matrix as u64;
                        helper(&mut *context, &raw const **plan as u64, 0);
                        steps += MATRIX_COST;
                    }
                    Step::Guard { site, range, mask, refused } => {
                        let lanes = bits(mask);
                        areas.write(refused, 0, [checks::guard(&mut *context, site, range, lanes); slots::LANES]);
                        steps += HELPER_COST;
                    }
                    Step::Touch { site, mask, changes } => {
                        let lanes = [bits(mask), bits(changes)];
                        checks::touch(&mut *context, site, lanes);
                    }
                    Step::Suspect { suspicion, origin, mask } => {
                        let lanes = bits(mask);
                        checks::suspect(&mut *context, suspicion, origin, lanes);
                    }
                    Step::Fence(ordering) => fence(ordering),
                    Step::Poll => {
                        tally.has_polled = true;
                        tally.waiting = TURN_PATIENCE.min(tally.waiting + POLL_PATIENCE);
                    }
                    Step::Barrier => break Pause::AtBarrier,
                    Step::Sleep => {
                        tally.waiting += SLEEP_PATIENCE;
                        if tally.is_exhausted() {
                            break Pause::Sleeping;
                        }
                    }
                    Step::SleepWhile { address, value } => {
                        let word = AtomicU32::from_ptr(areas.lane::<u64>(address, 0) as *mut u32);
                        if word.load(Ordering::Acquire) == areas.lane::<u32>(value, 0) {
                            next = here;
                            break Pause::Sleeping;
                        }
                    }
                    Step::StopIf(condition, stop) if bits(condition) != 0 => break Pause::Stopped(stop),
                    Step::StopIf(..) => {}
                    Step::JumpIf { word, value, to } if areas.lane::<u32>(word, 0) == value => next = to as usize,
                    Step::JumpIf { .. } => {}
                    Step::Jump(to) => {
                        next = to as usize;
                        tally.steps += std::mem::take(&mut steps) + 1;
                        if next <= here && tally.stops_at_loops {
                            break Pause::AtLoop;
                        }
                        if next <= here && tally.is_exhausted() {
                            break Pause::Yielded;
                        }
                    }
                    Step::End => break Pause::Ended,
                    Step::Leave => break Pause::Left,
                }
            }
        };
        *step = next as u32;
        tally.steps += steps + 1;
        pause
    }
}

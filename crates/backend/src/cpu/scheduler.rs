//! Takes turns among a workgroup's waves, in whichever tier each is.
//!
//! In a round, each wave that can run has one turn. When a round ends, those at the barrier are released, unless some
//! have yielded: then the workgroup pauses, so that whatever they may be waiting for can run. A wave that has ended
//! holds up no barrier.
//!
//! Hardware promises no order among waves between two barriers. Our rule is that they go by number, except that after a
//! barrier wave 0 goes last. Programs give thread 0 the slow chores, such as fetching the next piece of work, so on a
//! card the other waves are seldom behind it. A program that counts on any order has a race, which `--check` names.

use std::sync::Arc;

use anygpu_check::Inspector;
use anygpu_translate::abi::{Context, MOST_WAVES, Turns};

use super::line::Line;
use super::sampling;
use super::tiers::{CompiledId, EntryId, Kernel};
use super::wave::{Halt, Meter, Wave};

/// A loop that polls may hold a barrier, and then no single turn is long.
const ROUNDS_BEFORE_A_PAUSE: u64 = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Finished,
    /// It paused only so that the worker can look up.
    Busy,
    /// It may be waiting for something.
    Polling,
    /// It said that it waits.
    Sleeping,
}

/// Code that runs every wave from start to end, so that one call serves them all.
#[derive(Clone, Copy)]
struct SoleCode {
    id: CompiledId,
    turns: Turns,
    may_poll: bool,
}

#[derive(Default)]
pub struct Scheduler {
    /// The next round, as [`Turns`] takes it.
    order: u64,
    /// With this, `waves` is not used. It is kept from one workgroup of a launch to the next.
    sole_code: Option<SoleCode>,
    /// Only its capacity counts: the code writes each value before it reads it.
    frames: Vec<Line>,
    waves: Vec<Wave>,
}

impl Scheduler {
    /// Comes between two launches.
    pub fn reset(&mut self) {
        self.sole_code = None;
    }

    /// `compiled` is the code that the launch's entry has now.
    #[inline]
    pub fn start(
        &mut self,
        context: &mut Context,
        kernel: &Kernel,
        entry: EntryId,
        compiled: Option<CompiledId>,
        waves: usize,
    ) {
        self.order = (1 << waves) - 1;
        (context.arrived, context.yielded, context.left, context.sleeping) = (0, 0, 0, 0);
        context.resume = [0; MOST_WAVES];
        if self.sole_code.is_none_or(|code| Some(code.id) != compiled) {
            self.choose_code(kernel, entry, compiled, waves);
        }
    }

    #[inline(never)]
    fn choose_code(&mut self, kernel: &Kernel, entry: EntryId, compiled: Option<CompiledId>, waves: usize) {
        let sole = compiled.map(|id| (id, &kernel[id])).filter(|(_, code)| code.needs.is_whole_kernel);
        self.sole_code = sole.map(|(id, code)| SoleCode { id, turns: code.turns(), may_poll: code.needs.may_poll });
        match sole {
            // A later workgroup has more waves than a partial one.
            Some((_, code)) => {
                sampling::note_tier(sampling::Tier::Compiled);
                let lines = MOST_WAVES * code.needs.frame_bytes / size_of::<Line>();
                self.frames.reserve(lines);
            }
            None => {
                self.waves.resize_with(waves.max(self.waves.len()), Wave::default);
                for wave in self.waves[..waves].iter_mut() {
                    wave.start(entry, compiled);
                }
            }
        }
    }

    /// Runs the workgroup until it finishes or pauses.
    ///
    /// # Safety
    /// It was started with this context and kernel, and faults are being caught.
    #[inline(always)]
    pub unsafe fn run(
        &mut self,
        context: &mut Context,
        kernel: &Arc<Kernel>,
        meter: &mut Meter,
    ) -> Result<Outcome, Box<Halt>> {
        let sole_code = self.sole_code;
        let mut may_poll = sole_code.is_some_and(|code| code.may_poll);
        let may_pause = may_poll || sole_code.is_none();
        for round in 1.. {
            // SAFETY: the caller's promise, and `start` made room for the frames.
            unsafe {
                match sole_code {
                    Some(code) => match (code.turns)(context, self.frames.as_mut_ptr().cast(), self.order) {
                        0 => {}
                        stop => return Err(kernel[code.id].halt(stop)),
                    },
                    None => may_poll |= self.one_by_one(context, kernel, meter)?,
                }
            }
            if context.yielded != 0 {
                self.order = std::mem::take(&mut context.yielded).into();
                break;
            }
            if context.checking.inspector != 0 {
                // SAFETY: a checked workgroup owns its inspector, and no helper has it now.
                unsafe { &mut *(context.checking.inspector as *mut Inspector) }.synchronise(context);
            }
            let released = u64::from(std::mem::take(&mut context.arrived));
            if released == 0 {
                return Ok(Outcome::Finished);
            }
            self.order = released & !1 | (released & 1) << MOST_WAVES;
            if may_pause && round == ROUNDS_BEFORE_A_PAUSE {
                break;
            }
        }
        Ok(match std::mem::take(&mut context.sleeping) {
            0 if may_poll => Outcome::Polling,
            0 => Outcome::Busy,
            _ => Outcome::Sleeping,
        })
    }

    /// Says whether any wave may be waiting for another workgroup.
    #[inline(never)]
    unsafe fn one_by_one(
        &mut self,
        context: &mut Context,
        kernel: &Arc<Kernel>,
        meter: &mut Meter,
    ) -> Result<bool, Box<Halt>> {
        let (mut order, mut may_poll) = (self.order, false);
        while order != 0 {
            let number = order.trailing_zeros() as usize % MOST_WAVES;
            // SAFETY: the promise of `run`'s caller.
            may_poll |= unsafe { self.waves[number].turn(number, context, kernel, meter) }?;
            order &= order - 1;
        }
        Ok(may_poll)
    }
}

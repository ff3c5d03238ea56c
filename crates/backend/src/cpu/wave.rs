//! One wave, as it goes from entry to entry and from tier to tier.

use std::sync::Arc;

use anygpu_translate::abi::{self, Context, register_file};
use anygpu_translate::ir::Register;
use anygpu_translate::{Mode, Position, Start, Stop};

use super::interpreter::{Chunk, Pause, Routine, STEP_NANOS, Tally, WaveMemory};
use super::line::Line;
use super::tiers::{Compiled, CompiledId, Entry, EntryId, Kernel};
use super::{faults, sampling};
use crate::Error;

/// A worker keeps interpreted time to itself up to this much, so that workers seldom meet at an account.
const MOST_UNCHARGED_NANOS: u64 = 200_000;

/// Why a launch cannot go on.
pub enum Halt {
    Stopped(Stop),
    Failed(Error),
}

impl Compiled {
    /// What it means that its [`abi::Turns`] gave this, and not 0.
    #[cold]
    pub fn halt(&self, result: u32) -> Box<Halt> {
        Halt::Stopped(self.stops[(result - abi::STOPPED) as usize].clone()).into()
    }
}

/// An entry that interpreted time is charged to, with the compiled code that it had when that time began.
#[derive(Clone, Copy, Default, PartialEq)]
struct Debtor {
    entry: EntryId,
    seen: Option<CompiledId>,
}

/// A worker's interpreted time that is yet to be charged.
#[derive(Default)]
pub struct Meter {
    debtor: Debtor,
    nanos: u64,
}

impl Meter {
    fn add(&mut self, kernel: &Arc<Kernel>, debtor: Debtor, steps: u32) {
        if debtor != self.debtor {
            self.flush(kernel);
            self.debtor = debtor;
        }
        self.nanos += u64::from(steps) * STEP_NANOS;
        if self.nanos >= MOST_UNCHARGED_NANOS {
            self.flush(kernel);
        }
    }

    pub fn flush(&mut self, kernel: &Arc<Kernel>) {
        if self.nanos > 0 {
            kernel.charge_interpreted(self.debtor.entry, self.debtor.seen, std::mem::take(&mut self.nanos));
        }
    }
}

#[derive(Clone, Copy, Default)]
enum Tier {
    /// It is just coming to its entry.
    #[default]
    Undecided,
    Interpreted,
    Compiled(CompiledId),
}

/// Where a wave goes after some code. Every loop goes backwards somewhere, or passes through compiled code.
enum Next {
    TurnIsOver,
    Forwards,
    Backwards,
}

#[derive(Default)]
pub struct Wave {
    entry: EntryId,
    tier: Tier,
    /// Where it goes on in its entry's routine.
    step: u32,
    /// Where compiling would have spared this wave the interpreter.
    debtor: Debtor,
    /// Whether its first debtor was compiled after the wave had passed it. The heads of its loops then take over.
    is_too_late: bool,
    /// Only as many as have been needed. The rest are 0.
    registers: Vec<Chunk>,
    interpreted_frame: Vec<Chunk>,
    compiled_frame: Vec<Line>,
}

fn grow<T: Clone + Default>(memory: &mut Vec<T>, length: usize) {
    if memory.len() < length {
        memory.resize(length, T::default());
    }
}

impl Wave {
    /// The entry is ready, and `compiled` is no whole kernel. One that comes later needs all the waves, and so serves
    /// only later workgroups.
    pub fn start(&mut self, entry: EntryId, compiled: Option<CompiledId>) {
        self.entry = entry;
        self.tier = compiled.map_or(Tier::Interpreted, Tier::Compiled);
        self.step = 0;
        self.debtor = Debtor { entry, seen: None };
        self.is_too_late = false;
        self.registers.clear();
    }

    /// Runs it until it ends, waits at a barrier or yields, and marks which in the context as compiled code does.
    /// Says whether it may be waiting for another workgroup.
    ///
    /// # Safety
    /// The context is that of a workgroup of this kernel, and faults are being caught.
    pub unsafe fn turn(
        &mut self,
        number: usize,
        context: &mut Context,
        kernel: &Arc<Kernel>,
        meter: &mut Meter,
    ) -> Result<bool, Box<Halt>> {
        context.wave = number as u32;
        let mut tally = Tally::default();
        loop {
            let entry = &kernel[self.entry];
            if let Tier::Undecided = self.tier {
                self.choose_tier(entry, context, kernel)?;
            }
            // SAFETY: the caller's promise.
            let next = unsafe {
                match self.tier {
                    Tier::Compiled(code) => {
                        meter.add(kernel, self.debtor, std::mem::take(&mut tally.steps));
                        self.run_compiled(entry, code, context, kernel, &mut tally)?
                    }
                    _ => self.interpret(entry, context, kernel, &mut tally)?,
                }
            };
            match next {
                Next::TurnIsOver => break,
                Next::Backwards if tally.is_exhausted() => {
                    context.yielded |= 1 << number;
                    break;
                }
                Next::Forwards | Next::Backwards => {}
            }
        }
        meter.add(kernel, self.debtor, tally.steps);
        Ok(tally.has_polled)
    }

    /// # Safety
    /// As for [`Self::turn`].
    unsafe fn run_compiled(
        &mut self,
        entry: &Entry,
        id: CompiledId,
        context: &mut Context,
        kernel: &Kernel,
        tally: &mut Tally,
    ) -> Result<Next, Box<Halt>> {
        sampling::note_tier(sampling::Tier::Compiled);
        let code = &kernel[id];
        let number = context.wave as usize;
        grow(&mut self.registers, code.needs.register_chunks);
        grow(&mut self.compiled_frame, code.needs.frame_bytes / size_of::<Line>());
        context.registers[number] = self.registers.as_mut_ptr() as u64;
        // The code finds a wave's frame by its number.
        let frames = self.compiled_frame.as_mut_ptr().cast::<u8>().wrapping_sub(number * code.needs.frame_bytes);
        // SAFETY: the caller's promise, and the wave has room for what the code uses.
        let result = unsafe { code.turns()(context, frames, 1 << number) };
        if result != 0 {
            return Err(code.halt(result));
        }
        tally.note_compiled_code(code.needs.may_poll);
        if std::mem::take(&mut context.left) == 0 {
            return Ok(Next::TurnIsOver);
        }
        let left = Debtor { entry: self.entry, seen: Some(id) };
        let was_left_out = code.left_out.contains(&self.go_on(entry, kernel)?.address);
        self.debtor = if was_left_out { left } else { Debtor { entry: self.entry, seen: None } };
        self.is_too_late = false;
        Ok(Next::Backwards)
    }

    /// # Safety
    /// As for [`Self::turn`].
    #[inline]
    unsafe fn interpret(
        &mut self,
        entry: &Entry,
        context: &mut Context,
        kernel: &Kernel,
        tally: &mut Tally,
    ) -> Result<Next, Box<Halt>> {
        sampling::note_tier(sampling::Tier::Interpreted);
        let routine = entry.routine().expect("the tier was chosen for having one");
        grow(&mut self.registers, routine.register_chunks);
        grow(&mut self.interpreted_frame, routine.frame_chunks);
        // Only a checked routine has loops within it.
        tally.stops_at_loops = matches!(entry.start, Start::Launch(_)) && entry.compiled().is_some();
        let memory = WaveMemory { frame: &mut self.interpreted_frame, registers: &mut self.registers };
        // SAFETY: the caller's promise. A kernel is made only where the CPU has what it takes.
        let pause = unsafe { routine.run(&mut self.step, context, memory, tally) };
        let bit = 1 << context.wave;
        match pause {
            Pause::Left => return self.leave_routine(entry, kernel),
            Pause::AtLoop => return self.try_to_go_midway(entry, routine, context, kernel).map(|()| Next::Backwards),
            Pause::Stopped(stop) => return Err(Halt::Stopped(routine.stops[stop as usize].clone()).into()),
            Pause::Ended => {}
            Pause::AtBarrier => context.arrived |= bit,
            Pause::Yielded => context.yielded |= bit,
            Pause::Sleeping => {
                context.yielded |= bit;
                context.sleeping |= bit;
            }
        }
        Ok(Next::TurnIsOver)
    }

    fn choose_tier(&mut self, entry: &Entry, context: &mut Context, kernel: &Arc<Kernel>) -> Result<(), Box<Halt>> {
        if entry.routine().is_none() && entry.compiled().is_none() {
            faults::uncaught(|| kernel.make_ready(self.entry)).map_err(Halt::Failed)?;
        }
        self.tier = entry.compiled().map_or(Tier::Interpreted, Tier::Compiled);
        self.step = 0;
        context.resume[context.wave as usize] = 0;
        Ok(())
    }

    fn leave_routine(&mut self, from: &Entry, kernel: &Kernel) -> Result<Next, Box<Halt>> {
        let position = self.go_on(from, kernel)?;
        if !matches!(from.start, Start::Resume(start) if position.address <= start.address) {
            return Ok(Next::Forwards);
        }
        self.is_too_late |= kernel[self.debtor.entry].compiled() != self.debtor.seen;
        if self.is_too_late {
            self.debtor = Debtor { entry: self.entry, seen: None };
        }
        Ok(Next::Backwards)
    }

    /// At the head of a loop within a routine, moves to the compiled code for that, if there is any yet.
    fn try_to_go_midway(
        &mut self,
        from: &Entry,
        routine: &Routine,
        context: &mut Context,
        kernel: &Kernel,
    ) -> Result<(), Box<Halt>> {
        let midway = successor(kernel, from, Start::Midway(from.start.block(), routine.block_at(self.step)))?;
        self.debtor = Debtor { entry: midway, seen: None };
        if let Some(code) = kernel[midway].compiled() {
            let needs = &kernel[code].needs;
            grow(&mut self.registers, needs.register_chunks);
            let memory = WaveMemory { frame: &mut self.interpreted_frame, registers: &mut self.registers };
            routine.hand_over(&needs.handovers, memory);
            (self.entry, self.tier) = (midway, Tier::Compiled(code));
            context.resume[context.wave as usize] = 0;
        }
        Ok(())
    }

    /// Moves to the entry that the registers name.
    #[inline]
    fn go_on(&mut self, from: &Entry, kernel: &Kernel) -> Result<Position, Box<Halt>> {
        // Scalar registers lie alike in waves of either size.
        let read = |register| self.registers[register_file::chunks(register, 32).start].0[0];
        let mode = Mode { bits: read(Register::MODE), indexed: read(Register::INDEXED_OPERANDS) as u8 };
        let position = Position { address: read(Register::ADDRESS), mode };
        self.entry = successor(kernel, from, Start::Resume(position))?;
        self.tier = Tier::Undecided;
        Ok(position)
    }
}

#[inline]
fn successor(kernel: &Kernel, from: &Entry, start: Start) -> Result<EntryId, Box<Halt>> {
    match kernel.known_successor(from, start) {
        Some(known) => Ok(known),
        None => Ok(faults::uncaught(|| kernel.successor(from, start)).map_err(Halt::Failed)?),
    }
}

//! A queue's thread. It does one packet at a time, as if each had its barrier bit and the widest fences.

use std::fmt::Display;
use std::mem::transmute;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anygpu_runtime::direct::{Dispatch, Engine, Failure, Packet};
use anygpu_runtime::{Device, Protection, diagnostics};

use super::ring::Words;
use super::{MOST_PRIVATE_BYTES, Queue};
use crate::agent::Agent;
use crate::call::{self, Handle};
use crate::memory::pointer;
use crate::signal::wait::Condition;
use crate::signal::{ANY_CHANGE, Bell, Party, Signal};
use crate::status::{Result, Status};
use crate::types::*;
use crate::{clock, executable, failure};

/// Why a queue does no more.
enum End {
    Stopped,
    /// The queue's callback hears of it.
    Error(Status),
    /// The system's handlers hear of it, with the address if that is known.
    MemoryFault(Option<u64>),
}

type Step<T = ()> = std::result::Result<T, End>;

fn bad_packet(status: Status, why: impl Display) -> End {
    diagnostics::say(format_args!("a packet {why}"));
    End::Error(status)
}

struct Reader<'a> {
    queue: &'a Queue,
    device: &'static Device,
    engine: &'a mut Engine,
}

/// Reads packets until the queue is stopped or one fails. An error is for the queue's callback.
pub fn serve(queue: &Queue, device: &'static Device, engine: &mut Engine) -> Result {
    let mut reader = Reader { queue, device, engine };
    let end = (0..).try_for_each(|index| reader.step(index));
    reader.engine.announcement = None;
    *queue.announcements.lock() = None;
    match end {
        // What a stopped queue still ran may have lost its memory since.
        _ if queue.is_stopped.load(SeqCst) => Ok(()),
        Ok(()) | Err(End::Stopped) => Ok(()),
        Err(End::Error(status)) => Err(status),
        Err(End::MemoryFault(address)) => {
            failure::memory_fault(Agent::Gpu(device), address);
            Ok(())
        }
    }
}

/// A packet leaves a signal out by a null handle.
fn signal(signal: hsa_signal_t) -> Step<Option<Arc<Signal>>> {
    let handle = Handle(signal.handle);
    let found = (handle != Handle::NULL).then(|| Signal::get(handle)).transpose();
    found.map_err(|status| bad_packet(status, format_args!("names {handle:?}, which is no signal")))
}

impl Reader<'_> {
    fn step(&mut self, index: u64) -> Step {
        let Queue { ring, doorbell, .. } = self.queue;
        let words = self.wait(&doorbell.bell, || doorbell.announces(index).then(|| ring.take(index))?)?;
        self.engine.announcement = self.queue.take_announcement(index);
        // Every kind of packet ends with its completion signal.
        let completion = signal(hsa_signal_t { handle: words[7] })?;
        let start = clock::ticks();
        let [kind, _, vendor_kind, ..] = words[0].to_le_bytes().map(u32::from);
        match kind {
            HSA_PACKET_TYPE_KERNEL_DISPATCH => self.dispatch(words, index)?,
            HSA_PACKET_TYPE_BARRIER_AND => self.wait_for_all(words)?,
            HSA_PACKET_TYPE_BARRIER_OR => self.wait_for_any(words)?,
            HSA_PACKET_TYPE_VENDOR_SPECIFIC if vendor_kind == HSA_AMD_PACKET_TYPE_BARRIER_VALUE => {
                self.wait_for_value(words)?;
            }
            HSA_PACKET_TYPE_VENDOR_SPECIFIC => {
                call::refusal(format_args!("AMD's packet of format {vendor_kind}"));
                return Err(End::Error(Status::INVALID_PACKET_FORMAT));
            }
            _ => {
                return Err(bad_packet(
                    Status::INVALID_PACKET_FORMAT,
                    format_args!("has type {kind}, which no GPU takes"),
                ));
            }
        }
        self.engine.announcement = None;
        if let Some(completion) = completion {
            completion.complete(self.engine, start);
        }
        Ok(())
    }

    fn wait<T>(&self, bell: &Bell, mut look: impl FnMut() -> Option<T>) -> Step<T> {
        let look = || if self.queue.is_stopped.load(SeqCst) { Some(None) } else { look().map(Some) };
        bell.wait_until(Duration::MAX, look).flatten().ok_or(End::Stopped)
    }

    fn look_at(&self, signal: &Signal, condition: Condition) -> Option<i64> {
        condition.met_by(signal, Party::Engine(self.engine))
    }

    fn wait_for_all(&self, words: Words) -> Step {
        for dependency in dependencies(words)? {
            self.wait(&dependency.bell, || self.look_at(&dependency, Condition::IS_ZERO))?;
        }
        Ok(())
    }

    fn wait_for_any(&self, words: Words) -> Step {
        let dependencies = dependencies(words)?;
        self.wait(&ANY_CHANGE, || dependencies.iter().find_map(|one| self.look_at(one, Condition::IS_ZERO))).map(drop)
    }

    fn wait_for_value(&self, words: Words) -> Step {
        // SAFETY: any bits are a valid packet.
        let packet = unsafe { transmute::<Words, hsa_amd_barrier_value_packet_t>(words) };
        let Some(awaited) = signal(packet.signal)? else { return Ok(()) };
        let condition = Condition::new(packet.cond, packet.value);
        let mut condition =
            condition.map_err(|_| bad_packet(Status::INVALID_PACKET_FORMAT, "has an unknown condition"))?;
        condition.mask = packet.mask;
        self.wait(&awaited.bell, || self.look_at(&awaited, condition)).map(drop)
    }

    fn dispatch(&mut self, words: Words, packet_index: u64) -> Step {
        // SAFETY: any bits are a valid packet, and its pointer is not followed here.
        let packet = unsafe { transmute::<Words, hsa_kernel_dispatch_packet_t>(words) };
        let grid = [packet.grid_size_x, packet.grid_size_y, packet.grid_size_z];
        let block = [packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z].map(u32::from);
        let dimensions = words[0] >> 16 & 3;
        if dimensions == 0 {
            return Err(bad_packet(Status::INCOMPATIBLE_ARGUMENTS, "has a grid of no dimensions"));
        }
        let threads: u64 = block.map(u64::from).iter().product();
        if !(1..=Device::MAX_BLOCK_THREADS.into()).contains(&threads) {
            return Err(bad_packet(Status::INVALID_ARGUMENT, format_args!("has workgroups of {threads} threads")));
        }
        let Some((code, index)) = executable::kernel_at(packet.kernel_object, self.device) else {
            let why = format_args!(
                "names {:#x}, which is no kernel of this agent's frozen executables",
                packet.kernel_object
            );
            return Err(bad_packet(Status::INVALID_CODE_OBJECT, why));
        };
        let kernel = &code.loaded.code.kernels()[index];
        // A card gives a kernel just what the packet says, and with too little its results are wrong.
        let beyond = |segment: &str, asked: u32, least: u32, most: u32| {
            if (least..=most).contains(&asked) {
                return Ok(asked - least);
            }
            let name = anygpu_binary::demangle(&kernel.name);
            let why =
                format_args!("gives {name} {asked} bytes of {segment} memory, where it takes from {least} to {most}");
            Err(bad_packet(Status::INVALID_ALLOCATION, why))
        };
        let most_shared_bytes = self.device.profile.shared_memory_bytes;
        let dynamic_shared_bytes = beyond("group", packet.group_segment_size, kernel.shared_bytes, most_shared_bytes)?;
        beyond("private", packet.private_segment_size, kernel.private_bytes, MOST_PRIVATE_BYTES)?;
        if grid.contains(&0) {
            return Ok(());
        }
        let arguments = packet.kernarg_address as u64;
        // A kernel that has only hidden arguments may never read them.
        if kernel.arguments.iter().any(|argument| !argument.is_hidden()) {
            let reached = pointer::require_reach(
                self.device,
                "a kernel's arguments",
                arguments..arguments.saturating_add(1),
                Protection::Read,
            );
            reached.map_err(|address| End::MemoryFault(Some(address)))?;
        }
        // SAFETY: both are 64 plain bytes.
        let bytes = unsafe { transmute::<Words, [u8; 64]>(words) };
        let dispatch = Dispatch {
            loaded: &code.loaded,
            kernel: index,
            grid,
            block,
            dynamic_shared_bytes,
            stack_bytes: packet.private_segment_size,
            cooperative: self.queue.ring.is_cooperative(),
            packet: Packet { bytes, queue: self.queue.ring.public_bytes(), index: packet_index },
        };
        self.engine.launch(self.device, dispatch).map_err(|failure| match failure {
            Failure::IllegalAddress(_) => End::MemoryFault(None),
            Failure::Trap(_) => End::Error(Status::EXCEPTION),
            Failure::Unsupported(_) => End::Error(Status::ILLEGAL_INSTRUCTION),
            Failure::OutOfMemory(_) => End::Error(Status::OUT_OF_RESOURCES),
            _ => End::Error(Status::ERROR),
        })
    }
}

fn dependencies(words: Words) -> Step<Vec<Arc<Signal>>> {
    // SAFETY: any bits are a valid packet, and both kinds of barrier have this layout.
    let packet = unsafe { transmute::<Words, hsa_barrier_and_packet_t>(words) };
    packet.dep_signal.into_iter().filter_map(|dependency| signal(dependency).transpose()).collect()
}

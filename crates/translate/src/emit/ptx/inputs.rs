//! What a wave learns from its launch.

use std::mem::offset_of;
use std::ops::Range;

use anygpu_binary::Kernel;

use super::abi::{self, Parameters};
use super::{ADDRESS, Emitter, WORD};
use crate::dispatch_layout::{PACKET_BYTES, PACKET_KERNARG};
use crate::emit::writer::{Type, Val};
use crate::ir::{Function, Input, Inst, Op, Space, Value, Width};

/// The place of a load in the parameters, if it reads a fixed part of the dispatch packet or the arguments.
fn place_in_parameters(function: &Function, kernel: &Kernel, load: &Inst) -> Option<(&'static str, Range<u64>)> {
    let (address, bytes) = match load.op {
        Op::LoadConstant => (load.args[0], 4),
        Op::Load(access) if matches!(access.space, Space::Global | Space::Flat) && !access.has_room => {
            (load.args[1], access.bytes)
        }
        _ => return None,
    };
    let (base, offset) = function.split_constant(address);
    let read = offset..offset.checked_add(bytes.into())?;
    let (name, size, leads_to_memory) = match function[base].op {
        Op::Input(Input::DispatchPacket) => ("%packet", PACKET_BYTES as u32, read.contains(&PACKET_KERNARG)),
        Op::Input(Input::Kernarg) => {
            let mut queues = kernel.arguments.iter().filter(|argument| argument.kind == "hidden_queue_ptr");
            ("%arguments", abi::argument_bytes(kernel), queues.any(|queue| read.contains(&queue.offset.into())))
        }
        _ => return None,
    };
    (read.end <= size.into() && !leads_to_memory).then_some((name, read))
}

/// Whether the address of the arguments, the dispatch packet or the queue serves more than such loads.
pub fn needs_dispatch_in_memory(function: &Function, kernel: &Kernel) -> bool {
    let effects = function.blocks.iter().flat_map(|block| &block.insts).filter(|&&at| function[at].op.has_effect());
    let roots = effects.copied().chain(function.blocks.iter().filter_map(|block| block.exit.operand()));
    let used = function.reach(roots.collect(), |inst| place_in_parameters(function, kernel, inst).is_none());
    let is_dispatch = |op: &Op| matches!(op, Op::Input(Input::Kernarg | Input::DispatchPacket | Input::Queue));
    function.insts.iter().zip(used).any(|(inst, used)| used && is_dispatch(&inst.op))
}

impl Emitter<'_> {
    pub fn prologue(&mut self) {
        self.start_block("entry");
        self.w.declarations.insert("@anygpu_shared = external addrspace(3) global [0 x i8], align 16".to_owned());
        let (bytes, lanes) = (self.variant.private_bytes, self.halves().len());
        self.w.line(format_args!("%private = alloca [{lanes} x [{bytes} x i8]], align 16"));
        self.w.line("%local = addrspacecast ptr %private to ptr addrspace(5)");
        self.define_lane_and_shared();
        self.define_zero();
        let warp = self.special("tid.y");
        // The shuffle shows the driver's compiler that all of a warp's threads branch alike.
        let wave = self.shuffle(&warp, &WORD.constant(0));
        self.w.line(format_args!("%wave = and {wave}, 31"));
        if self.variant.block.is_some() {
            return self.w.line("br label %b0");
        }
        // A partial workgroup has fewer waves than the block has warps.
        let sizes = [0, 1, 2].map(|axis| self.group_size(axis));
        let threads = sizes.into_iter().reduce(|a, b| self.w.binary("mul", &a, &b)).expect("there are three");
        let first_thread = self.w.with_constant("mul", &wave, self.function.wave_size.into());
        let exists = self.w.compare("icmp ult", &first_thread, &threads);
        self.w.line(format_args!("br {exists}, label %b0, label %absent"));
        self.w.start_block("absent");
        self.w.line("ret void");
    }

    fn special(&mut self, register: &str) -> Val {
        self.w.call_for(&format!("llvm.nvvm.read.ptx.sreg.{register}"), WORD, &[])
    }

    pub fn parameter(&mut self, offset: usize, ty: Type) -> Val {
        self.read_parameter("%parameters", offset as u64, ty)
    }

    fn read_parameter(&mut self, name: &str, offset: u64, ty: Type) -> Val {
        let field = self.w.offset_by(&Type::POINTER.named(name), offset as i64);
        self.w.load(ty, &field, 1 << (offset | 8).trailing_zeros())
    }

    /// The words of a load that the parameters can serve.
    pub fn words_in_parameters(&mut self, load: Value) -> Option<Vec<Val>> {
        let (name, read) = place_in_parameters(self.function, self.kernel, &self.function[load])?;
        let ty = Type::int(8 * (read.end - read.start).min(4) as u32);
        let word = |offset| {
            let word = self.read_parameter(name, offset, ty);
            self.w.resize(&word, 32)
        };
        Some(read.step_by(4).map(word).collect())
    }

    pub fn group_id(&mut self, axis: usize) -> Val {
        let within = self.special(["ctaid.x", "ctaid.y", "ctaid.z"][axis]);
        if self.variant.is_whole_grid {
            return within;
        }
        let first = self.parameter(offset_of!(Parameters, first_group) + 4 * axis, WORD);
        self.w.binary("add", &first, &within)
    }

    fn group_size(&mut self, axis: usize) -> Val {
        let fields = [
            offset_of!(Parameters, last_group),
            offset_of!(Parameters, last_group_size),
            offset_of!(Parameters, group_size),
        ];
        let ([last, last_size, size], id) = (fields.map(|at| self.parameter(at + 4 * axis, WORD)), self.group_id(axis));
        let is_last = self.w.compare("icmp eq", &id, &last);
        self.w.select(&is_last, &last_size, &size)
    }

    pub fn lane(&mut self, half: usize) -> Val {
        let lane = WORD.named("%lane");
        if half == 0 { lane } else { self.w.with_constant("or", &lane, abi::WARP.into()) }
    }

    pub fn make_floating(&mut self, value: Value) -> Val {
        let (inst, ty) = (&self.function[value], Type::of(self.function[value].width));
        let field = match &inst.op {
            Op::Const(bits) => return ty.constant(*bits as i64),
            Op::WaveConstant(waves) => return self.pick(waves, "%wave", inst.width),
            Op::Input(Input::Wave) => return ty.named("%wave"),
            Op::Input(Input::PrivateBytes) => return ty.constant(self.variant.private_bytes.into()),
            Op::Input(Input::GroupId(axis)) => return self.group_id(usize::from(*axis)),
            Op::Input(Input::GroupSize(axis)) => return self.group_size(usize::from(*axis)),
            Op::Input(Input::CodeBase) => offset_of!(Parameters, code_base),
            Op::Input(Input::Kernarg) => offset_of!(Parameters, kernarg),
            Op::Input(Input::DispatchPacket) => offset_of!(Parameters, dispatch_packet),
            Op::Input(Input::Queue) => offset_of!(Parameters, queue),
            op => unreachable!("{op:?} belongs to a block"),
        };
        self.parameter(field, ADDRESS)
    }

    /// At 100 MHz, from the card's count of nanoseconds.
    pub fn clock(&mut self) -> Val {
        let words = self.assembly("{ .reg .b64 now; mov.u64 now, %globaltimer; mov.b64 {$0, $1}, now; }", 2, &[]);
        let words: Vec<_> = words.iter().map(|word| self.shuffle(word, &WORD.constant(0))).collect();
        let nanoseconds = self.join(&words, Width::B64);
        self.w.with_constant("udiv", &nanoseconds, 10)
    }
}

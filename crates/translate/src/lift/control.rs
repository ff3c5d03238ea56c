//! Scalar instructions that steer the wave: jumps, waits, barriers, traps and hardware registers.

use super::types::Ty;
use super::{Lifter, Result, operand, unsupported};
use crate::decode::{Instruction, Kind, Register, Symbol};
use crate::dispatch_layout::CYCLE_RATE;
use crate::family::Family;
use crate::flow::{DEBUG_TRAP, HardwareField};
use crate::ir::{Fence, Input, Op, PRIVATE_APERTURE, SHARED_APERTURE, StopKind, Value, Width};

/// Instructions that affect only timing, or whose effect the control-flow graph already has.
#[rustfmt::skip]
const WITHOUT_EFFECT: &[&str] = &[
    "nop", "delay_alu", "clause", "setprio", "wakeup", "inst_prefetch", "set_inst_prefetch_distance", "icache_inv",
    "incperflevel", "decperflevel", "ttracedata", "ttracedata_imm", "version", "wait_idle", "wait_alu", "wait_event",
    "waitcnt_depctr", "waitcnt_lgkmcnt", "waitcnt_expcnt", "wait_dscnt", "wait_kmcnt", "wait_expcnt", "wait_samplecnt",
    "wait_bvhcnt", "prefetch_data", "prefetch_inst", "prefetch_data_pc_rel", "prefetch_inst_pc_rel",
    "buffer_prefetch_data", "dcache_inv", "dcache_inv_vol", "dcache_wb", "dcache_wb_vol", "gl1_inv", "atc_probe",
    "atc_probe_buffer", "endpgm", "branch", "round_mode", "denorm_mode", "set_gpr_idx_off", "set_gpr_idx_mode",
];

impl Lifter<'_> {
    /// `None` if `name` is not one of these.
    pub fn control(&mut self, inst: &Instruction, name: &str) -> Option<Result> {
        let b = self.b;
        let always = b.boolean(true);
        // On gfx9 bits 0 to 3 and 14 to 15 count vector memory accesses; all ones means not to wait.
        let counter = if self.family >= Family::Gfx11 { 0xfc00 } else { 0xc00f };
        match name {
            _ if WITHOUT_EFFECT.contains(&name) || self.branch_condition(&inst.name).is_some() => {}
            "waitcnt" if inst.immediate() & counter != 0 => {}
            "waitcnt" | "waitcnt_vmcnt" if !self.family.is_gfx9() => b.effect(Op::Fence(Fence::WaitForLoads), &[]),
            "waitcnt" | "waitcnt_vscnt" | "wait_storecnt" | "wait_storecnt_dscnt" => {
                b.effect(Op::Fence(Fence::Wait), &[])
            }
            "wait_loadcnt" | "wait_loadcnt_dscnt" => {}
            // A wave that has signalled the workgroup's barrier may as well do so when it comes to wait.
            "barrier_signal"
                if inst.operands.first().is_some_and(|barrier| matches!(barrier.kind, Kind::Integer(-1))) => {}
            "barrier" | "barrier_wait" => b.effect(Op::Barrier, &[]),
            "sleep" | "sleep_var" => b.effect(Op::Sleep, &[]),
            // The host finds hostcalls without an interrupt, and registers need no freeing.
            "sendmsg" if matches!(inst.symbol, Some(Symbol::Interrupt | Symbol::FreeRegisters)) => {}
            "trap" if inst.immediate() == DEBUG_TRAP => {}
            "trap" | "sethalt" => self.stop_if(always, StopKind::Trap, inst, "trapped"),
            "code_end" => self.stop_if(always, StopKind::Trap, inst, "ran past the end of its code"),
            "getpc_b64" | "setpc_b64" | "swappc_b64" | "call_b64" => return Some(self.program_counter(inst, name)),
            "set_gpr_idx_on" | "set_gpr_idx_idx" => return Some(self.set_register_index(inst)),
            "memtime" => return Some(self.write_time(inst, self.cycles())),
            "memrealtime" => return Some(self.write_time(inst, self.ticks())),
            "sendmsg_rtn_b64" | "sendmsg_rtn_b32" if inst.symbol == Some(Symbol::RealTime) => {
                return Some(self.write_time(inst, self.ticks()));
            }
            "getreg_b32" => return Some(self.get_hardware_register(inst)),
            "setreg_b32" | "setreg_imm32_b32" => return Some(self.set_hardware_register(inst)),
            _ => return None,
        }
        Some(Ok(()))
    }

    pub fn branch_condition(&self, mnemonic: &str) -> Option<Value> {
        let b = self.b;
        Some(match mnemonic.strip_prefix("s_cbranch_")? {
            "scc0" => b.not(self.scc()),
            "scc1" => self.scc(),
            "vccz" => b.not(b.any(self.mask_in(Register::VCC))),
            "vccnz" => b.any(self.mask_in(Register::VCC)),
            "execz" => b.not(b.any(self.mask_in(Register::EXEC))),
            "execnz" => b.any(self.mask_in(Register::EXEC)),
            debugging if debugging.starts_with("cdbg") => b.boolean(false),
            _ => return None,
        })
    }

    fn program_counter(&mut self, inst: &Instruction, name: &str) -> Result {
        if let Some(target) = inst.operands.last().filter(|_| matches!(name, "setpc_b64" | "swappc_b64")) {
            self.jump_target = Some(self.read(target, Ty::U64)?);
        }
        if name == "setpc_b64" { Ok(()) } else { self.write(operand(inst, 0)?, self.code_address(inst.next_address())) }
    }

    fn ticks(&self) -> Value {
        self.b.make(Op::Clock, Width::B64, &[])
    }

    /// The shader's clock, which runs at the rate that the device reports. Scaling in two parts keeps the high bits.
    fn cycles(&self) -> Value {
        let (b, ticks) = (self.b, self.ticks());
        let rate = b.zero_extend(self.launch_word(CYCLE_RATE));
        b.add(b.mul(b.lshr(ticks, 16), rate), b.lshr(b.mul(b.and(ticks, 0xffff), rate), 16))
    }

    fn write_time(&mut self, inst: &Instruction, time: Value) -> Result {
        let to = operand(inst, 0)?;
        self.write(to, if to.count() == 2 { time } else { self.b.low(time) })
    }

    fn get_hardware_register(&mut self, inst: &Instruction) -> Result {
        let (b, field) = (self.b, HardwareField::of(inst));
        let whole = match inst.symbol {
            _ if field.register == HardwareField::MODE => b.word(self.mode.bits),
            Some(Symbol::CyclesHigh) => b.high(self.cycles()),
            Some(Symbol::Cycles) => b.low(self.cycles()),
            // Every wave runs on the first compute unit, in the slot of its number.
            Some(Symbol::WaveSlot) => b.and(b.input(Input::Wave), 15),
            Some(Symbol::Die) => b.word(0),
            Some(Symbol::Apertures) => b.word((SHARED_APERTURE | PRIVATE_APERTURE >> 16) as u32),
            _ => return unsupported("a read of this hardware register"),
        };
        self.write(operand(inst, 0)?, b.lshr(b.and(whole, i64::from(field.mask())), i64::from(field.start)))
    }

    fn set_hardware_register(&mut self, inst: &Instruction) -> Result {
        let (b, field) = (self.b, HardwareField::of(inst));
        if matches!(inst.symbol, Some(Symbol::FlatScratch | Symbol::SchedulingMode)) {
            return Ok(());
        }
        if field.register != HardwareField::MODE {
            return unsupported("a write to this hardware register");
        }
        let written = b.shl(self.read(operand(inst, 1)?, Ty::U32)?, i64::from(field.start));
        let mask = i64::from(field.mask());
        let before = b.word(self.mode.bits);
        self.new_mode = Some(b.or(b.and(before, !mask), b.and(written, mask)));
        Ok(())
    }
}

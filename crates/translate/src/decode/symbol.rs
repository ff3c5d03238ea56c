//! The messages and hardware registers that LLVM prints by name, since their numbers differ between families.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    Interrupt,
    FreeRegisters,
    RealTime,
    /// The low word of the shader's clock, or all of it where it has no more.
    Cycles,
    CyclesHigh,
    /// Where a wave runs.
    WaveSlot,
    Die,
    Apertures,
    FlatScratch,
    SchedulingMode,
}

/// How each name goes on after its prefixes. The first that fits counts.
const STEMS: [(&str, Symbol); 10] = [
    ("INTERRUPT", Symbol::Interrupt),
    ("DEALLOC_VGPRS", Symbol::FreeRegisters),
    ("GET_REALTIME", Symbol::RealTime),
    ("SHADER_CYCLES_HI", Symbol::CyclesHigh),
    ("SHADER_CYCLES", Symbol::Cycles),
    ("HW_ID", Symbol::WaveSlot),
    ("XCC_ID", Symbol::Die),
    ("SH_MEM_BASES", Symbol::Apertures),
    ("FLAT_SCR", Symbol::FlatScratch),
    ("SCHED_MODE", Symbol::SchedulingMode),
];

impl Symbol {
    /// From an operand such as `hwreg(HW_REG_HW_ID1, 0, 4)` or `sendmsg(MSG_INTERRUPT)`.
    pub fn parse(operand: &str) -> Option<Self> {
        let name = operand.strip_prefix("hwreg(HW_REG_").or_else(|| operand.strip_prefix("sendmsg(MSG_"))?;
        let name = name.trim_start_matches("WAVE_").trim_start_matches("RTN_");
        STEMS.iter().find(|(stem, _)| name.starts_with(stem)).map(|&(_, symbol)| symbol)
    }
}

//! `anygpu capture`: writes the real machine as a machine file.

use anygpu_doctor::{Probe, System};

use crate::output;

/// Masks and overrides are left out: they belong to a process, and apply again under `run`.
pub fn run() -> anyhow::Result<u8> {
    let Probe { machine, problems, .. } = Probe::of_real(&System::real());
    for problem in problems.iter() {
        output::say(format_args!("{problem}"));
    }
    if machine.devices.is_empty() {
        return Ok(1);
    }
    let left_out: String = problems.iter().map(|problem| format!("# left out: {}\n", problem.cause)).collect();
    output::print(left_out + &machine.to_toml())?;
    Ok(0)
}

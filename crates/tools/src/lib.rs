//! `rocminfo`, `rocm_agent_enumerator`, `amdgpu-arch`, `offload-arch` and the SMI commands, answering for the virtual machine.
//!
//! `anygpu run` puts those names on `PATH`, and the audit library starts them in place of a toolchain's own copies.

#![forbid(unsafe_code)]

mod rocminfo;
mod smi;

use std::io::Write;
use std::process::ExitCode;

use anygpu_device::visibility::{self, View};
use anygpu_device::{Error, Machine, Result, Target, env};

/// Acts as the tool with that name.
pub fn run(name: &str, options: &[String]) -> ExitCode {
    let answered = match name {
        "rocm-smi" | "amd-smi" => smi::answer(name, options),
        _ => answer(name, &options.iter().map(|option| option.trim_start_matches('-')).collect::<Vec<_>>())
            .map_err(Into::into),
    };
    match answered {
        Ok(text) => ExitCode::from(u8::from(std::io::stdout().write_all(text.as_bytes()).is_err())),
        Err(error) => {
            eprintln!("{name}: {error}");
            ExitCode::FAILURE
        }
    }
}

fn answer(name: &str, options: &[&str]) -> Result<String> {
    if options.iter().any(|option| matches!(*option, "h" | "help" | "version")) {
        return Ok(format!("{name} from anygpu {}: describes the virtual GPUs\n", env!("CARGO_PKG_VERSION")));
    }
    let machine = Machine::from_env()?;
    let started = |view: View| view.failure.clone().map_or(Ok(view), Err);
    let targets = |view: View| view.visible.into_iter().map(|seen| seen.device.target);
    let lines: Vec<String> = match name {
        "rocminfo" => return Ok(rocminfo::describe(&started(visibility::hsa(&machine, &env::lookup))?)),
        // AMD's asks rocminfo for these, and otherwise reads sysfs, where masks have no effect.
        "rocm_agent_enumerator" if options.contains(&"name") => {
            targets(started(visibility::hsa(&machine, &env::lookup))?).map(|target| target.to_string()).collect()
        }
        "rocm_agent_enumerator" if options.iter().any(|option| option.eq_ignore_ascii_case("cpu")) => Vec::new(),
        "rocm_agent_enumerator" => {
            targets(started(visibility::overridden(&machine, &env::lookup))?).map(Target::bare_name).collect()
        }
        // LLVM's read sysfs, and obey no variable.
        "amdgpu-arch" | "offload-arch" => {
            if options.iter().any(|option| matches!(option.trim_start_matches("only="), "nvptx" | "intel")) {
                return Err(Error::new("the virtual machine has only AMD GPUs"));
            }
            machine.devices.iter().map(|device| device.target.bare_name()).collect()
        }
        _ => return Err(Error::new("start this as rocminfo, rocm_agent_enumerator, amdgpu-arch or offload-arch")),
    };
    Ok(lines.into_iter().map(|line| line + "\n").collect())
}

//! `rocm-smi` and `amd-smi`, for a computer that has not got AMD's own. They answer the common queries, in AMD's layouts.

mod amd;
mod rocm;

use std::error::Error;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anygpu_device::Machine;
use anygpu_session::report;
use anygpu_sysfs::Gpu;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// GPUs with their numbers.
type Chosen<'a> = Vec<(usize, Gpu<'a>)>;

/// Returns only if the user has no command of that name, or it cannot be started.
pub fn answer(name: &str, arguments: &[String]) -> Result<String> {
    if let Some(installed) = installed(name) {
        let error = Command::new(&installed).args(std::env::args_os().skip(1)).exec();
        return Err(format!("cannot start {}: {error}", installed.display()).into());
    }
    let machine = Machine::from_env()?;
    let gpus: Chosen = Gpu::in_bus_order(&machine).into_iter().enumerate().collect();
    if name == "rocm-smi" { rocm::answer(gpus, arguments) } else { amd::answer(gpus, arguments) }
}

/// The first on `PATH` that is not this program, of this version or another.
fn installed(name: &str) -> Option<PathBuf> {
    let is_amds = |path: &PathBuf| path.canonicalize().is_ok_and(|file| !file.ends_with("anygpu-tool"));
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(is_amds)
}

/// Each option, with the words that follow it.
fn options(arguments: &[String]) -> impl Iterator<Item = (&str, &[String])> {
    arguments.chunk_by(|_, next| !next.starts_with('-')).map(|words| (words[0].as_str(), &words[1..]))
}

/// The GPUs with these numbers, PCI addresses or UUIDs.
fn choose<'a>(gpus: &Chosen<'a>, names: &[String]) -> Result<Chosen<'a>> {
    if names == ["all"] {
        return Ok(gpus.clone());
    }
    let find = |name: &String| {
        let is_named = |(number, gpu): &&(usize, Gpu)| {
            [number.to_string(), gpu.device.pci.to_string(), gpu.smi_uuid()].contains(name)
        };
        gpus.iter().find(is_named).copied().ok_or_else(|| format!("there is no GPU `{name}`").into())
    };
    names.iter().map(find).collect()
}

fn refuse(command: &str, word: &str) -> Box<dyn Error> {
    report::unimplemented(&format!("{command} {word}"));
    format!(
        "`{word}` is not implemented in anygpu's {command}\nhint: see --help, or install AMD's own, which works here"
    )
    .into()
}

fn hex(id: u16) -> String {
    format!("{id:#06x}")
}

//! `anygpu doctor`: asks the doctor, with progress on a terminal.

use std::cell::RefCell;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anygpu_device::memory::Policy;
use anygpu_device::{Size, printable};
use anygpu_doctor::{Request, System};

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Ask about these GPUs, or this machine file, and not about this computer
    #[arg(long, value_name = "GPUS")]
    gpu: Option<String>,
    /// Judge a list of targets, such as "sm_80 sm_90", "7.5;8.0+PTX" or gfx1100
    #[arg(long, value_name = "LIST")]
    code: Option<String>,
    /// The CUDA version that the code was built with
    #[arg(long, value_name = "X.Y")]
    cuda: Option<String>,
    /// The most memory that a budget may hold back, such as 16GiB
    #[arg(long, value_name = "SIZE")]
    reserve: Option<Size>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Programs, libraries, wheels, folders or virtual environments [default: the active Python environment]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(Args { gpu, code, cuda, reserve, json, paths }: Args) -> anyhow::Result<u8> {
    let policy = Policy { reserve_bytes: reserve.map(|size| size.0), fraction: None };
    let request = Request { gpu, paths, code, cuda, environment: None, policy };
    let line = StatusLine::default();
    let report = anygpu_doctor::examine(&request, &System::real(), &|name, done, total| {
        let name: String = name.rsplit(['/', '\\']).next().unwrap_or(name).chars().take(60).collect();
        line.show(format!("reading {}: {}%", printable(&name), done * 100 / total.max(1)));
    });
    line.show(String::new());
    let report = report?;
    if json { output::print_json(&report) } else { output::print(report.to_string()) }?;
    Ok(u8::from(!report.ok))
}

/// One line of a terminal, written over as it changes.
#[derive(Default)]
struct StatusLine(RefCell<String>);

impl StatusLine {
    fn show(&self, text: String) {
        let mut terminal = std::io::stderr();
        if self.0.replace(text.clone()) != text && terminal.is_terminal() {
            let _ = write!(terminal, "\r\x1b[K{text}");
        }
    }
}

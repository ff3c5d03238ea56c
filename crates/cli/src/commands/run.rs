//! `anygpu run`: starts a program on virtual GPUs, and ends as it does.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use anyhow::Result;

use crate::launch::{Execution, LaunchArgs, Oversight, ProgramArgs, ReportFile, end_by_signal, outcome};
use crate::machine_args::MachineArgs;
use crate::output::say;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    launch: LaunchArgs,
    /// Write the count of kernels, and anything unimplemented, failed or found, to a file as JSON
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    #[command(flatten)]
    program: ProgramArgs,
}

pub fn run(args: Args) -> Result<u8> {
    let environment = args.launch.environment(&args.machine.machine()?)?;
    if !args.program.can_run_with(&environment.settings)? {
        return Ok(crate::BAD_INPUT);
    }
    let summary_file = ReportFile::create(args.summary.as_deref())?;
    let findings_file = ReportFile::create(args.program.findings.as_deref())?;

    let finished = match args.program.execute(&environment, Oversight::default())? {
        Execution::Finished(finished) => finished,
        Execution::CannotStart(failure) => return Ok(failure.status),
    };
    let summary = &finished.summary;
    let written =
        [summary_file.write_json(&outcome::to_json(summary)), findings_file.write_findings(&summary.findings)];
    for error in written.into_iter().filter_map(Result::err) {
        say(format_args!("{error:#}"));
    }
    let passed = finished.judge(args.program.strict);
    let status = finished.ending.status;
    Ok(match (status.code(), status.signal()) {
        (Some(0), _) => u8::from(!passed),
        (_, Some(signal)) => end_by_signal(signal),
        (code, None) => code.unwrap_or(1) as u8,
    })
}

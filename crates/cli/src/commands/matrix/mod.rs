//! `anygpu matrix`: runs one command on several machines in turn, and says on which it passed.

mod junit;
mod label;
mod row;
mod table;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anygpu_device::{Machine, Size, env, printable};
use anygpu_session::{finding, parse_duration};
use anyhow::{Context, Result};
use serde_json::json;

use self::row::{Row, Verdict};
use crate::launch::{
    Environment, Execution, LaunchArgs, Oversight, ProgramArgs, ReportFile, Variable, end_by_signal,
    pending_stop_request,
};
use crate::output::{self, say};

#[derive(clap::Args)]
pub struct Args {
    /// One machine, as `run` takes it. Repeat it for each
    #[arg(long, value_name = "GPUS", required = true)]
    gpu: Vec<String>,
    /// Give each GPU this much memory, such as 8GiB
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,
    /// Stop the command on a machine after this long, such as 10m, and go on to the next
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Let a machine pass though no kernel ran on it
    #[arg(long, conflicts_with = "strict")]
    allow_no_kernels: bool,
    /// Write each machine's result to a file as JSON
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// Write each machine's result, and the end of its output, to a file as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    program: ProgramArgs,
}

/// Why the remaining machines are not tried.
enum EarlyEnd {
    Signal(libc::c_int),
    Status(u8),
}

pub fn run(args: Args) -> Result<u8> {
    // A mistake in the last machine should not come to light an hour from now.
    let mut rows = Vec::new();
    let mut environments = Vec::new();
    for (gpu, label) in args.gpu.iter().zip(label::for_each_of(&args.gpu)) {
        let (machine, environment) = args.prepare(gpu, &label).with_context(|| format!("--gpu {}", printable(gpu)))?;
        rows.push(Row::new(gpu, label, &machine));
        environments.push(environment);
    }
    let settings = &environments[0].settings;
    if !args.program.can_run_with(settings)? {
        return Ok(crate::BAD_INPUT);
    }
    let summary_file = ReportFile::create(args.summary.as_deref())?;
    let junit_file = ReportFile::create(args.junit.as_deref())?;
    let findings_file = ReportFile::create(args.program.findings.as_deref())?;

    let mut early_end = None;
    for (number, (row, environment)) in (1..).zip(rows.iter_mut().zip(&environments)) {
        say(format_args!("machine {number} of {}: {}", environments.len(), printable(&row.gpu)));
        early_end = args.fill(row, environment);
        if early_end.is_some() {
            break;
        }
    }

    let passed = rows.iter().all(|row| row.verdict == Verdict::Passed);
    let command: Vec<_> = args.program.command.iter().map(|word| word.to_string_lossy()).collect();
    let machines: Vec<_> = rows.iter().map(Row::to_json).collect();
    let findings = finding::merged(rows.iter().flat_map(|row| row.summary.findings.clone()));
    let written = [
        summary_file.write_json(&json!({ "command": command, "passed": passed, "machines": machines })),
        junit_file.write(&junit::document(&command.join(" "), &rows)),
        findings_file.write_findings(&findings),
        output::print(table::text(&rows, !settings.checks.is_empty())),
    ];
    written.into_iter().collect::<Result<()>>()?;
    Ok(match early_end {
        Some(EarlyEnd::Signal(signal)) => end_by_signal(signal),
        Some(EarlyEnd::Status(status)) => status,
        None => u8::from(!passed),
    })
}

impl Args {
    fn prepare(&self, gpu: &str, label: &str) -> Result<(Machine, Environment)> {
        let mut machine = Machine::resolve(gpu)?;
        if let Some(size) = self.memory {
            machine.set_memory(size)?;
        }
        let launch = self.launch.with_files_renamed(|path| label::added_to(path, label));
        let mut environment = launch.environment(&machine)?;
        environment.variables.push(Variable { name: env::LABEL, value: label.into(), is_list: false });
        Ok((machine, environment))
    }

    /// Runs the command on one machine, and notes the result in its row.
    fn fill(&self, row: &mut Row, environment: &Environment) -> Option<EarlyEnd> {
        // The first machine would use up any input, and the others would run a different test.
        let oversight = Oversight { has_no_input: true, keeps_output: self.junit.is_some(), timeout: self.timeout };
        let start = Instant::now();
        let execution = self.program.execute(environment, oversight);
        row.time = start.elapsed();
        let finished = match execution {
            Ok(Execution::Finished(finished)) => finished,
            Ok(Execution::CannotStart(failure)) => {
                row.record_error(&failure.cause);
                return Some(EarlyEnd::Status(failure.status));
            }
            Err(error) => {
                say(format_args!("error: {error:#}"));
                row.record_error(&format!("{error:#}"));
                return Some(EarlyEnd::Status(crate::BAD_INPUT));
            }
        };
        let reports_pass = finished.judge(self.program.strict);
        let lacks_kernels = finished.summary.kernels == 0 && !self.allow_no_kernels;
        let stop_request = finished.ending.stop_request.or_else(pending_stop_request);
        let verdict = if finished.ending.timeout.is_some() {
            Verdict::TimedOut
        } else if stop_request.is_some() {
            Verdict::Interrupted
        } else if finished.ending.status.success() && reports_pass && !lacks_kernels {
            Verdict::Passed
        } else {
            Verdict::Failed
        };
        row.record(verdict, *finished);
        stop_request.map(EarlyEnd::Signal)
    }
}

//! One run of a program on one machine, from its start to its reports.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anygpu_device::{env, printable};
use anygpu_session::report::Summary;
use anygpu_session::trace::Trace;
use anygpu_session::{BackendName, Settings};
use anyhow::{Context, Result, ensure};

use super::child::Child;
use super::environment::Environment;
use super::outcome::{judge_findings, judge_strictly, judge_unreported};
use super::report_file::unwritable;
use super::reports::ReportFolder;
use super::supervisor::{Ending, supervise};
use super::tee::{Output, Tees};
use super::{out_of_reach, profile, tool};
use crate::kernel_cache::{self, KernelCache};
use crate::output::say;

/// The program, and the options that `run` and `matrix` judge it by.
#[derive(clap::Args)]
pub struct ProgramArgs {
    /// End with a summary, and fail if no kernel ran, one faulted, code was rejected or anything unimplemented was reached
    #[arg(long)]
    pub strict: bool,
    /// Write what --check finds to a file as JSON, or as SARIF if its name ends in .sarif
    #[arg(long, value_name = "FILE")]
    pub findings: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", value_hint = clap::ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

/// How a program is looked after. By default it is as if it had been started alone.
#[derive(Default)]
pub struct Oversight {
    pub has_no_input: bool,
    /// Whether the end of its output is kept. That then goes through pipes.
    pub keeps_output: bool,
    pub timeout: Option<Duration>,
}

pub enum Execution {
    Finished(Box<Finished>),
    CannotStart(StartFailure),
}

pub struct Finished {
    pub ending: Ending,
    pub summary: Summary,
    /// Whether `--check` was on, and the program removed its reports.
    pub findings_are_lost: bool,
    pub output: Output,
}

pub struct StartFailure {
    pub cause: String,
    /// What a shell would exit with.
    pub status: u8,
}

impl ProgramArgs {
    /// Refuses what can be known to fail beforehand. If it gives `false`, the user has been told why.
    pub fn can_run_with(&self, settings: &Settings) -> Result<bool> {
        ensure!(self.findings.is_none() || !settings.checks.is_empty(), "--findings needs --check");
        kernel_cache::limit()?;
        out_of_reach::warn_if_privileged(&self.command[0]);
        Ok(settings.backend != Some(BackendName::Cuda) || tool::run("find-card", &[], &[])? == 0)
    }

    pub fn execute(&self, environment: &Environment, oversight: Oversight) -> Result<Execution> {
        let Environment { variables, settings } = environment;
        let create_trace = |path| Trace::create(path).with_context(|| unwritable(path));
        let trace = settings.trace.as_deref().map(create_trace).transpose()?;
        let reports = ReportFolder::create()?;

        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).env(env::REPORT, reports.path());
        command.envs(variables.iter().map(|variable| (variable.name, variable.full_value())));
        if oversight.has_no_input {
            command.stdin(Stdio::null());
        }
        if oversight.keeps_output {
            command.stdout(Stdio::piped()).stderr(Stdio::piped());
        }
        let mut child = match Child::spawn(command) {
            Ok(child) => child,
            Err(error) => return Ok(Execution::CannotStart(cannot_start(&self.command[0].to_string_lossy(), &error))),
        };
        let tees = child.take_output().map(|(stdout, stderr)| Tees::start(stdout, stderr)).transpose()?;
        let ending = supervise(child, &reports, oversight.timeout)?;
        let output = tees.map(Tees::finish).unwrap_or_default();

        let read = reports.read().inspect_err(|error| say(format_args!("the program's reports are lost: {error}")));
        let findings_are_lost = read.is_err() && !settings.checks.is_empty();
        let summary = read.unwrap_or_default();
        drop(reports);
        if !summary.processes.is_empty() {
            anygpu_usage::sweep();
        }
        if let Some(Err(error)) = trace.map(Trace::finish) {
            say(format_args!("the trace is incomplete: {error}"));
        }
        if settings.profile {
            say(profile::describe(&summary.costs));
        }
        if summary.kernels > 0 {
            // A cache that cannot be pruned, such as a read-only one, is no fault of the program's.
            let _ = KernelCache::open().and_then(|mut cache| cache.prune(kernel_cache::limit()?));
        }
        Ok(Execution::Finished(Box::new(Finished { ending, summary, findings_are_lost, output })))
    }
}

impl Finished {
    /// Says what the reports hold against the run, and returns whether it passes if the program did.
    pub fn judge(&self, is_strict: bool) -> bool {
        let has_no_errors = judge_findings(&self.summary.findings);
        let faults_were_reported = judge_unreported(&self.summary);
        let meets_strict = !is_strict || judge_strictly(&self.summary, &self.ending);
        has_no_errors && faults_were_reported && meets_strict && !self.findings_are_lost
    }
}

fn cannot_start(program: &str, error: &io::Error) -> StartFailure {
    let missing = error.kind() == ErrorKind::NotFound;
    let shown = printable(program);
    let hint = if missing && !program.contains('/') && Path::new(program).is_file() {
        format!("\nhint: for a program in this folder, write ./{shown}")
    } else {
        String::new()
    };
    let cause = format!("cannot run `{shown}`: {error}");
    say(format_args!("error: {cause}{hint}"));
    StartFailure { cause, status: if missing { 127 } else { 126 } }
}

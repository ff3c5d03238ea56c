//! `anygpu run`: starts a program on virtual GPUs, and ends as it does.

use std::ffi::OsString;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anygpu_device::{env, printable};
use anygpu_session::BackendName;
use anygpu_session::trace::Trace;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::kernel_cache::{self, KernelCache};
use crate::launch::outcome::{self, judge_findings, judge_strictly, judge_unreported};
use crate::launch::{
    Child, Environment, LaunchArgs, ReportFolder, end_by_signal, out_of_reach, sarif, supervise, tool,
};
use crate::output::say;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    launch: LaunchArgs,
    /// End with a summary, and fail if no kernel ran, one faulted, code was rejected or anything unimplemented was reached
    #[arg(long)]
    strict: bool,
    /// Write the count of kernels, and anything unimplemented, failed or found, to a file as JSON
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// Write what --check finds to a file as JSON, or as SARIF if its name ends in .sarif
    #[arg(long, value_name = "FILE")]
    findings: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<u8> {
    let Environment { variables, settings } = args.launch.environment()?;
    ensure!(args.findings.is_none() || !settings.checks.is_empty(), "--findings needs --check");
    if settings.backend == Some(BackendName::Cuda) && tool::run("find-card", &[], &[])? != 0 {
        return Ok(2);
    }
    let cache_limit = kernel_cache::limit()?;
    let trace = settings.trace.map(|path| Trace::create(&path).with_context(|| unwritable(&path))).transpose()?;
    let wants_sarif = args.findings.as_deref().is_some_and(sarif::is_named_by);
    let (summary_file, findings_file) = (JsonFile::create(args.summary)?, JsonFile::create(args.findings)?);
    let reports = ReportFolder::create()?;

    out_of_reach::warn_if_privileged(&args.command[0]);
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]).env(env::REPORT, reports.path());
    command.envs(variables.iter().map(|variable| (variable.name, variable.full_value())));
    let child = match Child::spawn(command) {
        Ok(child) => child,
        Err(error) => return Ok(cannot_start(&args.command[0].to_string_lossy(), &error)),
    };
    let ending = supervise(child, &reports)?;

    let read = reports.read().inspect_err(|error| say(format_args!("the program's reports are lost: {error}")));
    let findings_are_known = read.is_ok() || settings.checks.is_empty();
    let summary = read.unwrap_or_default();
    drop(reports);
    if !summary.processes.is_empty() {
        anygpu_usage::sweep();
    }
    if let Some(Err(error)) = trace.map(Trace::finish) {
        say(format_args!("the trace is incomplete: {error}"));
    }
    summary_file.write(outcome::to_json(&summary));
    findings_file.write(if wants_sarif { sarif::log(&summary.findings) } else { json!(summary.findings) });
    if summary.kernels > 0 {
        // A cache that cannot be pruned, such as a read-only one, is no fault of the program's.
        let _ = KernelCache::open().and_then(|mut cache| cache.prune(cache_limit));
    }
    let is_clean = findings_are_known & judge_findings(&summary.findings) & judge_unreported(&summary);
    let passed = is_clean & (!args.strict || judge_strictly(&summary, &ending));
    Ok(match (ending.status.code(), ending.status.signal()) {
        (Some(0), _) => u8::from(!passed),
        (_, Some(signal)) => end_by_signal(signal),
        (code, None) => code.unwrap_or(1) as u8,
    })
}

fn unwritable(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// A file that an option may ask for. It is made before the program starts, so that a bad path costs no run.
struct JsonFile(Option<(File, PathBuf)>);

impl JsonFile {
    fn create(path: Option<PathBuf>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self(None)) };
        Ok(Self(Some((File::create(&path).with_context(|| unwritable(&path))?, path))))
    }

    fn write(self, value: Value) {
        if let Some((mut file, path)) = self.0
            && let Err(error) = writeln!(file, "{value:#}")
        {
            say(format_args!("{}: {error}", unwritable(&path)));
        }
    }
}

/// Returns the status that a shell would give.
fn cannot_start(program: &str, error: &std::io::Error) -> u8 {
    let missing = error.kind() == ErrorKind::NotFound;
    let shown = printable(program);
    let hint = if missing && !program.contains('/') && Path::new(program).is_file() {
        format!("\nhint: for a program in this folder, write ./{shown}")
    } else {
        String::new()
    };
    say(format_args!("error: cannot run `{shown}`: {error}{hint}"));
    if missing { 127 } else { 126 }
}

use std::ffi::OsString;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anygpu_device::report::Summary;
use anygpu_device::trace::Trace;
use anygpu_device::{BackendName, env, printable};
use anyhow::{Context, Result, ensure};

use crate::kernel_cache::{self, KernelCache};
use crate::launch::{
    Child, Environment, LaunchArgs, ReportFolder, end_by_signal, judge_findings, out_of_reach, supervise, tool,
};
use crate::output::{counted, say};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    launch: LaunchArgs,
    /// End with a summary, and fail if no kernel ran or anything unimplemented was reached
    #[arg(long)]
    strict: bool,
    /// Write the count of kernels, and anything unimplemented or found, to a file as JSON
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// Write what --check finds to a file as JSON
    #[arg(long, value_name = "FILE")]
    findings: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<u8> {
    let Environment { variables, settings } = args.launch.environment()?;
    if settings.backend == Some(BackendName::Cuda) && tool::run("find-card", &[], &[])? != 0 {
        return Ok(2);
    }
    let cache_limit = kernel_cache::limit()?;
    let unwritable = |path: &Path| format!("cannot write {}", path.display());
    let trace = settings.trace.map(|path| Trace::create(&path).with_context(|| unwritable(&path))).transpose()?;
    ensure!(args.findings.is_none() || !settings.checks.is_empty(), "--findings needs --check");
    let create =
        |path: Option<PathBuf>| path.map(|path| File::create(&path).with_context(|| unwritable(&path))).transpose();
    let (summary_file, findings_file) = (create(args.summary)?, create(args.findings)?);
    let reports = ReportFolder::create()?;

    out_of_reach::warn_if_privileged(&args.command[0]);
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]).env(env::REPORT, reports.path());
    command.envs(variables.iter().map(|variable| (variable.name, variable.full_value())));
    let child = match Child::spawn(command) {
        Ok(child) => child,
        Err(error) => return Ok(cannot_start(&args.command[0].to_string_lossy(), &error)),
    };
    let status = supervise(child, &reports)?;

    let summary = reports.summary();
    out_of_reach::warn_if_hsa_was_used(&reports, &summary);
    drop(reports);
    if let Some(Err(error)) = trace.map(Trace::finish) {
        say(format_args!("the trace is incomplete: {error}"));
    }
    if let Some(Err(error)) = summary_file.map(|mut file| writeln!(file, "{:#}", to_json(&summary))) {
        say(format_args!("the summary is incomplete: {error}"));
    }
    if let Some(Err(error)) = findings_file.map(|mut file| writeln!(file, "{:#}", serde_json::json!(summary.findings)))
    {
        say(format_args!("the file of findings is incomplete: {error}"));
    }
    if summary.kernels > 0 {
        // A cache that cannot be pruned, such as a read-only one, is no fault of the program's.
        let _ = KernelCache::open().and_then(|mut cache| cache.prune(cache_limit));
    }
    let passed = judge_findings(&summary.findings) & (!args.strict || judge_strictly(&summary));
    Ok(match (status.code(), status.signal()) {
        (Some(0), _) => u8::from(!passed),
        (_, Some(signal)) => end_by_signal(signal),
        (code, None) => code.unwrap_or(1) as u8,
    })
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

fn to_json(summary: &Summary) -> serde_json::Value {
    serde_json::json!({
        "processes": summary.processes.len(),
        "kernels": summary.kernels,
        "unimplemented": summary.unimplemented,
        "findings": summary.findings,
    })
}

/// Prints the one line of `--strict`, and returns whether the run passes.
fn judge_strictly(summary: &Summary) -> bool {
    let unimplemented: Vec<_> = summary.unimplemented.iter().map(|name| printable(name)).collect();
    let passed = summary.kernels > 0 && unimplemented.is_empty();
    let kernels = match (summary.kernels, summary.processes.len()) {
        (0, 0) => "no kernel ran, and no process called HIP".to_owned(),
        (0, _) => "no kernel ran".to_owned(),
        (kernels, _) => format!("{} ran", counted(kernels, "kernel")),
    };
    let reached = match unimplemented.as_slice() {
        [] => "nothing unimplemented was reached".to_owned(),
        names => format!("unimplemented: {}", names.join("; ")),
    };
    say(format_args!("--strict {}: {kernels}; {reached}", if passed { "passed" } else { "failed" }));
    passed
}

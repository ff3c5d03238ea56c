//! One machine's result.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use anygpu_device::{Machine, printable};
use anygpu_session::report::Summary;
use serde::Serialize;
use serde_json::{Value, json};

use crate::launch::{Finished, Output, outcome};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passed,
    Failed,
    TimedOut,
    Interrupted,
    /// The command could not be started.
    Error,
    NotRun,
}

pub struct Row {
    /// As the user wrote it.
    pub gpu: String,
    label: String,
    /// Each once, in the machine's order.
    pub targets: Vec<String>,
    pub verdict: Verdict,
    pub time: Duration,
    /// What went wrong, one line each, safe to print. A machine that passed may have some.
    pub notes: Vec<String>,
    pub status: Option<ExitStatus>,
    pub summary: Summary,
    pub output: Output,
}

impl Verdict {
    pub fn words(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "FAILED",
            Self::TimedOut => "TIMED OUT",
            Self::Interrupted => "interrupted",
            Self::Error => "ERROR",
            Self::NotRun => "not run",
        }
    }
}

impl Row {
    pub fn new(gpu: &str, label: String, machine: &Machine) -> Self {
        let mut targets = Vec::new();
        for target in machine.devices.iter().map(|device| device.target.bare_name()) {
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        Self {
            gpu: gpu.to_owned(),
            label,
            targets,
            verdict: Verdict::NotRun,
            time: Duration::ZERO,
            notes: Vec::new(),
            status: None,
            summary: Summary::default(),
            output: Output::default(),
        }
    }

    pub fn record_error(&mut self, cause: &str) {
        self.verdict = Verdict::Error;
        self.notes = vec![printable(cause.lines().next().unwrap_or_default()).into_owned()];
    }

    pub fn record(&mut self, verdict: Verdict, finished: Finished) {
        self.verdict = verdict;
        self.notes = notes(verdict, &finished).iter().map(|note| printable(note).into_owned()).collect();
        self.status = Some(finished.ending.status);
        self.summary = finished.summary;
        self.output = finished.output;
    }

    /// What `run --summary` writes, and more.
    pub fn to_json(&self) -> Value {
        let mut value = outcome::to_json(&self.summary);
        value["gpu"] = json!(self.gpu);
        value["label"] = json!(self.label);
        value["targets"] = json!(self.targets);
        value["result"] = json!(self.verdict);
        value["seconds"] = json!(self.time.as_secs_f64());
        value["notes"] = json!(self.notes);
        value["status"] = json!(self.status.and_then(|status| status.code()));
        value["signal"] = json!(self.status.and_then(|status| status.signal()));
        value
    }
}

fn notes(verdict: Verdict, finished: &Finished) -> Vec<String> {
    let Finished { ending, summary, .. } = finished;
    let mut notes = Vec::from_iter(ending.failure());
    notes.extend(BTreeSet::from_iter(summary.running.iter().map(|(_, name)| format!("kernel `{name}` was running"))));
    notes.extend(BTreeSet::from_iter(summary.failures.iter().map(|failure| failure.cause.clone())));
    for finding in &summary.findings {
        notes.push(format!("{}{}", if finding.warning { "warning: " } else { "" }, finding.headline()));
    }
    notes.extend(summary.unimplemented.iter().map(|name| format!("unimplemented: {name}")));
    if finished.findings_are_lost {
        notes.push("the program's reports are lost".to_owned());
    }
    if verdict == Verdict::Failed && ending.status.success() && summary.kernels == 0 {
        notes.push("no kernel ran; --allow-no-kernels lets that pass".to_owned());
    }
    notes
}

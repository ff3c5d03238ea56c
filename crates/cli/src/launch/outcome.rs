//! What a run's reports come to, for `--check`, `--strict` and `--summary`.

use std::collections::BTreeSet;

use anygpu_device::printable;
use anygpu_session::finding::Finding;
use anygpu_session::report::Summary;
use serde_json::{Value, json};

use super::supervisor::Ending;
use crate::output::{counted, say};

/// Lists each site with its count, and returns whether the run passes.
pub fn judge_findings(findings: &[Finding]) -> bool {
    let warnings = findings.iter().filter(|finding| finding.warning).count() as u64;
    let errors = findings.len() as u64 - warnings;
    if !findings.is_empty() {
        let line = |finding: &Finding| format!("\n  {}: {}", counted(finding.count, "time"), finding.headline());
        let lines: String = findings.iter().map(line).collect();
        say(format_args!("--check found {} and {}{lines}", counted(errors, "error"), counted(warnings, "warning")));
    }
    errors == 0
}

/// What `--summary` writes.
pub fn to_json(summary: &Summary) -> Value {
    let mut facts = json!({
        "processes": summary.processes.len(),
        "kernels": summary.kernels,
        "unimplemented": summary.unimplemented,
        "failures": summary.failures,
        "findings": summary.findings,
    });
    if !summary.costs.is_empty() {
        facts["profile"] = json!(summary.costs);
    }
    facts
}

/// Names the faults that the program was never told of, and returns whether there are none.
pub fn judge_unreported(summary: &Summary) -> bool {
    let unreported = summary.failures.iter().filter(|failure| !failure.reported);
    let causes: BTreeSet<_> = unreported.map(|failure| printable(&failure.cause)).collect();
    for cause in &causes {
        say(format_args!("error: no call reported this fault to the program: {cause}"));
    }
    if !causes.is_empty() {
        say("hint: synchronise and check the result; `--suppress KERNEL` allows a fault that is meant");
    }
    causes.is_empty()
}

/// Prints the one line of `--strict`, and returns whether the run passes.
pub fn judge_strictly(summary: &Summary, ending: &Ending) -> bool {
    let causes: BTreeSet<_> = summary.failures.iter().map(|failure| printable(&failure.cause).into_owned()).collect();
    let errors = summary.findings.iter().filter(|finding| !finding.warning).count() as u64;
    let found = (errors > 0).then(|| format!("--check found {}", counted(errors, "error")));
    let failures: Vec<_> = causes.into_iter().chain(found).chain(ending.failure()).collect();
    let unimplemented: Vec<_> = summary.unimplemented.iter().map(|name| printable(name)).collect();
    let passed = summary.kernels > 0 && unimplemented.is_empty() && failures.is_empty();
    let kernels = match (summary.kernels, summary.processes.len()) {
        (0, 0) => "no kernel ran, and no process called HIP".to_owned(),
        (0, _) => "no kernel ran".to_owned(),
        (kernels, _) => format!("{} ran", counted(kernels, "kernel")),
    };
    let reached = match unimplemented.as_slice() {
        [] => "nothing unimplemented was reached".to_owned(),
        names => format!("unimplemented: {}", names.join("; ")),
    };
    let facts = [vec![kernels, reached], failures].concat().join("; ");
    say(format_args!("--strict {}: {facts}", if passed { "passed" } else { "failed" }));
    passed
}

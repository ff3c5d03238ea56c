//! What a run's reports come to, for `--check`, `--strict` and `--summary`.

use anygpu_device::finding::Finding;
use anygpu_device::printable;
use anygpu_device::report::Summary;
use serde_json::{Value, json};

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
    json!({
        "processes": summary.processes.len(),
        "kernels": summary.kernels,
        "unimplemented": summary.unimplemented,
        "findings": summary.findings,
    })
}

/// Prints the one line of `--strict`, and returns whether the run passes.
pub fn judge_strictly(summary: &Summary) -> bool {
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

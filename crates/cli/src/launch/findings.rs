//! The end of a checked run.

use anygpu_device::finding::Finding;

use crate::output::{counted, say};

/// Lists each site with its count, and returns whether the run passes.
pub fn judge_findings(findings: &[Finding]) -> bool {
    let warnings = findings.iter().filter(|finding| finding.warning).count();
    let errors = findings.len() - warnings;
    if !findings.is_empty() {
        let line = |finding: &Finding| format!("\n  {}: {}", counted(finding.count, "time"), finding.headline());
        let (lines, [errors, warnings]) =
            (findings.iter().map(line).collect::<String>(), [errors, warnings].map(|n| n as u64));
        say(format_args!("--check found {} and {}{lines}", counted(errors, "error"), counted(warnings, "warning")));
    }
    errors == 0
}

//! Findings as SARIF 2.1.0, which GitHub shows on the source's lines.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anygpu_session::finding::{Finding, Frame};
use serde_json::{Value, json};

pub fn is_named_by(path: &Path) -> bool {
    [".sarif", ".sarif.json"].iter().any(|end| path.as_os_str().as_bytes().ends_with(end.as_bytes()))
}

pub fn log(findings: &[Finding]) -> Value {
    let kinds: BTreeSet<_> = findings.iter().map(|finding| finding.kind).collect();
    let rules: Vec<_> = kinds.iter().map(|kind| json!({ "id": kind })).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "anygpu", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "results": findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

fn result(finding: &Finding) -> Value {
    let places = finding.stacks.iter().filter_map(|stack| Some((&stack.role, stack.main_frame()?)));
    // A library's kernel has no lines, so the program's launch of it comes first then.
    let (own, foreign): (Vec<_>, Vec<_>) =
        places.partition(|(_, frame)| frame.line.is_some() && !frame.is_in_library());
    let mut locations = own.into_iter().chain(foreign).map(|(role, frame)| location(role, frame));
    let kernel = finding.kernel.iter().map(|kernel| format!("\nkernel {kernel}"));
    let hint = finding.hint.iter().map(|hint| format!("\nhint: {hint}"));
    let text: String = [finding.message.clone()].into_iter().chain(kernel).chain(hint).collect();
    json!({
        "ruleId": finding.kind,
        "level": if finding.warning { "warning" } else { "error" },
        "message": { "text": plain(&text) },
        "occurrenceCount": finding.count.max(1),
        "locations": Vec::from_iter(locations.next()),
        "relatedLocations": locations.zip(1..).map(|(mut location, id)| {
            location["id"] = json!(id);
            location
        }).collect::<Vec<_>>(),
    })
}

/// GitHub refuses a location without a file, so one with no line gets a made-up name.
fn location(role: &str, frame: &Frame) -> Value {
    let file = frame.file.as_deref().filter(|_| frame.line.is_some()).map_or("unknown".to_owned(), uri);
    json!({
        "physicalLocation": { "artifactLocation": { "uri": file }, "region": { "startLine": frame.line.unwrap_or(1) } },
        "message": { "text": plain(&format!("{role} {frame}")) },
    })
}

/// In a message, brackets would make a link.
fn plain(text: &str) -> String {
    text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")
}

/// Relative to the current folder, if the file is in that.
fn uri(file: &str) -> String {
    let mut path = PathBuf::new();
    for part in Path::new(file).components().filter(|part| *part != Component::CurDir) {
        if part != Component::ParentDir || path.file_name().is_none() || !path.pop() {
            path.push(part);
        }
    }
    let path = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(&path);
    let encode = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let scheme = if path.is_absolute() { "file://" } else { "" };
    scheme.to_owned() + &path.as_os_str().as_bytes().iter().map(encode).collect::<String>()
}

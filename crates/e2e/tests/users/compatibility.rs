//! Machine files, flags and JSON as commit 8957556 had them.
//!
//! The answers are those of a build of that commit. `E2E_RECORD=1`, with `E2E_ANYGPU` naming it, writes them anew.

use std::fs;

use anygpu_e2e::repository;
use serde_json::{Value, json};

use crate::Job;

/// Fields of which only the type is promised: prose, sources, paths, addresses and times.
#[rustfmt::skip]
const MAY_VARY: &[&str] = &[
    "text", "command", "reason", "message", "hint", "notes", "source", "defaults", "stacks",
    "folder", "LD_AUDIT", "LD_LIBRARY_PATH", "PATH", "GLIBC_TUNABLES", "ANYGPU_LLVM", "ts", "dur", "pid", "tid",
];

fn without_what_varies(value: Value) -> Value {
    let blank = |value: Value| match value {
        Value::String(_) => json!(""),
        Value::Number(_) => json!(0),
        Value::Array(_) => json!([]),
        other => other,
    };
    let field = |(name, value): (String, Value)| {
        let value = if MAY_VARY.contains(&name.as_str()) { blank(value) } else { without_what_varies(value) };
        (name, value)
    };
    match value {
        Value::Object(fields) => fields.into_iter().map(field).collect(),
        Value::Array(items) => items.into_iter().map(without_what_varies).collect(),
        other => other,
    }
}

/// Objects may have gained fields.
#[track_caller]
fn assert_keeps(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (name, old) in old {
                let new = new.get(name).unwrap_or_else(|| panic!("{place} has lost `{name}`"));
                assert_keeps(old, new, &format!("{place}.{name}"));
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                assert_keeps(old, new, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(old, new, "{place}"),
    }
}

#[test]
fn the_commands_of_8957556_answer_as_they_did() {
    let folder = repository("tests/compatibility");
    let job = Job::new("compatibility");
    job.write("machine.toml", &fs::read_to_string(folder.join("machine.toml")).unwrap());
    let answer = |line: &str| {
        let outcome = job.shell(line);
        let output = serde_json::from_str(&outcome.stdout).map_or(json!(outcome.stdout), without_what_varies);
        json!({ "line": line, "output": output, "status": outcome.code })
    };
    let answers: Vec<_> = fs::read_to_string(folder.join("commands")).unwrap().lines().map(answer).collect();

    let file = folder.join("answers-8957556.jsonl");
    if std::env::var_os("E2E_RECORD").is_some() {
        fs::write(&file, answers.iter().map(|answer| format!("{answer}\n")).collect::<String>()).unwrap();
    }
    let recorded = fs::read_to_string(file).unwrap();
    assert_eq!(recorded.lines().count(), answers.len());
    for (old, new) in recorded.lines().zip(&answers) {
        assert_keeps(&serde_json::from_str(old).unwrap(), new, &new["line"].to_string());
    }
}

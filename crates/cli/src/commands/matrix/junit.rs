//! The results as JUnit XML: one suite, with a case for each machine.

use super::row::{Row, Verdict};

pub fn document(command: &str, rows: &[Row]) -> String {
    let count = |name| rows.iter().filter(|row| element(row.verdict) == Some(name)).count();
    let [failures, errors, skipped] = ["failure", "error", "skipped"].map(count);
    let tests = rows.len();
    let seconds: f64 = rows.iter().map(|row| row.time.as_secs_f64()).sum();
    let command = attribute(command);
    let cases: String = rows.iter().map(|row| case(&command, row)).collect();
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
<testsuite name="anygpu matrix" tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}" time="{seconds:.3}">
{cases}</testsuite>
</testsuites>
"#
    )
}

fn element(verdict: Verdict) -> Option<&'static str> {
    match verdict {
        Verdict::Passed => None,
        Verdict::Failed | Verdict::TimedOut => Some("failure"),
        Verdict::Interrupted | Verdict::Error => Some("error"),
        Verdict::NotRun => Some("skipped"),
    }
}

/// `class` is escaped already.
fn case(class: &str, row: &Row) -> String {
    let name = attribute(&row.gpu);
    let mut xml = format!("<testcase classname=\"{class}\" name=\"{name}\" time=\"{:.3}\">\n", row.time.as_secs_f64());
    if let Some(element) = element(row.verdict) {
        let message = attribute(row.notes.first().map_or(row.verdict.words(), String::as_str));
        xml += &format!("<{element} message=\"{message}\">{}</{element}>\n", text(&row.notes.join("\n")));
    }
    for (element, output) in [("system-out", &row.output.stdout), ("system-err", &row.output.stderr)] {
        if !output.is_empty() {
            xml += &format!("<{element}>{}</{element}>\n", text(output));
        }
    }
    xml + "</testcase>\n"
}

/// Characters that XML 1.0 cannot hold, even as references, are spelt out.
fn text(raw: &str) -> String {
    let mut escaped = String::new();
    for c in raw.chars() {
        match c {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '\r' => escaped += "&#13;",
            '\n' | '\t' => escaped.push(c),
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => escaped.extend(c.escape_unicode()),
            _ => escaped.push(c),
        }
    }
    escaped
}

fn attribute(raw: &str) -> String {
    text(raw).replace('"', "&quot;").replace('\n', "&#10;").replace('\t', "&#9;")
}

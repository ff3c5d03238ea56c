//! The results, for people.

use anygpu_device::printable;

use super::row::{Row, Verdict};
use crate::output::{counted, table};

/// For each machine. The files have them all.
const MOST_NOTES: usize = 8;

pub fn text(rows: &[Row], is_checked: bool) -> String {
    let mut cells = vec![["machine", "targets", "result", "kernels", "findings", "time"].map(String::from).to_vec()];
    cells.extend(rows.iter().map(|row| cells_of(row, is_checked)));
    let mut text = format!("\n{}", table(&cells));
    for row in rows.iter().filter(|row| !row.notes.is_empty()) {
        text += &format!("\n{}:\n", printable(&row.gpu));
        for note in row.notes.iter().take(MOST_NOTES) {
            text += &format!("  {note}\n");
        }
        if row.notes.len() > MOST_NOTES {
            text += &format!("  and {} more\n", row.notes.len() - MOST_NOTES);
        }
    }
    let passed = rows.iter().filter(|row| row.verdict == Verdict::Passed).count();
    text + &format!("\npassed on {passed} of {}\n", counted(rows.len() as u64, "machine"))
}

fn cells_of(row: &Row, is_checked: bool) -> Vec<String> {
    let has_run = row.status.is_some();
    let cell = |is_known, text: String| if is_known { text } else { "-".to_owned() };
    vec![
        printable(&row.gpu).into_owned(),
        row.targets.join(","),
        row.verdict.words().to_owned(),
        cell(has_run, row.summary.kernels.to_string()),
        cell(has_run && is_checked, row.summary.findings.len().to_string()),
        cell(has_run, format!("{:.1} s", row.time.as_secs_f64())),
    ]
}

//! A timeline in Chrome's trace format, which Perfetto opens.
//!
//! All processes append whole events to one file. The format lets the closing bracket be missing, so the file can be
//! read even if [`Trace::finish`] never comes.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

pub struct Trace(File);

/// A call, copy or kernel that has ended.
pub struct Span<'a> {
    pub name: &'a str,
    /// Such as `call`, `copy` or `kernel`.
    pub category: &'a str,
    /// The row of the timeline: a number for each host thread and each stream, unique within the process.
    pub track: u64,
    pub start: SystemTime,
    pub duration: Duration,
    /// Shown when the span is selected.
    pub details: &'a [(&'a str, String)],
}

impl Trace {
    /// Starts an empty trace, replacing any file at `path`.
    pub fn create(path: &Path) -> io::Result<Self> {
        File::create(path)?.write_all(b"[\n")?;
        Self::open(path)
    }

    /// Joins the trace at `path`, starting it if there is none.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::options().create(true).append(true).open(path)?;
        file.lock()?;
        if file.metadata()?.len() == 0 {
            file.write_all(b"[\n")?;
        }
        file.unlock()?;
        Ok(Self(file))
    }

    /// Labels a track, as in `device 0, stream 2`.
    pub fn name_track(&self, track: u64, name: &str) {
        self.append(
            &json!({"ph": "M", "name": "thread_name", "pid": std::process::id(), "tid": track, "args": {"name": name}}),
        );
    }

    pub fn span(&self, span: &Span) {
        let start = span.start.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let details: Value = span.details.iter().map(|(key, value)| (*key, value.as_str())).collect();
        self.append(&json!({
            "ph": "X", "name": span.name, "cat": span.category, "pid": std::process::id(), "tid": span.track,
            "ts": start.as_micros() as u64, "dur": span.duration.as_micros() as u64, "args": details,
        }));
    }

    /// A full disk must not disturb the program. [`Trace::finish`] reports it.
    fn append(&self, event: &Value) {
        let _ = (&self.0).write_all(format!("{event},\n").as_bytes());
    }

    /// Makes the file complete JSON.
    pub fn finish(mut self) -> io::Result<()> {
        let last =
            json!({"ph": "M", "name": "process_name", "pid": std::process::id(), "args": {"name": "anygpu run"}});
        self.0.write_all(format!("{last}\n]\n").as_bytes())
    }
}

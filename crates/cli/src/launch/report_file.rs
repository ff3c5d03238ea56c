//! A file of results that an option may ask for.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anygpu_session::finding::Finding;
use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::sarif;

/// It is made before the program starts, so that a bad path costs no run. Without a path, it writes nothing.
pub struct ReportFile(Option<(File, PathBuf)>);

pub fn unwritable(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl ReportFile {
    pub fn create(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self(None)) };
        Ok(Self(Some((File::create(path).with_context(|| unwritable(path))?, path.to_owned()))))
    }

    pub fn write(self, text: &str) -> Result<()> {
        let Some((mut file, path)) = self.0 else { return Ok(()) };
        file.write_all(text.as_bytes()).with_context(|| unwritable(&path))
    }

    pub fn write_json(self, value: &Value) -> Result<()> {
        self.write(&format!("{value:#}\n"))
    }

    /// As SARIF or as JSON, by the file's name.
    pub fn write_findings(self, findings: &[Finding]) -> Result<()> {
        let wants_sarif = self.0.as_ref().is_some_and(|(_, path)| sarif::is_named_by(path));
        self.write_json(&if wants_sarif { sarif::log(findings) } else { json!(findings) })
    }
}

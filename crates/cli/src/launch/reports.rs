//! Where a run's processes report what they did.

use std::path::Path;

use anygpu_device::env;
use anygpu_session::report::Summary;
use anyhow::{Context, Result};
use tempfile::TempDir;

/// The private folder that a run's processes report to. Dropping it removes it.
pub struct ReportFolder(TempDir);

impl ReportFolder {
    pub fn create() -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("anygpu-run-");
        // A run within a run leaves its reports to the outer one, which counts them too.
        let nested = std::env::var_os(env::REPORT)
            .and_then(|outer| builder.clone().disable_cleanup(true).tempdir_in(outer).ok());
        // It is written at every launch, so memory is the best place.
        let folder = nested.map_or_else(|| builder.tempdir_in("/dev/shm").or_else(|_| builder.tempdir()), Ok);
        folder.map(Self).context("cannot make a temporary folder\nhint: set TMPDIR to a folder that you can write to")
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// It fails if the program has removed the folder.
    pub fn read(&self) -> std::io::Result<Summary> {
        Summary::read(self.path())
    }
}

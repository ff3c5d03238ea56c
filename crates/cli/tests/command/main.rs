//! The command, as users meet it. Tests that run kernels are in the e2e crate.
#![cfg(unix)]

mod cache;
mod describing;
#[cfg(can_run)]
mod env;
mod limits;
#[cfg(can_run)]
mod loading;
#[cfg(can_run)]
mod matrix;
#[cfg(can_run)]
mod memory_warning;
#[cfg(can_run)]
mod sysfs;
#[cfg(can_run)]
mod transparency;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// A home and working folder of its own, with a name that needs quoting.
struct Sandbox(tempfile::TempDir);

#[derive(Debug, PartialEq)]
struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Sandbox {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("it's a test ").tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// A shell script that has `anygpu` on its path.
    fn command(&self, script: &str) -> Command {
        let program = PathBuf::from(env!("CARGO_BIN_EXE_anygpu"));
        let path = format!("{}:{}", program.parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).current_dir(self.0.path());
        shell.env_clear().env("PATH", path).env("HOME", self.0.path()).env("TMPDIR", self.0.path());
        shell
    }

    fn shell(&self, script: &str) -> Outcome {
        let output = self.command(script).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// The output of a script that must succeed without a message.
    #[track_caller]
    fn stdout(&self, script: &str) -> String {
        let outcome = self.shell(script);
        assert!(outcome.status == Some(0) && outcome.stderr.is_empty(), "{script}: {outcome:#?}");
        outcome.stdout
    }

    #[track_caller]
    fn json(&self, script: &str) -> serde_json::Value {
        serde_json::from_str(&self.stdout(script)).unwrap()
    }

    #[track_caller]
    fn fails(&self, script: &str, status: i32, cause: &str) {
        let outcome = self.shell(script);
        assert!(outcome.status == Some(status) && outcome.stderr.contains(cause), "{script}: {outcome:#?}");
        assert_eq!(outcome.stdout, "", "{script}");
    }
}
